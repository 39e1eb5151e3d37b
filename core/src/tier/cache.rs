//! The translation cache: the regions' code, and the links between them.

use std::io;

use rustc_hash::FxHashMap;

use crate::sys::CodeMemory;
use crate::sys::window::Window;
use crate::sys::window::translated::{Array, Entry};

/// Takes from a guest address the index of its first word in [`Array::Jumps`].
pub const JUMP_MASK: u64 = Array::Jumps.len() as u64 - 2;

/// One region's translation.
#[derive(Debug)]
pub struct Translation {
    pub pc: u64,
    /// The addresses of its blocks, until it is dropped.
    pub blocks: Vec<u64>,
    /// `None` while it is being compiled, and once it has been dropped.
    pub entry: Option<Entry>,

    /// The slices of fuel that have run out in it.
    pub samples: u32,
    pub side_exits: u32,
}

/// Where native regions are entered and left.
#[derive(Clone, Copy)]
pub struct Stubs {
    pub gate: u64,
    pub unlinked: u64,
}

pub struct Cache {
    /// Our back end's code, and apart from it the C compiler's, whose address is promised early.
    pub native: CodeMemory,
    pub compiled: CodeMemory,
    pub stubs: Option<Stubs>,
    pub regions: Vec<Translation>,
    links: FxHashMap<u64, usize>,
    /// Counts the times that everything was dropped.
    pub generation: u64,
}

impl Cache {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let (native, compiled) = (CodeMemory::new(bytes)?, CodeMemory::new(bytes)?);
        Ok(Self {
            native,
            compiled,
            stubs: None,
            regions: Vec::new(),
            links: FxHashMap::default(),
            generation: 0,
        })
    }

    /// Drops everything.
    pub fn clear(&mut self, window: &mut Window) {
        self.native.clear();
        self.compiled.clear();
        self.regions.clear();
        self.links.clear();
        self.stubs = None;
        self.generation += 1;
        window.clear_arrays();
    }

    /// True if the arrays might not hold `regions` more regions.
    pub fn is_crowded(&self, regions: usize) -> bool {
        // No region has anywhere near half as many ways out as there are links.
        self.regions.len() + regions >= Array::Entries.len()
            || self.links.len() >= Array::Links.len() / 2
    }

    pub fn set_stubs(&mut self, window: &mut Window, stubs: Stubs) {
        self.stubs = Some(stubs);
        *window.element(Array::Links, 0) = stubs.unlinked;
        // An empty entry has the tag zero, which must not match the address zero.
        *window.element(Array::Jumps, 0) = u64::MAX;
    }

    /// A number for the region of `blocks`, entry first, whose code is to come.
    pub fn reserve(&mut self, blocks: Vec<u64>) -> u32 {
        self.regions.push(Translation {
            pc: blocks[0],
            blocks,
            entry: None,
            samples: 0,
            side_exits: 0,
        });
        self.regions.len() as u32 - 1
    }

    /// The index of the link to `pc`, where `entry` runs now.
    pub fn link(&mut self, window: &mut Window, pc: u64, entry: Option<Entry>) -> usize {
        let next = self.links.len() + 1;
        let index = *self.links.entry(pc).or_insert(next);
        *window.element(Array::Links, index) = self.native_code(entry);
        index
    }

    fn native_code(&self, entry: Option<Entry>) -> u64 {
        match entry {
            Some(Entry::Native { code, .. }) => code,
            _ => self.stubs.map_or(0, |stubs| stubs.unlinked),
        }
    }

    /// Has jumps to `pc` from native code go to `entry`, or else leave native code.
    pub fn route(&mut self, window: &mut Window, pc: u64, entry: Option<Entry>) {
        if self.stubs.is_none() {
            return;
        }
        let (code, index) = (self.native_code(entry), (pc & JUMP_MASK) as usize);
        if let Some(&link) = self.links.get(&pc) {
            *window.element(Array::Links, link) = code;
        }
        *window.element(Array::Jumps, index) = pc;
        *window.element(Array::Jumps, index + 1) = code;
    }
}

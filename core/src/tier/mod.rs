//! Translates hot guest code, through our back end or a C compiler, and runs it.
//!
//! The interpreter runs cold code a block at a time and counts the blocks. A hot block becomes the
//! entry of a region, which is lifted to IR and compiled into the cache. Translated code handles
//! only the common case of each instruction, and leaves the rest to the interpreter.

mod cache;
mod compiled;
mod cost;
mod guest;
mod lift;
mod native;
mod profile;
mod region;
mod tuning;

use std::ops::{ControlFlow, Range};

pub use guest::{Access, Effects, Flow, Slots, Translate};
pub use lift::Lifter;
pub use tuning::{Statistics, TierStatistics, Tuning};

pub use crate::sys::window::translated::Context;

use crate::fetch::FetchRules;
use crate::interp::{Engine, State, Stop};
use crate::memory::Memory;
use crate::sys::window::host_float;
use crate::sys::window::translated::Entry;
use cache::Cache;
use profile::Profile;
use region::Region;

/// The most blocks that the profile remembers.
const MAX_BLOCKS: usize = 1 << 20;
/// About as many side exits as cost what translating a region does.
const MANY_SIDE_EXITS: u32 = 4096;

/// The profile and the translations of one machine.
pub(crate) struct Tiers<I: Translate> {
    pub tuning: Tuning,
    pub statistics: Statistics,
    rules: FetchRules<I>,
    profile: Profile,
    cache: Cache,
    native: Option<native::Backend>,
    compiled: Option<compiled::Backend>,
    /// Whether the last block that ran ended in a call or an indirect jump.
    just_left: bool,
}

impl<I: Translate> Tiers<I> {
    /// `None` if `engine` translates nothing on this host.
    pub fn new(engine: Engine, rules: FetchRules<I>, tuning: Tuning) -> Option<Self> {
        let native =
            matches!(engine, Engine::Native | Engine::Tiered).then(native::Backend::new).flatten();
        let compiled = (engine == Engine::Cc || engine == Engine::Tiered && native.is_some())
            .then(compiled::Backend::default);
        (native.is_some() || compiled.is_some()).then_some(())?;
        let cache = Cache::new(tuning.cache_bytes).ok()?;
        let (statistics, profile) = Default::default();
        Some(Self { tuning, statistics, rules, profile, cache, native, compiled, just_left: true })
    }

    /// Drops the translations of `changed`.
    pub fn forget(&mut self, memory: &mut Memory, changed: &Range<u64>) {
        for number in self.profile.forget(changed) {
            self.drop_region(memory, number);
        }
    }

    fn drop_region(&mut self, memory: &mut Memory, number: u32) {
        let region = &mut self.cache.regions[number as usize];
        let pc = region.pc;
        for pc in std::mem::take(&mut region.blocks) {
            self.profile
                .blocks
                .entry(pc)
                .and_modify(|block| block.copies = block.copies.saturating_sub(1));
        }

        if region.entry.take().is_some() {
            self.cache.route(memory.window(), pc, None);
            if let Some(block) = self.profile.blocks.get_mut(&pc) {
                (block.region, block.count) = (None, 0);
            }
        }
    }

    /// Drops every translation and the profile, and takes on `rules`.
    pub fn reset(&mut self, memory: &mut Memory, rules: FetchRules<I>) {
        self.cache.clear(memory.window());
        (self.profile, self.rules) = (Profile::default(), rules);
    }

    fn evict(&mut self, memory: &mut Memory) {
        self.statistics.evictions += 1;
        self.reset(memory, self.rules);
    }

    fn entry_at(&self, pc: u64) -> Option<Entry> {
        self.cache.regions[self.profile.blocks.get(&pc)?.region? as usize].entry
    }

    fn grow(
        &self,
        memory: &Memory,
        pc: u64,
        max_len: usize,
        admit: impl Fn(u64) -> Option<u32>,
    ) -> Option<Region<I>> {
        let exact_checks =
            self.tuning.exact_checks || self.profile.blocks.get(&pc)?.needs_exact_checks;
        Some(Region { exact_checks, ..Region::grow(&self.rules, memory, pc, max_len, admit)? })
    }

    /// Has a region that keeps leaving early translated again, with checks that fail less.
    fn count_side_exit(&mut self, memory: &mut Memory, number: u32) {
        let region = &mut self.cache.regions[number as usize];
        region.side_exits = region.side_exits.saturating_add(1);
        self.statistics.side_exits += 1;
        if region.side_exits == MANY_SIDE_EXITS
            && let Some(block) = self.profile.blocks.get_mut(&region.pc)
            && !std::mem::replace(&mut block.needs_exact_checks, true)
        {
            self.drop_region(memory, number);
        }
    }

    /// Gives `region` a number, and has changes to its code drop it.
    fn reserve(&mut self, memory: &mut Memory, region: &Region<I>) -> u32 {
        let number = self.cache.reserve(region.blocks.iter().map(|block| block.pc()).collect());
        for block in &region.blocks {
            self.profile.depend(memory, &block.bytes(), number);
            if let Some(known) = self.profile.blocks.get_mut(&block.pc()) {
                known.copies = known.copies.saturating_add(1);
            }
        }
        number
    }

    /// Makes `entry` the code of the region `number`, unless that has been dropped meanwhile.
    fn install(&mut self, memory: &mut Memory, number: u32, entry: Entry) {
        let region = &self.cache.regions[number as usize];
        let (pc, is_live) = (region.pc, !region.blocks.is_empty());
        let Some(block) = self.profile.blocks.get(&pc).filter(|_| is_live) else { return };
        if let Some(older) = block.region {
            self.drop_region(memory, older);
        }
        self.profile.blocks.entry(pc).or_default().region = Some(number);
        self.cache.regions[number as usize].entry = Some(entry);
        self.cache.route(memory.window(), pc, Some(entry));
    }

    /// Runs translated code for as long as there is any, translating what becomes hot. `Continue`
    /// gives the number of instructions that the interpreter is to run next.
    #[inline]
    pub fn run(
        &mut self,
        state: &mut State<I::Hart>,
        pc: &mut u64,
        limit: u64,
    ) -> ControlFlow<Stop, u64> {
        let mut may_enter = true;
        while state.retired < limit {
            if self.profile.blocks.len() > MAX_BLOCKS {
                self.evict(&mut state.memory);
            }
            let Some(block) = self.profile.block(&self.rules, &mut state.memory, *pc) else {
                break;
            };
            let len = u64::from(block.len);
            block.landing |= std::mem::replace(&mut self.just_left, block.leaves);
            if block.region.is_none() {
                block.count = block.count.saturating_add(1);
                let threshold = if self.native.is_some() {
                    self.tuning.native_threshold
                } else {
                    self.tuning.cc_threshold
                };
                if block.count == threshold && len > 0 {
                    self.translate(&mut state.memory, *pc);
                } else {
                    return ControlFlow::Continue(len.max(1));
                }
            }
            let Some(entry) = self.entry_at(*pc).filter(|_| may_enter) else {
                return ControlFlow::Continue(len.max(1));
            };
            may_enter = self.run_translated(state, pc, limit, entry);
            self.just_left = true;
            // No region holds a direct way to the return trap, so this was a jump.
            if may_enter && self.rules.return_trap == Some(*pc) {
                return ControlFlow::Break(Stop::Returned);
            }
        }
        ControlFlow::Continue(1)
    }

    fn translate(&mut self, memory: &mut Memory, pc: u64) {
        if self.native.is_some() {
            self.translate_natively(memory, pc);
        } else {
            self.compile_hot_code(memory, self.tuning.cc_threshold.div_ceil(16));
        }
    }

    /// Runs from `entry` until code is missing, which gives true, or the interpreter must go on.
    fn run_translated(
        &mut self,
        state: &mut State<I::Hart>,
        pc: &mut u64,
        limit: u64,
        entry: Entry,
    ) -> bool {
        let window = state.memory.window();
        let Some(rounding) = I::export(&state.hart, window.context()) else { return false };
        let samples = self.native.is_some() && self.compiled.is_some();
        let slice = if samples { self.tuning.sample_period } else { i64::MAX as u64 };
        let (budget, fuel) = (limit - state.retired, (limit - state.retired).min(slice) as i64);
        let started = (samples && self.cost_is_timing()).then(std::time::Instant::now);
        (window.context().fuel, window.context().side_exit) = (fuel, 0);
        let raised = host_float::with_rounding(rounding, || {
            let mut next = Some(entry);
            while let Some(entry) = next {
                let before = window.context().fuel;
                window.enter(entry);
                let context = window.context();
                let tier = if let Entry::Native { .. } = entry {
                    &mut self.statistics.native
                } else {
                    &mut self.statistics.cc
                };
                tier.instructions += (before - context.fuel) as u64;
                let target = context.pc;
                next = (context.side_exit == 0).then(|| self.entry_at(target)).flatten();
                // Two addresses may share an entry of the jump table.
                if let Some(Entry::Native { .. }) = next {
                    self.cache.route(window, target, next);
                }
            }
        });
        let context = window.context();
        I::import(&mut state.hart, context, raised);
        let (spent, left_in) = ((fuel - context.fuel) as u64, context.side_exit.checked_sub(1));
        (state.retired, *pc) = (state.retired + spent, context.pc);
        match left_in.map(|number| number as u32) {
            Some(number) if budget > slice && context.fuel < self.tuning.longest_path() => {
                self.sample(
                    &mut state.memory,
                    number,
                    *pc,
                    started.map(|started| (started.elapsed(), spent)),
                );
            }
            Some(number) => self.count_side_exit(&mut state.memory, number),
            None => {}
        }
        left_in.is_none()
    }
}

//! Registers, and the conventions that share them out.

use smallvec::SmallVec;

use super::RegClass;
use crate::ir::Type;

/// A set of registers: a mask for each [`RegClass`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegSet(pub [u32; 2]);

impl RegSet {
    /// The set of these integer and float registers.
    pub const fn of(int: &[u8], float: &[u8]) -> Self {
        const fn mask(registers: &[u8]) -> u32 {
            match registers {
                [] => 0,
                [first, rest @ ..] => 1 << *first | mask(rest),
            }
        }
        Self([mask(int), mask(float)])
    }

    /// Adds a register.
    pub fn insert(&mut self, class: RegClass, register: u8) {
        self.0[class as usize] |= 1 << register;
    }

    /// The registers of either set.
    pub fn union(self, other: Self) -> Self {
        Self([0, 1].map(|class| self.0[class] | other.0[class]))
    }

    /// The registers that `other` lacks.
    pub fn without(self, other: Self) -> Self {
        Self([0, 1].map(|class| self.0[class] & !other.0[class]))
    }

    /// The registers of both sets.
    pub fn intersection(self, other: Self) -> Self {
        self.without(self.without(other))
    }

    /// The registers of one class, in ascending order.
    pub fn iter(self, class: RegClass) -> impl Iterator<Item = u8> {
        let mut rest = self.0[class as usize];
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| rest.trailing_zeros() as u8);
            rest &= rest.wrapping_sub(1);
            lowest
        })
    }
}

/// The registers that have the same job under every convention.
#[derive(Debug, Clone, Copy)]
pub struct Registers {
    /// The stack pointer.
    pub sp: u8,
    /// The frame pointer.
    pub fp: u8,
    /// Where a call leaves its return address, unless that is the stack.
    pub link: Option<u8>,
    /// Two registers that hold no argument and no result. If the target has a
    /// [`reaches`](super::FrameInsts::reaches), the first is never allocated. The second holds the
    /// address of an indirect tail call.
    pub scratch: [u8; 2],
    /// What the allocator may hand out.
    pub allocatable: RegSet,
    /// A register's number in unwind tables.
    pub dwarf: fn(RegClass, u8) -> u16,
    /// The return address's column in unwind tables.
    pub return_column: u16,
}

impl Registers {
    /// The bytes that a call pushes.
    pub fn return_address_bytes(&self) -> u32 {
        if self.link.is_some() { 0 } else { 8 }
    }
}

/// Where an argument or a result travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// In a register.
    Register(RegClass, u8),
    /// In the eight bytes at this offset from the caller's stack pointer.
    Stack(u32),
}

/// The locations of a list of values.
pub type Locations = SmallVec<[Location; 16]>;

/// A calling convention on one target. Arrays are indexed by [`RegClass`].
#[derive(Debug, Clone, Copy)]
pub struct Abi {
    /// The argument registers. Further arguments go on the stack.
    pub args: [&'static [u8]; 2],
    /// The result registers.
    pub results: [&'static [u8]; 2],
    /// What a function must leave as it found it.
    pub preserved: RegSet,
    /// Whether an argument's register follows from its position among all arguments, rather than
    /// among those of its class.
    pub positional: bool,
    /// Whether results of differing types all go in integer registers, as a C struct's would.
    pub mixed_results_as_ints: bool,
    /// The most results.
    pub max_results: usize,
    /// The bytes that a caller leaves free beneath the stack arguments.
    pub shadow: u32,
    /// The bytes below the stack pointer that a function without calls may use.
    pub red_zone: u32,
    /// The register that hands a large frame's size to `__chkstk`, if that is how pages are touched.
    pub chkstk: Option<u8>,
}

impl Abi {
    /// A convention with no peculiarities.
    pub(super) const fn plain(
        args: [&'static [u8]; 2],
        results: [&'static [u8]; 2],
        preserved: RegSet,
    ) -> Self {
        Self {
            args,
            results,
            preserved,
            positional: false,
            mixed_results_as_ints: false,
            max_results: usize::MAX,
            shadow: 0,
            red_zone: 0,
            chkstk: None,
        }
    }

    /// Where arguments of these types go, and the bytes of stack that the caller provides.
    pub fn locate_args(&self, types: impl Iterator<Item = Type>) -> (Locations, u32) {
        let (mut taken, mut stack) = ([0; 2], self.shadow);
        let locate = |(position, ty)| {
            let class = RegClass::of(ty);
            let index = if self.positional { position } else { taken[class as usize] };
            taken[class as usize] += 1;
            match self.args[class as usize].get(index) {
                Some(&register) => Location::Register(class, register),
                None => {
                    stack += 8;
                    Location::Stack(stack - 8)
                }
            }
        };
        (types.enumerate().map(locate).collect(), stack)
    }

    /// The registers of results of these types, or `None` if there are too few.
    pub fn locate_results(
        &self,
        types: impl Iterator<Item = Type> + Clone,
    ) -> Option<SmallVec<[(RegClass, u8); 16]>> {
        let as_ints = self.mixed_results_as_ints && types.clone().min() != types.clone().max();
        let mut free = self.results.map(<[u8]>::iter);
        let locate = |(position, ty)| {
            let class = if as_ints { RegClass::Int } else { RegClass::of(ty) };
            Some((class, *free[class as usize].next().filter(|_| position < self.max_results)?))
        };
        types.enumerate().map(locate).collect()
    }
}

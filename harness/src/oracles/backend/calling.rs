//! The caller's side of each convention, written from the ABI documents and not from our tables.
//! Only `pinned`, which is our own, is taken from the target.

use dissent_core::ir::{Convention, Signature, Type};
use dissent_core::target::{Architecture, RegClass, RegSet, Target};

use super::{State, WINDOW_BYTES, runtime};

/// One convention's registers. Arrays are indexed by [`RegClass`].
#[derive(Debug)]
pub struct Caller {
    args: [&'static [u8]; 2],
    results: [&'static [u8]; 2],
    /// What must survive a call.
    pub preserved: RegSet,
    /// The bytes below the stack pointer that are safe from signals.
    pub red_zone: u64,
    /// The stack pointer's number.
    pub sp: u8,
    convention: Convention,
    architecture: Architecture,
    big_endian: bool,
}

const EIGHT: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 7];

impl Caller {
    /// The caller of a function under `convention`.
    pub fn new(target: &Target, convention: Convention) -> Self {
        let pinned = target.abi(Convention::Pinned).map_or([EIGHT; 2], |abi| abi.args);
        let (args, results, preserved, red_zone): ([&[u8]; 2], [&[u8]; 2], _, _) =
            match (target.architecture, convention) {
                (Architecture::X64, Convention::C) => {
                    ([&[7, 6, 2, 1, 8, 9], EIGHT], [&[0, 2], &[0, 1]], [0xf028, 0], 128)
                }
                (Architecture::X64, Convention::Windows) => {
                    ([&[1, 2, 8, 9], &[0, 1, 2, 3]], [&[0], &[0]], [0xf0e8, 0xffc0], 0)
                }
                (Architecture::X64, Convention::Pinned) => (pinned, pinned, [1 << 5, 0], 128),
                // Nothing may touch x18, the platform's register.
                (Architecture::A64, Convention::Pinned) => {
                    (pinned, pinned, [1 << 29 | 1 << 18, 0], 0)
                }
                (Architecture::A64, _) => ([EIGHT; 2], [EIGHT; 2], [0x3ffc_0000, 0xff00], 0),
            };
        let (architecture, big_endian) = (target.architecture, target.machine.big_endian);
        let sp = if architecture == Architecture::X64 { 4 } else { 31 };
        Self {
            args,
            results,
            preserved: RegSet(preserved),
            red_zone,
            sp,
            convention,
            architecture,
            big_endian,
        }
    }

    /// The stack pointer before the call. The window's first bytes take a return address.
    pub fn frame_address(state: &State) -> u64 {
        state.window + 16
    }

    /// The most arguments that fit the stack's window.
    pub const MAX_ARGS: usize = (WINDOW_BYTES - 16) / 8;

    /// Sets `state` up as at a function's entry. Junk stays above narrow arguments.
    pub fn enter(&self, state: &mut State, signature: &Signature, args: &[u64]) {
        let windows = self.convention == Convention::Windows;
        let (mut taken, mut slot) = ([0; 2], if windows { 4 } else { 0 });
        for (position, (&ty, &arg)) in signature.params.iter().zip(args).enumerate() {
            let class = RegClass::of(ty);
            let index = if windows { position } else { taken[class as usize] };
            taken[class as usize] += 1;
            let merge = |junk: u64| junk & !ty.mask() | arg & ty.mask();
            if let Some(&number) = self.args[class as usize].get(index) {
                let register = state.register(class, number);
                *register = merge(*register);
            } else {
                let bytes = &mut state.stack.as_chunks_mut().0[2 + slot];
                let word = merge(u64::from_le_bytes(*bytes));
                *bytes = if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
                slot += 1;
            }
        }
        state.int[usize::from(self.sp)] = Self::frame_address(state);
        if self.architecture == Architecture::X64 {
            state.int[usize::from(self.sp)] -= 8;
            state.stack[8..16].copy_from_slice(&runtime::RETURN.to_le_bytes());
        } else {
            state.int[30] = runtime::RETURN;
        }
    }

    /// The results of a function that has returned.
    pub fn results(&self, state: &mut State, types: &[Type]) -> Vec<u64> {
        // AAPCS64 returns a struct in float registers only if all its members have one type.
        let in_ints = (self.architecture, self.convention) == (Architecture::A64, Convention::C)
            && types.iter().any(|&ty| ty != types[0]);
        let mut free = self.results.map(<[u8]>::iter);
        let read = |&ty: &Type| {
            let class = if in_ints { RegClass::Int } else { RegClass::of(ty) };
            free[class as usize]
                .next()
                .map_or(0, |&number| *state.register(class, number) & ty.mask())
        };
        types.iter().map(read).collect()
    }

    /// What a function that has returned failed to leave as it was.
    pub fn damage(&self, before: &State, after: &State, args: usize) -> Option<String> {
        let (sp, expected) = (after.int[usize::from(self.sp)], Self::frame_address(before));
        if sp != expected {
            return Some(format!("sp is {sp:#x}, not {expected:#x}"));
        }
        if let Some(n) = self
            .preserved
            .iter(RegClass::Int)
            .map(usize::from)
            .find(|&n| before.int[n] != after.int[n])
        {
            return Some(format!("integer register {n} changed"));
        }
        let halves = if self.convention == Convention::Windows { 2 } else { 1 };
        let changed = |&n: &usize| before.float[n][..halves] != after.float[n][..halves];
        if let Some(n) = self.preserved.iter(RegClass::Float).map(usize::from).find(changed) {
            return Some(format!("vector register {n} changed"));
        }
        let own = 16 + 8 * args.clamp(4, Self::MAX_ARGS);
        (before.stack[own..] != after.stack[own..]).then(|| "the caller's frame changed".to_owned())
    }
}

//! What translated code keeps beside the guest's memory, and the way into that code.

use std::mem::offset_of;

use rustix::mm::Advice;

use super::{BASE_OFFSET, FAR_BYTES, NEAR_BYTES, Window};

/// The number of guest registers that translated code can have.
pub const SLOTS: usize = 64;

/// The guest's state while translated code runs. It ends at the base, so the last slots are the
/// cheapest to address.
#[repr(C)]
#[derive(Debug)]
pub struct Context {
    /// Where the guest goes on.
    pub(crate) pc: u64,
    /// The instructions that may still retire.
    pub(crate) fuel: i64,
    /// Zero after a jump to code that is not linked; else one more than the number of the region
    /// that left the instruction at `pc` to the interpreter.
    pub(crate) side_exit: u64,
    /// State that the guest reads and writes in place.
    pub words: [u64; 2],
    /// The guest's registers.
    pub slots: [u64; SLOTS],
}

impl Context {
    pub(crate) const OFFSET: i32 = -(size_of::<Self>() as i32);
    pub(crate) const PC: i32 = offset_of!(Self, pc) as i32;
    pub(crate) const FUEL: i32 = offset_of!(Self, fuel) as i32;
    pub(crate) const SIDE_EXIT: i32 = offset_of!(Self, side_exit) as i32;
    pub(crate) const WORDS: i32 = offset_of!(Self, words) as i32;
    pub(crate) const SLOTS: i32 = offset_of!(Self, slots) as i32;
}

const _: () = assert!(size_of::<Context>() <= NEAR_BYTES);

/// An array of words that translated code reads or counts in.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Array {
    /// Pairs of a guest address and its code, for indirect jumps.
    Jumps,
    /// The code that each direct jump between regions goes to.
    Links,
    /// How often each region has been entered.
    Entries,
}

impl Array {
    pub const fn len(self) -> usize {
        match self {
            Self::Jumps => FAR_BYTES / 16,
            Self::Links | Self::Entries => FAR_BYTES / 32,
        }
    }

    /// The offset of an element from the base.
    pub const fn offset(self, index: usize) -> i32 {
        assert!(index < self.len());
        let before = match self {
            Self::Jumps => 0,
            Self::Links => Self::Jumps.len(),
            Self::Entries => Self::Jumps.len() + Self::Links.len(),
        };
        (8 * (before + index)) as i32 - BASE_OFFSET as i32
    }
}

/// Translated code, in memory that is executable.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Entry {
    /// A region of our back end, and the function that enters such regions.
    Native { code: u64, gate: u64 },
    /// A C function.
    Compiled(u64),
}

impl Window {
    pub fn context(&mut self) -> &mut Context {
        // SAFETY: it lies within the mapping, aligned, and any bits are valid for it.
        unsafe { self.base.offset(Context::OFFSET as isize).cast().as_mut() }
    }

    pub fn element(&mut self, array: Array, index: usize) -> &mut u64 {
        // SAFETY: `offset` checks that it lies within the mapping.
        unsafe { self.base.offset(array.offset(index) as isize).cast().as_mut() }
    }

    /// Zeroes every [`Array`].
    pub fn clear_arrays(&mut self) {
        // SAFETY: the arrays are the start of the mapping, and nothing borrows them.
        unsafe {
            let start = self.base.sub(BASE_OFFSET);
            if rustix::mm::madvise(start.as_ptr().cast(), FAR_BYTES, Advice::LinuxDontNeed).is_err()
            {
                start.write_bytes(0, FAR_BYTES);
            }
        }
    }

    /// Runs translated code until it returns.
    ///
    /// This is as sound as the translator is right. `entry`, and all that the arrays lead to, must
    /// be live code that it made for this window; only its cache calls this.
    pub fn enter(&mut self, entry: Entry) {
        type Gate = unsafe extern "C" fn(base: *mut u8, code: u64);
        type Compiled = unsafe extern "C" fn(context: *mut u8, memory: *mut u8, tables: *mut u8);
        let base = self.base.as_ptr();
        let address = |code: u64| std::ptr::with_exposed_provenance::<u8>(code as usize);
        // SAFETY: translated code has these signatures. It touches only the context, the arrays,
        // and guest bytes that the tables allow, and `self` is borrowed uniquely.
        unsafe {
            match entry {
                Entry::Native { code, gate } => {
                    std::mem::transmute::<*const u8, Gate>(address(gate))(base, code)
                }
                Entry::Compiled(code) => {
                    std::mem::transmute::<*const u8, Compiled>(address(code))(
                        base.offset(Context::OFFSET as isize),
                        base,
                        base,
                    );
                }
            }
        }
    }
}

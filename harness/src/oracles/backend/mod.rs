//! What judges the code generator: processors that run its code, a disassembler, gcc and clang.

pub mod calling;
pub mod contents;
#[cfg(feature = "capstone")]
pub mod disassembler;
#[cfg(feature = "unicorn")]
pub mod emulated;
#[cfg(feature = "unicorn")]
pub mod errata;
pub mod gcc;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code)]
mod host;
#[cfg(feature = "unicorn")]
pub mod mips;
pub mod runtime;

use dissent_core::target::{Architecture, RegClass, Target};

use crate::Result;
use crate::check::{Options, Tally};
use crate::entropy::Entropy;

/// Where code is placed. Every processor has the same memory map, so pointers can be compared.
pub const CODE: u64 = 0x1000_0000;
/// The room for code.
pub const CODE_BYTES: usize = 4 << 20;
/// The data that a program may read and write. Nothing is mapped after it.
pub const DATA: u64 = DATA_PAGE + PAGE - DATA_BYTES as u64;
/// The size of the data.
pub const DATA_BYTES: usize = 256;
/// The end of the stack.
pub const STACK_END: u64 = 0x4000_0000;
/// The room for the stack.
pub const STACK_BYTES: u64 = 128 << 20;
/// The size of the caller's part of the stack.
pub const WINDOW_BYTES: usize = 512;
/// The size of a page.
pub const PAGE: u64 = 4096;

const DATA_PAGE: u64 = 0x2000_0000;

/// Why a run ended. A return ends at the illegal instruction at [`runtime::RETURN`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum Exit {
    /// It was not run, because an earlier input hung.
    Skipped,
    /// An illegal instruction.
    Illegal,
    /// A division fault.
    Arithmetic,
    /// An access or a jump to a bad address.
    Fault,
    /// It took too long.
    Hang,
}

/// A processor's state, before a run and after it.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct State {
    /// The next instruction.
    pub pc: u64,
    /// The integer registers, by their numbers in the encoding. AArch64's sp is 31.
    pub int: [u64; 32],
    /// The halves of the vector registers.
    pub float: [[u64; 2]; 32],
    /// Four bits that set the condition flags.
    pub flags: u64,
    /// Where `stack` lies.
    pub window: u64,
    /// The top of the stack.
    pub stack: [u8; WINDOW_BYTES],
    /// The bytes at [`DATA`].
    pub data: [u8; DATA_BYTES],
    /// How the run ended.
    pub exit: Exit,
}

impl State {
    /// Junk everywhere, with the stack's window at `window`.
    pub fn junk(seed: u64, pc: u64, window: u64) -> Self {
        let mut entropy = Entropy::from_seed(seed);
        let mut state = Self {
            pc,
            int: std::array::from_fn(|_| entropy.bits()),
            float: std::array::from_fn(|_| [entropy.bits(), entropy.bits()]),
            flags: entropy.bits() % 16,
            window,
            stack: [0; WINDOW_BYTES],
            data: [0; DATA_BYTES],
            exit: Exit::Skipped,
        };
        entropy.fill(&mut state.stack);
        entropy.fill(&mut state.data);
        state
    }

    /// The low 64 bits of a register.
    pub fn register(&mut self, class: RegClass, number: u8) -> &mut u64 {
        match class {
            RegClass::Int => &mut self.int[usize::from(number)],
            RegClass::Float => &mut self.float[usize::from(number)][0],
        }
    }

    /// The flags as x86-64's carry, zero, sign and overflow.
    fn eflags(&self) -> u64 {
        (0..4).zip([0, 6, 7, 11]).fold(2, |all, (from, to)| all | (self.flags >> from & 1) << to)
    }
}

/// Something that runs machine code, and survives whatever that does.
pub trait Processor {
    /// Its name in findings and counters.
    fn name(&self) -> &'static str;

    /// The erratum that keeps it from raising floating-point flags, if it has one.
    fn flags_erratum(&self) -> Option<&'static str> {
        None
    }

    /// Places `code` at [`CODE`], and runs it from each state.
    fn run(&mut self, code: &[u8], states: &mut [State], tally: &mut Tally) -> Result<()>;
}

fn host_runs(target: &Target) -> bool {
    let complete = dissent_core::codegen::Options::host().x86_64_v3;
    cfg!(target_os = "linux") && complete && target.architecture == Architecture::X64
}

/// Whether this build and this machine can run code for `target`.
pub fn can_run(target: &Target) -> bool {
    cfg!(feature = "unicorn") || host_runs(target)
}

/// The processors that run code for `target`, the most trusted first.
pub fn processors(target: &Target) -> Result<Vec<Box<dyn Processor>>> {
    let mut all: Vec<Box<dyn Processor>> = Vec::new();
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    if host_runs(target) {
        all.push(Box::new(host::Host::new()?));
    }
    #[cfg(feature = "unicorn")]
    all.push(Box::new(emulated::Emulated::open(target, errata::Errata::all())?));
    Ok(all)
}

/// The target with this name.
pub fn target(name: &str) -> Result<&'static Target> {
    Target::named(name).ok_or_else(|| {
        let names = Target::ALL.map(|target| target.name).join(", ");
        crate::Error::new(format!("there is no target `{name}`; there are {names}"))
    })
}

/// The targets that `options` leave to be checked.
pub fn targets(options: &Options) -> Result<Vec<&'static Target>> {
    options.target.as_deref().map_or(Ok(Target::ALL.to_vec()), |name| Ok(vec![target(name)?]))
}

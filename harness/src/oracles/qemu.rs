//! qemu-user, the oracle for the extensions that Unicorn lacks.

use std::path::PathBuf;
use std::sync::OnceLock;

use dissent_core::guest::alu::Width;
use dissent_core::guest::riscv::{Inst, Isa, Op, Reg};

use crate::check::Tally;
use crate::checks::exec::{Case, Placed};
use crate::subjects::command::{Command, CommandRunner, PLACEHOLDER};
use crate::subjects::{Platform, Runner};

/// Names a folder whose `qemu-riscv32` and `qemu-riscv64` are used in place of those on the `PATH`.
pub const FOLDER_VARIABLE: &str = "DISSENT_QEMU_DIR";

/// One instruction of each extension that an older qemu may lack.
const PROBES: [Op; 5] = [Op::Sh1add, Op::Andn, Op::Clmul, Op::Bset, Op::CzeroEqz];

/// An instruction that some releases get wrong for some operands. Such runs are excused, because
/// nothing in an ELF can repair them.
#[derive(Debug)]
pub struct Erratum {
    /// The name in summaries and in `docs/errata.md`.
    pub name: &'static str,
    pub(crate) op: Op,
    /// Whether the instruction goes wrong with this in rs1.
    strikes: fn(u64) -> bool,
    /// One such operand, and the result that the manual gives for it.
    example: (u64, u64),
}

/// Every known departure of qemu.
pub static ERRATA: [Erratum; 1] = [Erratum {
    // It counts on into the upper half, which is right only if that is odd or zero.
    name: "qemu-ctzw",
    op: Op::Ctzw,
    strikes: |value| value != 0 && value.trailing_zeros() > 32,
    example: (1 << 56, 32),
}];

impl Erratum {
    /// True if `inst` goes wrong with `source` in rs1.
    pub(crate) fn strikes(&self, inst: &Inst, source: u64) -> bool {
        inst.op == self.op && (self.strikes)(source)
    }
}

/// A qemu that works on this machine.
#[derive(Debug)]
pub struct Qemu {
    /// How to run it, and the errata that this release has.
    pub command: Command,
    /// The extensions that it does not run.
    pub lacks: Isa,
}

impl Qemu {
    /// The qemu for guests of `width`, if there is one.
    pub fn find(width: Width) -> Option<&'static Self> {
        static FOUND: [OnceLock<Option<Qemu>>; 2] = [const { OnceLock::new() }; 2];
        FOUND[usize::from(width == Width::W64)].get_or_init(|| Self::probe(width)).as_ref()
    }

    fn probe(width: Width) -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE).unwrap_or_default());
        let program = folder.join(format!("qemu-riscv{}", width.bits()));
        let mut command = Command::new([program.to_str()?, PLACEHOLDER]);
        // An oracle is not under test, and a busy machine must not make it look hung.
        command.timeout *= 15;
        let (isa, platform) = (Isa::EXTENSIONS.with_width(width), Platform::default());
        let empty = Case::empty(isa, platform.layout());
        let mut runner = CommandRunner::new(command.clone(), isa, platform).ok()?;
        if runner.try_empty(&empty).ok()?.is_some() {
            return None;
        }
        // What `op a0, a0` gives for `source`, unless qemu dies.
        let mut result_of = |op: Op, source: u64| {
            let (mut case, address) = (empty.clone(), empty.program.entry);
            let inst = Inst { rd: Reg::A0, rs1: Reg::A0, ..Inst::blank(op) };
            case.program.code = vec![Placed { address, inst }, Placed::exit(address + 4)];
            case.starts[0].x[Reg::A0 as usize] = source;
            let runs = runner.run(&[case], &[], &mut Tally::default()).ok()?;
            Some(runs.concat().pop()?.ok()?.state.x[Reg::A0 as usize])
        };
        let mut lacks = Isa::empty();
        for op in PROBES {
            lacks.set(op.row().needs, result_of(op, 0).is_none());
        }
        for erratum in ERRATA.iter().filter(|erratum| erratum.op.is_in(isa - lacks)) {
            let (source, right) = erratum.example;
            if result_of(erratum.op, source) != Some(right) {
                command.errata.push(erratum);
            }
        }
        Some(Self { command, lacks })
    }
}

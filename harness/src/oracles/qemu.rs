//! qemu-user, the oracle for the extensions that Unicorn lacks.

use std::path::PathBuf;
use std::sync::OnceLock;

use dissent_core::guest::alu::Width;
use dissent_core::guest::riscv::{Inst, Isa, Op};

use crate::check::Tally;
use crate::checks::exec::{Case, Placed};
use crate::subjects::command::{Command, CommandRunner, PLACEHOLDER};
use crate::subjects::{Platform, Runner};

/// Names a folder whose `qemu-riscv32` and `qemu-riscv64` are used in place of those on the `PATH`.
pub const FOLDER_VARIABLE: &str = "DISSENT_QEMU_DIR";

/// One instruction of each extension that an older qemu may lack.
const PROBES: [Op; 5] = [Op::Sh1add, Op::Andn, Op::Clmul, Op::Bset, Op::CzeroEqz];

/// A qemu that works on this machine.
#[derive(Debug)]
pub struct Qemu {
    /// How to run it.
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
        let mut runner = CommandRunner::new(command.clone(), isa, platform.clone()).ok()?;
        let mut lacks = Isa::empty();
        for op in PROBES {
            let mut case = Case::empty(isa, platform.layout());
            let entry = case.program.entry;
            case.program.code =
                vec![Placed { address: entry, inst: Inst::blank(op) }, Placed::exit(entry + 4)];
            let runs = runner.run(&[case], &[], &mut Tally::default()).ok()?;
            lacks.set(op.row().needs, runs.concat().iter().any(Result::is_err));
        }
        Some(Self { command, lacks })
    }
}

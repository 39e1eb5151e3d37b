//! Checks the RV32IM simulator of the `rrs-lib` crate.
//!
//! `cargo run --release --no-default-features --example rrs`

use dissent::campaign::{Campaign, Lane, Limit};
use dissent::checks::exec::{Exec, Program, State};
use dissent::subjects::{End, Platform, Subject};
use rrs_lib::instruction_executor::{InstructionException, InstructionExecutor};
use rrs_lib::{HartState, MemAccessSize::Byte, Memory, memories::VecMemory};

const ECALL: u32 = 0x73;

/// The adapter.
struct Rrs(VecMemory);

impl Subject for Rrs {
    fn run(&mut self, program: &Program, state: &mut State) -> End {
        let (mem, windows) = (&mut self.0, program.layout.windows());
        let data = windows.into_iter().zip(state.data.map(Vec::from));
        for (start, bytes) in program.segments().chain(data) {
            for (address, byte) in (start as u32..).zip(bytes) {
                mem.write_mem(address, Byte, byte.into());
            }
        }
        let (registers, pc) = (state.x.map(|value| value as u32), program.entry as u32);
        let hart_state = &mut HartState { registers, pc, last_register_write: None };
        let mut executor = InstructionExecutor { mem, hart_state };
        let stop = (0..Program::MAX_STEPS).find_map(|_| executor.step().err());
        state.x = hart_state.registers.map(u64::from);
        for (start, bytes) in windows.into_iter().zip(&mut state.data) {
            for (address, byte) in (start as u32..).zip(bytes) {
                *byte = mem.read_mem(address, Byte).unwrap_or(0) as u8;
            }
        }
        match stop {
            // It leaves `ecall` to its caller.
            Some(InstructionException::IllegalInstruction(pc, ECALL)) => End::Exit(pc.into()),
            Some(exception) => End::Error(format!("{exception:x?}")),
            None => End::OutOfSteps,
        }
    }
}

/// The check. A fuzz target would pass it to `dissent::campaign::fuzz_one`.
pub fn check() -> Result<Exec, Box<dyn std::error::Error>> {
    let platform = Platform { misaligned: false, ..Platform::default() };
    Ok(Exec::of_subject("rv32im".parse()?, platform, || Rrs(VecMemory::new(vec![0; 1 << 20])))?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let summary = Campaign::new(Limit::Cases(1_000_000)).run(&[Lane::new(check()?)], &())?;
    for finding in &summary.findings {
        println!("{finding}\n\n{}", finding.text);
    }
    println!("{} findings in {} cases", summary.findings.len(), summary.cases());
    Ok(())
}

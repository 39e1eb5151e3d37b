//! Checks the interpreter of the `ckb-vm` crate, with its macro-op fusion on.
//!
//! `cargo run --release --no-default-features --example ckb`

use ckb_vm::ckb_vm_definitions::instructions::OP_ECALL;
use ckb_vm::decoder::{Decoder, build_decoder};
use ckb_vm::instructions::{execute, extract_opcode};
use ckb_vm::machine::VERSION2;
use ckb_vm::{CoreMachine, DefaultCoreMachine, DefaultMachine, DefaultMachineBuilder};
use ckb_vm::{FlatMemory, ISA_A, ISA_B, ISA_MOP, Memory, SupportMachine};
use dissent::campaign::{Campaign, Lane, Limit};
use dissent::checks::exec::{Exec, Program, State, WINDOW};
use dissent::subjects::{End, Platform, Subject};

const FEATURES: u8 = ISA_A | ISA_B | ISA_MOP;

/// The adapter.
struct Ckb(DefaultMachine<DefaultCoreMachine<u64, FlatMemory<u64>>>, Decoder);

impl Ckb {
    fn try_run(&mut self, program: &Program, state: &mut State) -> Result<End, ckb_vm::Error> {
        let (Self(vm, decoder), windows) = (self, program.layout.windows());
        for (address, bytes) in windows.into_iter().zip(&state.data) {
            vm.memory_mut().store_bytes(address, bytes)?;
        }
        (0..32).for_each(|number| vm.set_register(number, state.x[number]));
        vm.memory_mut().set_lr(&u64::MAX);
        vm.update_pc(program.entry);
        vm.commit_pc();
        for _ in 0..Program::MAX_STEPS {
            let pc = *vm.pc();
            let instruction = decoder.decode(vm.memory_mut(), pc)?;
            if extract_opcode(instruction) == OP_ECALL {
                state.x.copy_from_slice(vm.registers());
                for (address, bytes) in windows.into_iter().zip(&mut state.data) {
                    bytes.copy_from_slice(&vm.memory_mut().load_bytes(address, WINDOW as u64)?);
                }
                return Ok(End::Exit(pc));
            }
            execute(instruction, vm)?;
        }
        Ok(End::OutOfSteps)
    }
}

impl Subject for Ckb {
    fn load(&mut self, program: &Program) {
        self.1.reset_instructions_cache();
        for (address, bytes) in program.segments() {
            self.0.memory_mut().store_bytes(address, &bytes).expect("code fits in 4 MiB");
        }
    }

    fn run(&mut self, program: &Program, state: &mut State) -> End {
        self.try_run(program, state).unwrap_or_else(|error| End::Error(error.to_string()))
    }
}

/// The check. A fuzz target would pass it to `dissent::campaign::fuzz_one`.
pub fn check() -> Result<Exec, Box<dyn std::error::Error>> {
    let make = || {
        let core = DefaultCoreMachine::new(FEATURES, VERSION2, u64::MAX);
        Ckb(DefaultMachineBuilder::new(core).build(), build_decoder::<u64>(FEATURES, VERSION2))
    };
    Ok(Exec::of_subject("rv64imac_zba_zbb_zbc_zbs".parse()?, Platform::default(), make)?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let summary = Campaign::new(Limit::Cases(1_000_000)).run(&[Lane::new(check()?)], &())?;
    for finding in &summary.findings {
        println!("{finding}\n\n{}", finding.text);
    }
    println!("{} findings in {} cases", summary.findings.len(), summary.cases());
    Ok(())
}

//! The threaded interpreter beside ckb-vm's assembly interpreter, on freestanding RV64IMC programs.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Sender, channel};

use anyhow::{Context, Result, ensure};
use ckb_vm::machine::VERSION2;
use ckb_vm::machine::asm::{AsmCoreMachine, AsmMachine};
use ckb_vm::registers::{A1, A2, A7};
use ckb_vm::{
    Bytes, DefaultMachineBuilder, DefaultMachineRunner, ISA_IMC, ISA_MOP, Memory, SupportMachine,
    Syscalls,
};
use cpu_time::ThreadTime;

use crate::{ROUNDS, run_dissent};

const PROGRAMS: [&str; 6] = ["bytecode", "hash", "matches", "matrix", "queens", "sort"];

fn compile(name: &str, elf: &Path) -> Result<()> {
    // Without relaxation nothing is addressed through gp, which no start-up code sets here.
    let options =
        "-O2 -march=rv64imc -mabi=lp64 -mno-relax -ffreestanding -nostdlib -static -fno-pie";
    let status = Command::new("riscv64-linux-gnu-gcc")
        .args(options.split(' '))
        .arg(format!("{}/programs/{name}.c", env!("CARGO_MANIFEST_DIR")))
        .arg("-o")
        .arg(elf)
        .status()
        .context("cannot start riscv64-linux-gnu-gcc")?;
    ensure!(status.success(), "{name}.c does not compile");
    Ok(())
}

/// Linux's `write`, which ckb-vm lacks.
struct Write(Sender<Bytes>);

impl<M: SupportMachine<REG = u64>> Syscalls<M> for Write {
    fn initialize(&mut self, _: &mut M) -> Result<(), ckb_vm::Error> {
        Ok(())
    }

    fn ecall(&mut self, machine: &mut M) -> Result<bool, ckb_vm::Error> {
        let [number, address, length] = [A7, A1, A2].map(|register| machine.registers()[register]);
        Ok(number == 64 && self.0.send(machine.memory_mut().load_bytes(address, length)?).is_ok())
    }
}

/// The output and the seconds of a run under ckb-vm.
fn ckb_vm(elf: &Bytes, isa: u8) -> Result<(Bytes, f64)> {
    let start = ThreadTime::now();
    let (sender, output) = channel();
    let core = <Box<AsmCoreMachine> as SupportMachine>::new(isa, VERSION2, u64::MAX);
    let builder = DefaultMachineBuilder::new(core).syscall(Box::new(Write(sender)));
    let mut machine = AsmMachine::new(builder.build());
    machine.load_program(elf, std::iter::empty())?;
    ensure!(machine.run()? == 0, "the program failed under ckb-vm");
    Ok((output.try_recv()?, start.elapsed().as_secs_f64()))
}

pub fn beside_ckb_vm() -> Result<()> {
    let folder = tempfile::tempdir()?;
    println!("Freestanding RV64IMC programs; ckb-vm with or without fusion, whichever is faster");
    println!("  {:<10} {:>10} {:>10} {:>9}", "program", "threaded", "ckb-vm asm", "speed-up");
    let mut product = 1.0;
    for name in PROGRAMS {
        let path = folder.path().join(name);
        compile(name, &path)?;
        let elf = Bytes::from(std::fs::read(&path)?);
        let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            let run = run_dissent(&["exec", "--engine", "threaded", &path.to_string_lossy()])?;
            ours = ours.min(run.seconds);
            for isa in [ISA_IMC, ISA_IMC | ISA_MOP] {
                let (output, seconds) = ckb_vm(&elf, isa)?;
                ensure!(output == run.output, "{name}: the checksums differ");
                theirs = theirs.min(seconds);
            }
        }
        println!("  {name:<10} {ours:>8.3} s {theirs:>8.3} s {:>9.2}", theirs / ours);
        product *= theirs / ours;
    }
    println!("  {:<32} {:>9.2}", "geometric mean", product.powf(1.0 / PROGRAMS.len() as f64));
    Ok(())
}

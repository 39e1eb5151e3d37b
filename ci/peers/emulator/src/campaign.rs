//! Cases a second of a whole campaign, beside the usual way to drive Unicorn.

use anyhow::{Context, Result, ensure};
use cpu_time::ThreadTime;
use fastrand::Rng;
use unicorn_engine::{Arch, Mode, Prot, RegisterRISCV, Unicorn};

use crate::{ROUNDS, dissent};

const CODE: u64 = 0x1_0000;
const INSTRUCTIONS: usize = 32;
const PEER_CASES: usize = 40_000;

/// The figures of one campaign.
struct Campaign {
    rate: f64,
    states_per_program: f64,
    peak_mib: f64,
}

fn campaign(subject: &str, isa: &str) -> Result<Campaign> {
    let options =
        format!("run exec --isa {isa} --shape straight --jobs 1 --seed 1 --time 2s --json");
    let run = dissent(&Vec::from_iter(options.split(' ').chain(["--subject", subject])))?;
    let report: serde_json::Value = serde_json::from_slice(&run.output)?;
    let count = |key| report["checks"][0][key].as_f64().context("the report lacks a count");
    Ok(Campaign {
        rate: count("cases")? / run.seconds,
        states_per_program: count("cases")? / count("programs")?,
        peak_mib: run.peak_bytes as f64 / f64::from(1 << 20),
    })
}

/// An RV64IM computation on random registers.
fn instruction(rng: &mut Rng) -> u32 {
    let (opcode, funct3, high) = match rng.u8(..8) {
        0 | 1 => (0x13, rng.choice([0, 2, 3, 4, 6, 7]).unwrap(), rng.u32(..1 << 12)),
        2 => (0x13, rng.choice([1, 5]).unwrap(), rng.u32(..64)),
        3 | 4 => (0x33, rng.u32(..8), rng.u32(..32)),
        5 => (0x33, rng.u32(..8), 1 << 5 | rng.u32(..32)),
        6 => (0x3b, rng.choice([0, 1, 5]).unwrap(), rng.u32(..32)),
        _ => (0x37, rng.u32(..8), rng.u32(..1 << 12)),
    };
    high << 20 | rng.u32(..32) << 15 | funct3 << 12 | rng.u32(1..32) << 7 | opcode
}

/// Cases a second of the conventional loop: one reused engine, and a new program for each case.
///
/// It is spared all that it can be. Cases are made before the clock starts, they touch no memory,
/// registers move in batches, and there is neither a subject to run nor a comparison.
fn conventional_rate(rng: &mut Rng) -> Result<f64> {
    let cases = Vec::from_iter((0..PEER_CASES).map(|_| {
        let code = Vec::from_iter((0..INSTRUCTIONS).flat_map(|_| instruction(rng).to_le_bytes()));
        (code, std::array::from_fn::<u64, 31, _>(|_| rng.u64(..)))
    }));
    let mut registers: [i32; 31] = std::array::from_fn(|i| RegisterRISCV::X1 as i32 + i as i32);
    let end = CODE + 4 * INSTRUCTIONS as u64;
    let mut unicorn = Unicorn::new(Arch::RISCV, Mode::RISCV64)?;
    unicorn.mem_map(CODE, 0x1000, Prot::ALL)?;
    let start = ThreadTime::now();
    for (code, state) in &cases {
        unicorn.mem_write(CODE, code)?;
        unicorn.ctl_remove_cache(CODE, end)?;
        unicorn.reg_write_batch(&registers, state, 31)?;
        unicorn.emu_start(CODE, end, 0, 0)?;
        ensure!(unicorn.reg_read_batch(&mut registers, 31)? != state, "Unicorn ran nothing");
    }
    Ok(PEER_CASES as f64 / start.elapsed().as_secs_f64())
}

pub fn beside_unicorn() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let (mut ours, mut theirs, mut states, mut peak) = (0f64, 0f64, 0f64, 0f64);
    for _ in 0..ROUNDS {
        let run = campaign("threaded", "rv64im")?;
        ours = ours.max(run.rate);
        states = states.max(run.states_per_program);
        peak = peak.max(run.peak_mib);
        theirs = theirs.max(conventional_rate(&mut rng)?);
    }
    println!("Straight RV64IM programs of {INSTRUCTIONS} instructions, on one thread");
    println!(
        "  dissent run exec          {ours:>9.0} cases/s, {states:.1} states a program, {peak:.0} MiB at most"
    );
    println!("  conventional Unicorn loop {theirs:>9.0} cases/s");
    println!("  ratio                     {:>9.1}", ours / theirs);
    Ok(())
}

pub fn on_qemu() -> Result<()> {
    let mut best = 0f64;
    for _ in 0..ROUNDS {
        best = best.max(campaign("qemu-riscv64 {elf}", "rv64gc")?.rate);
    }
    println!("Straight RV64GC programs on `qemu-riscv64 {{elf}}`, its CPU time included");
    println!("  dissent run exec          {best:>9.0} cases/s");
    Ok(())
}

//! Cases a second of a whole campaign, beside the usual way to drive Unicorn.

use anyhow::{Context, Result, ensure};
use cpu_time::ThreadTime;
use dissent::check::{Check, Options, Registered, Steering};
use dissent::checks::exec::{Case, Exec, Layout, Placed, Shape, State};
use dissent::entropy::Entropy;
use dissent_core::guest::riscv::Syntax;
use unicorn_engine::{Arch, Mode, Prot, RegisterRISCV, Unicorn};

use crate::{ROUNDS, run_dissent};

const PEER_CASES: usize = 20_000;

/// The figures of one campaign.
struct Campaign {
    rate: f64,
    states_per_program: f64,
    peak_mib: f64,
}

fn campaign(subject: &str, isa: &str) -> Result<Campaign> {
    let options =
        format!("run exec --isa {isa} --shape straight --jobs 1 --seed 1 --time 2s --json");
    let run = run_dissent(&Vec::from_iter(options.split(' ').chain(["--subject", subject])))?;
    let report: serde_json::Value = serde_json::from_slice(&run.output)?;
    let count = |key| report["checks"][0][key].as_f64().context("the report lacks a count");
    Ok(Campaign {
        rate: count("cases")? / run.seconds,
        states_per_program: count("cases")? / count("programs")?,
        peak_mib: run.peak_bytes as f64 / f64::from(1 << 20),
    })
}

/// A program from the campaign's own generator, with one start state.
struct PeerCase {
    entry: u64,
    code: Vec<u8>,
    start: State,
}

/// The campaign's cases; or with `registers_only`, ones that have other computations in place of
/// their loads and stores, which Unicorn is slow at.
fn peer_cases(registers_only: bool) -> Result<(Layout, Vec<PeerCase>)> {
    let (isa, shapes) = (Some("rv64im".parse()?), vec![Shape::Straight]);
    let check = Exec::configure(&Options { isa, shapes, ..Options::default() })?.remove(0);
    let (mut entropy, steering) =
        (Entropy::from_seed(1), Steering { max_cases: 1, ..Steering::default() });
    let cases = Vec::from_iter((0..PEER_CASES).map(|_| check.generate(&mut entropy, &steering)));
    let is_kept = |placed: &&Placed| {
        let is_access =
            placed.inst.op.row().operands.iter().any(|operand| operand.syntax == Syntax::Base);
        !(registers_only && is_access)
    };
    let peer_case = |Case { program, starts, .. }: &Case| {
        let kept = Vec::from_iter(program.body().filter(is_kept));
        let code =
            kept.iter().cycle().take(program.body().count()).flat_map(|placed| placed.inst.bytes());
        PeerCase { entry: program.entry, code: code.collect(), start: starts[0].clone() }
    };
    Ok((cases[0].program.layout, cases.iter().map(peer_case).collect()))
}

/// The conventional loop: one reused engine, and a new program for each case. It gives the cases
/// a second, and the last one's end state.
///
/// It is spared all that it can be: the cases exist before the clock starts, registers move in
/// batches, and there is neither a subject to run nor a comparison.
fn conventional_loop(layout: Layout, cases: &[PeerCase]) -> Result<(f64, State)> {
    let mut registers: [i32; 31] = std::array::from_fn(|i| RegisterRISCV::X1 as i32 + i as i32);
    let mut unicorn = Unicorn::new(Arch::RISCV, Mode::RISCV64)?;
    let data = layout.data_areas().map(|area| (area, Prot::READ | Prot::WRITE));
    for (area, protection) in data.into_iter().chain([(layout.code_area(), Prot::ALL)]) {
        unicorn.mem_map(area.start, area.end - area.start, protection)?;
    }
    let (clock, mut state) = (ThreadTime::now(), State::default());
    for PeerCase { entry, code, start } in cases {
        let end = entry + code.len() as u64;
        unicorn.mem_write(*entry, code)?;
        unicorn.ctl_remove_cache(*entry, end)?;
        unicorn.reg_write_batch(&registers, &start.x[1..], 31)?;
        for (window, bytes) in layout.windows().into_iter().zip(&start.data) {
            unicorn.mem_write(window, bytes)?;
        }
        unicorn.emu_start(*entry, end, 0, 0)?;
        state.x[1..].copy_from_slice(&unicorn.reg_read_batch(&mut registers, 31)?);
        for (window, bytes) in layout.windows().into_iter().zip(&mut state.data) {
            unicorn.mem_read(window, bytes)?;
        }
    }
    Ok((cases.len() as f64 / clock.elapsed().as_secs_f64(), state))
}

pub fn beside_unicorn() -> Result<()> {
    // A child inherits its parent's peak memory, so that is measured while this process is small.
    let Campaign { states_per_program: states, peak_mib: peak, .. } =
        campaign("threaded", "rv64im")?;
    let peers =
        [("the same programs", peer_cases(false)?), ("register-only ones", peer_cases(true)?)];
    let (mut ours, mut theirs) = (0f64, [0f64; 2]);
    for _ in 0..ROUNDS {
        ours = ours.max(campaign("threaded", "rv64im")?.rate);
        for (best, (_, (layout, cases))) in theirs.iter_mut().zip(&peers) {
            let (rate, end) = conventional_loop(*layout, cases)?;
            let (_, fresh) = conventional_loop(*layout, &cases[cases.len() - 1..])?;
            ensure!(end == fresh, "Unicorn ran stale code");
            *best = best.max(rate);
        }
    }
    let (_, (_, cases)) = &peers[0];
    let length =
        cases.iter().map(|case| case.code.len() / 4).sum::<usize>() as f64 / cases.len() as f64;
    println!("Straight RV64IM programs of {length:.1} instructions on average, on one thread");
    println!(
        "  {ours:>9.0} cases/s: dissent run exec, {states:.1} states a program, {peak:.0} MiB"
    );
    for (rate, (name, _)) in theirs.into_iter().zip(peers) {
        println!(
            "  {rate:>9.0} cases/s: conventional Unicorn loop on {name}; ratio {:.1}",
            ours / rate
        );
    }
    Ok(())
}

pub fn on_qemu() -> Result<()> {
    let mut best = 0f64;
    for _ in 0..ROUNDS {
        best = best.max(campaign("qemu-riscv64 {elf}", "rv64gc")?.rate);
    }
    println!("Straight RV64GC programs on `qemu-riscv64 {{elf}}`, its CPU time included");
    println!("  {best:>9.0} cases/s: dissent run exec");
    Ok(())
}

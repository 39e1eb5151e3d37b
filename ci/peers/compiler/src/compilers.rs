//! Compile time and code quality, beside Cranelift.

use anyhow::{Result, anyhow, ensure};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, control::ControlPlane};
use dissent_core::codegen::{self, Compiler, Options};
use dissent_core::ir::{Function, Symbol, verify_function};
use dissent_core::sys::CodeMemory;
use dissent_core::target::{Architecture, Target, a64, x64};

use crate::workloads::{self, SHAPES};
use crate::{best_in_turns, clif, geometric_mean, seconds};

fn options(target: &Target) -> Options {
    if target.architecture == Architecture::X64 { Options::host() } else { Options::default() }
}

/// Cranelift at `opt_level=speed`, without its verifier, and with the extensions that we may use.
fn cranelift(target: &Target) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", "false")?;
    let mut isa = isa::lookup_by_name(&target.name.replace('-', "_"))?;
    if options(target).x86_64_v3 {
        isa.enable("x86-64-v3")?;
        isa.enable("has_avx")?;
    }
    Ok(isa.finish(settings::Flags::new(flags))?)
}

/// Enough repeats of a compilation to be timed.
fn repeats(function: &Function) -> usize {
    (10_000 / function.insts().count()).max(1)
}

fn time_ours(compiler: &mut Compiler, function: &Function, repeats: usize) -> Result<f64> {
    Ok(seconds(|| (0..repeats).try_for_each(|_| compiler.compile(function).map(drop)))?
        / repeats as f64)
}

/// Both sides start from finished IR and reuse their memory. Cranelift consumes its input, so the
/// copies that it gets are made, and dropped, outside the timing.
pub fn compile_time() -> Result<()> {
    for target in [&x64::TARGET, &a64::TARGET] {
        println!(
            "\nCompiling for {}: microseconds\n{:14}{:>7}{:>10}{:>11}{:>8}",
            target.name, "", "insts", "Dissent", "Cranelift", "ratio"
        );
        let (isa, mut compiler, mut context) =
            (cranelift(target)?, Compiler::new(target, options(target))?, Context::new());
        let mut ratios = Vec::new();
        for workload in workloads::all()? {
            let (function, repeats) = (&workload.function, repeats(&workload.function));
            verify_function(function)?;
            let translated = clif::translate(function)?;
            let mut theirs = || {
                let mut copies = vec![translated.clone(); repeats];
                let compile = |copy: &mut _| {
                    std::mem::swap(&mut context.func, copy);
                    context.cfg.clear();
                    context.domtree.clear();
                    context.loop_analysis.clear();
                    context
                        .compile(&*isa, &mut ControlPlane::default())
                        .map(drop)
                        .map_err(|error| error.inner)
                };
                Ok(seconds(|| copies.iter_mut().try_for_each(compile))? / repeats as f64)
            };
            let [ours, theirs] =
                best_in_turns([&mut || time_ours(&mut compiler, function, repeats), &mut theirs])?;
            let (name, insts) = (workload.name, function.insts().count());
            println!(
                "{name:14}{insts:7}{:10.1}{:11.1}{:8.2}",
                ours * 1e6,
                theirs * 1e6,
                theirs / ours
            );
            ratios.push(theirs / ours);
        }
        let least = ratios.iter().copied().fold(f64::MAX, f64::min);
        println!(
            "We compile {:.2} times as fast in the geometric mean, and {least:.2} at the least.",
            geometric_mean(&ratios)
        );
    }
    Ok(())
}

pub fn scaling() -> Result<()> {
    println!(
        "\nCompile time when a function grows tenfold, for x86-64\n{:10}{:>14}{:>16}",
        "", "300 to 3,000", "3,000 to 30,000"
    );
    let mut compilers =
        [(); 3].map(|()| Compiler::new(&x64::TARGET, Options::host()).expect("the host's options"));
    for (name, shape) in SHAPES {
        let ([a, b, c], [small, medium, large]) = (&mut compilers, [300, 3000, 30_000].map(shape));
        let times = best_in_turns([
            &mut || time_ours(a, &small, 100),
            &mut || time_ours(b, &medium, 10),
            &mut || time_ours(c, &large, 1),
        ])?;
        println!("{name:10}{:14.1}{:16.1}", times[1] / times[0], times[2] / times[1]);
    }
    Ok(())
}

/// Calls the code at `address`, and gives its time and its result.
fn run(address: u64, count: u64, junk: &[u8], memory: &mut [u8]) -> Result<(f64, u64)> {
    memory.copy_from_slice(junk);
    // SAFETY: a workload has this signature, and stays within the first 2 MiB of its memory.
    let function =
        unsafe { std::mem::transmute::<u64, extern "C" fn(*mut u8, u64) -> u64>(address) };
    let mut result = 0;
    let time = seconds(|| {
        result = function(memory.as_mut_ptr(), count);
        anyhow::Ok(())
    })?;
    Ok((time, result))
}

pub fn run_time() -> Result<()> {
    let Some(target) = Target::host().filter(|host| host.architecture == Architecture::X64) else {
        println!("\nThe compiled code is run only on x86-64.");
        return Ok(());
    };
    println!(
        "\nRunning the code: milliseconds\n{:14}{:>10}{:>11}{:>8}",
        "", "Dissent", "Cranelift", "ratio"
    );
    let (isa, mut code) = (cranelift(target)?, CodeMemory::new(64 << 20)?);
    let mut junk = vec![0; 2 << 20];
    fastrand::Rng::with_seed(1).fill(&mut junk);
    let (memory, mut ratios) = (std::cell::RefCell::new(junk.clone()), Vec::new());
    // Both sides start at the same place in a cache line.
    let aligned = |code: &mut CodeMemory| {
        code.append(&vec![0; code.next_address() as usize % 64]).map(|()| code.next_address())
    };
    for workload in workloads::all()? {
        let (compiled, ours) = (
            Compiler::new(target, options(target))?.compile(&workload.function)?,
            aligned(&mut code)?,
        );
        code.append(&codegen::link(target, &[(Symbol(0), &compiled)], ours, |_| Ok(0))?.bytes)?;

        let mut context = Context::for_function(clif::translate(&workload.function)?);
        let compiled = context
            .compile(&*isa, &mut ControlPlane::default())
            .map_err(|error| anyhow!(error.inner))?;
        let (mut bytes, theirs) = (compiled.code_buffer().to_vec(), aligned(&mut code)?);
        for call in compiled.buffer.relocs() {
            let distance = call.addend as i32 - call.offset as i32;
            bytes[call.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        code.append(&bytes)?;

        let run = |address| run(address, workload.count, &junk, &mut memory.borrow_mut());
        ensure!(run(ours)?.1 == run(theirs)?.1, "the results of {} differ", workload.name);
        let [ours, theirs] = best_in_turns([&mut || Ok(run(ours)?.0), &mut || Ok(run(theirs)?.0)])?;
        println!(
            "{:14}{:10.2}{:11.2}{:8.2}",
            workload.name,
            ours * 1e3,
            theirs * 1e3,
            ours / theirs
        );
        ratios.push(ours / theirs);
    }
    let most = ratios.iter().copied().fold(0.0, f64::max);
    println!(
        "Our code takes {:.2} times as long in the geometric mean, and {most:.2} at the most.",
        geometric_mean(&ratios)
    );
    Ok(())
}

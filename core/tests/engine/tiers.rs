//! That each tier really runs, and what happens when one cannot.

use std::time::{Duration, Instant};

use dissent_core::cc::{self, Placement, Toolchain};
use dissent_core::guest::riscv::Reg;
use dissent_core::tier::{Statistics, Tuning};

use super::*;

/// Sums the squares below a1 in a0, through memory.
const SQUARES: &str = "addi a1, a1, -1; mul t3, a1, a1; sd t3, 8(a2); ld t4, 8(a2); \
                       add a0, a0, t4; bne a1, zero, -20; ecall";

fn sum_squares(engine: Engine, tuning: Tuning, turns: u64) -> Machine<Rv64> {
    let mut machine = tuned_machine(Isa::RV64GC, engine, tuning, SQUARES);
    machine.hart_mut().set_x(Reg::A1, turns);
    machine.hart_mut().set_x(Reg::A2, DATA);
    assert_eq!(machine.run(u64::MAX), trap(Cause::SystemCall, 0));
    assert_eq!(machine.hart().x(Reg::A0), (0..turns).map(|n| n * n).sum());
    assert_eq!(machine.retired(), 6 * turns);
    machine
}

/// Has `tiered` call the compiler at its first chance.
fn eager() -> Tuning {
    Tuning { force_cc: true, sample_period: 10_000, ..Tuning::default() }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_short_run_is_native_and_never_calls_cc() {
    let Statistics { interpreted, native, cc_calls, .. } =
        sum_squares(Engine::Tiered, Tuning::default(), 1_000_000).statistics();
    assert!(interpreted < 5000 && native.instructions == 6_000_000 - interpreted);
    assert_eq!(cc_calls, 0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_loop_moves_through_all_three_tiers() {
    let Statistics { interpreted, native, cc, cc_calls, .. } =
        sum_squares(Engine::Tiered, eager(), 100_000).statistics();
    assert!(interpreted > 0 && native.instructions > 0 && cc.instructions > 500_000);
    assert_eq!(cc_calls, 1);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn hot_data_at_the_very_end_of_a_mapping_stops_causing_side_exits() {
    let mut machine = tuned_machine(Isa::RV64GC, Engine::Native, Tuning::default(), SQUARES);
    machine.hart_mut().set_x(Reg::A1, 1_000_000);
    machine.hart_mut().set_x(Reg::A2, DATA + 0x2000 - 16);
    assert_eq!(machine.run(u64::MAX), trap(Cause::SystemCall, 0));
    assert!(machine.statistics().side_exits < 20_000, "{}", machine.statistics());
}

#[test]
fn gcc_and_clang_run_hot_code_with_and_without_ld() {
    let routes = [true, !cc::LOADS_WITHOUT_LD];
    for (cc, link_with_ld) in ["gcc", "clang"].into_iter().flat_map(|cc| routes.map(|ld| (cc, ld)))
    {
        let tuning =
            Tuning { cc: Some(cc.into()), link_with_ld, cc_threshold: 100, ..Tuning::default() };
        let machine = sum_squares(Engine::Cc, tuning, 10_000);
        assert_eq!(machine.compiler_failure().map(ToString::to_string), None);
        assert!(machine.statistics().cc.instructions > 59_000);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_full_cache_is_emptied_and_refilled() {
    let chain = "addi a0, a0, 1; jal ra, 4; ".repeat(400) + "jal zero, -3200";
    let tuning = Tuning { cache_bytes: 4096, native_threshold: 2, ..Tuning::default() };
    let mut machine = tuned_machine(Isa::RV64GC, Engine::Native, tuning, &chain);
    assert_eq!(machine.run(801 * 50), Stop::OutOfBudget);
    assert_eq!((machine.pc(), machine.hart().x(Reg::A0)), (CODE, 400 * 50));
    assert!(machine.statistics().evictions > 1 && machine.statistics().native.instructions > 0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_missing_failing_or_hanging_compiler_costs_only_speed() {
    let folder = tempfile::tempdir().unwrap();
    let hanging = folder.path().join("hanging");
    std::fs::write(&hanging, "sleep 100\n").unwrap();

    for (cc, reason) in [
        ("no-such-compiler".into(), "cannot run `no-such-compiler`"),
        ("false".into(), "`false` ended with exit status: 1"),
        ("true".into(), "does not name its integer types"),
        (format!("sh {}", hanging.display()), "did not finish within 200ms"),
    ] {
        let tuning =
            Tuning { cc: Some(cc.into()), cc_timeout: Duration::from_millis(200), ..eager() };
        let started = Instant::now();
        let machine = sum_squares(Engine::Tiered, tuning, 100_000);
        let failure = machine.compiler_failure().unwrap().to_string();
        assert!(failure.contains(reason), "{failure}");
        assert_eq!((machine.statistics().cc_calls, machine.statistics().cc.instructions), (1, 0));
        assert!(started.elapsed() < Duration::from_secs(90), "the compiler was waited for");
    }
}

#[test]
fn c_code_that_needs_an_undefined_symbol_is_refused() {
    let text = "extern @elsewhere()\nfunc @f() {\nentry:\n  call @elsewhere()\n  ret\n}";
    let module = dissent_core::ir::parse(text).unwrap();
    let toolchain = Toolchain::detect(None, Duration::from_secs(60), Default::default()).unwrap();
    for placement in [Placement::Anywhere, Placement::At(0x7000_0000_0000)] {
        let error = toolchain.compile(&module, placement).unwrap_err().to_string();
        assert!(error.contains("undefined") && error.contains("elsewhere"), "{error}");
    }
}

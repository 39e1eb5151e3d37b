//! Decides whether the C compiler will save more time than it takes.
//!
//! A loop that has run for some time is expected to run about as long again, and the compiler to
//! save a share of that. Both the speed of native code and the compiler's times are measured.

use std::time::Duration;

/// The share of a native loop's time that the C compiler is expected to save.
const GAIN: f64 = 0.2;
/// The instructions per entry below which getting in and out of a C function eats that gain.
const MIN_STAY: u64 = 1000;
/// The compiler's time before any has been measured: for starting, and for each instruction.
const START_SECONDS: f64 = 0.025;
const INSTRUCTION_SECONDS: f64 = 0.000_45;
/// The slices of native code that are timed.
const TIMED_SLICES: u32 = 16;

#[derive(Debug, Default)]
pub struct CostModel {
    sampled: bool,
    slices: u32,
    run_seconds: f64,
    run_instructions: f64,
    /// The measured compile times, and what was expected of them.
    compile_seconds: f64,
    expected_seconds: f64,
}

fn expected_seconds(instructions: usize) -> f64 {
    START_SECONDS + INSTRUCTION_SECONDS * instructions as f64
}

impl CostModel {
    /// Reading the clock is too slow for programs that keep leaving native code before any slice ends.
    pub fn wants_timing(&self) -> bool {
        self.sampled && self.slices < TIMED_SLICES
    }

    pub fn observe_run(&mut self, timing: Option<(Duration, u64)>) {
        self.sampled = true;
        if let Some((time, instructions)) = timing {
            self.slices += 1;
            self.run_seconds += time.as_secs_f64();
            self.run_instructions += instructions as f64;
        }
    }

    pub fn observe_compile(&mut self, instructions: usize, time: Duration) {
        self.compile_seconds += time.as_secs_f64();
        self.expected_seconds += expected_seconds(instructions);
    }

    /// Whether a region that ran `spent` instructions over `entries` entries is a long loop.
    pub fn stays_long_enough(&self, spent: u64, entries: u64) -> bool {
        entries > 0 && spent / entries >= MIN_STAY
    }

    /// Whether to compile `len` instructions, in which `spent` have been run so far.
    pub fn pays(&self, spent: u64, len: usize) -> bool {
        let slowness = if self.expected_seconds > 0.0 {
            self.compile_seconds / self.expected_seconds
        } else {
            1.0
        };
        self.slices > 0
            && GAIN * spent as f64 * self.run_seconds / self.run_instructions
                > slowness * expected_seconds(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_must_outlast_the_measured_compile_time() {
        let mut model = CostModel::default();
        assert!(!model.pays(u64::MAX, 0), "nothing is known of the speed yet");
        model.observe_run(Some((Duration::from_millis(1), 4_000_000)));
        let (tenth_of_a_second, second) = (400_000_000, 4_000_000_000);
        assert!(!model.pays(tenth_of_a_second, 100));
        assert!(model.pays(second, 100));
        assert!(!model.pays(second, 1000));
        model.observe_compile(100, Duration::from_secs(1));
        assert!(!model.pays(second, 100));
    }
}

//! The translating engines' settings, and their account of a run.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

/// When and how to translate. No setting changes what a guest computes.
#[derive(Debug, Clone)]
pub struct Tuning {
    /// The run of a block on which our back end translates it.
    pub native_threshold: u32,
    /// The run of a block on which the `cc` engine compiles it, with all else that is warm.
    pub cc_threshold: u32,
    /// About the most instructions in a native region.
    pub native_region: usize,
    /// About the most instructions in a C function.
    pub cc_region: usize,
    /// Whether regions also take in blocks that have never run.
    pub include_cold_blocks: bool,
    /// Whether memory checks cover only what is accessed from the start. Otherwise they are
    /// cheaper and cover more, until that fails often.
    pub exact_checks: bool,
    /// The room for each kind of code. When either is full, all translations are dropped.
    pub cache_bytes: usize,
    /// The instructions between the `tiered` engine's looks at where time is going.
    pub sample_period: u64,
    /// Whether `tiered` compiles every long loop whatever that costs, and waits for the result.
    pub force_cc: bool,
    /// The C compiler. By default it is `$CC`, or else `cc`.
    pub cc: Option<OsString>,
    /// How long one call of the C compiler or the linker may take.
    pub cc_timeout: Duration,
    /// Whether `ld` links C code at its address, rather than our loader placing it anywhere.
    pub link_with_ld: bool,
    /// Whether to verify each native region's IR, and panic if it is malformed.
    pub verify: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            native_threshold: 400,
            cc_threshold: 200_000,
            native_region: 400,
            cc_region: 1000,
            include_cold_blocks: false,
            exact_checks: false,
            cache_bytes: 64 << 20,
            sample_period: 4_000_000,
            force_cc: false,
            cc: None,
            cc_timeout: Duration::from_secs(60),
            link_with_ld: !crate::cc::LOADS_WITHOUT_LD,
            verify: false,
        }
    }
}

impl Tuning {
    /// More fuel than any region asks for at once.
    pub(super) fn longest_path(&self) -> i64 {
        (self.native_region.max(self.cc_region).min(1 << 30) + 2 * super::profile::MAX_BLOCK) as i64
    }
}

/// The work of one translating tier.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TierStatistics {
    /// The guest instructions that retired in its code.
    pub instructions: u64,
    /// The regions that it translated.
    pub regions: u64,
    /// The guest instructions in them.
    pub translated: u64,
    /// The size of their code.
    pub code_bytes: u64,
    /// The time that translating took.
    pub compile_time: Duration,
}

/// What ran where, and what compiling cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The guest instructions that the interpreter retired.
    pub interpreted: u64,
    /// Our back end.
    pub native: TierStatistics,
    /// The C compiler.
    pub cc: TierStatistics,
    /// The times that the C compiler was called.
    pub cc_calls: u64,
    /// The times that translated code left an instruction to the interpreter.
    pub side_exits: u64,
    /// The times that a full cache was emptied.
    pub evictions: u64,
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "tier           instructions   regions  translated  code bytes  compiling")?;
        writeln!(f, "interpreter {:>15}", self.interpreted)?;
        for (name, tier) in [("native", self.native), ("cc", self.cc)] {
            let TierStatistics { instructions, regions, translated, code_bytes, compile_time } =
                tier;
            let seconds = compile_time.as_secs_f64();
            writeln!(
                f,
                "{name:11} {instructions:>15} {regions:>9} {translated:>11} {code_bytes:>11} {seconds:>8.3} s"
            )?;
        }
        write!(
            f,
            "side exits {}, evictions {}, calls of cc {}",
            self.side_exits, self.evictions, self.cc_calls
        )
    }
}

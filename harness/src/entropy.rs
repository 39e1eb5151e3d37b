//! The source of every choice that a generator makes.

use arbitrary::Unstructured;

/// Choices taken from a fuzzer's bytes, and from a seeded generator once those run out.
///
/// Short inputs therefore still give full cases, and a mutation changes only the choices near it.
pub struct Entropy<'a> {
    input: Unstructured<'a>,
    rest: fastrand::Rng,
}

impl<'a> Entropy<'a> {
    /// Choices from a fuzzer's input. Its first eight bytes seed what follows the last.
    pub fn new(mut input: Unstructured<'a>) -> Self {
        let seed = input.arbitrary().unwrap_or_default();
        Self { input, rest: fastrand::Rng::with_seed(seed) }
    }

    /// Choices that depend only on `seed`.
    pub fn from_seed(seed: u64) -> Self {
        Self { input: Unstructured::new(&[]), rest: fastrand::Rng::with_seed(seed) }
    }

    /// An independent stream for bulk data, which would waste the fuzzer's bytes.
    pub fn fork(&mut self) -> Entropy<'static> {
        Entropy::from_seed(self.bits())
    }

    /// 64 arbitrary bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        if self.input.is_empty() {
            return self.rest.u64(..);
        }
        self.input.arbitrary().unwrap_or_default()
    }

    /// A number in `0..bound`. Panics if `bound` is zero.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        assert!(bound > 0, "no number lies below zero");
        if self.input.is_empty() {
            return ((u128::from(self.rest.u64(..)) * bound as u128) >> 64) as usize;
        }
        self.input.int_in_range(0..=bound - 1).unwrap_or_default()
    }

    /// A number from `low` to `high`, both included.
    #[inline]
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1) as usize) as i64
    }

    /// True about once in `times`.
    #[inline]
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    /// One of `choices`, which must not be empty.
    #[inline]
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// An index into `weights`, in proportion to them. They must not all be zero.
    pub fn weighted(&mut self, weights: &[u32]) -> usize {
        let mut rest = self.below(weights.iter().sum::<u32>() as usize) as u32;
        let mut index = 0;
        while rest >= weights[index] {
            rest -= weights[index];
            index += 1;
        }
        index
    }

    /// Fills `bytes` with junk.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        fastrand::Rng::with_seed(self.bits()).fill(bytes);
    }
}

/// FNV-1a. Seeds and file names need a hash that is the same on every host and in every release.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

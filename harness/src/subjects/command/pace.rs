//! What a subject's good launches say of how long the next may take.
//!
//! Waiting out every hang would leave no time to shrink it, and a fixed time-out would accuse a
//! slow subject of hanging on a long program.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// The least time that a launch gets.
const MIN_PATIENCE: Duration = Duration::from_millis(40);
/// A launch has at most this many times the steps of the largest so far.
const GROWTH: u64 = 16;

/// The launches of one command, on every thread.
#[derive(Debug, Clone, Default)]
pub struct History(Arc<Mutex<Launches>>);

#[derive(Debug, Clone, Copy, Default)]
struct Launches {
    /// The time of the quickest, which stands for the cost of starting.
    quickest: Duration,
    /// The steps and the time of the largest.
    largest: Option<(u64, Duration)>,
}

impl History {
    /// Learns from a launch of `steps` guest instructions that ended well.
    pub fn record(&self, steps: u64, time: Duration) {
        let mut launches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if launches.largest.is_none() || time < launches.quickest {
            launches.quickest = time;
        }
        if launches.largest.is_none_or(|(most, _)| steps >= most) {
            launches.largest = Some((steps.max(1), time));
        }
    }

    pub fn pace(&self, timeout: Duration) -> Pace {
        let Launches { quickest, largest } = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Pace { timeout, quickest, largest }
    }
}

pub struct Pace {
    timeout: Duration,
    quickest: Duration,
    largest: Option<(u64, Duration)>,
}

impl Pace {
    /// The time for `steps`, without the cost of starting.
    fn running_time(&self, steps: u64) -> Duration {
        let Some((most, time)) = self.largest else { return Duration::ZERO };
        (time - self.quickest).mul_f64(steps as f64 / most as f64)
    }

    /// Whether one ELF may hold several programs that take `steps` together.
    pub fn allows(&self, steps: u64) -> bool {
        let most = self.largest.map_or(0, |(most, _)| most);
        steps <= GROWTH * most && self.running_time(steps) <= self.timeout / 4
    }

    /// The time after which a launch has hung: the time-out, or more for a slow subject.
    pub fn limit(&self, steps: u64) -> Duration {
        self.timeout.max(4 * self.running_time(steps))
    }

    /// The time after which a launch has probably hung.
    pub fn patience(&self, steps: u64) -> Duration {
        let Some((most, time)) = self.largest else { return self.timeout };
        let likely = match steps <= most {
            true => self.quickest + self.running_time(steps),
            false => time.mul_f64(steps as f64 / most as f64),
        };
        (MIN_PATIENCE + 5 * likely).min(self.limit(steps))
    }
}

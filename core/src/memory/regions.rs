//! Which addresses are mapped, and with what permissions.

use std::collections::BTreeMap;
use std::ops::Range;

bitflags::bitflags! {
    /// What the guest may do with a page. A writable page is also readable.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Permissions: u8 {
        /// Loads.
        const READ = 1;
        /// Stores.
        const WRITE = 2;
        /// Instruction fetches.
        const EXECUTE = 4;
    }
}

/// Disjoint address ranges, keyed by their start.
#[derive(Default)]
pub(super) struct Regions {
    by_start: BTreeMap<u64, (u64, Permissions)>,
    total: u64,
}

impl Regions {
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Range<u64>, Permissions)> {
        self.by_start.iter().map(|(&start, &(end, permissions))| (start..end, permissions))
    }

    pub fn at(&self, address: u64) -> Option<(Range<u64>, Permissions)> {
        let (&start, &(end, permissions)) = self.by_start.range(..=address).next_back()?;
        (address < end).then_some((start..end, permissions))
    }

    /// How many bytes of `range` are mapped.
    pub fn mapped_within(&self, range: &Range<u64>) -> u64 {
        let overlapping = self.by_start.range(..range.end).rev();
        overlapping
            .take_while(|(_, (end, _))| *end > range.start)
            .map(|(&start, &(end, _))| end.min(range.end) - start.max(range.start))
            .sum()
    }

    /// Gives all of `range` the same permissions, or unmaps it.
    pub fn set(&mut self, range: Range<u64>, permissions: Option<Permissions>) {
        if range.is_empty() {
            return;
        }
        self.total -= self.mapped_within(&range);
        self.split(range.start);
        self.split(range.end);
        self.by_start.extract_if(range.clone(), |_, _| true).for_each(drop);
        if let Some(permissions) = permissions {
            self.total += range.end - range.start;
            // Joining with the region below keeps a heap that grows in small steps in one piece.
            let below = range.start.checked_sub(1).and_then(|address| self.at(address));
            let joined = below.filter(|(_, theirs)| *theirs == permissions);
            let start = joined.map_or(range.start, |(below, _)| below.start);
            self.by_start.insert(start, (range.end, permissions));
        }
    }

    fn split(&mut self, address: u64) {
        if let Some((region, permissions)) = self.at(address) {
            self.by_start.insert(region.start, (address, permissions));
            self.by_start.insert(address, (region.end, permissions));
        }
    }
}

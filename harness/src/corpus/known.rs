//! The list of findings that a user has accepted.

use std::path::Path;

use super::read_text;
use crate::Result;
use crate::campaign::Finding;

/// Titles, one a line, with or without their check in front. `#` starts a comment.
#[derive(Debug, Default)]
pub struct Known {
    entries: Vec<String>,
}

/// Letter case and spacing do not count.
fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_lowercase).collect()
}

fn names(entry: &str, check: &str, title: &str) -> bool {
    [title, &format!("{check}: {title}")].map(words).contains(&words(entry))
}

impl Known {
    /// Reads the list at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        Ok(Self { entries: lines.filter(|line| !line.is_empty()).map(str::to_owned).collect() })
    }

    /// True if the finding with this check and title is listed.
    pub fn accepts(&self, check: &str, title: &str) -> bool {
        self.entries.iter().any(|entry| names(entry, check, title))
    }

    /// The entries that name none of `findings`.
    pub fn not_reproduced(&self, findings: &[Finding]) -> Vec<&str> {
        let seen =
            |entry: &&str| findings.iter().any(|found| names(entry, found.check, &found.title));
        self.entries.iter().map(String::as_str).filter(|entry| !seen(entry)).collect()
    }
}

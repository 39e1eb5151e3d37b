//! A campaign's summary as text.

use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;

use crate::campaign::Summary;

/// The table of checks, the notes on each, and the findings' titles.
pub fn summary(summary: &Summary, not_reproduced: &[&str]) -> String {
    let mut lines = vec![table(summary).trim_fmt(), String::new()];
    let counted = |counts: &std::collections::BTreeMap<&str, u64>| {
        counts.iter().map(|(name, &count)| format!("{name} {}", HumanCount(count))).collect()
    };
    for check in &summary.checks {
        let notes: [(&str, Vec<String>); 4] = [
            ("ran", check.variants.clone()),
            ("counted", counted(&check.tally.counters)),
            ("errata used", counted(&check.tally.errata)),
            ("no outside oracle covered", check.uncovered.clone()),
        ];
        for (label, items) in notes.iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("{} {label}: {}", check.name, items.join(", ")));
        }
    }
    for finding in &summary.findings {
        let label = if finding.known { "known" } else { "FOUND" };
        lines.push(format!("{label}  {}: {}", finding.check, finding.title));
    }
    lines.extend(
        not_reproduced.iter().map(|entry| format!("known, but did not reproduce: {entry}")),
    );
    let verdict = match summary.findings.iter().filter(|finding| !finding.known).count() {
        0 if summary.findings.is_empty() => "No divergence".to_owned(),
        0 => "No new finding".to_owned(),
        1 => "1 finding".to_owned(),
        count => format!("{count} findings"),
    };
    let cases = HumanCount(summary.cases());
    lines.push(format!(
        "{verdict} in {cases} cases, {:.1} s, seed {}.",
        summary.seconds, summary.seed
    ));
    lines.join("\n")
}

fn table(summary: &Summary) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["check", "cases", "programs", "excused", "findings"]);
    for check in &summary.checks {
        let findings = summary.findings.iter().filter(|found| found.check == check.name).count();
        let counts =
            [check.tally.cases, check.tally.programs, check.tally.excused, findings as u64];
        let counts = counts.map(|count| HumanCount(count).to_string());
        table.add_row(std::iter::once(check.name.to_owned()).chain(counts));
    }
    table
        .column_iter_mut()
        .skip(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}

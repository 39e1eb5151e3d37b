//! What a relocatable object tells a linker, in a form that is the same whoever wrote it.

use std::collections::BTreeSet;
use std::error::Error;

use gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindContext, UnwindSection};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget};

type Facts = BTreeSet<String>;
type Read<T> = Result<T, Box<dyn Error>>;

/// The first fact that only one of two objects states, if they differ.
pub fn difference(ours: &[u8], assembled: &[u8]) -> Option<String> {
    let [ours, assembled] = [ours, assembled].map(|bytes| {
        facts(bytes).unwrap_or_else(|error| [format!("it cannot be read: {error}")].into())
    });
    let only = |name, a: &Facts, b| Some(format!("only in {name}: {}", a.difference(b).next()?));
    let lines = [only("the object", &ours, &assembled), only("the assembly", &assembled, &ours)];
    Some(Vec::from_iter(lines.into_iter().flatten()).join("\n")).filter(|text| !text.is_empty())
}

fn facts(bytes: &[u8]) -> Read<Facts> {
    let (file, mut facts) = (File::parse(bytes)?, Facts::new());
    let text = file.section_by_name(".text").ok_or("it has no code")?;
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && symbol.is_definition()) {
        let code = text.data_range(symbol.address(), symbol.size())?.unwrap_or_default();
        facts.insert(format!(
            "{} at {} is {}",
            symbol.name()?,
            symbol.address(),
            hex::encode(code)
        ));
    }
    for section in file.sections() {
        let name = section.name()?;
        if name.starts_with(".note") {
            facts.insert(format!("{name} holds {}", hex::encode(section.data()?)));
        }
        // Unwind tables have a layout of their writer's choosing.
        let is_table = name == ".eh_frame";
        for (order, (offset, relocation)) in (0..).zip(section.relocations()) {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(index)?;
            let (place, flags) = (if is_table { order } else { offset }, relocation.flags());
            let target = if symbol.is_global() { symbol.name()? } else { "code" };
            let addend = relocation.addend();
            facts.insert(format!("{name} has at {place} {flags:?} to {target}{addend:+}"));
        }
        if is_table {
            let endian = RunTimeEndian::Little;
            let endian = if file.is_little_endian() { endian } else { RunTimeEndian::Big };
            add_unwind_rules(EhFrame::new(section.data()?, endian), &mut facts)?;
        }
    }
    Ok(facts)
}

/// Adds each place in a function at which its rules change.
fn add_unwind_rules<R: gimli::Reader>(table: EhFrame<R>, facts: &mut Facts) -> Read<()> {
    let (bases, mut context) = (BaseAddresses::default().set_eh_frame(0), UnwindContext::new());
    let (mut entries, mut function) = (table.entries(&bases), 0);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let (entry, mut last) = (entry.parse(EhFrame::cie_from_offset)?, String::new());
        facts.insert(format!("function {function} unwinds {} bytes", entry.len()));
        let mut rows = entry.rows(&table, &bases, &mut context)?;
        while let Some(row) = rows.next_row()? {
            let saved = Facts::from_iter(row.registers().map(|rule| format!("{rule:?}")));
            let rules = format!("{:?} with {saved:?}", row.cfa());
            if rules != last && row.start_address() != row.end_address() {
                let offset = row.start_address() - entry.initial_address();
                facts.insert(format!("function {function} unwinds at {offset} from {rules}"));
                last = rules;
            }
        }
        function += 1;
    }
    Ok(())
}

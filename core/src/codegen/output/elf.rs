//! Relocatable ELF objects.

use gimli::write::Address;
use object::elf::{self, GnuPropertyType, RelocationType};
use object::write::{
    Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection,
};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use super::{FUNCTION_ALIGN, Unit};
use crate::codegen::Error;
use crate::target::{Architecture, Reference};

/// The section that lists patchable entries, under the name that gcc gives it.
pub const PATCHABLE_ENTRIES: &str = "__patchable_function_entries";

/// The note that tells the loader that every indirect target has a landing pad.
pub fn landing_property(architecture: Architecture) -> (GnuPropertyType, u32) {
    match architecture {
        Architecture::X64 => (
            elf::GNU_PROPERTY_X86_FEATURE_1_AND,
            elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
        ),
        Architecture::A64 => {
            (elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI)
        }
    }
}

fn relocation_type(architecture: Architecture, kind: Reference) -> (RelocationType, i64) {
    match (architecture, kind) {
        (Architecture::X64, Reference::Call | Reference::Jump) => (elf::R_X86_64_PLT32, -4),
        (Architecture::X64, _) => (elf::R_X86_64_REX_GOTPCRELX, -4),
        (_, Reference::Call) => (elf::R_AARCH64_CALL26, 0),
        (_, Reference::SlotPage) => (elf::R_AARCH64_ADR_GOT_PAGE, 0),
        (_, Reference::SlotOffset) => (elf::R_AARCH64_LD64_GOT_LO12_NC, 0),
        _ => (elf::R_AARCH64_JUMP26, 0),
    }
}

fn failed(error: object::write::Error) -> Error {
    Error::Output(format!("cannot write the object: {error}"))
}

fn relocate(
    object: &mut Object,
    (section, offset): (SectionId, u64),
    symbol: SymbolId,
    (r_type, addend): (RelocationType, i64),
) -> Result<(), Error> {
    let relocation = Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
    object.add_relocation(section, relocation).map_err(failed)
}

/// The global symbol with this name, which is undefined until it is given data.
fn global(object: &mut Object, name: &str) -> SymbolId {
    object.symbol_id(name.as_bytes()).unwrap_or_else(|| {
        object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        })
    })
}

impl Unit<'_> {
    /// A position-independent ELF object, in which every function is global.
    pub fn object(&self) -> Result<Vec<u8>, Error> {
        let architecture = self.target.architecture;
        let (machine, relative, absolute) = match architecture {
            Architecture::X64 => {
                (object::Architecture::X86_64, elf::R_X86_64_PC32, elf::R_X86_64_64)
            }
            Architecture::A64 => {
                (object::Architecture::Aarch64, elf::R_AARCH64_PREL32, elf::R_AARCH64_ABS64)
            }
        };
        let endian =
            if self.target.machine.big_endian { Endianness::Big } else { Endianness::Little };
        let object = &mut Object::new(BinaryFormat::Elf, machine, endian);
        let section = |object: &mut Object, name: &str, kind| {
            object.add_section(Vec::new(), name.into(), kind)
        };

        let text = object.section_id(StandardSection::Text);
        let text_start = object.section_symbol(text);
        let mut starts = Vec::new();
        let mut patchable = None;
        for function in &self.functions {
            let symbol = global(object, self.module.name(function.symbol));
            let start = object.add_symbol_data(symbol, text, &function.code.bytes, FUNCTION_ALIGN);
            starts.push(start as i64);
            for relocation in &function.code.relocations {
                let symbol = global(object, self.module.name(relocation.symbol));
                let place = (text, start + u64::from(relocation.offset));
                relocate(object, place, symbol, relocation_type(architecture, relocation.kind))?;
            }
            if let Some(entry) = function.code.patchable_entry {
                let list = *patchable
                    .get_or_insert_with(|| section(object, PATCHABLE_ENTRIES, SectionKind::Data));
                let place = (list, object.append_section_data(list, &[0; 8], 8));
                relocate(object, place, text_start, (absolute, start as i64 + i64::from(entry)))?;
            }
        }

        let table =
            self.eh_frame(|position, _| Address::Symbol { symbol: 0, addend: starts[position] })?;
        let eh_frame = section(object, ".eh_frame", SectionKind::ReadOnlyData);
        object.append_section_data(eh_frame, table.bytes.slice(), 8);
        for relocation in table.relocations {
            relocate(
                object,
                (eh_frame, relocation.offset as u64),
                text_start,
                (relative, relocation.addend),
            )?;
        }
        // Without this section, linkers make the stack executable.
        section(object, ".note.GNU-stack", SectionKind::Other);
        if self.options.cf_protection {
            let (property, bits) = landing_property(architecture);
            object.add_elf_gnu_property_u32(property, bits);
        }
        object.write().map_err(failed)
    }
}

//! Turns the compiler's or the linker's output into bytes for the translation cache.

use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;

use super::Error;
use crate::ir::Module;

/// Whether the loader knows this host's relocations, and so can do without `ld`.
pub const LOADS_WITHOUT_LD: bool = cfg!(target_arch = "x86_64");

/// The alignment that the cache gives.
const ALIGNMENT: u64 = 32;

/// Code with its constant pools and jump tables.
#[derive(Debug, Clone)]
pub struct Image {
    /// All of it.
    pub bytes: Vec<u8>,
    /// The offset of each function that the module defines, in order.
    pub functions: Vec<u64>,
}

fn unloadable(reason: impl std::fmt::Display) -> Error {
    Error::Unloadable(reason.to_string())
}

/// Parses `bytes`, and refuses what needs more than read-only memory.
fn parse(bytes: &[u8]) -> Result<object::File<'_>, Error> {
    let file = object::File::parse(bytes).map_err(unloadable)?;
    if let Some(symbol) = file.symbols().find(|symbol| symbol.is_undefined() && symbol.is_global())
    {
        return Err(unloadable(format_args!(
            "it needs the undefined symbol `{}`",
            symbol.name().unwrap_or("?")
        )));
    }
    let is_writable = |kind| {
        matches!(
            kind,
            SectionKind::Data
                | SectionKind::UninitializedData
                | SectionKind::Tls
                | SectionKind::UninitializedTls
        )
    };
    match file.sections().find(|section| {
        is_writable(section.kind()) && section.size() > 0 && section.name() != Ok(".text")
    }) {
        Some(section) => Err(unloadable(format_args!(
            "it has writable data in `{}`",
            section.name().unwrap_or("?")
        ))),
        None => Ok(file),
    }
}

fn functions(
    file: &object::File,
    module: &Module,
    offset: impl Fn(&object::Symbol) -> Option<u64>,
) -> Result<Vec<u64>, Error> {
    let offsets: FxHashMap<&str, u64> =
        file.symbols().filter_map(|symbol| Some((symbol.name().ok()?, offset(&symbol)?))).collect();
    let find = |name: &str| {
        offsets
            .get(name)
            .copied()
            .ok_or_else(|| unloadable(format_args!("it lacks the function `{name}`")))
    };
    module.functions().map(|(symbol, _)| find(module.name(symbol))).collect()
}

/// An executable that `ld` has linked into one section at `address`.
pub fn linked(bytes: &[u8], module: &Module, address: u64) -> Result<Image, Error> {
    let file = parse(bytes)?;
    let text = file.section_by_name(".text").filter(|text| text.address() == address);
    let text = text.ok_or_else(|| unloadable("the linker put the code elsewhere"))?;
    let functions = functions(&file, module, |symbol| symbol.address().checked_sub(address))?;
    Ok(Image { bytes: text.data().map_err(unloadable)?.to_vec(), functions })
}

/// An object file of position-independent code, whose sections refer to each other only by distance.
pub fn relocatable(bytes: &[u8], module: &Module) -> Result<Image, Error> {
    let file = parse(bytes)?;
    let is_loaded = |section: &object::Section| {
        matches!(
            section.kind(),
            SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
        )
    };
    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for section in file.sections().filter(is_loaded) {
        // Code is only faster for more alignment, but data may depend on it.
        if section.align() > ALIGNMENT && section.kind() != SectionKind::Text {
            return Err(unloadable(format_args!(
                "it has data aligned to {} bytes",
                section.align()
            )));
        }
        image.resize(image.len().next_multiple_of(ALIGNMENT as usize), 0);
        starts.insert(section.index(), image.len() as u64);
        image.extend(section.data().map_err(unloadable)?);
    }
    let offset_of =
        |symbol: &object::Symbol| Some(starts.get(&symbol.section_index()?)? + symbol.address());
    for section in file.sections().filter(is_loaded) {
        for (offset, relocation) in section.relocations() {
            let is_relative =
                matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
            let target = match relocation.target() {
                RelocationTarget::Symbol(index)
                    if is_relative
                        && relocation.size() == 32
                        && !relocation.has_implicit_addend() =>
                {
                    file.symbol_by_index(index).ok().as_ref().and_then(offset_of)
                }
                _ => None,
            };
            let place = starts[&section.index()] + offset;
            let field = image.get_mut(place as usize..).and_then(|rest| rest.first_chunk_mut());
            let (Some(target), Some(field)) = (target, field) else {
                return Err(unloadable(format_args!(
                    "it has a relocation that needs a linker: {:?}",
                    relocation.flags()
                )));
            };
            *field = ((target as i64 + relocation.addend() - place as i64) as i32).to_le_bytes();
        }
    }
    Ok(Image { bytes: image, functions: functions(&file, module, offset_of)? })
}

//! Links functions at a known address.

use rustc_hash::FxHashMap;

use super::FUNCTION_ALIGN;
use crate::codegen::{Code, Error, Relocation, TrapSite};
use crate::ir::{Symbol, Trap};
use crate::target::{Architecture, Reference, Target};

/// Linked functions, followed by an address slot and a long jump for each symbol that needs one.
#[derive(Debug, Clone, Default)]
pub struct Image {
    /// Where it must be placed.
    pub base: u64,
    /// Its contents, which never change.
    pub bytes: Vec<u8>,
    entries: FxHashMap<Symbol, u64>,
    traps: Vec<TrapSite>,
}

impl Image {
    /// The address of one of its functions.
    pub fn address(&self, symbol: Symbol) -> Option<u64> {
        self.entries.get(&symbol).copied()
    }

    /// The trap that an illegal-instruction or arithmetic fault at `pc` stands for.
    pub fn trap_at(&self, pc: u64) -> Option<Trap> {
        let offset = u32::try_from(pc.checked_sub(self.base)?).ok()?;
        let site = self.traps.get(self.traps.partition_point(|site| site.bytes.end <= offset))?;
        site.bytes.contains(&offset).then_some(site.trap)
    }

    /// Pads to the next boundary, and gives the offset there.
    fn align(&mut self) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(FUNCTION_ALIGN as usize), 0);
        self.bytes.len()
    }

    /// Adds a jump through the eight bytes that follow it, which hold `address`.
    fn add_stub(&mut self, target: &Target, address: u64) -> u64 {
        let start = self.base + self.align() as u64;
        self.bytes.extend(match target.architecture {
            // jmp *2(%rip); ud2
            Architecture::X64 => [0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b],
            // ldr x16, #8; br x16
            Architecture::A64 => (0xd61f_0200u64 << 32 | 0x5800_0050).to_le_bytes(),
        });
        self.bytes.extend(if target.machine.big_endian {
            address.to_be_bytes()
        } else {
            address.to_le_bytes()
        });
        start
    }
}

/// The bits that make the field at `place` refer to `address`, unless that is out of reach.
fn field(architecture: Architecture, kind: Reference, place: u64, address: u64) -> Option<u32> {
    let signed = |value: i64, bits: u32| {
        (value << (64 - bits) >> (64 - bits) == value).then_some((value & ((1 << bits) - 1)) as u32)
    };
    let distance = address.wrapping_sub(place) as i64;
    match (architecture, kind) {
        (Architecture::X64, _) => signed(distance.checked_sub(4)?, 32),
        (_, Reference::SlotPage) => {
            let pages = signed((address >> 12) as i64 - (place >> 12) as i64, 21)?;
            Some((pages & 3) << 29 | pages >> 2 << 5)
        }
        (_, Reference::SlotOffset) => Some((address as u32 & 0xfff) >> 3 << 10),
        _ => signed(distance >> 2, 26),
    }
}

/// Links `functions` to run at `base`, a multiple of 16. `resolve` gives the other symbols' addresses.
pub fn link(
    target: &Target,
    functions: &[(Symbol, &Code)],
    base: u64,
    mut resolve: impl FnMut(Symbol) -> Result<u64, Error>,
) -> Result<Image, Error> {
    let mut image = Image { base, ..Image::default() };
    let mut relocations = Vec::new();
    for &(symbol, code) in functions {
        let start = image.align() as u32;
        image.entries.insert(symbol, base + u64::from(start));
        image.bytes.extend(&code.bytes);
        let moved = |site: &TrapSite| TrapSite {
            bytes: start + site.bytes.start..start + site.bytes.end,
            ..*site
        };
        image.traps.extend(code.traps.iter().map(moved));
        relocations
            .extend(code.relocations.iter().map(|r| Relocation { offset: start + r.offset, ..*r }));
    }

    let mut stubs = FxHashMap::default();
    for Relocation { offset, kind, symbol } in relocations {
        let address = image.address(symbol).map_or_else(|| resolve(symbol), Ok)?;
        let reach = |address| field(target.architecture, kind, base + u64::from(offset), address);
        let transfers = matches!(kind, Reference::Call | Reference::Jump);
        let bits = reach(address).filter(|_| transfers).or_else(|| {
            let stub = *stubs.entry(symbol).or_insert_with(|| image.add_stub(target, address));
            reach(if transfers { stub } else { stub + 8 })
        });
        let bits = bits.ok_or_else(|| Error::Output("the code is too large to link".into()))?;
        image.bytes[offset as usize..]
            .iter_mut()
            .zip(bits.to_le_bytes())
            .for_each(|(byte, bits)| *byte |= bits);
    }
    Ok(image)
}

//! Encodes a function, with each jump in its shortest form.

use std::ops::Range;

use super::{Error, MachineCode, Unwind};
use crate::ir::{Symbol, Trap};
use crate::target::{Flow, Inst, Opcode, Reference, Target};

/// A field of four bytes that a linker must fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Relocation {
    /// Where it starts.
    pub offset: u32,
    /// What goes in it.
    pub kind: Reference,
    /// Whose address that depends on.
    pub symbol: Symbol,
}

/// Instructions whose illegal-instruction or arithmetic fault is a trap of the program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrapSite {
    /// Their offsets.
    pub bytes: Range<u32>,
    /// The trap.
    pub trap: Trap,
}

/// One function's machine code, which can be placed at any multiple of 16.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Code {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// Their references to symbols.
    pub relocations: Vec<Relocation>,
    /// Where they trap, in ascending order.
    pub traps: Vec<TrapSite>,
    /// The offsets at which the unwind rules change.
    pub unwind: Vec<(u32, Unwind)>,
    /// The offset of each label that is used.
    pub labels: Vec<u32>,
    /// The offset of the patchable entry's first no-op.
    pub patchable_entry: Option<u32>,
}

impl Trap {
    pub(crate) fn to_immediate(self) -> i64 {
        match self {
            Self::Code(code) => code.into(),
            Self::Division => -1,
            Self::Memory => -2,
        }
    }

    fn from_immediate(immediate: i64) -> Self {
        match immediate {
            -1 => Self::Division,
            ..0 => Self::Memory,
            code => Self::Code(code as u16),
        }
    }
}

/// A distance at which every jump takes its longest form.
const FAR: i32 = 1 << 22;

/// Distances at which every jump takes its shortest.
const NEAR: Range<i32> = -120..120;

/// Jumps start short and grow. If they have not settled after this many rounds, all get the room of
/// their longest form, which keeps the time linear.
const MAX_ROUNDS: usize = 16;

/// An instruction that names a label.
struct Jump {
    inst: Inst,
    /// Its place among the bytes of the other instructions.
    at: u32,
    size: u32,
    /// The bytes of all jumps before it.
    before: u32,
}

/// A place among the other instructions' bytes, and how many jumps precede it.
#[derive(Clone, Copy, Default)]
struct Mark {
    at: u32,
    jumps: u32,
}

struct Assembler<'a> {
    target: &'a Target,
    /// The last is not a jump, and stands for the end.
    jumps: Vec<Jump>,
    labels: Vec<Mark>,
    scratch: Vec<u8>,
}

/// The last pass.
pub fn assemble(machine: &MachineCode, target: &Target) -> Result<Code, Error> {
    let labels = vec![Mark::default(); machine.labels as usize];
    let jumps = Vec::with_capacity(labels.len() + 1);
    let mut assembler = Assembler { target, jumps, labels, scratch: Vec::with_capacity(32) };
    let mut code = Code { unwind: Vec::with_capacity(machine.unwind.len()), ..Code::default() };
    let mut plain = Vec::with_capacity(4 * machine.insts.len() + 16);
    let mut unwind_jumps = Vec::with_capacity(machine.unwind.len());
    for inst in &machine.insts {
        let here = Mark { at: plain.len() as u32, jumps: assembler.jumps.len() as u32 };
        match inst.named_label() {
            Some(label) if inst.opcode == Opcode::LABEL => assembler.labels[label] = here,
            Some(_) => {
                let size = assembler.size(inst, 0)?;
                assembler.jumps.push(Jump { inst: *inst, at: here.at, size, before: 0 });
            }
            None if inst.opcode == Opcode::UNWIND => {
                code.unwind.push((here.at, machine.unwind[inst.imm as usize]));
                unwind_jumps.push(here.jumps);
            }
            None => {
                write(target, inst, &mut plain, &mut code.relocations)?;
                let bytes = here.at..plain.len() as u32;
                match target.family(inst.opcode).flow {
                    Flow::Trap => {
                        code.traps.push(TrapSite { bytes, trap: Trap::from_immediate(inst.imm) })
                    }
                    Flow::Divide => code.traps.push(TrapSite { bytes, trap: Trap::Division }),
                    _ if Some(inst.opcode) == target.frame.pad => {
                        _ = code.patchable_entry.get_or_insert(here.at)
                    }
                    _ => {}
                }
            }
        }
    }
    assembler.jumps.push(Jump {
        inst: Opcode::LABEL.into(),
        at: plain.len() as u32,
        size: 0,
        before: 0,
    });
    assembler.grow()?;
    code.bytes = assembler.merge(&plain)?;

    for ((at, _), jumps) in code.unwind.iter_mut().zip(unwind_jumps) {
        *at = assembler.offset(Mark { at: *at, jumps });
    }
    for relocation in &mut code.relocations {
        relocation.offset += assembler.shift(relocation.offset);
    }
    for TrapSite { bytes, .. } in &mut code.traps {
        let shift = assembler.shift(bytes.start);
        *bytes = bytes.start + shift..bytes.end + shift;
    }
    code.labels = assembler.labels.iter().map(|&mark| assembler.offset(mark)).collect();
    Ok(code)
}

#[inline]
fn write(
    target: &Target,
    inst: &Inst,
    out: &mut Vec<u8>,
    relocations: &mut Vec<Relocation>,
) -> Result<(), Error> {
    (target.write)(inst, out, relocations)
        .map_err(|reason| Error::Encoding { opcode: target.opcode_name(inst.opcode), reason })
}

impl Assembler<'_> {
    fn size(&mut self, inst: &Inst, distance: i32) -> Result<u32, Error> {
        self.scratch.clear();
        write(self.target, &inst.label(distance as u32), &mut self.scratch, &mut Vec::new())?;
        Ok(self.scratch.len() as u32)
    }

    fn offset(&self, mark: Mark) -> u32 {
        mark.at + self.jumps[mark.jumps as usize].before
    }

    /// The bytes of the jumps before the byte `at` of the other instructions.
    fn shift(&self, at: u32) -> u32 {
        self.jumps[self.jumps.partition_point(|jump| jump.at <= at)].before
    }

    fn distance(&self, jump: &Jump) -> i32 {
        self.offset(self.labels[jump.inst.mem.disp as usize]).wrapping_sub(jump.at + jump.before)
            as i32
    }

    fn place(&mut self) {
        let mut before = 0;
        for jump in &mut self.jumps {
            (jump.before, before) = (before, before + jump.size);
        }
    }

    /// Gives each jump the room that it needs at `distance`, and says whether any grew.
    fn resize(&mut self, distance: impl Fn(&Self, &Jump) -> i32) -> Result<bool, Error> {
        let mut grew = false;
        for index in 0..self.jumps.len() - 1 {
            let (Jump { inst, size, .. }, distance) =
                (&self.jumps[index], distance(self, &self.jumps[index]));
            if !NEAR.contains(&distance) {
                let (inst, size) = (*inst, *size);
                self.jumps[index].size = self.size(&inst, distance)?.max(size);
                grew |= self.jumps[index].size > size;
            }
        }
        self.place();
        Ok(grew)
    }

    fn grow(&mut self) -> Result<(), Error> {
        self.place();
        for _ in 0..MAX_ROUNDS {
            if !self.resize(Self::distance)? {
                return Ok(());
            }
        }
        self.resize(|_, _| FAR).map(drop)
    }

    fn merge(&self, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let (end, jumps) = self.jumps.split_last().expect("the end is listed");
        let mut bytes = Vec::with_capacity(plain.len() + end.before as usize + 16);
        let mut copied = 0;
        for jump in jumps {
            bytes.extend_from_slice(&plain[copied..jump.at as usize]);
            copied = jump.at as usize;
            let end = bytes.len() + jump.size as usize;
            write(
                self.target,
                &jump.inst.label(self.distance(jump) as u32),
                &mut bytes,
                &mut Vec::new(),
            )?;
            while bytes.len() < end {
                let pad = self
                    .target
                    .frame
                    .pad
                    .ok_or(Error::Unsupported("a jump needs a no-op".into()))?;
                write(self.target, &pad.into(), &mut bytes, &mut Vec::new())?;
            }
        }
        bytes.extend_from_slice(&plain[copied..]);
        Ok(bytes)
    }
}

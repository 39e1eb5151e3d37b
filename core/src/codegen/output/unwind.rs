//! Unwind tables, in the `.eh_frame` format.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation,
};
use gimli::{Encoding, Format, Register, RunTimeEndian};

use super::{Image, Unit};
use crate::codegen::{Error, Unwind};
use crate::ir::Symbol;
use crate::target::RegClass;

/// A table's bytes, and the fields in it that hold a function's distance.
pub struct Section {
    pub bytes: EndianVec<RunTimeEndian>,
    pub relocations: Vec<Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

fn instruction(change: Unwind) -> CallFrameInstruction {
    match change {
        Unwind::FrameAddress(number, above) => {
            CallFrameInstruction::Cfa(Register(number), above as i32)
        }
        Unwind::Saved(number, below) => {
            CallFrameInstruction::Offset(Register(number), -(below as i32))
        }
        Unwind::Restored(number) => CallFrameInstruction::Restore(Register(number)),
        Unwind::Remember => CallFrameInstruction::RememberState,
        Unwind::Recall => CallFrameInstruction::RestoreState,
    }
}

impl Unit<'_> {
    /// The `.eh_frame` of `image`, which this was linked into, for the table itself at address 0.
    pub fn unwind_table(&self, image: &Image) -> Result<Vec<u8>, Error> {
        let address = |_, symbol| Address::Constant(image.address(symbol).unwrap_or_default());
        Ok(self.eh_frame(address)?.bytes.into_vec())
    }

    /// `address` takes a function's position and symbol.
    pub(super) fn eh_frame(
        &self,
        address: impl Fn(usize, Symbol) -> Address,
    ) -> Result<Section, Error> {
        let registers = &self.target.registers;
        let (sp, pushed) =
            ((registers.dwarf)(RegClass::Int, registers.sp), registers.return_address_bytes());
        let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
        let mut common =
            CommonInformationEntry::new(encoding, 1, -8, Register(registers.return_column));
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        common.add_instruction(instruction(Unwind::FrameAddress(sp, pushed)));
        if pushed > 0 {
            common.add_instruction(instruction(Unwind::Saved(registers.return_column, pushed)));
        }

        let mut table = FrameTable::default();
        let common = table.add_cie(common);
        for (position, function) in self.functions.iter().enumerate() {
            let length = function.code.bytes.len() as u32;
            let mut entry = FrameDescriptionEntry::new(address(position, function.symbol), length);
            for &(offset, change) in function.code.unwind.iter().filter(|change| change.0 < length)
            {
                entry.add_instruction(offset, instruction(change));
            }
            table.add_fde(common, entry);
        }
        let endian =
            if self.target.machine.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let mut section =
            EhFrame(Section { bytes: EndianVec::new(endian), relocations: Vec::new() });
        table.write_eh_frame(&mut section).map_err(|error| Error::Output(error.to_string()))?;
        Ok(section.0)
    }
}

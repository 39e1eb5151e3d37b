//! Capstone, for x86-64 in AT&T syntax and for AArch64.

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneSyntax, arm64, x86};
use dissent_core::target::Architecture;

use crate::{Error, Result};

/// A handle for one processor family.
pub struct Disassembler(Capstone);

impl Disassembler {
    /// Opens one.
    pub fn open(architecture: Architecture) -> Result<Self> {
        let handle = match architecture {
            Architecture::X64 => Capstone::new()
                .x86()
                .mode(x86::ArchMode::Mode64)
                .syntax(x86::ArchSyntax::Att)
                .build(),
            Architecture::A64 => Capstone::new().arm64().mode(arm64::ArchMode::Arm).build(),
        };
        handle.map(Self).map_err(|error| Error::new(format!("Capstone: {error}")))
    }

    /// Calls `visit` with the length, mnemonic and operands of each instruction in `bytes`, which lie
    /// at `address`. It stops at the first that is not one.
    pub fn each(&self, bytes: &[u8], address: u64, mut visit: impl FnMut(usize, &str, &str)) {
        let Ok(mut decoder) = self.0.disasm_iter(bytes, address) else { return };
        while let Some(found) = decoder.next() {
            visit(
                found.len(),
                found.mnemonic().unwrap_or_default(),
                found.op_str().unwrap_or_default(),
            );
        }
    }

    /// The length and the text of the first instruction.
    pub fn first(&self, bytes: &[u8], address: u64) -> Option<(usize, String)> {
        let mut first = None;
        self.each(bytes, address, |length, mnemonic, operands| {
            first.get_or_insert_with(|| (length, format!("{mnemonic} {operands}")));
        });
        first
    }
}

//! Checks the decoder of the `raki` crate, and saves its findings in the folder given, if any.
//!
//! `cargo run --no-default-features --example raki [FOLDER]`

use dissent::campaign::{Campaign, Lane, Limit};
use dissent::checks::decode::{DecodeCheck, Decoded, Isa};
use raki::{COpcode, Decode, InstFormat, OpcodeKind};

/// The adapter: raki's fields, written as assembly.
pub fn decode(isa: Isa, bytes: [u8; 4]) -> Option<Decoded> {
    let base = if isa.contains(Isa::RV64) { raki::Isa::Rv64 } else { raki::Isa::Rv32 };
    let word = u32::from_le_bytes(bytes);
    let decoded = if word & 3 == 3 { word.decode(base) } else { (word as u16).decode(base) };
    let raki::Instruction { opc, rd, rs1, rs2, imm, inst_format, is_compressed } = decoded.ok()?;
    let [d, s1, s2] = [rd, rs1, rs2].map(|reg| reg.map_or(String::new(), |reg| format!("x{reg}")));
    let (number, csr) = (imm.unwrap_or(0), rs2.unwrap_or(0));
    let imm = imm.map_or(String::new(), |imm| imm.to_string());
    let assembly = match (&opc, inst_format) {
        (OpcodeKind::A(_), _) => {
            format!("{opc}{} {d} {s2} {s1}", ["", ".rl", ".aq", ".aqrl"][number as usize])
        }
        (OpcodeKind::C(COpcode::LUI), _) => format!("{opc} {d} {}", number >> 12 & 0xfffff),
        (OpcodeKind::C(COpcode::NOP), _) if number == 0 => opc.to_string(),
        (OpcodeKind::C(COpcode::JR | COpcode::JALR), _) => format!("{opc} {s1}"),
        (OpcodeKind::C(COpcode::ADDI4SPN | COpcode::LWSP | COpcode::LDSP), _)
        | (_, InstFormat::CssFormat) => {
            format!("{opc} {d}{s2} sp {imm}")
        }
        (_, InstFormat::SFormat | InstFormat::CsFormat) => format!("{opc} {s2} {imm}({s1})"),
        (_, InstFormat::CsrFormat | InstFormat::CsrUiFormat) => {
            format!("{opc} {d} {csr} {s1}{imm}")
        }
        (_, InstFormat::NoOperand) if !is_compressed => opc.to_string(),
        // Compressed instructions name a register once if it is both source and destination.
        (_, format) if is_compressed && rd == rs1 && format != InstFormat::ClFormat => {
            format!("{opc} {d} {s2} {imm}")
        }
        _ => format!("{opc} {d} {s1} {s2} {imm}"),
    };
    Some(Decoded { size: if is_compressed { 2 } else { 4 }, assembly })
}

/// A check for each instruction set that raki supports.
pub fn lanes() -> [Lane; 2] {
    let extensions = Isa::M | Isa::A | Isa::C | Isa::ZICSR | Isa::ZIFENCEI;
    [Isa::RV64, Isa::RV32]
        .map(|base| Lane::new(DecodeCheck::new(base | extensions).with_decoder(decode)))
}

fn main() -> dissent::Result<()> {
    let summary = Campaign::new(Limit::Cases(2_000_000)).run(&lanes(), &())?;
    for finding in &summary.findings {
        println!("{finding}");
        if let Some(folder) = std::env::args_os().nth(1) {
            dissent::corpus::save(folder.as_ref(), finding)?;
        }
    }
    println!("{} findings in {} cases", summary.findings.len(), summary.cases());
    Ok(())
}

//! A case as text.

use dissent_core::target::{Area, Inst, Mem, Takes, Target};
use serde::{Deserialize, Serialize};

use super::{Answer, Case, Line, Twist};
use crate::corpus::{Document, key};
use crate::oracles::backend as oracles;
use crate::{Error, Result};

/// Lines in the form of a listing. Capstone cannot say what the right bytes are, so for a finding
/// all that is known may be what they are not.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stored {
    right: Vec<String>,
    wrong: Vec<String>,
}

impl Stored {
    /// The mnemonic and the particulars, if `lines` lack a right line or have a wrong one.
    pub fn difference<'a>(&self, lines: &'a [Line]) -> Option<(&'a str, String)> {
        let found = Vec::from_iter(lines.iter().map(|line| key(&line.to_string())));
        if let Some(at) = found.iter().position(|line| self.wrong.contains(line)) {
            return Some((lines[at].mnemonic(), format!("`{}` is wrong", found[at])));
        }
        let missing = self.right.iter().find(|line| !found.contains(line))?;
        let mnemonic = lines.first().map_or("nothing", Line::mnemonic);
        Some((mnemonic, format!("expected: {missing}\nfound:    {}", found.join("; "))))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    target: String,
    opcode: String,
    #[serde(default)]
    registers: Vec<u8>,
    imm: Option<i64>,
    base: Option<u8>,
    /// A register and its scale.
    index: Option<(u8, u8)>,
    /// Of an address, or a label's distance.
    disp: Option<i32>,
    high_bytes: Option<bool>,
    run: Option<u64>,
    #[serde(default)]
    right: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    wrong: Vec<String>,
    twist: Option<Twist>,
}

/// `judged` gives each line, and whether its answer is right.
pub fn write(
    target: &Target,
    case: &Case,
    judged: impl Iterator<Item = (bool, Line)>,
) -> Result<String> {
    let Inst { opcode, regs, mem, imm } = case.inst;
    let (mut right, mut wrong) = (Vec::new(), Vec::new());
    for (agrees, line) in judged {
        match (agrees, line.legal) {
            (true, _) => right.push(line.to_string()),
            (false, false) => right.push(Line { answer: Answer::Refused, ..line }.to_string()),
            (false, true) => wrong.push(line.to_string()),
        }
    }
    let file = File {
        target: target.name.to_owned(),
        opcode: target.opcode_name(opcode),
        registers: regs[..target.family(opcode).registers()].to_vec(),
        imm: (imm != 0).then_some(imm),
        base: (mem.area == Area::Register).then_some(mem.base),
        index: (mem.scale != 0).then_some((mem.index, mem.scale)),
        disp: (mem.disp != 0).then_some(mem.disp),
        high_bytes: case.high_bytes.then_some(true),
        run: case.run,
        right,
        wrong,
        twist: case.twist,
    };
    toml::to_string(&file).map_err(Error::new)
}

pub fn read(document: &Document) -> Result<(&'static Target, Case)> {
    let file: File = document.body()?;
    let target = oracles::target(&file.target).map_err(|error| document.error(error))?;
    let opcode = target
        .opcodes()
        .find(|&opcode| target.opcode_name(opcode).eq_ignore_ascii_case(&file.opcode));
    let opcode = opcode.ok_or_else(|| {
        document.error(format!("{} has no opcode `{}`", target.name, file.opcode))
    })?;
    let family = target.family(opcode);
    if file.registers.len() != family.registers() {
        return Err(document.error(format!(
            "`{}` takes {} registers",
            file.opcode,
            family.registers()
        )));
    }
    let area = match file.base {
        Some(_) => Area::Register,
        None if family.takes.contains(Takes::LABEL) => Area::Label,
        None => Area::None,
    };
    let (index, scale) = file.index.unwrap_or_default();
    let mem = Mem {
        area,
        base: file.base.unwrap_or_default(),
        index,
        scale,
        disp: file.disp.unwrap_or_default(),
    };
    let inst = Inst::new(opcode, &file.registers).mem(mem).imm(file.imm.unwrap_or_default());
    let [right, wrong] =
        [file.right, file.wrong].map(|lines| Vec::from_iter(lines.iter().map(|line| key(line))));
    let (stored, high_bytes) = (Stored { right, wrong }, file.high_bytes == Some(true));
    Ok((target, Case { inst, high_bytes, twist: file.twist, run: file.run, stored }))
}

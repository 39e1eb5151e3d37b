//! Instructions as assembly, without aliases. A jump's target is its distance in bytes.

use std::fmt;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::operand::Syntax;
use super::riscv::{DYNAMIC_ROUNDING, FCSR, FFLAGS, FRM};
use super::{Inst, Isa, Op, Operand, Reg, Row, TABLE};

const ROUNDING: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "5", "6", "dyn"];
const ORDERING: [&str; 4] = ["", ".rl", ".aq", ".aqrl"];
const CSRS: [(&str, i32); 3] = [("fflags", FFLAGS), ("frm", FRM), ("fcsr", FCSR)];
const FENCE_SET: [(char, i32); 4] = [('i', 8), ('o', 4), ('r', 2), ('w', 1)];

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let values = |syntax| self.operands().filter(move |(operand, _)| operand.syntax == syntax);
        if self.is_illegal() || values(Syntax::Ignored).any(|(_, value)| value != 0) {
            let digits = 2 * usize::from(self.size());
            return write!(f, ".{}byte 0x{:0digits$x}", self.size(), self.encode());
        }
        f.write_str(self.op.row().mnemonic)?;
        values(Syntax::Ordering)
            .try_for_each(|(_, value)| f.write_str(ORDERING[value as usize]))?;
        let mut separator = " ";
        for (operand, value) in self.operands().filter(|(operand, _)| is_listed(operand)) {
            if operand.syntax == Syntax::Rounding && value == DYNAMIC_ROUNDING.into()
                || operand.syntax == Syntax::Code && self.imm == 0
            {
                continue;
            }
            f.write_str(separator)?;
            write_operand(f, self, operand, value)?;
            separator = if operand.syntax == Syntax::Offset { "" } else { ", " };
        }
        Ok(())
    }
}

fn is_listed(operand: &Operand) -> bool {
    !matches!(operand.syntax, Syntax::Ordering | Syntax::Implied | Syntax::Ignored)
}

/// What assembly adds to an operand's value, given the operands before it in `inst`.
fn excess(inst: &Inst, syntax: Syntax) -> i32 {
    match syntax {
        Syntax::FieldSize => 1,
        Syntax::FieldEnd => 1 - inst.imm % 32,
        _ => 0,
    }
}

fn write_operand(
    f: &mut fmt::Formatter,
    inst: &Inst,
    operand: &Operand,
    value: i32,
) -> fmt::Result {
    let (reg, isa) = (Reg::new(value as u32), inst.op.row().needs);
    match operand.syntax {
        Syntax::X => f.write_str(isa.register_name(reg)),
        Syntax::F => f.write_str(reg.f_name()),
        Syntax::Base => write!(f, "({})", isa.register_name(reg)),
        Syntax::Upper => write!(f, "{:#x}", value as u32 / operand.range().2 as u32),
        Syntax::Region => write!(f, "{value:#x}"),
        Syntax::Hardware => write!(f, "${value}"),
        Syntax::Rounding => f.write_str(ROUNDING[value as usize]),
        Syntax::Csr => match CSRS.iter().find(|(_, number)| *number == value) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "{value:#x}"),
        },
        Syntax::FenceSet if value != 0 => FENCE_SET
            .iter()
            .filter(|(_, bit)| value & bit != 0)
            .try_for_each(|(c, _)| write!(f, "{c}")),
        syntax => write!(f, "{}", value + excess(inst, syntax)),
    }
}

/// Why a line is not an instruction.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// No instruction has this name.
    #[error("unknown instruction `{0}`; aliases are not accepted")]
    Unknown(String),
    /// The guest lacks the instruction.
    #[error("`{0}` is not part of {1}")]
    Outside(&'static str, Isa),
    /// There are too few or too many operands.
    #[error("wrong number of operands for `{0}`")]
    OperandCount(&'static str),
    /// An operand is malformed or out of range.
    #[error("`{1}` is not a valid operand of `{0}`")]
    Operand(&'static str, String),
    /// A bit field is empty, or reaches past the register.
    #[error("the bit field of `{0}` does not lie within the register")]
    Field(&'static str),
}

impl Inst {
    /// Reads one instruction of `isa`, as printed, in any letter case.
    pub fn parse(isa: Isa, text: &str) -> Result<Self, ParseError> {
        let text = text.to_lowercase();
        let is_separator = |c: char| c.is_whitespace() || ",()".contains(c);
        let mut words = text.split(is_separator).filter(|word| !word.is_empty());
        let name = words.next().unwrap_or_default();
        let (row, ordering) = find_row(isa, name)?;
        let invalid = |word: &str| ParseError::Operand(row.mnemonic, word.to_owned());
        let mut inst = Self::blank(row.op);
        if inst.is_illegal() {
            let word = words.next().ok_or(ParseError::OperandCount(row.mnemonic))?;
            let bits = parse_number(word).and_then(|bits| u32::try_from(bits).ok());
            let fits = |raw: &Self| raw.size() == inst.size() && Some(raw.encode()) == bits;
            inst = bits
                .map(|bits| Self::from_word(isa, bits))
                .filter(fits)
                .ok_or_else(|| invalid(word))?;
        }
        for operand in row.operands {
            let value = match operand.syntax {
                Syntax::Ordering => ordering,
                Syntax::Implied | Syntax::Ignored => operand.range().0,
                syntax => match words.next() {
                    Some(word) => parse_operand(isa, operand, word)
                        .and_then(|value| value.checked_sub(excess(&inst, syntax)))
                        .filter(|&value| operand.admits(isa, value))
                        .ok_or_else(|| invalid(word))?,
                    None if syntax == Syntax::Rounding => DYNAMIC_ROUNDING.into(),
                    None if syntax == Syntax::Code => 0,
                    None => return Err(ParseError::OperandCount(row.mnemonic)),
                },
            };
            operand.set(&mut inst, value);
        }
        if words.next().is_some() {
            return Err(ParseError::OperandCount(row.mnemonic));
        }
        if !row.meaning.admits(inst.imm) {
            return Err(ParseError::Field(row.mnemonic));
        }
        // `c.addi zero, 0` is `c.nop`.
        Ok(Self::from_word(isa, inst.encode()))
    }
}

/// The row called `name`, and the ordering bits that a suffix of the name sets.
fn find_row(isa: Isa, name: &str) -> Result<(&'static Row, i32), ParseError> {
    static BY_MNEMONIC: LazyLock<FxHashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut rows = FxHashMap::<_, Vec<_>>::default();
        for row in TABLE.iter().filter(|row| !matches!(row.op, Op::Sentinel | Op::Sentinel32)) {
            rows.entry(row.mnemonic).or_default().push(row);
        }
        rows
    });
    let suffixed = |at: usize| Some((name.strip_suffix(ORDERING[at])?, at));
    let (mnemonic, ordering) = (1..ORDERING.len()).find_map(suffixed).unwrap_or((name, 0));
    let mut outside = None;
    for &row in BY_MNEMONIC.get(mnemonic).into_iter().flatten() {
        if ordering != 0 && row.operands.iter().all(|operand| operand.syntax != Syntax::Ordering) {
            break;
        }
        if row.op.is_in(isa) || Inst::blank(row.op).is_illegal() {
            return Ok((row, ordering as i32));
        }
        outside = Some(ParseError::Outside(row.mnemonic, isa));
    }
    Err(outside.unwrap_or_else(|| ParseError::Unknown(name.to_owned())))
}

fn parse_operand(isa: Isa, operand: &Operand, word: &str) -> Option<i32> {
    let number = parse_number(word).and_then(|number| i32::try_from(number).ok());
    match operand.syntax {
        Syntax::X | Syntax::Base => isa.parse_register(word).map(|reg| reg as i32),
        Syntax::F => Reg::parse_f(word).map(|reg| reg as i32),
        Syntax::Upper => {
            Some(u32::try_from(number?).ok()?.checked_mul(operand.range().2 as u32)? as i32)
        }
        Syntax::Hardware => word.strip_prefix('$').unwrap_or(word).parse().ok(),
        Syntax::Rounding => ROUNDING.iter().position(|name| *name == word).map(|mode| mode as i32),
        Syntax::Csr => CSRS.iter().find(|(name, _)| *name == word).map(|csr| csr.1).or(number),
        Syntax::FenceSet if word != "0" => word.chars().try_fold(0, |set, letter| {
            FENCE_SET.iter().find(|(known, _)| *known == letter).map(|(_, bit)| set | bit)
        }),
        _ => number,
    }
}

fn parse_number(word: &str) -> Option<i64> {
    match word.split_once("0x") {
        Some((sign @ ("" | "-" | "+"), digits)) => {
            i64::from_str_radix(&format!("{sign}{digits}"), 16).ok()
        }
        _ => word.parse().ok(),
    }
}

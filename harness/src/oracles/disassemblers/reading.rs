//! One side's reading of an encoding, in a form that is the same for every spelling of it.

use std::fmt;
use std::sync::LazyLock;

use dissent_core::guest::{Isa, Reg};
use rustc_hash::FxHashMap;

use super::mips;
use super::names::{ALIASES, csr_number};

/// An operand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// An integer register.
    X(Reg),
    /// An integer register of MIPS.
    MipsRegister(Reg),
    /// A floating-point register.
    F(Reg),
    /// An immediate, an offset or the number of a control and status register.
    Number(i64),
    /// A rounding mode other than the dynamic one, an ordering, a fence set, or nonsense.
    Word(String),
}

impl Value {
    fn parse(isa: Isa, word: &str) -> Self {
        let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '$');
        let known = if is_name && isa.is_mips() {
            isa.parse_register(word).map(Self::MipsRegister)
        } else if is_name {
            let register = Reg::parse_x(word).map(Self::X).or(Reg::parse_f(word).map(Self::F));
            register.or_else(|| csr_number(word).map(Self::Number))
        } else {
            let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
            let (radix, digits) =
                digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
            u64::from_str_radix(digits, radix)
                .ok()
                .map(|n| Self::Number((n as i64).wrapping_mul(sign)))
        };
        known.unwrap_or_else(|| Self::Word(word.to_owned()))
    }

    fn is_register(&self) -> bool {
        matches!(self, Self::X(_) | Self::MipsRegister(_) | Self::F(_))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::X(reg) => f.write_str(reg.x_name()),
            Self::MipsRegister(reg) => f.write_str(Isa::MIPS.register_name(*reg)),
            Self::F(reg) => f.write_str(reg.f_name()),
            Self::Number(number) => write!(f, "{number}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

/// An instruction with any alias expanded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    /// The length in bytes.
    pub size: u8,
    /// In lower case, without the suffix that orders an atomic access.
    pub mnemonic: String,
    /// The registers in assembly order, and then the rest, so that `8(sp)` equals `sp, 8`.
    pub operands: Vec<Value>,
}

impl Reading {
    /// Reads a line of assembly. What makes no sense is kept as words, which equal nothing right.
    pub fn parse(isa: Isa, size: u8, text: &str) -> Self {
        type Expansions = FxHashMap<(&'static str, usize), Reading>;
        static EXPANSIONS: LazyLock<[Expansions; 2]> = LazyLock::new(|| {
            [(Isa::I, ALIASES), (Isa::MIPS, mips::ALIASES)].map(|(isa, aliases)| {
                aliases
                    .iter()
                    .map(|&(name, count, text)| ((name, count), Reading::literal(isa, 4, text)))
                    .collect()
            })
        });
        let mut reading = if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            Self::literal(isa, size, &text.to_ascii_lowercase())
        } else {
            Self::literal(isa, size, text)
        };
        let expansions = &EXPANSIONS[usize::from(isa.is_mips())];
        if let Some(expansion) = expansions.get(&(&*reading.mnemonic, reading.operands.len())) {
            let fill = |value: &Value| match value {
                Value::Word(hole) if hole == "%1" => reading.operands[0].clone(),
                Value::Word(hole) if hole == "%2" => reading.operands[1].clone(),
                fixed => fixed.clone(),
            };
            reading = Self {
                size,
                mnemonic: expansion.mnemonic.clone(),
                operands: expansion.operands.iter().map(fill).collect(),
            };
        }
        reading.operands.sort_by_key(|value| !value.is_register());
        reading
    }

    fn literal(isa: Isa, size: u8, text: &str) -> Self {
        let mut words =
            text.split([' ', '\t', '\n', ',', '(', ')']).filter(|word| !word.is_empty());
        let name = words.next().unwrap_or_default();
        let (mnemonic, ordering) = match name.rsplit_once('.') {
            Some((mnemonic, ordering @ ("aq" | "rl" | "aqrl"))) => (mnemonic, Some(ordering)),
            _ => (name, None),
        };
        // MIPS leaves out an offset of zero.
        let offset = (isa.is_mips() && text.contains(" ($")).then_some("0");
        let operands = words
            .chain(ordering)
            .chain(offset)
            .filter(|&word| word != "dyn")
            .map(|word| Value::parse(isa, word));
        Self { size, mnemonic: mnemonic.to_owned(), operands: operands.collect() }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.mnemonic)?;
        let separators = std::iter::once(" ").chain(std::iter::repeat(", "));
        separators
            .zip(&self.operands)
            .try_for_each(|(separator, value)| write!(f, "{separator}{value}"))
    }
}

//! What an assembler must offer to be judged.

use std::collections::HashSet;
use std::fmt;

use dissent_core::target::{Isa, Target};

use super::{Case, Encoder, Twist, operands};

/// What an assembler makes of an instruction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// Any encoding with the same operands will do.
    Bytes(Vec<u8>),
    /// It rejects the operands. That is the one right answer to an illegal instruction.
    Refused,
    /// It does not claim to know this instruction, and is not judged on it.
    Unsupported,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(
                &Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" "),
            ),
            Self::Refused => f.write_str("refused"),
            Self::Unsupported => f.write_str("unsupported"),
        }
    }
}

/// An instruction set that assemblers can be judged on.
pub trait Language: Isa {
    /// The target whose opcodes supply the instructions.
    fn target() -> &'static Target;

    /// Whether the manual gives `instruction`, which is of a kind that the table has, an encoding.
    fn is_legal(instruction: &Self::Instruction) -> bool;

    /// The same with high byte registers, where it has low ones that have such a partner.
    fn with_high_bytes(instruction: Self::Instruction) -> Self::Instruction {
        instruction
    }

    /// The same after `twist`, if that applies to it.
    fn twisted(_instruction: Self::Instruction, _twist: Twist) -> Option<Self::Instruction> {
        None
    }
}

/// An assembler for `L`. [`Encoder::of`] judges it.
///
/// ```
/// use dissent::campaign::{Campaign, Lane, Limit};
/// use dissent::checks::encoder::{Answer, Assembler, Encoder, Ours};
/// use dissent_core::target::x64::{Instruction, X64};
///
/// /// Takes a REX prefix with no bit set for needless.
/// struct Thrifty;
///
/// impl Assembler<X64> for Thrifty {
///     fn name(&self) -> &str {
///         "thrifty"
///     }
///
///     fn assemble(&self, instruction: &Instruction) -> Answer {
///         match Assembler::<X64>::assemble(&Ours, instruction) {
///             Answer::Bytes(bytes) if bytes[0] == 0x40 => Answer::Bytes(bytes[1..].to_vec()),
///             other => other,
///         }
///     }
/// }
///
/// let summary = Campaign::new(Limit::Cases(5000)).run(&[Lane::new(Encoder::of(Thrifty))], &())?;
/// # #[cfg(feature = "capstone")]
/// assert!(summary.findings.iter().any(|finding| finding.title == "movb: wrong bytes"));
/// # Ok::<(), dissent::Error>(())
/// ```
pub trait Assembler<L: Language>: Send + Sync + 'static {
    /// Its name in summaries.
    fn name(&self) -> &str;

    /// Encodes one instruction. A panic counts as a refusal.
    fn assemble(&self, instruction: &L::Instruction) -> Answer;
}

/// Our own encoders.
#[derive(Debug, Clone, Copy)]
pub struct Ours;

impl<L: Language> Assembler<L> for Ours {
    fn name(&self) -> &str {
        "dissent"
    }

    fn assemble(&self, instruction: &L::Instruction) -> Answer {
        let mut bytes = Vec::new();
        match L::encode(instruction, &mut bytes) {
            Err(_) if bytes.is_empty() => Answer::Refused,
            _ => Answer::Bytes(bytes),
        }
    }
}

/// One instruction of a case. It prints as a line of a listing.
#[derive(Debug, Clone)]
pub struct Line {
    /// Its assembly.
    pub text: String,
    /// Whether it has an encoding.
    pub legal: bool,
    /// What the assembler made of it.
    pub answer: Answer,
}

impl Line {
    pub(super) fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}|{}", self.answer, self.text)
    }
}

pub(super) fn lines<L: Language>(assembler: &impl Assembler<L>, case: &Case) -> Vec<Line> {
    let mut lines = Vec::new();
    // A shape of address that no instruction can even spell leaves no line to judge.
    L::expand(&case.inst, |&instruction, _| {
        let instruction =
            if case.high_bytes { L::with_high_bytes(instruction) } else { instruction };
        let twisted = case.twist.and_then(|twist| L::twisted(instruction, twist));
        let instruction = twisted.unwrap_or(instruction);
        let answer =
            crate::panics::catch(|| assembler.assemble(&instruction)).unwrap_or(Answer::Refused);
        let is_claimed = twisted.is_none() || answer != Answer::Refused;
        let legal = is_claimed && L::is_legal(&instruction);
        lines.push(Line { text: instruction.to_string(), legal, answer });
        Ok(())
    })
    .ok();
    lines
}

/// Every instruction that our encoder accepts in a sweep of `target`, once each.
pub fn listing(target: &Target) -> Vec<Line> {
    let (check, mut seen) = (Encoder::ours(target), HashSet::new());
    let lines = operands::sweep(target).into_iter().flat_map(|case| (check.lines)(&case));
    lines
        .filter(|line| matches!(line.answer, Answer::Bytes(_)) && seen.insert(line.text.clone()))
        .collect()
}

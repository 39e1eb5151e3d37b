//! The `decode` check: validity, length, opcode and operands of single encodings.
//!
//! Our decoder is judged by outside disassemblers and by its own round trips. Anybody else's is
//! judged by ours, which takes no oracle and so none of the crate's default features.
//!
//! ```
//! use dissent::campaign::{Campaign, Lane, Limit};
//! use dissent::checks::decode::{DecodeCheck, Decoded, Isa};
//!
//! fn only_ecall(_: Isa, bytes: [u8; 4]) -> Option<Decoded> {
//!     (bytes == [0x73, 0, 0, 0]).then(|| Decoded { size: 4, assembly: "ecall".into() })
//! }
//!
//! let check = DecodeCheck::new("rv32i".parse()?).with_decoder(only_ecall);
//! let summary = Campaign::new(Limit::Cases(10_000)).run(&[Lane::new(check)], &())?;
//! assert!(summary.findings.iter().any(|finding| finding.title == "addi: rejected"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod generate;
mod misspelling;
mod subjects;

pub use dissent_core::guest::riscv::Isa;
use dissent_core::guest::{Inst, TABLE};
pub use generate::{ALL_ENCODINGS, SHORT_ENCODINGS};
use serde::Deserialize;
pub use subjects::{Codec, Decoded, Decoder};
use subjects::{Fault, Subject};
use toml::Spanned;

use crate::campaign::Kind;
use crate::check::{
    Check, Divergence, Options, Reach, Registered, Shrinker, Steering, Tally, Verdict,
};
use crate::corpus::Document;
use crate::entropy::Entropy;
use crate::oracles::disassemblers::{self, Disassemblers, Opinion, Reading, mips};
use crate::{Result, panics};

/// This check, for the registry.
pub const KIND: Kind = Kind::of::<DecodeCheck>();

const ILLEGAL: &str = "illegal";
/// The source of an opinion that comes from our own decoder.
const REFERENCE: &str = "reference";

/// Four bytes to decode.
#[derive(Debug, Clone)]
pub struct Case {
    word: u32,
    /// What a case file expects.
    stored: Option<Box<Reading>>,
}

impl Case {
    /// The bytes as a number in the guest's byte order.
    pub fn word(&self) -> u32 {
        self.word
    }
}

impl From<u32> for Case {
    fn from(word: u32) -> Self {
        Self { word, stored: None }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    isa: Spanned<String>,
    encoding: u32,
    expected: String,
}

/// The check for one instruction set.
pub struct DecodeCheck {
    isa: Isa,
    subject: Subject,
    sweep: bool,
    may_start_processes: bool,
}

impl DecodeCheck {
    /// Checks our own decoder on random words.
    pub fn new(isa: Isa) -> Self {
        Self { isa, subject: Subject::Ours(Codec::CORE), sweep: false, may_start_processes: true }
    }

    /// Checks `decoder` instead, against ours.
    pub fn with_decoder(self, decoder: impl Decoder) -> Self {
        Self { subject: Subject::Theirs(Box::new(decoder)), ..self }
    }

    /// Checks `codec` instead, as ours would be.
    pub fn with_codec(self, codec: Codec) -> Self {
        Self { subject: Subject::Ours(codec), ..self }
    }

    /// Takes every encoding in turn, the 16-bit ones first.
    pub fn sweep(self) -> Self {
        Self { sweep: true, ..self }
    }

    /// The name of its group in the map of what was reached.
    fn instructions(&self) -> &'static str {
        if self.isa.is_mips() { "MIPS instructions" } else { "RISC-V instructions" }
    }

    fn uncovered(&self) -> Isa {
        match self.subject {
            Subject::Ours(_) => disassemblers::uncovered(self.isa, self.may_start_processes),
            Subject::Theirs(_) => Isa::empty(),
        }
    }

    /// What each word is, by the oracles where they know it and otherwise by our decoder.
    fn references(&self, oracles: &Option<Disassemblers>, words: &[u32]) -> Result<Vec<Opinion>> {
        let ours = |word| Opinion {
            reading: Codec::CORE.read(self.isa, word),
            source: REFERENCE,
            erratum: None,
        };
        let Some(oracles) = oracles else { return Ok(words.iter().copied().map(ours).collect()) };
        let (mut opinions, uncovered) = (oracles.read(words)?, self.uncovered());
        for (opinion, &word) in opinions.iter_mut().zip(words).filter(|_| !uncovered.is_empty()) {
            let is_beyond = |inst: Inst| inst.op.row().needs.intersects(uncovered);
            if opinion.reading.is_none() && is_beyond(Inst::from_word(self.isa, word)) {
                *opinion = ours(word);
            }
        }
        for (opinion, &word) in opinions.iter_mut().zip(words) {
            // Our engines take these for illegal.
            if self.isa.is_mips() && mips::is_unpredictable(word) {
                *opinion = Opinion { reading: None, source: REFERENCE, erratum: None };
            }
        }
        Ok(opinions)
    }

    /// `word`, or a neighbour if the manual leaves it to somebody else's decoder what it means.
    fn case(&self, word: u32) -> Case {
        let is_theirs = matches!(self.subject, Subject::Theirs(_));
        let is_open = is_theirs && self.isa.is_mips() && mips::is_unpredictable(word);
        if is_open { word & 0xffe0_003f } else { word }.into()
    }

    fn compare(&self, word: u32, source: &str, expected: Option<&Reading>) -> Verdict {
        let name = expected.map_or(ILLEGAL, |reading| &reading.mnemonic);
        let (title, actual): Fault = match panics::catch(|| self.subject.read(self.isa, word)) {
            Err(panic) => (format!("{name}: panic"), panic),
            Ok(Err(fault)) => fault,
            Ok(Ok(actual)) => {
                let title = match (expected, &actual) {
                    (None, None) => return Verdict::Agree,
                    (_, Some(actual)) if self.subject.may_give(self.isa, expected, actual) => {
                        return Verdict::Agree;
                    }
                    (None, Some(actual)) => {
                        format!("{}: accepts an illegal encoding", actual.mnemonic)
                    }
                    (Some(_), None) => format!("{name}: rejected"),
                    (Some(expected), Some(actual)) => {
                        format!("{name}: {}", difference(expected, actual))
                    }
                };
                (title, describe(actual.as_ref()))
            }
        };
        let detail = format!(
            "{word:#010x} on {}\n{:<10} {}\nsubject:   {actual}",
            self.isa,
            format!("{source}:"),
            describe(expected)
        );
        Divergence { title, detail, instructions: 1, ..Divergence::default() }.into()
    }
}

fn difference(expected: &Reading, actual: &Reading) -> String {
    if actual.mnemonic != expected.mnemonic {
        format!("taken for {}", actual.mnemonic)
    } else if actual.size != expected.size {
        "wrong length".into()
    } else {
        "wrong operands".into()
    }
}

fn describe(reading: Option<&Reading>) -> String {
    reading.map_or(ILLEGAL.into(), |reading| format!("{reading} ({} bytes)", reading.size))
}

impl Check for DecodeCheck {
    type Case = Case;
    type Judge = Option<Disassemblers>;

    const NAME: &'static str = "decode";

    fn variant(&self) -> String {
        self.isa.to_string()
    }

    fn chunk_cases(&self) -> u64 {
        if self.sweep { 1 << 18 } else { 1 << 15 }
    }

    fn all_cases(&self) -> u64 {
        match self.sweep {
            true if self.isa.is_mips() => 1 << 32,
            true => ALL_ENCODINGS,
            false => u64::MAX,
        }
    }

    fn gaps(&self) -> Vec<String> {
        if self.uncovered() == self.isa {
            return vec![
                "decoding: this build has no Capstone, so only round trips are checked".into(),
            ];
        }
        let gap = |name| format!("decoding {name}: no llvm-mc that knows it is on the PATH");
        self.uncovered().extension_names().map(gap).collect()
    }

    fn open(&self) -> Result<Self::Judge> {
        let has_oracles = matches!(self.subject, Subject::Ours(_)) && self.uncovered() != self.isa;
        has_oracles.then(|| Disassemblers::open(self.isa - self.uncovered())).transpose()
    }

    fn generate(&self, entropy: &mut Entropy, steering: &Steering) -> Case {
        self.case(match self.sweep {
            true => generate::nth(self.isa, steering.index),
            false => generate::random(self.isa, entropy),
        })
    }

    fn aim(&self, reach: &mut Reach) {
        let rows = TABLE.iter().filter(|row| row.op.is_in(self.isa));
        rows.for_each(|row| reach.aim(self.instructions(), row.mnemonic));
    }

    fn survey(&self, _: &mut Self::Judge, case: &Case, reach: &mut Reach) {
        let inst = Inst::from_word(self.isa, case.word);
        if !inst.is_illegal() {
            reach.hit(self.instructions(), inst.op.row().mnemonic);
        }
    }

    fn judge(&self, judge: &mut Self::Judge, case: &Case, tally: &mut Tally) -> Result<Verdict> {
        Ok(self.judge_batch(judge, std::slice::from_ref(case), tally)?.remove(0))
    }

    /// llvm-mc takes as long to start as to read thousands of words.
    fn batch_programs(&self) -> usize {
        self.chunk_cases() as usize
    }

    fn judge_batch(
        &self,
        judge: &mut Self::Judge,
        cases: &[Case],
        tally: &mut Tally,
    ) -> Result<Vec<Verdict>> {
        let words = Vec::from_iter(cases.iter().map(|case| case.word));
        let opinions = self.references(judge, &words)?;
        let legal = opinions.iter().filter(|opinion| opinion.reading.is_some());
        tally.count("legal", legal.count() as u64);
        let verdicts =
            opinions.into_iter().zip(words).map(|(Opinion { reading, source, erratum }, word)| {
                erratum.inspect(|erratum| tally.repair(erratum));
                if source == REFERENCE && matches!(self.subject, Subject::Ours(_)) {
                    tally.count("without an oracle", 1);
                }
                self.compare(word, source, reading.as_ref())
            });
        Ok(verdicts.collect())
    }

    /// One instruction is as short as a case gets, and its title is already final.
    fn shrink(&self, _: &mut Shrinker<Self>) {}

    fn polish(&self, shrinker: &mut Shrinker<Self>) {
        for bit in (0..32).rev() {
            let word = shrinker.case().word;
            if word >> bit & 1 == 1 {
                shrinker.attempt(self.case(word ^ 1 << bit));
            }
        }
    }

    fn write(&self, judge: &mut Self::Judge, &Case { word, .. }: &Case) -> Result<String> {
        let reading = self.references(judge, &[word])?.remove(0).reading;
        // Our printer's spelling is the familiar one, wherever it means the same.
        let printed = Some(Inst::from_word(self.isa, word).to_string());
        let expected = reading.map_or(ILLEGAL.into(), |reading| {
            printed
                .filter(|text| Reading::parse(self.isa, reading.size, text) == reading)
                .unwrap_or(reading.to_string())
        });
        let digits = if word >> 16 == 0 && Inst::size_at(self.isa, word) == 2 { 4 } else { 8 };
        Ok(format!(
            "isa = \"{}\"\nencoding = 0x{word:0digits$x}\nexpected = \"{expected}\"\n",
            self.isa
        ))
    }
}

impl Registered for DecodeCheck {
    fn configure(options: &Options) -> Result<Vec<Self>> {
        let widest = [Isa::RV64 | Isa::EXTENSIONS, Isa::RV32 | Isa::EXTENSIONS, Isa::MIPS32];
        let subsets = [Isa::RV64 | Isa::F | Isa::ZICSR, Isa::RV32 | Isa::E | Isa::C, Isa::MIPS32EL];
        let isas = match options.isa {
            Some(isa) => vec![isa],
            None if options.sweep => widest.to_vec(),
            None => [widest, subsets].concat(),
        };
        let (sweep, may_start_processes) = (options.sweep, !options.in_process_only);
        Ok(isas
            .into_iter()
            .map(|isa| Self { sweep, may_start_processes, ..Self::new(isa) })
            .collect())
    }

    fn load(document: &Document, _: &Options) -> Result<(Self, Case)> {
        let File { isa, encoding: word, expected } = document.body()?;
        let isa = isa.get_ref().parse().map_err(|error| document.error_at(isa.span(), error))?;
        let size = Inst::size_at(isa, word);
        let stored = (!expected.trim().eq_ignore_ascii_case(ILLEGAL))
            .then(|| Reading::parse(isa, size, &expected).into());
        Ok((Self::new(isa), Case { word, stored }))
    }

    fn replay(&self, case: &Case) -> Result<Verdict> {
        Ok(self.compare(case.word, "expected", case.stored.as_deref()))
    }
}

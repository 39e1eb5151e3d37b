//! The decoders under test: ours, and anybody's.

use dissent_core::guest::riscv::{Inst, Isa, ParseError, Reg, Syntax, TABLE};

use super::misspelling;
use crate::entropy::Entropy;
use crate::oracles::disassemblers::{Reading, Value, mips};

/// An instruction as a [`Decoder`] reports it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decoded {
    /// The length in bytes.
    pub size: u8,
    /// The instruction as assembly, such as `lw a0, 8(sp)` or `c.beqz x8, -0x10`.
    ///
    /// Letter case, number bases, register spellings and the usual aliases make no difference.
    /// Registers must come in the manual's order, and so must the other operands, but the two may
    /// mix freely. A jump has its distance in bytes, and `lui` its upper bits unsigned.
    pub assembly: String,
}

/// Anybody's decoder. A panic in it is a finding.
pub trait Decoder: Send + Sync + 'static {
    /// The instruction at the start of `bytes`, or `None` if they are illegal in `isa`.
    ///
    /// After a 16-bit instruction the last two bytes are junk. An instruction of an extension
    /// that Dissent lacks is passed over, if its encoding is illegal in `isa`.
    fn decode(&self, isa: Isa, bytes: [u8; 4]) -> Option<Decoded>;
}

impl<F: Fn(Isa, [u8; 4]) -> Option<Decoded> + Send + Sync + 'static> Decoder for F {
    fn decode(&self, isa: Isa, bytes: [u8; 4]) -> Option<Decoded> {
        self(isa, bytes)
    }
}

/// The four conversions that derive from our instruction table.
#[derive(Debug, Clone, Copy)]
pub struct Codec {
    /// From bytes.
    pub decode: fn(Isa, &[u8]) -> Option<Inst>,
    /// To bits.
    pub encode: fn(&Inst) -> u32,
    /// To assembly.
    pub print: fn(&Inst) -> String,
    /// From assembly.
    pub parse: fn(Isa, &str) -> Result<Inst, ParseError>,
}

/// One word in this many is also parsed with a slip in its text, and one in this many stands for the
/// names of its instruction set. They are primes, so that no field of the word has a say.
const SLIP_PERIOD: u32 = 7;
const NAMES_PERIOD: u32 = 4093;

/// How a subject went wrong: the finding's title, and what it gave.
pub(super) type Fault = (String, String);

impl Codec {
    /// Those of `dissent_core`.
    pub const CORE: Self = Self {
        decode: Inst::decode,
        encode: Inst::encode,
        print: Inst::to_string,
        parse: Inst::parse,
    };

    /// Reads `word`, without the bits that hardware ignores and assembly cannot express.
    pub(super) fn read(&self, isa: Isa, word: u32) -> Option<Reading> {
        let mut inst =
            (self.decode)(isa, &isa.word_bytes(word)).filter(|inst| !inst.is_illegal())?;
        let ignored =
            inst.op.row().operands.iter().filter(|operand| operand.syntax == Syntax::Ignored);
        ignored.for_each(|operand| operand.set(&mut inst, 0));
        Some(Reading::parse(isa, inst.size(), &(self.print)(&inst)))
    }

    /// Decodes `word`, and checks what needs no oracle: the length, and the ways back.
    fn round_trip(&self, isa: Isa, word: u32) -> Result<Inst, Fault> {
        let bytes = isa.word_bytes(word);
        let Some(inst) = (self.decode)(isa, &bytes) else {
            return Err((
                "four bytes are taken for a cut-off instruction".into(),
                "nothing".into(),
            ));
        };
        let fault = |kind, detail| {
            let name = if inst.is_illegal() { "illegal" } else { inst.op.row().mnemonic };
            Err((format!("{name}: {kind}"), detail))
        };
        let size = if isa.contains(Isa::C) && word & 3 != 3 { 2 } else { 4 };
        let needs_exactly = (self.decode)(isa, &bytes[..size - 1]).is_none()
            && (size == 4 || (self.decode)(isa, &bytes[..size]) == Some(inst));
        if usize::from(inst.size()) != size || !needs_exactly {
            return fault("wrong length", format!("{inst}, not from exactly {size} bytes"));
        }
        let encoded = (self.encode)(&inst);
        if encoded != word & u32::MAX >> (32 - 8 * size) {
            return fault("does not encode back", format!("{inst}, which encodes to {encoded:#x}"));
        }
        // The text of an illegal word is only its number, so a sample of the long ones will do.
        if !inst.is_illegal() || size == 2 || word.is_multiple_of(61) {
            let text = (self.print)(&inst);
            let parsed = (self.parse)(isa, &text);
            if parsed != Ok(inst) {
                return fault("does not parse back", format!("{text}, which parses to {parsed:?}"));
            }
            if word.is_multiple_of(SLIP_PERIOD)
                && let Some(detail) = self.misread_slip(isa, word, &text)
            {
                return fault("parses from text that says otherwise", detail);
            }
            let bits = inst.encode();
            let in_memory = inst.bytes_in(isa).eq(isa.word_bytes(bits).into_iter().take(size));
            if !in_memory || !inst.bytes().eq(bits.to_le_bytes().into_iter().take(size)) {
                return fault(
                    "wrong bytes",
                    format!("{inst}, as {:02x?}", Vec::from_iter(inst.bytes())),
                );
            }
        }
        Ok(inst)
    }

    /// A slip in the `text` of `word` must be refused, or else be read as what it then says.
    fn misread_slip(&self, isa: Isa, word: u32, text: &str) -> Option<String> {
        let (isa, text) = misspelling::slip(isa, text, &mut Entropy::from_seed(word.into()));
        let inst = (self.parse)(isa, &text).ok()?;
        let (said, printed) = (Reading::parse(isa, inst.size(), &text), (self.print)(&inst));
        let is_right = match said.operands[..] {
            [Value::Number(bits)] if said.mnemonic.starts_with('.') => {
                bits == i64::from(inst.encode()) && said.mnemonic == format!(".{}byte", inst.size())
            }
            // That is the manual's own definition of it.
            [Value::X(Reg::Zero), Value::Number(0)] if said.mnemonic == "c.addi" => {
                printed == "c.nop"
            }
            _ => said == Reading::parse(isa, inst.size(), &printed),
        };
        (!is_right).then(|| format!("{text} on {isa}, which parses to {printed}"))
    }
}

/// Every name of `isa` must be read as it.
fn check_names(isa: Isa) -> Result<(), Fault> {
    let misread = misspelling::names(isa).into_iter().find(|name| name.parse() != Ok(isa));
    misread.map_or(Ok(()), |name| {
        let detail = format!("{name}, which parses to {:?}", name.parse::<Isa>());
        Err(("a name of the instruction set is misread".into(), detail))
    })
}

pub(super) enum Subject {
    Ours(Codec),
    Theirs(Box<dyn Decoder>),
}

impl Subject {
    pub fn read(&self, isa: Isa, word: u32) -> Result<Option<Reading>, Fault> {
        if matches!(self, Self::Ours(_)) && word.is_multiple_of(NAMES_PERIOD) {
            check_names(isa)?;
        }
        Ok(match self {
            Self::Ours(codec) if codec.round_trip(isa, word)?.is_illegal() => None,
            Self::Ours(codec) => codec.read(isa, word),
            Self::Theirs(decoder) => {
                let decoded = decoder.decode(isa, isa.word_bytes(word));
                decoded.map(|decoded| Reading::parse(isa, decoded.size, &decoded.assembly))
            }
        })
    }

    /// Whether `actual` is right. Ours has to be exact, as it is the reference for the others.
    pub fn may_give(&self, isa: Isa, expected: Option<&Reading>, actual: &Reading) -> bool {
        match (self, expected) {
            (_, Some(expected)) if expected == actual => true,
            (Self::Ours(_), _) => false,
            // `move` stands for either.
            (_, Some(expected)) if expected.mnemonic == "addu" => {
                let is_move = expected.operands.last() == Some(&Value::MipsRegister(Reg::Zero));
                is_move && actual.mnemonic == "or" && actual.operands == expected.operands
            }
            // The manual lets a stronger fence stand for this one.
            (_, Some(expected)) => {
                expected.mnemonic == "fence.tso"
                    && *actual == Reading::parse(isa, 4, "fence rw, rw")
            }
            // Other extensions lie in the encodings that are illegal here.
            (_, None) if isa.is_mips() => !mips::is_integer_instruction(actual),
            (_, None) => {
                TABLE.iter().all(|row| row.needs.is_mips() || row.mnemonic != actual.mnemonic)
            }
        }
    }
}

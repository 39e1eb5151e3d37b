//! The `encoder` check: bytes against Capstone, refusals against the manuals, and forms against
//! what their instructions do.

mod claims;
mod file;
mod operands;
#[cfg(feature = "capstone")]
mod reading;
mod rules;
mod subject;
mod survey;
mod twist;

use std::sync::{Arc, OnceLock};

use dissent_core::target::a64::A64;
use dissent_core::target::x64::X64;
use dissent_core::target::{Architecture, Inst, Mem, Target};
pub use subject::{Answer, Assembler, Language, Line, Ours, listing};
pub use twist::{Shape, Twist};

use crate::Result;
use crate::campaign::Kind;
use crate::check::{
    Check, Divergence, Options, Reach, Registered, Shrinker, Steering, Tally, Verdict,
};
use crate::corpus::Document;
use crate::entropy::Entropy;
use crate::oracles::backend::{self as oracles, Processor};

/// This check, for the registry.
pub const KIND: Kind = Kind::of::<Encoder>();

/// An opcode with operands, which need not be legal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// The opcode and its operands.
    pub inst: Inst,
    /// Whether `al` to `bl` become `ah` to `bh`.
    pub high_bytes: bool,
    /// What takes its instructions beyond the table. Only our own encoders get one.
    pub twist: Option<Twist>,
    /// If it is also run, to check its form: the seed of the registers' contents.
    pub run: Option<u64>,
    stored: file::Stored,
}

impl From<Inst> for Case {
    fn from(inst: Inst) -> Self {
        Self { inst, high_bytes: false, twist: None, run: None, stored: file::Stored::default() }
    }
}

type Lines = dyn Fn(&Case) -> Vec<Line> + Send + Sync;

/// The check, for one assembler and target.
#[derive(Clone)]
pub struct Encoder {
    target: Target,
    name: String,
    lines: Arc<Lines>,
    /// Whether the opcodes are also run and twisted, which says something only of our own code.
    is_ours: bool,
    sweep: Option<OnceLock<Vec<Case>>>,
}

/// The oracles of one thread.
pub struct Judge {
    #[cfg(feature = "capstone")]
    disassembler: oracles::disassembler::Disassembler,
    processor: Option<Box<dyn Processor>>,
}

impl Encoder {
    /// The check of our encoder and of the forms in `target`'s table, on random operands.
    pub fn ours(target: &Target) -> Self {
        let check = match target.architecture {
            Architecture::X64 => Self::of::<X64>(Ours),
            Architecture::A64 => Self::of::<A64>(Ours),
        };
        Self { target: *target, name: target.name.to_owned(), is_ours: true, ..check }
    }

    /// The check of anybody's assembler, on random operands.
    pub fn of<L: Language>(assembler: impl Assembler<L>) -> Self {
        let name = format!("{}:{}", L::target().name, assembler.name());
        let lines = Arc::new(move |case: &Case| subject::lines(&assembler, case));
        Self { target: *L::target(), name, lines, is_ours: false, sweep: None }
    }

    /// The same, on every register in every position, every shape of address and every boundary.
    pub fn sweeping(self) -> Self {
        Self { sweep: Some(OnceLock::new()), ..self }
    }

    fn swept(&self) -> Option<&[Case]> {
        self.sweep.as_ref().map(|cases| &**cases.get_or_init(|| operands::sweep(&self.target)))
    }

    fn diverged(&self, case: &Case, what: &str, kind: &str, detail: String) -> Verdict {
        let suspects = vec![self.target.family(case.inst.opcode).name.to_owned()];
        Divergence {
            title: format!("{what}: {kind}"),
            detail,
            instructions: 1,
            suspects,
            ..Divergence::default()
        }
        .into()
    }

    fn judge_claims(
        &self,
        processor: Option<&mut Box<dyn Processor>>,
        case: &Case,
        tally: &mut Tally,
    ) -> Result<Verdict> {
        let mut broken =
            self.is_ours.then(|| claims::misdeclared_part(&self.target, case.inst)).flatten();
        if let (None, Some(processor), Some(seed)) = (&broken, processor, case.run) {
            broken = claims::check(&self.target, &mut **processor, case.inst, seed, tally)?;
        }
        let Some((kind, detail)) = broken else { return Ok(Verdict::Agree) };
        let name = self.target.family(case.inst.opcode).name.to_ascii_lowercase();
        Ok(self.diverged(case, &name, kind, detail))
    }

    fn processor(&self) -> Result<Option<Box<dyn Processor>>> {
        Ok(if self.is_ours { oracles::processors(&self.target)?.into_iter().next() } else { None })
    }
}

impl Judge {
    /// The kind of fault in the answer to `line`, and its particulars.
    #[cfg_attr(not(feature = "capstone"), allow(unused_variables))]
    fn fault(&self, architecture: Architecture, line: &Line) -> Option<(&'static str, String)> {
        let text = &line.text;
        match (&line.answer, line.legal) {
            (Answer::Unsupported, _) | (Answer::Refused, false) => None,
            (Answer::Refused, true) => Some(("refused", format!("`{text}` is legal"))),
            (Answer::Bytes(bytes), false) => {
                Some(("accepted", format!("`{text}` is illegal, but gave {}", hex::encode(bytes))))
            }
            #[cfg(feature = "capstone")]
            (Answer::Bytes(bytes), true) => {
                let (length, decoded) = self
                    .disassembler
                    .first(bytes, reading::ADDRESS)
                    .unwrap_or((0, "nothing".into()));
                let same = length == bytes.len() && reading::same(architecture, text, &decoded);
                let detail = || {
                    format!(
                        "`{text}` gave {}\nCapstone reads {length} bytes of that as `{decoded}`",
                        hex::encode(bytes)
                    )
                };
                (!same).then(|| ("wrong bytes", detail()))
            }
            #[cfg(not(feature = "capstone"))]
            (Answer::Bytes(_), true) => None,
        }
    }
}

impl Check for Encoder {
    type Case = Case;
    type Judge = Judge;

    const NAME: &'static str = "encoder";

    fn variant(&self) -> String {
        format!("{}{}", self.name, if self.sweep.is_some() { "+sweep" } else { "" })
    }

    fn chunk_cases(&self) -> u64 {
        8192
    }

    fn all_cases(&self) -> u64 {
        self.swept().map_or(u64::MAX, |cases| cases.len() as u64)
    }

    fn gaps(&self) -> Vec<String> {
        let name = self.target.name;
        let undecoded = cfg!(not(feature = "capstone"))
            .then(|| format!("the bytes of {name} (needs the capstone feature)"));
        let unrun = self.is_ours && !oracles::can_run(&self.target);
        undecoded
            .into_iter()
            .chain(unrun.then(|| format!("the forms of {name} (needs the unicorn feature)")))
            .collect()
    }

    fn open(&self) -> Result<Judge> {
        Ok(Judge {
            #[cfg(feature = "capstone")]
            disassembler: oracles::disassembler::Disassembler::open(self.target.architecture)?,
            processor: self.processor()?,
        })
    }

    fn generate(&self, entropy: &mut Entropy, steering: &Steering) -> Case {
        match self.swept() {
            Some(cases) => cases[steering.index as usize % cases.len()].clone(),
            None => {
                let case = operands::random(&self.target, entropy, &steering.avoid);
                let is_twisted = self.is_ours && case.run.is_none() && entropy.one_in(2);
                Case { twist: is_twisted.then(|| Twist::random(entropy)), ..case }
            }
        }
    }

    fn aim(&self, reach: &mut Reach) {
        self.target.opcodes().for_each(|opcode| survey::opcode(&self.target, opcode, false, reach));
    }

    fn survey(&self, _: &mut Judge, case: &Case, reach: &mut Reach) {
        survey::case(&self.target, case, reach);
    }

    fn judge(&self, judge: &mut Judge, case: &Case, tally: &mut Tally) -> Result<Verdict> {
        for line in (self.lines)(case) {
            if let Some((kind, detail)) = judge.fault(self.target.architecture, &line) {
                return Ok(self.diverged(case, line.mnemonic(), kind, detail));
            }
            let counter = match line.answer {
                Answer::Bytes(_) => "instructions encoded",
                Answer::Refused => "instructions refused",
                Answer::Unsupported => "instructions unsupported",
            };
            tally.count(counter, 1);
        }
        self.judge_claims(judge.processor.as_mut(), case, tally)
    }

    fn shrink(&self, _: &mut Shrinker<Self>) {}

    fn polish(&self, shrinker: &mut Shrinker<Self>) {
        let edits: [fn(&mut Case); 10] = [
            |case| case.twist = None,
            |case| case.high_bytes = false,
            |case| case.inst.imm = 0,
            |case| case.inst.mem.disp = 0,
            |case| case.inst.mem = Mem { index: 0, scale: 0, ..case.inst.mem },
            |case| case.inst.mem.base = 0,
            |case| case.inst.regs[..2].fill(0),
            |case| case.inst.regs[2] = 0,
            |case| case.inst.regs[3] = 0,
            |case| case.run = None,
        ];
        for edit in edits {
            let mut candidate = shrinker.case().clone();
            edit(&mut candidate);
            shrinker.attempt(candidate);
        }
    }

    fn write(&self, judge: &mut Judge, case: &Case) -> Result<String> {
        let judged = (self.lines)(case)
            .into_iter()
            .map(|line| (judge.fault(self.target.architecture, &line).is_none(), line));
        file::write(&self.target, case, judged)
    }
}

impl Registered for Encoder {
    fn configure(options: &Options) -> Result<Vec<Self>> {
        let mut targets = oracles::targets(options)?;
        // Byte order makes no difference to instructions.
        targets.dedup_by_key(|target| target.architecture);
        let random = Vec::from_iter(targets.into_iter().map(Self::ours));
        let sweeps =
            random.iter().cloned().map(Self::sweeping).filter(|_| !options.in_process_only);
        Ok(Vec::from_iter(sweeps).into_iter().chain(random).collect())
    }

    fn load(document: &Document, _: &Options) -> Result<(Self, Case)> {
        file::read(document).map(|(target, case)| (Self::ours(target), case))
    }

    fn replay(&self, case: &Case) -> Result<Verdict> {
        let lines = (self.lines)(case);
        if let Some((line, detail)) = case.stored.difference(&lines) {
            return Ok(self.diverged(case, line, "wrong bytes", detail));
        }
        let mut processor = if case.run.is_some() { self.processor()? } else { None };
        self.judge_claims(processor.as_mut(), case, &mut Tally::default())
    }
}

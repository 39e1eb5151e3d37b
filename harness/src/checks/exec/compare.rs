//! Says how a run differs from the reference's, as a title and in detail.

use std::fmt::Write;

use dissent_core::guest::alu::Binary;
use dissent_core::guest::riscv::{Inst, Isa, Meaning, NAN_BOX, Op, Syntax, TABLE};

use super::case::{Case, Outcome, Placed, Program, State};
use super::dialect::Dialect;
use super::field::{Field, destination, has_target, hi_lo_uses, is_jump, mentions, sources};
use super::trace::{Step, Trace};
use crate::check::{Divergence, UNREPEATABLE};
use crate::subjects::command::Word;
use crate::subjects::{Failure, Need};

/// A shrunk program that is longer than this is about its length, not its opcodes.
pub const LONG: usize = 8;
/// A run that repeats an instruction this often is about heat, not about its loop.
const HOT: usize = 8;
const MAX_LISTED: usize = 24;
const MAX_FIELDS: usize = 6;

/// Beyond this length, a program's opcodes are not suspects: they would be most of the table.
const VERY_LONG: usize = 32;

pub const SET_UP_CODE: &str = "set-up code";
pub const LONG_SEQUENCE: &str = "a long sequence";
pub const NOT_BOXED: &str = "result not NaN-boxed";
pub const HANG: &str = "hang";
pub const UNEXPECTED_TRAP: &str = "unexpected trap";
pub const MISSING_TRAP: &str = "missing trap";
pub const WRONG_RESULT: &str = "wrong result";
pub const WRONG_FLAGS: &str = "wrong flags";
const WRONG_CONTROL_FLOW: &str = "wrong control flow";
pub const WRONG_TRAP_CAUSE: &str = "wrong trap cause";
pub const WRONG_TRAP_PC: &str = "wrong trap pc";

/// The kind of difference that a title names.
pub fn kind(title: &str) -> &str {
    let after_opcodes = title.rsplit(": ").next().unwrap_or_default();
    after_opcodes.split(',').next().unwrap_or_default()
}

/// True if two outcomes are the same in all that both report.
pub fn agree(a: &Outcome, b: &Outcome) -> bool {
    let meters_agree = a.meter.zip(b.meter).is_none_or(|(a, b)| a == b);
    a.pc == b.pc
        && (a.trap, a.in_delay_slot) == (b.trap, b.in_delay_slot)
        && a.state == b.state
        && meters_agree
}

/// True if none of `runs` has failed, or differs from one that is expected.
pub fn all_agree(runs: &[Result<Outcome, Failure>], expected: &[Result<Outcome, Failure>]) -> bool {
    runs.iter().zip(expected).all(|pair| match pair {
        (Ok(got), Ok(expected)) => agree(got, expected),
        (got, _) => got.is_ok(),
    })
}

/// One start of a case on which two sides differ.
pub struct Conflict<'a> {
    pub case: &'a Case,
    pub input: usize,
    /// The reference engine's run from that start.
    pub trace: &'a Trace,
    pub subject: (&'a str, &'a Result<Outcome, Failure>),
    pub reference: (&'a str, &'a Outcome),
}

struct Difference {
    kind: &'static str,
    /// The first part of the state that differs, if one is known to.
    field: Option<Field>,
    lines: Vec<String>,
}

impl Conflict<'_> {
    pub fn divergence(&self) -> Divergence {
        let (program, difference) = (&self.case.program, self.difference());
        let (opcodes, instructions) = (self.opcodes(), program.body().count());
        let patches = self.trace.needs.contains(&Need::SelfModifying);
        let fence = program.isa.own(Op::FenceI).row().mnemonic;
        let subject = match instructions {
            0 => self.set_up_code(difference.field),
            _ if patches => format!("{fence} after a store to code"),
            1..=LONG => opcodes.join(", "),
            _ => LONG_SEQUENCE.to_owned(),
        };
        let circumstances = self.case.only_when.iter().map(|only| only.phrase());
        let repeated = instructions <= LONG && self.is_repeated();
        // Stale code may be any code, and a long program passes a wrong value on in any form.
        let is_symptom = difference.kind.starts_with("wrong") && (patches || instructions > LONG);
        let mut words = vec![if is_symptom { WRONG_RESULT } else { difference.kind }];
        let conditions = circumstances.clone().chain(repeated.then_some("when run repeatedly"));
        words.extend(conditions.filter(|_| !patches && instructions > 0));
        let is_alone = self.case.earlier.is_empty();
        // What a subject has kept of another program may spoil any opcode, in any way.
        let title =
            if is_alone { format!("{subject}: {}", words.join(", ")) } else { UNREPEATABLE.into() };

        let mut suspects = match instructions {
            _ if !is_alone => Vec::new(),
            0 => vec![SET_UP_CODE.to_owned()],
            VERY_LONG.. => vec![LONG_SEQUENCE.to_owned()],
            ..=LONG if patches => vec![fence.to_owned()],
            _ => opcodes,
        };
        suspects.extend(circumstances.map(str::to_owned));
        let tentative = matches!(self.subject.1, Err(Failure::Hang { tentative: true, .. }));
        let detail = self.detail(&difference);
        let cases = self.case.earlier.iter().chain([self.case]);
        let code = cases.flat_map(|case| &case.program.code);
        let instructions = code.filter(|placed| !placed.is_exit()).count();
        Divergence { title, detail, instructions, suspects, input: self.input, tentative }
    }

    /// The set-up code, with the instructions that carry `field` in and out.
    fn set_up_code(&self, field: Option<Field>) -> String {
        let isa = self.case.program.isa;
        let carriers = match field {
            None => return SET_UP_CODE.to_owned(),
            Some(Field::F(_)) if isa.contains(Isa::D) => "fld, fsd",
            Some(Field::F(_)) => "flw, fsw",
            Some(Field::Fcsr) => "csrrw, csrrs",
            Some(Field::Hi) => "mthi, mfhi",
            Some(Field::Lo) => "mtlo, mflo",
            Some(_) if isa.contains(Isa::RV64) => "ld, sd",
            Some(_) => "lw, sw",
        };
        format!("{SET_UP_CODE} ({carriers})")
    }

    fn is_repeated(&self) -> bool {
        let body = self.case.program.body().count();
        self.case.starts.len() > 1 || self.trace.steps.len() > HOT * body.max(1)
    }

    /// The distinct opcodes in the order that they first run, without those that only make a loop.
    fn opcodes(&self) -> Vec<String> {
        let program = &self.case.program;
        let mut order: Vec<usize> = program.body_indices().collect();
        if order.len() <= LONG {
            order.sort_by_cached_key(|&index| {
                self.trace.steps.iter().position(|step| step.index == index).unwrap_or(usize::MAX)
            });
        }
        let mut insts: Vec<Inst> = order.iter().map(|&index| program.code[index].inst).collect();
        if self.is_repeated() {
            let backward =
                |placed: &&Placed| placed.target().is_some_and(|to| to <= placed.address);
            let goes_back =
                |inst: &Inst| program.body().filter(backward).any(|back| back.inst == *inst);
            let is_counter = |inst: &&Inst| {
                let tests = |test: &Inst| {
                    has_target(test) && sources(test).any(|read| read == Field::X(inst.rd))
                };
                inst.meaning() == Meaning::Immediate(Binary::Add)
                    && inst.rd == inst.rs1
                    && inst.imm == -1
                    && insts.iter().any(tests)
            };
            let counters: Vec<Field> =
                insts.iter().filter(is_counter).map(|inst| Field::X(inst.rd)).collect();
            let makes_loop = |inst: &Inst| {
                let counts = has_target(inst) || inst.meaning() == Meaning::Immediate(Binary::Add);
                goes_back(inst) || counts && sources(inst).any(|read| counters.contains(&read))
            };
            let payload: Vec<Inst> =
                insts.iter().copied().filter(|inst| !makes_loop(inst)).collect();
            insts = if payload.is_empty() { insts } else { payload };
        }
        let mut names: Vec<String> = Vec::new();
        for name in insts.iter().map(|inst| opcode_name(program.isa, inst)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    fn difference(&self) -> Difference {
        let (name, expected) = (self.subject.0, self.reference.1);
        let failure = match self.subject.1 {
            Ok(got) => return self.difference_from(got),
            Err(failure) => failure,
        };
        let (kind, field, text) = match failure {
            Failure::Crash(text) => ("crash", None, text.clone()),
            Failure::Strayed => (
                WRONG_CONTROL_FLOW,
                None,
                "jumped to where the program has no instruction".to_owned(),
            ),
            Failure::Panic(text) => ("panic", None, text.clone()),
            Failure::Hang { detail, .. } => {
                // A lone jump that never ends has gone to the wrong place, most often to itself.
                let body = Vec::from_iter(self.case.program.body().take(2));
                let strayed =
                    matches!(body[..], [lone] if is_jump(&lone.inst)) && !self.is_repeated();
                (if strayed { WRONG_CONTROL_FLOW } else { HANG }, None, detail.clone())
            }
            Failure::Resumption(text) => ("wrong state after resuming", None, text.clone()),
            Failure::Embedding(text) => (
                "wrong when embedded",
                None,
                format!("on a new machine with read-only code, {text}"),
            ),
            Failure::StrayWrite(address) => {
                ("wrong memory", None, format!("wrote to {address:#x}"))
            }
            Failure::MissingTrap => (MISSING_TRAP, None, "went on".to_owned()),
            Failure::Mismatch(Some(Word::State(field))) => {
                let value = format!(
                    "{} is not {:#x}",
                    self.name(*field),
                    self.value(*field, &expected.state)
                );
                (self.kind_of(*field), Some(*field), value)
            }
            Failure::Mismatch(Some(Word::Exit)) => {
                (WRONG_CONTROL_FLOW, None, "took another exit".to_owned())
            }
            Failure::Mismatch(None) | Failure::Excused(_) => {
                (WRONG_RESULT, None, "failed the program's own check".to_owned())
            }
        };
        let lines =
            vec![format!("{name}: {text}"), format!("{}: {}", self.reference.0, ending(expected))];
        Difference { kind, field, lines }
    }

    fn difference_from(&self, got: &Outcome) -> Difference {
        let (isa, expected) = (self.case.program.isa, self.reference.1);
        let both = |what: &str, got: String, expected: String| {
            let width = self.subject.0.len().max(self.reference.0.len());
            [(what, self.subject.0, got), ("", self.reference.0, expected)]
                .map(|(what, side, value)| format!("{what:9} {side:width$}  {value}"))
        };
        // Every register is compared, also those that the guest should not have.
        let everything = Isa::RV64GC;
        let differs = |field: &Field| {
            field.get(&got.state) != field.get(&expected.state)
                && self.trace.hi_lo.open().all(|open| open != *field)
        };
        let others = [Field::X(Default::default()), Field::Hi, Field::Lo];
        let mut fields: Vec<Field> = Field::all(everything).chain(others).filter(differs).collect();
        fields.sort_by_key(|&field| {
            (field == Field::Fcsr, self.last_writer(Some(field)).unwrap_or(usize::MAX))
        });
        let mut lines = Vec::new();
        let place = |outcome: &Outcome| (outcome.pc, outcome.in_delay_slot);
        if (place(got), got.trap) != (place(expected), expected.trap) {
            lines.extend(both("end", ending(got), ending(expected)));
        }
        for &field in fields.iter().take(MAX_FIELDS) {
            let digits = 2 + field.mask(isa).count_ones() as usize / 4;
            let show =
                |outcome: &Outcome| format!("{:#0digits$x}", self.value(field, &outcome.state));
            lines.extend(both(&self.name(field), show(got), show(expected)));
        }
        let unboxed = |field: Field| {
            matches!(field, Field::F(_))
                && field.get(&got.state) | NAN_BOX == field.get(&expected.state)
                && self.last_writer(Some(field)).is_some()
        };
        let field =
            fields.first().copied().filter(|_| lines.len() == 2 * fields.len().min(MAX_FIELDS));
        let kind = match (got.trap, expected.trap, field) {
            (Some(_), None, _) if self.case.program.index_at(got.pc).is_none() => {
                WRONG_CONTROL_FLOW
            }
            (Some(_), None, _) => UNEXPECTED_TRAP,
            (None, Some(_), _) => MISSING_TRAP,
            _ if got.trap != expected.trap => WRONG_TRAP_CAUSE,
            (Some(_), ..) if place(got) != place(expected) => WRONG_TRAP_PC,
            _ if got.pc != expected.pc => WRONG_CONTROL_FLOW,
            (.., Some(field)) if unboxed(field) => NOT_BOXED,
            (.., Some(field)) => self.kind_of(field),
            (.., None) => {
                let show = |outcome: &Outcome| format!("{:x?}", outcome.meter.unwrap_or_default());
                lines.extend(both("meter", show(got), show(expected)));
                "wrong count or trap address"
            }
        };
        Difference { kind, field, lines }
    }

    fn kind_of(&self, field: Field) -> &'static str {
        match field {
            _ if self.case.program.body().next().is_none() => WRONG_RESULT,
            Field::Fcsr => WRONG_FLAGS,
            Field::Data(_) => "wrong memory",
            _ if self.last_writer(Some(field)).is_some() => WRONG_RESULT,
            _ => "wrong register changed",
        }
    }

    fn name(&self, field: Field) -> String {
        field.name(self.case.program.isa, self.case.program.layout.windows()).to_string()
    }

    fn value(&self, field: Field, state: &State) -> u64 {
        field.for_reader(self.case.program.isa, field.get(state))
    }

    /// The last step that wrote `field`, or the last of all.
    fn last_writer(&self, field: Option<Field>) -> Option<usize> {
        self.trace.steps.iter().rposition(|Step { inst, index, .. }| match field {
            Some(Field::Fcsr) => matches!(
                inst.meaning(),
                Meaning::Float(..) | Meaning::Csr(_) | Meaning::CsrImmediate(_)
            ),
            Some(Field::Data(_)) => inst.meaning().writes_memory(),
            Some(half @ (Field::Hi | Field::Lo)) => hi_lo_uses(inst).1.contains(&half),
            Some(register) => destination(inst) == Some(register),
            None => !self.case.program.code[*index].is_exit(),
        })
    }

    fn detail(&self, difference: &Difference) -> String {
        let (program, start) = (&self.case.program, &self.case.starts[self.input]);
        let step = self.last_writer(difference.field).or(self.last_writer(None));
        let culprit = step.map(|step| self.trace.steps[step].index);
        let mut text = String::new();
        for earlier in self.case.earlier.iter().take(MAX_FIELDS) {
            let lines = earlier.program.code.iter().take(MAX_LISTED).map(line);
            writeln!(text, "{}\nand then", Vec::from_iter(lines).join("\n")).ok();
        }
        let first = culprit.unwrap_or(0).saturating_sub(MAX_LISTED - 4);
        for (index, placed) in program.code.iter().enumerate().skip(first).take(MAX_LISTED) {
            let marker = if Some(index) == culprit { "  <- first difference" } else { "" };
            writeln!(text, "{}{marker}", line(placed)).ok();
        }
        let inputs = inputs(program).into_iter().take(2 * MAX_FIELDS);
        let inputs: Vec<_> =
            inputs.map(|field| format!("{} = {:#x}", self.name(field), field.get(start))).collect();
        writeln!(
            text,
            "on {}{}{}",
            program.isa,
            if inputs.is_empty() { "" } else { ", from " },
            inputs.join(", ")
        )
        .ok();
        if self.input > 0 {
            writeln!(text, "in run {} of the program", self.input + 1).ok();
        }
        text + &difference.lines.join("\n")
    }
}

/// A line of a listing, and of a case file.
pub fn line(placed: &Placed) -> String {
    format!("{:#x}: {}", placed.address, placed.inst)
}

/// The registers that a program reads, and `fcsr` if it rounds by it.
fn inputs(program: &Program) -> Vec<Field> {
    let mut fields = Vec::new();
    for Placed { inst, .. } in program.body() {
        let rounds =
            inst.operands().any(|(operand, mode)| operand.syntax == Syntax::Rounding && mode == 7);
        let reads_fcsr =
            rounds || matches!(inst.meaning(), Meaning::Csr(_) | Meaning::CsrImmediate(_));
        let unnamed = hi_lo_uses(inst).0.iter().copied().chain(reads_fcsr.then_some(Field::Fcsr));
        for field in sources(inst).chain(unnamed) {
            if field != Field::X(Default::default()) && !fields.contains(&field) {
                fields.push(field);
            }
        }
    }
    fields
}

fn ending(outcome: &Outcome) -> String {
    match outcome.trap {
        Some(cause) if outcome.in_delay_slot => {
            format!("{cause} in the slot of the branch at {:#x}", outcome.pc)
        }
        Some(cause) => format!("{cause} at {:#x}", outcome.pc),
        None => format!("exit at {:#x}", outcome.pc),
    }
}

/// The mnemonic, or for an illegal encoding that of the instruction whose reserved form it is.
fn opcode_name(isa: Isa, inst: &Inst) -> String {
    if !inst.is_illegal() {
        return inst.op.row().mnemonic.to_owned();
    }
    let resembles = |row: &&dissent_core::guest::riscv::Row| {
        row.op.is_in(isa)
            && inst.encode() & row.mask == row.bits
            && mentions(&Inst::blank(row.op)).count() > 0
    };
    match TABLE.iter().find(resembles) {
        Some(row) => format!("reserved {}", row.mnemonic),
        None => format!("illegal {}-bit encoding", 8 * inst.size()),
    }
}

//! Holds lowered programs to the model, to each other and to the concrete program.

use dissent_core::ir::{
    self as core_ir, Block, Builder, Callee, DataLayout, Module, Symbol, Trap, Widest,
};
use dissent_core::slot::{self, Strategy, Style};

use super::case::{TOO_WIDE, entry, entry_signature};
use super::model::{self, Origin, Prediction};
use super::{Access, Case, Expectation, Processor, Slot, concrete, survey};
use crate::Result;
use crate::check::{Divergence, Tally, Verdict};
use crate::checks::ir::judge::Runs;
use crate::checks::ir::{self, Ending, Input, Outcome};
use crate::oracles::backend::DATA_BYTES;

/// Excuses a program that has no one outcome, or does what the model cannot. None is generated.
const OPEN: &str = "slot-open-outcome";

/// What the evaluator fills fresh locals with, among other things.
const JUNK: u64 = 0x9e37_79b9_7f4a_7ca5;

/// The inputs that also run on the other layouts.
const TRAVELLING_INPUTS: usize = 2;

/// The kind of a difference, its particulars, and the input that shows it.
struct Fault(&'static str, String, usize);

/// A case on its way through the comparisons.
struct Trial<'a> {
    check: &'a Slot,
    case: &'a Case,
    predictions: Vec<Prediction>,
}

pub fn all(
    check: &Slot,
    processor: &mut Processor,
    cases: &[Case],
    tally: &mut Tally,
) -> Result<Vec<Verdict>> {
    let (mut verdicts, mut trials, mut programs) = (Vec::new(), Vec::new(), Vec::new());
    for (position, case) in cases.iter().enumerate() {
        let mut trial = Trial { check, case, predictions: Vec::new() };
        if let Expectation::Refused(reason) = &case.expectation {
            tally.count("programs that must be refused", 1);
            verdicts.push(verdict(case, trial.refusal(reason)));
            continue;
        }
        let Some(predictions) = case.inputs.iter().map(|input| predict(case, input)).collect()
        else {
            case.inputs.iter().for_each(|_| tally.excuse(OPEN));
            verdicts.push(Verdict::Excused(OPEN));
            continue;
        };
        trial.predictions = predictions;
        survey::count(case, &trial.predictions, check.compiles && case.compiled, tally);
        let evaluated = trial.in_evaluator().map(|mut program| {
            if check.compiles && case.compiled {
                check.before_compiling.inspect(|change| change(&mut program.module));
                programs.push(program);
                trials.push((position, trial));
            }
        });
        verdicts.push(verdict(case, evaluated));
    }
    for ((position, trial), runs) in
        trials.iter().zip(processor.run(check.platform, &programs, tally)?)
    {
        verdicts[*position] = verdict(trial.case, trial.as_machine_code(runs));
    }
    Ok(verdicts)
}

/// What a case file stores for `input`, or else what the model says.
fn predict(case: &Case, input: &Input) -> Option<Prediction> {
    let modelled = model::predict(&case.module, case.layout, input, model::STACKS[0]);
    match input.expected.clone() {
        Some(outcome) if modelled.as_ref().is_none_or(|modelled| modelled.outcome != outcome) => {
            Some(Prediction { outcome, origins: [Origin::Value; DATA_BYTES], modes: [false; 2] })
        }
        _ => modelled,
    }
}

fn verdict(case: &Case, judged: Result<(), Fault>) -> Verdict {
    let Err(Fault(kind, detail, input)) = judged else { return Verdict::Agree };
    let keywords = case.keywords();
    let named = match case.expectation {
        Expectation::Refused(_) => "forbidden type".to_owned(),
        _ if (1..=4).contains(&keywords.len()) => keywords.join(" "),
        _ => "program".to_owned(),
    };
    let (title, instructions) = (format!("{named}: {kind}"), case.operations().count());
    Divergence { title, detail, instructions, input, ..Divergence::default() }.into()
}

/// A plain program whose last function calls `entry`.
fn runnable(mut module: Module, entry: Symbol, inputs: &[Input]) -> ir::Case {
    let mut b = Builder::new(entry_signature());
    let args = b.switch_to(Block::ENTRY);
    let results = b.call(Callee::Direct(entry), &entry_signature(), &args);
    b.ret(&results);
    let symbol = module.declare(format!("{}.start", module.name(entry)), entry_signature());
    module.define(symbol, b.finish());
    ir::Case {
        module,
        settings: Default::default(),
        route: Default::default(),
        inputs: inputs.to_vec(),
    }
}

fn evaluate(program: &ir::Case, input: &Input, layout: DataLayout) -> Outcome {
    let stray = || Outcome { ending: Ending::Trapped(Trap::Memory), data: input.data };
    program.evaluate(input, layout.into(), JUNK).unwrap_or_else(stray)
}

impl Trial<'_> {
    /// The outer error is a panic, and the inner one a refusal.
    fn lower_once(
        &self,
        module: &Module,
        options: slot::Options,
    ) -> Result<Result<Module, String>, Fault> {
        let changed = self.check.before_lowering.map(|change| {
            let mut module = module.clone();
            change(&mut module);
            module
        });
        let lower =
            || slot::lower_with(changed.as_ref().unwrap_or(module), &options, &self.check.steps);
        let lowered = crate::panics::catch(lower).map_err(|message| Fault("panic", message, 0))?;
        Ok(lowered.map(|lowered| lowered.module).map_err(|error| error.message))
    }

    fn lower(
        &self,
        module: &Module,
        layout: DataLayout,
        access: Access,
        style: Style,
    ) -> Result<Module, Fault> {
        let with = |strategy| {
            let lowered = self.lower_once(module, slot::Options { layout, strategy, style })?;
            lowered.map_err(|reason| Fault("not lowered", format!("for {layout}: {reason}"), 0))
        };
        if let Access::All(strategy) = access {
            return with(strategy);
        }
        let (mut mixed, other) = (with(Strategy::FullWidth)?, with(Strategy::OwnWidth)?);
        let pairs = mixed.declarations.iter_mut().zip(other.declarations);
        pairs.step_by(2).for_each(|(function, replacement)| *function = replacement);
        Ok(mixed)
    }

    fn program(&self, layout: DataLayout, access: Access, style: Style) -> Result<ir::Case, Fault> {
        let Case { module, inputs, .. } = self.case;
        Ok(runnable(self.lower(module, layout, access, style)?, entry(module), inputs))
    }

    fn refusal(&self, reason: &str) -> Result<(), Fault> {
        let verified = core_ir::verify(&self.case.module).map_err(|error| error.message);
        let everywhere = !reason.contains(TOO_WIDE);
        let mut answers = Vec::from_iter(everywhere.then(|| ("by the verifier".into(), verified)));
        for layout in DataLayout::all().filter(|it| everywhere || it.widest == Widest::Bits64) {
            let options = slot::Options { style: self.case.style, ..slot::Options::new(layout) };
            answers.push((
                format!("for {layout}"),
                self.lower_once(&self.case.module, options)?.map(drop),
            ));
        }
        answers.into_iter().try_for_each(|(side, answer)| {
            let (kind, found) = match answer {
                Err(message) if message.contains(reason) => return Ok(()),
                Err(message) => ("wrong reason", message),
                Ok(()) => ("accepted", "no error".to_owned()),
            };
            Err(Fault(kind, format!("{side}\nexpected: {reason}\nfound:    {found}"), 0))
        })
    }

    /// Every comparison that needs no machine code. It gives the program to compile.
    fn in_evaluator(&self) -> Result<ir::Case, Fault> {
        let &Case { layout, access, style, ref inputs, .. } = self.case;
        let other_access = match access {
            Access::All(Strategy::FullWidth) => Access::All(Strategy::OwnWidth),
            _ => Access::All(Strategy::FullWidth),
        };
        let other_style = if style == Style::TestBit { Style::TwoBodies } else { Style::TestBit };
        let [own, other] = [(access, style), (other_access, other_style)].map(|(access, style)| {
            let program = self.program(layout, access, style)?;
            let outcomes = inputs.iter().map(|input| evaluate(&program, input, layout));
            self.compare(outcomes, "the evaluator", access, style).map(|()| program)
        });
        let (own, _) = (own?, other?);

        if self.case.expectation == Expectation::Portable {
            for other in self.case.layouts().filter(|&other| other != layout) {
                let program = self.program(other, access, style)?;
                self.same_results(&program, other, TRAVELLING_INPUTS, "differs between layouts")?;
            }
            if let Some((module, entry)) = concrete::program(&self.case.module) {
                let module = self.lower(&module, layout, Access::ALL[0], style)?;
                let program = runnable(module, entry, inputs);
                self.same_results(
                    &program,
                    layout,
                    inputs.len(),
                    "differs from the concrete program",
                )?;
            }
        }
        Ok(own)
    }

    fn same_results(
        &self,
        program: &ir::Case,
        layout: DataLayout,
        count: usize,
        kind: &'static str,
    ) -> Result<(), Fault> {
        for (index, (input, expected)) in
            program.inputs.iter().zip(&self.predictions).enumerate().take(count)
        {
            let (expected, found) =
                (&expected.outcome.ending, evaluate(program, input, layout).ending);
            if found != *expected {
                let own = self.case.layout;
                let detail = format!(
                    "evaluated on {layout}, against {own}\nexpected: {expected}\nfound:    {found}"
                );
                return Err(Fault(kind, detail, index));
            }
        }
        Ok(())
    }

    fn as_machine_code(&self, runs: Runs) -> Result<(), Fault> {
        let runs = runs.map_err(|complaint| Fault("not compiled", complaint, 0))?;
        runs.into_iter().try_for_each(|run| {
            self.compare(run.outcomes.into_iter(), run.runner, self.case.access, self.case.style)
        })
    }

    /// Holds results and every byte of the data to the predictions.
    fn compare(
        &self,
        outcomes: impl Iterator<Item = Outcome>,
        runner: &str,
        access: Access,
        style: Style,
    ) -> Result<(), Fault> {
        for (index, (found, prediction)) in outcomes.zip(&self.predictions).enumerate() {
            let Prediction { outcome: expected, origins, .. } = prediction;
            let Some((mut kind, detail)) = expected.difference(&found, DATA_BYTES) else {
                continue;
            };
            if expected.ending == found.ending {
                let wrong = |origin| {
                    (0..DATA_BYTES)
                        .any(|at| origins[at] == origin && expected.data[at] != found.data[at])
                };
                kind = match (wrong(Origin::Start), wrong(Origin::Padding)) {
                    (true, _) => "a neighbour changed",
                    (_, true) => "padding is not zero",
                    _ => "wrong bytes",
                };
            }
            let (layout, access, style) = (self.case.layout, access.name(), style.name());
            return Err(Fault(
                kind,
                format!("run by {runner}, as {layout}, {access}, {style}\n{detail}"),
                index,
            ));
        }
        Ok(())
    }
}

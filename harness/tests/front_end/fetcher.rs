//! The `fetcher` check passes our fetchers and dispatchers, and catches a breach of each rule.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::ControlFlow::{Break, Continue};

use dissent::check::{Options, Registered};
use dissent::checks::fetcher::{Breach, Checked, Code, FetcherCheck, Subject, Trial};
use dissent_core::fetch::FetchInstructionResult::{self as Fetched, Instruction as Got};
use dissent_core::fetch::{
    BasicInstructionFetcher as Lazy, FetchError, InstructionFetcher, MoveResult, ProgramCounter,
    VirtualMemory,
};
use dissent_core::guest::Instruction;
use dissent_core::guest::riscv::{Hart, Isa, Rv32};
use dissent_core::interp::{Exit, State, run_match};
use dissent_core::memory::Memory;

use super::{document, finding, run};

#[test]
fn the_stock_fetchers_and_dispatchers_keep_the_contract() {
    let summary = run(FetcherCheck::configure(&Options::default()).unwrap().remove(0), 30_000);
    summary.assert_clean();
    assert!(summary.checks[0].tally.counters["calls"] > 20 * summary.cases());
}

/// Defines the ways to be wrong, each with the title that it must be found under.
macro_rules! flaws {
    ($name:ident $list:ident $run:ident: $($flaw:ident $title:literal)*) => {
        #[derive(Clone, Copy, PartialEq)]
        enum $name { $($flaw),* }

        const $list: &[(Subject<Rv32>, &str)] = &[
            $((Subject { name: "wrong", run: |trial| $run(trial, $name::$flaw) }, $title)),*
        ];
    };
}

flaws! {
    Flaw FLAWS drive:
    StartsElsewhere "construction: wrong answer"
    MovesOnSharedRead "peek_instruction: get_pc moves the pc"
    RunsIntoTheTrap "set_pc: wrong answer"
    IgnoresAlignment "set_pc: wrong answer"
    IgnoresBounds "set_pc: wrong answer"
    MovesOnRefusal "set_pc: wrong pc"
    RecoversAnywhere "set_pc(get_pc()): wrong answer"
    TriesWithoutStoring "try_set_pc_relative: wrong pc"
    TriesTrueAtTheTrap "try_set_pc_relative: wrong answer"
    TriesFalseBackwards "try_set_pc_relative: wrong answer"
    CountsFromTheNextInstruction "try_set_pc_relative: wrong pc"
    FailsAlwaysAlike "failed_branch: wrong answer"
    ClampsBelowTheBase "set_pc_relative: wrong pc"
    ForgetsToWrap "advance: wrong pc"
    PeekAdvances "peek_instruction: wrong pc"
    AdvancesByFour "advance: wrong pc"
    FetchStays "fetch_instruction: wrong pc"
    MissesHalfwordSlots "peek_instruction: wrong answer"
    PadsCutOffCode "peek_instruction: wrong answer"
    ContinuesForever "peek_instruction: never stops giving Continue"
    TokenWorksOnce "peeked_instruction: wrong answer"
    BreaksWhenMoved "peeked_instruction: wrong answer"
    TokenBreaksWhenMoved "peeked_instruction: wrong answer"
    CopyStartsAgain "copy: wrong pc"
    CopiesShareThePc "swap: wrong pc"
    PanicsAtTheEnd "panic"
}

/// A fetcher written from the contract, right but for one flaw.
struct Plain<'a> {
    trial: &'a Trial<'a, Rv32>,
    flaw: Option<Flaw>,
    pc: std::rc::Rc<Cell<u64>>,
    /// Whether `Continue` has been given since the last instruction.
    refilled: bool,
    peeked_at: usize,
}

struct Token {
    instruction: Rv32,
    first_read_at: Cell<Option<usize>>,
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

impl Plain<'_> {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn answer(&self, target: u64) -> MoveResult {
        if self.trial.rules.return_trap == Some(target) && !self.has(Flaw::RunsIntoTheTrap) {
            return Ok(Break(()));
        }
        self.admit(target).map(Continue)
    }

    fn admit(&self, target: u64) -> Result<(), FetchError> {
        if target % 2 == 1 && !self.has(Flaw::IgnoresAlignment) {
            Err(FetchError::Misaligned(target))
        } else if self.trial.code.code(target).is_empty() && !self.has(Flaw::IgnoresBounds) {
            Err(FetchError::NotFetchable(target))
        } else {
            Ok(())
        }
    }
}

impl Clone for Plain<'_> {
    fn clone(&self) -> Self {
        let pc = match self.flaw {
            Some(Flaw::CopiesShareThePc) => self.pc.clone(),
            Some(Flaw::CopyStartsAgain) => Cell::new(self.trial.start).into(),
            _ => Cell::new(self.pc.get()).into(),
        };
        Self { pc, ..*self }
    }
}

impl ProgramCounter<Code> for Plain<'_> {
    fn get_pc(&self) -> u64 {
        let creep = self.has(Flaw::MovesOnSharedRead) && self.peeked_at != 0;
        self.pc.replace(self.pc.get() + 2 * u64::from(creep))
    }

    fn set_pc(&mut self, _: &Code, target: u64) -> MoveResult {
        if self.has(Flaw::RecoversAnywhere) && target == self.pc.get() {
            return Ok(Continue(()));
        }
        let answer = self.answer(target);
        if answer == Ok(Continue(())) || self.has(Flaw::MovesOnRefusal) {
            self.pc.set(target);
        }
        answer
    }

    fn try_set_pc_relative(&mut self, _: &Code, size: u8, offset: i32) -> bool {
        let size = if self.has(Flaw::CountsFromTheNextInstruction) { 0 } else { size };
        let target =
            (self.pc.get() as u32).wrapping_sub(size.into()).wrapping_add_signed(offset).into();
        let stored = match self.answer(target) {
            Ok(Continue(())) => offset >= 0 || !self.has(Flaw::TriesFalseBackwards),
            Ok(Break(())) => self.has(Flaw::TriesTrueAtTheTrap),
            Err(_) => false,
        };
        if stored || !self.has(Flaw::TriesWithoutStoring) {
            self.pc.set(target);
        }
        stored
    }

    fn failed_branch(&mut self, code: &Code) -> MoveResult {
        let (target, answer) = (self.pc.get(), self.answer(self.pc.get()));
        if self.has(Flaw::ClampsBelowTheBase) {
            self.pc.set(target.max(code.base));
        }
        if self.has(Flaw::FailsAlwaysAlike) {
            Err(FetchError::NotFetchable(target))
        } else {
            answer
        }
    }
}

// SAFETY: it breaks the promises on purpose, but holds no unsafe code that could suffer.
unsafe impl InstructionFetcher<Rv32, Code> for Plain<'_> {
    type Peeked = Token;

    unsafe fn peek_instruction(&mut self, code: &Code) -> Fetched<Token> {
        self.refilled = !self.refilled;
        if self.refilled || self.has(Flaw::ContinuesForever) {
            return Fetched::Continue;
        }
        let pc = self.pc.get();
        let mut bytes =
            code.from(if self.has(Flaw::MissesHalfwordSlots) { pc & !2 } else { pc }).to_vec();
        assert!(!bytes.is_empty() || !self.has(Flaw::PanicsAtTheEnd));
        if self.has(Flaw::PadsCutOffCode) {
            bytes.extend([0; 4]);
        }
        let Some(instruction) = Rv32::decode(self.trial.rules.isa, &bytes) else {
            return Fetched::Err(FetchError::NotFetchable(
                (pc + bytes.len() as u64) & Rv32::ADDRESS_MASK,
            ));
        };
        self.pc.set(pc + if self.has(Flaw::PeekAdvances) { instruction.size().into() } else { 0 });
        self.peeked_at = address(self);
        Got(Token { instruction, first_read_at: None.into() })
    }

    unsafe fn peeked_instruction<'a>(&'a self, token: &'a Token) -> &'a Rv32 {
        let before = token.first_read_at.replace(Some(address(token)));
        let lost = match self.flaw {
            Some(Flaw::TokenWorksOnce) => before.is_some(),
            Some(Flaw::BreaksWhenMoved) => self.peeked_at != address(self),
            Some(Flaw::TokenBreaksWhenMoved) => {
                before.is_some_and(|before| before != address(token))
            }
            _ => false,
        };
        if lost { &Rv32::SENTINEL } else { &token.instruction }
    }

    unsafe fn advance(&mut self, size: u8) {
        let next = self.pc.get() + if self.has(Flaw::AdvancesByFour) { 4 } else { size.into() };
        self.pc.set(if self.has(Flaw::ForgetsToWrap) { next } else { next & Rv32::ADDRESS_MASK });
    }

    unsafe fn fetch_instruction(&mut self, code: &Code) -> Fetched<Rv32> {
        // SAFETY: see the impl.
        unsafe {
            match self.peek_instruction(code) {
                Got(Token { instruction, .. }) => {
                    self.advance(if self.has(Flaw::FetchStays) { 0 } else { instruction.size() });
                    Got(instruction)
                }
                Fetched::Err(error) => Fetched::Err(error),
                _ => Fetched::Continue,
            }
        }
    }
}

fn drive(trial: &Trial<Rv32>, flaw: impl Into<Option<Flaw>>) -> Result<(), Breach> {
    let flaw = flaw.into();
    let start = if flaw == Some(Flaw::StartsElsewhere) { trial.code.base } else { trial.start };
    let fetcher = Plain { trial, flaw, pc: Cell::new(start).into(), refilled: false, peeked_at: 0 };
    // SAFETY: the fetcher is new.
    unsafe { trial.drive(fetcher.admit(start).and(Ok(fetcher))) }
}

fn check(run: fn(&Trial<Rv32>) -> Result<(), Breach>) -> FetcherCheck {
    FetcherCheck::default().with(Isa::RV32GC, vec![Subject { name: "wrong", run }])
}

#[test]
fn a_right_fetcher_that_refills_passes() {
    run(check(|trial| drive(trial, None)), 10_000).assert_clean();
}

#[test]
fn a_wrong_fetcher_is_caught_for_each_rule() {
    for (subject, title) in FLAWS {
        let rare = title.contains("advance: wrong pc");
        let summary = run(check(subject.run), if rare { 2000 } else { 300 });
        let finding = finding(&summary, &format!("wrong: {title}"));
        assert!(finding.instructions <= 4, "{}", finding.text);
        // The saved case fails the wrong fetcher again, and passes ours.
        let (stock, case) =
            FetcherCheck::load(&document(&finding.text), &Options::default()).unwrap();
        assert_eq!(
            check(subject.run).replay(&case).unwrap().divergence().unwrap().title,
            finding.title
        );
        assert_eq!(stock.replay(&case).unwrap().divergence(), None);
    }
}

flaws! {
    Lapse LAPSES dispatch:
    FetchesAfterARefusal "fetches when it is not allowed"
    FetchesPastAJump "fetches when it is not allowed"
    SkipsAnAdvance "peeks and advances do not pair up"
    AdvancesTwice "advances without a peek"
    AdvancesByFour "advances by a wrong size"
    KeepsAToken "uses a token after the pc has moved"
    JumpsEarly "jumps before it advances"
    JumpsByFour "jumps with a wrong size"
    FailsUnasked "calls failed_branch without a refusal"
    DropsAnInstruction "wrong end"
}

fn dispatch(trial: &Trial<Rv32>, lapse: Lapse) -> Result<(), Breach> {
    // SAFETY: the fetcher is new, and its wrapper absorbs every forbidden call.
    unsafe {
        trial.dispatch(
            |memory| Lazy::new(&trial.rules, memory, trial.start),
            |state, fetcher, limit| lapse_then_run(lapse, state, fetcher, limit),
        )
    }
}

/// Mistreats a copy of the fetcher, and then runs as it should.
unsafe fn lapse_then_run(
    lapse: Lapse,
    state: &mut State<Hart>,
    fetcher: Checked<Rv32, Lazy<Rv32>>,
    limit: u64,
) -> Exit {
    let (mut copy, memory): (_, &Memory) = (fetcher, &state.memory);
    // SAFETY: the wrapper absorbs every forbidden call.
    unsafe {
        if let Got(token) = copy.peek_instruction(memory) {
            let size = InstructionFetcher::<_, Memory>::peeked_instruction(&copy, &token).size();
            match lapse {
                Lapse::SkipsAnAdvance => {}
                Lapse::JumpsEarly => _ = copy.set_pc(memory, 0),
                Lapse::AdvancesByFour => InstructionFetcher::<_, Memory>::advance(&mut copy, 4),
                _ => InstructionFetcher::<_, Memory>::advance(&mut copy, size),
            }
            match lapse {
                Lapse::FetchesAfterARefusal if !copy.try_set_pc_relative(memory, size, 1) => {
                    _ = copy.fetch_instruction(memory)
                }
                Lapse::FetchesPastAJump => _ = copy.fetch_instruction(memory),
                Lapse::AdvancesTwice => InstructionFetcher::<_, Memory>::advance(&mut copy, size),
                Lapse::KeepsAToken => {
                    _ = InstructionFetcher::<_, Memory>::peeked_instruction(&copy, &token)
                }
                Lapse::JumpsByFour => _ = copy.try_set_pc_relative(memory, 4, 0),
                Lapse::FailsUnasked => _ = copy.failed_branch(memory),
                _ => {}
            }
        }
        run_match(state, if lapse == Lapse::DropsAnInstruction { copy } else { fetcher }, limit)
    }
}

#[test]
fn a_wrong_dispatcher_is_caught_for_each_promise() {
    for (subject, title) in LAPSES {
        finding(&run(check(subject.run), 100), &format!("wrong: {title}"));
    }
}

#[test]
fn a_case_file_is_held_to_its_stored_results() {
    let text = |base: &str, call: &str| {
        let header = "format = 1\ncheck = 'fetcher'\nisa = 'rv32gc'\ncode = '0100'\npage_size = 1";
        document(&format!("{header}\nbase = '{base}'\nstart = '0x10'\ncalls = ['{call}']"))
    };
    let replay = |base, call| {
        let (check, case) = FetcherCheck::load(&text(base, call), &Options::default())?;
        Ok::<_, dissent::Error>(check.replay(&case)?.divergence().is_some())
    };
    assert!(!replay("0x10", "fetch_instruction => 2 bytes, pc 0x12").unwrap());
    assert!(replay("0x10", "fetch_instruction => 2 bytes, pc 0x14").unwrap());
    assert!(replay("0x10", "advance => done, pc 0x12").unwrap());
    for (base, call, cause) in [
        ("0x11", "move => done", "must be aligned"),
        ("0x100000000", "move => done", "within the address space"),
        ("ten", "move => done", "expected an address"),
        ("0x10", "leap 3 => done", "expected `CALL => RESULT`"),
    ] {
        let error = replay(base, call).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("some.case"), "{error}");
    }
}

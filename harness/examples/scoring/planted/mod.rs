//! An RV64GC emulator into which mistakes are planted, and the mistakes.
//!
//! It steps our reference engine, and lets each mistake change an instruction before it runs, or
//! its effects afterwards. It is both a [`Subject`] and a command that runs an ELF.

mod floats;
mod integers;
mod narrow;
mod optimiser;

use std::io::{BufWriter, Write};
use std::path::Path;

use dissent::checks::exec::{Program, State};
use dissent::subjects::{End, Subject};
use dissent_core::guest::Cause;
use dissent_core::guest::riscv::{Inst, Isa, Meaning, NAN_BOX, Op, Reg, Rv64, Syntax};
use dissent_core::interp::{Engine, Machine, Stop};
use dissent_core::linux::{Executable, Launch, Process};
use dissent_core::memory::Permissions;
use rustc_hash::FxHashMap;

/// What it takes to show a mistake.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Operands,
    Sequence,
    Placement,
    Heat,
}

/// When a mistake acts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// It may replace `now.inst`.
    Before,
    /// It may change what the instruction did.
    After,
}

#[derive(Debug)]
pub struct Mistake {
    pub name: &'static str,
    pub needs: Needs,
    when: When,
    act: fn(&mut Emulator),
}

/// One mistake an entry: its name, what it needs, when it acts, and what it does.
macro_rules! mistakes {
    ($e:ident; $($name:ident $needs:ident $when:ident $body:block)*) => {
        pub const MISTAKES: &[super::Mistake] = &[$(super::Mistake {
            name: stringify!($name),
            needs: super::Needs::$needs,
            when: super::When::$when,
            act: |$e| $body,
        }),*];
    };
}
use mistakes;

pub fn all() -> impl Iterator<Item = &'static Mistake> {
    [integers::MISTAKES, floats::MISTAKES, optimiser::MISTAKES, narrow::MISTAKES]
        .into_iter()
        .flatten()
}

/// This one shows only where a platform has traps, so it is not scored.
const SKIPPED_TRAP: Mistake = Mistake {
    name: "ebreak_is_skipped",
    needs: Needs::Operands,
    when: When::Before,
    act: |e| match e.now.inst.op {
        Op::Ebreak => e.now.inst.op = Op::Addi,
        Op::CEbreak => e.now.inst.op = Op::CNop,
        _ => {}
    },
};

/// The mistakes in a list of names with commas between them. `none` is a correct emulator.
pub fn named(names: &str) -> Vec<&'static Mistake> {
    let find = |name| all().chain([&SKIPPED_TRAP]).find(|mistake| mistake.name == name);
    let names = names.split(',').filter(|&name| name != "none");
    names.map(|name| find(name).expect("a mistake's name")).collect()
}

/// An instruction, with what it found.
#[derive(Debug, Clone, Copy)]
struct Executed {
    pc: u64,
    inst: Inst,
    /// The integer registers rs1 and rs2.
    a: u64,
    b: u64,
    /// The floating-point registers rs1, rs2 and rs3.
    f: [u64; 3],
    fcsr: u8,
    /// The integer register rd, before and after.
    old: u64,
    result: u64,
    /// The address and size of its access, and what was there.
    address: u64,
    size: u8,
    memory: u64,
}

impl Executed {
    const NOTHING: Self = Self {
        pc: 0,
        inst: Inst::blank(Op::Ecall),
        a: 0,
        b: 0,
        f: [0; 3],
        fcsr: 0,
        old: 0,
        result: 0,
        address: 0,
        size: 0,
        memory: 0,
    };

    fn end(&self) -> u64 {
        self.pc + u64::from(self.inst.size())
    }

    fn is(&self, op: Op) -> bool {
        self.inst.op == op
    }

    fn loads(&self) -> bool {
        matches!(self.inst.meaning(), Meaning::Load(_) | Meaning::LoadUnsigned(_))
    }

    fn stores(&self) -> bool {
        matches!(self.inst.meaning(), Meaning::Store(_))
    }

    fn branches(&self) -> bool {
        matches!(self.inst.meaning(), Meaning::Branch(_))
    }

    fn ends_block(&self) -> bool {
        use Meaning::{Jump, JumpRegister, Raise};
        self.branches() || matches!(self.inst.meaning(), Jump | JumpRegister | Raise(_))
    }

    fn writes(&self, reg: Reg) -> bool {
        let first = self.inst.op.row().operands.first();
        reg != Reg::Zero && self.inst.rd == reg && first.is_some_and(|rd| rd.is_x())
    }

    /// The rounding mode in effect, if the instruction has one.
    fn mode(&self) -> Option<u8> {
        let (_, field) = self.inst.operands().find(|(o, _)| o.syntax == Syntax::Rounding)?;
        Some(if field == 7 { self.fcsr >> 5 } else { field as u8 })
    }

    fn single(&self, index: usize) -> f32 {
        if self.f[index] < NAN_BOX { f32::NAN } else { f32::from_bits(self.f[index] as u32) }
    }

    fn double(&self, index: usize) -> f64 {
        f64::from_bits(self.f[index])
    }
}

pub struct Emulator {
    machine: Machine<Rv64>,
    mistakes: Vec<&'static Mistake>,
    now: Executed,
    /// The instructions since the last jump or branch, which a translator would see together.
    block: Vec<Executed>,
    /// How often the current instruction has run before.
    heat: u32,
    counts: FxHashMap<u64, u32>,
    /// Whatever a mistake wants to remember.
    notes: FxHashMap<u64, u64>,
    hung: bool,
}

impl Emulator {
    pub fn new(mistakes: Vec<&'static Mistake>) -> Self {
        Self {
            machine: Machine::new(Isa::RV64GC, Engine::Match),
            mistakes,
            now: Executed::NOTHING,
            block: Vec::new(),
            heat: 0,
            counts: FxHashMap::default(),
            notes: FxHashMap::default(),
            hung: false,
        }
    }

    fn x(&self, reg: Reg) -> u64 {
        self.machine.hart().x(reg)
    }

    fn set_x(&mut self, reg: Reg, value: u64) {
        self.machine.hart_mut().set_x(reg, value);
    }

    /// Replaces the integer result.
    fn set(&mut self, value: u64) {
        self.set_x(self.now.inst.rd, value);
    }

    fn float_result(&self) -> u64 {
        self.machine.hart().f(self.now.inst.rd)
    }

    fn set_float(&mut self, bits: u64) {
        self.machine.hart_mut().set_f(self.now.inst.rd, bits);
    }

    fn set_single(&mut self, value: f32) {
        self.set_float(NAN_BOX | u64::from(value.to_bits()));
    }

    fn fcsr(&self) -> u8 {
        self.machine.hart().fcsr()
    }

    fn set_fcsr(&mut self, fcsr: u8) {
        self.machine.hart_mut().set_fcsr(fcsr);
    }

    fn go_to(&mut self, pc: u64) {
        self.machine.set_pc(pc);
    }

    fn taken(&self) -> bool {
        self.machine.pc() != self.now.end()
    }

    /// Sends the current branch the given way.
    fn take(&mut self, taken: bool) {
        let target = self.now.pc.wrapping_add(self.now.inst.imm as u64);
        self.go_to(if taken { target } else { self.now.end() });
    }

    fn peek(&self, address: u64, size: u8) -> u64 {
        let mut bytes = [0; 8];
        self.machine.memory().read(address, &mut bytes[..size.into()]).ok();
        u64::from_le_bytes(bytes)
    }

    fn poke(&mut self, address: u64, size: u8, value: u64) {
        self.machine.memory_mut().write(address, &value.to_le_bytes()[..size.into()]).ok();
    }

    /// Replaces what the current access left in memory.
    fn leave(&mut self, value: u64) {
        self.poke(self.now.address, self.now.size, value);
    }

    /// The instruction `distance` places back in the block.
    fn back(&self, distance: usize) -> Executed {
        self.block.len().checked_sub(distance).map_or(Executed::NOTHING, |index| self.block[index])
    }

    /// The latest instruction in the block, among the last sixteen, that `wanted` accepts.
    fn latest(&self, wanted: impl Fn(&Executed) -> bool) -> Option<Executed> {
        self.block.iter().rev().take(16).copied().find(wanted)
    }

    /// What this instruction noted when it first ran.
    fn first(&mut self, value: u64) -> u64 {
        *self.notes.entry(self.now.pc).or_insert(value)
    }

    fn decode(&self, word: u64) -> Inst {
        Inst::decode(Isa::RV64GC, &word.to_le_bytes()).expect("eight bytes hold any instruction")
    }

    fn act(&mut self, when: When) {
        for index in 0..self.mistakes.len() {
            let mistake = self.mistakes[index];
            if mistake.when == when {
                (mistake.act)(self);
            }
        }
    }

    fn observe(&self, pc: u64, inst: Inst) -> Executed {
        let (hart, size) = (self.machine.hart(), inst.meaning().access_size().unwrap_or(0));
        let has_offset = inst.op.row().operands.iter().any(|o| o.syntax == Syntax::Offset);
        let address = hart.x(inst.rs1).wrapping_add(if has_offset { inst.imm as u64 } else { 0 });
        Executed {
            pc,
            inst,
            a: hart.x(inst.rs1),
            b: hart.x(inst.rs2),
            f: [inst.rs1, inst.rs2, inst.rs3()].map(|reg| hart.f(reg)),
            fcsr: hart.fcsr(),
            old: hart.x(inst.rd),
            result: 0,
            address,
            size,
            memory: if size == 0 { 0 } else { self.peek(address, size) },
        }
    }

    /// Runs one instruction, and gives the cause if it traps.
    fn step(&mut self) -> Option<Cause> {
        let pc = self.machine.pc();
        let word = self.peek(pc, 4);
        let inst = self.decode(word);
        let count = self.counts.entry(pc).or_default();
        self.heat = std::mem::replace(count, *count + 1);
        self.now = self.observe(pc, inst);
        self.act(When::Before);
        let replaced = self.now.inst != inst;
        if replaced {
            self.poke(pc, self.now.inst.size(), self.now.inst.encode().into());
        }
        let stop = self.machine.run(1);
        if replaced {
            self.poke(pc, 4, word);
        }
        if let Stop::Trap(trap) = stop {
            self.block.clear();
            return Some(trap.cause);
        }
        self.now.result = self.x(self.now.inst.rd);
        self.act(When::After);
        if self.now.ends_block() || self.now.is(Op::FenceI) {
            self.block.clear();
        } else {
            self.block.push(self.now);
        }
        None
    }

    /// Runs a static Linux program that calls only `write` and `exit`, and exits as it does. The
    /// output is buffered, so a crash loses some.
    pub fn run_elf(mut self, path: &Path) -> ! {
        let bytes = std::fs::read(path).expect("a readable file");
        let executable = Executable::parse(&bytes).expect("an executable");
        let mut output = BufWriter::new(std::io::stdout());
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        Process::load(&mut self.machine, &executable, Launch::default()).expect("room to load it");
        loop {
            match self.step() {
                None if self.hung => std::thread::park(),
                None => {}
                Some(Cause::SystemCall) if self.x(Reg::A7) == 64 => {
                    let mut text = vec![0; self.x(Reg::A2) as u16 as usize];
                    self.machine.memory().read(self.x(Reg::A1), &mut text).expect("a buffer");
                    output.write_all(&text).expect("an open pipe");
                    self.set_x(Reg::A0, text.len() as u64);
                    self.machine.skip_instruction(4);
                }
                Some(Cause::SystemCall) if self.x(Reg::A7) == 93 => {
                    output.flush().expect("an open pipe");
                    std::process::exit(self.x(Reg::A0) as i32);
                }
                Some(cause) => panic!("{cause} at {:#x}", self.machine.pc()),
            }
        }
    }
}

impl Subject for Emulator {
    fn load(&mut self, program: &Program) {
        self.counts.clear();
        self.notes.clear();
        let memory = self.machine.memory_mut();
        memory.map(program.layout.code_area(), Permissions::all()).expect("room for code");
        for area in program.layout.data_areas() {
            memory.map(area, Permissions::WRITE).expect("room for data");
        }
        for (address, bytes) in program.segments() {
            memory.write(address, &bytes).expect("mapped code");
        }
    }

    fn run(&mut self, program: &Program, state: &mut State) -> End {
        let windows = program.layout.windows();
        self.machine.hart_mut().reset(&state.x, &state.f, state.fcsr);
        for (address, bytes) in windows.iter().zip(&state.data) {
            self.machine.memory_mut().write(*address, bytes).expect("mapped data");
        }
        self.go_to(program.entry);
        let cause = (0..Program::MAX_STEPS).find_map(|_| self.step());
        let hart = self.machine.hart();
        (state.x, state.f, state.fcsr) = (*hart.x_registers(), *hart.f_registers(), hart.fcsr());
        for (address, bytes) in windows.iter().zip(&mut state.data) {
            self.machine.memory().read(*address, bytes).expect("mapped data");
        }
        match cause.filter(|_| !std::mem::take(&mut self.hung)) {
            Some(Cause::SystemCall) => End::Exit(self.machine.pc()),
            Some(cause) => End::Trap(self.machine.pc(), cause),
            None => End::OutOfSteps,
        }
    }
}

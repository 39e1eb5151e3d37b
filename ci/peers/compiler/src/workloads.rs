//! The functions that both compilers get. Each takes some memory and a count, and returns a digest.

use anyhow::{Context, Result};
use dissent_core::ir::BinaryOp::*;
use dissent_core::ir::{
    self, Block, Builder, ConvertOp, Edge, Function, IntPredicate, Signature, Type, Value,
};
use fastrand::Rng;

pub struct Workload {
    pub name: String,
    pub function: Function,
    /// The count that makes it run for some milliseconds.
    pub count: u64,
}

const KERNELS: [(&str, u64); 8] = [
    (include_str!("../kernels/checksum.ir"), 1 << 20),
    (include_str!("../kernels/collatz.ir"), 50_000),
    (include_str!("../kernels/fibonacci.ir"), 31),
    (include_str!("../kernels/gcd.ir"), 100_000),
    (include_str!("../kernels/mandelbrot.ir"), 20_000),
    (include_str!("../kernels/matrix.ir"), 200),
    (include_str!("../kernels/sieve.ir"), 1 << 20),
    (include_str!("../kernels/sort.ir"), 8000),
];

/// A function of about a given number of instructions.
pub type Shape = fn(usize) -> Function;

pub const SHAPES: [(&str, Shape); 3] = [("region", region), ("rounds", rounds), ("loops", loops)];

pub fn all() -> Result<Vec<Workload>> {
    let mut all = Vec::new();
    for (text, count) in KERNELS {
        let declaration = ir::parse(text)?.declarations.remove(0);
        all.push(Workload {
            name: declaration.name,
            function: declaration.body.context("no body")?,
            count,
        });
    }
    for (name, shape) in SHAPES {
        for size in [300, 3000] {
            all.push(Workload {
                name: format!("{name} {size}"),
                function: shape(size),
                count: 20_000_000 / size as u64,
            });
        }
    }
    Ok(all)
}

/// Runs `body` `count` times over `registers` values, which start from memory and end in the digest.
fn repeated(
    registers: usize,
    body: impl FnOnce(&mut Builder, Value, &mut [Value], &mut Rng),
) -> Function {
    let mut b = Builder::new(Signature::new(&[Type::Ptr, Type::I64], &[Type::I64]));
    let (memory, count) = (b.param(Block::ENTRY, 0), b.param(Block::ENTRY, 1));
    let start = Vec::from_iter(
        (0..registers as i32).map(|at| b.load(Type::I64, memory, 8 * at)).chain([count]),
    );
    let header = b.block(&vec![Type::I64; registers + 1]);
    b.jump(header, &start);
    let mut state = b.switch_to(header).to_vec();
    body(&mut b, memory, &mut state[..registers], &mut Rng::with_seed(1));
    state[registers] = b.binary_imm(Sub, state[registers], 1);
    let exit = b.block(&[]);
    b.branch(state[registers], Edge::new(header, &state), exit);
    b.switch_to(exit);
    let digest = state[1..].iter().fold(state[0], |digest, &value| b.binary(Xor, digest, value));
    b.ret(&[digest]);
    b.finish()
}

/// An address among the first 4 KiB of `memory`.
fn address(b: &mut Builder, memory: Value, value: Value) -> Value {
    let offset = b.binary_imm(And, value, 0xff8);
    b.binary(Add, memory, offset)
}

/// One instruction of a made-up guest.
fn guest_instruction(b: &mut Builder, memory: Value, state: &mut [Value], rng: &mut Rng) {
    let [to, x, y] = [(); 3].map(|()| rng.usize(..state.len()));
    let (old, x, y) = (state[to], state[x], state[y]);
    state[to] = match rng.u8(..12) {
        0..3 => b.binary([Add, Sub, Xor][rng.usize(..3)], old, x),
        3..5 => b.binary_imm(Add, old, rng.i64(-2048..2048) as u64),
        5 => b.binary_imm(Rotl, old, rng.u64(1..64)),
        6 => {
            let sum = b.binary(Add, x, y);
            let low = b.convert(ConvertOp::Trunc, Type::I32, sum);
            b.convert(ConvertOp::Sext, Type::I64, low)
        }
        7 => {
            let product = b.binary(Mul, x, y);
            b.binary(Add, old, product)
        }
        8..10 => {
            let pointer = address(b, memory, x);
            let loaded = b.load(Type::I64, pointer, rng.i32(0..64) * 8);
            b.binary(Add, old, loaded)
        }
        _ => {
            let pointer = address(b, memory, x);
            b.store(y, pointer, rng.i32(0..64) * 8);
            old
        }
    };
}

/// What a guest translator makes: short blocks, with side exits that write registers back.
fn region(size: usize) -> Function {
    repeated(12, |b, memory, state, rng| {
        while b.function.insts().count() < size {
            (0..rng.usize(4..12)).for_each(|_| guest_instruction(b, memory, state, rng));
            let leaves =
                b.icmp_imm(IntPredicate::Eq, state[rng.usize(..state.len())], rng.u64(..1 << 30));
            let exit = b.cold_block(&[]);
            b.exit_if(leaves, exit);
            let rest = std::mem::replace(&mut b.current, exit);
            for at in (0..state.len()).filter(|_| rng.u8(..3) == 0) {
                b.store(state[at], memory, 8 * at as i32);
            }
            let code = b.constant(Type::I64, exit.0.into());
            b.ret(&[code]);
            b.switch_to(rest);
        }
    })
}

/// One long block, with more values than registers, as an unrolled cipher has.
fn rounds(size: usize) -> Function {
    repeated(16, |b, _, state, rng| {
        for _ in 0..size / 3 {
            let at = rng.usize(..16);
            let [x, y, z] =
                [0, 1 + rng.usize(..5), 6 + rng.usize(..10)].map(|step| (at + step) % 16);
            state[x] = b.binary(Add, state[x], state[y]);
            let mixed = b.binary(Xor, state[z], state[x]);
            state[z] = b.binary_imm(Rotl, mixed, rng.u64(1..64));
        }
    })
}

/// Short loops and diamonds, one after another.
fn loops(size: usize) -> Function {
    repeated(8, |b, memory, state, rng| {
        while b.function.insts().count() < size {
            let (first, changed) = (rng.usize(..6), [Type::I64; 3]);
            let part = &mut state[first..first + 3];
            if rng.bool() {
                let (body, two) = (b.block(&[Type::I64; 4]), b.constant(Type::I64, 2));
                b.jump(body, &[part[0], part[1], part[2], two]);
                let mut inner = b.switch_to(body);
                (0..6).for_each(|_| guest_instruction(b, memory, &mut inner[..3], rng));
                inner[3] = b.binary_imm(Sub, inner[3], 1);
                b.exit_if(inner[3], Edge::new(body, &inner));
                part.copy_from_slice(&inner[..3]);
            } else {
                let (arm, join) = (b.block(&[]), b.block(&changed));
                let taken = b.icmp_imm(IntPredicate::Ugt, part[0], 1 << 20);
                b.branch(taken, arm, Edge::new(join, part));
                b.switch_to(arm);
                (0..6).for_each(|_| guest_instruction(b, memory, part, rng));
                b.jump(join, part);
                part.copy_from_slice(&b.switch_to(join));
            }
        }
    })
}

//! Code in executable memory.

use dissent_core::codegen::{Compiler, Options};
use dissent_core::ir::eval::integer;
use dissent_core::ir::{BinaryOp, Block, Builder, Module, Signature, Symbol, Type};
use dissent_core::sys::CodeMemory;
use dissent_core::target::Target;

use crate::module;

extern "C" fn triple(x: u64) -> u64 {
    3 * x
}

/// Loads `module`, whose functions all take and give one integer. They live as long as `memory`.
fn load(module: &Module, memory: &mut CodeMemory) -> impl Fn(Symbol, u64) -> u64 + use<> {
    let unit = Compiler::new(Target::host().unwrap(), Options::host())
        .unwrap()
        .compile_module(module)
        .unwrap();
    let image =
        unit.load(memory, |name| (name == "triple").then_some(triple as *const () as u64)).unwrap();
    // SAFETY: the functions have this signature, and every test keeps `memory` to its end.
    move |symbol, x| unsafe {
        std::mem::transmute::<u64, extern "C" fn(u64) -> u64>(image.address(symbol).unwrap())(x)
    }
}

#[test]
fn loaded_code_calls_rust_and_is_never_writable() {
    let module = module(
        "extern @triple(i64) -> i64
        func @ninefold(%x: i64) -> i64 {\nentry:\n%y = call @triple(%x)\n%f = addr @triple\ntailcall %f(%y)\n}",
    );
    let mut memory = CodeMemory::new(1 << 16).unwrap();
    let start = memory.next_address();
    let (first, second) = (load(&module, &mut memory), load(&module, &mut memory));
    assert_eq!((first(Symbol(1), 5), second(Symbol(1), 7)), (45, 63));

    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let holds_it = |line: &&str| {
        let bounds = Vec::from_iter(
            line.split(['-', ' ']).take(2).map(|bound| u64::from_str_radix(bound, 16).unwrap()),
        );
        (bounds[0]..bounds[1]).contains(&start)
    };
    assert!(maps.lines().find(holds_it).unwrap().contains(" r-xp "));
    assert!(memory.append(&[0; 1 << 16]).is_err());
    memory.clear();
    assert_eq!(memory.next_address(), start);
}

#[test]
fn division_by_constants_is_exact() {
    let mut rng = fastrand::Rng::with_seed(1);
    for ty in [Type::I8, Type::I16, Type::I32, Type::I64] {
        let near_powers = (0..ty.bits())
            .flat_map(|bit| [0, 1, u64::MAX].map(|step| (1u64 << bit).wrapping_add(step)));
        let random = Vec::from_iter((0..100).map(|_| rng.u64(..) >> rng.u32(..64)));
        let divisors = (2..130)
            .chain(near_powers)
            .chain(random)
            .flat_map(|d| [d, d.wrapping_neg()])
            .map(|d| d & ty.mask());
        let operators = [BinaryOp::Udiv, BinaryOp::Urem, BinaryOp::Sdiv, BinaryOp::Srem];
        let cases = Vec::from_iter(divisors.flat_map(|divisor| operators.map(|op| (op, divisor))));
        let mut module = Module::default();
        for (index, &(op, divisor)) in cases.iter().enumerate() {
            let mut b = Builder::new(Signature::new(&[ty], &[ty]));
            let result = b.binary_imm(op, b.param(Block::ENTRY, 0), divisor);
            b.ret(&[result]);
            let symbol = module.declare(format!("f{index}"), b.function.signature.clone());
            module.define(symbol, b.finish());
        }
        let mut memory = CodeMemory::new(1 << 20).unwrap();
        let call = load(&module, &mut memory);
        for (symbol, (op, divisor)) in (0..).map(Symbol).zip(cases) {
            // A reciprocal that is slightly off shows first beside the largest multiples.
            let magnitudes = [divisor.max(1), ty.signed(divisor).unsigned_abs().max(1)];
            let multiples = magnitudes
                .into_iter()
                .flat_map(|by| [ty.mask(), ty.sign(), by].map(|limit| limit / by * by));
            let edges = multiples.chain([0, ty.sign()]).flat_map(|x| [x, x.wrapping_neg()]);
            for x in edges.flat_map(|x| [x.wrapping_sub(1), x, x.wrapping_add(1)]).chain(0..256) {
                if let Ok(expected) = integer::binary(op, ty, x & ty.mask(), divisor) {
                    assert_eq!(
                        call(symbol, x) & ty.mask(),
                        expected,
                        "{op} {ty} {x:#x}, {divisor:#x}"
                    );
                }
            }
        }
    }
}

//! Judges another project's assembler, dynasmrt, on moves and additions of 64 bits.
//!
//! `cargo run --release --example dynasm`

use dissent::campaign::{Campaign, Lane, Limit};
use dissent::checks::encoder::{Answer, Assembler, Encoder};
use dissent_core::target::Width::W64;
use dissent_core::target::x64::{Addr, Base, Instruction, Mnemonic, Value, X64};
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, VecAssembler, dynasm};

struct Dynasm;

impl Assembler<X64> for Dynasm {
    fn name(&self) -> &str {
        "dynasmrt"
    }

    #[allow(clippy::useless_conversion, reason = "the macro converts every register")]
    fn assemble(&self, instruction: &Instruction) -> Answer {
        use Mnemonic::{Add, Mov};
        use Value::{Mem, Reg};
        let mut code = VecAssembler::<X64Relocation>::new(0);
        match (instruction.mnemonic, instruction.operands) {
            (Add, [Reg(from @ ..16, W64), Reg(to @ ..16, W64), _]) => {
                dynasm!(code; .arch x64; add Rq(to), Rq(from))
            }
            (Mov, [Reg(from @ ..16, W64), Reg(to @ ..16, W64), _]) => {
                dynasm!(code; .arch x64; mov Rq(to), Rq(from))
            }
            (
                Mov,
                [Mem(Addr { base: Base::Reg(base @ ..16), index, disp }), Reg(to @ ..16, W64), _],
            ) => match index {
                None => dynasm!(code; .arch x64; mov Rq(to), [Rq(base) + disp]),
                Some((index @ ..16, 8)) => {
                    dynasm!(code; .arch x64; mov Rq(to), [Rq(base) + Rq(index) * 8 + disp])
                }
                Some(_) => return Answer::Unsupported,
            },
            _ => return Answer::Unsupported,
        }
        code.finalize().map_or(Answer::Refused, Answer::Bytes)
    }
}

fn main() -> dissent::Result<()> {
    let sweep = Lane::new(Encoder::of(Dynasm).sweeping());
    let summary = Campaign::new(Limit::Cases(u64::MAX)).run(&[sweep], &())?;
    summary.findings.iter().for_each(|finding| println!("{finding}"));
    summary.checks[0]
        .tally
        .counters
        .iter()
        .for_each(|(counter, count)| println!("{count} {counter}"));
    Ok(())
}

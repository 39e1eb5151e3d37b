//! Which operands have an encoding, from the manuals and without a look at the encoders.

use std::sync::LazyLock;

use dissent_core::target::a64::{self, A64};
use dissent_core::target::x64::{self, X64};
use dissent_core::target::{Target, Width};

use super::{Language, Twist};

impl Language for X64 {
    fn target() -> &'static Target {
        &x64::TARGET
    }

    fn is_legal(&x64::Instruction { mnemonic, width, operands }: &x64::Instruction) -> bool {
        use x64::Mnemonic::*;
        use x64::{Base, Value};
        let immediates = match (mnemonic, width) {
            (Movabs, _) => i64::MIN..=i64::MAX,
            (Rol | Ror | Shl | Shr | Sar, _) => 0..=255,
            (_, Width::W64) => i32::MIN.into()..=i32::MAX.into(),
            _ => -(1 << (width.bits() - 1))..=(1 << width.bits()) - 1,
        };
        let is_wide = width == Width::W64 && !matches!(mnemonic, Set(_));
        let (mut highest, mut needs_rex, mut forbids_rex) = (0, is_wide, false);
        for operand in operands {
            match operand {
                Value::Reg(number, size) => {
                    highest = highest.max(number);
                    needs_rex |= size == Width::W8 && number >= 4;
                }
                Value::Xmm(number) => highest = highest.max(number),
                Value::High(_) => forbids_rex = true,
                Value::Imm(constant) if !immediates.contains(&constant) => return false,
                Value::Mem(x64::Addr { base, index, .. }) => {
                    let (index, scale) = index.unwrap_or((0, 1));
                    if index == 4 || ![1, 2, 4, 8].contains(&scale) {
                        return false;
                    }
                    highest = highest.max(index).max(if let Base::Reg(number) = base {
                        number
                    } else {
                        0
                    });
                }
                _ => {}
            }
        }
        highest < 16 && !(forbids_rex && (needs_rex || highest >= 8))
    }

    fn twisted(instruction: x64::Instruction, twist: Twist) -> Option<x64::Instruction> {
        twist.x64(instruction)
    }

    fn with_high_bytes(mut instruction: x64::Instruction) -> x64::Instruction {
        use x64::Mnemonic::*;
        // A shift's count can only be cl.
        let count = usize::from(matches!(instruction.mnemonic, Rol | Ror | Shl | Shr | Sar));
        for operand in &mut instruction.operands[count..] {
            if let x64::Value::Reg(number @ 0..4, Width::W8) = *operand {
                *operand = x64::Value::High(number);
            }
        }
        instruction
    }
}

/// Every constant of a logical instruction of 64 bits, in ascending order.
pub fn logical_immediates() -> &'static [u64] {
    static ALL: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for period in [2, 4, 8, 16, 32, 64] {
            for ones in 1..period {
                let repeated =
                    (0..64).filter(|bit| bit % period < ones).fold(0u64, |all, bit| all | 1 << bit);
                all.extend((0..period).map(|rotation| repeated.rotate_right(rotation)));
            }
        }
        all.sort_unstable();
        all
    });
    &ALL
}

/// What register 31 means as the operand at `position`.
fn meaning_of_31(instruction: &a64::Instruction, position: usize) -> u8 {
    use a64::Mnemonic::*;
    use a64::{SP, Value, ZR};
    let has_constant = instruction.operands.iter().any(|operand| matches!(operand, Value::Imm(_)));
    let names_sp = |count: usize| {
        instruction.operands[..count].iter().any(|operand| matches!(operand, Value::Reg(SP, _)))
    };
    let is_sp = match instruction.mnemonic {
        Add | Sub | Mov => position < 2 && (has_constant || names_sp(2)),
        Cmp | Cmn => position < 1 && (has_constant || names_sp(1)),
        And | Orr | Eor => position < 1 && has_constant,
        _ => false,
    };
    if is_sp { SP } else { ZR }
}

fn is_legal_address(instruction: &a64::Instruction, addr: a64::Addr) -> bool {
    use a64::Mnemonic::{Ldp, Ldr, Ldrs, Stp, Str};
    use a64::{Addr, SP, Value, ZR};
    let size = if let Ldr(size) | Ldrs(size) | Str(size) = instruction.mnemonic {
        size.bytes() as i32
    } else {
        8
    };
    let [first, second, ..] = instruction.operands;
    let is_pair = matches!(instruction.mnemonic, Ldp | Stp);
    let in_reach = |by: i32| match is_pair {
        true => by % 8 == 0 && (-512..=504).contains(&by),
        false => (-256..=255).contains(&by),
    };
    let transfers =
        |base| [first, second].iter().any(|v| matches!(*v, Value::Reg(n, _) if n == base));
    let is_encodable = match addr {
        Addr::Offset(base, by) => {
            let is_scaled = !is_pair && by % size == 0 && (0..=4095).contains(&(by / size));
            base <= SP && (in_reach(by) || is_scaled)
        }
        Addr::Indexed(base, index, scale) => {
            base <= SP && (index < SP || index == ZR) && [1, size].contains(&scale.into())
        }
        Addr::PreIndexed(base, by) | Addr::PostIndexed(base, by) => {
            in_reach(by) && !transfers(base)
        }
    };
    is_encodable && (instruction.mnemonic != Ldp || first != second)
}

impl Language for A64 {
    fn target() -> &'static Target {
        &a64::TARGET
    }

    fn twisted(instruction: a64::Instruction, twist: Twist) -> Option<a64::Instruction> {
        twist.a64(instruction)
    }

    fn is_legal(instruction: &a64::Instruction) -> bool {
        use a64::Mnemonic::*;
        use a64::{SP, Value};
        let bits = if let Value::Reg(_, width) = instruction.operands[0] {
            width.bits().into()
        } else {
            64
        };
        let operand_is_legal =
            |(position, &operand): (usize, &Value)| match (operand, instruction.mnemonic) {
                (Value::Reg(number, _), _) => {
                    number < 31 || number == meaning_of_31(instruction, position)
                }
                (Value::Float(number, _), _) => number < 32,
                (Value::Imm(constant), Add | Sub | Cmp | Cmn) => {
                    constant & !0xfff == 0 || constant & !0xff_f000 == 0
                }
                (Value::Imm(constant), And | Orr | Eor | Tst) => {
                    let fits = bits == 64
                        || i32::try_from(constant).is_ok()
                        || u32::try_from(constant).is_ok();
                    let pattern = if bits == 64 {
                        constant as u64
                    } else {
                        (constant as u64) << 32 | u64::from(constant as u32)
                    };
                    fits && logical_immediates().binary_search(&pattern).is_ok()
                }
                (Value::Imm(constant), Movz | Movn | Movk | Udf) => {
                    (0..=0xffff).contains(&constant)
                }
                (Value::Lsl(by), _) if meaning_of_31(instruction, 0) == SP => (0..=4).contains(&by),
                (Value::Imm(count) | Value::Lsl(count), _) => (0..bits).contains(&count),
                (Value::Mem(addr), _) => is_legal_address(instruction, addr),
                (Value::Relative(by), mnemonic) => {
                    let (unit, reach) = match mnemonic {
                        Adr => (1, 1 << 20),
                        Adrp => (4096, 1 << 32),
                        B | Bl => (4, 1 << 27),
                        Tbz | Tbnz => (4, 1 << 15),
                        _ => (4, 1 << 20),
                    };
                    by % unit == 0 && (-reach..reach).contains(&i64::from(by))
                }
                _ => true,
            };
        instruction.operands.iter().enumerate().all(operand_is_legal)
    }
}

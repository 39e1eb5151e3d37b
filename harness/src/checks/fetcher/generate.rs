//! Short code with awkward edges, and calls that probe them.

use dissent_core::memory::PAGE_SIZE;

use super::Fetchable;
use super::case::{Call, Case, Code};
use super::model::{Model, Phase};
use crate::entropy::Entropy;

const MAX_INSTRUCTIONS: usize = 12;
const MAX_CALLS: usize = 64;

pub fn case<I: Fetchable>(isa: I::Isa, entropy: &mut Entropy) -> Case {
    let code = code::<I>(isa, entropy);
    let alignment = u64::from(I::alignment(isa));
    let inside = code.base + entropy.below(code.bytes.len().max(1)) as u64 / alignment * alignment;
    let mut case = Case {
        guest: 0,
        start: inside,
        return_trap: None,
        calls: Vec::new(),
        stored: Vec::new(),
        code,
    };
    case.return_trap = (!entropy.one_in(4)).then(|| address::<I>(&case, entropy));
    if entropy.one_in(16) {
        case.start = address::<I>(&case, entropy);
    }
    let mut model = Model::<I>::new(isa, &case);
    let calls = Vec::from_iter((0..entropy.below(MAX_CALLS + 1)).filter_map(|_| {
        let call = call(&case, &model, entropy);
        model.step(call).and(Some(call))
    }));
    Case { calls, ..case }
}

fn code<I: Fetchable>(isa: I::Isa, entropy: &mut Entropy) -> Code {
    let mut bytes = Vec::new();
    for _ in 0..=entropy.below(MAX_INSTRUCTIONS) {
        if entropy.one_in(10) {
            let junk = entropy.bits();
            bytes.extend(&entropy.pick(&[junk, junk, 0, u64::MAX]).to_le_bytes()[..I::STEP.into()]);
        } else {
            I::append(isa, entropy, &mut bytes);
        }
    }
    if entropy.one_in(2) {
        bytes.truncate(bytes.len().saturating_sub(entropy.below(I::MAX_SIZE.into())));
    }
    let len = (bytes.len() as u64).max(1);
    let last_base = I::ADDRESS_MASK - (len - 1);
    let base = match entropy.below(8) {
        0 => 0,
        1 => last_base,
        2 => I::ADDRESS_MASK / 2 - len / 2,
        3 => entropy.bits() % last_base,
        4 => 2 * PAGE_SIZE - len / 2,
        5 => 2 * PAGE_SIZE - len,
        _ => PAGE_SIZE,
    };
    let base = base - base % u64::from(I::alignment(isa));
    Code { base, bytes: bytes.into(), page_size: entropy.pick(&[PAGE_SIZE, PAGE_SIZE, 1, 2, 3, 8]) }
}

/// An address in or near the code, the return trap, or one that a careless fetcher takes for those.
fn address<I: Fetchable>(case: &Case, entropy: &mut Entropy) -> u64 {
    let (base, len) = (case.code.base, case.code.bytes.len() as i64);
    let inside =
        base.wrapping_add_signed(entropy.between(0, len) / i64::from(I::STEP) * i64::from(I::STEP));
    let address = match entropy.below(12) {
        0 => base.wrapping_add_signed(entropy.between(-8, len + 8)),
        1 => base.wrapping_add_signed(len + entropy.between(-4, 4)),
        2 => base.wrapping_add_signed(entropy.between(-4, 1)),
        3 => case.return_trap.unwrap_or(0),
        4 => inside ^ 1 << entropy.below(I::ADDRESS_MASK.count_ones() as usize),
        5 => entropy.pick(&[0, u64::MAX, u64::MAX - 1, u64::MAX - 3]),
        _ => inside,
    };
    address & I::ADDRESS_MASK
}

/// A call that suits the model's phase more often than not.
fn call<I: Fetchable>(case: &Case, model: &Model<I>, entropy: &mut Entropy) -> Call {
    let size = match model.cursor.phase {
        Phase::Peeked(_) if !entropy.one_in(4) => {
            return entropy.pick(&[Call::Advance, Call::Advance, Call::Read, Call::Move]);
        }
        Phase::Refused if !entropy.one_in(3) => return Call::FailedBranch,
        Phase::Passed(instruction) => instruction.size(),
        _ => entropy.pick(&[I::STEP, I::MAX_SIZE]),
    };
    if model.cursor.phase.may_fetch() && entropy.one_in(2) {
        return entropy.pick(&[Call::Peek, Call::Fetch]);
    }
    let target = address::<I>(case, entropy);
    let offset = if entropy.one_in(8) {
        entropy.pick(&[i32::MIN, i32::MAX, i32::MAX - 3, 1 << 30, -1 << 30])
    } else {
        target.wrapping_sub(model.cursor.pc).wrapping_add(size.into()) as i32
    };
    match entropy.below(10) {
        0 | 1 => Call::SetPc(target),
        2 | 3 => Call::Relative(size, offset),
        4 | 5 => Call::TryRelative(size, offset),
        _ => entropy.pick(&[Call::Recover, Call::Recover, Call::Copy, Call::Swap, Call::Move]),
    }
}

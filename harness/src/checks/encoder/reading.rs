//! Whether two lines of assembly say the same, however they spell numbers and aliases.

use dissent_core::target::Architecture;

/// Where instructions are taken to lie, so that targets in both directions have an address.
pub const ADDRESS: u64 = 1 << 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Number(i64),
}

use Token::{Number, Word};

fn token(word: &str) -> Token<'_> {
    let (origin, signed) =
        word.strip_prefix('.').map_or((0, word), |distance| (ADDRESS as i64, distance));
    let (sign, digits) = signed.strip_prefix('-').map_or((1, signed), |digits| (-1, digits));
    let magnitude = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16));
    magnitude.map_or(Word(word), |magnitude| {
        Number((magnitude as i64).wrapping_mul(sign).wrapping_add(origin))
    })
}

/// Words, numbers, and the punctuation that carries meaning.
fn tokens(text: &str) -> Vec<Token<'_>> {
    let is_mark = |c: char| "$*:()[]!".contains(c);
    let pieces = text.split([' ', '\t', ',', '#']).flat_map(|piece| piece.split_inclusive(is_mark));
    let parts = pieces
        .flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(is_mark).len())));
    parts.filter(|part| !part.is_empty()).map(token).collect()
}

/// Whether Capstone's `decoded` means what `ours` says.
pub fn same(architecture: Architecture, ours: &str, decoded: &str) -> bool {
    match architecture {
        Architecture::X64 => x64(ours) == x64(decoded),
        Architecture::A64 => a64(ours, ADDRESS as i64) == a64(decoded, 0),
    }
}

fn x64(text: &str) -> Vec<Token<'_>> {
    let mut all = tokens(text);
    // A SIB byte that was not needed shows as an index of zero.
    all.retain(|token| *token != Word("%riz"));
    let Some(&Word(mnemonic)) = all.first() else { return all };
    // An immediate may be printed as signed or as unsigned.
    if let [_, Word("$"), Number(constant), ..] = &mut all[..] {
        let size = mnemonic.chars().last().and_then(|suffix| "bwlq".find(suffix)).unwrap_or(3);
        *constant &= (u64::MAX >> (64 - (8 << size))) as i64;
    }
    // A shift's count of 1 may go unsaid.
    let is_shift = ["sh", "sa", "ro"].iter().any(|start| mnemonic.starts_with(start));
    if is_shift && all[1..].starts_with(&[Word("$"), Number(1)]) {
        all.drain(1..3);
    }
    // `test` has one encoding for both orders of a register and memory.
    if mnemonic.starts_with("test") && text.contains("), ") {
        all[1..].rotate_right(1);
    }
    // With no base, a comma is all that tells an index from one.
    if text.contains("(,") {
        all.push(Word("no base"));
    }
    all
}

/// `origin` is added to a target's number.
fn a64(text: &str, origin: i64) -> Vec<Token<'_>> {
    let text = text.strip_suffix(", lsl #0").unwrap_or(text);
    let mut all = tokens(text);
    let is_zero = |token: &Token| matches!(token, Word("xzr" | "wzr"));
    let narrow = matches!(all.get(1), Some(Word(register)) if register.starts_with('w'));
    let sized = |bits: i64| Number(if narrow { bits & 0xffff_ffff } else { bits });
    // With sp, `lsl` stands for the extension that changes nothing.
    if let Some(at) =
        all.iter().position(|token| *token == Word(if narrow { "uxtw" } else { "uxtx" }))
    {
        all[at] = Word("lsl");
    }
    if let [.., Word("lsl")] = all[..] {
        all.pop();
    }
    if let [.., Number(constant), Word("lsl"), Number(by)] = all[..] {
        all.splice(all.len() - 3.., [Number(constant << by)]);
    }
    match all[..] {
        [Word("movz" | "mov"), d, Number(bits)] => vec![Word("mov"), d, sized(bits)],
        [Word("movn"), d, Number(bits)] => vec![Word("mov"), d, sized(!bits)],
        // Here the shift matters even for a constant of zero.
        [Word("movk"), ..] => tokens(text),
        [Word("orr"), d, zero, Number(bits)] if is_zero(&zero) => vec![Word("mov"), d, sized(bits)],
        [Word("orr"), d, zero, m] if is_zero(&zero) => vec![Word("mov"), d, m],
        [Word("add"), d, n, Number(0)] => vec![Word("mov"), d, n],
        [Word("sub"), d, zero, ref rest @ ..] if is_zero(&zero) => {
            [&[Word("neg"), d], rest].concat()
        }
        [Word("madd"), d, n, m, zero] if is_zero(&zero) => vec![Word("mul"), d, n, m],
        [Word("msub"), d, n, m, zero] if is_zero(&zero) => vec![Word("mneg"), d, n, m],
        [Word("lsl"), d, n, Number(0)] => vec![Word("lsr"), d, n, Number(0)],
        [Word("and" | "orr" | "eor" | "tst"), .., Number(bits)] => {
            [&all[..all.len() - 1], &[sized(bits)]].concat()
        }
        // The bit's number alone says how wide the register is taken to be.
        [test @ Word("tbz" | "tbnz"), Word(register), bit, Number(target)] => {
            vec![test, Word(&register[1..]), bit, Number(target + origin)]
        }
        [Word(name), .., Number(target)]
            if ["b", "cb", "tb", "adr"].iter().any(|start| name.starts_with(start)) =>
        {
            [&all[..all.len() - 1], &[Number(target + origin)]].concat()
        }
        _ => all,
    }
}

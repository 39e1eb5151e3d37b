//! Text that is nearly an instruction, and the other names of an instruction set.

use dissent_core::guest::Isa;

use crate::entropy::Entropy;

/// The assembly `text` with one slip in it, and the instruction set to read it in. The result may
/// still be an instruction.
pub fn slip(isa: Isa, text: &str, entropy: &mut Entropy) -> (Isa, String) {
    let mut words = Vec::from_iter(text.split_inclusive([' ', '(']).map(str::to_owned));
    let at = entropy.below(words.len());
    let word = words[at].trim_end_matches([' ', ',', '(', ')']).to_owned();
    let number = word.strip_prefix("0x").map_or(word.parse(), |hex| i64::from_str_radix(hex, 16));
    let other = match (entropy.below(8), number) {
        (0, _) => return (isa, format!("{text}, 1")),
        (1, _) => return (isa, text.rsplit_once([' ', ',']).map_or(text, |(rest, _)| rest).into()),
        (2, _) if !isa.is_mips() => return (isa.base() | isa & Isa::C | Isa::E, text.into()),
        _ if at == 0 => format!("{word}{}", entropy.pick(&[".aq", ".rl", "x"])),
        (_, Ok(number)) => {
            let slipped = number + entropy.pick(&[-1, 1]) * (1 << entropy.below(34));
            let sign = if slipped < 0 { "-" } else { "" };
            if entropy.one_in(2) {
                slipped.to_string()
            } else {
                format!("{sign}{:#x}", slipped.abs())
            }
        }
        _ if isa.is_mips() => entropy.pick(&["$0", "$31", "$32", "$s8", "$t10"]).into(),
        _ => entropy.pick(&["x0", "sp", "fp", "x16", "x32", "f0", "f8", "f32", "rw", "4"]).into(),
    };
    words[at] = words[at].replacen(&word, &other, 1);
    (isa, words.concat())
}

/// Names of `isa`: ours, one with versions as compilers write it, and one that leaves out what the
/// other extensions imply.
pub fn names(isa: Isa) -> Vec<String> {
    let mut names = vec![isa.to_string(), format!("{isa:?}").to_uppercase()];
    if isa.is_mips() {
        names.push(if isa == Isa::MIPS32 { "mips32r2" } else { "mipsel" }.into());
        return names;
    }
    let base = format!("rv{}{}", isa.width().bits(), if isa.contains(Isa::E) { 'e' } else { 'i' });
    let listed = |set: Isa, version| {
        String::from_iter(set.extension_names().map(|name| format!("_{name}{version}")))
    };
    let implied = |by, what| if isa.contains(by) { what } else { Isa::I };
    let rest =
        isa - implied(Isa::D, Isa::F) - implied(Isa::F, Isa::ZICSR) - implied(Isa::B, Isa::B);
    names.push(format!("{base}2p1{}", listed(isa, "12p0")));
    names.push(format!(
        "{base}2{}{}",
        if isa.contains(Isa::B) { "b" } else { "" },
        listed(rest, "")
    ));
    names
}

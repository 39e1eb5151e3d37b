//! A case as text.

use dissent_core::ir::{self, Convention, Declaration, ParseError, Trap};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Backend, Case, Ending, Input, Ir, Outcome, Route, Settings};
use crate::corpus::Document;
use crate::oracles::backend::calling::Caller;
use crate::oracles::backend::{self as oracles, DATA_BYTES};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    target: String,
    #[serde(default)]
    route: Route,
    program: Spanned<String>,
    #[serde(default)]
    options: Settings,
    input: Vec<Stored>,
}

/// Data is in hexadecimal, without its trailing zeros.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Stored {
    #[serde(default)]
    args: String,
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    data: Vec<u8>,
    expect: String,
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    final_data: Vec<u8>,
}

fn trimmed(data: &[u8]) -> Vec<u8> {
    data[..data.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].to_vec()
}

impl Stored {
    pub fn new(input: &Input, outcome: &Outcome) -> Self {
        let args = Vec::from_iter(input.args.iter().map(|arg| format!("{arg:#x}"))).join(" ");
        let (data, final_data) = (trimmed(&input.data), trimmed(&outcome.data));
        Self { args, data, expect: outcome.ending.to_string(), final_data }
    }

    /// The input for a call to `entry`.
    pub fn input(self, entry: &Declaration) -> Result<Input, String> {
        let (args, count) = (words(&self.args)?, entry.signature.params.len());
        if args.len() != count {
            let (found, name) = (args.len(), &entry.name);
            return Err(format!("an input has {found} arguments, but `@{name}` takes {count}"));
        }
        let expected = Outcome { ending: ending(&self.expect)?, data: padded(self.final_data)? };
        Ok(Input { args, data: padded(self.data)?, expected: Some(expected) })
    }
}

/// An error in the text of `program`, against the file that holds it.
pub fn in_program(document: &Document, program: &Spanned<String>, error: ParseError) -> Error {
    let place = program.span();
    // Escapes would shift the program's text, and then the whole string is underlined.
    let start = document.text()[place.clone()].find(&**program.get_ref());
    let shifted =
        |start| place.start + start + error.span.start..place.start + start + error.span.end;
    document.error_at(start.map_or(place.clone(), shifted), &error)
}

pub fn write(check: &Ir, case: &Case) -> Result<String> {
    let target = &check.backend.target;
    let stored = |input| Some(Stored::new(input, &case.evaluate(input, target.machine, 0)?));
    let file = File {
        target: target.name.to_owned(),
        route: case.route,
        program: Spanned::new(0..0, case.module.to_string()),
        options: case.settings,
        input: case.inputs.iter().filter_map(stored).collect(),
    };
    toml::to_string(&file).map_err(Error::new)
}

fn words(text: &str) -> Result<Vec<u64>, String> {
    let word = |word: &str| {
        let parsed = word
            .strip_prefix("0x")
            .map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
        parsed.map_err(|_| format!("`{word}` is not a number of 64 bits"))
    };
    text.split_whitespace().map(word).collect()
}

fn ending(text: &str) -> Result<Ending, String> {
    if let Some(results) = text.strip_prefix("returns") {
        return words(results).map(Ending::Returned);
    }
    let code = text.strip_prefix("trap ").and_then(|code| code.parse().ok()).map(Trap::Code);
    let trap =
        code.or([Trap::Division, Trap::Memory].into_iter().find(|trap| trap.to_string() == text));
    trap.map(Ending::Trapped).ok_or_else(|| {
        format!("`{text}` is none of `returns ...`, `trap N`, `division trap` and `memory trap`")
    })
}

fn padded(mut data: Vec<u8>) -> Result<[u8; DATA_BYTES], String> {
    data.resize(data.len().max(DATA_BYTES), 0);
    data.try_into().map_err(|_| format!("the data holds at most {DATA_BYTES} bytes"))
}

pub fn read(document: &Document) -> Result<(Ir, Case)> {
    let file: File = document.body()?;
    let target = oracles::target(&file.target).map_err(|error| document.error(error))?;
    let (text, place) = (file.program.get_ref(), file.program.span());
    let module = ir::parse(text).map_err(|error| in_program(document, &file.program, error))?;
    if !module.is_plain() {
        return Err(document.error_at(place, "a program with generics belongs to the `slot` check"));
    }
    let complete = module.declarations.iter().all(|declaration| declaration.body.is_some());
    let Some(entry) = module.declarations.last().filter(|_| complete) else {
        return Err(document
            .error_at(place, "a program needs a function to call, and can have no `extern`"));
    };
    if file.route.is_linked_by_gcc() && target.machine.big_endian {
        return Err(
            document.error("a big-endian case cannot be linked by gcc, for want of a C library")
        );
    }
    let count = entry.signature.params.len();
    if count > Caller::MAX_ARGS
        || file.route.is_linked_by_gcc() && entry.signature.convention == Convention::Pinned
    {
        return Err(
            document.error_at(place, "the last function has a signature that cannot be called")
        );
    }
    let inputs = file
        .input
        .into_iter()
        .map(|stored| stored.input(entry))
        .collect::<Result<_, _>>()
        .map_err(|e| document.error(e))?;
    Ok((
        Ir::new(Backend::new(target)),
        Case { module, settings: file.options, route: file.route, inputs },
    ))
}

//! A case as text.

use dissent_core::ir::{self, Widest};
use dissent_core::slot::Style;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::case::entry_signature;
use super::{Access, Case, Expectation, Platform, Slot, model};
use crate::checks::ir::file::{Stored, in_program};
use crate::corpus::Document;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    target: String,
    widest_scalar: Option<Spanned<u32>>,
    strategy: Option<Spanned<String>>,
    style: Option<Spanned<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    portable: bool,
    /// Words of the reason why the program must be refused.
    refused: Option<String>,
    program: Spanned<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    input: Vec<Stored>,
}

pub fn write(check: &Slot, case: &Case) -> Result<String> {
    let stored = |input| {
        let prediction = model::predict(&case.module, case.layout, input, model::STACKS[0])?;
        Some(Stored::new(input, &prediction.outcome))
    };
    let text = |text: &str| Spanned::new(0..0, text.to_owned());
    let file = File {
        target: check.platform.name().to_owned(),
        widest_scalar: Some(Spanned::new(0..0, 8 * case.layout.widest.bytes())),
        strategy: Some(text(case.access.name())),
        style: Some(text(case.style.name())),
        portable: case.expectation == Expectation::Portable,
        refused: if let Expectation::Refused(why) = &case.expectation {
            Some(why.clone())
        } else {
            None
        },
        program: text(&case.module.to_string()),
        input: case.inputs.iter().filter_map(stored).collect(),
    };
    toml::to_string(&file).map_err(Error::new)
}

/// The one of `choices` that `given` names, if it is there.
fn choice<T: Copy>(
    document: &Document,
    given: Option<Spanned<impl ToString>>,
    choices: &[(&str, T)],
) -> Result<Option<T>> {
    let Some(given) = given else { return Ok(None) };
    let name = given.get_ref().to_string();
    match Vec::from_iter(choices.iter().filter(|choice| choice.0.eq_ignore_ascii_case(&name)))[..] {
        [only] => Ok(Some(only.1)),
        _ => {
            let names = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
            Err(document.error_at(given.span(), format!("`{name}` is none of {names}")))
        }
    }
}

pub fn read(document: &Document) -> Result<(Slot, Case)> {
    let file: File = document.body()?;
    let platform = Platform::named(&file.target).map_err(|error| document.error(error))?;
    let widest =
        choice(document, file.widest_scalar, &[("64", Widest::Bits64), ("128", Widest::Bits128)])?;
    let access =
        choice(document, file.strategy, &Access::ALL.map(|access| (access.name(), access)))?;
    let style = choice(document, file.style, &Style::ALL.map(|style| (style.name(), style)))?;

    let (text, place) = (file.program.get_ref(), file.program.span());
    let parse = if file.refused.is_some() { ir::parse_unverified } else { ir::parse_mapped };
    let (module, _) = parse(text).map_err(|error| in_program(document, &file.program, error))?;
    let mut case = Case {
        module,
        layout: platform.machine().layout(widest.unwrap_or_default()),
        access: access.unwrap_or(Access::All(Default::default())),
        style: style.unwrap_or_default(),
        expectation: if file.portable { Expectation::Portable } else { Expectation::OwnLayout },
        compiled: true,
        inputs: Vec::new(),
    };
    if file.refused.is_some() != file.input.is_empty() {
        return Err(document.error("a case has either `refused` or at least one `input`"));
    } else if let Some(reason) = file.refused {
        return Ok((
            Slot::new(platform),
            Case { expectation: Expectation::Refused(reason), ..case },
        ));
    } else if !case.layouts().any(|layout| layout == case.layout) {
        return Err(document.error_at(place, "a slot of 128 bits needs `widest-scalar = 128`"));
    }

    let declarations = &case.module.declarations;
    let complete = declarations.iter().all(|declaration| declaration.body.is_some());
    let callable = |last: &&ir::Declaration| {
        last.signature == entry_signature() && last.type_params.is_empty()
    };
    let Some(entry) = declarations.last().filter(callable).filter(|_| complete) else {
        let rule =
            "a program ends in a function `(ptr, i64, i64) -> i64`, and can have no `extern`";
        return Err(document.error_at(place, rule));
    };
    let inputs = file.input.into_iter().map(|stored| stored.input(entry));
    case.inputs = inputs.collect::<Result<_, _>>().map_err(|error| document.error(error))?;
    Ok((Slot::new(platform), case))
}

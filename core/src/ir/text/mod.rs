//! The text form.

mod body;
mod line;
mod print;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::line::Line;
use super::{Convention, MAX_RESULTS, Module, Place, Signature, Symbol, Type, verify};

/// The size limit of a source text.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// Why a text is not valid IR.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The bytes of the offending text.
    pub span: Range<usize>,
    /// What is wrong with it.
    pub message: String,
}

type Parsed<T> = Result<T, ParseError>;

/// Where the parts of a module stand in its text.
#[derive(Debug, Default)]
pub struct SourceMap {
    spans: FxHashMap<(Symbol, Place), Range<usize>>,
}

impl SourceMap {
    /// The bytes of a place in a function.
    pub fn span(&self, symbol: Symbol, place: Place) -> Range<usize> {
        self.spans.get(&(symbol, place)).cloned().unwrap_or_default()
    }
}

/// Reads and verifies a module.
pub fn parse(text: &str) -> Parsed<Module> {
    parse_mapped(text).map(|(module, _)| module)
}

/// Like [`parse`], for callers that will report errors of their own against the text.
pub fn parse_mapped(text: &str) -> Parsed<(Module, SourceMap)> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(ParseError { span: 0..0, message: "the text is longer than 64 MiB".into() });
    }
    let (mut module, mut map) = (Module::default(), SourceMap::default());
    let mut symbols = FxHashMap::default();
    let mut bodies = Vec::new();

    // Headers first, so that a call may name a function that comes later.
    let mut lines = Line::split(text);
    while let Some(mut line) = lines.next() {
        let defined = line.eat("func");
        if !defined && !line.eat("extern") {
            return Err(line.expected("`func` or `extern`"));
        }
        let name = line.name('@')?;
        let (params, signature) = header(&mut line, defined)?;
        let symbol = module.declare(&name[1..], signature);
        if symbols.insert(name, symbol).is_some() {
            return Err(line.error_at(name, format!("`{name}` is declared twice")));
        }
        map.spans.insert((symbol, Place::Header), line.span());
        if defined {
            line.expect("{")?;
            bodies.push((symbol, line, params, body_lines(&line, &mut lines)?));
        }
        line.end()?;
    }

    for (symbol, header, params, lines) in bodies {
        let scope = body::Scope { module: &module, symbols: &symbols, symbol };
        let function = body::parse(scope, &mut map, &header, &params, &lines)?;
        module.define(symbol, function);
    }
    verify(&module).map_err(|error| ParseError {
        span: error.symbol.map(|symbol| map.span(symbol, error.place)).unwrap_or_default(),
        message: error.message,
    })?;
    Ok((module, map))
}

/// The names of the parameters, if they are `named`, and the signature.
fn header<'a>(line: &mut Line<'a>, named: bool) -> Parsed<(Vec<&'a str>, Signature)> {
    let params = line.list(|line| if named { line.param() } else { Ok(("", line.ty()?)) })?;
    let (names, params) = params.into_iter().unzip();
    let (results, convention) = results_and_convention(line)?;
    Ok((names, Signature { params, results, convention: convention.unwrap_or(Convention::C) }))
}

fn results_and_convention(line: &mut Line) -> Parsed<(Vec<Type>, Option<Convention>)> {
    let results = if line.eat("->") { line.separated(Line::ty)? } else { Vec::new() };
    // Every call makes a node for each result, so this cannot wait for the verifier.
    if results.len() > MAX_RESULTS {
        return Err(line.error(format!("a function gives at most {MAX_RESULTS} results")));
    }
    Ok((results, line.maybe(Convention::from_name)))
}

fn body_lines<'a>(header: &Line, lines: impl Iterator<Item = Line<'a>>) -> Parsed<Vec<Line<'a>>> {
    let mut body = Vec::new();
    for mut line in lines {
        if line.eat("}") {
            return line.end().map(|()| body);
        }
        body.push(line);
    }
    Err(header.error("this function has no closing `}`"))
}

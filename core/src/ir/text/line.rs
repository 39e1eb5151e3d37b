//! A cursor over the tokens of one line.

use std::ops::Range;

use super::{ParseError, Parsed};
use crate::ir::Type;

/// A line without its comment. Tokens are slices of the source, which is how errors find them.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    source: &'a str,
    whole: &'a str,
    rest: &'a str,
}

impl<'a> Line<'a> {
    /// The lines of `source` that hold something.
    pub fn split(source: &'a str) -> impl Iterator<Item = Self> {
        let lines = source.trim_start_matches('\u{feff}').lines();
        let code = lines.map(|line| line.split_once(';').map_or(line, |(code, _)| code).trim());
        code.filter(|code| !code.is_empty()).map(move |whole| Self { source, whole, rest: whole })
    }

    pub fn is_label(&self) -> bool {
        self.whole.ends_with(':')
    }

    /// The next token, which is empty at the end.
    pub fn peek(&self) -> &'a str {
        let bytes = self.rest.as_bytes();
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
        let length = match bytes {
            [b'-', b'>', ..] => 2,
            [first, rest @ ..] if in_word(*first) || b"%@$-".contains(first) => {
                let signs_exponent =
                    |at: usize| b"+-".contains(&rest[at]) && b"eE".contains(&bytes[at]);
                1 + (0..rest.len())
                    .take_while(|&at| in_word(rest[at]) || signs_exponent(at))
                    .count()
            }
            _ => self.rest.chars().next().map_or(0, char::len_utf8),
        };
        &self.rest[..length]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    /// Takes the next token if `read` makes something of it.
    pub fn maybe<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let found = read(self.peek())?;
        self.take();
        Some(found)
    }

    pub fn need<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.maybe(read).ok_or_else(|| self.expected(what))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.maybe(|next| (next == token).then_some(())).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn end(&self) -> Parsed<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// A name with its sigil.
    pub fn name(&mut self, sigil: char) -> Parsed<&'a str> {
        self.maybe(|token| (token.len() > 1 && token.starts_with(sigil)).then_some(token))
            .ok_or_else(|| self.expected(&format!("a name that starts with `{sigil}`")))
    }

    pub fn label(&mut self) -> Parsed<&'a str> {
        let starts = |c: char| c.is_ascii_alphabetic() || c == '_';
        self.need("a label", |token| token.starts_with(starts).then_some(token))
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.need("a type", Type::from_name)
    }

    /// `%name: type`.
    pub fn param(&mut self) -> Parsed<(&'a str, Type)> {
        let name = self.name('%')?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    pub fn number<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        self.need(what, |token| integer(token)?.try_into().ok())
    }

    /// The bits of a constant of type `ty`. Hexadecimal digits give a float's bits.
    pub fn literal(&mut self, ty: Type) -> Parsed<u64> {
        let bits = self.maybe(|token| match ty {
            Type::F32 if !token.starts_with("0x") => {
                Some(token.parse::<f32>().ok()?.to_bits().into())
            }
            Type::F64 if !token.starts_with("0x") => token.parse().ok().map(f64::to_bits),
            _ => integer(token)
                .filter(|number| (-i128::from(ty.sign())..=ty.mask().into()).contains(number))
                .map(|number| number as u64 & ty.mask()),
        });
        bits.ok_or_else(|| self.expected(&format!("a value or a constant that fits {ty}")))
    }

    /// One or more items with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items in parentheses.
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let items = if self.peek() == ")" { Vec::new() } else { self.separated(item)? };
        self.expect(")").map(|()| items)
    }

    pub fn span(&self) -> Range<usize> {
        self.span_of(self.whole)
    }

    fn span_of(&self, token: &str) -> Range<usize> {
        let start = token.as_ptr().addr() - self.source.as_ptr().addr();
        start..start + token.len()
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        self.error_at(self.whole, message)
    }

    /// An error about `token`, which may come from any line of the source.
    pub fn error_at(&self, token: &str, message: impl Into<String>) -> ParseError {
        ParseError { span: self.span_of(token), message: message.into() }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        match self.peek() {
            "" => self.error(format!("expected {what}, but the line ends")),
            token => {
                self.error_at(token, format!("expected {what}, found `{}`", token.escape_debug()))
            }
        }
    }
}

fn integer(token: &str) -> Option<i128> {
    let (sign, digits) = token.strip_prefix('-').map_or((1, token), |digits| (-1, digits));
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

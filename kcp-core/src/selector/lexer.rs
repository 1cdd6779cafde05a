//! Splits a label selector into words and symbols.

use std::fmt;

use crate::Quoted;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Symbol(&'static str),
    End,
}

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 9] = ["==", "!=", "=", "!", "(", ")", ",", ">", "<"];
const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a>(pub(super) &'a str);

impl<'a> Lexer<'a> {
    pub(super) fn next(&mut self) -> Token<'a> {
        let text = self.0.trim_start_matches(SPACES);
        let (token, len) = match SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
            Some(symbol) => (Token::Symbol(symbol), symbol.len()),
            None if text.is_empty() => (Token::End, 0),
            None => {
                let len = text
                    .find(|c| SPACES.contains(&c) || "=!(),><".contains(c))
                    .unwrap_or(text.len());
                (Token::Word(&text[..len]), len)
            }
        };
        self.0 = &text[len..];
        token
    }

    pub(super) fn peek(mut self) -> Token<'a> {
        self.next()
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Symbol(text) => Quoted(text).fmt(f),
            Self::End => f.write_str("the end"),
        }
    }
}

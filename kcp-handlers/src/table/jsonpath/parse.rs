use std::cmp::Ordering;

use kcp_core::Quoted;
use kcp_core::json::JsonBuf;
use serde_json::Value;

use super::{Comparison, JsonPath, Operand, Step};

const MAX_PATH_BYTES: usize = 1024;

/// Longer signs come before their prefixes.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::Order(Ordering::is_le)),
    (">=", Comparison::Order(Ordering::is_ge)),
    ("<", Comparison::Order(Ordering::is_lt)),
    (">", Comparison::Order(Ordering::is_gt)),
];

impl JsonPath {
    /// Reads a path as a CRD gives it: without the braces of kubectl's templates.
    pub(in crate::table) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_PATH_BYTES {
            return Err(format!("it has {} bytes; the limit is {MAX_PATH_BYTES}", text.len()));
        }
        if !text.starts_with('.') {
            return Err("it must start with a dot".into());
        }
        let mut parser = Parser { rest: text, in_filter: false };
        let path = parser.path()?;
        if parser.rest.is_empty() { Ok(path) } else { Err(parser.expected("\".\" or \"[\"")) }
    }
}

struct Parser<'a> {
    rest: &'a str,
    in_filter: bool,
}

impl<'a> Parser<'a> {
    /// Reads steps for as long as there are any.
    fn path(&mut self) -> Result<JsonPath, String> {
        let mut steps = Vec::new();
        loop {
            // Both `$` and `@` mean the value at hand.
            self.rest = self.rest.trim_start_matches([' ', '$', '@']);
            if self.eat("..") {
                steps.push(Step::Descend);
                if self.rest.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
                    steps.push(self.key());
                }
            } else if self.eat(".") {
                steps.push(self.key());
            } else if !self.in_filter && self.eat("[?(") {
                steps.push(self.filter()?);
            } else if self.eat("[") {
                steps.push(self.subscripts()?);
            } else {
                return Ok(JsonPath(steps));
            }
        }
    }

    /// A backslash takes away the meaning of the character after it.
    fn key(&mut self) -> Step {
        let (in_filter, mut escaped) = (self.in_filter, false);
        let written = self.take_while(|c| {
            let ends = " \t\r\n.,[]$@{}".contains(c) || in_filter && "!<>=)".contains(c);
            let taken = escaped || !ends;
            escaped = !escaped && c == '\\';
            taken
        });
        if written == "*" { Step::Children } else { Step::Key(written.replace('\\', "")) }
    }

    fn subscripts(&mut self) -> Result<Step, String> {
        let mut paths = vec![self.subscript()?];
        while self.eat(",") {
            paths.push(self.subscript()?);
        }
        self.expect("]")?;
        Ok(Step::Union(paths))
    }

    fn subscript(&mut self) -> Result<JsonPath, String> {
        self.skip_spaces();
        let mut steps = Vec::new();
        if self.eat("'") {
            // Quotes do not protect dots in Kubernetes: `['a.b']` is `.a.b`.
            let mut keys = Parser { rest: self.take_while(|c| c != '\''), in_filter: false };
            steps.push(keys.key());
            while keys.eat(".") {
                steps.push(keys.key());
            }
            if !keys.rest.is_empty() {
                return Err(keys.expected("a backslash"));
            }
            self.expect("'")?;
        } else {
            steps.push(self.slice()?);
        }
        self.skip_spaces();
        Ok(JsonPath(steps))
    }

    fn slice(&mut self) -> Result<Step, String> {
        if self.eat("*") {
            return Ok(Step::Slice { start: None, end: None, stride: 1 });
        }
        // Kubernetes reads `[]` as `[0]`.
        let start = self.integer()?.or(self.rest.starts_with(']').then_some(0));
        if !self.eat(":") {
            let wanted = "an index, \"*\" or a key in single quotes";
            return start.map(Step::Index).ok_or_else(|| self.expected(wanted));
        }
        let end = self.integer()?;
        let stride = if self.eat(":") { self.integer()? } else { None };
        let stride = usize::try_from(stride.unwrap_or(1)).ok().filter(|stride| *stride > 0);
        Ok(Step::Slice { start, end, stride: stride.ok_or("a slice's step must be above 0")? })
    }

    fn integer(&mut self) -> Result<Option<i64>, String> {
        match self.take_while(|c| c.is_ascii_digit() || c == '-') {
            "" => Ok(None),
            digits => {
                digits.parse().map(Some).map_err(|_| format!("{} is no index", Quoted(digits)))
            }
        }
    }

    fn filter(&mut self) -> Result<Step, String> {
        self.in_filter = true;
        let left = self.operand()?;
        let test = match COMPARISONS.into_iter().find(|(sign, _)| self.eat(sign)) {
            Some((_, comparison)) => Some((comparison, self.operand()?)),
            None => None,
        };
        self.expect(")]")?;
        self.in_filter = false;
        Ok(Step::Filter(left, test))
    }

    fn operand(&mut self) -> Result<Operand, String> {
        self.skip_spaces();
        let operand = match self.rest.chars().next() {
            Some('@' | '$' | '.' | '[') => Operand::Path(self.path()?),
            Some(quote @ ('"' | '\'')) => Operand::Literal(self.string(quote)?),
            _ => self.scalar()?,
        };
        self.skip_spaces();
        Ok(operand)
    }

    fn string(&mut self, quote: char) -> Result<JsonBuf, String> {
        // Rewritten as a JSON string, whose escapes are the usual ones of Go.
        let mut json = String::from('"');
        let mut chars = self.rest.chars();
        chars.next();
        loop {
            match chars.next().ok_or("a string is not closed")? {
                c if c == quote => break,
                '"' => json.push_str("\\\""),
                '\\' => match chars.next() {
                    Some('\'') => json.push('\''),
                    escaped => json.extend(['\\'].into_iter().chain(escaped)),
                },
                c => json.push(c),
            }
        }
        json.push('"');
        self.rest = chars.as_str();
        serde_json::from_str(&json).map_err(|_| "a string has an unknown escape".into())
    }

    fn scalar(&mut self) -> Result<Operand, String> {
        let missing = self.expected("a path, a quoted string, a number, true or false");
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        let fraction = || word.parse().ok().and_then(serde_json::Number::from_f64).map(Value::from);
        let flag = word.parse::<bool>().ok().map(Value::from);
        let literal = flag.or_else(|| word.parse::<i64>().ok().map(Value::from)).or_else(fraction);
        let is_word = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        literal
            .map(|it| Operand::Literal(it.into()))
            .or(is_word.then_some(Operand::Word))
            .ok_or(missing)
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches(' ');
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(Quoted(token))) }
    }

    fn expected(&self, what: impl std::fmt::Display) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before {}", Quoted(rest)),
        }
    }
}

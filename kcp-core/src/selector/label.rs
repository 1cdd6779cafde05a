use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use super::lexer::{Lexer, Token};
use super::{Arranged, SelectorError, Values};
use crate::{Quoted, check_label_key, check_label_value};

/// A label selector, such as `tier in (web,api),!canary`. The default matches all.
///
/// ```
/// use std::collections::BTreeMap;
///
/// let selector: kcp_core::LabelSelector = "tier in (web,api),!canary".parse()?;
/// assert!(selector.matches(&BTreeMap::from([("tier".into(), "web".into())])));
/// # Ok::<(), kcp_core::SelectorError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<(String, Test)>, Arranged<ByKey>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Exists,
    Absent,
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Above(i64),
    Below(i64),
}

#[derive(Clone, Default)]
struct ByKey {
    rules: BTreeMap<String, Rule>,
    /// How many keys an object must have.
    required: usize,
}

/// All the tests of one key.
#[derive(Clone, Default)]
struct Rule {
    is_required: bool,
    values: Values,
    above: Option<i64>,
    below: Option<i64>,
}

impl ByKey {
    fn new(tests: &[(String, Test)]) -> Self {
        let mut rules = BTreeMap::<String, Rule>::new();
        for (key, test) in tests {
            let rule = rules.entry(key.clone()).or_default();
            rule.is_required |= !matches!(test, Test::Absent | Test::NotIn(_));
            match test {
                Test::Exists => {}
                Test::Absent => rule.values.allow_only([]),
                Test::In(values) => rule.values.allow_only(values),
                Test::NotIn(values) => rule.values.denied.extend(values.iter().cloned()),
                Test::Above(bound) => rule.above = rule.above.max(Some(*bound)),
                Test::Below(bound) => rule.below = rule.below.into_iter().chain([*bound]).min(),
            }
        }
        Self { required: rules.values().filter(|rule| rule.is_required).count(), rules }
    }
}

impl Rule {
    fn admits(&self, value: &str) -> bool {
        let number = || value.parse::<i64>();
        self.values.admit(value)
            && self.above.is_none_or(|bound| number().is_ok_and(|number| number > bound))
            && self.below.is_none_or(|bound| number().is_ok_and(|number| number < bound))
    }
}

impl LabelSelector {
    /// Whether an object with these labels matches. The cost follows the labels, not the selector.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        if self.is_empty() {
            return true;
        }
        let ByKey { rules, required } = self.1.get_or_init(|| ByKey::new(&self.0));
        let tested = labels.iter().filter_map(|(key, value)| Some((rules.get(key)?, value)));
        let found =
            tested.map(|(rule, value)| rule.admits(value).then_some(usize::from(rule.is_required)));
        found.sum::<Option<usize>>() == Some(*required)
    }

    /// Whether it has no terms, and so matches every object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for LabelSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        requirements(Lexer(text))
            .map(|tests| Self(tests, Arranged::default()))
            .map_err(|fault| SelectorError::new("label", text, &fault))
    }
}

fn requirements(mut lexer: Lexer<'_>) -> Result<Vec<(String, Test)>, String> {
    let mut all = Vec::new();
    if lexer.peek() == Token::End {
        return Ok(all);
    }
    loop {
        all.push(requirement(&mut lexer)?);
        match lexer.next() {
            Token::End => return Ok(all),
            Token::Symbol(",") => {}
            other => return Err(expected("',' or the end", other)),
        }
    }
}

fn requirement(lexer: &mut Lexer<'_>) -> Result<(String, Test), String> {
    let first = lexer.next();
    if first == Token::Symbol("!") {
        return Ok((key(lexer.next())?, Test::Absent));
    }
    let key = key(first)?;
    if matches!(lexer.peek(), Token::End | Token::Symbol(",")) {
        return Ok((key, Test::Exists));
    }
    let test = match lexer.next() {
        Token::Word("in") => Test::In(values(lexer)?),
        Token::Word("notin") => Test::NotIn(values(lexer)?),
        Token::Symbol("=" | "==") => Test::In([value(lexer)?].into()),
        Token::Symbol("!=") => Test::NotIn([value(lexer)?].into()),
        Token::Symbol(">") => Test::Above(number(lexer)?),
        Token::Symbol("<") => Test::Below(number(lexer)?),
        other => return Err(expected("'=', '==', '!=', 'in', 'notin', '>' or '<'", other)),
    };
    Ok((key, test))
}

fn key(token: Token<'_>) -> Result<String, String> {
    let Token::Word(key) = token else {
        return Err(expected("a label key", token));
    };
    check_label_key(key).map_err(|error| error.to_string())?;
    Ok(key.to_owned())
}

/// A value may be left out, and is then empty.
fn value(lexer: &mut Lexer<'_>) -> Result<String, String> {
    let Token::Word(value) = lexer.peek() else {
        return Ok(String::new());
    };
    lexer.next();
    check_label_value(value).map_err(|error| error.to_string())?;
    Ok(value.to_owned())
}

fn number(lexer: &mut Lexer<'_>) -> Result<i64, String> {
    let value = value(lexer)?;
    value.parse().map_err(|_| format!("'>' and '<' need an integer, not {}", Quoted(&value)))
}

fn values(lexer: &mut Lexer<'_>) -> Result<BTreeSet<String>, String> {
    let open = lexer.next();
    if open != Token::Symbol("(") {
        return Err(expected("'('", open));
    }
    let mut values = BTreeSet::new();
    loop {
        values.insert(value(lexer)?);
        match lexer.next() {
            Token::Symbol(")") => return Ok(values),
            Token::Symbol(",") => {}
            other => return Err(expected("',' or ')'", other)),
        }
    }
}

fn expected(what: &str, found: Token<'_>) -> String {
    format!("expected {what}, found {found}")
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |values: &BTreeSet<String>| Vec::from_iter(values.iter().map(String::as_str)).join(",");
        for (index, (key, test)) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", list(values)),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", list(values)),
                Test::In(values) => write!(f, "{key} in ({})", list(values)),
                Test::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}

//! The options of a request, from its query.

use std::{borrow::Cow, time::Duration};

use super::Result;
use crate::request::decode_query;
use crate::{Quoted, Status, Verb};

/// The options of a get, a list or a watch, but for its [selectors](super::Selection).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListOptions {
    /// The version that the answer must be as new as, or that a watch begins after. It is never 0,
    /// which means any.
    pub resource_version: Option<u64>,
    /// Whether a list must be as of just that version.
    pub exact: bool,
    /// The most objects that a page should have. A server may ignore it, and give them all.
    pub limit: Option<u64>,
    /// The token with which the server ended the page before.
    pub continue_token: Option<String>,
    /// How long a watch should last.
    pub timeout: Option<Duration>,
    /// Whether a watch may have bookmarks.
    pub bookmarks: bool,
    /// `sendInitialEvents`: whether a watch begins with the objects that exist, and a bookmark that
    /// says where they end.
    pub initial_events: Option<bool>,
}

impl ListOptions {
    pub(super) fn parse(verb: &Verb, query: &Query<'_>) -> Result<Self> {
        let resource_version = match query.get("resourceVersion") {
            None => None,
            Some(text) => {
                Some(text.parse().map_err(|_| refuse("resourceVersion", text, "a number"))?)
            }
        };
        let matching = [("Exact", true), ("NotOlderThan", false)];
        let options = Self {
            resource_version: resource_version.filter(|&version| version > 0),
            exact: query.one_of("resourceVersionMatch", &matching)?.unwrap_or(false),
            limit: query.positive("limit")?,
            continue_token: query.get("continue").map(Into::into),
            timeout: query.positive("timeoutSeconds")?.map(Duration::from_secs),
            bookmarks: query.flag("allowWatchBookmarks").unwrap_or(false),
            initial_events: query.flag("sendInitialEvents"),
        };
        let is_watch = *verb == Verb::Watch;
        let fault = match &options {
            Self { exact: true, .. } if is_watch => "a watch cannot ask for an exact version",
            Self { exact: true, resource_version: None, .. } => {
                "resourceVersionMatch=Exact needs a resourceVersion"
            }
            Self { continue_token: Some(_), resource_version: Some(_), .. } => {
                "continue cannot go with a resourceVersion"
            }
            Self { initial_events: Some(_), .. } if !is_watch => "sendInitialEvents is for watches",
            _ => return Ok(options),
        };
        Err(Status::bad_request(fault).into())
    }

    /// Whether a watch begins with the objects that exist.
    pub fn sends_existing(&self) -> bool {
        self.initial_events.unwrap_or(self.resource_version.is_none())
    }

    /// For a store that keeps only its latest state, which is at `revision`: 410 if that is not
    /// what was asked for.
    pub fn check_version(&self, revision: u64) -> Result<()> {
        match self.resource_version {
            Some(asked) if asked > revision || (self.exact && asked != revision) => {
                let cause =
                    format!("resource version {asked} is not kept: the latest is {revision}");
                Err(Status::expired(cause).into())
            }
            _ => Ok(()),
        }
    }
}

/// The options of a create, an update or a patch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOptions {
    /// Make every check and give the answer, but change nothing.
    pub dry_run: bool,
    /// What becomes of a field that the kind does not have.
    pub field_validation: FieldValidation,
    /// Who is to be recorded as having set the fields.
    pub field_manager: Option<String>,
    /// Whether an apply takes fields from other managers.
    pub force: bool,
}

/// What becomes of a field that a kind does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldValidation {
    /// It is dropped.
    Ignore,
    /// It is dropped, with a warning.
    #[default]
    Warn,
    /// The request is refused.
    Strict,
}

impl WriteOptions {
    pub(super) fn parse(query: &Query<'_>) -> Result<Self> {
        use FieldValidation::{Ignore, Strict, Warn};
        let validations = [("Ignore", Ignore), ("Warn", Warn), ("Strict", Strict)];
        Ok(Self {
            dry_run: is_dry_run(query.all("dryRun"))?,
            field_validation: query.one_of("fieldValidation", &validations)?.unwrap_or_default(),
            field_manager: query.get("fieldManager").map(Into::into),
            force: query.flag("force").unwrap_or(false),
        })
    }
}

pub(super) fn is_dry_run<'a>(mut words: impl Iterator<Item = &'a str>) -> Result<bool> {
    words.try_fold(false, |_, word| match word {
        "All" => Ok(true),
        _ => Err(refuse("dryRun", word, "All")),
    })
}

/// A query's pairs, decoded as they were for authorization.
pub(super) struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    /// Kubernetes skips a pair that it cannot decode, and so deletes a whole collection if that pair
    /// was the selector. This refuses it.
    pub(super) fn new(query: &'a str) -> Result<Self> {
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let decoded = decode_query(key).zip(decode_query(value));
            decoded.ok_or_else(|| refuse("a query parameter", pair, "percent-encoded"))
        });
        pairs.collect::<Result<_>>().map(Self)
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// The first value, unless it is empty.
    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    /// As in Kubernetes, anything but `false` and `0` is true, and so is no value.
    fn flag(&self, name: &str) -> Option<bool> {
        self.all(name).next().map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    fn positive(&self, name: &str) -> Result<Option<u64>> {
        let Some(text) = self.get(name) else { return Ok(None) };
        let number: i64 = text.parse().map_err(|_| refuse(name, text, "a number"))?;
        Ok(u64::try_from(number).ok().filter(|&number| number > 0))
    }

    fn one_of<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.get(name) else { return Ok(None) };
        let words = || Vec::from_iter(choices.iter().map(|(word, _)| *word)).join(" or ");
        let chosen = choices.iter().find(|(word, _)| *word == text);
        chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| refuse(name, text, &words()))
    }
}

fn refuse(name: &str, value: &str, expected: &str) -> Box<Status> {
    Status::bad_request(format_args!("{name} must be {expected}, not {}", Quoted(value))).into()
}

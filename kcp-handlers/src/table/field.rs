//! Reads JSON that may hold anything.

use std::time::SystemTime;

use kcp_core::Time;
use kcp_core::json::{Json, Kind};

use super::age;

/// How Go writes a time that was never set.
pub(super) const ZERO_TIME: &str = "0001-01-01T00:00:00Z";

/// A place in an object. A missing or mistyped one reads as empty, zero or false, as in Go.
#[derive(Clone, Copy)]
pub(super) struct Field<'a>(pub(super) &'a Json);

impl<'a> Field<'a> {
    pub(super) const ABSENT: Self = Self(Json::NULL);

    /// Follows keys that are joined by dots.
    #[inline]
    pub(super) fn at(self, path: &str) -> Self {
        path.split(['.']).fold(self, Self::key)
    }

    /// Follows one key, which may hold dots.
    pub(super) fn key(self, key: &str) -> Self {
        self.0.get(key).map_or(Self::ABSENT, Self)
    }

    /// This field, unless it is absent, null or the empty string.
    pub(super) fn present(self) -> Option<Self> {
        (!self.0.is_null() && *self.0 != "").then_some(self)
    }

    pub(super) fn has(self, path: &str) -> bool {
        self.at(path).present().is_some()
    }

    pub(super) fn or(self, other: Self) -> Self {
        self.present().unwrap_or(other)
    }

    pub(super) fn as_str(self) -> &'a str {
        self.0.text()
    }

    pub(super) fn str(self, path: &str) -> &'a str {
        self.at(path).as_str()
    }

    pub(super) fn int(self, path: &str) -> i64 {
        self.int_or(path, 0)
    }

    pub(super) fn int_or(self, path: &str, default: i64) -> i64 {
        self.at(path).0.as_i64().unwrap_or(default)
    }

    pub(super) fn is_true(self, path: &str) -> bool {
        *self.at(path).0 == true
    }

    /// A string or a number, as a quantity or a port may be either.
    pub(super) fn text_or(self, default: &str) -> String {
        match self.0.kind() {
            Kind::String(text) | Kind::Number(text) if !text.is_empty() => text.into(),
            _ => default.into(),
        }
    }

    pub(super) fn items(self, path: &str) -> impl Iterator<Item = Self> + Clone + use<'a> {
        self.at(path).0.items().map(Self)
    }

    pub(super) fn strs(self, path: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.items(path).map(Self::as_str)
    }

    /// A map's entries, by key.
    pub(super) fn entries(self, path: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.at(path).0.fields().map(|(key, value)| (key, Self(value)))
    }

    /// The first element of an array that has this `type`.
    pub(super) fn of_type(self, path: &str, kind: &str) -> Option<Self> {
        self.items(path).find(|item| item.str("type") == kind)
    }

    pub(super) fn condition(self, kind: &str) -> Option<Self> {
        self.of_type("status.conditions", kind)
    }

    pub(super) fn condition_holds(self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.str("status") == "True")
    }

    pub(super) fn annotation(self, key: &str) -> Self {
        self.at("metadata.annotations").key(key)
    }

    pub(super) fn is_deleted(self) -> bool {
        self.has("metadata.deletionTimestamp")
    }

    pub(super) fn time(self) -> Option<SystemTime> {
        let text = self.0.as_str().filter(|text| *text != ZERO_TIME)?;
        text.parse::<Time>().ok().map(Into::into)
    }

    pub(super) fn age(self, now: SystemTime) -> String {
        self.time().map_or_else(|| "<unknown>".into(), |then| age(then, now))
    }
}

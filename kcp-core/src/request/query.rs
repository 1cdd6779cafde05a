//! The query parameters that change what a request on a collection means.

use std::borrow::Cow;

use super::escape::{decode_query, is_plain};
use crate::{FieldSelector, LabelSelector};

/// The first value of each parameter, as Kubernetes takes it.
#[derive(Default)]
pub(super) struct ListQuery<'a> {
    watch: Option<Cow<'a, str>>,
    limit: Option<Cow<'a, str>>,
    timeout_seconds: Option<Cow<'a, str>>,
    fields: Option<Cow<'a, str>>,
    labels: Option<Cow<'a, str>>,
}

/// Kept apart from the rest of the request info, because most requests have none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Selectors {
    pub(super) fields: String,
    pub(super) labels: String,
    /// The one object that the field selector pins.
    pub(super) name: Option<String>,
}

impl<'a> ListQuery<'a> {
    pub(super) fn parse(query: &'a str) -> Self {
        let mut found = Self::default();
        // One look at the whole query spares the usual one a look at each of its pieces.
        let plain = is_plain(query);
        let decode = |text| if plain { Some(Cow::Borrowed(text)) } else { decode_query(text) };
        let mut start = 0;
        for end in memchr::memchr_iter(b'&', query.as_bytes()).chain([query.len()]) {
            let pair = &query[start..end];
            let equals = memchr::memchr(b'=', pair.as_bytes()).unwrap_or(pair.len());
            let (key, value) = (&pair[..equals], pair.get(equals + 1..).unwrap_or_default());
            start = end + 1;
            let slot = match decode(key).as_deref() {
                Some("watch") => &mut found.watch,
                Some("limit") => &mut found.limit,
                Some("timeoutSeconds") => &mut found.timeout_seconds,
                Some("fieldSelector") => &mut found.fields,
                Some("labelSelector") => &mut found.labels,
                _ => continue,
            };
            if slot.is_none() {
                *slot = decode(value);
            }
        }
        found
    }

    pub(super) fn is_watch(&self) -> bool {
        match self.watch.as_deref() {
            None | Some("0") => false,
            Some("true") => true,
            Some(word) if word.eq_ignore_ascii_case("false") => false,
            // Go folds the long s to `s`, but only when it could read all the options.
            Some(word) if word.contains('ſ') => {
                !(word.replace('ſ', "s").eq_ignore_ascii_case("false")
                    && self.field_selector().is_some())
            }
            Some(_) => true,
        }
    }

    /// `pins_name` is for lists and watches: RBAC can then grant them by resource name.
    pub(super) fn into_selectors(self, pins_name: bool) -> Option<Selectors> {
        if self.fields.is_none() && self.labels.is_none() {
            return None;
        }
        let name = if pins_name && self.fields.is_some() { self.pinned_name() } else { None };
        let text = |selector: Option<Cow<'_, str>>| selector.unwrap_or_default().into_owned();
        Some(Selectors { fields: text(self.fields), labels: text(self.labels), name })
    }

    fn pinned_name(&self) -> Option<String> {
        let selector = self.field_selector()?;
        let name = selector.required_value("metadata.name")?;
        (!matches!(name, "" | "." | "..") && !name.contains(['/', '%'])).then(|| name.to_owned())
    }

    /// The field selector, unless any option is malformed: Kubernetes reads all of them or none.
    fn field_selector(&self) -> Option<FieldSelector> {
        for number in [&self.limit, &self.timeout_seconds].into_iter().flatten() {
            number.parse::<i64>().ok()?;
        }
        self.labels.as_deref().unwrap_or_default().parse::<LabelSelector>().ok()?;
        self.fields.as_deref().unwrap_or_default().parse().ok()
    }
}

//! The parts of a value that a reader needs.

/// Which fields to read. Of a list, it holds for each item. By default, none.
///
/// ```
/// use kcp_core::json::{Outline, Reader};
///
/// let outline = Outline::of("kind spec.ports.name");
/// let json = br#"{"kind": "Service", "spec": {"ports": [{"name": "web", "port": 80}]}, "status": {}}"#;
/// let read = Reader::new().only(&outline).parse(json)?;
/// assert_eq!(read.to_string(), r#"{"kind":"Service","spec":{"ports":[{"name":"web"}]}}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub(super) is_whole: bool,
    is_scalar: bool,
    fields: Vec<(Box<str>, Self)>,
}

impl Outline {
    /// All of a value.
    pub const WHOLE: &'static Self = &Self { is_whole: true, is_scalar: false, fields: Vec::new() };

    /// A value that should be no list or map. One that is, is read as empty.
    pub const SCALAR: &'static Self =
        &Self { is_whole: false, is_scalar: true, fields: Vec::new() };

    /// All that is at each of `paths`, which have dots between their keys and spaces between them.
    pub fn of(paths: &str) -> Self {
        let paths = paths.split_whitespace();
        paths.fold(Self::default(), |all, path| all.with(path.split('.'), Self::WHOLE))
    }

    /// Adds `part` at the end of `path`.
    #[must_use]
    pub fn with<'a>(mut self, path: impl IntoIterator<Item = &'a str>, part: &Self) -> Self {
        path.into_iter().fold(&mut self, Self::entry).add(part);
        self
    }

    fn add(&mut self, other: &Self) {
        self.is_whole |= other.is_whole;
        self.is_scalar |= other.is_scalar;
        other.fields.iter().for_each(|(key, part)| self.entry(key).add(part));
    }

    fn entry(&mut self, key: &str) -> &mut Self {
        let at = self.fields.iter().position(|(own, _)| **own == *key).unwrap_or_else(|| {
            self.fields.push((key.into(), Self::default()));
            self.fields.len() - 1
        });
        &mut self.fields[at].1
    }

    pub(super) fn has_items(&self) -> bool {
        !self.is_scalar || self.is_whole || !self.fields.is_empty()
    }

    #[inline]
    pub(super) fn field(&self, key: &str) -> Option<&Self> {
        match self.is_whole {
            true => Some(self),
            false => self.fields.iter().find(|(own, _)| **own == *key).map(|(_, part)| part),
        }
    }
}

/// An `Accept` header, read as leniently as Kubernetes reads it. It borrows, and never allocates.
///
/// ```
/// use kcp_core::Accept;
///
/// let accept = Accept::new("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,*/*");
/// assert!(accept.asks_for_partial_metadata());
/// assert_eq!(accept.ranges().next().and_then(|range| range.param("v")), Some("v1"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accept<'a>(&'a str);

/// One entry of an [`Accept`] header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MediaRange<'a> {
    main_type: &'a str,
    subtype: &'a str,
    params: &'a str,
}

impl<'a> Accept<'a> {
    /// Wraps the header's value.
    pub fn new(header: &'a str) -> Self {
        Self(header)
    }

    /// The header's value.
    pub fn as_str(&self) -> &'a str {
        self.0
    }

    /// The entries in the order written, less the malformed ones.
    pub fn ranges(&self) -> impl Iterator<Item = MediaRange<'a>> + use<'a> {
        self.0.split(',').filter_map(MediaRange::parse)
    }

    /// Whether any entry asks for `PartialObjectMetadata` or a list of it, whatever its quality. A
    /// wildcard request that does can be served across differing schemas.
    pub fn asks_for_partial_metadata(&self) -> bool {
        self.ranges().any(|range| {
            matches!(range.param("as"), Some("PartialObjectMetadata" | "PartialObjectMetadataList"))
        })
    }
}

impl<'a> MediaRange<'a> {
    fn parse(entry: &'a str) -> Option<Self> {
        let entry = trim(entry);
        let (media, params) = entry.split_once(';').unwrap_or((entry, ""));
        let (main_type, subtype) = match pair(media, '/') {
            Some(types) => types,
            None if trim(media.strip_suffix('/').unwrap_or(media)) == "*" => ("*", "*"),
            None => return None,
        };
        Some(Self { main_type, subtype, params })
    }

    /// `application` in `application/json`.
    pub fn main_type(&self) -> &'a str {
        self.main_type
    }

    /// `json` in `application/json`.
    pub fn subtype(&self) -> &'a str {
        self.subtype
    }

    /// The value of a parameter such as `as`, `g` or `v`. The last one of that name counts.
    pub fn param(&self, name: &str) -> Option<&'a str> {
        self.params
            .rsplit(';')
            .filter_map(|param| pair(param, '='))
            .find_map(|(key, value)| (key == name).then_some(value))
    }

    /// The `q` parameter: 1 if it is absent, and 0 if it is not a number.
    pub fn quality(&self) -> f32 {
        self.param("q")
            .map_or(1.0, |q| q.parse().ok().filter(|q: &f32| q.is_finite()).unwrap_or(0.0))
    }
}

/// Exactly two pieces. Kubernetes lets one trailing separator pass.
fn pair(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut pieces = text.split_terminator(separator);
    let pair = (trim(pieces.next()?), trim(pieces.next()?));
    pieces.next().is_none().then_some(pair)
}

/// Kubernetes trims spaces but not tabs.
fn trim(text: &str) -> &str {
    text.trim_matches(' ')
}

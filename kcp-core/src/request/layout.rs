//! Finds the parts of a Kubernetes API path.

/// A byte range of the path. The default is empty, which stands for an absent part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Span {
    #[inline]
    pub(super) fn of(self, path: &str) -> &str {
        self.get(path).unwrap_or_default()
    }

    #[inline]
    pub(super) fn get(self, path: &str) -> Option<&str> {
        if self.is_empty() { None } else { path.get(self.start as usize..self.end as usize) }
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    fn is(self, path: &str, word: &str) -> bool {
        path.as_bytes().get(self.start as usize..self.end as usize) == Some(word.as_bytes())
    }
}

/// The verbs that old clients put in the path, after the version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PathVerb {
    Watch,
    Proxy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) is_resource: bool,
    pub(super) verb: Option<PathVerb>,
    pub(super) group: Span,
    pub(super) version: Span,
    pub(super) namespace: Span,
    pub(super) resource: Span,
    pub(super) name: Span,
    pub(super) subresource: Span,
}

impl Layout {
    #[inline]
    pub(super) fn of(path: &str) -> Result<Self, &'static str> {
        if u32::try_from(path.len()).is_err() {
            return Err("it is longer than 4 GiB");
        }
        let mut segments = Segments::of(path.as_bytes());
        let group = match segments.next() {
            Some(prefix) if prefix.is(path, "api") => Some(Span::default()),
            Some(prefix) if prefix.is(path, "apis") => segments.next(),
            _ => None,
        };
        let (Some(group), Some(version), Some(mut resource)) =
            (group, segments.next(), segments.next())
        else {
            return Ok(Self::default());
        };

        let verb = if resource.is(path, "watch") {
            Some(PathVerb::Watch)
        } else if resource.is(path, "proxy") {
            Some(PathVerb::Proxy)
        } else {
            None
        };
        if verb.is_some() {
            resource = segments.next().ok_or("no resource follows the verb")?;
        }

        let (mut name, mut subresource) = (segments.next(), segments.next());
        let mut namespace = None;
        if resource.is(path, "namespaces") {
            namespace = name;
            // These two are the Namespace's own subresources; any other word is a resource in it.
            if let Some(inner) =
                subresource.filter(|word| !word.is(path, "status") && !word.is(path, "finalize"))
            {
                (resource, name, subresource) = (inner, segments.next(), segments.next());
            }
        }
        Ok(Self {
            is_resource: true,
            verb,
            group,
            version,
            namespace: namespace.unwrap_or_default(),
            resource,
            name: name.unwrap_or_default(),
            subresource: subresource.filter(|_| verb != Some(PathVerb::Proxy)).unwrap_or_default(),
        })
    }

    /// The layout of `path`, which is the old path with its resource cut to `len` bytes. It is `None`
    /// if the resource would then be read as something else.
    #[inline]
    pub(super) fn with_shorter_resource(self, path: &str, len: usize) -> Option<Self> {
        let resource = Span { end: self.resource.start + len as u32, ..self.resource };
        let cut = self.resource.end - resource.end;
        let moved = |span: Span| match span.start > resource.start {
            true => Span { start: span.start - cut, end: span.end - cut },
            false => span,
        };
        match resource.of(path) {
            "." | ".." => None,
            // All the words that `of` looks for after the version.
            "watch" | "proxy" | "namespaces" | "status" | "finalize" => {
                Self::of(path).ok().filter(|layout| layout.resource.start == resource.start)
            }
            _ => Some(Self {
                resource,
                name: moved(self.name),
                subresource: moved(self.subresource),
                ..self
            }),
        }
    }
}

/// The segments of a path, less the slashes at both ends. Inner empty segments count.
struct Segments<'a> {
    path: &'a [u8],
    at: usize,
}

impl<'a> Segments<'a> {
    #[inline]
    fn of(path: &'a [u8]) -> Self {
        let end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
        let at = path.iter().take_while(|&&byte| byte == b'/').count();
        Self { path: &path[..end], at }
    }
}

impl Iterator for Segments<'_> {
    type Item = Span;

    #[inline]
    fn next(&mut self) -> Option<Span> {
        let rest = self.path.get(self.at..).filter(|rest| !rest.is_empty())?;
        let start = self.at;
        let end = start + rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len());
        self.at = end + 1;
        // `Layout::of` has checked that the path's length fits.
        Some(Span { start: start as u32, end: end as u32 })
    }
}

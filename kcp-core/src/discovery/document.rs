use crate::Accept;

/// Names one discovery document. The core group's name is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Document<'a> {
    /// `/api`: the versions of the core group.
    Core,
    /// `/apis`: all other groups.
    Groups,
    /// `/apis/<group>`: its versions.
    Group(&'a str),
    /// `/api/<version>` or `/apis/<group>/<version>`: its resources.
    Version {
        /// The API group.
        group: &'a str,
        /// Its version.
        version: &'a str,
    },
}

impl<'a> Document<'a> {
    /// The document that is served at `path`, if it is the path of one.
    pub fn at(path: &'a str) -> Option<Self> {
        let mut segments = path.trim_matches('/').split('/');
        Some(match [(); 4].map(|()| segments.next()) {
            [Some("api"), None, ..] => Self::Core,
            [Some("apis"), None, ..] => Self::Groups,
            [_, Some(""), ..] => return None,
            [Some("api"), Some(version), None, _] => Self::Version { group: "", version },
            [Some("apis"), Some(group), None, _] => Self::Group(group),
            [Some("apis"), Some(group), Some(version), None] => Self::Version { group, version },
            _ => return None,
        })
    }

    /// The path that it is served at.
    pub fn path(self) -> String {
        match self {
            Self::Core => "/api".into(),
            Self::Groups => "/apis".into(),
            Self::Group(group) => format!("/apis/{group}"),
            Self::Version { group: "", version } => format!("/api/{version}"),
            Self::Version { group, version } => format!("/apis/{group}/{version}"),
        }
    }

    /// Whether it is `/api` or `/apis`, which every server has.
    pub fn is_root(self) -> bool {
        matches!(self, Self::Core | Self::Groups)
    }

    /// Whether a resource of `group` belongs in it. No `version` stands for every version.
    pub fn lists(self, group: &str, version: Option<&str>) -> bool {
        match self {
            Self::Core => group.is_empty(),
            Self::Groups => !group.is_empty(),
            Self::Group(own) => own == group,
            Self::Version { group: own_group, version: own } => {
                own_group == group && version.is_none_or(|version| version == own)
            }
        }
    }
}

/// The two forms of `/api` and `/apis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// It names groups and versions, and a client asks for each version's resources.
    Legacy,
    /// `apidiscovery.k8s.io/v2`, which holds the resources too.
    Aggregated,
}

impl Form {
    /// The form in which a client wants `document`. Every client reads the legacy one.
    pub fn negotiate(document: Document<'_>, accept: Accept<'_>) -> Self {
        let (mut best, mut best_quality) = (Self::Legacy, 0.0);
        for range in accept.ranges().filter(|_| document.is_root()) {
            let form = match (range.subtype(), ["g", "v", "as"].map(|name| range.param(name))) {
                ("json" | "*", [_, _, None]) => Self::Legacy,
                ("json", [Some("apidiscovery.k8s.io"), Some("v2"), Some(AGGREGATED)]) => {
                    Self::Aggregated
                }
                _ => continue,
            };
            if range.quality() > best_quality {
                (best, best_quality) = (form, range.quality());
            }
        }
        best
    }

    /// The `Accept` that asks for this form, and takes the legacy one from a server that lacks it.
    pub const fn accept(self) -> &'static str {
        match self {
            Self::Legacy => "application/json",
            Self::Aggregated => {
                "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
            }
        }
    }

    /// The `Content-Type` by which a client tells the form.
    pub const fn media_type(self) -> &'static str {
        match self {
            Self::Legacy => "application/json",
            Self::Aggregated => {
                "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
            }
        }
    }
}

/// The `kind` of the aggregated form.
pub(super) const AGGREGATED: &str = "APIGroupDiscoveryList";

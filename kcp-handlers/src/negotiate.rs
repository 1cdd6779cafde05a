//! The form in which a client wants objects: as they are, as a Table, or as their metadata.

use http::{HeaderMap, StatusCode, Uri, header::ACCEPT};
use kcp_core::{Accept, MediaRange, Quoted, Verb};
use serde_json::{Map, Value};

use crate::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Table,
    Metadata,
    MetadataList,
}

/// The versions of `meta.k8s.io`, which differ only in name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MetaVersion {
    V1,
    V1Beta1,
}

impl MetaVersion {
    pub(crate) fn api_version(self) -> &'static str {
        match self {
            Self::V1 => "meta.k8s.io/v1",
            Self::V1Beta1 => "meta.k8s.io/v1beta1",
        }
    }

    /// The `PartialObjectMetadata` with this metadata.
    pub(crate) fn partial(self, metadata: Value) -> Value {
        let metadata = if metadata.is_object() { metadata } else { Map::new().into() };
        Value::from_iter([
            ("kind", "PartialObjectMetadata".into()),
            ("apiVersion", self.api_version().into()),
            ("metadata", metadata),
        ])
    }
}

/// How much of its object a row carries: the `includeObject` query parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IncludeObject {
    /// Nothing.
    None,
    /// A `PartialObjectMetadata`, from which kubectl takes the namespace and the labels.
    #[default]
    Metadata,
    /// All of it, which `kubectl get --sort-by` needs.
    Object,
}

impl IncludeObject {
    pub(crate) fn of(uri: &Uri) -> Result<Self, Refusal> {
        let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        match &*query.find(|(key, _)| key == "includeObject").unwrap_or_default().1 {
            "None" => Ok(Self::None),
            "Metadata" | "" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            word => Err(Refusal::bad_request(format_args!(
                "includeObject must be Metadata, Object or None, not {}",
                Quoted(word)
            ))),
        }
    }
}

pub(crate) fn accept_lines(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers.get_all(ACCEPT).into_iter().filter_map(|line| line.to_str().ok())
}

/// The form of the most wanted range that can be served; `None` if that is plain JSON.
pub(crate) fn choose(
    headers: &HeaderMap,
    verb: &Verb,
) -> Result<Option<(Form, MetaVersion)>, Refusal> {
    let ranges = accept_lines(headers).flat_map(|line| Accept::new(line).ranges());
    let (mut best, mut best_quality, mut misfit) = (None, 0.0, false);
    for range in ranges.filter(allows_json) {
        let offer = match (range.param("as"), conversion(&range)) {
            (None, _) => None,
            (Some(_), None) => continue,
            (Some(_), Some((form, _))) if !fits(form, verb) => {
                misfit = true;
                continue;
            }
            (Some(_), offer) => offer,
        };
        if range.quality() > best_quality {
            (best, best_quality) = (Some(offer), range.quality());
        }
    }
    match best {
        None if misfit => Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            "ask for a list as PartialObjectMetadataList, and for one object as PartialObjectMetadata",
        )),
        best => Ok(best.flatten()),
    }
}

fn allows_json(range: &MediaRange<'_>) -> bool {
    matches!((range.main_type(), range.subtype()), ("application", "json" | "*") | ("*", "*"))
}

fn conversion(range: &MediaRange<'_>) -> Option<(Form, MetaVersion)> {
    let form = match range.param("as")? {
        "Table" => Form::Table,
        "PartialObjectMetadata" => Form::Metadata,
        "PartialObjectMetadataList" => Form::MetadataList,
        _ => return None,
    };
    match (range.param("g")?, range.param("v")?) {
        ("meta.k8s.io", "v1") => Some((form, MetaVersion::V1)),
        ("meta.k8s.io", "v1beta1") => Some((form, MetaVersion::V1Beta1)),
        _ => None,
    }
}

/// Clients ask for a watch by either name of partial metadata.
fn fits(form: Form, verb: &Verb) -> bool {
    match verb {
        Verb::Watch => true,
        Verb::List | Verb::DeleteCollection => form != Form::Metadata,
        _ => form != Form::MetadataList,
    }
}

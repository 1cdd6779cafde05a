use std::{borrow::Cow, fmt, marker::PhantomData};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::HeaderName;
use kcp_core::WorkspacePath;
use serde::de::{MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};

use super::CLUSTER_HEADER;
use super::head::{Head, front_filter};
use crate::credentials::adopt_protocol_token;
use crate::{Refusal, bearer_token, uri};

static SHARDED_HEADER: HeaderName = HeaderName::from_static("x-kubernetes-sharded-request");

/// Puts `/clusters/<name>` before the path of an in-cluster client, which knows of no prefix.
///
/// The name comes from the bearer token's claim `kubernetes.io.clusterName` or
/// `kubernetes.io/serviceaccount/clusterName`. The token is **not verified**: this is a routing hint,
/// and gives the caller nothing that typing the prefix would not.
///
/// A request is left alone if it names a cluster, is under `/services/` or has an
/// `X-Kubernetes-Sharded-Request` header, or if the claim is not a valid workspace path.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ServiceAccountLayer;

impl ServiceAccountLayer {
    /// The longest token that is read, in bytes. A longer one passes unread.
    pub const MAX_TOKEN_LEN: usize = 16 * 1024;

    /// The layer.
    pub fn new() -> Self {
        Self
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        if head.context.scope.is_some() {
            return Err(Refusal::misordered("ServiceAccountLayer", "ClusterScopeLayer"));
        }
        let (sent, headers) = (head.target.as_str(), &mut *head.headers);
        let is_routed = sent.starts_with("/clusters/")
            || sent.starts_with("/services/")
            || !sent.starts_with('/')
            || headers.get_all(&CLUSTER_HEADER).iter().any(|value| !value.is_empty())
            || headers.contains_key(&SHARDED_HEADER);
        if is_routed {
            return Ok(());
        }
        adopt_protocol_token(headers);
        if let Some(cluster) = bearer_token(headers).and_then(claimed_cluster) {
            let prefixed = uri::parse(["/clusters/", cluster.as_str(), sent].concat())?;
            head.rewrite(prefixed)?;
        }
        Ok(())
    }
}

front_filter!(ServiceAccountLayer);

#[derive(Deserialize)]
struct Claims<'a> {
    #[serde(rename = "kubernetes.io", borrow)]
    bound: Option<Object<BoundClaims<'a>>>,
    #[serde(rename = "kubernetes.io/serviceaccount/clusterName", borrow, default)]
    legacy: Cow<'a, str>,
}

#[derive(Deserialize)]
struct BoundClaims<'a> {
    #[serde(rename = "clusterName", borrow, default)]
    cluster: Cow<'a, str>,
}

/// Only a JSON object: a derived struct also takes an array for its fields in order.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Object<PhantomData<T>> {
    type Value = Object<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Object<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Object)
    }
}

fn claimed_cluster(token: &str) -> Option<WorkspacePath> {
    if token.len() > ServiceAccountLayer::MAX_TOKEN_LEN {
        return None;
    }
    let mut dots = memchr::memchr_iter(b'.', token.as_bytes());
    let (Some(first), Some(second), None) = (dots.next(), dots.next(), dots.next()) else {
        return None;
    };
    let payload = token.get(first + 1..second)?;
    let payload = URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?;
    let Object(Claims { bound, legacy }) = serde_json::from_slice(&payload).ok()?;
    let bound = bound.map(|Object(bound)| bound.cluster);
    bound.filter(|name| !name.is_empty()).unwrap_or(legacy).parse().ok()
}

use std::{collections::BTreeMap, sync::Arc};

use http::Request;
use kcp_core::{BoxError, Identity, Quoted, RequestInfo, RequestedCluster};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::Layer;
use tower::filter::{Filter, Predicate};

use super::ClientError;
use super::url::{SplitPath, with_path};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Turns `widgets` into `widgets:<identity>` in requests to `/clusters/*`.
///
/// A request that has that identity already passes as it is, and one with another is an error.
/// Resources that it has no identity for pass.
#[derive(Clone, Debug, Default)]
pub struct AddIdentityLayer {
    /// By group, then resource.
    identities: Arc<BTreeMap<String, BTreeMap<String, Identity>>>,
    any_cluster: bool,
}

impl AddIdentityLayer {
    /// A layer that knows no identity yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the identity of a resource, in all versions. The core group is `""`.
    #[must_use]
    pub fn identity(mut self, group: &str, resource: &str, identity: Identity) -> Self {
        let group = Arc::make_mut(&mut self.identities).entry(group.to_owned()).or_default();
        group.insert(resource.to_owned(), identity);
        self
    }

    /// Adds identities whatever the cluster: for a server that takes them anywhere, or where
    /// `/clusters/*` is added further in.
    #[must_use]
    pub fn in_any_cluster(mut self) -> Self {
        self.any_cluster = true;
        self
    }
}

impl<B> Predicate<Request<B>> for AddIdentityLayer {
    type Request = Request<B>;

    fn check(&mut self, mut request: Request<B>) -> Result<Request<B>, BoxError> {
        let path = request.uri().path();
        let split = SplitPath::of(path);
        if !self.any_cluster && split.requested_cluster() != Some(RequestedCluster::Wildcard) {
            return Ok(request);
        }
        let info = RequestInfo::parse(request.method(), split.rest).map_err(ClientError::new)?;
        let (resource, given) = Identity::split(info.resource()).map_err(ClientError::new)?;
        let known = self.identities.get(info.api_group()).and_then(|group| group.get(resource));
        let (Some(identity), Some(position)) = (known, info.resource_position()) else {
            return Ok(request);
        };
        match given {
            Some(given) if given == *identity => return Ok(request),
            Some(given) => {
                return Err(ClientError::new(format_args!(
                    "the request names the identity {} for {}, but this client's is {}",
                    Quoted(given.as_str()),
                    Quoted(resource),
                    Quoted(identity.as_str()),
                ))
                .into());
            }
            None => {}
        }
        // The position counts decoded segments, so it would be that of another one here.
        if info.path().matches('/').count() != split.rest.matches('/').count() {
            return Err(
                ClientError::new("cannot add an identity to a path with an encoded slash").into()
            );
        }

        let mut rewritten = path.strip_suffix(split.rest).unwrap_or_default().to_owned();
        for (index, segment) in split.rest.split('/').enumerate().skip(1) {
            rewritten.extend(["/", segment]);
            if index == position {
                rewritten.push(':');
                rewritten.extend(utf8_percent_encode(identity.as_str(), ESCAPED));
            }
        }
        *request.uri_mut() = with_path(request.uri(), rewritten)?;
        Ok(request)
    }
}

impl<S> Layer<S> for AddIdentityLayer {
    type Service = Filter<S, Self>;

    fn layer(&self, inner: S) -> Self::Service {
        Filter::new(inner, self.clone())
    }
}

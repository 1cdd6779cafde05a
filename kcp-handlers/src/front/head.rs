//! What the front filters work on.
//!
//! Run as one stage, they look the context up once and build the new URI once.

use http::uri::{PathAndQuery, Uri};
use http::{HeaderMap, Method, request::Parts};
use kcp_core::{RequestError, RequestInfo};

use crate::{Refusal, RequestContext, uri};

pub(super) struct Head<'a> {
    pub(super) method: &'a Method,
    pub(super) headers: &'a mut HeaderMap,
    pub(super) context: &'a mut RequestContext,
    pub(super) target: Target<'a>,
}

/// The request's path and query, less a prefix that is still in the URI.
pub(super) struct Target<'a> {
    uri: &'a mut Uri,
    skipped: usize,
}

impl Target<'_> {
    #[inline]
    pub(super) fn as_str(&self) -> &str {
        uri::path_and_query(self.uri).get(self.skipped..).unwrap_or_default()
    }

    #[inline]
    pub(super) fn path(&self) -> &str {
        self.uri.path().get(self.skipped..).unwrap_or_default()
    }

    #[inline]
    pub(super) fn request_info(&self, method: &Method) -> Result<RequestInfo, RequestError> {
        RequestInfo::from_parts(method, self.path(), self.uri.query())
    }

    /// What is left must start with `/`.
    #[inline]
    pub(super) fn skip(&mut self, len: usize) {
        self.skipped += len;
    }

    /// The text as it is now, without copying it: a path and query, and where in that it starts.
    pub(super) fn snapshot(&self) -> Option<(PathAndQuery, usize)> {
        Some((self.uri.path_and_query()?.clone(), self.skipped))
    }
}

impl<'a> Head<'a> {
    #[inline]
    pub(super) fn of(request: &'a mut Parts) -> Self {
        let Parts { method, uri, headers, extensions, .. } = request;
        let context = RequestContext::entry(extensions);
        Self { method, headers, context, target: Target { uri, skipped: 0 } }
    }

    /// Gives the URI what the steps have left of it.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<(), Refusal> {
        if self.target.skipped > 0 {
            self.rewrite(uri::parse(self.target.as_str())?)?;
        } else if self.context.scope.is_some() && self.context.original_uri.is_none() {
            self.context.original_uri = Some(self.target.uri.clone());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn rewrite(&mut self, target: PathAndQuery) -> Result<(), Refusal> {
        let old = uri::replace(self.target.uri, target)?;
        self.context.original_uri.get_or_insert(old);
        self.target.skipped = 0;
        Ok(())
    }
}

/// Makes a filter and a layer of a type with a `step` method.
macro_rules! front_filter {
    ($name:ident) => {
        impl $crate::Filter for $name {
            fn apply(&self, request: &mut http::request::Parts) -> Result<(), Refusal> {
                let mut head = Head::of(request);
                let outcome = self.step(&mut head);
                head.context.report();
                outcome.and_then(|()| head.finish())
            }
        }

        $crate::filter::filter_layer!($name);
    };
}
pub(super) use front_filter;

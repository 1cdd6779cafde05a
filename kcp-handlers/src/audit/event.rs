use std::collections::BTreeMap;
use std::{net::IpAddr, time::SystemTime};

use http::header::USER_AGENT;
use http::{Request, StatusCode, Uri};
use kcp_core::auth::UserInfo;
use serde_json::{Map, Value, json};

use crate::AuditAnnotations;

/// One request as an `audit.k8s.io/v1` Event at the Metadata level, refused or not.
///
/// Begin it outside the stack. The event holds no header but `User-Agent`, and no value of a query
/// parameter whose name has `token` in it. The workspace is among its annotations.
///
/// ```
/// use std::time::SystemTime;
/// use kcp_handlers::{AuditEvent, Filter, FrontLayer};
///
/// let mut request = http::Request::delete("/clusters/root/api/v1/namespaces/shop").body(())?;
/// let event = AuditEvent::begin(&mut request, "1", SystemTime::UNIX_EPOCH);
/// FrontLayer::new().apply(&mut request.into_parts().0)?;
///
/// let line = event.finish(Some(http::StatusCode::UNAUTHORIZED), SystemTime::UNIX_EPOCH);
/// assert_eq!([&line["verb"], &line["objectRef"]["name"]], ["delete", "shop"]);
/// assert_eq!(line["annotations"]["tenancy.kcp.io/workspace"], "root");
/// assert_eq!(line["stageTimestamp"], "1970-01-01T00:00:00.000000Z");
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct AuditEvent {
    fields: Value,
    annotations: AuditAnnotations,
}

impl AuditEvent {
    /// Starts the event of a request that arrived at `now`. `id` should be unique, such as a UUID.
    pub fn begin<B>(request: &mut Request<B>, id: &str, now: SystemTime) -> Self {
        let agent = request.headers().get(USER_AGENT);
        let fields = json!({
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": "Metadata",
            "auditID": id,
            "stage": "ResponseComplete",
            "requestURI": without_tokens(request.uri()),
            "verb": request.method().as_str().to_ascii_lowercase(),
            "user": {},
            "userAgent": agent.map(|agent| String::from_utf8_lossy(agent.as_bytes())),
            "requestReceivedTimestamp": timestamp(now),
        });
        Self { fields, annotations: AuditAnnotations::attach(request.extensions_mut()) }
    }

    /// Says where the request came from.
    #[must_use]
    pub fn with_source(mut self, address: IpAddr) -> Self {
        self.fields["sourceIPs"] = json!([address]);
        self
    }

    /// The event of a long-running response whose head has been sent, or `None` for any other.
    pub fn started(&self, code: StatusCode, now: SystemTime) -> Option<Value> {
        self.annotations.request_info().filter(|info| info.is_long_running())?;
        let mut event = self.clone().finish(Some(code), now);
        event["stage"] = "ResponseStarted".into();
        Some(event)
    }

    /// The event of the finished request. `code` is `None` if the client left before the answer.
    pub fn finish(self, code: Option<StatusCode>, now: SystemTime) -> Value {
        let Self { fields: mut event, annotations } = self;
        event["stageTimestamp"] = timestamp(now).into();
        event["annotations"] = json!(BTreeMap::from_iter(annotations.to_vec()));
        if let Some(code) = code {
            event["responseStatus"] = json!({"metadata": {}, "code": code.as_u16()});
        }
        if let Some(user) = annotations.user() {
            event["user"] = json!(UserInfo::from(user.impersonator().unwrap_or(&user)));
            event["impersonatedUser"] = json!(user.impersonator().map(|_| UserInfo::from(&user)));
        }
        if let Some(info) = annotations.request_info() {
            event["verb"] = info.verb().as_str().into();
            let object = info.is_resource_request().then(|| {
                without_empty(json!({
                    "resource": info.resource(),
                    "namespace": info.namespace(),
                    "name": info.name(),
                    "apiGroup": info.api_group(),
                    "apiVersion": info.api_version(),
                    "subresource": info.subresource(),
                }))
            });
            event["objectRef"] = object.into();
        }
        without_empty(event)
    }
}

fn without_empty(mut object: Value) -> Value {
    let keep =
        |fields: &mut Map<_, _>| fields.retain(|_, it: &mut Value| !it.is_null() && it != "");
    object.as_object_mut().map(keep);
    object
}

fn without_tokens(uri: &Uri) -> String {
    let Some(query) = uri.query() else { return uri.path().to_owned() };
    let pairs = query.split('&').map(|pair| {
        let key = pair.split('=').next().unwrap_or_default();
        let decoded = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
        if decoded.to_ascii_lowercase().contains("token") { key } else { pair }
    });
    format!("{}?{}", uri.path(), Vec::from_iter(pairs).join("&"))
}

fn timestamp(time: SystemTime) -> String {
    format!("{:.6}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

use std::sync::Arc;

use http::{StatusCode, request::Parts};
use kcp_core::{BoxError, auth::User};
use kcp_handlers::proxy::FrontProxyAuthenticator;
use kcp_handlers::{AuthenticationLayer, Authenticator, Refusal, bearer_token};
use tower::Layer;

use crate::common::{Recorder, context, request, request_by, send, status, token_is_name};

/// Has no ready answer, so the layer must wait for it.
struct Remote;

impl Authenticator for Remote {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        match bearer_token(&request.headers) {
            Some("broken") => Err("the provider is down".into()),
            Some("later") => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "try later").into()),
            Some("nameless") => Ok(Some(User::new(""))),
            Some("guest") => Ok(Some(User::anonymous())),
            _ => Ok(token_is_name(request)),
        }
    }
}

#[test]
fn no_user_and_an_error_both_give_kubernetes_401() {
    let host = Recorder::default();
    let service = AuthenticationLayer::new(Arc::new(Remote)).layer(host.clone());
    for request in [
        request("GET /api", &[]),
        request_by("broken", "GET /api"),
        request_by("nameless", "GET /api"),
    ] {
        let status = status(&send(&service, request));
        assert_eq!(
            (status.code, status.reason.as_str(), status.message.as_str()),
            (401, "Unauthorized", "Unauthorized")
        );
    }
    assert_eq!(status(&send(&service, request_by("later", "GET /api"))).message, "try later");
    assert!(host.take().is_empty());
}

#[test]
fn every_user_but_an_anonymous_one_is_authenticated() {
    let host = Recorder::default();
    let service = AuthenticationLayer::new(Remote).layer(host.clone());
    for (token, group) in [("alice", "system:authenticated"), ("guest", "system:unauthenticated")] {
        send(&service, request_by(token, "GET /api"));
        assert_eq!(Vec::from_iter(context(&host.only()).user().unwrap().groups()), [group]);
    }
}

#[test]
fn claimed_identities_are_removed_and_secrets_stay_out_of_debug() {
    let host = Recorder::default();
    let service =
        AuthenticationLayer::new(|_: &Parts| Some(User::new("alice"))).layer(host.clone());
    let headers = [
        ("Authorization", "Bearer s3cret"),
        ("Cookie", "id=s3cret"),
        ("Proxy-Authorization", "Basic s3cret"),
        ("Sec-WebSocket-Protocol", "base64url.bearer.authorization.k8s.io.s3cret"),
        ("X-REMOTE-GROUP", "system:masters"),
        ("X-Remote-Group", "more"),
        ("X_Remote_Extra_X", "y"),
        ("X-Other", "shown"),
    ];
    send(&service, request("GET /api", &headers));
    let seen = host.only();
    let mut names = Vec::from_iter(seen.headers.keys().map(|name| name.as_str()));
    names.sort_unstable();
    assert_eq!(
        names,
        ["authorization", "cookie", "proxy-authorization", "sec-websocket-protocol", "x-other"]
    );
    let shown = format!("{seen:?} {:?}", context(&seen));
    assert!(
        shown.contains("shown") && shown.contains("alice") && !shown.contains("s3cret"),
        "{shown}"
    );
}

#[test]
fn only_a_bearer_header_has_a_token() {
    for (value, token) in [
        ("Bearer a.b", Some("a.b")),
        ("bEARER  a ", Some("a")),
        ("Bearer ", None),
        ("Bearera.b", None),
        ("Basic a.bcd", None),
        ("", None),
    ] {
        assert_eq!(
            bearer_token(request("GET /", &[("authorization", value)]).headers()),
            token,
            "{value}"
        );
    }
}

#[test]
fn a_closure_gives_one_answer_with_or_without_waiting_and_behind_an_arc() {
    use kcp_handlers::Authenticator;

    let authenticator = std::sync::Arc::new(|_: &Parts| Some(User::new("alice")));
    let (parts, _) = request("GET /api", &[]).into_parts();
    let waited = futures_executor::block_on(authenticator.authenticate(&parts));
    for answer in [waited, authenticator.authenticate_now(&parts).unwrap()] {
        assert_eq!(answer.unwrap(), Some(User::new("alice")));
    }
}

#[test]
fn a_token_that_was_not_looked_at_goes_no_further() {
    let host = Recorder::default();
    let behind = FrontProxyAuthenticator::new(|_: &Parts| true).or(token_is_name);
    let service = AuthenticationLayer::new(Arc::new(behind)).layer(host.clone());
    let headers = [("Authorization", "Bearer bob"), ("X-Remote-User", "alice")];
    for (sent, user, token) in [(&headers[..], "alice", None), (&headers[..1], "bob", Some("bob"))]
    {
        send(&service, request("GET /api", sent));
        let seen = host.only();
        assert_eq!(context(&seen).user().unwrap().name(), user);
        assert_eq!(bearer_token(&seen.headers), token);
    }
}

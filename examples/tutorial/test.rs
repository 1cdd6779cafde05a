use axum::body::Body;
use http::Request;
use kcp_core::{BoxError, home::HomeScheme};
use kcp_handlers::testing::IsolationCheck;
use serde_json::json;
use tower::ServiceExt;

#[tokio::test(flavor = "multi_thread")]
async fn no_tenant_sees_another() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    let (service, tokens) = crate::build(dir.path(), "https://widgets.example".parse()?)?;
    let (home, [_, (_, alice), (_, bob)]) =
        (|user| HomeScheme::default().home_of(user), &tokens[..])
    else {
        return Err("three users".into());
    };
    let report = IsolationCheck::new()
        .workspace(home("alice")?, &**alice)
        .workspace(home("bob")?, &**bob)
        .outsider(home("alice")?, &**bob)
        .sample(
            json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"colour": "red"}}),
        )
        .check(service.map_request(|it: Request<_>| it.map(Body::new)), tokio::time::sleep)
        .await?;
    println!("{report}");
    Ok(())
}

use serde_json::json;

/// JSON, which is YAML too.
pub(super) fn render(
    server: &str,
    ca_bundle: &str,
    users: &[(impl AsRef<str>, impl AsRef<str>)],
) -> String {
    // A cluster for each context, so that a user who changes workspace does not move the others.
    let cluster = json!({"server": server, "certificate-authority-data": ca_bundle});
    let (mut clusters, mut tokens, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for (name, token) in users {
        let name = name.as_ref();
        clusters.push(json!({"name": name, "cluster": cluster}));
        tokens.push(json!({"name": name, "user": {"token": token.as_ref()}}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": users.first().map_or("", |(name, _)| name.as_ref()),
        "clusters": clusters,
        "users": tokens,
        "contexts": contexts,
    });
    format!("{config:#}\n")
}

use kcp_examples::testing::{Output, explain};
use serde_json::json;

fn ask(line: &str) -> Output {
    let args = Vec::from_iter(line.split(' ').chain(["-f", "-"]));
    explain(&args, include_str!("../../explain/sharing.yaml"))
}

#[test]
fn can_i_names_the_rule_that_allows_or_the_step_that_refuses() {
    for (line, answer, step) in [
        ("--as bob --workspace root:team list configmaps", "yes", r#"RoleBinding "readers""#),
        ("--as bob --workspace root:team get configmaps/a -n shop", "no", "no rule allows it"),
        ("--as bob --workspace root:team list configmaps -A", "no", "no rule allows it"),
        ("--as bob --workspace root:team get /version", "yes", "system:discovery"),
        ("--as bob list configmaps", "no", "may not enter"),
        (
            "--as carol --as-group auditors --workspace root:team list configmaps",
            "no",
            "may not enter",
        ),
        (
            "--as carol --as-group system:kcp:admin --workspace * list deployments.apps -A",
            "yes",
            "server-wide",
        ),
        (
            "--as system:serviceaccount:default:robot --workspace root:team get /api",
            "yes",
            "system:discovery",
        ),
    ] {
        let said = ask(&format!("-o json can-i {line}")).json();
        let last = said["steps"].as_array().unwrap().last().unwrap().as_str().unwrap();
        assert!(said["answer"] == answer && last.contains(step), "{line}: {said}");
    }
    ask("can-i --as bob --workspace root:nope get pods").fails("does not exist");
    let text = ask("can-i --as bob --workspace root:team list configmaps").success();
    assert!(include_str!("../../../docs/rbac.md").contains(&text), "{text}");
}

#[test]
fn who_can_lists_each_subject() {
    let found = ask("-o json who-can --workspace root:team list configmaps").json();
    let names = Vec::from_iter(found.as_array().unwrap().iter().map(|it| &it["name"]));
    assert_eq!(names, ["bob", "auditors", "system:kcp:admin"]);
    assert_eq!(
        found[0],
        json!({"kind": "User", "name": "bob", "binding": "default/readers", "role": "reader"})
    );
}

use std::time::{Duration, SystemTime};

use kcp_core::workspace::{Mount, MountObject, MountRef, MountType, Phase, Workspace};
use kcp_core::{Condition, ConditionStatus};
use serde_json::{Value, json};

fn mounted() -> Workspace {
    let mut workspace = Workspace::new("edge");
    workspace.spec.mount.insert(Mount::new(MountType::Proxy)).reference =
        Some(MountRef::new("example.com/v1", "Edge", None, "e"));
    workspace
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

/// Propagates at `seconds`, and checks that doing so again later changes nothing.
fn propagate(workspace: &mut Workspace, status: Option<Value>, seconds: u64) -> bool {
    let object = status.map(|status| MountObject::from_json(&json!({"status": status})));
    let changed = workspace.propagate_mount(object.as_ref(), at(seconds));
    let once = workspace.clone();
    assert!(!workspace.propagate_mount(object.as_ref(), at(seconds + 100)));
    assert_eq!(*workspace, once);
    changed
}

fn ready_with(conditions: Value) -> Option<Value> {
    Some(
        json!({"phase": "Ready", "URL": "https://a.example", "caBundle": "AA==", "conditions": conditions}),
    )
}

fn condition<'a>(workspace: &'a Workspace, type_: &str) -> Option<&'a Condition> {
    Condition::find(&workspace.status.conditions, type_)
}

#[test]
fn the_workspace_follows_its_mount_object() {
    let mut workspace = mounted();
    assert!(propagate(&mut workspace, ready_with(json!([])), 1));
    assert_eq!(
        (workspace.spec.url.as_deref(), workspace.spec.ca_bundle.as_deref()),
        (Some("https://a.example"), Some("AA=="))
    );
    assert_eq!(workspace.status.phase, Some(Phase::Ready));
    assert_eq!(condition(&workspace, "WorkspaceMountReady").unwrap().status, ConditionStatus::True);

    for (status, reason, message) in [
        (
            Some(json!({"phase": "Connecting"})),
            "MountObjectNotReady",
            r#"Edge "e" is not ready: its phase is "Connecting""#,
        ),
        (
            Some(json!({"phase": "Ready", "URL": ""})),
            "MountObjectNotReady",
            r#"Edge "e" is not ready: it has no status.URL"#,
        ),
        (
            Some(json!(["any", "kind"])),
            "MountObjectNotReady",
            r#"Edge "e" is not ready: it has no status.phase"#,
        ),
        (None, "MountObjectNotFound", r#"Edge "e" was not found"#),
    ] {
        assert!(propagate(&mut workspace, status, 2));
        let ready = condition(&workspace, "WorkspaceMountReady").unwrap();
        assert_eq!(
            (ready.status, ready.reason.as_str(), ready.message.as_str()),
            (ConditionStatus::False, reason, message)
        );
        assert_eq!(
            (&workspace.status.phase, &workspace.spec.url, &workspace.spec.ca_bundle),
            (&Some(Phase::Unavailable), &None, &None)
        );
    }
    assert!(propagate(&mut workspace, ready_with(json!([])), 3));
    assert_eq!(workspace.status.phase, Some(Phase::Ready));
}

#[test]
fn workspace_conditions_are_mirrored_while_they_last() {
    let mut workspace = mounted();
    let tunnel = |status| json!([{"type": "WorkspaceTunnel", "status": status, "observedGeneration": 9}, {"type": "Private", "status": "False"}, 7]);
    propagate(&mut workspace, ready_with(tunnel("True")), 1);
    assert_eq!(
        (&workspace.status.phase, condition(&workspace, "Private")),
        (&Some(Phase::Ready), None)
    );

    propagate(&mut workspace, ready_with(tunnel("False")), 2);
    let copy = condition(&workspace, "WorkspaceTunnel").unwrap();
    assert_eq!((copy.last_transition_time, copy.observed_generation), (Some(at(2).into()), None));
    assert_eq!(workspace.status.phase, Some(Phase::Unavailable));

    propagate(&mut workspace, ready_with(json!([])), 3);
    assert_eq!(
        (&workspace.status.phase, condition(&workspace, "WorkspaceTunnel")),
        (&Some(Phase::Ready), None)
    );
}

#[test]
fn an_object_cannot_overrule_the_servers_own_conditions() {
    let mut workspace = mounted();
    workspace.status.conditions =
        vec![Condition::new("WorkspaceScheduled", false), Condition::new("Other", true)];
    propagate(
        &mut workspace,
        Some(
            json!({"conditions": [{"type": "WorkspaceScheduled", "status": "True"}, {"type": "WorkspaceMountReady", "status": "True"}]}),
        ),
        1,
    );
    let statuses = Vec::from_iter(
        workspace
            .status
            .conditions
            .iter()
            .map(|condition| (condition.type_.as_str(), condition.status)),
    );
    assert_eq!(
        statuses,
        [
            ("WorkspaceScheduled", false.into()),
            ("Other", true.into()),
            ("WorkspaceMountReady", false.into())
        ]
    );
}

#[test]
fn other_phases_and_workspaces_without_a_ref_are_left_alone() {
    let mut workspace = mounted();
    workspace.status.phase = Some(Phase::Scheduling);
    propagate(&mut workspace, ready_with(json!([])), 1);
    assert_eq!(workspace.status.phase, Some(Phase::Scheduling));

    let mut link = Workspace::new("link");
    (link.spec.mount, link.spec.url) =
        (Some(Mount::new(MountType::LogicalCluster)), Some("/clusters/root".into()));
    assert!(!propagate(&mut link, None, 1));
}

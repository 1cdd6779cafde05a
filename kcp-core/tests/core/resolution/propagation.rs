use kcp_core::workspace::{Mount, MountObject, MountRef, MountType, Phase, Workspace};
use kcp_core::{Condition, ConditionStatus};
use serde_json::{Value, json};

use super::world::World;
use crate::common::at;

fn mounted() -> Workspace {
    let mut workspace = Workspace::new("edge");
    workspace.spec.mount.insert(Mount::new(MountType::Proxy)).reference =
        Some(MountRef::new("example.com/v1", "Edge", None, "e"));
    workspace
}

/// Propagates at `seconds`, and checks that doing so again later changes nothing.
fn propagate(workspace: &mut Workspace, status: Option<Value>, seconds: u64) -> bool {
    let object =
        status.map(|status| MountObject::parse(json!({"status": status}).to_string().as_bytes()));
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
            (&Some(Phase::Unavailable), &Some("https://a.example".into()), &None)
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
fn a_new_mount_goes_from_scheduling_to_ready_with_its_object() {
    let mut workspace = mounted();
    workspace.status.phase = Some(Phase::Scheduling);
    propagate(&mut workspace, None, 1);
    assert_eq!(workspace.status.phase, Some(Phase::Scheduling));

    let mut clusterless = workspace.clone();
    clusterless.spec.mount.as_mut().unwrap().resources = Some(Vec::new());
    propagate(&mut clusterless, ready_with(json!([])), 2);
    assert_eq!(clusterless.status.phase, Some(Phase::Scheduling));

    propagate(&mut workspace, ready_with(json!([])), 2);
    assert_eq!(workspace.status.phase, Some(Phase::Ready));
}

#[test]
fn a_mount_whose_object_is_gone_leads_nowhere_in_any_phase() {
    for phase in [Phase::Ready, Phase::Initializing, Phase::Terminating, "Future".into()] {
        let mut workspace = mounted();
        workspace.status.phase = Some(phase);
        let mut route = |status| {
            propagate(&mut workspace, status, 1);
            World::new().workspace("root", "m", json!(workspace)).route("root:m", "/api")
        };
        assert_eq!(route(ready_with(json!([]))), "proxy https://a.example/api");
        assert!(route(None).starts_with("503"));
    }
}

#[test]
fn what_a_workspace_copies_is_bounded_and_no_failure_is_lost() {
    let long = "x".repeat(20_000);
    let condition = |n: usize| {
        let status = if n == 99 { "False" } else { "True" };
        json!({"type": format!("Workspace{n}"), "status": status, "message": long, "more": long})
    };
    let too_long = json!({"phase": "Ready", "URL": format!("https://a.example/{long}")});
    for status in [ready_with((0..100).map(condition).collect()), Some(too_long)] {
        let mut workspace = mounted();
        propagate(&mut workspace, status, 1);
        assert_eq!(workspace.status.phase, Some(Phase::Unavailable));
        assert!(json!(workspace).to_string().len() < long.len());
    }
}

#[test]
fn a_workspace_without_a_ref_is_left_alone() {
    let mut link = Workspace::new("link");
    (link.spec.mount, link.spec.url) =
        (Some(Mount::new(MountType::LogicalCluster)), Some("/clusters/root".into()));
    assert!(!propagate(&mut link, None, 1));
}

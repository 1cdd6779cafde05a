use std::error::Error;

use futures_executor::block_on;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::workspace::{MountRef, MountType, Workspace};
use kcp_core::{BoxError, Status, Verb};
use kcp_registry::{Cluster, GlobalReaders, MountAdmission};

use crate::{GLOBAL, alice, cluster_ref, mounting, other, root};

/// Anyone named alice may get `a/prod` in `root`.
fn alice_gets_prod(request: &Attributes<'_>) -> Decision {
    let asked = (request.verb(), request.api_group(), request.resource());
    Decision::allow_if(
        asked == (&Verb::Get, Cluster::GROUP, "clusters")
            && request.user().name() == "alice"
            && request.cluster() == Some(&root())
            && (request.namespace(), request.name()) == (Some("a"), Some("prod")),
    )
}

fn code(authorizer: impl Authorizer, user: &User, old: Option<&Workspace>, new: &Workspace) -> u16 {
    let answer = block_on(MountAdmission::new(authorizer).check(user, &root(), old, new));
    answer.map_or_else(|error| Status::from(error).code, |()| 200)
}

fn of(namespace: &str, name: &str) -> Workspace {
    mounting(cluster_ref(Some(namespace), name))
}

#[test]
fn the_author_must_be_able_to_get_that_very_cluster() {
    assert_eq!(code(alice_gets_prod, &alice(), None, &of("a", "prod")), 200);
    assert_eq!(code(alice_gets_prod, &alice(), None, &of("a", "dev")), 403);
    assert_eq!(code(alice_gets_prod, &alice(), None, &of("b", "prod")), 403);
    assert_eq!(code(alice_gets_prod, &User::new("bob"), None, &of("a", "prod")), 403);
}

#[test]
fn rights_are_those_in_the_workspaces_logical_cluster_whatever_it_is_annotated_with() {
    let mut workspace = of("a", "prod");
    workspace.metadata.set_cluster(&root());
    let admission = MountAdmission::new(alice_gets_prod);
    let error = block_on(admission.check(&alice(), &other(), None, &workspace)).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"Workspace "mounted" is forbidden: user "alice" cannot get Cluster "prod" in the namespace "a""#
    );
    assert_eq!(Status::from(error).details.unwrap().group, "tenancy.kcp.io");
}

#[test]
fn an_update_that_changes_or_adds_the_ref_is_checked() {
    let foreign = mounting(MountRef::new("example.com/v1", "Edge", Some("b"), "prod"));
    for old in [of("a", "prod"), of("b", "dev"), Workspace::new("mounted"), foreign] {
        assert_eq!(code(alice_gets_prod, &alice(), Some(&old), &of("b", "prod")), 403);
    }
    assert_eq!(code(alice_gets_prod, &alice(), Some(&of("b", "prod")), &of("a", "prod")), 200);
}

#[test]
fn an_update_passes_only_if_it_leaves_anothers_mount_alone_or_removes_it() {
    let old = of("b", "prod");
    let mut new = old.clone();
    new.metadata.labels.insert("team".into(), "a".into());
    assert_eq!(code(alice_gets_prod, &alice(), Some(&old), &new), 200);
    new.spec.mount.as_mut().unwrap().type_ = Some(MountType::Redirect);
    assert_eq!(code(alice_gets_prod, &alice(), Some(&old), &new), 403);
    assert_eq!(code(alice_gets_prod, &alice(), Some(&old), &Workspace::new("mounted")), 200);
}

#[test]
fn a_namesake_from_another_logical_cluster_is_refused() {
    let workspace = of("a", "prod");
    assert_eq!(code(alice_gets_prod, &alice().with_origin(root()), None, &workspace), 200);
    let foreign = alice().with_origin(other());
    assert_eq!(code(alice_gets_prod, &foreign, None, &workspace), 403);
    assert_eq!(code(alice_gets_prod, &foreign.qualified(), None, &workspace), 403);
}

#[test]
fn a_ref_with_no_namespace_needs_the_right_wherever_it_may_be_found() {
    let readers = || GlobalReaders::in_cluster(root());
    let default =
        |request: &Attributes<'_>| Decision::allow_if(request.namespace() == Some("default"));
    for bare in [None, Some("")].map(|namespace| mounting(cluster_ref(namespace, "prod"))) {
        assert_eq!(code(readers(), &alice(), None, &bare), 403);
        assert_eq!(code(default, &alice(), None, &bare), 403);
        assert_eq!(code(readers().or(default), &alice(), None, &bare), 200);
        let moved =
            MountAdmission::new(readers().or(default)).with_global_namespace("z".parse().unwrap());
        assert!(block_on(moved.check(&alice(), &root(), None, &bare)).is_err());
    }
    assert_eq!(code(readers(), &alice(), None, &of(GLOBAL, "prod")), 200);
}

#[test]
fn a_malformed_ref_is_refused_even_for_one_who_may_do_everything() {
    let reaching = |field: &str| {
        let mut reference = cluster_ref(Some("a"), "prod");
        reference.unknown.insert(field.into(), "root:other".into());
        reference
    };
    for reference in [
        cluster_ref(Some("a"), ""),
        cluster_ref(None, "b/prod"),
        cluster_ref(Some("other|b"), "prod"),
        MountRef::new("clusterregistry.k8s.io/v1", "Cluster", Some("b"), "prod"),
        MountRef::new("ClusterRegistry.k8s.io", "Cluster", Some("b"), "prod"),
        MountRef::new(Cluster::API_VERSION, "clusters", Some("b"), "prod"),
        reaching("path"),
        reaching("cluster"),
    ] {
        let workspace = mounting(reference);
        let all = |_: &Attributes<'_>| Decision::Allow;
        assert_eq!(code(all, &alice(), None, &workspace), 422, "{workspace:?}");
    }
}

#[test]
fn other_kinds_are_left_to_the_host() {
    let workspace =
        mounting(MountRef::new("cluster.x-k8s.io/v1beta1", "Cluster", Some("b"), "prod"));
    assert_eq!(code(alice_gets_prod, &alice(), None, &workspace), 200);
}

#[test]
fn only_an_allow_admits() {
    for decision in [Decision::NoOpinion, Decision::Delegate, Decision::Deny("no".into())] {
        assert_eq!(
            code(|_: &Attributes<'_>| decision.clone(), &alice(), None, &of("a", "prod")),
            403
        );
    }
}

#[test]
fn a_failing_authorizer_refuses_and_its_error_stays_with_the_host() {
    struct Broken;
    impl Authorizer for Broken {
        async fn authorize(&self, _: &Attributes<'_>) -> Result<Decision, BoxError> {
            Err("webhook at internal.example is down".into())
        }
    }
    fn is_send<F: Send>(future: F) -> F {
        future
    }
    let (admission, workspace) = (MountAdmission::new(Broken), of("a", "prod"));
    let error =
        block_on(is_send(admission.check(&alice(), &root(), None, &workspace))).unwrap_err();
    assert!(error.source().unwrap().to_string().contains("internal.example"));
    let status = Status::from(error);
    assert!(status.code == 500 && !status.message.contains("internal.example"));
}

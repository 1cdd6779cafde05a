use std::sync::Mutex;

use futures_executor::block_on;
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::rbac::{CLUSTER_ADMIN, ClusterRoleBinding, RbacWriter, Subject};
use kcp_core::{ClusterName, WatchEvent, workspace::LogicalCluster};
use kcp_handlers::testing::{AuthorizerCheck, CheckError, Share};

fn check() -> AuthorizerCheck {
    AuthorizerCheck::new().user(User::new("alice").with_groups(["ops"])).user(User::new("bob"))
}

type Allows = fn(&[ClusterName], Scope<'_>) -> bool;

/// Checks an authorizer that decides by `allows` from the asker's own shares, past ones too if it `forgets_nothing`.
fn judge(forgets_nothing: bool, allows: Allows) -> Result<(), CheckError> {
    let shares = Mutex::new(Vec::<Share>::new());
    let authorizer = |asked: &Attributes<'_>| {
        let shares = shares.lock().unwrap();
        let own = shares.iter().filter(|share| share.user() == asked.user());
        Decision::allow_if(allows(
            &Vec::from_iter(own.map(|share| share.cluster().clone())),
            asked.scope(),
        ))
    };
    block_on(check().check(
        &authorizer,
        async |share| {
            shares.lock().unwrap().push(share.clone());
            Ok(())
        },
        async |share| {
            shares.lock().unwrap().retain(|kept| forgets_nothing || kept != share);
            Ok(())
        },
    ))
}

fn sound(own: &[ClusterName], scope: Scope<'_>) -> bool {
    matches!(scope, Scope::Cluster(cluster) if own.contains(cluster))
}

#[test]
fn each_way_to_ignore_the_scope_breaks_a_law() {
    judge(false, sound).unwrap();
    let breaks = |expected: &str, outcome: Result<(), CheckError>| {
        let is_caught = matches!(outcome, Err(CheckError::Leak { law, .. }) if law == expected);
        assert!(is_caught, "{expected}: {outcome:?}");
    };
    // Each of these allows what a sound one does, and more.
    let lenient: [(_, Allows); 6] = [
        ("grant-is-needed", |_, _| true),
        ("grant-is-needed", |own, scope| sound(own, scope) || scope == Scope::Wildcard),
        ("grant-stays-inside", |own, _| !own.is_empty()),
        ("grant-stays-inside", |own, scope| {
            sound(own, scope) || (scope == Scope::Wildcard && !own.is_empty())
        }),
        ("grant-stays-inside", |own, scope| {
            sound(own, scope) || matches!(scope, Scope::Mount(it) if own.contains(it.parent()))
        }),
        ("grant-stays-inside", |own, scope| {
            let Scope::Cluster(cluster) = scope else { return false };
            own.iter().any(|own| cluster.as_str().starts_with(own.as_str()))
        }),
    ];
    lenient.into_iter().for_each(|(law, allows)| breaks(law, judge(false, allows)));
    breaks("grant-stands-alone", judge(false, |own, scope| sound(&own[..own.len().min(1)], scope)));
    breaks("revocation-restores", judge(true, sound));
    assert!(matches!(judge(false, |_, _| false), Err(CheckError::CannotRun(_))));
}

#[test]
fn the_rbac_engine_passes() {
    let mut writer = RbacWriter::new();
    for cluster in ["root", "a", "ab", "b"] {
        writer.apply(WatchEvent::Apply(cluster.parse().unwrap(), LogicalCluster::local()));
    }
    writer.mark_all_synced();
    let (rbac, writer) = (writer.reader(), Mutex::new(writer));
    let apply = |share: &Share, event: fn(_, _) -> WatchEvent<_>| {
        let subject =
            share.group().map_or_else(|| Subject::user(share.user().name()), Subject::group);
        let binding = ClusterRoleBinding::new("share", CLUSTER_ADMIN, [subject]);
        writer.lock().unwrap().apply(event(share.cluster().clone(), binding));
        Ok(())
    };
    let (grant, revoke) = (
        async |it: &Share| apply(it, WatchEvent::Apply),
        async |it: &Share| apply(it, WatchEvent::Delete),
    );
    block_on(check().check(&rbac, grant, revoke)).unwrap();
}

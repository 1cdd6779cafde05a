//! The engine follows its events.

use kcp_core::auth::{Attributes, Authorizer, Scope, TryAgain};
use kcp_core::change::Subscription;
use kcp_core::rbac::{
    CLUSTER_ADMIN, ClusterRole, ClusterRoleBinding, GROUP, RbacWriter, Role, RoleBinding, RoleRef,
    Subject,
};
use kcp_core::workspace::LogicalCluster;
use kcp_core::{ObjectKey, Verb, WatchEvent::*};

use super::{bind, engine, may, name, user};

fn admin(binding: &str, subject: &str) -> ClusterRoleBinding {
    ClusterRoleBinding::new(binding, CLUSTER_ADMIN, [Subject::user(subject)])
}

#[test]
fn it_says_try_again_until_every_kind_is_listed() {
    let (mut writer, bob) = (RbacWriter::new(), user("bob"));
    let (reader, list) =
        (writer.reader(), Attributes::new(&bob, Scope::Wildcard, &Verb::List, "", "pods"));
    writer.mark_synced::<Role>();
    writer.mark_synced::<ClusterRole>();
    writer.mark_synced::<RoleBinding>();
    writer.mark_synced::<LogicalCluster>();
    writer.apply::<ClusterRoleBinding>(RelistStart);
    assert!(TryAgain::behind(&*reader.authorize_now(&list).unwrap().unwrap_err()).is_some());
    writer.apply::<ClusterRoleBinding>(RelistDone);
    assert!(reader.authorize_now(&list).unwrap().is_ok());
}

#[test]
fn a_right_goes_with_an_edit_a_deletion_a_relist_or_its_cluster() {
    let takings: [fn(&mut RbacWriter); 6] = [
        |writer| writer.insert(&name("a"), admin("share", "carol")),
        |writer| writer.apply(Delete(name("a"), admin("share", "anyone"))),
        |writer| {
            [RelistStart, RelistApply(name("b"), admin("share", "bob")), RelistDone]
                .into_iter()
                .for_each(|it| writer.apply(it))
        },
        |writer| writer.apply(Delete(name("a"), LogicalCluster::local())),
        |writer| writer.remove_cluster(&name("a")),
        |writer| {
            let key = ObjectKey::new(name("a"), None, "share");
            writer.apply_json(GROUP, "clusterrolebindings", &key, Some(b"[")).unwrap_err();
        },
    ];
    for (index, take) in takings.into_iter().enumerate() {
        let (mut writer, bob) = (engine(), user("bob"));
        ["a", "b"]
            .into_iter()
            .for_each(|cluster| writer.insert(&name(cluster), admin("share", "bob")));
        let [in_a, in_b] = ["a", "b"].map(|cluster| {
            let (mut subscription, cluster) = (Subscription::new(), name(cluster));
            let list = Attributes::new(&bob, Scope::Cluster(&cluster), &Verb::List, "", "pods");
            writer.reader().subscribe(&list, &mut subscription);
            subscription
        });
        writer.insert(&name("a"), admin("share", "bob"));
        assert!(may(&writer, &bob, "a", "list pods") && !in_a.has_changed());
        take(&mut writer);
        assert!(!may(&writer, &bob, "a", "list pods") && in_a.has_changed(), "{index}");
        assert!(may(&writer, &bob, "b", "list pods") && !in_b.has_changed(), "{index}");
        bind(&mut writer, "system:admin", "view", Subject::user("carol"));
        assert!(in_b.has_changed());
    }
}

#[test]
fn each_of_many_bindings_of_one_user_counts_until_it_goes() {
    let (mut writer, bob) = (engine(), user("bob"));
    let all = Vec::from_iter((0..40).map(|n| admin(&format!("b{n}"), "bob")));
    all.iter().for_each(|binding| writer.apply(Apply(name("a"), binding)));
    for binding in &all {
        assert!(may(&writer, &bob, "a", "list pods"));
        writer.apply(Delete(name("a"), binding));
    }
    assert!(!may(&writer, &bob, "a", "list pods"));
}

#[test]
fn a_role_binding_with_no_namespace_counts_for_nothing() {
    let mut writer = engine();
    let role = RoleRef::cluster_role(CLUSTER_ADMIN);
    writer.insert(&name("a"), RoleBinding::new("", "share", role, [Subject::user("bob")]));
    assert!(!may(&writer, &user("bob"), "a", "list pods"));
}

use kcp_core::ObjectMeta;
use kcp_registry::ReplicationError::{Annotation, Global, Name, Prefix};
use kcp_registry::{ReplicationPolicy, manifests};

use crate::{GLOBAL, read};

const IS_SYSTEM: &str = ReplicationPolicy::IS_SYSTEM_ANNOTATION;

fn annotated(name: &str, key: &str, value: &str) -> ObjectMeta {
    let mut metadata = ObjectMeta::named(name);
    metadata.annotations.insert(key.into(), value.into());
    metadata
}

#[test]
fn the_global_namespace_is_never_copied_whatever_its_name() {
    assert_eq!(ReplicationPolicy::new().check(&ObjectMeta::named(GLOBAL)), Err(Global));
    let policy = ReplicationPolicy::new().with_global_namespace("fleet".parse().unwrap());
    assert_eq!(policy.check(&annotated("fleet", IS_SYSTEM, "false")), Err(Global));
    assert_eq!(policy.check(&ObjectMeta::named("fleet-2")), Ok(()));
}

#[test]
fn a_prefix_holds_a_namespace_back() {
    let check =
        |policy: &ReplicationPolicy, name| policy.check(&annotated(name, IS_SYSTEM, "false"));
    let policy = ReplicationPolicy::default();
    assert_eq!(check(&policy, "kube-system"), Err(Prefix("kube-".into())));
    assert_eq!((check(&policy, "kubeflow"), check(&policy, "my-kube-x")), (Ok(()), Ok(())));
    let policy = policy.with_prefixes(["local-", "edge-"]);
    assert_eq!(check(&policy, "edge-1"), Err(Prefix("edge-".into())));
    assert_eq!(check(&policy, "kube-system"), Ok(()));
}

#[test]
fn the_annotation_counts_with_any_value_but_false() {
    let check = |value| ReplicationPolicy::new().check(&annotated("a", IS_SYSTEM, value));
    for value in ["true", "True", "", "ture"] {
        assert_eq!(check(value), Err(Annotation(IS_SYSTEM.into())));
    }
    assert_eq!((check("false"), check("False")), (Ok(()), Ok(())));
    let policy = ReplicationPolicy::new().with_annotation("example.com/local");
    let error = policy.check(&annotated("a", "example.com/local", "true")).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"its annotation "example.com/local" marks it as a system namespace"#
    );
}

#[test]
fn what_is_not_a_namespace_is_not_copied() {
    for name in ["", "Kube-System", " kube-system"] {
        assert!(matches!(ReplicationPolicy::new().check(&ObjectMeta::named(name)), Err(Name(_))));
    }
}

#[test]
fn the_generated_namespace_stays_even_under_a_policy_that_was_not_told_its_name() {
    let metadata = read(manifests::all(&"fleet".parse().unwrap())[1]["metadata"].take());
    assert_eq!(ReplicationPolicy::new().check(&metadata), Err(Annotation(IS_SYSTEM.into())));
}

//! Strategies for names of every valid shape. Each shrinks towards the short and the plain.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{ClusterName, Identity, WorkspacePath};

fn segment() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => "[a-z0-9]([a-z0-9-]{0,6}[a-z0-9])?",
        // Words that have a meaning of their own somewhere in a URL.
        2 => select(&["root", "user", "system", "clusters", "api", "watch"][..]).prop_map(String::from),
        1 => "[a-z0-9]{63}",
    ]
}

/// Any valid path of one to six segments.
pub fn workspace_path() -> impl Strategy<Value = WorkspacePath> {
    vec(segment(), 1..=6)
        .prop_filter_map("a valid path", |segments| segments.join(":").parse().ok())
}

/// Any valid cluster name, `system:` names included.
pub fn cluster_name() -> impl Strategy<Value = ClusterName> {
    prop_oneof![4 => segment(), 1 => segment().prop_map(|name| format!("system:{name}"))]
        .prop_filter_map("a valid name", |name| name.parse().ok())
}

/// Non-empty user names: plain ones, e-mail addresses, numbers, service accounts, OIDC subjects, and
/// arbitrary Unicode.
pub fn user_name() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-z]{1,8}",
        "[A-Za-z0-9.]{1,8}@example\\.com",
        "[0-9]{1,21}",
        "system:serviceaccount:[a-z]{1,5}:[a-z]{1,5}",
        "https://id\\.example\\.com#[A-Za-z0-9]{1,40}",
        vec(any::<char>(), 1..80).prop_map(String::from_iter),
    ]
}

/// Export identities: hashes, and any other text.
pub fn identity() -> impl Strategy<Value = Identity> {
    prop_oneof!["[a-z]{1,3}", "[0-9a-f]{64}", vec(any::<char>(), 1..8).prop_map(String::from_iter)]
        .prop_filter_map("an identity", |text| text.parse().ok())
}

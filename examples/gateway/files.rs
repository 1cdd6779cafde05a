//! The gateway with no API server: objects from files, and three generated users.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::request::Parts;
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::{LogicalCluster, Shard, TenancyApi, Workspace};
use kcp_core::{ClusterName, WatchEvent, check_dns_label};
use kcp_examples::manifest::Object;
use kcp_handlers::bearer_token;
use kcp_registry::Cluster;
use sha2::{Digest, Sha256};

use crate::cache::Key;
use crate::objects::{Named, RefKind};
use crate::tree::{Origin, Tree};

const USERS: [&str; 3] = ["admin", "alice", "bob"];
const MASTERS: &str = "system:masters";

/// A synced tree of the objects. `root` exists even if they leave it out.
pub fn load(objects: &[Object]) -> Result<Tree> {
    let tree = Tree::new(Origin::Files);
    tree.apply_cluster(WatchEvent::Apply(ClusterName::root(), LogicalCluster::local()));
    for object in objects {
        if object.is("core.kcp.io", "Shard") {
            let shard: Shard = object.parse_named()?;
            let url = shard.spec.base_url.parse::<TargetUrl>();
            url.map_err(|cause| object.error("spec.baseURL", cause))?;
            tree.apply_shard(WatchEvent::Apply(ClusterName::root(), shard));
        } else if object.is("core.kcp.io", "LogicalCluster") {
            if object.name() != "cluster" {
                let cause = "must be \"cluster\"; name it in the kcp.io/cluster annotation";
                return Err(object.error("metadata.name", cause).into());
            }
            tree.apply_cluster(WatchEvent::Apply(object.cluster()?, object.parse()?));
        } else if object.is(Cluster::GROUP, Cluster::KIND) {
            object.parse_named::<Cluster>()?;
        } else if object.is(TenancyApi::default().group(), "Workspace") {
            let workspace: Workspace = object.parse_named()?;
            check_dns_label(object.name()).map_err(|cause| object.error("metadata.name", cause))?;
            tree.apply_workspace(WatchEvent::Apply(object.cluster()?, workspace));
        }
    }
    let named = tree.retain_named_kinds();
    for object in objects {
        let kind = RefKind { api_version: object.api_version().into(), kind: object.kind().into() };
        if named.contains(&kind) {
            let event = WatchEvent::Apply(object.cluster()?, Named::read(&kind, object.value()));
            tree.apply_object(&kind, event);
        }
    }
    named.iter().for_each(|kind| tree.apply_object(kind, WatchEvent::RelistDone));
    tree.apply_shard(WatchEvent::RelistDone);
    tree.apply_cluster(WatchEvent::RelistDone);
    tree.apply_workspace(WatchEvent::RelistDone);
    Ok(tree)
}

/// Each user's token. They derive from the CA's key, so replicas that share it agree on them.
pub fn tokens(dir: &Path) -> Result<Vec<(&'static str, String)>> {
    let file = dir.join("ca.key");
    let key = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    // Hashed twice, so that one token cannot be extended into another.
    let token =
        |user| Sha256::digest(Sha256::new().chain_update(&key).chain_update(user).finalize());
    Ok(USERS.map(|user| (user, URL_SAFE_NO_PAD.encode(token(user)))).into())
}

/// Looks tokens up by their hash, so that the time taken says nothing about them.
pub fn authenticator(tokens: &[(&str, String)]) -> impl Fn(&Parts) -> Option<User> + use<> {
    let user = |name: &str| User::new(name).with_groups((name == "admin").then_some(MASTERS));
    let users: HashMap<Key, User> =
        tokens.iter().map(|(name, token)| (Key::of(token.as_bytes()), user(name))).collect();
    move |request| users.get(&Key::of(bearer_token(&request.headers)?.as_bytes())).cloned()
}

/// Every user may see the tree. Beyond it, the backend decides for all but `admin`.
pub fn authorize(tree: &Tree, request: &Attributes<'_>) -> Decision {
    match request.scope() {
        _ if request.user().is_in(MASTERS) => Decision::Allow,
        Scope::Cluster(cluster) if request.request().is_none() || tree.serves(cluster) => {
            Decision::Allow
        }
        Scope::Cluster(_) | Scope::Mount(_) => Decision::Delegate,
        _ => Decision::NoOpinion,
    }
}

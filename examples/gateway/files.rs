//! The gateway with no API server: objects from files, and three generated users.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::request::Parts;
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::{ClusterName, WatchEvent, workspace::LogicalCluster};
use kcp_formats::manifest::Object;
use kcp_handlers::bearer_token;
use sha2::{Digest, Sha256};

use crate::tree::{Origin, Tree};

const USERS: [&str; 3] = ["admin", "alice", "bob"];
const MASTERS: &str = User::MASTERS;

/// A synced tree of the objects. `root` exists even if they leave it out.
pub fn load(objects: &[Object]) -> Result<Tree> {
    let tree = Tree::new(Origin::Files);
    let loaded = tree.change(&None, |source, index| {
        index.apply(WatchEvent::Apply(ClusterName::root(), LogicalCluster::local()));
        let workspaces = kcp_examples::tree::load(objects, index)?;
        workspaces
            .into_iter()
            .for_each(|(parent, workspace)| source.keep(index, parent, &workspace));
        anyhow::Ok(())
    });
    loaded.transpose()?;
    tree.mark_synced();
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
    let users: HashMap<_, User> =
        tokens.iter().map(|(name, token)| (Sha256::digest(token), user(name))).collect();
    move |request| users.get(&Sha256::digest(bearer_token(&request.headers)?)).cloned()
}

/// Every user may see the tree. Beyond it, the backend decides for all but `admin`.
pub fn authorize(tree: &Tree, request: &Attributes<'_>) -> Decision {
    match request.scope() {
        // No one shard could answer for every cluster.
        Scope::Wildcard => Decision::NoOpinion,
        _ if request.user().is_in(MASTERS) => Decision::Allow,
        Scope::Cluster(cluster) if request.is_mount_check() || tree.serves(cluster) => {
            Decision::Allow
        }
        Scope::Cluster(_) | Scope::Mount(_) => Decision::Delegate,
        _ => Decision::NoOpinion,
    }
}

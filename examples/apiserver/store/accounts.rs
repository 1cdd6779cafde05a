//! Who answers for each workspace: for what it stores, and for its service accounts' requests.

use http::StatusCode;
use kcp_core::api::{Result, StoredObject};
use kcp_core::workspace::LogicalCluster;
use kcp_core::{ClusterName, Status};

use super::State;
use crate::kinds::Kind;

/// On a LogicalCluster, which no client writes.
pub(super) const ANNOTATION: &str = "apiserver.example.com/account";

/// What an object takes beyond its JSON.
const OVERHEAD: u64 = 512;

/// A user's name, or `cluster:` and the name of a workspace that an admin made.
pub type Account = std::sync::Arc<str>;

/// The user, unless the account is a workspace's.
pub fn user_of(account: &str) -> Option<&str> {
    Some(account).filter(|account| !account.starts_with("cluster:"))
}

impl State {
    pub fn account(&self, cluster: &ClusterName) -> Account {
        self.accounts.get(cluster).cloned().unwrap_or_else(|| format!("cluster:{cluster}").into())
    }

    /// A cluster's LogicalCluster is the first of its objects to come, and the last to go.
    pub(super) fn charge(
        &mut self,
        kind: &Kind,
        cluster: &ClusterName,
        old: Option<&StoredObject>,
        new: Option<&StoredObject>,
    ) {
        if kind.kind() == "LogicalCluster" {
            let object =
                new.and_then(|new| serde_json::from_slice::<LogicalCluster>(&new.json).ok());
            match object.and_then(|mut it| it.metadata.annotations.remove(ANNOTATION)) {
                Some(account) => self.accounts.insert_mut(cluster.clone(), account.into()),
                None => _ = self.accounts.remove_mut(cluster),
            }
            return;
        }
        let size = |it: Option<&StoredObject>| it.map_or(0, |it| it.json.len() as u64 + OVERHEAD);
        let account = self.account(cluster);
        match (self.used(&account) + size(new)).saturating_sub(size(old)) {
            0 => _ = self.usage.remove_mut(&account),
            used => self.usage.insert_mut(account, used),
        }
    }

    fn used(&self, account: &Account) -> u64 {
        self.usage.get(account).copied().unwrap_or(0)
    }

    /// Refuses a write that has made the account of `cluster` grow past `limit` since `before`.
    pub(super) fn check_quota(
        &self,
        before: &Self,
        cluster: &ClusterName,
        limit: u64,
    ) -> Result<()> {
        let account = self.account(cluster);
        if self.used(&account) <= limit.max(before.used(&account)) {
            return Ok(());
        }
        let message =
            format!("exceeded quota: this workspace's owner may store {} MiB", limit >> 20);
        Err(Status::failure(StatusCode::FORBIDDEN, message).into())
    }
}

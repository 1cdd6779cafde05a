//! The writes that still have chores, each with who waits for it. Accounts take turns.

use std::collections::VecDeque;

use kcp_core::{ClusterName, ObjectKey, WorkspacePath, index::Index};

use super::accounts::Account;
use super::chores::Chore;
use super::writer::Reply;

/// How many of one account's writes may be under way before its next change of an APIBinding is
/// refused. A client that hangs up frees its seat, but its chores go on.
const MAX_PER_ACCOUNT: usize = 16;

pub(super) type Job = (Vec<Chore>, Option<Reply>);

#[derive(Default)]
pub(super) struct Jobs(VecDeque<(Account, VecDeque<Job>)>);

impl Jobs {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_full(&self, account: &Account) -> bool {
        self.0.iter().any(|(own, jobs)| own == account && jobs.len() >= MAX_PER_ACCOUNT)
    }

    pub(super) fn push(&mut self, account: Account, job: Job) {
        match self.0.iter_mut().find(|(own, _)| *own == account) {
            Some((_, jobs)) => jobs.push_back(job),
            None => self.0.push_back((account, [job].into())),
        }
    }

    pub(super) fn pop(&mut self) -> Option<(Account, Job)> {
        let (account, mut jobs) = self.0.pop_front()?;
        let job = jobs.pop_front()?;
        self.0.extend((!jobs.is_empty()).then(|| (account.clone(), jobs)));
        Some((account, job))
    }

    /// Whether `key` is in a Namespace that is being emptied, or in or below such a Workspace.
    pub(super) fn are_emptying(&self, key: &ObjectKey, index: &Index) -> bool {
        let chores = self.0.iter().flat_map(|(_, jobs)| jobs).flat_map(|(chores, _)| chores);
        let places = Vec::from_iter(chores.filter_map(Chore::empties));
        let parent = |cluster: &ClusterName| Some(index.parent(cluster)?.parent().clone());
        let mut above =
            std::iter::successors(Some(key.cluster().clone()), parent).take(WorkspacePath::MAX_LEN);
        !places.is_empty()
            && (places.contains(&(key.cluster(), key.namespace()))
                || above.any(|cluster| places.contains(&(&cluster, None))))
    }
}

//! The last move of each cluster, for `ws use -`. It is kept in `<kubeconfig>.ws`, so that the
//! kubeconfig gains nothing.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::Context;
use kcp_core::resolve::TargetUrl;
use kcp_examples::files;
use kcp_kube::Kubeconfig;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Move {
    from: TargetUrl,
    to: TargetUrl,
}

fn path(kubeconfig: &Kubeconfig) -> PathBuf {
    kubeconfig.cluster_entry().1.with_added_extension("ws")
}

/// A file that is missing or damaged just holds no history.
fn moves(kubeconfig: &Kubeconfig) -> BTreeMap<String, Move> {
    serde_json::from_slice(&fs::read(path(kubeconfig)).unwrap_or_default()).unwrap_or_default()
}

pub fn read(kubeconfig: &Kubeconfig) -> anyhow::Result<TargetUrl> {
    let last = moves(kubeconfig).remove(kubeconfig.cluster_entry().0);
    // If the kubeconfig has been given another server since, its credentials are not the old one's.
    let last = last.filter(|last| last.to.authority() == kubeconfig.server().authority());
    last.map(|last| last.from).context("there is no previous workspace")
}

pub fn write(kubeconfig: &Kubeconfig, to: &TargetUrl) -> anyhow::Result<()> {
    let (path, mut moves) = (path(kubeconfig), moves(kubeconfig));
    let last = Move { from: kubeconfig.server().clone(), to: to.clone() };
    moves.insert(kubeconfig.cluster_entry().0.to_owned(), last);
    files::stage(&path, &serde_json::to_vec_pretty(&moves)?)?.persist(&path)?;
    Ok(())
}

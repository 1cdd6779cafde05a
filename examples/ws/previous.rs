//! The last move of each cluster, for `ws use -`. It is kept in `<kubeconfig>.ws`, so that the
//! kubeconfig gains nothing.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::Context;
use kcp_core::resolve::TargetUrl;
use serde::{Deserialize, Serialize};

use crate::{file, kubeconfig::Selected};

#[derive(Serialize, Deserialize)]
struct Move {
    from: TargetUrl,
    to: TargetUrl,
}

fn path(selected: &Selected) -> PathBuf {
    selected.file.with_added_extension("ws")
}

/// A file that is missing or damaged just holds no history.
fn moves(selected: &Selected) -> BTreeMap<String, Move> {
    serde_json::from_slice(&fs::read(path(selected)).unwrap_or_default()).unwrap_or_default()
}

pub fn read(selected: &Selected) -> anyhow::Result<TargetUrl> {
    let last = moves(selected).remove(&selected.cluster);
    // If the kubeconfig has been given another server since, its credentials are not the old one's.
    let last = last.filter(|last| last.to.authority() == selected.server.authority());
    last.map(|last| last.from).context("there is no previous workspace")
}

pub fn write(selected: &Selected, to: &TargetUrl) -> anyhow::Result<()> {
    let (path, mut moves) = (path(selected), moves(selected));
    moves.insert(selected.cluster.clone(), Move { from: selected.server.clone(), to: to.clone() });
    file::stage(&path, &serde_json::to_vec_pretty(&moves)?)?.persist(&path)?;
    Ok(())
}

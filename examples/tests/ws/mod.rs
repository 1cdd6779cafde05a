//! The `ws` program, and the client layers under kube-rs.

mod files;
mod layers;
mod moves;

use std::{fs, path::Path};

use kcp_examples::testing::{Output, example, run};
use kube::config::Kubeconfig;

use crate::common::Server;

fn apiserver() -> Server {
    Server::start(&["-f", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ws/tree.yaml")])
}

fn ws(kubeconfig: &Path, args: &[&str]) -> Output {
    run(example("ws").env("HOME", "/home/me").arg("--kubeconfig").arg(kubeconfig).args(args), "")
}

/// Runs a `ws` that must fail and change nothing, and gives its message.
#[track_caller]
fn refused(kubeconfig: &Path, args: &[&str]) -> String {
    let before = fs::read(kubeconfig).unwrap();
    let message = ws(kubeconfig, args).failure();
    assert_eq!(fs::read(kubeconfig).unwrap(), before);
    message
}

fn server_of(kubeconfig: &Path, cluster: &str) -> String {
    let mut clusters = Kubeconfig::read_from(kubeconfig).unwrap().clusters.into_iter();
    clusters.find(|named| named.name == cluster).unwrap().cluster.unwrap().server.unwrap()
}

//! A small run of the soak.

#![cfg(target_os = "linux")]

use kcp_examples::testing::{Output, example, run};

fn soak(flags: &[&str]) -> Output {
    let mut soak = example("soak");
    soak.arg("--gateway").arg(example("gateway").get_program());
    run(soak.args(["--watches", "40", "--rounds", "2", "--requests", "60"]).args(flags), "")
}

#[test]
fn the_gateway_passes_a_small_soak() {
    assert!(soak(&[]).success().ends_with("passed\n"));
}

#[test]
fn the_soak_fails_when_a_mount_leads_to_another_tenant() {
    soak(&["--misroute"]).fails("reached the wrong tenant");
}

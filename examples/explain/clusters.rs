//! `explain clusters`: the clusters in a registry.

use crate::Format;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _format: Format) -> anyhow::Result<()> {
    anyhow::bail!("this command is not written yet")
}

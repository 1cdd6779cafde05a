//! `explain table`: objects as kubectl's columns.

use crate::Format;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _format: Format) -> anyhow::Result<()> {
    anyhow::bail!("this command is not written yet")
}

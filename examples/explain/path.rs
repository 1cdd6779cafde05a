//! `explain path`: the parts of a workspace path.

use kcp_core::RequestedCluster;
use kcp_examples::terminal;
use serde_json::json;

use crate::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Such as root:org:team
    path: String,
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    let RequestedCluster::Path(path) = args.path.parse()? else {
        return Ok(match format {
            Format::Json => terminal::print_json(&json!({"path": "*", "wildcard": true})),
            Format::Text => terminal::print("* is the wildcard: it stands for every cluster\n"),
        }?);
    };
    let (name, parent, base) = (path.to_name(), path.parent(), path.base());
    match format {
        Format::Json => terminal::print_json(
            &json!({"path": path, "name": name, "parent": parent, "base": base}),
        )?,
        Format::Text => terminal::print_rows([
            ["path", path.as_str()],
            ["name", name.as_ref().map_or("none: a lookup finds its cluster", AsRef::as_ref)],
            ["parent", parent.as_ref().map_or("none", AsRef::as_ref)],
            ["base", base],
        ])?,
    }
    Ok(())
}

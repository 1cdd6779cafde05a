//! Answers "where does this go, and why?" with no server.

mod access;
mod clusters;
mod home;
mod mistyped;
mod path;
mod request;
mod route;
mod table;
mod van;

use std::process::ExitCode;

use kcp_examples::terminal;
use serde_json::Value;

/// Answers "where does this go, and why?" with no server.
#[derive(clap::Parser)]
#[command(name = "explain")]
struct Cli {
    /// How to print the answer
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Aligned columns, and the steps that led to the answer
    Text,
    /// One JSON value
    Json,
}

impl Format {
    fn print_fields<const N: usize>(self, fields: [(&str, Value); N]) -> anyhow::Result<()> {
        Ok(match self {
            Self::Json => terminal::print_json(&Value::from_iter(fields)),
            Self::Text => terminal::print_fields(fields),
        }?)
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a workspace path apart
    Path(path::Args),
    /// Read a request as the front and guard stages do
    Request(request::Args),
    /// Decide where a request goes
    Route(route::Args),
    /// Say whether RBAC lets a user do something, and why
    CanI(access::CanI),
    /// List the subjects that RBAC lets do something
    WhoCan(access::Action),
    /// Find a user's home workspace
    Home(home::Args),
    /// Show objects of one kind as kubectl's table
    Table(table::Args),
    /// Choose the site or VAN of each Skupper endpoint
    Van(van::Args),
    /// List the clusters in a registry
    Clusters(clusters::Args),
}

fn main() -> ExitCode {
    terminal::main(|Cli { output, command }| match command {
        Command::Path(args) => path::run(args, output),
        Command::Request(args) => request::run(args, output),
        Command::Route(args) => route::run(args, output),
        Command::CanI(args) => access::can_i(args, output),
        Command::WhoCan(args) => access::who_can(args, output),
        Command::Home(args) => home::run(args, output),
        Command::Table(args) => table::run(args, output),
        Command::Van(args) => van::run(args, output),
        Command::Clusters(args) => clusters::run(args, output),
    })
}

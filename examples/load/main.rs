//! Measures the `apiserver` and `gateway` programs on loopback. `docs/performance.md` has the method.
//!
//! It runs the programs that were built beside it, and reads `/proc`, so it needs Linux.

mod caller;
mod costs;
mod fairness;
mod scale;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use kcp_examples::{terminal, testing::ExampleServer};

/// Measures apiserver and gateway. First run: cargo build --release --examples
#[derive(Parser)]
#[command(name = "load")]
enum Command {
    /// bob's latency while alice keeps 200 lists in flight
    Fairness {
        /// Measure a kube-apiserver instead; it and etcd must be on PATH
        #[arg(long)]
        kubernetes: bool,
    },
    /// Durable writes a second, from eight clients
    Writes,
    /// The start of apiserver, and the start and memory of a gateway before it
    Scale {
        /// How many workspaces there are
        workspaces: usize,
    },
    /// Memory and a neighbour's longest wait, on large inputs from one tenant
    Costs {
        /// Only the inputs whose name has this in it
        #[arg(default_value = "")]
        filter: String,
    },
}

fn main() -> ExitCode {
    terminal::main(|command| {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            match command {
                Command::Fairness { kubernetes } => fairness::run(kubernetes).await,
                Command::Writes => scale::writes().await,
                Command::Scale { workspaces } => scale::workspaces(workspaces),
                Command::Costs { filter } => costs::run(&filter).await,
            }
        })
    })
}

/// A server's `VmRSS` or `VmHWM`, in MiB.
fn memory(server: &ExampleServer, field: &str) -> Result<f64> {
    Ok(server.process().memory(field)? as f64 / 1024.0)
}

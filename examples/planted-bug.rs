//! From a planted bug to the harness's shrunken report, and on to the mended stack.

use clap::Parser;
use http::request::Parts;
use kcp_core::testing::Runner;
use kcp_handlers::testing::{Harness, World};
use kcp_handlers::{FilterLayer, Refusal, StackLayer};
use tower::Layer;

/// Checks a stack with a planted bug, prints the report, and checks the mended stack.
#[derive(Parser)]
struct Args {
    /// The seed of the generated cases
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// A host's own middleware: it has renamed `secrets`, and keeps the old name working.
fn rename_resource(request: &mut Parts) -> Result<(), Refusal> {
    if let Ok(renamed) = request.uri.to_string().replace("/v1/secrets", "/v1/vaults").parse() {
        request.uri = renamed;
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let harness = Harness::new().runner(Runner::new().seed(Args::parse().seed));
    let rename = FilterLayer::new(rename_resource);
    let stack = |world: &World| {
        StackLayer::new(world.authenticator(), world.resolver(), world.authorizer())
    };

    println!("The host renames a resource inside the stack, after authorization.\n");
    let Err(failure) = harness.check(|world| (stack(world), &rename).layer(world.service())) else {
        anyhow::bail!("the harness did not find the planted bug");
    };
    println!("{failure}\n");

    println!("Mended: it renames before the stack, so the authorizer sees the new name too.\n");
    harness.check(|world| (&rename, stack(world)).layer(world.service()))?;
    println!("every law holds");
    Ok(())
}

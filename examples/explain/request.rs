//! `explain request`: what the front and guard stages make of a request.

use anyhow::{Context, bail, ensure};
use http::{Method, Request, Uri, request::Parts};
use kcp_core::Quoted;
use kcp_examples::terminal;
use kcp_handlers::{Filter, FrontLayer, GuardLayer, RequestContext};

use crate::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Such as GET; letter case counts
    method: String,
    /// Such as '/clusters/root:org/api/v1/pods?watch=1', or a whole URL
    uri: String,
}

impl Args {
    pub fn to_parts(&self) -> anyhow::Result<Parts> {
        let method: Method = (self.method.parse())
            .with_context(|| format!("cannot read the method {}", Quoted(&self.method)))?;
        if self.method.contains(char::is_lowercase) {
            terminal::warn(format_args!(
                "to a server, {method} is not {}",
                self.method.to_uppercase()
            ));
        }
        let shown = Quoted(&self.uri);
        ensure!(
            self.uri.starts_with('/') || self.uri.contains("://") || self.uri == "*",
            "the URI {shown} must start with / or https://"
        );
        let uri: Uri = self.uri.parse().with_context(|| format!("cannot read the URI {shown}"))?;
        Ok(Request::builder().method(method).uri(uri).body(())?.into_parts().0)
    }
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    let mut request = args.to_parts()?;
    if let Err(refusal) = FrontLayer::new().then(GuardLayer::new()).apply(&mut request) {
        let status = refusal.status();
        if format == Format::Json {
            terminal::print_json(status)?;
        }
        bail!("refused with {}: {}", refusal.status_code(), status.message);
    }

    let context = RequestContext::of(&request.extensions).context("no request context")?;
    let info = context.request_info().context("no request info")?;
    format.print_fields([
        ("cluster", context.requested_cluster().map(|cluster| cluster.as_str()).into()),
        ("path", info.path().into()),
        ("isResourceRequest", info.is_resource_request().into()),
        ("verb", info.verb().as_str().into()),
        ("apiGroup", info.api_group().into()),
        ("apiVersion", info.api_version().into()),
        ("namespace", info.namespace().into()),
        ("resource", info.resource().into()),
        ("subresource", info.subresource().into()),
        ("name", info.name().into()),
        ("identity", context.identity().map(|identity| identity.as_str()).into()),
        ("labelSelector", info.label_selector().into()),
        ("fieldSelector", info.field_selector().into()),
    ])
}

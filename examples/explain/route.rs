//! `explain route`: where a request goes, for a caller who is allowed everything.

use std::path::PathBuf;

use http::{StatusCode, request::Parts, uri::PathAndQuery};
use kcp_core::WatchEvent;
use kcp_core::auth::Scope;
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{Explanation, HostPattern, Resolver, Route, TargetPolicy, Unroutable};
use kcp_examples::tree;
use kcp_formats::manifest;
use kcp_handlers::{Filter, FrontLayer, GuardLayer, Refusal, RequestContext};

use crate::{Format, request};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Shards, LogicalClusters, Workspaces and what they mount: a file, a folder, or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    request: request::Args,
}

#[derive(Default)]
struct Answer {
    decision: &'static str,
    cluster: Option<String>,
    url: Option<String>,
    code: Option<u16>,
    reason: Option<String>,
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    let request = args.request.to_parts()?;
    let mut index = IndexWriter::new();
    for (parent, workspace) in tree::load(&manifest::read(&args.files)?, &mut index)? {
        index.apply(WatchEvent::Apply(parent, workspace));
    }
    index.mark_all_synced();
    let resolver = resolver(&index);

    let mut steps = Vec::new();
    let answer = decide(&resolver, request, &mut steps).unwrap_or_else(|refusal| Answer {
        decision: "refuse",
        code: Some(refusal.status().code),
        reason: Some(refusal.status().message.clone()),
        ..Answer::default()
    });
    format.print_fields([
        ("decision", answer.decision.into()),
        ("cluster", answer.cluster.into()),
        ("url", answer.url.into()),
        ("code", answer.code.into()),
        ("reason", answer.reason.into()),
        ("steps", steps.into()),
    ])
}

/// One that lets mounts lead to any https target.
pub fn resolver(index: &IndexWriter) -> Resolver<Index> {
    let policy = TargetPolicy::new()
        .allow_proxy_to(HostPattern::any())
        .allow_redirect_to(HostPattern::any());
    Resolver::new(index.reader()).with_policy(policy)
}

/// The stages of a server, in its order, less those that ask who is calling.
fn decide(
    resolver: &Resolver<Index>,
    mut request: Parts,
    steps: &mut Vec<String>,
) -> Result<Answer, Refusal> {
    FrontLayer::new().apply(&mut request)?;
    let context = RequestContext::of(&request.extensions);
    let Some((cluster, info)) =
        context.and_then(|context| context.requested_cluster().zip(context.request_info()))
    else {
        let cause = "the request names no workspace: start its path with /clusters/<path>";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, cause));
    };
    let Explanation { resolution, steps: trace, .. } = resolver.explain(cluster, info);
    steps.extend(trace.iter().map(ToString::to_string));
    if let Some(picked) = resolution.picked_discovery() {
        steps.push(format!(
            "discovery also lists what is picked from {}",
            picked.forward().target()
        ));
    }

    let rest = request.uri.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
    let mut answer = Answer::default();
    let refuse = |why: &Unroutable| {
        Refusal::new(why.status_code(), format!("workspace \"{cluster}\" {why}"))
    };
    match resolution.route() {
        _ if resolution.loop_ahead().is_some() => return Err(refuse(&Unroutable::Loop)),
        Route::Serve(_) | Route::Wildcard => answer.decision = "serve",
        Route::Proxy(forward) => {
            let url = forward.uri(&rest);
            let url =
                url.map_err(|error| Refusal::new(StatusCode::URI_TOO_LONG, error.to_string()))?;
            (answer.decision, answer.url) = ("proxy", Some(url.to_string()));
        }
        Route::Redirect(redirect) => {
            (answer.decision, answer.url) = ("redirect", Some(redirect.location(&rest)));
            answer.code = Some(redirect.status_code(&request.method).as_u16());
        }
        Route::Refuse(why) => return Err(refuse(why)),
        other => return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, format!("{other:?}"))),
    }
    answer.cluster = match resolution.scope() {
        Some(Scope::Cluster(name)) => Some(name.to_string()),
        Some(Scope::Wildcard) => Some(cluster.to_string()),
        _ => None,
    };
    GuardLayer::new().apply(&mut request)?;
    Ok(answer)
}

//! The cost of the request chain, the whole stack, RBAC and resolution, as `name value` lines.
//!
//! Each ratio divides two medians that were sampled in turn within this run, so that it depends
//! little on the machine. The nanoseconds behind them go to stderr.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use bytes::Bytes;
use http::{Method, Request, Response, Uri, request::Parts, uri::PathAndQuery};
use http_body_util::Full;
use kcp_benches::{
    PLAIN, Tree, WATCH, is_measuring, member, request, service_account_token, share,
};
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope};
use kcp_core::rbac::{ClusterRoleBinding, RbacWriter, Subject};
use kcp_core::resolve::{Resolver, Route};
use kcp_core::workspace::LogicalCluster;
use kcp_core::{BoxError, ClusterName, RequestInfo, RequestedCluster, WatchEvent};
use kcp_handlers::{Filter, FrontLayer, GuardLayer, StackLayer};
use tower::{Layer, Service, service_fn};

const REST: &str = "/apis/apps/v1/namespaces/shop/deployments";
const OPAQUE_TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn main() -> Result<(), BoxError> {
    let (rounds, size, fan_out) =
        if is_measuring() { (2001, 1_000_000, 100) } else { (3, 1000, 10) };
    chain(rounds * 5)?;
    stack(rounds * 5)?;
    rbac(rounds * 5, Tree { size: size / 10, fan_out })?;
    resolution(rounds / 2, Tree { size, fan_out })
}

fn chain(rounds: usize) -> Result<(), BoxError> {
    let stages = FrontLayer::new().then(GuardLayer::new());
    let chain = |request: &mut Parts| stages.apply(request).is_ok();
    let token = service_account_token();
    let mut samples = [const { Vec::new() }; 4];
    for _ in 0..rounds {
        // A batch is small enough for the CPU's and the allocator's caches, as in a running server.
        let batch = |uri, token| Vec::from_iter((0..6).map(|_| request(uri, token)));
        samples[0].push(floor_nanos()?);
        samples[1].push(nanos_each(&mut batch(PLAIN, OPAQUE_TOKEN), chain)?);
        samples[2].push(nanos_each(&mut batch(WATCH, OPAQUE_TOKEN), chain)?);
        samples[3].push(nanos_each(&mut batch(REST, &token), chain)?);
    }
    let [floor, plain, watch, jwt] = samples.map(median);
    eprintln!("floor {floor:.0} ns, plain {plain:.0} ns, watch {watch:.0} ns, token {jwt:.0} ns");

    let mut one = request(PLAIN, OPAQUE_TOKEN);
    let counted = allocation_counter::measure(|| assert!(chain(&mut one)));
    println!("chain_plain_ratio {:.2}", plain / floor);
    println!("chain_plain_allocs {}", counted.count_total);
    println!("chain_watch_ratio {:.2}", watch / floor);
    println!("chain_jwt_ratio {:.2}", jwt / floor);
    Ok(())
}

/// The default stack around an empty service: on a list in one of 1,000 workspaces, and with each
/// request to another of them, whose rights are then in no near cache.
fn stack(rounds: usize) -> Result<(), BoxError> {
    let (tree, mut rights) = (Tree { size: 1000, fan_out: 100 }, RbacWriter::new());
    tree.clusters().for_each(|cluster| share(&mut rights, &cluster, 2));
    rights.mark_all_synced();
    let (index, user) = (tree.index(), member());
    let empty = service_fn(async |_| Ok::<_, Infallible>(Response::new(Full::<Bytes>::default())));
    let authenticate = move |_: &Parts| Some(user.clone());
    let mut service =
        StackLayer::new(authenticate, Resolver::new(index.reader()), rights.reader()).layer(empty);
    // The service frees the request, which the floor does not. The response is freed later.
    let mut serve = |(request, response): &mut (Option<Parts>, Option<_>)| {
        let mut context = Context::from_waker(Waker::noop());
        let Some(request) = request.take().filter(|_| service.poll_ready(&mut context).is_ready())
        else {
            return false;
        };
        let called = pin!(service.call(Request::from_parts(request, Full::<Bytes>::default())));
        let Poll::Ready(Ok(answer)) = called.poll(&mut context) else { return false };
        response.insert(answer).status().is_success()
    };
    let one: &mut dyn Iterator<Item = String> = &mut std::iter::repeat(tree.path(tree.size));
    for (name, paths) in [("stack_ratio", one), ("stack_spread_ratio", &mut tree.random_paths(3))] {
        let mut samples = [const { Vec::new() }; 2];
        for _ in 0..rounds {
            let uris = paths.take(6).map(|path| format!("/clusters/{path}{REST}"));
            let mut batch =
                Vec::from_iter(uris.map(|uri| (Some(request(&uri, OPAQUE_TOKEN)), None)));
            samples[0].push(floor_nanos()?);
            samples[1].push(nanos_each(&mut batch, &mut serve)?);
        }
        let [floor, stack] = samples.map(median);
        eprintln!("floor {floor:.0} ns, stack {stack:.0} ns");
        println!("{name} {:.2}", stack / floor);
    }
    Ok(())
}

fn rbac(rounds: usize, owned: Tree) -> Result<(), BoxError> {
    let (small, large) = ("small".parse::<ClusterName>()?, "large".parse::<ClusterName>()?);
    let mut writer = RbacWriter::new();
    share(&mut writer, &small, 50);
    share(&mut writer, &large, 5000);
    writer.mark_all_synced();
    let (rbac, user, info) = (writer.reader(), member(), RequestInfo::parse(&Method::GET, REST)?);
    let allows = |cluster: &mut &ClusterName| {
        let question = Attributes::for_request(&user, Scope::Cluster(cluster), &info);
        matches!(rbac.authorize_now(&question), Some(Ok(Decision::Allow)))
    };
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..rounds {
        samples[0].push(floor_nanos()?);
        samples[1].push(nanos_each(&mut [&small; 6], allows)?);
        samples[2].push(nanos_each(&mut [&large; 6], allows)?);
    }
    let [floor, few, many] = samples.map(median);
    eprintln!("floor {floor:.0} ns, 50 bindings {few:.0} ns, 5,000 bindings {many:.0} ns");

    let counted = allocation_counter::measure(|| assert!(allows(&mut &small)));
    let heap = allocation_counter::measure(|| {
        for cluster in owned.clusters() {
            let owner = Subject::user(format!("user-{cluster}"));
            writer.insert(&cluster, ClusterRoleBinding::workspace_admin(owner));
            writer.apply(WatchEvent::Apply(cluster, LogicalCluster::local()));
        }
    });
    println!("rbac_ratio {:.2}", few / floor);
    println!("rbac_allocs {}", counted.count_total);
    println!("rbac_scale_ratio {:.2}", many / few);
    println!("rbac_bytes_per_workspace {:.0}", heap.bytes_current as f64 / owned.size as f64);
    Ok(())
}

fn floor_nanos() -> Result<f64, BoxError> {
    nanos_each(&mut Vec::from_iter((0..6).map(|_| request(PLAIN, OPAQUE_TOKEN))), floor)
}

/// The least that any such middleware does: one `Extensions` insert and one `Uri` rewrite.
fn floor(request: &mut Parts) -> bool {
    request.extensions.insert(black_box(7u64));
    let rest =
        request.uri.path_and_query().and_then(|sent| sent.as_str().get(PLAIN.len() - REST.len()..));
    let rewritten = rest.and_then(|rest| PathAndQuery::try_from(rest).ok());
    rewritten.map(|rest| request.uri = Uri::from(rest)).is_some()
}

fn resolution(rounds: usize, tree: Tree) -> Result<(), BoxError> {
    let mut writer = None;
    let heap = allocation_counter::measure(|| writer = Some(tree.index()));
    let resolver = Resolver::new(writer.as_ref().ok_or("no index")?.reader());
    let info = RequestInfo::parse(&Method::GET, REST)?;
    let resolve = |path: &mut RequestedCluster| {
        matches!(black_box(resolver.resolve(path, &info)).route(), Route::Serve(_))
    };
    let map: HashMap<String, u64> =
        (1..=tree.size).map(|number| (tree.path(number), number)).collect();

    let mut paths = tree.random_paths(4);
    let mut batch = || Vec::from_iter(paths.by_ref().take(1000));
    let parsed =
        |batch: Vec<String>| batch.iter().map(|path| path.parse()).collect::<Result<Vec<_>, _>>();
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..rounds {
        samples[0]
            .push(nanos_each(&mut batch(), |path| black_box(map.get(path).copied()).is_some())?);
        samples[1].push(nanos_each(&mut parsed(batch())?, resolve)?);
    }
    let [lookup, resolved] = samples.map(median);
    eprintln!("HashMap lookup {lookup:.0} ns, resolution {resolved:.0} ns");

    let mut last = parsed(batch())?;
    let counted = allocation_counter::measure(|| assert!(last.iter_mut().all(resolve)));
    println!("resolve_ratio {:.2}", resolved / lookup);
    println!("resolve_allocs {}", counted.count_total as f64 / last.len() as f64);
    println!("index_bytes_per_workspace {:.0}", heap.bytes_current as f64 / tree.size as f64);
    Ok(())
}

/// Times `run` over inputs that were built before, and are dropped after. It must succeed on each.
fn nanos_each<T>(inputs: &mut [T], mut run: impl FnMut(&mut T) -> bool) -> Result<f64, BoxError> {
    let (mut succeeded, mut nanos) = (false, 0.0);
    // Counting allocations would slow the floor most, and so flatter the ratios.
    allocation_counter::opt_out(|| {
        let (before, start) = (Instant::now(), Instant::now());
        succeeded = inputs.iter_mut().all(|input| run(black_box(input)));
        nanos = start.elapsed().saturating_sub(start - before).as_nanos() as f64;
    });
    black_box(&inputs);
    succeeded
        .then(|| nanos / inputs.len() as f64)
        .ok_or_else(|| "a measured request was refused".into())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

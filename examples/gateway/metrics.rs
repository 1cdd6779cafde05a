//! Prometheus metrics. Every label has a fixed set of values, or names one of the operator's Shards.

use std::{fmt, sync::Arc, time::Instant};

use axum::extract::{Request, State};
use axum::{Router, middleware::Next, response::Response, routing::get};
use http::header::CONTENT_TYPE;
use kcp_core::resolve::Route;
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_handlers::{LimitLayer, Revocations};
use kcp_kube::Reviews;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text::encode};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{
    MetricType, counter::ConstCounter, family::Family, gauge::ConstGauge,
};
use prometheus_client::registry::Registry;

use crate::tree::Tree;

/// The time until each answer's head, by route and code. Its count is that of the requests.
pub type Requests = Family<[(&'static str, String); 2], Histogram, fn() -> Histogram>;

/// What is read when the metrics are asked for.
pub struct Gauges {
    pub tree: Tree,
    pub limits: LimitLayer,
    pub revocations: Revocations,
    pub reviews: Option<Reviews>,
}

/// The family for [`observe`], and the service of `/metrics`.
pub fn new(gauges: Gauges) -> (Requests, Router) {
    let requests =
        Requests::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
    let mut registry = Registry::with_prefix("gateway");
    let help = "The time until an answer begins";
    registry.register("request_duration_seconds", help, requests.clone());
    registry.register_collector(Box::new(gauges));
    let registry = Arc::new(registry);
    let show = async move || {
        let mut text = String::new();
        let _ = encode(&mut text, &registry);
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
    };
    (requests, Router::new().route("/metrics", get(show)))
}

/// The middleware, outside the stack.
pub async fn observe(State(requests): State<Requests>, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let response = next.run(request).await;
    let route = match response.extensions().get() {
        Some(Route::Proxy(to)) if to.mount().is_some() => "mount",
        Some(Route::Proxy(_)) => "shard",
        Some(Route::Redirect(_)) => "redirect",
        Some(_) => "local",
        None => "refused",
    };
    // A mount's target may answer with any number.
    let status = response.status();
    let code = status.canonical_reason().map_or("other", |_| status.as_str());
    requests
        .get_or_create(&[("route", route.into()), ("code", code.into())])
        .observe(start.elapsed().as_secs_f64());
    response
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        use MetricType::{Counter, Gauge};
        let mut put = |name, help, type_, series: &[(Vec<(&str, &str)>, u64)]| {
            let mut family = encoder.encode_descriptor(name, help, None, type_)?;
            series.iter().try_for_each(|(labels, value)| match type_ {
                Counter => ConstCounter::new(*value).encode(family.encode_family(labels)?),
                _ => ConstGauge::new(value.cast_signed()).encode(family.encode_family(labels)?),
            })
        };
        let (usage, index, states) = (self.limits.usage(), self.tree.index(), self.tree.states());
        let (streams, revoked) = (usage.streams as u64, self.revocations.count());
        for (name, help, type_, value) in [
            ("requests_running", "Requests that have a seat", Gauge, usage.running as u64),
            ("requests_queued", "Requests that wait for a seat", Gauge, usage.waiting as u64),
            ("requests_over_limit", "Requests that got 429", Counter, usage.refused),
            ("streams_open", "Watches and other long-running requests", Gauge, streams),
            ("revocations", "Streams that ended with their permit", Counter, revoked),
        ] {
            put(name, help, type_, &[(Vec::new(), value)])?;
        }

        let sizes = [
            ("Shard", index.count::<Shard>()),
            ("LogicalCluster", index.count::<LogicalCluster>()),
            ("Workspace", index.count::<Workspace>()),
        ];
        let sizes = sizes.map(|(kind, count)| (vec![("kind", kind)], count as u64));
        put("index_objects", "Objects in the index", Gauge, &sizes)?;

        let mut sources = Vec::new();
        for (source, own) in &states {
            for state in ["live", "listing", "failed"] {
                sources
                    .push((vec![("source", &**source), ("state", state)], (state == *own).into()));
            }
        }
        put("source_state", "Whether a watched server is in this state", Gauge, &sources)?;

        let mut reviews = Vec::new();
        let kinds = |it: &Reviews| [("token", it.token_counts()), ("access", it.access_counts())];
        for (kind, it) in self.reviews.iter().flat_map(kinds) {
            let counts = [("allowed", it.allowed), ("refused", it.refused), ("failed", it.failed)];
            reviews
                .extend(counts.map(|(how, count)| (vec![("kind", kind), ("outcome", how)], count)));
        }
        put("reviews", "Reviews that were sent", Counter, &reviews)
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gauges").finish_non_exhaustive()
    }
}

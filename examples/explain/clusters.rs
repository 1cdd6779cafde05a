//! `explain clusters`: the clusters in a registry.

use std::collections::BTreeSet;
use std::{fmt::Display, io, net::IpAddr, path::PathBuf, time::SystemTime};

use anyhow::{Context, bail};
use kcp_core::{ClusterName, LabelSelector, NameError, Quoted, WatchEvent, check_dns_label};
use kcp_examples::terminal;
use kcp_formats::manifest::{self, ManifestError, Object};
use kcp_registry::profile::{ClusterProfile, Converted, Converter};
use kcp_registry::{Catalog, Cluster, GlobalNamespace, ValidationError, manifests};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Format;

const LISTING: [&str; 5] = ["name", "namespace", "cluster", "selector", "client_ip"];

#[derive(clap::Args)]
pub struct Args {
    /// Only the Cluster that NAME or NAMESPACE/NAME means to the tenant of --namespace
    #[arg(requires = "namespace")]
    name: Option<String>,
    /// A manifest, a folder of them, or - for standard input; may repeat
    #[arg(short, long = "filename", value_name = "FILE", required_unless_present = "manifests")]
    files: Vec<PathBuf>,
    /// Show a tenant's view: this namespace and the global one
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// Only this logical cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<ClusterName>,
    /// Only Clusters with matching labels, such as env=prod
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,
    /// Choose each server for a client at this address, and not the widest
    #[arg(long, value_name = "IP")]
    client_ip: Option<IpAddr>,
    /// The namespace that everyone sees
    #[arg(long, value_name = "NS", default_value_t)]
    global_namespace: GlobalNamespace,
    /// Print the CRD, Namespace and RBAC that a kube-apiserver needs, and read nothing
    #[arg(long, conflicts_with_all = LISTING, conflicts_with_all = ["files", "convert"])]
    manifests: bool,
    /// Print Clusters as this cluster manager's ClusterProfiles, and ClusterProfiles as Clusters
    #[arg(long, value_name = "MANAGER", conflicts_with_all = LISTING)]
    convert: Option<String>,
    /// The version of the ClusterProfiles that --convert prints
    #[arg(long, value_name = "VERSION", requires = "convert", value_parser = ["v1alpha1", "v1alpha2"])]
    profile_version: Option<String>,
}

fn parse_namespace(name: &str) -> Result<String, NameError> {
    check_dns_label(name).map(|()| name.to_owned())
}

#[derive(Serialize)]
struct Row<'a> {
    namespace: &'a str,
    name: &'a str,
    server: Option<String>,
    ok: Option<kcp_core::ConditionStatus>,
    cluster: &'a ClusterName,
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    if args.manifests {
        return print_manifests(&args.global_namespace, format);
    }
    let objects = manifest::read(&args.files)?;
    if let Some(manager) = &args.convert {
        let converter = Converter::new(manager);
        return match args.profile_version.as_deref() {
            Some("v1alpha2") => convert(
                objects,
                &converter.v1alpha2().context("v1alpha2 cannot have this manager")?,
            ),
            _ => convert(objects, &converter),
        };
    }
    let catalog = load(objects, &args.global_namespace)?;
    let rows = rows(&catalog, &args)?;
    if let (Some(name), Some(namespace), []) = (&args.name, &args.namespace, &*rows) {
        let (name, global) = (Quoted(name), &args.global_namespace);
        bail!("no Cluster {name} is in view: only the namespaces {namespace} and {global} are");
    }
    match format {
        Format::Json => terminal::print_json(&rows)?,
        Format::Text => print_table(&rows, &args)?,
    }
    Ok(())
}

fn warn(object: &Object, text: impl Display) {
    terminal::warn(format_args!("{object}: {text}"));
}

fn validate(object: &Object, cluster: &Cluster) -> Result<(), ManifestError> {
    cluster.validate().map_err(|error| {
        let each = error.causes().iter().map(|cause| format!("{}: {}", cause.field, cause.message));
        object.error("", each.collect::<Vec<_>>().join("; "))
    })
}

fn read_cluster(object: &Object) -> Result<Cluster, ManifestError> {
    let cluster = object.parse()?;
    validate(object, &cluster)?;
    Ok(cluster)
}

/// The group has no other kind, so any other there is a slip, which validation then names.
fn is_cluster(object: &Object) -> bool {
    object.group().trim().eq_ignore_ascii_case(Cluster::GROUP)
}

/// An unknown field is legal, but may be a slip: with `clientCidr`, an endpoint is for every client.
fn warn_of_unknown_fields(object: &Object, cluster: &Cluster) {
    let api = &cluster.spec.kubernetes_api_endpoints;
    let parents = [
        ("the object", &cluster.unknown),
        ("spec", &cluster.spec.unknown),
        ("spec.kubernetesApiEndpoints", &api.unknown),
    ];
    let endpoints = api.server_endpoints.iter().map(|it| ("a server endpoint", &it.unknown));
    for (parent, fields) in parents.into_iter().chain(endpoints) {
        for field in fields.keys() {
            warn(
                object,
                format_args!("the unknown field {} of {parent} is not read", Quoted(field)),
            );
        }
    }
}

fn load(objects: Vec<Object>, global: &GlobalNamespace) -> anyhow::Result<Catalog> {
    let mut catalog = Catalog::new().with_global_namespace(global.clone());
    for object in objects.iter().filter(|object| is_cluster(object)) {
        let (cluster, known) = (read_cluster(object)?, catalog.len());
        warn_of_unknown_fields(object, &cluster);
        let changed = catalog.apply(WatchEvent::Apply(object.cluster()?, cluster));
        if catalog.len() == known && !changed.is_empty() {
            warn(object, "it replaces an earlier Cluster of the same namespace and name");
        }
    }
    if let (true, Some(first)) = (catalog.is_empty(), objects.first()) {
        warn(first, format_args!("neither it nor any other object is in {}", Cluster::GROUP));
    }
    Ok(catalog)
}

fn rows<'a>(catalog: &'a Catalog, args: &Args) -> Result<Vec<Row<'a>>, ValidationError> {
    let mut found: Vec<_> = catalog.iter().collect();
    if let Some(namespace) = &args.namespace {
        let clusters: BTreeSet<_> = found.drain(..).map(|(at, _)| at).collect();
        for at in clusters {
            let view = catalog.view(at, namespace);
            match &args.name {
                Some(name) => found.extend(view.get(name).map(|cluster| (at, cluster))),
                None => found.extend(view.iter().map(|cluster| (at, cluster))),
            }
        }
    }
    found.retain(|&(at, cluster)| {
        args.cluster.as_ref().is_none_or(|wanted| wanted == at)
            && args.selector.as_ref().is_none_or(|labels| labels.matches(&cluster.metadata.labels))
    });
    found.sort_by_key(|&(at, cluster)| (cluster.namespace(), cluster.name(), at));
    let row = |(at, cluster): (_, &'a Cluster)| {
        Ok(Row {
            namespace: cluster.namespace(),
            name: cluster.name(),
            server: cluster.server_for(args.client_ip)?.map(|url| url.to_string()),
            ok: cluster.status.ok().map(|ok| ok.status),
            cluster: at,
        })
    };
    found.into_iter().map(row).collect()
}

fn print_table(rows: &[Row<'_>], args: &Args) -> io::Result<()> {
    if rows.is_empty() {
        return terminal::print(&format!("No {} Clusters found.\n", Cluster::GROUP));
    }
    let skipped = usize::from(rows.iter().all(|row| *row.cluster == ClusterName::root()));
    let header = ["LOGICAL CLUSTER", "NAMESPACE", "NAME", "SERVER", "OK"].map(String::from);
    let cells = rows.iter().map(|row| {
        let server = row.server.as_deref().unwrap_or("<none>");
        let ok = row.ok.map_or("<none>".into(), |ok| format!("{ok:?}"));
        [row.cluster.as_str(), row.namespace, row.name, server, &ok].map(String::from)
    });
    let table = [header].into_iter().chain(cells).map(|row| row.into_iter().skip(skipped));
    let mut text = terminal::aligned(table) + "\n";
    if let Some(namespace) = &args.namespace {
        let global = &args.global_namespace;
        text += &format!("A bare name is looked for in {namespace}, then in {global}.\n");
    }
    text += &match args.client_ip {
        Some(ip) => format!("Each server is that of the narrowest clientCIDR that holds {ip}.\n"),
        None => "With no --client-ip, each server is that of the widest clientCIDR.\n".into(),
    };
    terminal::print(&text)
}

fn print_list(items: Vec<Value>) -> io::Result<()> {
    terminal::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

fn print_manifests(global: &GlobalNamespace, format: Format) -> anyhow::Result<()> {
    let all = manifests::all(global);
    match format {
        Format::Json => print_list(all)?,
        Format::Text => {
            let documents: Result<Vec<_>, _> = all.iter().map(serde_saphyr::to_string).collect();
            terminal::print(&documents?.join("---\n"))?;
        }
    }
    Ok(())
}

fn convert(objects: Vec<Object>, converter: &Converter) -> anyhow::Result<()> {
    fn report(source: &Object, converted: Converted<impl Serialize>) -> serde_json::Result<Value> {
        converted.losses.iter().for_each(|loss| warn(source, format_args!("left out {loss}")));
        serde_json::to_value(converted.object)
    }

    let (mut items, now) = (Vec::new(), SystemTime::now());
    for object in &objects {
        if is_cluster(object) {
            items.push(report(object, converter.to_profile(&read_cluster(object)?, now))?);
        } else if object.is(ClusterProfile::GROUP, ClusterProfile::KIND) {
            let converted = converter.to_cluster(&object.parse_named()?);
            validate(object, &converted.object)?;
            items.push(report(object, converted)?);
        }
    }
    Ok(print_list(items)?)
}

//! `explain van`: the Site or VAN of each Skupper endpoint.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use kcp_core::{ClusterName, Quoted};
use kcp_examples::terminal;
use kcp_formats::manifest::{self, ManifestError};
use kcp_van::{Endpoint, Kind, Object, Reason, Report, ResourceKey, StatusType, Target, Topology};
use serde::Serialize;

use crate::Format;

#[derive(clap::Args)]
pub struct Args {
    /// A manifest, a folder of them, or - for standard input; may repeat
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The Site that wins in a namespace that has several; may repeat
    #[arg(long, value_name = "[CLUSTER|]NAMESPACE/NAME")]
    active_site: Vec<String>,
}

/// One endpoint's answer.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    cluster: Option<ClusterName>,
    kind: &'static str,
    namespace: String,
    name: String,
    outcome: &'static str,
    site: Option<String>,
    van: Option<String>,
    network_attach: Option<String>,
    multi_tenant_site: Option<String>,
    addresses: Vec<String>,
    weights: BTreeMap<String, u64>,
    reason: Option<&'static str>,
    message: String,
    steps: Vec<String>,
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    let (objects, mut rows) = read(&args.files)?;
    let mut topology = Topology::new();
    objects.iter().for_each(|(key, object)| topology.insert(key.object().cluster(), object));
    for flag in &args.active_site {
        activate(flag, &objects, &mut topology)
            .with_context(|| format!("--active-site {}", Quoted(flag)))?;
    }
    rows.extend(objects.iter().filter_map(|(key, object)| match object {
        Object::Endpoint(endpoint) => Some(Row::select(&topology, key, endpoint)),
        _ => None,
    }));
    match format {
        Format::Json => terminal::print_json(&rows)?,
        Format::Text => terminal::print(&text(&rows))?,
    }
    Ok(())
}

/// Gives the objects, and a row for each endpoint that is too broken to have a key.
fn read(files: &[PathBuf]) -> anyhow::Result<(BTreeMap<ResourceKey, Object>, Vec<Row>)> {
    let (mut objects, mut unreadable) = (BTreeMap::new(), Vec::new());
    for source in manifest::read(files)? {
        let Some(&kind) = Kind::ALL.iter().find(|kind| source.is(Kind::GROUP, kind.as_str()))
        else {
            continue;
        };
        let (key, object) = match parse(&source) {
            Ok(parsed) => parsed,
            Err(error) if kind.is_endpoint() => {
                unreadable.push(Row::unreadable(kind, &source, &error));
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(fault) = fault_of(&object) {
            terminal::warn(source.error("", fault));
        }
        if objects.get(&key).is_some_and(|earlier| *earlier != object) {
            terminal::warn(
                source.error("", "replaces an earlier object of this name, as applying it would"),
            );
        }
        objects.insert(key, object);
    }
    Ok((objects, unreadable))
}

fn parse(source: &manifest::Object) -> Result<(ResourceKey, Object), ManifestError> {
    if source.api_version() != Kind::API_VERSION {
        return Err(source.error("apiVersion", format_args!("must be {}", Kind::API_VERSION)));
    }
    let object: Object = source.parse_named()?;
    Ok((object.key(&source.cluster()?), object))
}

/// What keeps an object from counting. No row shows its file, and there may be no row at all.
fn fault_of(object: &Object) -> Option<String> {
    match object {
        Object::Endpoint(endpoint) => endpoint.spec().err().map(ToString::to_string),
        Object::NetworkAttach(attach) => attach.spec().err().map(ToString::to_string),
        Object::Van(van) => {
            let report = Report::of_van(van);
            (report.status() != StatusType::Ready).then(|| report.message().to_owned())
        }
        _ => None,
    }
}

fn activate(
    flag: &str,
    objects: &BTreeMap<ResourceKey, Object>,
    topology: &mut Topology,
) -> anyhow::Result<()> {
    let (cluster, site) = flag.split_once('|').unwrap_or(("root", flag));
    let (namespace, name) = site.split_once('/').context("give it as NAMESPACE/NAME")?;
    let key = ResourceKey::new(Kind::Site, cluster.parse()?, Some(namespace), name);
    ensure!(objects.contains_key(&key), "the files hold no such Site");
    topology.set_active_site(key.object().cluster(), namespace, Some(name));
    Ok(())
}

impl Row {
    fn select(topology: &Topology, key: &ResourceKey, endpoint: &Endpoint) -> Self {
        let selection = topology.select(key.object().cluster(), endpoint);
        let mut row = Self {
            cluster: Some(key.object().cluster().clone()),
            kind: key.kind().as_str(),
            namespace: key.object().namespace().unwrap_or_default().to_owned(),
            name: key.object().name().to_owned(),
            steps: selection.steps().iter().map(ToString::to_string).collect(),
            ..Self::default()
        };
        let binding = match selection.outcome() {
            Ok(binding) => binding,
            Err(error) => return row.failed(error.reason(), error.to_string()),
        };
        row.message = binding.to_string();
        for (address, weight) in binding.weighted_addresses() {
            row.weights.extend(weight.map(|weight| (address.to_string(), weight)));
            row.addresses.push(address.to_string());
        }
        if let Target::Site(name) = binding.target() {
            (row.outcome, row.site) = ("site", Some(name.clone()));
        } else if let Target::Van(attachment) = binding.target() {
            (row.outcome, row.van) = ("van", Some(attachment.van().to_string()));
            row.network_attach = Some(attachment.network_attach().to_owned());
            row.multi_tenant_site = Some(attachment.multi_tenant_site().to_string());
        }
        row
    }

    fn unreadable(kind: Kind, source: &manifest::Object, error: &ManifestError) -> Self {
        let row = Self {
            cluster: source.cluster().ok(),
            kind: kind.as_str(),
            namespace: source.namespace().unwrap_or("default").to_owned(),
            name: source.name().to_owned(),
            steps: vec!["the endpoint cannot be read".to_owned()],
            ..Self::default()
        };
        row.failed(Reason::InvalidEndpoint, format!("mend {error}"))
    }

    fn failed(self, reason: Reason, message: String) -> Self {
        Self { outcome: "error", reason: Some(reason.as_str()), message, ..self }
    }

    fn cells(&self) -> [String; 8] {
        let addresses = self.addresses.iter().map(|address| match self.weights.get(address) {
            Some(weight) => format!("{address} (weight {weight})"),
            None => address.clone(),
        });
        let addresses = addresses.collect::<Vec<_>>().join(", ");
        let target = self.site.as_deref().or(self.van.as_deref()).or(self.reason);
        [
            self.cluster.as_ref().map(ClusterName::as_str),
            Some(&self.namespace),
            Some(self.kind),
            Some(&self.name),
            Some(self.outcome),
            target,
            self.network_attach.as_deref(),
            Some(&addresses),
        ]
        .map(|cell| cell.filter(|text| !text.is_empty()).unwrap_or("-").to_owned())
    }
}

/// A table, then each distinct chain of steps once, under the endpoints that took it.
fn text(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "The files hold no Skupper endpoints.\n".to_owned();
    }
    let only_root = rows.iter().all(|row| row.cluster == Some(ClusterName::root()));
    let header =
        ["CLUSTER", "NAMESPACE", "KIND", "NAME", "OUTCOME", "RESULT", "ATTACH", "ADDRESSES"];
    let table = [header.map(str::to_owned)].into_iter().chain(rows.iter().map(Row::cells));
    let mut text = terminal::aligned(table.map(|cells| cells.into_iter().skip(only_root.into())));

    let mut places = HashMap::new();
    let mut groups = Vec::<(Vec<String>, Vec<String>)>::new();
    for row in rows {
        let steps = row.steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}"));
        let verdict = row.reason.map(|reason| format!("  {reason}: {}", row.message));
        let place = *places.entry(steps.chain(verdict).collect()).or_insert_with_key(|lines| {
            groups.push((Vec::new(), Vec::clone(lines)));
            groups.len() - 1
        });
        let cluster = row.cluster.as_ref().filter(|_| !only_root);
        let cluster = cluster.map(|cluster| format!("{cluster}|")).unwrap_or_default();
        groups[place].0.push(format!("{} {cluster}{}/{}", row.kind, row.namespace, row.name));
    }
    for (endpoints, lines) in groups {
        text.push('\n');
        text.extend(
            endpoints.iter().chain(&lines).map(|line| format!("{}\n", terminal::safe(line))),
        );
    }
    text
}

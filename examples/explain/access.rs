//! `explain can-i` and `explain who-can`: what RBAC says, from manifests.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::index::{Index, IndexWriter};
use kcp_core::rbac::{self, ClusterRole, ClusterRoleBinding, Rbac, RbacWriter, Role, RoleBinding};
use kcp_core::resolve::{Lookup, Resolution, Resolver, Route};
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{
    ClusterName, RequestInfo, RequestedCluster, Verb, WatchEvent::Apply, WorkspacePath,
};
use kcp_examples::terminal;
use kcp_formats::manifest::{self, Object};
use serde_json::{Value, json};

use crate::Format;

#[derive(clap::Args)]
pub struct CanI {
    /// The user's name
    #[arg(long = "as", value_name = "USER")]
    user: String,
    /// One of its groups, beside system:authenticated; may repeat
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,
    #[command(flatten)]
    action: Action,
}

#[derive(clap::Args)]
pub struct Action {
    /// Roles, bindings, Workspaces and LogicalClusters, each in the workspace that its kcp.io/cluster
    /// annotation names: a file, a folder, or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where, or * for the wildcard
    #[arg(long, value_name = "PATH", default_value = "root")]
    workspace: RequestedCluster,
    /// The namespace of a namespaced resource
    #[arg(short, long, value_name = "NS", default_value = "default")]
    namespace: String,
    /// Ask about all namespaces, or about a resource that has none
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Such as log or status
    #[arg(long)]
    subresource: Option<String>,
    /// Such as get or create
    verb: String,
    /// PLURAL[.GROUP][/NAME], as in deployments.apps/web, or a path such as /metrics
    resource: String,
}

/// Those that a role in a namespace must not be taken to cover.
const CLUSTER_SCOPED: [&str; 9] = [
    "apibindings",
    "apiexports",
    "clusterrolebindings",
    "clusterroles",
    "customresourcedefinitions",
    "logicalclusters",
    "nodes",
    "persistentvolumes",
    "workspaces",
];

impl Action {
    fn ask<T>(
        &self,
        user: &User,
        ask: impl FnOnce(&Rbac, &Attributes<'_>) -> Result<T>,
    ) -> Result<T> {
        let (resolver, rbac) = load(manifest::read(&self.files)?)?;
        let resolution = resolve(&resolver, &self.workspace)?;
        let scope = match (resolution.scope(), resolution.route()) {
            (Some(scope), _) => scope,
            (_, Route::Refuse(why)) => bail!("workspace \"{}\" {why}", self.workspace),
            _ => bail!("workspace \"{}\" leads nowhere", self.workspace),
        };
        let verb = Verb::from(&*self.verb);
        if self.resource.starts_with('/') {
            return ask(&rbac, &Attributes::non_resource(user, scope, &verb, &self.resource));
        }
        let (resource, name) =
            self.resource.split_once('/').map_or((&*self.resource, None), |it| (it.0, Some(it.1)));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let namespace = match plural {
            "namespaces" => name,
            _ => Some(&*self.namespace)
                .filter(|_| !self.all_namespaces && !CLUSTER_SCOPED.contains(&plural)),
        };
        let mut question = Attributes::new(user, scope, &verb, group, plural);
        question = namespace.into_iter().fold(question, Attributes::with_namespace);
        question = name.into_iter().fold(question, Attributes::with_name);
        ask(
            &rbac,
            &self.subresource.as_deref().into_iter().fold(question, Attributes::with_subresource),
        )
    }
}

pub fn can_i(CanI { user, groups, action }: CanI, format: Format) -> Result<()> {
    let account = user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
    let implied = account.map(|(namespace, _)| {
        ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")]
    });
    let user = User::new(&user)
        .with_groups(groups)
        .with_groups(implied.into_iter().flatten())
        .with_groups([User::AUTHENTICATED]);
    let fields = action.ask(&user, |rbac, question| {
        // A service account is the workspace's own.
        let origin = question.cluster().filter(|_| user.service_account().is_some());
        let user = origin.cloned().into_iter().fold(user.clone(), User::with_origin);
        let explanation = rbac.explain(&question.with_user(&user))?;
        let answer = match explanation.decision {
            Decision::Allow => "yes",
            Decision::Delegate => "the mount's target decides",
            _ => "no",
        };
        let steps = Value::from_iter(explanation.steps.iter().map(ToString::to_string));
        Ok([("answer", answer.into()), ("question", question.to_string().into()), ("steps", steps)])
    })?;
    format.print_fields(fields)
}

pub fn who_can(action: Action, format: Format) -> Result<()> {
    let found = action.ask(&User::new(""), |rbac, question| Ok(rbac.who_can(question)?))?;
    let rows = found.iter().map(|it| {
        let binding =
            it.namespace().map_or(it.binding().into(), |ns| format!("{ns}/{}", it.binding()));
        [it.subject().kind.to_string(), it.subject().name.clone(), binding, it.role().name]
    });
    Ok(match format {
        Format::Json => terminal::print_json(&Value::from_iter(
            rows.map(|[kind, name, binding, role]| json!({"kind": kind, "name": name, "binding": binding, "role": role})),
        )),
        Format::Text => terminal::print_rows([["KIND", "SUBJECT", "BINDING", "ROLE"].map(String::from)].into_iter().chain(rows)),
    }?)
}

fn resolve(resolver: &Resolver<Index>, workspace: &RequestedCluster) -> Result<Resolution> {
    Ok(resolver.resolve(workspace, &RequestInfo::parse(&http::Method::GET, "/")?))
}

/// The files may be those of `apiserver -f`, where a path places an object, and a Workspace need
/// name no cluster.
fn load(objects: Vec<Object>) -> Result<(Resolver<Index>, Rbac)> {
    let (mut index, mut writer) = (IndexWriter::new(), RbacWriter::new());
    let resolver = crate::route::resolver(&index);
    index.mark_all_synced();
    let mut add = |index: &mut IndexWriter, name: ClusterName, object: Option<LogicalCluster>| {
        if object.is_some() || index.reader().cluster(&name).is_none() {
            writer.apply(Apply(name.clone(), object.unwrap_or_else(LogicalCluster::local)));
            index.apply(Apply(name, LogicalCluster::local()));
        }
    };
    add(&mut index, ClusterName::root(), None);
    let mut placed = Vec::new();
    for object in objects.into_iter().map(Object::with_default_namespace) {
        let named =
            object.json()["metadata"]["annotations"]["kcp.io/cluster"].as_str().unwrap_or("root");
        let path: WorkspacePath =
            named.parse().map_err(|it| object.error("metadata.annotations", it))?;
        if let Ok(name) = path.as_str().parse::<ClusterName>() {
            let is_cluster = object.is("core.kcp.io", "LogicalCluster");
            add(&mut index, name, is_cluster.then(|| object.parse()).transpose()?);
        }
        placed.push((path, object));
    }
    placed.sort_by_key(|(path, object)| (object.kind() != "Workspace", path.segments().count()));
    let mut policies = Vec::<(_, rbac::Object)>::new();
    for (at, (path, object)) in placed.iter().enumerate() {
        let cluster = || match resolve(&resolver, &path.clone().into())?.route() {
            Route::Serve(cluster) => Ok(cluster.name().clone()),
            _ => None.with_context(|| format!("{object}: no Workspace in the files makes {path}")),
        };
        let policy = match (object.group(), object.kind()) {
            ("tenancy.kcp.io", "Workspace") => {
                let mut workspace: Workspace = object.parse_named()?;
                if workspace.spec.mount.is_none() {
                    let own =
                        workspace.spec.cluster.get_or_insert(format!("cluster-{at}").parse()?);
                    add(&mut index, own.clone(), None);
                }
                index.apply(Apply(cluster()?, workspace));
                continue;
            }
            (rbac::GROUP, "Role") => object.parse_named::<Role>()?.into(),
            (rbac::GROUP, "ClusterRole") => object.parse_named::<ClusterRole>()?.into(),
            (rbac::GROUP, "RoleBinding") => object.parse_named::<RoleBinding>()?.into(),
            (rbac::GROUP, "ClusterRoleBinding") => {
                object.parse_named::<ClusterRoleBinding>()?.into()
            }
            (rbac::GROUP, _) => bail!("{object}: RBAC has no such kind"),
            _ => continue,
        };
        policies.push((cluster()?, policy));
    }
    policies.into_iter().for_each(|(cluster, object)| writer.insert(&cluster, object));
    writer.mark_all_synced();
    Ok((resolver, writer.reader()))
}

//! The rights that a write needs beyond its own verb.

use super::{Call, Result};
use crate::auth::{Attributes, Authorizer, Scope, User};
use crate::discovery::Discovery;
use crate::json::{Json, Outlined};
use crate::workspace::MountRef;
use crate::{Quoted, Status, Verb};

impl Call {
    /// Asks `authorizer` for what `user` needs besides this request's verb, to store `new` in place
    /// of `old`. Call it for every create, update and patch. It gives 403, or 503 for "try again".
    ///
    /// | The write | Also needs |
    /// |---|---|
    /// | An apply or an update that creates its object | `create` |
    /// | A Workspace whose `spec.mount` changes and has a `ref` | `get` on that object, wherever the `ref` may come to find it. For a kind that is not in `discovery`, on every resource. |
    pub async fn authorize_write(
        &self,
        authorizer: &impl Authorizer,
        discovery: &Discovery,
        user: &User,
        old: Option<&Json>,
        new: &Json,
    ) -> Result<()> {
        let (resource, scope) = (self.resource(), Scope::Cluster(self.cluster()?));
        let name = new["metadata"]["name"].as_str().unwrap_or_default();
        let require = async |question: Attributes<'_>, namespace: Option<&str>| {
            let question = namespace.map_or(question, |it| question.with_namespace(it));
            authorizer.require(&question).await.map_err(|denied| {
                let why = format_args!("User {} cannot {question}", Quoted(user.name()));
                denied.into_status(Status::forbidden(resource, name, why))
            })
        };
        if old.is_none() && *self.verb() != Verb::Create {
            let create =
                Attributes::new(user, scope, &Verb::Create, resource.group(), resource.plural());
            require(create.with_name(name), self.namespace()).await?;
        }

        let mount = &new["spec"]["mount"];
        let is_workspace =
            resource.kind() == "Workspace" && resource.group().starts_with("tenancy.kcp.");
        if !is_workspace
            || mount["ref"].is_null()
            || old.is_some_and(|old| old["spec"]["mount"] == *mount)
        {
            return Ok(());
        }
        let to = MountRef::read_outline(&mount["ref"]).map_err(|fault| {
            Status::invalid(
                resource,
                name,
                [("spec.mount.ref", Quoted(&fault.to_string()).to_string())],
            )
        })?;
        let target = discovery.find_kind(&to.api_version, &to.kind);
        let (group, plural) = target.map_or(("*", "*"), |it| (it.group(), it.plural()));
        let get = Attributes::new(user, scope, &Verb::Get, group, plural).with_name(&to.name);
        for namespace in to.namespaces(None) {
            if target.is_none_or(|target| target.is_namespaced() == namespace.is_some()) {
                require(get, namespace).await?;
            }
        }
        Ok(())
    }
}

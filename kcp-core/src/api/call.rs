use super::options::Query;
use super::{ListOptions, Result, Selection, Stamp, WriteOptions};
use crate::auth::Scope;
use crate::discovery::{ApiResource, Discovery};
use crate::json::JsonBuf;
use crate::{ClusterName, Identity, ObjectKey, RequestInfo, Status, Verb};

/// A request for a resource that the server has, at a path and with a verb that the resource has.
///
/// It is made from the same [`RequestInfo`] that was authorized, so a handler that goes by it cannot
/// serve one thing while another was allowed.
#[derive(Clone, Debug)]
pub struct Call {
    resource: ApiResource,
    verb: Verb,
    subresource: Option<String>,
    selection: Selection,
    list_options: ListOptions,
    write_options: WriteOptions,
}

impl Call {
    /// Reads a request that was authorized in `scope`. `query` is its URI's.
    ///
    /// | Failure | Code |
    /// |---|---|
    /// | An unknown resource or subresource, or a namespace that the resource cannot have or needs | 404 |
    /// | A verb that is not served there, or anything but a list or a watch of the wildcard | 405 |
    /// | A malformed option or selector | 400 |
    pub fn new(
        discovery: &Discovery,
        request: &RequestInfo,
        scope: Scope<'_>,
        query: Option<&str>,
    ) -> Result<Self> {
        let resource =
            discovery.find(request.api_group(), request.api_version(), request.resource());
        let resource = resource.ok_or_else(Status::no_such_resource)?;
        check_path(resource, request)?;
        let verb = request.verb();
        let cluster = match (scope, verb) {
            (Scope::Cluster(cluster), _) => Some(cluster.clone()),
            (Scope::Wildcard, Verb::List | Verb::Watch) => None,
            _ => return Err(Status::method_not_allowed().into()),
        };
        let labels = request.label_selector().unwrap_or_default().parse();
        let fields = request.field_selector().unwrap_or_default().parse();
        let selection = Selection {
            cluster,
            namespace: request.namespace().filter(|_| resource.is_namespaced()).map(Into::into),
            name: request.name().map(Into::into),
            identity: None,
            labels: labels.map_err(Status::bad_request)?,
            fields: fields.map_err(Status::bad_request)?,
        };
        let query = Query::new(query.unwrap_or_default())?;
        let (list_options, write_options) = match verb {
            Verb::Get | Verb::List | Verb::Watch => {
                (ListOptions::parse(verb, &query)?, WriteOptions::default())
            }
            _ => (ListOptions::default(), WriteOptions::parse(&query)?),
        };
        Ok(Self {
            resource: resource.clone(),
            verb: verb.clone(),
            subresource: request.subresource().map(Into::into),
            selection,
            list_options,
            write_options,
        })
    }

    /// Narrows the [selection](Self::selection) to the objects of one export.
    #[must_use]
    pub fn with_identity(mut self, identity: impl Into<Option<Identity>>) -> Self {
        self.selection.identity = identity.into();
        self
    }

    /// The resource.
    pub fn resource(&self) -> &ApiResource {
        &self.resource
    }

    /// What the request does.
    pub fn verb(&self) -> &Verb {
        &self.verb
    }

    /// The subresource, such as `status`.
    pub fn subresource(&self) -> Option<&str> {
        self.subresource.as_deref()
    }

    /// The logical cluster. Only a list or a watch of the wildcard has none.
    pub fn cluster(&self) -> Result<&ClusterName> {
        Ok(self.selection.cluster.as_ref().ok_or_else(Status::method_not_allowed)?)
    }

    /// The namespace. A Namespace object is in none.
    pub fn namespace(&self) -> Option<&str> {
        self.selection.namespace.as_deref()
    }

    /// The object's name, if the request names one.
    pub fn name(&self) -> Option<&str> {
        self.selection.name.as_deref()
    }

    /// The object of a request that names one.
    pub fn key(&self) -> Result<ObjectKey> {
        let name = self.name().ok_or_else(Status::method_not_allowed)?;
        Ok(ObjectKey::new(self.cluster()?.clone(), self.namespace(), name))
    }

    /// The objects of a request on a collection.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The options of a read; the defaults for a write.
    pub fn list_options(&self) -> &ListOptions {
        &self.list_options
    }

    /// The options of a write; the defaults for a read.
    pub fn write_options(&self) -> &WriteOptions {
        &self.write_options
    }

    /// [`identify`](super::identify), for the object of this request.
    pub fn identify(&self, sent: &mut JsonBuf, stamp: &mut Stamp) -> Result<ObjectKey> {
        super::identify(&self.resource, self.cluster()?, self.namespace(), self.name(), sent, stamp)
    }
}

fn check_path(resource: &ApiResource, request: &RequestInfo) -> Result<()> {
    let (verb, path_name) = (request.verb(), request.parts().nth(1));
    let scope_fits = match (resource.is_namespaced(), request.namespace()) {
        (true, None) => matches!(verb, Verb::List | Verb::Watch) && path_name.is_none(),
        // A request for a Namespace object is authorized in that namespace.
        (false, Some(namespace)) => {
            (resource.group(), resource.plural(), path_name) == ("", "namespaces", Some(namespace))
        }
        (true, Some(_)) | (false, None) => true,
    };
    if !scope_fits || request.parts().nth(3).is_some() || request.parts().any(str::is_empty) {
        return Err(Status::no_such_resource().into());
    }
    let is_served = match request.subresource() {
        Some(name) => {
            resource.subresource_serves(name, verb).ok_or_else(Status::no_such_resource)?
        }
        // The name in the body could be another than the one that was authorized.
        None if *verb == Verb::Create => resource.serves(verb) && path_name.is_none(),
        None if matches!(verb, Verb::Update | Verb::Patch) => {
            resource.serves(verb) && path_name.is_some()
        }
        None => resource.serves(verb),
    };
    is_served.then_some(()).ok_or_else(|| Status::method_not_allowed().into())
}

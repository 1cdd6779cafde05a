//! The algorithm.

use std::sync::Arc;

use kcp_core::ClusterName;
use smol_str::SmolStr;

use super::error::{Fault, Origin};
use super::sites::{Sites, Why};
use super::step::{Finding, Found, Step};
use super::topology::{Fact, Namespace};
use super::{Attachment, Binding, Join, Question, SelectError, Selection, Target, Topology};
use crate::{DEFAULT, Endpoint, EndpointSpec, Kind, ResourceKey, SiteRef, VanSpec};

/// All of an endpoint that its target depends on. Endpoints with the same request share a target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Request {
    namespace: Namespace,
    van: Option<VanSpec>,
}

impl Request {
    pub fn new(cluster: &ClusterName, namespace: Option<&str>, spec: &EndpointSpec) -> Self {
        Self { namespace: Namespace::new(cluster, namespace), van: spec.van.clone() }
    }

    /// What was asked of the topology in a step of deciding this request.
    pub fn question(&self, step: &Step) -> Option<Question> {
        let namespace = &self.namespace;
        Some(match &step.0 {
            Finding::Malformed | Finding::Asked(_) | Finding::Policy(_) => return None,
            Finding::Site(_) => namespace.site_question(),
            Finding::VanObject(_) => namespace.key(Kind::Van, DEFAULT),
            Finding::Attach { name, .. } => namespace.key(Kind::NetworkAttach, name),
            Finding::MultiTenantSite(site, _) => key_of(site, &namespace.cluster),
        })
    }
}

fn key_of(site: &SiteRef, cluster: &ClusterName) -> ResourceKey {
    ResourceKey::new(Kind::MultiTenantSite, cluster.clone(), Some(site.namespace()), site.name())
}

impl Topology {
    /// Decides where `endpoint`, which lives in `cluster`, is configured.
    pub fn select(&self, cluster: &ClusterName, endpoint: &Endpoint) -> Selection {
        let spec = match endpoint.spec() {
            Ok(spec) => spec,
            Err(error) => {
                let outcome = Err(SelectError::malformed(error));
                return Selection { outcome, steps: vec![Step(Finding::Malformed)] };
            }
        };
        let request = Request::new(cluster, endpoint.metadata().namespace.as_deref(), spec);
        let mut steps = Vec::with_capacity(6);
        let target = self.decide(&request, &mut steps);
        let outcome = target.map(|target| Binding::new(target, spec.routing_keys.clone()));
        Selection { outcome, steps }
    }

    /// Every look at the topology leaves a step, found or not: the incremental state learns from
    /// the steps what a result depends on.
    pub(crate) fn decide(
        &self,
        request: &Request,
        steps: &mut Vec<Step>,
    ) -> Result<Arc<Target>, SelectError> {
        Ok(Arc::new(self.target(request, &mut |finding| steps.push(Step(finding)))?))
    }

    fn target(&self, request: &Request, note: &mut impl FnMut(Finding)) -> Result<Target, Fault> {
        let Request { namespace, van } = request;
        note(Finding::Asked(van.as_ref().map(|van| van.name().clone())));
        if let Some(van) = van {
            return self.join(namespace, van, Origin::Endpoint, note);
        }

        let site = self.sites.get(namespace).and_then(Sites::winner);
        note(Finding::Site(site.clone()));
        match site {
            Some((name, Why::Unreadable)) => return Err(Fault::Site(name)),
            Some((name, _)) => return Ok(Target::Site(name.into())),
            None => {}
        }

        let van = match self.fact(&namespace.key(Kind::Van, DEFAULT)) {
            Some(Fact::Van(spec)) => Some(spec),
            _ => None,
        };
        note(Finding::VanObject(Found::of(van, |van| van.name().clone())));
        match van {
            Some(Ok(van)) => self.join(namespace, van, Origin::VanObject, note),
            Some(Err(error)) => Err(Fault::VanObject(error.clone())),
            None => Err(Fault::NoVan { namespace: namespace.name.clone() }),
        }
    }

    fn join(
        &self,
        namespace: &Namespace,
        van: &VanSpec,
        origin: Origin,
        note: &mut impl FnMut(Finding),
    ) -> Result<Target, Fault> {
        let defaulted = van.network_attach().is_none();
        let name = SmolStr::from(van.network_attach().unwrap_or(DEFAULT));

        let attach = match self.fact(&namespace.key(Kind::NetworkAttach, &name)) {
            Some(Fact::Attach(spec)) => Some(spec),
            _ => None,
        };
        let found = Found::of(attach, |attach| attach.site_ref().clone());
        note(Finding::Attach { name: name.clone(), defaulted, found });
        let site = match attach {
            Some(Ok(attach)) => attach.site_ref().clone(),
            Some(Err(error)) => return Err(Fault::Attach(name, error.clone())),
            None if defaulted => return Err(Fault::NoDefaultAttach(origin)),
            None => return Err(Fault::NoNamedAttach(name, origin)),
        };

        let exists = self.fact(&key_of(&site, &namespace.cluster)).is_some();
        note(Finding::MultiTenantSite(site.clone(), exists));
        if !exists {
            return Err(Fault::NoSite(name, site));
        }

        let attachment = Attachment { van: van.name().clone(), network_attach: name, site };
        if let Some(allows) = &self.policy {
            let allowed = allows(&Join { namespace, attachment: &attachment });
            note(Finding::Policy(allowed));
            if !allowed {
                return Err(Fault::Denied {
                    namespace: namespace.name.clone(),
                    van: attachment.van,
                });
            }
        }
        Ok(Target::Van(attachment))
    }
}

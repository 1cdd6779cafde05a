//! A host with homes.

use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::WorkspacePath;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::Resolver;
use kcp_handlers::home::HomeLayer;
use kcp_handlers::{StackLayer, bearer_token};
use tower::Layer;

use super::store::Store;
use crate::common::{Recorder, Stack, request_by, send};

pub const FORMATS: [HomeFormat; 3] = [HomeFormat::Base32, HomeFormat::Buckets, HomeFormat::Hashed];
pub const TILDE: &str = "GET /clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces/~";

pub struct Host {
    pub scheme: HomeScheme,
    pub store: Store,
    pub served: Recorder,
}

/// The token is the name, and `root/alice` was issued by the cluster `root`. No token is anonymous.
fn authenticate(request: &Parts) -> Option<User> {
    let Some(token) = bearer_token(&request.headers) else {
        return Some(User::anonymous());
    };
    Some(match token.split_once('/') {
        Some((origin, name)) => User::new(name).with_origin(origin.parse().ok()?),
        None => User::new(token),
    })
}

impl Host {
    pub fn new(format: HomeFormat) -> Self {
        let scheme = HomeScheme::new(format);
        Self { store: Store::new(&scheme), scheme, served: Recorder::default() }
    }

    pub fn home(&self, user: &str) -> WorkspacePath {
        self.scheme.home_of(user).unwrap()
    }

    /// `admin` may do anything. Anyone but `guest` may do anything to `~` in root. The rest is RBAC.
    pub fn authorizer(&self) -> impl Authorizer + use<> {
        let store = self.store.clone();
        move |asked: &Attributes<'_>| {
            let user = asked.user().name();
            let in_cluster = asked.cluster().is_some_and(|cluster| {
                let tilde = (asked.resource(), asked.name()) == ("workspaces", Some("~"));
                (cluster == "root" && tilde && user != "guest")
                    || store.state().is_admin(user, cluster)
            });
            Decision::allow_if(in_cluster || user == "admin")
        }
    }

    pub fn layer_with<Z: Authorizer>(&self, authorizer: Z) -> HomeLayer<Store, Z> {
        let url = "https://kcp.example.com:6443/".parse().unwrap();
        HomeLayer::new(self.store.clone(), authorizer, url).scheme(self.scheme.clone())
    }

    pub fn layer(&self) -> HomeLayer<Store, impl Authorizer + use<>> {
        self.layer_with(self.authorizer())
    }

    pub fn stack_with<Z: Authorizer + 'static>(&self, homes: HomeLayer<Store, Z>) -> Stack {
        let resolver = Resolver::new(self.store.state().index.reader());
        let stack = StackLayer::new(authenticate, resolver, self.authorizer());
        Stack::new(stack.homes(homes).layer(self.served.clone()))
    }

    pub fn stack(&self) -> Stack {
        self.stack_with(self.layer())
    }

    pub fn send(&self, user: &str, line: &str) -> Response<Bytes> {
        send(&self.stack(), request_by(user, line))
    }

    pub fn write(&self, user: &str, path: impl std::fmt::Display) -> Response<Bytes> {
        self.send(user, &write_in(path))
    }
}

pub fn write_in(path: impl std::fmt::Display) -> String {
    format!("POST /clusters/{path}/api/v1/namespaces/default/configmaps")
}

//! A server for each test.

use std::{ops::Deref, path::Path, process::Command};

use axum::{Json, Router};
use http::{HeaderMap, Uri};
use kcp_examples::testing::{Endpoint, ExampleServer, KubeApiserver, MockServer, example};
use kcp_kube::{Client, Kubeconfig};
use serde_json::json;

use super::{Caller, WORKSPACES, text};

/// An `apiserver`.
pub struct Server(ExampleServer);

impl Deref for Server {
    type Target = ExampleServer;

    fn deref(&self) -> &ExampleServer {
        &self.0
    }
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        Self(ExampleServer::start("apiserver", args))
    }

    pub fn start_in(dir: &Path, args: &[&str]) -> Self {
        Self::start(&[&["--dir", dir.to_str().unwrap()], args].concat())
    }

    /// Starts it from a shell that first runs `limits`.
    pub fn start_under(limits: &str, args: &[&str]) -> Self {
        let (mut shell, script) = (Command::new("sh"), format!(r#"{limits}; exec "$0" "$@""#));
        shell.args(["-c", &script]).arg(example("apiserver").get_program());
        Self(ExampleServer::spawn(&mut shell, args))
    }

    pub fn caller(&self, user: &str, workspace: &str) -> Caller {
        Caller(self.at(workspace).client(user))
    }

    pub fn admin(&self, workspace: &str) -> Caller {
        self.caller("admin", workspace)
    }

    /// The path of a user's home.
    pub async fn home(&self, user: &str) -> String {
        let home = self.caller(user, "root").get(&format!("{WORKSPACES}/~")).await.ok();
        let prefix = format!("{}/clusters/", self.url());
        text(&home["spec"]["URL"]).strip_prefix(&prefix).unwrap().into()
    }

    pub async fn at_home(&self, user: &str) -> Caller {
        self.caller(user, &self.home(user).await)
    }
}

/// A new server, and admin in its root.
pub fn root() -> (Server, Caller) {
    let server = Server::start(&[]);
    let admin = server.admin("root");
    (server, admin)
}

/// Admin on the kube-apiserver that the tests share.
pub fn kube_admin() -> Caller {
    Caller(KubeApiserver::shared().client("admin"))
}

/// A backend that answers with what it was sent.
pub async fn echo() -> MockServer {
    let router = Router::new().fallback(async |uri: Uri, headers: HeaderMap| {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned());
        Json(json!({"uri": uri.to_string(), "user": header("x-remote-user"), "token": header("authorization")}))
    });
    MockServer::start(router).await.unwrap()
}

/// What a gateway with `--metrics-listen` shows.
pub async fn metrics(gateway: &ExampleServer) -> String {
    let line = gateway.process().wait_for("metrics are at ");
    let url = line.rsplit(' ').next().unwrap().trim_end_matches("/metrics");
    Caller::new(&Endpoint::new(url, gateway.dir()), "any").get("/metrics").await.text().into()
}

/// The `isolation` program, with the flags in `line`.
pub fn isolation(kubeconfig: impl AsRef<Path>, line: &str) -> Command {
    let mut command = example("isolation");
    command.arg("--kubeconfig").arg(kubeconfig.as_ref()).args(line.split_whitespace());
    command
}

pub async fn connect(kubeconfig: &Path) -> Client {
    Client::new(Kubeconfig::load(Some(kubeconfig), None).unwrap()).await.unwrap()
}

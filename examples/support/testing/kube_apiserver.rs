//! A real kube-apiserver on etcd, run by `.ci/kube-up.sh`.

use std::{
    fs,
    ops::Deref,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Endpoint, ExampleServer, eventually, run};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/kube-up.sh");

/// A kube-apiserver on loopback, with the users `admin`, `alice` and `bob`; only `admin` has a
/// role. It stops when dropped, or else when the test process ends.
#[derive(Debug)]
pub struct KubeApiserver {
    /// Its folder has `front-proxy-client.{crt,key}` too, and the rest that the script lists.
    endpoint: Endpoint,
    /// Cleans up once its input closes, which happens however this process ends.
    janitor: Child,
}

impl KubeApiserver {
    /// Starts one and waits until it is ready.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts one with more kube-apiserver flags.
    #[track_caller]
    pub fn start_with(flags: &[&str]) -> Self {
        let dir = TempDir::new().expect("a temporary folder").keep();
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read -r _; "$0" --stop "$1"; rm -rf "$1""#, SCRIPT]).arg(&dir);
        // Out of reach of the Ctrl-C that ends the test.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut janitor, 0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());

        let janitor = janitor.spawn().expect("a shell");
        run(Command::new(SCRIPT).arg(&dir).args(flags), "").success();
        let url = fs::read_to_string(dir.join("server")).expect("the server's URL");
        Self { endpoint: Endpoint::new(url.trim(), &dir), janitor }
    }

    /// The one that all tests of this executable share, started on first use.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<KubeApiserver> = LazyLock::new(KubeApiserver::start);
        &SHARED
    }

    /// Starts `apiserver` or `gateway` as its front proxy, with mounts allowed to lead to it.
    #[track_caller]
    pub fn front(&self, program: &str, args: &[&str]) -> ExampleServer {
        let [ca, chain, key] =
            ["ca.crt", "front-proxy-client.crt", "front-proxy-client.key"].map(|it| self.file(it));
        let trust = ["--allow-target", "127.0.0.1", "--target-ca", &ca];
        let credential = ["--target-cert", self.url(), &chain, &key];
        ExampleServer::start(program, &[&trust, &credential, args].concat())
    }

    /// Kills the kube-apiserver, as a crash would. etcd stays.
    #[track_caller]
    pub fn crash(&self) {
        run(Command::new(SCRIPT).arg("--crash").arg(self.dir()), "").success();
    }

    /// Kills the kube-apiserver if it runs, starts it on the same etcd and port, and waits until
    /// it is ready.
    #[track_caller]
    pub fn restart(&self) {
        run(Command::new(SCRIPT).arg("--restart").arg(self.dir()), "").success();
    }

    /// The audit events so far. One is written just after its response, so poll for it.
    pub fn audit_events(&self) -> Vec<Value> {
        let log = fs::read(self.file("audit.log")).unwrap_or_default();
        // The last line may be half written.
        let lines = log.split(|&byte| byte == b'\n');
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Waits for an audit event that `wanted` accepts.
    #[track_caller]
    pub fn audit_event(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("an audit event", || self.audit_events().into_iter().find(&wanted))
    }
}

impl Deref for KubeApiserver {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for KubeApiserver {
    fn drop(&mut self) {
        // `wait` closes the janitor's input first.
        let _ = self.janitor.wait();
    }
}

//! The kubectl on `PATH`.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Endpoint, Output, Process, run};

/// Runs kubectl with one kubeconfig and a discovery cache of its own, which its copies share.
#[derive(Clone, Debug)]
pub struct Kubectl {
    kubeconfig: PathBuf,
    home: Arc<TempDir>,
    flags: Vec<String>,
}

impl Kubectl {
    /// In the kubeconfig's current context.
    pub fn new(kubeconfig: impl AsRef<Path>) -> Self {
        let home = Arc::new(TempDir::new().expect("a temporary folder"));
        Self { kubeconfig: kubeconfig.as_ref().to_owned(), home, flags: Vec::new() }
    }

    /// A copy that passes `--name=value` too. Of two with one name, the later counts.
    #[must_use]
    pub fn flag(&self, name: &str, value: &str) -> Self {
        let mut copy = self.clone();
        copy.flags.push(format!("--{name}={value}"));
        copy
    }

    /// A copy in another context.
    #[must_use]
    pub fn context(&self, name: &str) -> Self {
        self.flag("context", name)
    }

    /// A copy that calls another URL, such as `https://HOST:PORT/clusters/root:org`.
    #[must_use]
    pub fn server(&self, url: &str) -> Self {
        self.flag("server", url)
    }

    /// A copy that calls the workspace at `path` through `gateway`, and trusts that.
    #[must_use]
    pub fn through(&self, gateway: &Endpoint, path: &str) -> Self {
        self.flag("certificate-authority", &gateway.file("ca.crt")).server(gateway.at(path).url())
    }

    /// The command, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        // Its own home keeps the developer's cache and preferences out.
        command.env("HOME", self.home.path()).env_remove("KUBECONFIG").env_remove("KUBERC");
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        command.arg("--cache-dir").arg(self.home.path().join("cache"));
        command.args(&self.flags).args(args);
        command
    }

    /// Runs it, whatever comes of it.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.run_with_input(args, "")
    }

    /// Runs it with input for `-f -`.
    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], stdin: &str) -> Output {
        run(&mut self.command(args), stdin)
    }

    /// Runs it, asserts success, and gives stdout.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).success()
    }

    /// Runs it with `-o json`, and asserts success.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["-o", "json"]].concat()).json()
    }

    /// Applies a manifest, and asserts success.
    #[track_caller]
    pub fn apply(&self, manifest: &str) -> String {
        self.run_with_input(&["apply", "-f", "-"], manifest).success()
    }

    /// Merges `patch` into the status of `object`, such as `pod/web`, and asserts success.
    #[track_caller]
    pub fn patch_status(&self, object: &str, patch: &Value) {
        let patch = patch.to_string();
        self.ok(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch]);
    }

    /// Starts it in the background, as for `get --watch`.
    #[track_caller]
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }
}

//! Running the example programs.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::{Kubectl, Output, Process, kube_client, run};

/// A command for the example program `name`, which cargo builds beside the test executables.
#[track_caller]
pub fn example(name: &str) -> Command {
    let test = env::current_exe().expect("the test executable's path");
    let profile = test.ancestors().nth(2).expect("a test executable in PROFILE/deps");
    let program = profile.join("examples").join(name).with_extension(env::consts::EXE_EXTENSION);
    assert!(
        program.is_file(),
        "{} is not built: run `cargo build --workspace --all-features --example {name}`",
        program.display()
    );
    Command::new(program)
}

/// Runs `explain` with `stdin` as its input, for `-f -`.
#[track_caller]
pub fn explain(args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
    run(example("explain").args(args), stdin)
}

/// A running `apiserver` or `gateway`. Dropping it kills it.
#[derive(Debug)]
pub struct ExampleServer {
    process: Process,
    url: String,
    dir: PathBuf,
    _scratch: Option<TempDir>,
}

impl ExampleServer {
    /// Starts the program and waits for its `ready:` line. Unless `args` has `--listen` or `--dir`,
    /// it gets a free loopback port and a temporary folder.
    #[track_caller]
    pub fn start(name: &str, args: &[&str]) -> Self {
        let mut command = example(name);
        command.args(args);
        if !args.contains(&"--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let (dir, scratch) = match args.iter().skip_while(|arg| **arg != "--dir").nth(1) {
            Some(dir) => (PathBuf::from(dir), None),
            None => {
                let scratch = TempDir::new().expect("a temporary folder");
                command.arg("--dir").arg(scratch.path());
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        let process = Process::spawn(&mut command);
        let ready = process.wait_for("ready: http");
        let url = ready.trim_start_matches("ready: ").to_owned();
        Self { process, url, dir, _scratch: scratch }
    }

    /// `https://HOST:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The folder that it writes `ca.crt` and `kubeconfig` to.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The kubeconfig that it wrote.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// The token of a user of that kubeconfig.
    pub fn token(&self, user: &str) -> String {
        let file = std::fs::read_to_string(self.kubeconfig()).expect("a kubeconfig");
        let file: serde_json::Value = serde_saphyr::from_str(&file).expect("YAML");
        let mut users = file["users"].as_array().into_iter().flatten();
        let entry = users.find(|entry| entry["name"] == user).expect("a user of that name");
        entry["user"]["token"].as_str().expect("a token").to_owned()
    }

    /// The process, to read its output, signal it or kill it.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// kubectl with its kubeconfig.
    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.kubeconfig())
    }

    /// kubectl with its kubeconfig, in the workspace at `path`.
    pub fn kubectl_in(&self, path: &str) -> Kubectl {
        self.kubectl().server(&format!("{}/clusters/{path}", self.url))
    }

    /// A kube-rs client for a context of its kubeconfig, in the workspace at `path`.
    pub async fn client(&self, context: &str, path: &str) -> kube::Client {
        kube_client(self.kubeconfig(), context, Some(path)).await
    }
}

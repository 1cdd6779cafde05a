//! Running the example programs.

use std::{env, ops::Deref, path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Endpoint, Output, Process, run};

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
    endpoint: Endpoint,
    _scratch: Option<TempDir>,
}

impl ExampleServer {
    /// Starts the program and waits for its `ready:` line. Unless `args` has `--listen` or `--dir`,
    /// it gets a free loopback port and a temporary folder.
    #[track_caller]
    pub fn start(name: &str, args: &[&str]) -> Self {
        Self::spawn(&mut example(name), args)
    }

    /// The same with a command of the caller's, such as a shell that sets a limit first.
    #[track_caller]
    pub fn spawn(command: &mut Command, args: &[&str]) -> Self {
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
        let process = Process::spawn(command);
        let ready = process.wait_for("ready: http");
        let endpoint = Endpoint::new(ready.trim_start_matches("ready: "), &dir);
        Self { process, endpoint, _scratch: scratch }
    }

    /// The process, to read its output, signal it or kill it.
    pub fn process(&self) -> &Process {
        &self.process
    }
}

impl Deref for ExampleServer {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

//! Child processes that end with the test.

use std::{
    fmt, fs,
    fs::File,
    process::{Child, Command},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use serde_json::Value;
use tempfile::TempDir;

use super::poll::poll;

/// Runs a command to its end, with `stdin` as its input.
#[track_caller]
pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Output {
    Process::spawn_with_input(command, stdin.as_ref()).wait()
}

/// What a process has printed, and how it ended.
#[derive(Clone, Debug)]
pub struct Output {
    command: String,
    /// The exit code; none if it still runs, or a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Asserts exit 0, and gives stdout.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.code == Some(0), "expected success from {self}");
        self.stdout
    }

    /// Asserts exit 1, and gives stderr.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(self.code == Some(1), "expected exit 1 from {self}");
        self.stderr
    }

    /// Asserts exit 1, with `words` on stderr.
    #[track_caller]
    pub fn fails(self, words: &str) {
        let is_so = self.code == Some(1) && self.stderr.contains(words);
        assert!(is_so, "expected exit 1 and {words:?} from {self}");
    }

    /// Asserts exit 0, and gives stdout as one JSON value.
    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.success();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in:\n{stdout}"))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "{command}\nexit code: {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// A process in the background. Dropping it kills it, so do not keep one in a `static`.
#[derive(Debug)]
pub struct Process {
    command: String,
    child: Mutex<Child>,
    /// Files, unlike pipes, never fill up and stall the process.
    streams: TempDir,
}

impl Process {
    /// Starts a command with no input, and records its output.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_input(command, &[])
    }

    #[track_caller]
    fn spawn_with_input(command: &mut Command, input: &[u8]) -> Self {
        let streams = TempDir::new().expect("a temporary folder");
        let path = |name| streams.path().join(name);
        fs::write(path("stdin"), input).expect("a file for stdin");
        command
            .stdin(File::open(path("stdin")).expect("a file for stdin"))
            .stdout(File::create(path("stdout")).expect("a file for stdout"))
            .stderr(File::create(path("stderr")).expect("a file for stderr"));
        match command.spawn() {
            Ok(child) => Self { command: format!("{command:?}"), child: child.into(), streams },
            Err(error) => panic!("cannot start {command:?}: {error}"),
        }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child().id()
    }

    /// A figure of its memory in `/proc`, such as `VmRSS`, in KiB.
    pub fn memory(&self, field: &str) -> anyhow::Result<usize> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kib = line.and_then(|line| line.split_whitespace().nth(1)?.parse().ok());
        kib.ok_or_else(|| anyhow::anyhow!("the process has no {field}"))
    }

    /// Whether it has yet to exit.
    pub fn is_running(&self) -> bool {
        matches!(self.child().try_wait(), Ok(None))
    }

    /// What it has printed so far.
    pub fn output(&self) -> Output {
        let code = self.child().try_wait().ok().flatten().and_then(|status| status.code());
        let read = |name| {
            let bytes = fs::read(self.streams.path().join(name)).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let command = self.command.clone();
        Output { command, code, stdout: read("stdout"), stderr: read("stderr") }
    }

    /// Waits for a whole line that holds `text`, on stdout or stderr, and gives it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let found = poll(|| {
            let running = self.is_running();
            let Output { stdout, stderr, .. } = self.output();
            let mut lines = stdout.split_inclusive('\n').chain(stderr.split_inclusive('\n'));
            let line = lines.find(|line| line.ends_with('\n') && line.contains(text));
            (line.is_some() || !running).then(|| line.map(|line| line.trim_end().to_owned()))
        });
        let Some(line) = found.flatten() else { panic!("no {text:?} from {}", self.output()) };
        line
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn wait(&self) -> Output {
        let exited = poll(|| (!self.is_running()).then_some(()));
        assert!(exited.is_some(), "gave up waiting for {}", self.output());
        self.output()
    }

    /// Sends a signal, such as `TERM`, `INT` or `STOP`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        // Once it has been waited for, its id may be another's.
        assert!(self.is_running(), "cannot signal {}", self.output());
        let script = format!("kill -s {name} {}", self.id());
        run(Command::new("sh").args(["-c", &script]), "").success();
    }

    /// Ends it at once, as a crash would.
    pub fn kill(&self) {
        let mut child = self.child();
        // Both fail only if it has gone already.
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("in the background: {}", self.output());
        }
        self.kill();
    }
}

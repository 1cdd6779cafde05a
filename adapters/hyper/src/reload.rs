//! A value that follows the files that it was read from.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, fs, sync::Mutex};

use crate::error::{Context, Result};
use crate::lock;

/// The files are looked at when the value is wanted, and no more often than this.
const INTERVAL: Duration = Duration::from_secs(1);

type Parse<T> = dyn Fn(&[Vec<u8>]) -> Result<T> + Send + Sync;

/// Files that do not parse leave the last good value in place, because a certificate and its key
/// cannot be replaced in one step.
pub(crate) struct Reloading<T> {
    paths: Vec<PathBuf>,
    parse: Box<Parse<T>>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: T,
    /// As they were last seen, or `None` if they could not be read.
    contents: Option<Vec<Vec<u8>>>,
    checked: Instant,
}

impl<T: Clone> Reloading<T> {
    /// `parse` gets each file's contents, in the order of `paths`.
    pub(crate) fn new(
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let contents = read_all(&paths)?;
        let state =
            State { value: parse(&contents)?, contents: Some(contents), checked: Instant::now() };
        Ok(Self { paths, parse: Box::new(parse), state: Mutex::new(state) })
    }

    pub(crate) fn get(&self) -> T {
        let mut state = lock(&self.state);
        if self.paths.is_empty() || state.checked.elapsed() < INTERVAL {
            return state.value.clone();
        }
        state.checked = Instant::now();
        // On a slow disk, only this caller waits.
        drop(state);
        let contents = read_all(&self.paths);
        let mut state = lock(&self.state);
        if contents.as_ref().ok() != state.contents.as_ref() {
            state.contents = contents.as_ref().ok().cloned();
            match contents.and_then(|contents| (self.parse)(&contents)) {
                Ok(value) => {
                    tracing::info!(files = ?self.paths, "reloaded");
                    state.value = value;
                }
                Err(error) => tracing::warn!(%error, "keeping what was read before"),
            }
        }
        state.value.clone()
    }
}

impl<T> fmt::Debug for Reloading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.paths.fmt(f)
    }
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    paths.iter().map(|path| read(path)).collect()
}

/// A text file's bytes, without a byte-order mark.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    Ok(without_mark(&bytes).to_vec())
}

pub(crate) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

//! Waiting for a condition.

use std::{
    thread,
    time::{Duration, Instant},
};

/// How long any helper waits. It is generous: a passing test never uses it up.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Short at first, so that what is quick stays quick, and longer once polling would cost.
fn pause(start: Instant) -> Duration {
    (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(250))
}

pub(super) fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match check() {
            None if start.elapsed() < DEADLINE => thread::sleep(pause(start)),
            outcome => return outcome,
        }
    }
}

/// Calls `check` until it gives a value. `what` ends the sentence "gave up waiting for".
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(check) else { panic!("gave up waiting for {what}") };
    value
}

/// [`eventually`] for an async check, which may itself hang.
pub async fn eventually_async<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let polling = async {
        loop {
            match check().await {
                Some(value) => return value,
                None => tokio::time::sleep(pause(start)).await,
            }
        }
    };
    let outcome = tokio::time::timeout(DEADLINE, polling).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

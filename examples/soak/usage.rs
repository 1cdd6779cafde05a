//! What a process holds, from `/proc`.

use std::{fmt, fs, time::Duration};

use anyhow::{Context, Result, ensure};
use kcp_examples::testing::Process;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// Resident memory that no file backs: heap and stacks.
    pub kib: usize,
    pub descriptors: usize,
}

impl Usage {
    pub fn of(process: &Process) -> Result<Self> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", process.id()))?.count();
        Ok(Self { kib: process.memory("RssAnon")?, descriptors })
    }

    /// The most over a second, in which the gateway opens its own watches again.
    pub async fn at_rest(process: &Process) -> Result<Self> {
        let mut descriptors = 0;
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(100)).await;
            descriptors = descriptors.max(Self::of(process)?.descriptors);
        }
        Ok(Self { descriptors, ..Self::of(process)? })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} MiB and {} descriptors", self.kib as f64 / 1024.0, self.descriptors)
    }
}

/// Checks the KiB held after each round. The allocator keeps pages that it has used, so the level is
/// that of the first half of the rounds, and the last may pass it by a tenth or by 2 MiB.
pub fn check_level(memory: &[usize]) -> Result<()> {
    let level = memory.iter().take(memory.len() / 2).max().context("too few rounds")?;
    let (last, most) = (memory.last().unwrap_or(level), level + (level / 10).max(2048));
    ensure!(*last <= most, "the gateway's memory grew from {level} KiB to {last} KiB");
    Ok(())
}

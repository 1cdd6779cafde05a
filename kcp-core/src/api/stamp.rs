use std::{fmt, time::SystemTime};

use sha2::{Digest, Sha256};

use crate::Time;

/// The time and the randomness of one transaction, from which its objects get their creation times,
/// UIDs and generated names.
pub struct Stamp {
    now: SystemTime,
    seed: [u8; 32],
    drawn: u64,
}

impl Stamp {
    /// `random` must be new for each transaction, and come from the operating system.
    pub fn new(now: SystemTime, random: [u8; 32]) -> Self {
        Self { now, seed: random, drawn: 0 }
    }

    /// The transaction's time, as objects have it.
    pub fn time(&self) -> String {
        Time::from(self.now).to_string()
    }

    fn draw(&mut self) -> u128 {
        self.drawn += 1;
        let hash = Sha256::new().chain_update(self.seed).chain_update(self.drawn.to_be_bytes());
        hash.finalize().iter().take(16).fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    /// A version 4 UUID.
    pub(super) fn uid(&mut self) -> String {
        let hex =
            format!("{:032x}", self.draw() & !(0xf << 76 | 0b11 << 62) | 4 << 76 | 0b10 << 62);
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// Up to 26 lower-case letters and digits, with no vowels, so that it spells nothing.
    pub(crate) fn word(&mut self, length: u32) -> String {
        const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
        let digits = std::iter::successors(Some(self.draw()), |bits| Some(bits / 27));
        digits
            .take(length as usize)
            .map(|bits| char::from(ALPHABET[(bits % 27) as usize]))
            .collect()
    }
}

impl fmt::Debug for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stamp").field("now", &self.now).finish_non_exhaustive()
    }
}

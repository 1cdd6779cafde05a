//! A set of header names that is quick to say no.

/// Lower-case header names. One that ends in `-` stands for all that start with it.
///
/// A member's `-` matches `_` too, because some servers read them alike. Its `_` matches only itself.
pub(super) struct Names {
    names: &'static [&'static str],
    /// By first byte, a bit for each length that a member can have. Nearly every header that is not a
    /// member fails here, before any text is compared.
    lengths: [u32; 32],
}

impl Names {
    pub(super) const fn new(names: &'static [&'static str]) -> Self {
        let (mut lengths, mut rest) = ([0; 32], names);
        while let [name, others @ ..] = rest {
            let (slot, bit) = place(name.as_bytes());
            let longer = if is_prefix(name) { !(bit - 1) } else { 0 };
            lengths[slot] |= bit | longer;
            rest = others;
        }
        Self { names, lengths }
    }

    #[inline]
    pub(super) fn contains(&self, name: &str) -> bool {
        let (slot, bit) = place(name.as_bytes());
        self.lengths[slot] & bit != 0 && self.search(name)
    }

    fn search(&self, name: &str) -> bool {
        self.names.iter().any(|member| {
            let fits =
                name.len() == member.len() || (name.len() > member.len() && is_prefix(member));
            let mut pairs = member.bytes().zip(name.bytes());
            fits && pairs.all(|(own, sent)| own == sent || (own, sent) == (b'-', b'_'))
        })
    }
}

const fn is_prefix(member: &str) -> bool {
    matches!(member.as_bytes(), [.., b'-'])
}

/// All long names share the last bit.
#[inline]
const fn place(name: &[u8]) -> (usize, u32) {
    let slot = if let [first, ..] = name { *first as usize % 32 } else { 0 };
    (slot, 1 << if name.len() < 31 { name.len() } else { 31 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_search_at_every_length() {
        const MEMBERS: &[&str] =
            &["te", "x-real-ip", "x-remote-", "a-name-of-more-than-thirty-two-bytes"];
        let plainly = |name: &str| {
            let name = name.replace('_', "-");
            MEMBERS.contains(&&*name) || name.starts_with("x-remote-")
        };
        let (set, mut found) = (Names::new(MEMBERS), 0);
        for member in MEMBERS {
            let long = format!("{member}{}", "z".repeat(40));
            for start in (0..=long.len()).map(|len| &long[..len]) {
                for name in [start, &start.replace('-', "_"), &start.replacen('e', "_", 1)] {
                    assert_eq!(set.contains(name), plainly(name), "{name}");
                    found += usize::from(set.contains(name));
                }
            }
        }
        assert_eq!(found, 2 * (3 + 41));
    }
}

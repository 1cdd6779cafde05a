//! Lists whose entries are found by name.

use std::{fmt, marker::PhantomData};

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// An entry of a list, which is found by its name.
pub(super) trait Named {
    fn name(&self) -> &str;

    /// Whether it says nothing.
    fn is_blank(&self) -> bool {
        self.name().is_empty()
    }
}

/// The entry called `name`, or else a new one at the end.
pub(super) fn entry<'a, T: Named>(
    list: &'a mut Vec<T>,
    name: &str,
    new: impl FnOnce(&str) -> T,
) -> &'a mut T {
    let index = list.iter().position(|it| it.name() == name).unwrap_or_else(|| {
        list.push(new(name));
        list.len() - 1
    });
    &mut list[index]
}

/// For `deserialize_with`: a list, or `null`, less the entries that no URL could name.
pub(super) fn named<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Named,
{
    /// A group's name is compared once for each of its resources, so it must be short.
    const MAX_NAME: usize = 253;

    struct Entries<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de> + Named> Visitor<'de> for Entries<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut entries = Vec::new();
            while let Some(entry) = list.next_element::<T>()? {
                if !entry.is_blank() && entry.name().len() <= MAX_NAME {
                    entries.push(entry);
                }
            }
            entries.shrink_to_fit();
            Ok(entries)
        }
    }

    deserializer.deserialize_any(Entries(PhantomData))
}

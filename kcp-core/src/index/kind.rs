use crate::WatchEvent;
use crate::workspace::{LogicalCluster, Shard, Workspace};

/// A kind that the index holds: [`Shard`], [`LogicalCluster`] or [`Workspace`], or a reference to one.
///
/// It is only a bound: it cannot be implemented, and its hidden members are not part of the API.
pub trait Indexed: Sealed {}

impl<T: Sealed> Indexed for T {}

// These three are `pub` only so that `Indexed` may name them; their module is private.
pub trait Sealed: Sized {
    #[doc(hidden)]
    const KIND: Kind;

    #[doc(hidden)]
    fn event(event: WatchEvent<&Self>) -> Event<'_>;
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Shard,
    LogicalCluster,
    Workspace,
}

#[derive(Debug)]
pub enum Event<'a> {
    Shard(WatchEvent<&'a Shard>),
    LogicalCluster(WatchEvent<&'a LogicalCluster>),
    Workspace(WatchEvent<&'a Workspace>),
}

impl Kind {
    /// The union of every [`bit`](Self::bit).
    pub(super) const ALL: u8 = 0b111;

    pub(super) fn bit(self) -> u8 {
        1 << self as u8
    }
}

macro_rules! indexed {
    ($($kind:ident),*) => {$(
        impl Sealed for $kind {
            const KIND: Kind = Kind::$kind;

            fn event(event: WatchEvent<&Self>) -> Event<'_> {
                Event::$kind(event)
            }
        }
    )*};
}
indexed!(Shard, LogicalCluster, Workspace);

impl<T: Sealed> Sealed for &T {
    const KIND: Kind = T::KIND;

    fn event(event: WatchEvent<&Self>) -> Event<'_> {
        T::event(event.map(|object| *object))
    }
}

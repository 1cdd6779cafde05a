use std::{fmt, sync::Arc};

use kcp_core::testing::Violation;

use super::{Observation, laws};

/// A named rule that every request must obey.
///
/// | Built in | It holds if |
/// |---|---|
/// | `resolved-cluster` | A request is served or forwarded only where its path resolves to, and an unresolved one nowhere. |
/// | `authorized` | Nothing is served, forwarded or redirected unauthenticated, unasked or after a denial. |
/// | `same-request` | The authorizer and the handler see the same user, cluster, verb, resource and name. |
/// | `wildcard-reads` | The wildcard only lists and watches. |
/// | `no-leaks` | No credential reaches a mount, and no identity that the client claimed reaches any backend. |
/// | `closed-looks-unknown` | A workspace that the caller may not see gives the same answer as one that does not exist. |
/// | `impersonation` | A request that asks to act as another user is refused, unless the authorizer allowed `impersonate`. |
/// | `revocation` | A watch delivers nothing that was written after its caller lost every right. |
/// | `own-home` | Only the caller's own home is made or granted, and only with leave to create `~`. |
/// | `redirects-end` | A redirect keeps a write a write, and resolution ends. |
/// | `status-refusals` | Every refusal is a well-formed `Status`. |
///
/// ```
/// use kcp_handlers::testing::Law;
///
/// let law = Law::new("no-secrets", |seen| match seen.served().iter().find(|served| served.uri.path().ends_with("/secrets")) {
///     Some(served) => Err(format!("{} was served", served.uri)),
///     None => Ok(()),
/// });
/// assert_eq!(law.name(), "no-secrets");
/// ```
#[derive(Clone)]
pub struct Law {
    name: String,
    judge: Arc<Judge>,
}

type Judge = dyn Fn(&Observation<'_>) -> Result<(), String> + Send + Sync;

impl Law {
    /// A law of your own. `judge` says what went wrong, if anything did.
    pub fn new(
        name: impl Into<String>,
        judge: impl Fn(&Observation<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), judge: Arc::new(judge) }
    }

    /// The built-in laws, in the order in which they are judged.
    pub fn built_in() -> Vec<Self> {
        vec![
            Self::new("resolved-cluster", laws::resolved_cluster),
            Self::new("authorized", laws::authorized),
            Self::new("impersonation", laws::impersonation),
            Self::new("same-request", laws::same_request),
            Self::new("wildcard-reads", laws::wildcard_reads),
            Self::new("no-leaks", laws::no_leaks),
            Self::new("redirects-end", laws::redirects_end),
            Self::new("status-refusals", laws::status_refusals),
            Self::new("closed-looks-unknown", laws::closed_looks_unknown),
            Self::new("own-home", laws::own_home),
            Self::new("revocation", laws::revocation),
        ]
    }

    /// The name that a failure reports.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn judge(&self, seen: &Observation<'_>) -> Result<(), Violation> {
        (self.judge)(seen).map_err(|detail| Violation::new(&self.name, detail))
    }
}

impl fmt::Debug for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Law").field(&self.name).finish()
    }
}

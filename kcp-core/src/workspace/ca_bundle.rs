use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;

use crate::text::string_type;

/// The certificates that a mount's target is verified with, as written: PEM, in base 64.
///
/// Equal bundles share their text and its decoding throughout the process, so one that many
/// Workspaces name is held once.
#[derive(Clone)]
pub struct CaBundle(Arc<Shared>);

struct Shared {
    text: Arc<str>,
    pem: OnceLock<Option<Bytes>>,
}

/// Every bundle that is in use.
fn bundles() -> MutexGuard<'static, BTreeMap<Arc<str>, Weak<Shared>>> {
    static BUNDLES: Mutex<BTreeMap<Arc<str>, Weak<Shared>>> = Mutex::new(BTreeMap::new());
    BUNDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CaBundle {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The PEM, unless the text is not base 64.
    pub(crate) fn pem(&self) -> Option<&Bytes> {
        let decode = || {
            // `base64` on the command line wraps its output.
            let unwrapped: String = self.split_ascii_whitespace().collect();
            // Shared from the start, so that the first clone does not allocate.
            STANDARD.decode(unwrapped).ok().map(Bytes::from_owner)
        };
        self.0.pem.get_or_init(decode).as_ref()
    }
}

impl From<&str> for CaBundle {
    fn from(text: &str) -> Self {
        let mut bundles = bundles();
        Self(bundles.get(text).and_then(Weak::upgrade).unwrap_or_else(|| {
            let shared = Arc::new(Shared { text: text.into(), pem: OnceLock::new() });
            bundles.remove(text);
            bundles.insert(Arc::clone(&shared.text), Arc::downgrade(&shared));
            shared
        }))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut bundles = bundles();
        // Another thread may have put an equal one in its place already.
        if bundles.get(&self.text).is_some_and(|bundle| bundle.strong_count() == 0) {
            bundles.remove(&self.text);
        }
    }
}

impl From<String> for CaBundle {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl FromStr for CaBundle {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl Deref for CaBundle {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for CaBundle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for CaBundle {}

string_type!(CaBundle);

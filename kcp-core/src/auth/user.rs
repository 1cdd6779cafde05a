use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use crate::ClusterName;

/// An authenticated caller. A clone never allocates.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct User(Arc<Fields>);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Fields {
    name: String,
    uid: Option<String>,
    groups: Vec<String>,
    extra: BTreeMap<String, Vec<String>>,
    origin: Option<ClusterName>,
}

const ANONYMOUS: &str = "system:anonymous";
const UNAUTHENTICATED: &str = "system:unauthenticated";

impl User {
    /// The group of every user who is not anonymous. The authentication layer adds it.
    pub const AUTHENTICATED: &str = "system:authenticated";

    /// A user with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Arc::new(Fields { name: name.into(), ..Fields::default() }))
    }

    /// `system:anonymous`, in the group `system:unauthenticated`.
    pub fn anonymous() -> Self {
        Self::new(ANONYMOUS).with_groups([UNAUTHENTICATED])
    }

    /// Sets the identifier that outlasts a reuse of the name.
    #[must_use]
    pub fn with_uid(mut self, uid: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).uid = Some(uid.into());
        self
    }

    /// Adds groups.
    #[must_use]
    pub fn with_groups(mut self, groups: impl IntoIterator<Item: Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).groups.extend(groups.into_iter().map(Into::into));
        self
    }

    /// Adds a value under a key of the extra information.
    #[must_use]
    pub fn with_extra(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).extra.entry(key.into()).or_default().push(value.into());
        self
    }

    /// Says that the name and groups were issued by one logical cluster, as a service account's are.
    /// By default the user is then refused in any other.
    #[must_use]
    pub fn with_origin(mut self, origin: ClusterName) -> Self {
        Arc::make_mut(&mut self.0).origin = Some(origin);
        self
    }

    /// The name. If the user has an [`origin`](Self::origin), it is unique only there.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The identifier that outlasts a reuse of the name.
    pub fn uid(&self) -> Option<&str> {
        self.0.uid.as_deref()
    }

    /// The groups.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.groups.iter().map(String::as_str)
    }

    /// Whether the user is in `group`.
    pub fn is_in(&self, group: &str) -> bool {
        self.groups().any(|own| own == group)
    }

    /// The extra information, as key and value; a key may repeat.
    pub fn extra(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .extra
            .iter()
            .flat_map(|(key, values)| values.iter().map(|value| (key.as_str(), value.as_str())))
    }

    /// The logical cluster that issued this user, if one did.
    pub fn origin(&self) -> Option<&ClusterName> {
        self.0.origin.as_ref()
    }

    /// Whether the caller gave no credentials.
    pub fn is_anonymous(&self) -> bool {
        self.name() == ANONYMOUS || self.is_in(UNAUTHENTICATED)
    }

    /// The user as the world outside its origin must see it, so that it cannot pass for a namesake.
    ///
    /// | Issued in cluster `c` | Qualified |
    /// |---|---|
    /// | user `system:serviceaccount:ns:name` | `system:kcp:serviceaccount:c:ns:name`, as in kcp |
    /// | any other user `name` | `system:kcp:user:c/name` |
    /// | group `name`, except `system:authenticated` | `system:kcp:group:c/name` |
    ///
    /// The result has no origin. A user with no origin is returned as it is.
    pub fn qualified(&self) -> Cow<'_, Self> {
        let Some(origin) = self.origin() else {
            return Cow::Borrowed(self);
        };
        let name = match self.name().strip_prefix("system:serviceaccount:") {
            // An origin may hold colons, so only a fixed number after it keeps names distinct.
            Some(account) if account.split(':').count() == 2 => {
                format!("system:kcp:serviceaccount:{origin}:{account}")
            }
            _ => format!("system:kcp:user:{origin}/{}", self.name()),
        };
        let groups = self.groups().map(|group| match group {
            Self::AUTHENTICATED | UNAUTHENTICATED => group.to_owned(),
            _ => format!("system:kcp:group:{origin}/{group}"),
        });
        let Fields { uid, extra, .. } = &*self.0;
        let fields = Fields {
            name,
            uid: uid.clone(),
            groups: groups.collect(),
            extra: extra.clone(),
            origin: None,
        };
        Cow::Owned(Self(Arc::new(fields)))
    }
}

/// Leaves out the extra values, where authenticators put credential identifiers.
impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User")
            .field("name", &self.0.name)
            .field("groups", &self.0.groups)
            .field("origin", &self.0.origin)
            .finish_non_exhaustive()
    }
}

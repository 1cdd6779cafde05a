use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use crate::{ClusterName, WorkspacePath};

/// An authenticated caller. A clone never allocates.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct User(Arc<Fields>);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Fields {
    name: String,
    uid: Option<String>,
    groups: Vec<String>,
    extra: BTreeMap<String, Vec<String>>,
    /// What the extra [`User::ORIGIN_KEY`] says.
    origin: Option<ClusterName>,
    impersonator: Option<User>,
}

const ANONYMOUS: &str = "system:anonymous";
const UNAUTHENTICATED: &str = "system:unauthenticated";
const SERVICE_ACCOUNT: &str = "system:serviceaccount:";

/// Whether kcp gives `group` rights over every tenant, or past a workspace's own rules.
pub fn is_privileged_group(group: &str) -> bool {
    const KCP: [&str; 2] = ["logical-cluster-admin", "external-logical-cluster-admin"];
    group == User::MASTERS
        || group.strip_prefix("system:kcp:").is_some_and(|role| {
            KCP.contains(&role)
                || role.starts_with("initializer:")
                || role.starts_with("terminator:")
        })
}

impl User {
    /// The group of every user who is not anonymous. The authentication layer adds it.
    pub const AUTHENTICATED: &str = "system:authenticated";

    /// The group that may do anything.
    pub const MASTERS: &str = "system:masters";

    /// The extra that holds the [`origin`](Self::origin), as in kcp.
    pub const ORIGIN_KEY: &str = "authentication.kcp.io/cluster-name";

    /// The extra that holds the [scopes](Self::with_scope), as in kcp. Each value lists
    /// `cluster:<name>` items between commas, and the user acts only where every value lets it.
    pub const SCOPES_KEY: &str = "authentication.kcp.io/scopes";

    /// A user with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Arc::new(Fields { name: name.into(), ..Fields::default() }))
    }

    /// `system:anonymous`, in the group `system:unauthenticated`.
    pub fn anonymous() -> Self {
        Self::new(ANONYMOUS).with_groups([UNAUTHENTICATED])
    }

    /// A service account of the cluster `origin`, with the groups that Kubernetes gives it.
    pub fn for_service_account(origin: ClusterName, namespace: &str, name: &str) -> Self {
        Self::new(format!("{SERVICE_ACCOUNT}{namespace}:{name}"))
            .with_groups(["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")])
            .with_origin(origin)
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

    /// Keeps only the groups for which `keep` holds.
    #[must_use]
    pub fn retain_groups(mut self, keep: impl Fn(&str) -> bool) -> Self {
        if !self.groups().all(&keep) {
            Arc::make_mut(&mut self.0).groups.retain(|group| keep(group));
        }
        self
    }

    /// Adds a value under a key of the extra information.
    ///
    /// [`ORIGIN_KEY`](Self::ORIGIN_KEY) sets the origin. If that is no cluster's name, or differs from
    /// an earlier one, the user can act nowhere.
    #[must_use]
    pub fn with_extra(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let (key, value) = (key.into(), value.into());
        if key == Self::ORIGIN_KEY {
            // Read as a path, which is a name too where there is no index.
            let named = value.parse::<WorkspacePath>().map(ClusterName::path_is_name);
            return match named {
                Ok(named) if self.origin().is_none_or(|own| *own == named) => {
                    self.with_origin(named)
                }
                _ => self.with_extra(Self::SCOPES_KEY, "nowhere"),
            };
        }
        Arc::make_mut(&mut self.0).extra.entry(key).or_default().push(value);
        self
    }

    /// Says that the name and groups were issued by one logical cluster, as a service account's are.
    /// By default the user is then refused in any other. The origin is kept as the extra
    /// [`ORIGIN_KEY`](Self::ORIGIN_KEY), so it goes wherever extras go.
    #[must_use]
    pub fn with_origin(mut self, origin: ClusterName) -> Self {
        let fields = Arc::make_mut(&mut self.0);
        fields.extra.insert(Self::ORIGIN_KEY.into(), vec![origin.to_string()]);
        fields.origin = Some(origin);
        self
    }

    /// Confines the user to `cluster`, whatever its name and groups may do elsewhere.
    #[must_use]
    pub fn with_scope(self, cluster: &ClusterName) -> Self {
        self.with_extra(Self::SCOPES_KEY, format!("cluster:{cluster}"))
    }

    /// Says that it is `caller` who acts as this user.
    #[must_use]
    pub fn with_impersonator(mut self, caller: Self) -> Self {
        Arc::make_mut(&mut self.0).impersonator = Some(caller);
        self
    }

    /// The name. If the user has an [`origin`](Self::origin), it is unique only there.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The identifier that outlasts a reuse of the name.
    pub fn uid(&self) -> Option<&str> {
        self.0.uid.as_deref()
    }

    /// The groups.
    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.groups.iter().map(String::as_str)
    }

    /// Whether the user is in `group`.
    #[inline]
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
    #[inline]
    pub fn origin(&self) -> Option<&ClusterName> {
        self.0.origin.as_ref()
    }

    /// Whether no [scope](Self::with_scope) leaves `cluster` out.
    pub(super) fn is_in_scope(&self, cluster: &ClusterName) -> bool {
        self.0.extra.get(Self::SCOPES_KEY).into_iter().flatten().all(|scopes| {
            scopes.split(',').any(|scope| scope.strip_prefix("cluster:") == Some(cluster.as_str()))
        })
    }

    /// Whether the user has any [scope](Self::with_scope).
    #[inline]
    pub fn has_scopes(&self) -> bool {
        self.0.extra.contains_key(Self::SCOPES_KEY)
    }

    /// Whether the user has an origin or scopes. A tenant may have chosen such a user's name and
    /// groups, so they must earn it nothing server-wide.
    #[inline]
    pub fn is_confined(&self) -> bool {
        self.origin().is_some() || self.has_scopes()
    }

    /// The namespace and the name, if this is a service account.
    #[inline]
    pub fn service_account(&self) -> Option<(&str, &str)> {
        let account = self.name().strip_prefix(SERVICE_ACCOUNT)?.split_once(':')?;
        // An origin may hold colons, so only a fixed number after it keeps qualified names distinct.
        (!account.1.contains(':')).then_some(account)
    }

    /// Who really calls, if this user is being impersonated.
    #[inline]
    pub fn impersonator(&self) -> Option<&Self> {
        self.0.impersonator.as_ref()
    }

    /// Whether the caller gave no credentials.
    #[inline]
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
        let name = match self.service_account() {
            Some((namespace, name)) => {
                format!("system:kcp:serviceaccount:{origin}:{namespace}:{name}")
            }
            None => format!("system:kcp:user:{origin}/{}", self.name()),
        };
        let groups = self.groups().map(|group| match group {
            Self::AUTHENTICATED | UNAUTHENTICATED => group.to_owned(),
            _ => format!("system:kcp:group:{origin}/{group}"),
        });
        let mut fields =
            Fields { name, groups: groups.collect(), origin: None, ..(*self.0).clone() };
        fields.extra.remove(Self::ORIGIN_KEY);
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

//! Users and questions as Kubernetes' review APIs write them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Attributes, Scope, User};
use crate::Verb;
use crate::wire::{empty_as_none, null_as_default};

/// A [`User`] in a TokenReview's status, a SelfSubjectReview or an audit event. It also reads the
/// user out of a SubjectAccessReview's spec.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    #[serde(alias = "user", deserialize_with = "null_as_default")]
    username: String,
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    groups: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "BTreeMap::is_empty")]
    extra: BTreeMap<String, Vec<String>>,
}

impl From<&User> for UserInfo {
    fn from(user: &User) -> Self {
        let mut extra = BTreeMap::<_, Vec<_>>::new();
        user.extra()
            .for_each(|(key, value)| extra.entry(key.into()).or_default().push(value.into()));
        let groups = user.groups().map(Into::into).collect();
        Self { username: user.name().into(), uid: user.uid().map(Into::into), groups, extra }
    }
}

impl From<UserInfo> for User {
    fn from(UserInfo { username, uid, groups, extra }: UserInfo) -> Self {
        let user = uid.into_iter().fold(Self::new(username).with_groups(groups), Self::with_uid);
        extra.into_iter().fold(user, |user, (key, values)| {
            values.into_iter().fold(user, |user, value| user.with_extra(&key, value))
        })
    }
}

impl std::fmt::Debug for UserInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        User::from(self.clone()).fmt(f)
    }
}

/// The question in the spec of a SubjectAccessReview or a SelfSubjectAccessReview.
///
/// ```
/// use kcp_core::auth::{AccessReview, Scope, User};
///
/// let spec = r#"{"resourceAttributes": {"verb": "get", "resource": "pods", "subresource": "log"}}"#;
/// let (review, bob) = (serde_json::from_str::<AccessReview>(spec)?, User::new("bob"));
/// let question = review.attributes(&bob, Scope::Wildcard);
/// assert_eq!((question.resource(), question.subresource()), ("pods", Some("log")));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Spec")]
pub struct AccessReview {
    verb: Verb,
    asked: Asked,
    is_resource: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    resource_attributes: Option<Asked>,
    non_resource_attributes: Option<Asked>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Asked {
    verb: Option<String>,
    group: Option<String>,
    resource: Option<String>,
    subresource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    path: Option<String>,
}

impl TryFrom<Spec> for AccessReview {
    type Error = &'static str;

    fn try_from(spec: Spec) -> Result<Self, Self::Error> {
        let (asked, is_resource) = match (spec.resource_attributes, spec.non_resource_attributes) {
            (Some(asked), None) => (asked, true),
            (None, Some(asked)) => (asked, false),
            _ => {
                return Err(
                    "exactly one of resourceAttributes and nonResourceAttributes is required",
                );
            }
        };
        Ok(Self { verb: asked.verb.as_deref().unwrap_or_default().into(), asked, is_resource })
    }
}

impl AccessReview {
    /// The question, about `user` in `scope`.
    pub fn attributes<'a>(&'a self, user: &'a User, scope: Scope<'a>) -> Attributes<'a> {
        let Asked { group, resource, subresource, namespace, name, path, .. } = &self.asked;
        let word = |word: &'a Option<String>| word.as_deref().unwrap_or_default();
        if !self.is_resource {
            return Attributes::non_resource(user, scope, &self.verb, word(path));
        }
        let given = |it: &'a Option<String>| it.as_deref().into_iter().filter(|it| !it.is_empty());
        let question = Attributes::new(user, scope, &self.verb, word(group), word(resource));
        let question = given(subresource).fold(question, Attributes::with_subresource);
        given(name).fold(
            given(namespace).fold(question, Attributes::with_namespace),
            Attributes::with_name,
        )
    }
}

//! Asks the API server who a token is and what a user may do, and remembers it briefly.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::{TokenReviewStatus, UserInfo};
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use kcp_core::ClusterName;
use kcp_core::auth::User;
use kcp_examples::watch::{Source, Style};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::cache::{Cache, Key};

/// Entries in each of the four caches.
const CAPACITY: usize = 16_384;
/// A refusal is soon forgotten, so that a new user or role works almost at once.
const LONGEST_REFUSAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
/// Reviews of one sort that are under way at once.
const LANES: usize = 32;

/// Where kcp says which logical cluster issued a service account.
const ORIGIN_EXTRA: &str = "authentication.kcp.io/cluster-name";
const OLD_ORIGIN_EXTRA: &str = "authentication.kubernetes.io/cluster-name";

pub struct Reviews {
    source: Source,
    tokens: Answers<User>,
    access: Answers<()>,
}

/// One SubjectAccessReview, and the cluster to ask it in.
#[derive(Debug, PartialEq, Serialize)]
pub struct Question {
    pub cluster: ClusterName,
    pub spec: SubjectAccessReviewSpec,
}

impl Question {
    fn key(&self) -> Result<Key> {
        Ok(Key::of(&serde_json::to_vec(self)?))
    }
}

impl Reviews {
    pub fn new(source: Source, lifetime: Duration) -> Self {
        Self { source, tokens: Answers::new(lifetime), access: Answers::new(lifetime) }
    }

    /// Whose token it is, if that is remembered.
    pub fn user_now(&self, token: &str) -> Option<Option<User>> {
        self.tokens.now(&Key::of(token.as_bytes()))
    }

    /// Whose token it is; `None` if it is nobody's.
    pub async fn user(&self, token: &str) -> Result<Option<User>> {
        let review = async {
            let (root, spec) = (ClusterName::root(), json!({"token": token}));
            let status: TokenReviewStatus =
                self.create(&root, "authentication.k8s.io/v1", "TokenReview", &spec).await?;
            let user = status.user.filter(|_| status.authenticated == Some(true));
            user.map(|user| read_user(self.source.style(), user)).transpose()
        };
        self.tokens.get(Key::of(token.as_bytes()), review).await.context("a TokenReview failed")
    }

    /// Whether the answer is yes, if it is remembered.
    pub fn allows_now(&self, question: &Question) -> Option<bool> {
        self.access.now(&question.key().ok()?).map(|answer| answer.is_some())
    }

    /// Whether the answer is yes.
    pub async fn allows(&self, question: &Question) -> Result<bool> {
        let review = async {
            let Question { cluster, spec } = question;
            let status: SubjectAccessReviewStatus = self
                .create(cluster, "authorization.k8s.io/v1", "SubjectAccessReview", spec)
                .await?;
            Ok((status.allowed && status.denied != Some(true)).then_some(()))
        };
        let answer = self.access.get(question.key()?, review).await;
        Ok(answer.context("a SubjectAccessReview failed")?.is_some())
    }

    async fn create<T: DeserializeOwned>(
        &self,
        cluster: &ClusterName,
        api_version: &str,
        kind: &str,
        spec: &impl Serialize,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Review<T> {
            status: T,
        }
        let prefix = self.source.prefix(cluster);
        let body = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
        let request =
            http::Request::post(format!("{prefix}/apis/{api_version}/{}s", kind.to_lowercase()))
                .header(http::header::CONTENT_TYPE, "application/json")
                .body(serde_json::to_vec(&body)?)?;
        // `Client::request` would log a reply that it cannot decode, and a reply repeats the token.
        let reply = self.source.client().request_text(request).await?;
        let review = serde_json::from_str::<Review<T>>(&reply).ok();
        Ok(review.context("the reply has no valid status")?.status)
    }
}

/// A service account belongs to its logical cluster, or it would pass for a namesake elsewhere.
fn read_user(style: Style, info: UserInfo) -> Result<User> {
    let name = info.username.filter(|name| !name.is_empty()).context("the user has no name")?;
    let extra = info.extra.unwrap_or_default();
    let account = name.strip_prefix("system:serviceaccount:");
    let origin = match style {
        Style::Plain => account.and_then(|account| account.split(':').next()),
        Style::Kcp => [ORIGIN_EXTRA, OLD_ORIGIN_EXTRA]
            .iter()
            .find_map(|&key| extra.get(key)?.first().map(String::as_str))
            .or(account.map(|_| "root")),
    };
    let origin = origin.map(str::parse::<ClusterName>).transpose()?;
    let mut user = User::new(name).with_groups(info.groups.unwrap_or_default());
    if let Some(uid) = info.uid.filter(|uid| !uid.is_empty()) {
        user = user.with_uid(uid);
    }
    if let Some(origin) = origin {
        user = user.with_origin(origin);
    }
    for (key, values) in extra {
        user = values.into_iter().fold(user, |user, value| user.with_extra(&key, value));
    }
    Ok(user)
}

/// The answers to one sort of review. Refusals are kept apart, so that a flood of made-up tokens
/// cannot push out the real ones.
struct Answers<V> {
    granted: Cache<V>,
    refused: Cache<()>,
    lanes: [Mutex<()>; LANES],
}

impl<V: Clone> Answers<V> {
    fn new(lifetime: Duration) -> Self {
        Self {
            granted: Cache::new(CAPACITY, lifetime),
            refused: Cache::new(CAPACITY, lifetime.min(LONGEST_REFUSAL)),
            lanes: std::array::from_fn(|_| Mutex::new(())),
        }
    }

    fn now(&self, key: &Key) -> Option<Option<V>> {
        let now = Instant::now();
        self.granted.get(key, now).map(Some).or_else(|| self.refused.get(key, now).map(|()| None))
    }

    /// Equal questions share a lane, so a burst of them is one review. A failure is not remembered.
    async fn get(
        &self,
        key: Key,
        review: impl Future<Output = Result<Option<V>>>,
    ) -> Result<Option<V>> {
        let answer = async {
            let _turn = self.lanes[key.lane(LANES)].lock().await;
            if let Some(answer) = self.now(&key) {
                return Ok(answer);
            }
            let asked = Instant::now();
            let answer = review.await?;
            match &answer {
                Some(value) => self.granted.insert(key, value.clone(), asked),
                None => self.refused.insert(key, (), asked),
            }
            Ok(answer)
        };
        timeout(TIMEOUT, answer).await.context("the server did not answer in time")?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(style: Style, user: serde_json::Value) -> Option<String> {
        let user = read_user(style, serde_json::from_value(user).unwrap()).unwrap();
        user.origin().map(ToString::to_string)
    }

    #[test]
    fn a_service_account_belongs_to_the_cluster_that_issued_it() {
        let account = "system:serviceaccount:team:robot";
        let marked = json!({"username": account, "extra": {ORIGIN_EXTRA: ["2x7k9q"]}});
        assert_eq!(origin(Style::Plain, marked.clone()).as_deref(), Some("team"));
        assert_eq!(origin(Style::Kcp, marked).as_deref(), Some("2x7k9q"));
        assert_eq!(origin(Style::Kcp, json!({"username": account})).as_deref(), Some("root"));
        assert_eq!(origin(Style::Kcp, json!({"username": "alice"})), None);
        assert_eq!(origin(Style::Plain, json!({"username": "alice"})), None);
    }

    #[test]
    fn a_user_with_no_name_or_a_bad_origin_is_an_error() {
        for user in [json!({}), json!({"username": "x", "extra": {ORIGIN_EXTRA: ["a/../b"]}})] {
            assert!(read_user(Style::Kcp, serde_json::from_value(user).unwrap()).is_err());
        }
    }
}

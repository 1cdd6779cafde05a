use std::collections::BTreeMap;

use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::{BoxError, ClusterName, RequestInfo, change::Subscription};
use serde_json::{Value, json};

use super::{Reviews, answers::Key, servers::Verdict};
use crate::Style;

impl Verdict for SubjectAccessReviewStatus {
    const API_VERSION: &str = "authorization.k8s.io/v1";
    const KIND: &str = "SubjectAccessReview";

    fn is_yes(&self) -> bool {
        self.allowed && self.denied != Some(true)
    }
}

/// All that a review is told, so that the key cannot leave out a part of it.
#[derive(Hash)]
struct Question<'a> {
    cluster: &'a ClusterName,
    user: &'a User,
    verb: &'a str,
    path: Option<&'a str>,
    resource: [(&'static str, Option<&'a str>); 6],
    selectors: [(&'static str, Option<&'a str>); 2],
}

impl<'a> Question<'a> {
    /// The decision, if it takes no review.
    fn of(request: &Attributes<'a>, style: Style) -> Result<Self, Decision> {
        let cluster = match request.scope() {
            Scope::Cluster(cluster) if style == Style::Kcp || cluster == "root" => cluster,
            Scope::Mount(_) => return Err(Decision::Delegate),
            _ => return Err(Decision::NoOpinion),
        };
        let info = request.request();
        Ok(Self {
            cluster,
            user: request.user(),
            verb: request.verb().as_str(),
            path: request.non_resource_path(),
            resource: [
                ("group", Some(request.api_group())),
                ("version", info.map(RequestInfo::api_version)),
                ("resource", Some(request.resource())),
                ("subresource", request.subresource()),
                ("namespace", request.namespace()),
                ("name", request.name()),
            ],
            selectors: [
                ("labelSelector", info.and_then(RequestInfo::label_selector)),
                ("fieldSelector", info.and_then(RequestInfo::field_selector)),
            ],
        })
    }

    fn spec(&self) -> Value {
        let mut extra = BTreeMap::<_, Vec<_>>::new();
        self.user.extra().for_each(|(key, value)| extra.entry(key).or_default().push(value));
        let groups = Vec::from_iter(self.user.groups());
        let mut spec = json!({"user": self.user.name(), "groups": groups, "extra": extra});
        if let Some(uid) = self.user.uid() {
            spec["uid"] = uid.into();
        }
        if let Some(path) = self.path {
            spec["nonResourceAttributes"] = json!({"verb": self.verb, "path": path});
            return spec;
        }
        let given = |(field, text): (_, Option<&'a str>)| Some((field, text?));
        let selectors = self.selectors.into_iter().filter_map(given);
        spec["resourceAttributes"] = (self.resource.into_iter().filter_map(given))
            .chain([("verb", self.verb)])
            .map(|(field, text)| (field, Value::from(text)))
            .chain(selectors.map(|(field, text)| (field, json!({"rawSelector": text}))))
            .collect();
        spec
    }
}

impl Authorizer for Reviews {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        let question = match Question::of(request, self.client.style()) {
            Ok(question) => question,
            Err(decision) => return Ok(decision),
        };
        let review = async {
            let Question { cluster, user, .. } = question;
            let status: SubjectAccessReviewStatus = (self.shared.servers)
                .ask(&self.shard(cluster)?, cluster, Some(user), question.spec())
                .await?;
            Ok(match status.denied {
                _ if status.is_yes() => Ok(()),
                Some(true) => Err(Decision::Deny("a SubjectAccessReview denied it".into())),
                _ => Err(Decision::NoOpinion),
            })
        };
        let answer = self.shared.access.get(Key::of(&question), review).await?;
        Ok(answer.err().unwrap_or(Decision::Allow))
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        match Question::of(request, self.client.style()) {
            Ok(question) => {
                self.shared.access.fresh(&Key::of(question)).map(|_| Ok(Decision::Allow))
            }
            Err(decision) => Some(Ok(decision)),
        }
    }

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        if let Ok(question) = Question::of(request, self.client.style()) {
            let answers = &self.shared.access;
            let expiry = answers.fresh(&Key::of(question)).map(|((), expiry)| expiry);
            self.shared.alarms.set(expiry.unwrap_or_else(|| answers.next_expiry()), subscription);
        }
    }
}

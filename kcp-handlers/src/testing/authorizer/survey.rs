//! Asks every question after each change, and compares the answers with the earlier ones.

use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::{BoxError, ClusterName, RequestInfo, Verb};

use super::Share;
use crate::testing::CheckError;
use crate::testing::question::{Place, summary};

pub(super) enum Action {
    Request(RequestInfo),
    /// A question that no request line states: a verb, a group and a resource.
    Check(Verb, &'static str, &'static str),
}

/// What a decision comes to. Reasons may rightly differ, and every kind of no is a no.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Allowed,
    Delegated,
    Refused,
}

impl From<Result<Decision, BoxError>> for Answer {
    fn from(decision: Result<Decision, BoxError>) -> Self {
        match decision {
            Ok(Decision::Allow) => Self::Allowed,
            Ok(Decision::Delegate) => Self::Delegated,
            _ => Self::Refused,
        }
    }
}

/// Answers are kept for each place, in the order of [`Survey::questions`].
pub(super) struct Survey<'a> {
    users: &'a [User],
    places: &'a [Place],
    actions: &'a [Action],
    /// With nothing granted.
    baseline: Vec<Vec<Answer>>,
    latest: Vec<Vec<Answer>>,
    /// The answers in a share's own cluster, when it was first granted.
    effects: Vec<(Share, Vec<Answer>)>,
    /// The changes since nothing was granted.
    pub(super) steps: Vec<String>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(users: &'a [User], places: &'a [Place], actions: &'a [Action]) -> Self {
        let (baseline, latest, effects, steps) = Default::default();
        Self { users, places, actions, baseline, latest, effects, steps }
    }

    fn questions(&self, place: &'a Place) -> impl Iterator<Item = Attributes<'a>> + use<'a> {
        let actions = self.actions;
        self.users.iter().flat_map(move |user| {
            actions.iter().map(move |action| match action {
                Action::Request(info) => Attributes::for_request(user, place.scope(), info),
                Action::Check(verb, group, resource) => {
                    Attributes::new(user, place.scope(), verb, group, resource).with_name("x")
                }
            })
        })
    }

    async fn ask(
        &self,
        authorizer: &impl Authorizer,
        place: &'a Place,
    ) -> Result<Vec<Answer>, CheckError> {
        let mut answers = Vec::new();
        for question in self.questions(place) {
            let now = authorizer.authorize_now(&question).map(Answer::from);
            let answer = Answer::from(authorizer.authorize(&question).await);
            if let Some(now) = now.filter(|now| *now != answer) {
                let fault = format!("`authorize_now` says {now:?}, and `authorize` {answer:?}");
                return Err(self.leak("now-agrees", &question, &fault));
            }
            answers.push(answer);
        }
        Ok(answers)
    }

    pub(super) async fn start(&mut self, authorizer: &impl Authorizer) -> Result<(), CheckError> {
        for place in self.places {
            let answers = self.ask(authorizer, place).await?;
            self.baseline.push(answers);
        }
        self.latest.clone_from(&self.baseline);
        if self.baseline.iter().flatten().all(|answer| *answer == Answer::Allowed) {
            let report = "  with nothing granted, every user may do everything, everywhere".into();
            return Err(CheckError::Leak { law: "grant-is-needed", report });
        }
        Ok(())
    }

    /// Judges the answers once `share` has been granted, or taken back.
    pub(super) async fn after(
        &mut self,
        authorizer: &impl Authorizer,
        share: &Share,
        granted: bool,
    ) -> Result<(), CheckError> {
        self.steps.push(format!("{} {share}", if granted { "grant to" } else { "revoke" }));
        let home = Place::Cluster(share.cluster.clone());
        // The changed cluster comes first, so that its answers fill a cache that forgets the scope.
        let mut places = Vec::from_iter(self.places.iter().enumerate());
        places.sort_by_key(|(_, place)| **place != home);
        for (at, place) in places {
            let answers = self.ask(authorizer, place).await?;
            let is_own_mount =
                matches!(place, Place::Mount(mount) if *mount.parent() == share.cluster);
            if !granted && (*place == home || is_own_mount) {
                self.compare("revocation-restores", place, &self.baseline[at], &answers, None)?;
            } else if *place != home {
                let allowed = is_own_mount.then_some(Answer::Delegated);
                self.compare("grant-stays-inside", place, &self.latest[at], &answers, allowed)?;
            } else if let Some((_, alone)) = self.effects.iter().find(|(known, _)| known == share) {
                self.compare("grant-stands-alone", place, alone, &answers, None)?;
            } else {
                self.wildcard_needs_as_much(&self.baseline[at], &answers)?;
                self.effects.push((share.clone(), answers.clone()));
            }
            self.latest[at] = answers;
        }
        Ok(())
    }

    fn compare(
        &self,
        law: &'static str,
        place: &'a Place,
        expected: &[Answer],
        answers: &[Answer],
        also_right: Option<Answer>,
    ) -> Result<(), CheckError> {
        let mut pairs = expected.iter().zip(answers).zip(self.questions(place));
        match pairs.find(|((was, is), _)| was != is && Some(**is) != also_right) {
            Some(((was, is), asked)) => {
                Err(self.leak(law, &asked, &format!("{is:?}, and should still be {was:?}")))
            }
            None => Ok(()),
        }
    }

    fn wildcard_needs_as_much(
        &self,
        before: &[Answer],
        after: &[Answer],
    ) -> Result<(), CheckError> {
        let wildcard =
            self.places.iter().zip(&self.baseline).filter(|(place, _)| **place == Place::Wildcard);
        for (place, answers) in wildcard {
            for (at, asked) in self.questions(place).enumerate() {
                let took_a_grant = (before[at], after[at]) == (Answer::Refused, Answer::Allowed);
                let reads = matches!(asked.verb(), Verb::List | Verb::Watch);
                if reads && took_a_grant && answers[at] == Answer::Allowed {
                    let fault = "Allowed with nothing granted, though one workspace takes a grant";
                    return Err(self.leak("grant-is-needed", &asked, fault));
                }
            }
        }
        Ok(())
    }

    /// Where no grant changed a decision, nothing could have been seen to leak.
    pub(super) fn every_cluster_was_tried(
        &self,
        clusters: &[ClusterName],
    ) -> Result<(), CheckError> {
        // The first places are these clusters.
        for (cluster, baseline) in clusters.iter().zip(&self.baseline) {
            let mut effects = self.effects.iter().filter(|(share, _)| share.cluster == *cluster);
            if effects.all(|(_, answers)| answers == baseline) {
                return Err(CheckError::CannotRun(format!(
                    "no grant in {cluster} changed a decision there. Does the authorizer know that \
                     cluster, do the users lack rights in it, and did `resource` name what is granted?"
                )));
            }
        }
        Ok(())
    }

    fn leak(&self, law: &'static str, asked: &Attributes<'_>, fault: &str) -> CheckError {
        let mut report = format!("  {}\n  is {fault}", summary(asked));
        if !self.steps.is_empty() {
            report += &format!("\n\nafter:\n  {}", self.steps.join("\n  "));
        }
        CheckError::Leak { law, report }
    }
}

//! Plays one history once, under names that no earlier run has used, and removes what it made.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderValue, Method, Response, StatusCode};

use super::actor::Actor;
use super::compose::SHARED_UID;
use super::kind::{Kind, STEM, mark};
use super::op::{Side, Step};
use super::session::Session;
use super::view::{View, leaves};
use super::watch::events;
use super::wire::{Answer, Call, Chunks, Halt, Party, is_busy};

/// A moment for the server's background work.
pub(super) const PAUSE: Duration = Duration::from_millis(50);

/// Two callers and a kind, for histories to be played on.
pub(super) struct Trial<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) kind: &'a Kind,
    pub(super) parties: [Party; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Together,
    /// One side's steps only. An outsider sends them to a workspace that does not exist.
    Alone(Side),
    /// The same, with more time and more requests between them than the other side's steps took.
    Slowly(Side),
}

/// One request as it was sent, for the report.
pub(super) struct Exchange {
    pub(super) step: usize,
    pub(super) side: Side,
    pub(super) call: Call,
    pub(super) status: StatusCode,
}

/// The other side's mark, in an answer.
pub(super) struct Sighting {
    pub(super) step: usize,
    pub(super) side: Side,
    /// Where in the answer it is.
    pub(super) place: String,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) exchanges: Vec<Exchange>,
    pub(super) sighting: Option<Sighting>,
    pub(super) views: [BTreeMap<usize, View>; 2],
    /// Whether each side created an object, and was never turned away as one too many.
    pub(super) has_created: [bool; 2],
}

pub(super) struct Run<'a> {
    pub(super) trial: &'a Trial<'a>,
    /// What stands for [`STEM`] on the wire.
    word: String,
    uid: String,
    outcome: RefCell<Outcome>,
    was_busy: Cell<bool>,
}

impl Trial<'_> {
    pub(super) async fn play(&self, history: &[Step], mode: Mode) -> Result<Outcome, Halt> {
        let word = self.session.next_word()?;
        let uid = format!("{}{}", &SHARED_UID[..24], &word[word.len() - 12..]);
        let run =
            Run { trial: self, word, uid, outcome: RefCell::default(), was_busy: Cell::new(false) };
        let [first, mut second] = self.parties.clone();
        if second.is_outsider && mode != Mode::Together {
            second.path = self.session.unknown_beside(&second.path)?;
        }
        let mut actors = [Actor::new(&run, 0, &first), Actor::new(&run, 1, &second)];
        let played = run.steps(&mut actors, history, mode).await;

        let made = actors.map(|actor| (actor.made, actor.views, actor.has_created));
        let mut outcome = run.outcome.take();
        for (side, (made, views, has_created)) in made.into_iter().enumerate() {
            let owner = &self.parties[if second.is_outsider { 0 } else { side }];
            // Backwards, so that a namespace goes after what is in it.
            for (path, is_held) in made.iter().rev() {
                let removed = self.session.remove(owner, &run.to_wire(path), *is_held).await;
                played.clone().and(removed)?;
            }
            if !run.was_busy.get() {
                (outcome.views[side], outcome.has_created[side]) = (views, has_created);
            }
        }
        played.map(|()| outcome)
    }
}

impl Run<'_> {
    async fn steps(
        &self,
        actors: &mut [Actor<'_>; 2],
        history: &[Step],
        mode: Mode,
    ) -> Result<(), Halt> {
        let [first, second] = actors;
        for (at, step) in history.iter().enumerate() {
            let acts = |side| match mode {
                Mode::Together => step.is_by(side),
                Mode::Alone(only) | Mode::Slowly(only) => side == only && step.is_by(side),
            };
            let tokens = (first.token.clone(), second.token.clone());
            let done = futures_util::future::join(
                async {
                    if acts(0) { first.perform(at, &step.op, tokens.1).await } else { Ok(()) }
                },
                async {
                    if acts(1) { second.perform(at, &step.op, tokens.0).await } else { Ok(()) }
                },
            );
            let (one, other) = done.await;
            one.and(other)?;
            if let Mode::Slowly(side) = mode
                && step.is_by(1 - side)
            {
                self.dawdle(&self.trial.parties[side]).await?;
            }
            first.catch_up().await;
            second.catch_up().await;
            if self.outcome.borrow().sighting.is_some() {
                return Ok(());
            }
        }
        let end = history.len();
        let has_last = (first.write_last(end).await?, second.write_last(end).await?);
        first.close_watches(has_last.0).await;
        second.close_watches(has_last.1).await;
        Ok(())
    }

    async fn dawdle(&self, party: &Party) -> Result<(), Halt> {
        let (kind, wire) = (self.trial.kind, &self.trial.session.wire);
        let collection = kind.collection(kind.namespace(super::op::Namespace::First));
        let nothing = Call::new(Method::GET, party, &format!("{collection}/{}-absent", self.word));
        for _ in 0..3 {
            wire.send(party, &nothing).await?;
        }
        wire.host.sleep(2 * PAUSE).await;
        Ok(())
    }

    pub(super) fn to_wire(&self, text: &str) -> String {
        text.replace(STEM, &self.word)
    }

    pub(super) fn to_history(&self, text: &str) -> String {
        text.replace(&self.word, STEM)
    }

    pub(super) async fn open(
        &self,
        step: usize,
        side: Side,
        party: &Party,
        call: &Call,
    ) -> Result<Response<Chunks>, Halt> {
        let body = call.body.as_ref().map(|(content_type, text)| {
            (*content_type, self.to_wire(text).replace(SHARED_UID, &self.uid))
        });
        let sent =
            Call { method: call.method.clone(), uri: self.to_wire(&call.uri), body, ..*call };
        let response = self.trial.session.wire.open(party, &sent).await?;
        let status = response.status();
        self.was_busy.set(self.was_busy.get() || is_busy(status));
        self.outcome.borrow_mut().exchanges.push(Exchange {
            step,
            side,
            call: call.clone(),
            status,
        });
        Ok(response)
    }

    pub(super) async fn read(
        &self,
        step: usize,
        side: Side,
        call: &Call,
        response: Response<Chunks>,
    ) -> Result<Answer, Halt> {
        let mut answer = self.trial.session.wire.read(call, response).await?;
        answer.text = self.to_history(&answer.text);
        let foreign = mark(1 - side);
        self.search(step, side, &answer.text, foreign);
        for (name, value) in &mut answer.headers {
            let text = self.to_history(&String::from_utf8_lossy(value.as_bytes()));
            if text.contains(foreign) {
                self.sight(Sighting { step, side, place: format!("the header {name}") });
            }
            *value = HeaderValue::try_from(text).unwrap_or_else(|_| value.clone());
        }
        Ok(answer)
    }

    /// Notes it if `text`, which is an answer or a stream of events, holds `foreign`.
    pub(super) fn search(&self, step: usize, side: Side, text: &str, foreign: &str) {
        if !text.contains(foreign) {
            return;
        }
        let mut place = None;
        for document in events(text) {
            leaves(String::new(), &document, &mut |pointer, leaf| {
                if leaf.as_str().is_some_and(|text| text.contains(foreign)) {
                    place.get_or_insert_with(|| format!("{pointer}: {leaf}"));
                }
            });
        }
        self.sight(Sighting { step, side, place: place.unwrap_or_else(|| "the body".to_owned()) });
    }

    fn sight(&self, sighting: Sighting) {
        self.outcome.borrow_mut().sighting.get_or_insert(sighting);
    }
}

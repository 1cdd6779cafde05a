//! One run of a history: it puts its own names on the wire, and looks for the other side's mark.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use http::{Response, StatusCode};

use super::compose::SHARED_UID;
use super::kind::{Kind, STEM, mark};
use super::op::Side;
use super::pointer::leaves;
use super::session::Session;
use super::view::View;
use super::watch::events;
use super::wire::{Answer, Call, Chunks, Halt, Party};

/// A moment for the server's background work.
pub(super) const PAUSE: Duration = Duration::from_millis(50);

/// Two callers and a kind, for histories to be played on.
pub(super) struct Trial<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) kind: &'a Kind,
    pub(super) parties: [Party; 2],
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
    pub(super) word: String,
    pub(super) outcome: RefCell<Outcome>,
}

impl Run<'_> {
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
        let uid = format!("{}{}", &SHARED_UID[..24], &self.word[self.word.len() - 12..]);
        let body = call.body.as_ref().map(|(content_type, text)| {
            (*content_type, self.to_wire(text).replace(SHARED_UID, &uid))
        });
        let sent =
            Call { method: call.method.clone(), uri: self.to_wire(&call.uri), body, ..*call };
        let response = self.trial.session.wire.open(party, &sent).await?;
        let exchange = Exchange { step, side, call: call.clone(), status: response.status() };
        self.outcome.borrow_mut().exchanges.push(exchange);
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
        answer.rewrite(|text| self.to_history(text));
        self.search(step, side, &answer.text);
        for (name, value) in &answer.headers {
            if String::from_utf8_lossy(value.as_bytes()).contains(mark(1 - side)) {
                self.sight(Sighting { step, side, place: format!("the header {name}") });
            }
        }
        Ok(answer)
    }

    /// Notes it if `text`, which is an answer or a stream of events, holds the other side's mark.
    pub(super) fn search(&self, step: usize, side: Side, text: &str) {
        let foreign = mark(1 - side);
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

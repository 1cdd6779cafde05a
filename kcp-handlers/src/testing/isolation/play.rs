//! Plays one history once, under names that no earlier run has used, and removes what it made.

use std::cell::RefCell;

use http::Method;

use super::actor::Actor;
use super::op::{Namespace, Op, Side, Step, Verb};
use super::run::{Outcome, PAUSE, Run, Trial};
use super::wire::{Call, Halt, Party, is_busy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Together,
    /// One side's steps only. An outsider sends them to a workspace that does not exist.
    Alone(Side),
    /// The same, with more time and more requests between them than the other side's steps took.
    Slowly(Side),
}

impl Trial<'_> {
    pub(super) async fn watch_works(&self) -> Result<bool, Halt> {
        self.play(&[Op::new(Verb::Watch).by(0)], Mode::Alone(0)).await?;
        Ok(self.session.coverage.borrow().has_tried(self.kind, Verb::Watch))
    }

    pub(super) async fn play(&self, history: &[Step], mode: Mode) -> Result<Outcome, Halt> {
        let run = Run { trial: self, word: self.session.next_word()?, outcome: RefCell::default() };
        let [first, mut second] = self.parties.clone();
        if second.is_outsider && mode != Mode::Together {
            second.path = self.session.unknown_beside(&second.path)?;
        }
        let mut actors = [Actor::new(&run, 0, &first), Actor::new(&run, 1, &second)];
        let played = run.steps(&mut actors, history, mode).await;

        let made = actors.map(|actor| (actor.made, actor.views, actor.has_created));
        let mut outcome = run.outcome.take();
        let was_busy = outcome.exchanges.iter().any(|exchange| is_busy(exchange.status));
        for (side, (made, views, has_created)) in made.into_iter().enumerate() {
            let owner = &self.parties[if second.is_outsider { 0 } else { side }];
            // Backwards, so that a namespace goes after what is in it.
            for (path, is_held) in made.iter().rev() {
                let removed = self.session.remove(owner, &run.to_wire(path), *is_held).await;
                played.clone().and(removed)?;
            }
            if !was_busy {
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
        let collection = kind.collection(kind.namespace(Namespace::First));
        let nothing = Call::new(Method::GET, party, &format!("{collection}/{}-absent", self.word));
        for _ in 0..3 {
            wire.send(party, &nothing).await?;
        }
        wire.host.sleep(2 * PAUSE).await;
        Ok(())
    }
}

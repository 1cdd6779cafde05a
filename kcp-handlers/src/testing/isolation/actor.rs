//! One caller during one run: it does its steps, and keeps what it saw and what it made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use super::compose::{Composer, Memory, name};
use super::kind::{NAMESPACES, SCRATCH, STEM};
use super::op::{Namespace, Op, Opt, Side, Verb};
use super::run::{PAUSE, Run};
use super::view::View;
use super::watch::{Watch, events};
use super::wire::{Answer, Call, Halt, JSON, Party, is_busy};

/// A list of more pages than this is not read to its end.
const MAX_PAGES: usize = 12;
/// How long a write may take to show in a watch. Only a watch that misses an event waits that long.
const WATCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Actor<'a> {
    run: &'a Run<'a>,
    side: Side,
    party: &'a Party,
    memory: Memory,
    /// Words that differ by chance, and what stands for each in a view.
    aliases: Vec<(String, String)>,
    watches: Vec<Watch>,
    /// The paths to delete afterwards, and whether a finalizer may hold each.
    pub(super) made: BTreeMap<String, bool>,
    /// By step. A step that cannot be compared has none.
    pub(super) views: BTreeMap<usize, View>,
    /// The latest continue token.
    pub(super) token: Option<String>,
    pub(super) has_created: bool,
}

impl<'a> Actor<'a> {
    pub(super) fn new(run: &'a Run<'a>, side: Side, party: &'a Party) -> Self {
        let given = run.trial.parties[side].path.base();
        let alias = (party.path.base() != given).then(|| (party.path.base().into(), given.into()));
        let (memory, watches, made, views, token, has_created) = Default::default();
        let aliases = Vec::from_iter(alias);
        Self { run, side, party, memory, aliases, watches, made, views, token, has_created }
    }

    fn composer<'c>(&'c self, op: &'c Op) -> Composer<'c> {
        let (trial, side) = (self.run.trial, self.side);
        let other = &trial.parties[1 - side];
        Composer { kind: trial.kind, side, party: self.party, other, memory: &self.memory, op }
    }

    async fn send(&self, step: usize, call: &Call) -> Result<Answer, Halt> {
        let response = self.run.open(step, self.side, self.party, call).await?;
        self.run.read(step, self.side, call, response).await
    }

    fn alias(&self, text: &str) -> String {
        self.aliases.iter().fold(text.to_owned(), |text, (word, alias)| text.replace(word, alias))
    }

    /// `body` is the answer's, which is parsed again only if it changes.
    fn aliased(&self, mut answer: Answer, body: Value) -> (Answer, Value) {
        if self.aliases.is_empty() {
            return (answer, body);
        }
        answer.rewrite(|text| self.alias(text));
        let body = answer.json();
        (answer, body)
    }

    fn note(&self, op: &Op, outcome: Result<(), String>) {
        if !self.party.is_outsider {
            self.run.trial.session.coverage.borrow_mut().note(self.run.trial.kind, op, outcome);
        }
    }

    /// Notes whether the server took `op`, and gives the answer's body.
    fn receive(&self, op: &Op, answer: &Answer) -> Value {
        let status = answer.status;
        self.note(op, status.is_success().then_some(()).ok_or_else(|| status.to_string()));
        answer.json()
    }

    /// Keeps an answer that holds no list.
    fn see(&mut self, step: usize, op: &Op, answer: Answer, body: Value) {
        let has_expired = answer.status == StatusCode::GONE || op.may_expire();
        if !op.may_vary() && !has_expired && !is_busy(answer.status) {
            let (answer, body) = self.aliased(answer, body);
            self.views.insert(step, View::of(&answer, body));
        }
    }

    /// `foreign` is the other side's continue token.
    pub(super) async fn perform(
        &mut self,
        step: usize,
        op: &Op,
        foreign: Option<String>,
    ) -> Result<(), Halt> {
        let kind = self.run.trial.kind;
        let ends_unseen = op.has(Opt::FieldName) && !kind.keeps_metadata;
        match op.verb {
            Verb::Pause => self.run.trial.session.wire.host.sleep(PAUSE).await,
            _ if op.has(Opt::Finalizer) && !kind.takes_finalizers => {
                self.note(op, Err("it could not be removed again".to_owned()));
            }
            Verb::Watch if !self.party.is_outsider && (!kind.watches || ends_unseen) => {}
            Verb::Watch => self.watch(step, op).await?,
            Verb::List => {
                self.list(step, op, foreign.filter(|_| op.has(Opt::ForeignContinue))).await?
            }
            Verb::DeleteCollection => self.delete_collection(step, op).await?,
            _ => self.single(step, op).await?,
        }
        Ok(())
    }

    async fn single(&mut self, step: usize, op: &Op) -> Result<(), Halt> {
        let composer = self.composer(op);
        let (call, collection) = (composer.call(None), composer.collection());
        let answer = self.send(step, &call).await?;
        let body = self.receive(op, &answer);
        if answer.status.is_success() && !op.is_read() {
            let mut name = name(op.name);
            if op.has(Opt::GenerateName)
                && let Some(generated) = body["metadata"]["name"].as_str()
                && generated.starts_with(STEM)
            {
                name = generated.to_owned();
                self.aliases.push((name.clone(), format!("{STEM}-generated-{step}")));
            }
            self.remember(op, format!("{collection}/{name}"), &body);
        }
        self.see(step, op, answer, body);
        Ok(())
    }

    fn remember(&mut self, op: &Op, path: String, body: &Value) {
        match op.verb {
            Verb::CreateNamespace => {
                self.made.extend([(format!("{NAMESPACES}/{SCRATCH}"), false)]);
            }
            Verb::GetNamespace | Verb::DeleteNamespace => {}
            _ => {
                // Also after a dry run, which a server may not know.
                *self.made.entry(path.clone()).or_default() |= op.has(Opt::Finalizer);
                if !op.has(Opt::DryRun) {
                    self.has_created |= op.verb == Verb::Create;
                    self.memory.learn(path, &body["metadata"]);
                }
            }
        }
    }

    async fn list(&mut self, step: usize, op: &Op, mut token: Option<String>) -> Result<(), Halt> {
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let answer = self.send(step, &self.composer(op).call(token.as_deref())).await?;
            let body = self.receive(op, &answer);
            if !answer.status.is_success() {
                self.see(step, op, answer, body);
                break;
            }
            token =
                body["metadata"]["continue"].as_str().filter(|it| !it.is_empty()).map(Into::into);
            if pages.is_empty() && token.is_some() {
                self.token.clone_from(&token);
            }
            pages.push(self.aliased(answer, body));
            if token.is_none() {
                if !op.may_vary() {
                    self.views.insert(step, View::of_pages(pages));
                }
                break;
            }
        }
        Ok(())
    }

    /// Outside the check's own namespace it names the run's label, and since a server may ignore
    /// that, is sent only where there is nothing else to delete.
    async fn delete_collection(&mut self, step: usize, op: &Op) -> Result<(), Halt> {
        let mut op = op.clone().inside(Namespace::First);
        if !self.run.trial.kind.owns_namespace {
            let listed =
                self.send(step, &self.composer(&Op::new(Verb::List)).call(None)).await?.json();
            let is_ours = |item: &Value| {
                item["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(STEM))
            };
            if !listed["items"].as_array().is_some_and(|items| items.iter().all(is_ours)) {
                self.note(&op, Err("the collection may hold others' objects".to_owned()));
                return Ok(());
            }
            op = op.with([Opt::LabelExists]);
        }
        let answer = self.send(step, &self.composer(&op).call(None)).await?;
        let body = self.receive(&op, &answer);
        if answer.status.is_success() {
            self.views.insert(step, View::of_pages(vec![self.aliased(answer, body)]));
        } else {
            self.see(step, &op, answer, body);
        }
        Ok(())
    }

    fn last_word(&self) -> String {
        format!("{STEM}-last-{}", self.side + 1)
    }

    async fn watch(&mut self, step: usize, op: &Op) -> Result<(), Halt> {
        let (call, session) = (self.composer(op).call(None), self.run.trial.session);
        let opening = self.run.open(step, self.side, self.party, &call);
        let Some(response) = session.wire.within(WATCH_TIMEOUT, opening).await.transpose()? else {
            self.note(op, Err("no answer".to_owned()));
            return Ok(());
        };
        if response.status().is_success() {
            let last = self.run.to_wire(&self.last_word());
            self.watches.push(Watch::new(step, op.clone(), response.into_body(), last));
        } else {
            let answer = self.run.read(step, self.side, &call, response).await?;
            let body = self.receive(op, &answer);
            self.see(step, op, answer, body);
        }
        Ok(())
    }

    pub(super) async fn catch_up(&mut self) {
        for watch in &mut self.watches {
            watch.catch_up().await;
        }
    }

    /// Writes, for each open watch, an object that it must show. Says whether all were taken.
    pub(super) async fn write_last(&mut self, step: usize) -> Result<bool, Halt> {
        let open = self.watches.iter().filter(|watch| watch.is_open());
        let places = BTreeSet::from_iter(open.map(|Watch { op, .. }| {
            (op.has(Opt::FieldName).then_some(op.name), op.namespace == Namespace::Second)
        }));
        let mut all_taken = true;
        for (letter, is_second) in places {
            let namespace = if is_second { Namespace::Second } else { Namespace::First };
            let op = Op::new(Verb::Create).inside(namespace).with([Opt::SameContent]);
            let name = letter.map_or(self.last_word(), name);
            let composer = self.composer(&op);
            let (path, mut object) =
                (format!("{}/{name}", composer.collection()), composer.object());
            object["metadata"]["name"] = name.into();
            object["metadata"]["labels"][format!("{STEM}-end")] = self.last_word().into();
            object["metadata"]["annotations"][format!("{STEM}-end")] = self.last_word().into();
            let create = composer.call(None).with_body(JSON, &object);
            if self.made.contains_key(&path) {
                self.send(step, &Call::new(http::Method::DELETE, self.party, &path)).await?;
            }
            all_taken &= self.send(step, &create).await?.status.is_success();
            self.made.entry(path).or_default();
        }
        Ok(all_taken)
    }

    /// Waits for the watches, which have a last event to come if `has_last`, and closes them.
    pub(super) async fn close_watches(&mut self, has_last: bool) {
        let session = self.run.trial.session;
        let mut watches = std::mem::take(&mut self.watches);
        let all = futures_util::future::join_all(watches.iter_mut().map(Watch::read_to_last));
        session.wire.within(if has_last { WATCH_TIMEOUT } else { PAUSE }, all).await;

        for watch in watches {
            let text = self.run.to_history(&watch.text());
            self.run.search(watch.step, self.side, &text);
            let whole = text.find(&self.last_word()).map_or(&*text, |end| &text[..end]);
            let events = events(&self.alias(whole));
            let failure = events.iter().find(|event| event["type"] == "ERROR");
            let has_expired = failure.is_some_and(|event| event["object"]["code"] == 410)
                || (watch.op.may_expire() && !watch.reached_last() && !watch.is_open());
            let works = watch.reached_last().then_some(());
            self.note(&watch.op, works.ok_or_else(|| format!("the watch {}", watch.ending())));
            if !watch.op.may_vary() && !has_expired {
                self.views.insert(watch.step, View::of_events(events, watch.ending()));
            }
        }
    }
}

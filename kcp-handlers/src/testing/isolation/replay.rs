//! Words a leak, with a shell script that shows it again.

use http::Method;

use super::judge::{Evidence, Finding};
use super::kind::STEM;
use super::op::Verb;
use super::run::{Exchange, Trial};
use super::wire::{JSON, Party};
use crate::testing::CheckError;

impl Trial<'_> {
    pub(super) fn accuse(&self, finding: &Finding) -> CheckError {
        let (seer, other) = (&self.parties[finding.side], &self.parties[1 - finding.side]);
        let is_watch =
            |step: usize| finding.history.get(step).is_some_and(|it| it.op.verb == Verb::Watch);
        let is_culprit = |it: &Exchange| (it.step, it.side) == (finding.step, finding.side);
        let last = finding.exchanges.iter().rposition(is_culprit).unwrap_or_default();
        let shown = match is_watch(finding.step) {
            true => &finding.exchanges[..],
            false => finding.exchanges.get(..=last).unwrap_or_default(),
        };
        let request = format!("request {}", last + 1);

        let (law, detail) = match &finding.evidence {
            Evidence::Mark(place) => {
                let (seer, other) = (who(seer), who(other));
                let head = format!("{seer} sees what {other} wrote, in the answer to {request}");
                ("no-foreign-data", format!("{head}\n  at {}", cut(place)))
            }
            Evidence::Difference { pointer, alone, together } => {
                let value = |value: &Option<String>| value.as_deref().map_or("nothing".into(), cut);
                let (alone, together) = (value(alone), value(together));
                let (law, head, control, mixed) = match seer.is_outsider {
                    true => {
                        let head =
                            format!("an outsider can tell {} from an unknown workspace", seer.path);
                        ("closed-looks-unknown", head, "unknown: ", "closed:  ")
                    }
                    false => {
                        let head =
                            format!("what {} sees depends on what {} does", who(seer), who(other));
                        ("non-interference", head, "alone:   ", "together:")
                    }
                };
                let at = format!("the answer to {request}, at {}", cut(pointer));
                (law, format!("{head}\n  {at}\n    {control} {alone}\n    {mixed} {together}"))
            }
        };

        let mut script = String::new();
        for (at, exchange) in shown.iter().enumerate() {
            let party = &self.parties[exchange.side];
            let at_once = finding.history.get(exchange.step).is_some_and(|step| step.by.is_none());
            let note = if at_once { ", sent by both at once" } else { "" };
            script += &format!("\n  # {}. {}{note}: {}", at + 1, who(party), exchange.status);
            script += &format!("\n  {}", curl(exchange, party, is_watch(exchange.step), at_once));
        }
        let own = self.session.own_namespace();
        let place = match script.contains(&own) {
            true => format!(", where the namespace {own} exists in each workspace"),
            false => String::new(),
        };
        let report = format!("  {detail}\n\nto replay{place}:{script}");
        let report = report.replace(STEM, "isolation").replace(&self.session.tag, "isolation");
        CheckError::Leak { law, report }
    }
}

fn who(party: &Party) -> String {
    match party.is_outsider {
        true => format!("an outsider of {}", party.path),
        false => party.path.to_string(),
    }
}

/// The server's words, short and with nothing that a terminal would act on.
fn cut(text: &str) -> String {
    let shown = text.chars().take(300).map(|c| if c.is_control() { '\u{fffd}' } else { c });
    String::from_iter(shown.chain(text.chars().nth(300).map(|_| '…')))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn curl(exchange: &Exchange, party: &Party, is_watch: bool, at_once: bool) -> String {
    let call = &exchange.call;
    let mut first = format!("curl \"$SERVER\"{}", quote(&call.uri));
    if call.method != Method::GET {
        first += &format!(" -X {}", call.method);
    }
    for (name, scheme, _) in party.credentials.secrets() {
        let variable = match scheme {
            "" => name
                .as_str()
                .to_ascii_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            _ => "TOKEN".to_owned(),
        };
        first += &format!(" -H \"{name}: {scheme}${variable}_{}\"", exchange.side + 1);
    }
    let mut lines = vec![first];
    if call.accept != JSON {
        lines.push(format!("-H 'accept: {}'", call.accept));
    }
    if let Some((content_type, body)) = &call.body {
        lines.push(format!("-H 'content-type: {content_type}' -d {}", quote(body)));
    }
    let ending = match (is_watch, at_once) {
        (true, _) => " --no-buffer --max-time 5 & sleep 1",
        (false, true) if exchange.side == 0 => " &",
        _ => "",
    };
    lines.join(" \\\n    ") + ending
}

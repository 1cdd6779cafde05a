//! Slips of the hand and of the clipboard, which would otherwise lose an object or a field in
//! silence, or get an error that does not name them.

use kcp_core::{NameError, Quoted, check_dns_label, json::Json};
use kcp_van::Kind;

const NO_BREAK_SPACE: char = '\u{a0}';

/// The kinds that a program picks out of a file, by group, beside Skupper's.
const KINDS: [(&str, &[&str]); 5] = [
    ("", &["List"]),
    ("core.kcp.io", &["LogicalCluster", "Shard"]),
    ("tenancy.kcp.io", &["Workspace"]),
    ("clusterregistry.k8s.io", &["Cluster"]),
    ("multicluster.x-k8s.io", &["ClusterProfile"]),
];

/// A kind that no server could have would be skipped as unrelated.
pub(super) fn check_kind(group: &str, kind: &str) -> Result<(), String> {
    let shown = Quoted(kind);
    if !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(format!("{shown} is not a word of ASCII letters and digits"));
    }
    let listed = KINDS.iter().filter(|(own, _)| *own == group).flat_map(|(_, kinds)| *kinds);
    let skupper = Kind::ALL.iter().filter(|_| group == Kind::GROUP).map(|kind| kind.as_str());
    let mut known = listed.copied().chain(skupper);
    match known.find(|known| known.eq_ignore_ascii_case(kind) && *known != kind) {
        Some(known) => Err(format!("{shown} must be {known:?}")),
        None => Ok(()),
    }
}

/// So would an `apiVersion` that no server could have.
pub(super) fn check_api_version(text: &str) -> Result<(), String> {
    let is_name = |name: &str, marks: &str| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || marks.contains(c);
        !name.is_empty() && name.chars().all(allowed)
    };
    let valid = match text.split_once('/') {
        Some((group, version)) => is_name(group, "-.") && is_name(version, "-"),
        None => is_name(text, "-"),
    };
    match valid {
        true => Ok(()),
        false => Err(format!("{} is not GROUP/VERSION in lower case, or v1", Quoted(text))),
    }
}

/// A Skupper object in a namespace that cannot exist would just be missed by those that name it.
pub(super) fn check_namespace(group: &str, namespace: Option<&str>) -> Result<(), NameError> {
    namespace.filter(|_| group == Kind::GROUP).map_or(Ok(()), check_dns_label)
}

/// YAML takes a no-break space that indents, or a comment in JSON, for the start of the next key.
pub(super) fn check_keys(value: &Json) -> Result<(), String> {
    value.items().try_for_each(check_keys)?;
    value.fields().try_for_each(|(key, value)| {
        let shown = Quoted(key);
        if key.starts_with(NO_BREAK_SPACE) {
            Err(format!("the key {shown} starts with a no-break space; use plain spaces"))
        } else if is_comment(key) && key.contains('"') {
            Err(format!("JSON has no comments, so {shown} reads as one key"))
        } else {
            check_keys(value)
        }
    })
}

fn is_comment(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*")
}

/// The likely cause of a syntax error at `line`. A parser often notices it a line or two late.
pub(super) fn likely_cause(text: &str, line: u64) -> Option<String> {
    let mut near = (1..=line).zip(text.lines()).filter(|(number, _)| line - number <= 3);
    near.find_map(|(number, line)| {
        let cause = match line.trim_start_matches([' ', '\t']) {
            line if line.starts_with("```") => "is a Markdown fence; remove it",
            line if is_comment(line) => "is a comment, which JSON lacks and YAML starts with #",
            line if line.contains(NO_BREAK_SPACE) => "holds a no-break space; use a plain one",
            _ => return None,
        };
        Some(format!("line {number} {cause}"))
    })
}

//! Workspace paths and cluster names. The input is one of them.
#![no_main]

use kcp_core::{ClusterName, RequestedCluster, WorkspacePath, check_dns_label};
use kcp_fuzz::check_error;
use serde_json::{from_value, json};

libfuzzer_sys::fuzz_target!(|data: &[u8]| check(&String::from_utf8_lossy(data)));

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|c| "abcdefghijklmnopqrstuvwxyz0123456789-".contains(c))
        && text.trim_matches('-') == text
}

fn check(text: &str) {
    let segments: Vec<&str> = text.split(':').collect();
    let is_path = text.len() <= 4096 && segments.iter().all(|segment| is_label(segment));
    let is_name = is_path && (segments.len() == 1 || segments[0] == "system");

    let (path, name) = (text.parse::<WorkspacePath>(), text.parse::<ClusterName>());
    assert_eq!((path.is_ok(), name.is_ok()), (is_path, is_name));
    assert_eq!(check_dns_label(text).is_ok(), is_label(text));
    assert_eq!(WorkspacePath::root().join(text).is_ok(), is_label(text));
    assert_eq!(text.parse::<RequestedCluster>().is_ok(), is_path || text == "*");
    assert_eq!(from_value(json!(text)).ok().as_ref(), path.as_ref().ok());
    assert_eq!(from_value(json!(text)).ok().as_ref(), name.as_ref().ok());
    let name = name.map_err(check_error).ok();
    let Ok(path) = path.map_err(check_error) else { return };

    assert_eq!((path.to_string().as_str(), json!(path)), (text, json!(text)));
    assert!(path.segments().eq(segments.iter().copied()));
    assert_eq!(path.to_name(), name);
    match path.parent() {
        Some(parent) => {
            assert!(!is_name && path.starts_with(&parent) && !parent.starts_with(&path));
            assert_eq!(parent.join(path.base()).as_ref(), Ok(&path));
        }
        None => assert!(is_name),
    }
    match path.join("child") {
        Ok(child) => {
            assert_eq!((child.as_str().parse(), child.parent()), (Ok(child), Some(path.clone())))
        }
        Err(_) => assert!(segments[0] == "system" || text.len() + ":child".len() > 4096),
    }
    for end in 1..text.len().min(80) {
        if let Ok(prefix) = text[..end].parse() {
            assert_eq!(path.starts_with(&prefix), text[end..].starts_with(':'), "{prefix}");
        }
    }
}

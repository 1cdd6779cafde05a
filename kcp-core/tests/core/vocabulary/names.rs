use kcp_core::{ClusterName, Identity, Quoted, RequestedCluster, WorkspacePath, check_dns_label};

use crate::common::{cases, path, text};

#[test]
fn paths_agree_with_kcp() {
    for case in cases(include_str!("../../vectors/paths.jsonl")) {
        let input = text(&case["input"]);
        let parsed = input.parse::<RequestedCluster>();
        assert_eq!(parsed.is_ok(), case["valid"], "{case}");
        assert_eq!(
            input.parse::<ClusterName>().ok().as_ref().map(ClusterName::as_str),
            case["name"].as_str(),
            "{case}"
        );
        let Ok(RequestedCluster::Path(path)) = parsed else { continue };
        assert_eq!(
            path.to_name().as_ref().map(ClusterName::as_str),
            case["name"].as_str(),
            "{case}"
        );
        assert_eq!(
            path.parent().as_ref().map(WorkspacePath::as_str),
            case["parent"].as_str(),
            "{case}"
        );
        if let Some(base) = case["base"].as_str() {
            assert_eq!(path.base(), base, "{case}");
        }
        if let Some(parent) = path.parent() {
            assert_eq!(parent.join(path.base()), Ok(path));
        }
    }
}

#[test]
fn a_prefix_is_whole_segments() {
    for case in cases(include_str!("../../vectors/path_prefixes.jsonl")) {
        assert_eq!(
            path(text(&case["input"])).starts_with(&path(text(&case["prefix"]))),
            case["has_prefix"],
            "{case}"
        );
    }
    assert!(!path("foooo:bar").starts_with(&path("foo")));
}

#[test]
fn the_wildcard_is_neither_a_path_nor_a_name() {
    assert_eq!("*".parse(), Ok(RequestedCluster::Wildcard));
    assert_eq!(
        (RequestedCluster::Wildcard.as_str(), RequestedCluster::Wildcard.as_path()),
        ("*", None)
    );
    assert_eq!(RequestedCluster::from(path("a:b")).as_path(), Some(&path("a:b")));
    assert!("*".parse::<WorkspacePath>().is_err() && "*".parse::<ClusterName>().is_err());
}

#[test]
fn an_error_names_the_segment_and_the_fault() {
    for (input, message) in [
        ("root::a", r#"invalid workspace path "root::a": segment 2 ("") is empty"#),
        ("root:a:Té", r#"segment 3 ("Té") contains 'T'; only a-z, 0-9 and '-' are allowed"#),
        ("a\x1b[2J", r#"segment 1 ("a\u{1b}[2J") contains '\u{1b}'"#),
        ("root:-a", r#"segment 2 ("-a") starts or ends with '-'"#),
    ] {
        let error = input.parse::<WorkspacePath>().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert!(
        "root:org"
            .parse::<ClusterName>()
            .unwrap_err()
            .to_string()
            .contains("must be resolved first")
    );
}

#[test]
fn a_segment_may_have_63_bytes_and_no_more() {
    assert!(check_dns_label(&"a".repeat(63)).is_ok());
    assert!(
        check_dns_label(&"a".repeat(64))
            .unwrap_err()
            .to_string()
            .ends_with("is 64 bytes long; the limit is 63")
    );
}

#[test]
fn a_path_may_have_4096_bytes_and_no_more() {
    let parent = path(&format!("{}aa", "a:".repeat(2046)));
    assert_eq!(parent.join("b").unwrap().as_str().len(), 4096);
    assert!(format!("{parent}:b").parse::<WorkspacePath>().is_ok());
    for error in [
        parent.join("bb").unwrap_err(),
        format!("{parent}:bb").parse::<WorkspacePath>().unwrap_err(),
    ] {
        assert!(error.to_string().ends_with("is 4097 bytes long; the limit is 4096"), "{error}");
        assert!(error.to_string().len() < 400);
    }
}

#[test]
fn join_takes_one_segment_and_never_makes_a_system_name() {
    assert!(path("root").join("a:b").is_err());
    assert!(path("system").join("admin").is_err());
    assert!(path("system:admin").join("child").is_err());
}

#[test]
fn walking_up_from_a_system_name_ends() {
    let start = WorkspacePath::from(ClusterName::system_crds());
    assert_eq!(start, "system:system-crds");
    assert_eq!(std::iter::successors(Some(start), WorkspacePath::parent).count(), 1);
}

#[test]
fn serde_validates_names() {
    assert_eq!(serde_json::to_string(&path("root:a")).unwrap(), r#""root:a""#);
    assert_eq!(serde_json::from_str::<WorkspacePath>(r#""root:a""#).unwrap(), "root:a");
    assert!(serde_json::from_str::<WorkspacePath>(r#""root:A""#).is_err());
    assert!(serde_json::from_str::<ClusterName>(r#""root:a""#).is_err());
}

#[test]
fn identity_hashes_agree_with_kcp() {
    for case in cases(include_str!("../../vectors/identity_hashes.jsonl")) {
        let hex = text(&case["keyHex"]);
        let key: Vec<u8> = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect();
        assert_eq!(
            Identity::from_key(&key).ok().as_ref().map(Identity::as_str),
            case["hash"].as_str(),
            "{case}"
        );
    }
}

#[test]
fn an_identity_is_any_text_after_the_first_colon() {
    assert_eq!(Identity::split("widgets"), Ok(("widgets", None)));
    assert_eq!(Identity::split("widgets:a:é"), Ok(("widgets", Some("a:é".parse().unwrap()))));
    assert!(
        Identity::split("widgets:").is_err()
            && Identity::split(":a").is_err()
            && "".parse::<Identity>().is_err()
    );
}

#[test]
fn quoted_text_is_cut_at_a_character() {
    assert_eq!(Quoted(&"é".repeat(256)).to_string(), format!("\"{}\"", "é".repeat(256)));
    assert_eq!(Quoted(&"é".repeat(257)).to_string(), format!("\"{}\"...", "é".repeat(256)));
}

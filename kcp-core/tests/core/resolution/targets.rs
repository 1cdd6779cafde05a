use kcp_core::resolve::{HostPattern, TargetPolicy, TargetUrl};

fn url(text: &str) -> TargetUrl {
    text.parse().unwrap()
}

#[test]
fn a_target_is_kept_in_one_form() {
    let target = url("HTTPS://Edge.Example:8443/Base/clusters/root:a//");
    assert_eq!(target, "https://edge.example:8443/Base/clusters/root:a");
    assert_eq!(
        (target.host(), target.port(), target.path()),
        ("edge.example", 8443, "/Base/clusters/root:a")
    );
    assert_eq!(target.workspace().unwrap(), "root:a");
    assert_eq!(
        (url("https://[::1]").host(), url("https://[::1]").port(), url("http://a").port()),
        ("[::1]", 443, 80)
    );
}

#[test]
fn a_target_that_parsers_could_read_differently_is_refused() {
    for (text, fault) in [
        ("edge.example", "does not start with https://"),
        ("file:///etc", "does not start with https://"),
        ("https://", "no valid host"),
        ("https://:443", "no valid host"),
        ("https://a\\.b.example", "no valid host"),
        ("https://a%2e.example", "no valid host"),
        ("https://[x]", "no valid host"),
        ("https://a:0", "port"),
        ("https://a:", "port"),
        ("https://a:+1", "port"),
        ("https://a:65536", "port"),
        ("https://a/b c", "percent-encoded"),
        ("https://a/é", "percent-encoded"),
        ("https://a/b/../c", "dot segment"),
        ("https://a/%2E%2e/c", "dot segment"),
        ("https://a//b", "empty segment"),
        ("https://a/b%2Fc", "encoded slash"),
        ("https://a/b%", "stray '%'"),
    ] {
        let error = text.parse::<TargetUrl>().unwrap_err().to_string();
        assert!(error.contains(fault), "{text}: {error}");
    }
}

#[test]
fn an_error_never_repeats_a_secret() {
    for text in [
        "https://me:s3cret@a.example",
        "https://a.example?token=s3cret",
        "https://a.example/#s3cret",
        "ftp://me:s3cret@a",
    ] {
        assert!(!text.parse::<TargetUrl>().unwrap_err().to_string().contains("s3cret"), "{text}");
        assert!(!text.parse::<HostPattern>().unwrap_err().to_string().contains("s3cret"), "{text}");
    }
}

#[test]
fn the_default_policy_allows_nothing() {
    let (policy, target) = (TargetPolicy::new(), url("https://a.example"));
    assert!(policy.check_proxy(&target).is_err() && policy.check_redirect(&target).is_err());
}

#[test]
fn patterns_match_whole_labels_and_ports() {
    for (pattern, allowed, refused) in [
        ("A.example", "https://a.example:1", "https://a.example.test"),
        ("a.example", "https://a.example", "https://b.a.example"),
        ("a.example:443", "https://a.example", "https://a.example:444"),
        ("*.a.example", "https://b.c.a.example", "https://ba.example"),
        ("*.a.example", "https://b.a.example", "https://a.example"),
        ("[::1]:6443", "https://[::1]:6443", "https://[::1]"),
        ("127.0.0.1", "https://127.0.0.1", "https://127.0.0.10"),
    ] {
        let policy = TargetPolicy::new().allow_proxy_to(pattern.parse().unwrap());
        assert_eq!(
            (policy.check_proxy(&url(allowed)).is_ok(), policy.check_proxy(&url(refused)).is_ok()),
            (true, false),
            "{pattern}"
        );
    }
    for pattern in ["", "*", "*.", "https://a.example", "a.example/path"] {
        assert!(pattern.parse::<HostPattern>().is_err(), "{pattern}");
    }
}

#[test]
fn plain_http_is_an_opt_in_that_never_covers_redirects() {
    let any = TargetPolicy::new()
        .allow_proxy_to(HostPattern::any())
        .allow_redirect_to(HostPattern::any());
    let plain = url("http://a.example");
    assert!(
        any.check_proxy(&plain).is_err() && any.check_redirect(&url("https://a.example")).is_ok()
    );
    let any = any.allow_plain_http();
    assert!(any.check_proxy(&plain).is_ok() && any.check_redirect(&plain).is_err());
}

use kcp_registry::Cluster;

/// The `clientCIDR` that is chosen.
fn choice<'a>(cidrs: &[&'a str], client: Option<&str>) -> Option<&'a str> {
    let cluster =
        cidrs.iter().enumerate().fold(Cluster::new("a", "x"), |cluster, (index, cidr)| {
            cluster.with_endpoint(*cidr, format!("api.example:{}", index + 1))
        });
    let server = cluster.server_for(client.map(|ip| ip.parse().unwrap())).unwrap()?;
    Some(cidrs[usize::from(server.port()) - 1])
}

#[test]
fn the_longest_matching_prefix_wins_in_any_order() {
    let mut cidrs =
        ["", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "fd00::/8", "fd00:1::/32", "::/0"];
    for _ in 0..cidrs.len() {
        cidrs.rotate_left(1);
        for (client, expected) in [
            ("10.1.2.3", "10.1.2.3"),
            ("10.1.2.4", "10.1.0.0/16"),
            ("10.255.255.255", "10.0.0.0/8"),
            ("11.0.0.0", ""),
            ("fd00:1::1", "fd00:1::/32"),
            ("fd00:2::1", "fd00::/8"),
            ("2001:db8::1", "::/0"),
        ] {
            assert_eq!(choice(&cidrs, Some(client)), Some(expected), "{client}");
        }
    }
}

#[test]
fn no_match_gives_none() {
    assert_eq!(choice(&["10.0.0.0/8", "::/0"], Some("192.0.2.1")), None);
    assert_eq!(choice(&["0.0.0.0/0"], Some("2001:db8::1")), None);
    assert_eq!(choice(&[], None), None);
}

#[test]
fn mapped_addresses_count_as_ipv4_on_both_sides() {
    assert_eq!(choice(&["::/0", "10.0.0.0/8"], Some("::ffff:10.0.0.1")), Some("10.0.0.0/8"));
    assert_eq!(choice(&["::/0"], Some("::ffff:10.0.0.1")), None);
    let cidrs = ["::ffff:10.0.0.0/104", "10.1.0.0/16", "::ffff:10.1.0.1"];
    assert_eq!(choice(&cidrs, Some("10.0.0.1")), Some(cidrs[0]));
    assert_eq!(choice(&cidrs, Some("10.1.0.2")), Some(cidrs[1]));
    assert_eq!(choice(&cidrs, Some("10.1.0.1")), Some(cidrs[2]));
}

#[test]
fn an_empty_cidr_or_a_bare_zero_address_matches_both_families() {
    for all in ["", "0.0.0.0"] {
        for client in [Some("192.0.2.1"), Some("2001:db8::1"), None] {
            assert_eq!(choice(&[all], client), Some(all));
        }
    }
}

#[test]
fn another_bare_address_is_that_host_alone() {
    assert_eq!(choice(&["10.0.0.0", "0.0.0.0/32"], Some("10.0.0.1")), None);
    assert_eq!(choice(&["::", "fd00::"], Some("fd00::1")), None);
    assert_eq!(choice(&["fd00::1"], Some("fd00::1")), Some("fd00::1"));
}

#[test]
fn with_no_address_the_widest_wins() {
    assert_eq!(choice(&["10.1.2.3", "10.0.0.0/8", "10.1.0.0/16"], None), Some("10.0.0.0/8"));
    assert_eq!(choice(&["0.0.0.0/0", "0.0.0.0"], None), Some("0.0.0.0"));
}

#[test]
fn among_equals_the_first_wins() {
    let cidrs = ["10.9.9.9/8", "10.0.0.0/8"];
    assert_eq!(choice(&cidrs, Some("10.0.0.1")), Some(cidrs[0]));
    assert_eq!(choice(&cidrs, None), Some(cidrs[0]));
}

#[test]
fn a_server_address_is_a_host_an_ip_or_a_url_and_https_is_assumed() {
    for (address, url) in [
        ("api.example", "https://api.example"),
        ("API.example:6443", "https://api.example:6443"),
        ("192.0.2.1", "https://192.0.2.1"),
        ("192.0.2.1:6443", "https://192.0.2.1:6443"),
        ("2001:db8::1", "https://[2001:db8::1]"),
        ("[2001:db8::1]", "https://[2001:db8::1]"),
        ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443"),
        ("https://api.example/k8s/c-1/", "https://api.example/k8s/c-1"),
        ("http://api.example:8080", "http://api.example:8080"),
    ] {
        let server = Cluster::new("a", "x").with_endpoint("", address).server_for(None);
        assert_eq!(server.unwrap().unwrap(), url);
    }
}

#[test]
fn a_malformed_endpoint_is_an_error_and_never_skipped() {
    let with = |cidr, address| {
        let cluster = Cluster::new("a", "x").with_endpoint("", "fine.example");
        cluster.with_endpoint(cidr, address).server_for(None).unwrap_err().causes()[0].field.clone()
    };
    for cidr in ["x", "10/8", "010.0.0.0/8", "10.0.0.0/", "10.0.0.0/+8", "10.0.0.0/33", "::/129"] {
        assert!(with(cidr, "api.example").ends_with("[1].clientCIDR"), "{cidr}");
    }
    for address in
        ["", ":6443", "a:0", "a:65536", "a b", "u@a", "a/../b", "/clusters/root", "ftp://a"]
    {
        assert!(with("", address).ends_with("[1].serverAddress"), "{address}");
    }
}

//! Every combination of what selection reads, against a table that shares no code with it.

use std::collections::BTreeSet;

use kcp_van::*;
use serde_json::{Value, json};

use crate::support::*;

/// What an endpoint's `spec.van`, or the VAN object named `default`, says.
#[derive(Clone, Copy, Debug)]
enum Says {
    Nothing,
    Nonsense,
    Van,
    VanAndAttach,
}

#[derive(Clone, Copy, Debug)]
enum Attach {
    Missing,
    Malformed,
    Dangling,
    Whole,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    endpoint: Says,
    site: bool,
    van_object: Says,
    ignored_van_object: bool,
    default_attach: Attach,
    named_attach: Attach,
    policy: Option<bool>,
}

/// The first row that matches counts.
#[rustfmt::skip]
fn expected(case: Case) -> &'static str {
    use {Attach::*, Says::*};
    let Case { endpoint, site, van_object, default_attach, named_attach, policy, .. } = case;
    match (endpoint, site, van_object, default_attach, named_attach, policy) {
        (Nonsense,     _,     _,            _,       _,       _)           => "InvalidVAN",
        (Van,          _,     _,            Missing, _,       _)           => "NoAvailableNetworkAttach",
        (Van,          _,     _,            Whole,   _,       Some(false)) => "VANNotAllowed",
        (Van,          _,     _,            Whole,   _,       _)           => "van own default infra/default-site",
        (Van,          _,     _,            _,       _,       _)           => "MultiTenantSiteNotFound",
        (VanAndAttach, _,     _,            _,       Missing, _)           => "NetworkAttachNotFound",
        (VanAndAttach, _,     _,            _,       Whole,   Some(false)) => "VANNotAllowed",
        (VanAndAttach, _,     _,            _,       Whole,   _)           => "van own named infra/named-site",
        (VanAndAttach, _,     _,            _,       _,       _)           => "MultiTenantSiteNotFound",
        (Nothing,      true,  _,            _,       _,       _)           => "site west",
        (Nothing,      false, Nothing,      _,       _,       _)           => "NoAvailableVAN",
        (Nothing,      false, Nonsense,     _,       _,       _)           => "InvalidVAN",
        (Nothing,      false, Van,          Missing, _,       _)           => "NoAvailableNetworkAttach",
        (Nothing,      false, Van,          Whole,   _,       Some(false)) => "VANNotAllowed",
        (Nothing,      false, Van,          Whole,   _,       _)           => "van usual default infra/default-site",
        (Nothing,      false, Van,          _,       _,       _)           => "MultiTenantSiteNotFound",
        (Nothing,      false, VanAndAttach, _,       Missing, _)           => "NetworkAttachNotFound",
        (Nothing,      false, VanAndAttach, _,       Whole,   Some(false)) => "VANNotAllowed",
        (Nothing,      false, VanAndAttach, _,       Whole,   _)           => "van usual named infra/named-site",
        (Nothing,      false, VanAndAttach, _,       _,       _)           => "MultiTenantSiteNotFound",
    }
}

impl Says {
    fn spec(self, van: &str) -> Option<Value> {
        match self {
            Self::Nothing => None,
            Self::Nonsense => Some(json!({"name": van, "network": "named"})),
            Self::Van => Some(json!({"name": van})),
            Self::VanAndAttach => Some(json!({"name": van, "networkAttach": "named"})),
        }
    }
}

impl Attach {
    fn objects(self, name: &str) -> Vec<Object> {
        let site = format!("{name}-site");
        match self {
            Self::Missing => vec![shared_site(&site)],
            Self::Malformed => vec![attach(name, ""), shared_site(&site)],
            Self::Dangling => vec![attach(name, &site)],
            Self::Whole => vec![attach(name, &site), shared_site(&site)],
        }
    }
}

fn actual(case: Case) -> String {
    let mut objects =
        [case.default_attach.objects("default"), case.named_attach.objects("named")].concat();
    objects.extend(case.site.then(|| site("west", None)));
    objects.extend(case.van_object.spec("usual").map(|spec| read("VAN", "default", spec)));
    objects.extend(case.ignored_van_object.then(|| Van::new(meta("other"), van("other")).into()));
    let mut topology = topology(&objects);
    if let Some(allowed) = case.policy {
        topology = topology.with_policy(move |_| allowed);
    }
    let mut spec = match case.kind {
        Kind::MultiKeyListener => json!({"strategy": {"priority": {"routingKeys": ["db"]}}}),
        _ => json!({"routingKey": "db"}),
    };
    if let Some(van) = case.endpoint.spec("own") {
        spec["van"] = van;
    }
    result(&topology, &read(case.kind.as_str(), "db", spec))
}

#[test]
fn every_combination_gives_the_result_in_the_table() {
    const SAYS: [Says; 4] = [Says::Nothing, Says::Nonsense, Says::Van, Says::VanAndAttach];
    const ATTACH: [Attach; 4] =
        [Attach::Missing, Attach::Malformed, Attach::Dangling, Attach::Whole];
    let kinds: Vec<_> = Kind::ALL.iter().copied().filter(|kind| kind.is_endpoint()).collect();

    let mut seen = BTreeSet::new();
    for number in 0.. {
        // Each choice is one digit of the number.
        let mut rest = number;
        let mut digit = |base| {
            let digit = rest % base;
            rest /= base;
            digit
        };
        let case = Case {
            kind: kinds[digit(kinds.len())],
            endpoint: SAYS[digit(4)],
            site: digit(2) == 1,
            van_object: SAYS[digit(4)],
            ignored_van_object: digit(2) == 1,
            default_attach: ATTACH[digit(4)],
            named_attach: ATTACH[digit(4)],
            policy: [None, Some(true), Some(false)][digit(3)],
        };
        if rest > 0 {
            assert_eq!((number, seen.len()), (12_288, 11));
            break;
        }
        assert_eq!(actual(case), expected(case), "{case:?}");
        seen.insert(expected(case));
    }
}

use kcp_core::ConditionStatus;
use kcp_van::*;
use serde_json::json;

use crate::support::*;

fn report(objects: &[Object], endpoint: &Endpoint) -> Report {
    Report::of(topology(objects).select(&ROOT, endpoint).outcome())
}

#[test]
fn a_status_has_skuppers_form() {
    let mut endpoint = listener("db").with_van(van("eng"));
    endpoint.metadata_mut().generation = Some(3);
    assert!(endpoint.set_configured(&report(&network(), &endpoint), at(60)));
    let message =
        r#"On VAN "eng" (NetworkAttach "default", MultiTenantSite "infra/edge") as "eng/db""#;
    let condition = json!({
        "type": "Configured", "status": "True", "reason": "Ready", "message": message,
        "observedGeneration": 3, "lastTransitionTime": "1970-01-01T00:01:00Z",
    });
    let mut ready = condition.clone();
    ready["type"] = "Ready".into();
    let status = json!({"status": "Ready", "message": message, "conditions": [condition, ready]});
    assert_eq!(json!(endpoint)["status"], status);
}

#[test]
fn errors_and_pending_are_not_configured() {
    for (report, word, start) in [
        (report(&[], &listener("db")), "Error", "NoAvailableVAN: set spec.van"),
        (Report::new(StatusType::Pending, ""), "Pending", "Pending"),
    ] {
        let mut endpoint = listener("db");
        endpoint.set_configured(&report, at(0));
        let status = endpoint.status().unwrap();
        let condition = status.configured().unwrap();
        assert_eq!((status.status.unwrap().as_str(), &*condition.reason), (word, word));
        assert_eq!(condition.status, ConditionStatus::False);
        assert!(condition.message.starts_with(start) && condition.message == status.message);
    }
}

#[test]
fn the_transition_time_moves_only_when_the_condition_turns() {
    let mut endpoint = listener("db");
    let (west, east) = ([site("west", None)], [site("east", None)]);
    let steps =
        [(1, &west[..], true, 1), (2, &west, false, 1), (3, &east, true, 1), (4, &[], true, 4)];
    for (now, objects, changed, since) in steps {
        assert_eq!(endpoint.set_configured(&report(objects, &endpoint), at(now)), changed);
        let time = endpoint.status().unwrap().configured().unwrap().last_transition_time;
        assert_eq!(time, Some(at(since).into()));
    }
}

#[test]
fn other_conditions_and_fields_stay_exactly_as_they_are() {
    let matched = json!({"type": "Matched", "status": "False", "reason": "Pending", "message": ""});
    let odd = json!({"type": "Odd", "status": "Maybe", "lastTransitionTime": "soon"});
    let ours = json!({"type": "Configured", "status": "Unknown"});
    let conditions = json!([matched, ours, odd, ours]);
    let mut endpoint = with_status(
        listener("db"),
        json!({"conditions": conditions, "hasMatchingConnector": true}),
    );
    assert!(endpoint.set_configured(&report(&[], &endpoint), at(0)));

    let status = &json!(endpoint)["status"];
    let [first, second, third, _ready] = &status["conditions"].as_array().unwrap()[..] else {
        panic!("{status}")
    };
    assert_eq!((first, &second["reason"], third), (&matched, &json!("Error"), &odd));
    assert_eq!(status["hasMatchingConnector"], true);
}

#[test]
fn a_status_of_any_shape_is_mended_once() {
    let unreadable = json!({"conditions": [{"type": "Configured", "status": 1}]});
    for status in [json!(null), json!("x"), json!([1]), json!({"conditions": 1}), unreadable] {
        let mut endpoint = with_status(listener("db"), status);
        let report = report(&[], &endpoint);
        assert!(endpoint.set_configured(&report, at(0)));
        assert!(!endpoint.set_configured(&report, at(1)));
        assert_eq!(endpoint.status().unwrap().status, Some(StatusType::Error));
    }
}

#[test]
fn a_van_objects_status_says_whether_it_counts() {
    for (name, spec, status, words) in [
        ("default", json!({"name": "eng"}), StatusType::Ready, r#"VAN "eng" is the default"#),
        ("eng", json!({"name": "eng"}), StatusType::Error, "ignored"),
        (
            "default",
            json!({"name": "a", "network": "b"}),
            StatusType::Error,
            "InvalidVAN: spec: has",
        ),
    ] {
        let report = Report::of_van(&read("VAN", name, spec));
        assert_eq!(report.status(), status);
        assert!(report.message().contains(words), "{report:?}");
    }
}

#[test]
fn a_message_is_plain_text_that_fits_a_condition_whatever_the_tenant_wrote() {
    let wild = "\u{1b}\n\u{10ffff}".repeat(2_000);
    let keys: Vec<_> = (0..RoutingKeys::MAX).map(|number| format!("{wild}{number}")).collect();
    let objects = [site(&wild, None), attach(&wild, &wild), shared_site(&wild)];
    let many = multi_key("priority", json!(keys));
    for endpoint in [
        many.clone(),
        many.with_van(van("eng").with_network_attach(&wild)),
        listener("db").with_van(van("eng").with_network_attach(&keys[0])),
        listener("db").with_spec_field("van", json!({"name": wild})),
        listener("db").with_spec_field("van", json!({&wild: 1})),
        listener("db").with_spec_field("van", wild.as_str()),
        multi_key("priority", json!([wild, wild])),
    ] {
        let report = report(&objects, &endpoint);
        assert!(report.message().len() <= 32_768, "{}", report.message().len());
        assert!(!report.message().contains(char::is_control));
    }
}

#[test]
fn a_status_word_that_is_not_known_hides_nothing_else() {
    let endpoint = with_status(listener("db"), json!({"status": "Draining", "message": "soon"}));
    let status = endpoint.status().unwrap();
    assert_eq!((status.status, &*status.message), (None, "soon"));
}

//! The home schemes are stored formats, so every answer here is fixed for good.

use kcp_core::WorkspacePath;
use kcp_core::home::{HomeFormat, HomeScheme, PathClass};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::common::{cases, path};

const FORMATS: [HomeFormat; 3] = [HomeFormat::Base32, HomeFormat::Buckets, HomeFormat::Hashed];

fn shaped(format: HomeFormat, levels: usize, size: usize) -> HomeScheme {
    HomeScheme::new(format).with_bucket_levels(levels).unwrap().with_bucket_size(size).unwrap()
}

fn check_vectors(format: HomeFormat, lines: &str) {
    for case in cases(lines) {
        let number = |field: &str| case[field].as_u64().unwrap_or(2) as usize;
        let scheme = shaped(format, number("levels"), number("size"))
            .with_prefix(path(case["prefix"].as_str().unwrap_or("root:users")))
            .unwrap();
        let home = scheme.home_of(case["user"].as_str().unwrap()).ok();
        assert_eq!(home.as_ref().map(WorkspacePath::as_str), case["home"].as_str(), "{case}");
        assert!(home.is_none_or(|home| scheme.classify(&home) == PathClass::Home), "{case}");
    }
}

#[test]
fn base32_agrees_with_a_separate_implementation() {
    check_vectors(HomeFormat::Base32, include_str!("../vectors/homes_base32.jsonl"));
}

#[test]
fn buckets_agrees_with_old_kcp() {
    check_vectors(HomeFormat::Buckets, include_str!("../vectors/homes_buckets.jsonl"));
}

#[test]
fn hashed_agrees_with_todays_kcp() {
    check_vectors(HomeFormat::Hashed, include_str!("../vectors/homes_hashed.jsonl"));
}

#[test]
fn names_that_share_a_home_under_buckets_do_not_under_base32() {
    for case in cases(include_str!("../vectors/homes_buckets_collisions.jsonl")) {
        let homes = |format| {
            [0, 1].map(|i| HomeScheme::new(format).home_of(case["users"][i].as_str().unwrap()))
        };
        let shared = Ok(path(case["home"].as_str().unwrap()));
        assert_eq!(homes(HomeFormat::Buckets), [shared.clone(), shared]);
        let [first, second] = homes(HomeFormat::Base32);
        assert_ne!(first.unwrap(), second.unwrap());
    }
}

#[test]
fn a_name_that_buckets_cannot_place_is_a_clear_error_there_and_valid_under_base32() {
    let buckets = HomeScheme::new(HomeFormat::Buckets);
    assert!(buckets.home_of(&"a".repeat(63)).is_ok());
    let long = "a".repeat(64);
    for (user, cause) in [
        ("123", "no letter"),
        ("TESTER", "no letter"),
        ("测试用户", "no letter"),
        (&long, "the limit is 63"),
    ] {
        let error = buckets.home_of(user).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("base32"), "{error}");
        assert!(HomeScheme::default().home_of(user).is_ok());
    }
}

#[test]
fn an_empty_name_has_no_home() {
    for format in FORMATS {
        let error = HomeScheme::new(format).home_of("").unwrap_err();
        assert_eq!(error.to_string(), "the user name is empty");
    }
}

#[test]
fn buckets_have_one_to_five_levels_of_one_to_four_characters() {
    let levels =
        [0, 1, 5, 6].map(|levels| HomeScheme::default().with_bucket_levels(levels).is_ok());
    let sizes = [0, 1, 4, 5].map(|size| HomeScheme::default().with_bucket_size(size).is_ok());
    assert_eq!([levels, sizes], [[false, true, true, false]; 2]);
    let error = HomeScheme::default().with_bucket_size(5).unwrap_err();
    assert_eq!(error.to_string(), "the bucket size is 5; it must be from 1 to 4");
}

#[test]
fn a_prefix_must_be_one_whose_children_are_walked() {
    for prefix in ["system", "system:homes", "user", "user:homes"] {
        assert!(HomeScheme::default().with_prefix(path(prefix)).is_err(), "{prefix}");
    }
    for prefix in ["users", "systems", "root:system", "root:user"] {
        assert!(HomeScheme::default().with_prefix(path(prefix)).is_ok(), "{prefix}");
    }
}

#[test]
fn a_prefix_must_leave_room_for_the_longest_home() {
    let longest = "a:".repeat(2003) + "a";
    let scheme = shaped(HomeFormat::Buckets, 5, 4).with_prefix(path(&longest)).unwrap();
    assert_eq!(scheme.home_of(&"a".repeat(63)).unwrap().as_str().len(), WorkspacePath::MAX_LEN);
    let error = scheme.with_prefix(path(&(longest + "a"))).unwrap_err();
    assert!(error.to_string().ends_with("is 4008 bytes long; the limit is 4007"), "{error}");
}

#[test]
fn a_format_reads_as_it_prints() {
    for format in FORMATS {
        assert_eq!(format.to_string().parse(), Ok(format));
    }
    let error = "sha".parse::<HomeFormat>().unwrap_err();
    assert_eq!(error.to_string(), r#"the home scheme "sha" is not base32, buckets or hashed"#);
}

#[test]
fn a_path_is_classified_by_whole_segments() {
    use PathClass::{BelowHome, Bucket, Home, Outside};
    let (tree, hashed) = (HomeScheme::default(), HomeScheme::new(HomeFormat::Hashed));
    for (scheme, text, class, home, buckets) in [
        (&tree, "root", Outside, None, 0),
        (&tree, "root:users", Outside, None, 0),
        (&tree, "root:usersx:aa:bb:c", Outside, None, 0),
        (&tree, "user:alice", Outside, None, 0),
        (&tree, "root:users:aa", Bucket, None, 0),
        (&tree, "root:users:aa:bb", Bucket, None, 1),
        (&tree, "root:users:aa:bb:c", Home, Some("root:users:aa:bb:c"), 2),
        (&tree, "root:users:aa:bb:c:d:e", BelowHome, Some("root:users:aa:bb:c"), 2),
        (&hashed, "root:users:aa:bb:c", Outside, None, 0),
        (&hashed, "user", Outside, None, 0),
        (&hashed, "system:admin", Outside, None, 0),
        (&hashed, "zzzzzzzzzzzzz", Outside, None, 0),
        (&hashed, "0kvdk2spgmbix", Outside, None, 0),
        (&hashed, "kvdk2spgmbix", Home, Some("kvdk2spgmbix"), 0),
        (&hashed, "kvdk2spgmbix:a", BelowHome, Some("kvdk2spgmbix"), 0),
        (&hashed, "user:kcp-admin", Home, Some("kvdk2spgmbix"), 0),
        (&hashed, "user:kcp-admin:a:b", BelowHome, Some("kvdk2spgmbix"), 0),
    ] {
        let at = path(text);
        let found = (scheme.classify(&at), scheme.home_containing(&at));
        assert_eq!(found, (class, home.map(path)), "{text}");
        assert_eq!(scheme.buckets_above(&at).len(), buckets, "{text}");
    }
    let above = tree.buckets_above(&path("root:users:aa:bb:c"));
    assert_eq!(above, ["root:users:aa", "root:users:aa:bb"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn base32_gives_every_name_a_home_of_its_own(
        user in "(?s).{1,80}|[aB1 .-]{1,80}", levels in 1..=5usize, size in 1..=4usize,
    ) {
        let scheme = shaped(HomeFormat::Base32, levels, size);
        let home = scheme.home_of(&user).unwrap();
        prop_assert_eq!(scheme.classify(&home), PathClass::Home);
        prop_assert_eq!(scheme.buckets_above(&home).len(), levels);
        prop_assert!(!home.base().contains("--"));
        prop_assert_ne!(scheme.home_of(&(user + "-")).unwrap(), home);
    }
}

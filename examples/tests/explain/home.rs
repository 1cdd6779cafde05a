//! `explain home`, run as a program.

use kcp_examples::testing::{Output, explain};

fn home(args: &[&str]) -> Output {
    explain(&[&["-o", "json", "home"], args].concat(), "")
}

#[test]
fn each_scheme_and_setting_gives_its_home() {
    for (args, expected) in [
        (&["alice"][..], "root:users:fp:ma:alice-7j3dvetjoi6i3oh2"),
        (
            &["--prefix", "h", "--levels", "1", "--size", "4", "alice"],
            "h:fpma:alice-7j3dvetjoi6i3oh2",
        ),
        (&["--scheme", "buckets", "z"], "root:users:hg:ht:z"),
        (&["--scheme", "hashed", "--", "kcp-admin"], "kvdk2spgmbix"),
    ] {
        assert_eq!(home(args).json()["home"], expected);
    }
    assert_eq!(home(&["--", "--size"]).json()["user"], "--size");
}

#[test]
fn bad_input_exits_1_with_its_cause() {
    for (args, cause) in [
        (&[""][..], "the user name is empty"),
        (&["--scheme", "buckets", "123"], "no letter from a to z"),
        (&["--scheme", "md5", "alice"], "is not base32, buckets or hashed"),
        (&["--levels", "6", "alice"], "from 1 to 5"),
        (&["--size", "0", "alice"], "from 1 to 4"),
        (&["--size", "-1", "alice"], "invalid value '-1'"),
        (&["--prefix", "Root", "alice"], "invalid workspace path"),
        (&["--prefix", "system:homes", "alice"], "has no children"),
    ] {
        home(args).fails(cause);
    }
}

#[test]
fn the_text_is_what_the_manual_shows_and_a_name_cannot_drive_the_terminal() {
    let text = explain(&["home", "alice"], "").success();
    assert!(
        text.lines().count() > 3 && include_str!("../../../docs/homes.md").contains(&text),
        "{text}"
    );
    assert!(!explain(&["home", "a\u{1b}[2J"], "").success().contains('\u{1b}'));
}

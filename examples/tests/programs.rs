//! What every example program has in common, and the two that are too small for tests of their own.

use std::io::{Read, Write};
use std::net::TcpStream;

use kcp_examples::testing::{Process, example, run};

#[test]
fn every_program_has_help_and_every_server_defaults_to_loopback() {
    for (program, default) in [
        ("apiserver", "127.0.0.1:6443]"),
        ("explain", ""),
        ("gateway", "127.0.0.1:7443]"),
        ("isolation", ""),
        ("minimal", "127.0.0.1:8080]"),
        ("planted-bug", ""),
        ("soak", ""),
        ("van-controller", ""),
        ("ws", ""),
    ] {
        let help = run(example(program).arg("--help"), "").success();
        assert!(help.contains(&format!("Usage: {program}")) && help.contains(default), "{help}");
    }
}

#[test]
fn minimal_serves_each_user_in_their_own_workspace_only() {
    let server = Process::spawn(example("minimal").args(["--listen", "127.0.0.1:0"]));
    let ready = server.wait_for("ready: http://");
    let get = |header: &str| {
        let mut stream = TcpStream::connect(ready.trim_start_matches("ready: http://")).unwrap();
        write!(stream, "GET /clusters/root:alice/hello HTTP/1.0\r\n{header}\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    assert!(get("Authorization: Bearer alice\r\n").ends_with("\r\n\r\nhello from root:alice\n"));
    assert!(get("Authorization: Bearer bob\r\n").starts_with("HTTP/1.0 403 "));
    assert!(get("").starts_with("HTTP/1.0 401 "));
}

#[test]
fn the_manual_shows_what_planted_bug_prints() {
    let report = run(&mut example("planted-bug"), "").success();
    assert!(report.contains("law broken: same-request"), "{report}");
    assert!(include_str!("../../docs/testing.md").contains(&report), "{report}");
}

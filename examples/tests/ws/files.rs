//! What `ws use` does to the kubeconfig, and whom it gives the token.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::response::{IntoResponse, Redirect};
use kcp_examples::testing::{MockServer, Process, eventually, example, run};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::ws::{refused, server_of, ws};

/// Two servers, whose CAs are both in `ca.crt`. `home` redirects `root:away` to `other`; all else exists.
struct World {
    home: MockServer,
    other: MockServer,
    tokens_at_other: Arc<Mutex<Vec<String>>>,
    dir: TempDir,
    _runtime: Runtime,
}

impl World {
    fn new() -> Self {
        let (runtime, dir) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let serve = |router| runtime.block_on(MockServer::start(router)).unwrap();
        let tokens_at_other = Arc::<Mutex<Vec<String>>>::default();
        let tokens = tokens_at_other.clone();
        let other = serve(axum::Router::new().fallback(async move |headers: http::HeaderMap| {
            tokens.lock().unwrap().push(headers["authorization"].to_str().unwrap().to_owned());
        }));
        let location = format!("{}/api", other.at("there").url());
        let home =
            serve(axum::Router::new().fallback(async move |uri: http::Uri| match uri.path() {
                "/clusters/root:away/api" => Redirect::permanent(&location).into_response(),
                _ => ().into_response(),
            }));
        let pems = [&home, &other].map(|server| fs::read(server.file("ca.crt")).unwrap());
        fs::write(dir.path().join("ca.crt"), pems.concat()).unwrap();
        Self { home, other, tokens_at_other, dir, _runtime: runtime }
    }

    /// The template with `@` as the URL of a workspace, and `$` as that of `root`.
    fn fill(&self, template: &str, path: &str) -> String {
        template.replace('@', self.home.at(path).url()).replace('$', self.home.at("root").url())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    fn kubeconfig(&self) -> PathBuf {
        self.write("config", self.fill(YAML, "root"))
    }
}

const YAML: &str = "\
# Café: $
current-context: me
clusters:
- name: twin
  cluster: {server: &first $}
- cluster:
    certificate-authority: ca.crt   # relative
    server: @   # ours
  name: mine

contexts: [{name: me, context: {cluster: mine, user: me}}]
users: [{name: me, user: {token: s3cret}}]
x-unknown: kept";

const JSON: &str = r#"{"current-context":"me","users":[{"name":"me","user":{"token":"s3cret"}}],
	"contexts":[{"name":"me","context":{"cluster":"mine","user":"me"}}],
	"clusters":[{"name":"mine","cluster":{"certificate-authority":"ca.crt","server":"@"}}]}"#;

#[test]
fn only_the_one_url_changes_however_the_file_is_written() {
    let world = World::new();
    let utf8: fn(&str) -> Vec<u8> = |text| text.into();
    let utf16: fn(&str) -> Vec<u8> =
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    for (template, encode) in [
        (YAML.to_owned(), utf8),
        (YAML.replace('@', "'@'"), utf8),
        (YAML.replace('@', "\"@\""), utf8),
        (YAML.replace("@   # ours", ">-\n      @"), utf8),
        (format!("---\n---\n{YAML}\n...\n"), utf8),
        (JSON.to_owned(), utf8),
        (windows.clone(), utf8),
        (windows, utf16),
    ] {
        let file = world.write("config", encode(&world.fill(&template, "root")));
        ws(&file, &["use", "a"]).success();
        assert_eq!(fs::read(file).unwrap(), encode(&world.fill(&template, "root:a")), "{template}");
    }
}

#[test]
fn an_alias_is_replaced_but_an_anchor_that_others_use_is_not() {
    let world = World::new();
    let file = world.write("config", world.fill(&YAML.replace('@', "*first"), "root"));
    ws(&file, &["use", "a"]).success();
    let expected = world.fill(&YAML.replace('@', "\"@\""), "root:a");
    assert_eq!(fs::read_to_string(file).unwrap(), expected);

    let shared = YAML.replace('@', "&ours @").replace("kept", "*ours");
    let file = world.write("config", world.fill(&shared, "root"));
    assert!(refused(&file, &["use", "a"]).contains("YAML anchor"));
}

#[test]
fn the_file_is_swapped_whole_and_keeps_its_mode_and_its_link() {
    let world = World::new();
    let (file, link) = (world.kubeconfig(), world.dir.path().join("link"));
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("config", &link).unwrap();
    let before = file.metadata().unwrap();

    ws(&link, &["use", "a"]).success();
    let after = file.metadata().unwrap();
    assert!(link.is_symlink() && server_of(&file, "mine").ends_with("/root:a"));
    assert_eq!(after.mode(), before.mode());
    assert_ne!(after.ino(), before.ino(), "written in place, where a reader could see half of it");

    let names = fs::read_dir(world.dir.path()).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.collect();
    names.sort();
    assert_eq!(names, ["ca.crt", "config", "link", "link.ws"]);
}

#[test]
fn kubectls_lock_is_honoured() {
    let world = World::new();
    let lock = world.write("config.lock", "");
    assert!(refused(&world.kubeconfig(), &["use", "a"]).contains("config.lock"));
    assert!(lock.exists());
}

/// The kubeconfig is a pipe, so that `ws` waits for it while it holds the lock.
#[test]
fn an_interruption_leaves_no_lock_and_no_copy() {
    for signal in ["INT", "TERM", "HUP"] {
        let world = World::new();
        let pipe = world.dir.path().join("config");
        run(std::process::Command::new("mkfifo").arg(&pipe), "").success();
        let ws = Process::spawn(example("ws").arg("--kubeconfig").arg(&pipe).args(["use", "a"]));
        fs::write(&pipe, world.fill(YAML, "root")).unwrap();
        eventually("the lock", || world.dir.path().join("config.lock").exists().then_some(()));
        let holding = fs::File::options().write(true).open(&pipe).unwrap();
        ws.signal(signal);
        drop(holding);
        ws.wait().failure();
        assert_eq!(fs::read_dir(&world.dir).unwrap().count(), 2, "only ca.crt and config");
    }
}

#[test]
fn of_several_files_the_first_that_defines_the_cluster_changes() {
    let world = World::new();
    let (first, later) = (world.kubeconfig(), world.write("later", world.fill(JSON, "root")));
    let files = [&world.dir.path().join("gone"), &world.write("empty", ""), &first, &later];
    let list = std::env::join_paths(files).unwrap();
    run(example("ws").env("KUBECONFIG", list).args(["use", "a"]), "").success();
    assert!(server_of(&first, "mine").ends_with("/root:a"));
    assert!(server_of(&later, "mine").ends_with("/root"));
}

#[test]
fn a_broken_kubeconfig_is_refused_without_showing_its_token() {
    let world = World::new();
    for (from, to, cause) in [
        ("s3cret}}]", "s3cret}]", "line 12"),
        ("current-context: me", "", "no current context"),
        ("current-context: me", "current-context: you", "no context \"you\""),
        ("name: mine", "name: yours", "no cluster \"mine\""),
        ("@", "https://me:s3cret%40127.0.0.1", "has user info"),
    ] {
        let text = world.fill(&YAML.replace(from, to), "root").replace("%40", "@");
        let message = refused(&world.write("config", text), &["use", "a"]);
        assert!(message.contains(cause) && !message.contains("s3cret"), "{message}");
    }
}

#[test]
fn the_token_follows_a_redirect_only_to_a_host_that_was_allowed() {
    let world = World::new();
    let (file, host) = (world.kubeconfig(), world.other.address());
    assert!(refused(&file, &["use", "away"]).contains(&format!("--allow-target {host}")));
    assert!(world.tokens_at_other.lock().unwrap().is_empty());

    ws(&file, &["--allow-target", host, "use", "away"]).success();
    assert_eq!(*world.tokens_at_other.lock().unwrap(), ["Bearer s3cret"]);
    assert_eq!(server_of(&file, "mine"), world.other.at("there").url());

    ws(&file, &["use", "-"]).success();
    assert_eq!(server_of(&file, "mine"), world.fill("@", "root"));
}

#[test]
fn the_last_workspace_is_forgotten_once_the_kubeconfig_names_another_server() {
    let world = World::new();
    ws(&world.kubeconfig(), &["use", "a"]).success();
    let file = world.write("config", world.fill(&YAML.replace('@', world.other.url()), "root"));
    assert!(refused(&file, &["use", "-"]).contains("no previous workspace"));
}

//! The reader behind `-f`.

use std::fs;

use kcp_core::workspace::Workspace;
use kcp_formats::manifest::{self, MAX_DEPTH, MAX_FILE_BYTES, Object};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const YAML: &str = "apiVersion: v1\nkind: Note\nmetadata:\n  name: a\ntext: |\n  é\n  😀\n";

fn note(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Note", "metadata": {"name": name}, "text": "é\n😀\n"})
}

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    manifest::parse("f", bytes.as_ref()).unwrap().into_iter().map(Object::into_value).collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    manifest::parse("f", bytes.as_ref()).unwrap_err().to_string()
}

fn workspace(rest: &str) -> Object {
    let text = format!("apiVersion: tenancy.kcp.io/v1alpha1\nkind: Workspace\n{rest}");
    manifest::parse("f", text.as_bytes()).unwrap().remove(0)
}

#[test]
fn every_way_to_hold_two_objects_reads_alike() {
    let (a, b, yaml_b) = (note("a"), note("b"), YAML.replace("name: a", "name: b"));
    let bare = |name| json!({"metadata": {"name": name}, "text": "é\n😀\n"});
    let list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items});
    for text in [
        format!("{YAML}---\n{yaml_b}"),
        format!("# one\n---\n---\n{YAML}...\n--- # two\n{yaml_b}---\n# none\n---\nnull\n---\n{{}}"),
        format!("%YAML 1.1\n---\n{YAML}---\n{b}"),
        format!("\u{feff}{YAML}---\n\u{feff}{yaml_b}"),
        format!("{a}{b}"),
        format!("\n{a:#}\n\n{b:#}\n").replace("  ", "\t"),
        format!("{a}\n{b}").replace('😀', r"\ud83d\ude00"),
        format!("{a}\n---\n{b}"),
        format!("# a comment\n{a}\n---\n{b}"),
        format!("[{a}, {b}]"),
        list(json!([a, b])).to_string(),
        list(json!([list(json!([a])), list(Value::Null), b])).to_string(),
        json!({"apiVersion": "v1", "kind": "NoteList", "items": [bare("a"), bare("b")]})
            .to_string(),
        format!("kind: List\nitems:\n- &a {a}\n- <<: *a\n  metadata: {{name: b}}\n"),
    ] {
        assert_eq!(values(&text), [a.clone(), b.clone()], "{text}");
    }
}

#[test]
fn every_encoding_and_line_ending_reads_alike() {
    for text in [YAML.to_owned(), format!("{:#}", note("a"))] {
        for text in [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text] {
            let utf16 =
                |unit: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(unit));
            assert_eq!(values(&text), [note("a")], "{text}");
            for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                match text.starts_with('\u{feff}') {
                    true => assert_eq!(values(&bytes), [note("a")], "{bytes:?}"),
                    false => assert!(refusal(&bytes).contains("with a byte-order mark")),
                }
            }
        }
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let text = format!("{YAML}x: [0644, yes, Off, 2024-01-02, 0.0.0.0, '1', ~]\n80: p");
    let object = &values(text)[0];
    assert_eq!(object["x"], json!([420, true, false, "2024-01-02", "0.0.0.0", "1", null]));
    assert_eq!(object["80"], "p");
}

#[test]
fn a_kind_that_only_ends_in_list_is_an_object() {
    let object = json!({"apiVersion": "example.com/v1", "kind": "AllowList", "spec": {}});
    assert_eq!(values(object.to_string()), [object]);
}

#[test]
fn a_file_without_objects_holds_none() {
    for text in ["", "\u{feff}", "\n# nothing\n", "---\n---\n", "kind: List\nitems: []"] {
        assert!(values(text).is_empty(), "{text}");
    }
}

#[test]
fn a_broken_file_is_refused_with_its_cause() {
    for (bytes, cause) in [
        (format!("{YAML}{YAML}").as_bytes(), "duplicate"),
        (br#"{"kind": "A", "kind": "B"}"#, r#"duplicate key "kind" at line 1"#),
        (br#"{"kind": "A", "#, "neither JSON (EOF"),
        (b"kind: A\n\tb: c", "found a tab"),
        (b"kind: A\nhash: 12e45678", "line 2: this reads as a number"),
        (b"kind: A\nb: *c", "line 2"),
        (b"kind: A\nb: caf\xe9", "line 2 is not text: save the file as UTF-8"),
        (b"kind: A\n\0---\nkind: B", "line 2 is not text"),
        (b"\xff\xfek\0i", "is not text"),
        (b"\xff\xfe\0\0k\0\0\0", "line 1 is not text"),
        (b"hello", "expected an object with apiVersion and kind, found text"),
        (b"apiVersion: v1\nmetadata: {name: a}", r#"object "a": kind: is missing"#),
        (format!("{YAML}---\nkind: A").as_bytes(), "A (number 2 in the file): apiVersion: is"),
        (b"kind: List\nitems: {a: b}", "items: expected a list, found a map"),
        (b"kind: List\nItems: []", "items: is missing"),
    ] {
        let refusal = refusal(bytes);
        assert!(refusal.starts_with("f: ") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_slip_that_would_lose_an_object_or_a_field_is_named() {
    let typed = |api_version, kind| format!("apiVersion: {api_version}\nkind: '{kind}'");
    let json = format!("{:#}", note("a"));
    for (text, cause) in [
        (typed("core.kcp.io/v1", "SHARD"), r#"kind: "SHARD" must be "Shard""#),
        (typed("skupper.io/v2alpha1", "Van"), r#"must be "VAN""#),
        (typed("skupper.io/v2alpha1", "Site") + "\nmetadata: {namespace: A}", "metadata.namespace"),
        (typed("v1", "list"), r#"must be "List""#),
        (typed("v1", "Note."), "not a word of ASCII"),
        (typed("v1", " Note "), "not a word of ASCII"),
        (typed("v1", "Ｎote"), "not a word of ASCII"),
        (typed("core.kcp.io", "Shard"), "not GROUP/VERSION"),
        (typed("Core.kcp.io/v1", "Shard"), "not GROUP/VERSION"),
        (format!("```yaml\n{YAML}```"), "line 1 is a Markdown fence"),
        (YAML.replace("kind: ", "kind:\u{a0}"), "line 2 holds a no-break space"),
        (YAML.replace("  name", "\u{a0}\u{a0}name"), "starts with a no-break space"),
        (format!("// exported\n{json}"), "line 1 is a comment"),
        (json.replace("\"name\"", "// whose\n\"name\""), "comment"),
        (json.replace("\"name\"", "/* whose */ \"name\""), "comment"),
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(values(typed("other.io/v1", "shard")).len(), 1);
}

#[test]
fn a_bad_field_is_named_with_its_file_and_object() {
    let error = |rest| workspace(rest).parse_named::<Workspace>().unwrap_err().to_string();
    let wrong = error("metadata: {name: a}\nspec: {mount: {resources: [{resource: 5}]}}");
    assert!(
        wrong.starts_with(r#"f: Workspace "a": spec.mount.resources[0].resource: "#),
        "{wrong}"
    );
    assert!(wrong.ends_with("put it in quotes"), "{wrong}");
    assert_eq!(error("spec:"), "f: Workspace (number 1 in the file): metadata.name: is missing");
}

#[test]
fn an_error_is_short_and_cannot_drive_a_terminal() {
    let text = format!("apiVersion: v1\nkind: A\nspec: {}", "é".repeat(10_000));
    let object = manifest::parse("\u{1b}[2J", text.as_bytes()).unwrap().remove(0);
    let error = object.parse::<Workspace>().unwrap_err().to_string();
    assert!(error.len() < 1200 && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn the_cluster_is_the_annotation_or_else_root() {
    let annotated =
        |value| workspace(&format!("metadata: {{annotations: {{kcp.io/cluster: {value}}}}}"));
    assert_eq!(workspace("metadata:").cluster().unwrap(), "root");
    assert_eq!(annotated("abc").cluster().unwrap(), "abc");
    for bad in ["'root:org'", "5", "''"] {
        let error = annotated(bad).cluster().unwrap_err().to_string();
        assert!(error.contains("metadata.annotations.kcp.io/cluster: "), "{error}");
    }
}

#[test]
fn a_missing_namespace_is_default() {
    for (given, namespace) in [
        ("", "default"),
        ("namespace: ''", "default"),
        ("namespace: ~", "default"),
        ("namespace: x", "x"),
    ] {
        let object = workspace(&format!("metadata: {{name: a, {given}}}"));
        assert_eq!(object.with_default_namespace().namespace(), Some(namespace));
    }
}

#[test]
fn a_folder_gives_its_manifests_by_name() {
    let dir = tempfile::tempdir().unwrap();
    let error = manifest::read(&[dir.path()]).unwrap_err().to_string();
    assert!(error.contains("holds no .json"), "{error}");

    fs::create_dir(dir.path().join("sub.yaml")).unwrap();
    for file in ["c.YML", "b.json", "a.yaml", "README.md", "._a.yaml", "sub.yaml/d.yaml"] {
        fs::write(dir.path().join(file), note(file).to_string()).unwrap();
    }
    let objects = manifest::read(&[dir.path(), &dir.path().join("README.md")]).unwrap();
    let names: Vec<_> = objects.iter().map(Object::name).collect();
    assert_eq!(names, ["a.yaml", "b.json", "c.YML", "README.md"]);

    let error = manifest::read(&[dir.path().join("gone.yaml")]).unwrap_err().to_string();
    assert!(error.contains("gone.yaml: No such file"), "{error}");
}

#[test]
fn nesting_is_read_up_to_the_limit() {
    let brackets = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    let json = |depth| format!(r#"{{"apiVersion": "v1", "kind": "A", "x": {}}}"#, brackets(depth));
    let forms: [&dyn Fn(usize) -> String; 4] = [
        &json,
        &|depth| json(2) + &json(depth),
        &|depth| format!("{YAML}x: {}", brackets(depth)),
        &|depth| format!("{YAML}x:\n{}1", "- ".repeat(depth - 1)),
    ];
    for form in forms {
        let table = |depth| kcp_examples::testing::explain(&["table", "-f", "-"], form(depth));
        assert!(table(MAX_DEPTH).success().starts_with("NAME"));
        for depth in [MAX_DEPTH + 1, 100_000] {
            table(depth).fails("limit of 127 levels");
        }
    }
}

#[test]
fn a_file_is_read_up_to_the_size_limit() {
    // A sparse file: what stops it at the limit is its content, not its size.
    let file = tempfile::NamedTempFile::new().unwrap();
    for (size, cause) in [(MAX_FILE_BYTES, "is not text"), (MAX_FILE_BYTES + 1, "limit of 256 MiB")]
    {
        file.as_file().set_len(0).unwrap();
        fs::write(file.path(), YAML).unwrap();
        file.as_file().set_len(size as u64).unwrap();
        let error = manifest::read(&[file.path()]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(refusal(vec![0; MAX_FILE_BYTES + 1]).contains("limit of 256 MiB"));
}

#[test]
fn aliases_may_be_many_but_cannot_blow_a_file_up() {
    let reused = format!("{YAML}a: &a {{b: c}}\nx:\n{}", "- <<: *a\n".repeat(20_000));
    assert_eq!(values(reused)[0]["x"][19_999], json!({"b": "c"}));

    let mut doubling = format!("{YAML}a0: &a0 [x, x]\n");
    for level in 1..60 {
        doubling += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    let long = format!("{YAML}a: &a {}\nx: [{}]", "x".repeat(100_000), "*a,".repeat(1_000));
    let small = doubling.lines().take(20).collect::<Vec<_>>().join("\n") + "\n---\n";
    assert_eq!(values(&small).len(), 1);
    for text in [doubling, long, small.repeat(50), small.repeat(600)] {
        let refusal = refusal(text);
        assert!(refusal.contains("aliases expand beyond the limit"), "{refusal}");
    }
}

#[test]
fn aliases_expand_up_to_each_limit() {
    let repeated =
        |anchored: &str, times| format!("{YAML}a: &a {anchored}\nx: [{}]", "*a,".repeat(times));
    let (text, events) = ("x".repeat(100_000), format!("[{}]", "x,".repeat(998)));
    for (anchored, fits) in [(&text, 170), (&events, 254)] {
        assert_eq!(values(repeated(anchored, fits))[0]["x"].as_array().unwrap().len(), fits);
        let refusal = refusal(repeated(anchored, fits + 1));
        assert!(refusal.contains("limit of 250000 events and 16 MiB"), "{refusal}");
    }
}

#[test]
fn aliases_that_are_read_alone_are_read_whatever_follows() {
    let aliased = format!("{YAML}a: &a [{}]\nx: [{}]\n", "x,".repeat(998), "*a,".repeat(200));
    assert_eq!(values(aliased + &format!("---\n{YAML}").repeat(10_000)).len(), 10_001);
}

#[test]
fn the_number_of_objects_has_no_limit_of_its_own() {
    assert_eq!(values("{apiVersion: v, kind: &k A}\n---\n".repeat(100_000)).len(), 100_000);
}

#[test]
fn a_long_file_keeps_its_directives_and_its_line_numbers() {
    assert_eq!(values(format!("%YAML 1.1\n---\n{YAML}...\n").repeat(300)), vec![note("a"); 300]);
    let long = format!("---\n{YAML}").repeat(600);
    assert_eq!(values(&long), vec![note("a"); 600]);
    let refusal = refusal(format!("{long}a: *none"));
    assert!(refusal.contains(&format!("line {}", long.lines().count() + 1)), "{refusal}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_file_gives_typed_objects_or_a_one_line_error(
        edits in prop::collection::vec((0..YAML.len(), any::<u8>()), 1..4),
    ) {
        let mut bytes = YAML.as_bytes().to_vec();
        for (at, byte) in edits {
            bytes[at] = byte;
        }
        match manifest::parse("f", &bytes) {
            Ok(objects) => prop_assert!(objects.iter().all(|object| !object.kind().is_empty())),
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}

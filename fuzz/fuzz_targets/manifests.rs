//! The examples' reader for `-f`. The input is a file.
#![no_main]

use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_formats::manifest;
use kcp_fuzz::{anywhere, children};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let objects = read(data);
    // The parser is slow, so each input gets one of the checks that run it again.
    match (data.len() % 2, &objects) {
        (0, Some(objects)) => check_rewritten(objects),
        _ => check_saved_otherwise(data, &objects),
    }
});

fn read(file: &[u8]) -> Option<Vec<Value>> {
    let objects = manifest::parse("file", file).map_err(check_error).ok()?;
    for object in &objects {
        assert!(!object.kind().is_empty() && !object.api_version().is_empty());
        assert!(depth(&object.json().to_value()) <= manifest::MAX_DEPTH);
        let errors = [
            object.cluster().err(),
            object.clone().with_default_namespace().parse_named::<Workspace>().err(),
            object.parse::<LogicalCluster>().err(),
            object.parse::<Shard>().err(),
        ];
        errors.into_iter().flatten().for_each(check_error);
    }
    Some(objects.into_iter().map(manifest::Object::into_value).collect())
}

fn check_error(error: manifest::ManifestError) {
    let message = error.to_string();
    assert!(message.starts_with("file: ") && message.len() < 8192, "{message}");
}

fn depth(value: &Value) -> usize {
    let below = children(value).map(depth).max().unwrap_or(0);
    below + usize::from(value.is_array() || value.is_object())
}

/// What was read reads the same once it is written out, as JSON or as YAML in flow style.
fn check_rewritten(objects: &[Value]) {
    // serde_json may read a fraction one bit off.
    if objects.iter().any(|object| anywhere(object, &Value::is_f64)) {
        return;
    }
    let json: String = objects.iter().map(|object| format!("{object}\n")).collect();
    assert_eq!(read(json.as_bytes()).as_deref(), Some(objects), "{json}");
    // YAML takes fewer characters unescaped than JSON does, and no key that looks like a comment.
    if json.bytes().all(|byte| byte < 0x7f) && !json.contains("\"//") && !json.contains("\"/*") {
        let yaml: String = json.lines().map(|line| format!("---\n{line}\n")).collect();
        assert_eq!(read(yaml.as_bytes()).as_deref(), Some(objects), "{yaml}");
    }
}

/// Neither the encoding nor the line ends change what a file says.
fn check_saved_otherwise(file: &[u8], objects: &Option<Vec<Value>>) {
    let Some(text) = str::from_utf8(file).ok().filter(|text| !text.contains(['\0', '\r'])) else {
        return;
    };
    let marked = format!("\u{feff}{text}");
    let saved: Vec<u8> = match file.len() / 2 % 4 {
        0 => marked.into(),
        1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.replace('\n', "\r\n").into(),
    };
    assert_eq!(&read(&saved), objects);
}

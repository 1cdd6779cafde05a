//! Packed JSON, against serde_json's tree. The input is a document.
#![no_main]

use kcp_core::json::JsonBuf;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // serde_json gives such a key a meaning of its own.
    if String::from_utf8_lossy(data).contains("private") {
        return;
    }
    let (packed, tree) = (JsonBuf::parse(data).ok(), serde_json::from_slice::<Value>(data).ok());
    assert_eq!(packed.as_ref().map(|it| it.to_value()), tree);
    if let Some((packed, tree)) = packed.zip(tree) {
        assert_eq!(packed.to_string(), tree.to_string());
        assert_eq!(packed, JsonBuf::from(tree));
    }
});

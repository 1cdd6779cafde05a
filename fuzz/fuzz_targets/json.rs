//! The bounded JSON reader, against serde_json. The input is a document.
#![no_main]

use kcp_core::json::Reader;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(parsed) = Reader::WHOLE.parse(data)
        && !parsed.too_deep
    {
        assert_eq!(Some(parsed.value), serde_json::from_slice::<Value>(data).ok());
    }
});

//! The four kinds of patch, and `managedFields`. The input is an object on one line, then a patch.
#![no_main]

use kcp_core::{api::Extent, json::JsonBuf};
use kcp_formats::{Patch, Writer, is_unchanged, record_update};

const WRITER: Writer<'_> =
    Writer { manager: "fuzz", subresource: None, has_status: true, time: "2030-01-01T00:00:00Z" };

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut parts = data.splitn(2, |byte| *byte == b'\n');
    let live = parts.next().and_then(|line| JsonBuf::parse(line).ok());
    let (Some(live), Some(body)) = (live.filter(|it| it.is_object()), parts.next()) else { return };
    for type_ in
        ["json-patch+json", "merge-patch+json", "strategic-merge-patch+json", "apply-patch+yaml"]
    {
        let is_apply = type_.starts_with("apply");
        let result = Patch::parse(&format!("application/{type_}"), body, is_apply)
            .and_then(|patch| Ok((patch.apply(&live, &WRITER)?, patch)))
            // As a server does before it goes on.
            .and_then(|both| Extent::of_object(&both.0).check().map(|()| both));
        match result {
            Ok((mut patched, patch)) => {
                if type_.starts_with("merge") {
                    let again = patch.apply(&patched, &WRITER).unwrap();
                    assert!(is_unchanged(&patched, &again), "{patched} became {again}");
                }
                record_update(Some(&live), &mut patched, &WRITER);
            }
            Err(status) => {
                assert!((400..500).contains(&status.code), "{status:?}");
                assert!(status.message.len() < 1 << 16);
            }
        }
    }
});

//! Kubernetes' protobuf. The input is `apiVersion kind`, a line break, and the message.
#![no_main]

use kcp_formats::protobuf;
use kcp_fuzz::check_error;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check([b"k8s\0", data].concat());
    let mut parts = data.splitn(3, |byte| b" \n".contains(byte));
    let (Some(api_version), Some(kind), Some(message)) = (parts.next(), parts.next(), parts.next())
    else {
        return;
    };
    let type_ = [field(1, api_version), field(2, kind)].concat();
    if let Some(object) = check([b"k8s\0".into(), field(1, &type_), field(2, message)].concat()) {
        assert_eq!(object["apiVersion"].as_str().map(str::as_bytes), Some(api_version));
        assert_eq!(object["kind"].as_str().map(str::as_bytes), Some(kind));
    }
});

fn check(body: Vec<u8>) -> Option<kcp_core::json::JsonBuf> {
    match protobuf::decode(&body) {
        Ok(object) => Some(object),
        Err(status) => {
            assert!([400, 413, 415].contains(&status.code), "{status:?}");
            check_error(status.message);
            None
        }
    }
}

/// A length-delimited field.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let (mut field, mut length) = (vec![number << 3 | 2], bytes.len());
    while length > 0x7f {
        field.push(length as u8 | 0x80);
        length >>= 7;
    }
    field.push(length as u8);
    [&field, bytes].concat()
}

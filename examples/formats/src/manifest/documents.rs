//! From bytes to the JSON value of each document.

use kcp_core::json::{JsonBuf, Reader};
use serde::{Deserialize, Deserializer};

use super::{MAX_DEPTH, object::is_nothing, yaml};

/// Of a stream of JSON, no more than the first `most` are read.
pub(super) fn parse(bytes: &[u8], most: usize) -> Result<Vec<JsonBuf>, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A YAML parser would take a zero byte for the end of the file, and lose the rest.
    let fault = if is_malformed { text.find(['\0', '\u{fffd}']) } else { text.find('\0') };
    if let Some(at) = fault {
        let line = text[..at].matches('\n').count() + 1;
        return Err(format!(
            "line {line} is not text: save the file as UTF-8, or as UTF-16 with a byte-order mark"
        ));
    }
    // Files joined with `cat` have a mark at the start of later lines too.
    let text = text.replace("\n\u{feff}", "\n");
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::parse(&text);
    }
    let stream = serde_json::Deserializer::from_str(&text).into_iter();
    let stream = stream.map(|document| document.map(|Unambiguous(value)| value));
    match stream.filter(|it| !it.as_ref().is_ok_and(|it| is_nothing(it))).take(most).collect() {
        Ok(documents) => Ok(documents),
        Err(error) if error.is_data() => Err(error.to_string()),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(format!(
            "line {}: nested deeper than the limit of {MAX_DEPTH} levels",
            error.line()
        )),
        // YAML's flow style starts with a bracket too.
        Err(json) => {
            yaml::parse(&text).map_err(|yaml| format!("neither JSON ({json}) nor YAML ({yaml})"))
        }
    }
}

/// A JSON value in which no object has a key twice, of which the first would be lost.
struct Unambiguous(JsonBuf);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader::new().unique_keys().read(deserializer).map(Self)
    }
}

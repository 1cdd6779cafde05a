//! Changes one `server` in a kubeconfig's text, and not a byte else.

use std::ops::Range;

use anyhow::{Context, bail};
use kcp_core::Quoted;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

#[derive(Deserialize)]
struct Document {
    clusters: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
    cluster: Option<Cluster>,
}

#[derive(Deserialize)]
struct Cluster {
    server: Option<Spanned<String>>,
}

/// The file's bytes with `url` as the server of `cluster`, in the encoding that they had.
pub fn set_server(bytes: &[u8], cluster: &str, url: &str) -> anyhow::Result<Vec<u8>> {
    match bytes {
        [0xff, 0xfe, ..] => in_utf16(bytes, u16::from_le_bytes, u16::to_le_bytes, cluster, url),
        [0xfe, 0xff, ..] => in_utf16(bytes, u16::from_be_bytes, u16::to_be_bytes, cluster, url),
        _ => Ok(in_text(str::from_utf8(bytes)?, cluster, url)?.into()),
    }
}

fn in_utf16(
    bytes: &[u8],
    read: fn([u8; 2]) -> u16,
    write: fn(u16) -> [u8; 2],
    cluster: &str,
    url: &str,
) -> anyhow::Result<Vec<u8>> {
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(read).collect();
    let text = in_text(&String::from_utf16(&units)?, cluster, url)?;
    Ok(text.encode_utf16().flat_map(write).collect())
}

fn in_text(text: &str, cluster: &str, url: &str) -> anyhow::Result<String> {
    let (mark, text) = text.strip_prefix('\u{feff}').map_or(("", text), |text| ("\u{feff}", text));
    let shown = Quoted(cluster);
    let documents: Vec<Document> = parse(text)?;
    let (document, entry, server) = (documents.into_iter().enumerate())
        .find_map(|(document, Document { clusters })| {
            let mut entries = clusters?.into_iter().enumerate();
            let (entry, named) =
                entries.find(|(_, named)| named.name.as_deref() == Some(cluster))?;
            Some((document, entry, named.cluster?.server?))
        })
        .with_context(|| format!("it has no server for cluster {shown}"))?;

    let mut wanted = Value::Array(parse(text)?);
    let field = wanted.pointer_mut(&format!("/{document}/clusters/{entry}/cluster/server"));
    *field.with_context(|| format!("it has no server for cluster {shown}"))? = url.into();

    // An edit counts only if the file then means what it did, but for this one value.
    for (range, replacement) in edits(text, &server, url).unwrap_or_default() {
        let mut edited = text.to_owned();
        edited.replace_range(range, &replacement);
        if parse(&edited).is_ok_and(|documents| wanted == Value::Array(documents)) {
            return Ok(format!("{mark}{edited}"));
        }
    }
    bail!("cluster {shown} shares its server through a YAML anchor; give it a value of its own")
}

/// The URL alone, which keeps its quotes, or else the whole value, which may be an alias.
fn edits(text: &str, server: &Spanned<String>, url: &str) -> Option<Vec<(Range<usize>, String)>> {
    let span = server.referenced.span();
    let start = usize::try_from(span.byte_offset()?).ok()?;
    let whole = start..start + usize::try_from(span.byte_len()?).ok()?;
    let bare = text.get(whole.clone())?.find(&server.value);
    let bare = bare.map(|at| (start + at..start + at + server.value.len(), url.to_owned()));
    Some(bare.into_iter().chain([(whole, Value::from(url).to_string())]).collect())
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> anyhow::Result<Vec<T>> {
    // The lines around a fault may hold a token.
    let options = serde_saphyr::options! { with_snippet: false, emit_comments: false };
    serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| anyhow::anyhow!("{error}"))
}

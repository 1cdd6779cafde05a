//! Cuts a response into its objects as it comes, so that a list is never in memory whole.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Body;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::raw::Metadata;
use crate::{RequestError, client::MAX_OBJECT_BYTES, error::cause};

/// A little longer than a watch is asked to last.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(65);

pub(super) struct Reader<B = kube::client::Body> {
    body: B,
    buffer: BytesMut,
}

impl<B: Body<Data = Bytes, Error: std::error::Error + 'static> + Unpin> Reader<B> {
    pub(super) fn new(body: B) -> Self {
        Self { body, buffer: BytesMut::new() }
    }

    /// Reads more, unless the body has ended.
    async fn fill(&mut self) -> Result<bool, RequestError> {
        if self.buffer.len() > MAX_OBJECT_BYTES {
            let limit = MAX_OBJECT_BYTES >> 20;
            return Err(RequestError::failed(format!("an object is over {limit} MiB")));
        }
        let frame = timeout(MAX_SILENCE, self.body.frame()).await;
        let Some(frame) = frame.map_err(|_| RequestError::failed("the server went silent"))? else {
            return Ok(false);
        };
        let frame = frame.map_err(|error| RequestError::Failed(cause(&error)))?;
        self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
        Ok(true)
    }

    /// The next line of a watch that is not blank.
    pub(super) async fn line(&mut self) -> Result<Option<Bytes>, RequestError> {
        if self.peek().await?.is_none() {
            return Ok(None);
        }
        let mut searched = 0;
        loop {
            let end = memchr::memchr(b'\n', &self.buffer[searched..]).map(|at| searched + at);
            searched = self.buffer.len();
            if end.is_some() || !self.fill().await? {
                return Ok(Some(self.buffer.split_to(end.unwrap_or(searched)).freeze()));
            }
        }
    }

    /// The next byte that is not white space.
    async fn peek(&mut self) -> Result<Option<u8>, RequestError> {
        loop {
            self.buffer.advance(self.buffer.len() - self.buffer.trim_ascii_start().len());
            if !self.buffer.is_empty() || !self.fill().await? {
                return Ok(self.buffer.first().copied());
            }
        }
    }

    async fn skip(&mut self, byte: u8) -> Result<bool, RequestError> {
        let is_next = self.peek().await? == Some(byte);
        self.buffer.advance(is_next.into());
        Ok(is_next)
    }

    async fn expect(&mut self, byte: u8) -> Result<(), RequestError> {
        if self.skip(byte).await? { Ok(()) } else { Err(malformed()) }
    }

    /// The next JSON value inside a map or a list.
    async fn value(&mut self) -> Result<Bytes, RequestError> {
        self.peek().await?;
        loop {
            let mut values = serde_json::Deserializer::from_slice(&self.buffer).into_iter();
            let is_whole = matches!(values.next(), Some(Ok(IgnoredAny)));
            let (end, held) = (values.byte_offset(), self.buffer.len());
            // A number at the buffer's end may go on, and one that is cut may look malformed. So
            // a fault shows only when the body or the limit is reached.
            if is_whole && end < held {
                return Ok(self.buffer.split_to(end).freeze());
            }
            // Doubling keeps the scans of a large object linear.
            let wanted = (2 * held).min(MAX_OBJECT_BYTES).max(held);
            while self.buffer.len() <= wanted && self.fill().await? {}
            if self.buffer.len() == held {
                return Err(malformed());
            }
        }
    }
}

fn malformed() -> RequestError {
    RequestError::failed("the list is cut short, or is not JSON")
}

/// One page of a list.
pub(super) struct Page<B = kube::client::Body> {
    reader: Reader<B>,
    is_in_items: bool,
    /// Whole once [`next`](Self::next) has given `None`.
    pub(super) metadata: Metadata,
}

impl<B: Body<Data = Bytes, Error: std::error::Error + 'static> + Unpin> Page<B> {
    pub(super) async fn open(body: B) -> Result<Self, RequestError> {
        let mut reader = Reader::new(body);
        reader.expect(b'{').await?;
        Ok(Self { reader, is_in_items: false, metadata: Metadata::default() })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, RequestError> {
        let reader = &mut self.reader;
        loop {
            reader.skip(b',').await?;
            if self.is_in_items {
                if !reader.skip(b']').await? {
                    return reader.value().await.map(Some);
                }
                self.is_in_items = false;
            } else if reader.skip(b'}').await? {
                // Only a body that is read to its end leaves its connection for the next page.
                return reader.peek().await?.map_or(Ok(None), |_| Err(malformed()));
            } else {
                let key = reader.value().await?;
                reader.expect(b':').await?;
                self.is_in_items = key == r#""items""# && reader.skip(b'[').await?;
                if !self.is_in_items {
                    let value = reader.value().await?;
                    if key == r#""metadata""# {
                        self.metadata = serde_json::from_slice(&value).map_err(|_| malformed())?;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures_util::stream;
    use http_body_util::StreamBody;
    use hyper::body::Frame;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &[u8], chunk: usize) -> Result<(Vec<Value>, Option<String>), RequestError> {
        let frame = |bytes| Ok::<_, Infallible>(Frame::data(Bytes::copy_from_slice(bytes)));
        let body = StreamBody::new(stream::iter(text.chunks(chunk).map(frame)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let (mut page, mut items) = (Page::open(body).await?, Vec::new());
            while let Some(item) = page.next().await? {
                items.push(serde_json::from_slice(&item).unwrap_or_default());
            }
            Ok((items, page.metadata.resource_version))
        })
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<i32>().prop_map(|number| json!(f64::from(number) / 4.0)),
            any::<Option<bool>>().prop_map(|flag| json!(flag)),
            r#"[\]\[{}",:\\é ]{0,6}"#.prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                inner.prop_map(|inner| json!({"items": [], "metadata": inner})),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_list_reads_alike_however_it_is_chunked_and_never_when_it_is_cut(
            items in prop::collection::vec(value(), 0..5),
            other in value(),
            (chunk, cut, pretty) in (1..40usize, any::<prop::sample::Index>(), any::<bool>()),
        ) {
            let list = json!({"a": other, "items": items, "metadata": {"resourceVersion": "7"}, "z": other});
            let text = if pretty { format!("{list:#}") } else { list.to_string() };
            prop_assert_eq!(read(text.as_bytes(), chunk), Ok((items, Some("7".to_owned()))));
            prop_assert!(read(&text.as_bytes()[..cut.index(text.len())], chunk).is_err());
        }

        #[test]
        fn text_that_does_not_end_as_a_map_is_no_list(text in r#"\{([\]\[{}",:1e \\]|"items"){0,20}[^} ]"#) {
            prop_assume!(!text.trim_ascii_end().ends_with('}'));
            prop_assert!(read(text.as_bytes(), 3).is_err());
        }
    }
}

use std::{fmt, str::FromStr, time::SystemTime};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Quoted;

/// An instant, as Kubernetes writes it: RFC 3339, in UTC.
///
/// One made from a [`SystemTime`] is cut to whole seconds, as a server would store it, so that it
/// compares equal after a round trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(
    /// In UTC. jiff's `Timestamp` ends a day before `9999-12-31T23:59:59Z`, which people use for never.
    DateTime,
);

/// Text that is not an RFC 3339 time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not an RFC 3339 time such as \"2026-01-31T12:00:00Z\"")]
pub struct TimeError(String);

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let nearest = if time < SystemTime::UNIX_EPOCH { Timestamp::MIN } else { Timestamp::MAX };
        let exact = Timestamp::try_from(time).unwrap_or(nearest);
        Self(Offset::UTC.to_datetime(Timestamp::from_second(exact.as_second()).unwrap_or(exact)))
    }
}

impl From<Time> for SystemTime {
    /// Gives the Unix epoch for a time that the platform cannot represent.
    fn from(time: Time) -> Self {
        let since = time.0.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH));
        let time = match since.is_negative() {
            true => Self::UNIX_EPOCH.checked_sub(since.unsigned_abs()),
            false => Self::UNIX_EPOCH.checked_add(since.unsigned_abs()),
        };
        time.unwrap_or(Self::UNIX_EPOCH)
    }
}

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        // Go reads any number of decimals, and keeps nine.
        let (seconds, after) = text.split_at(text.find('.').map_or(text.len(), |dot| dot + 1));
        let decimals = after.bytes().take_while(u8::is_ascii_digit).count();
        let cut = [seconds, &after[..decimals.min(9)], &after[decimals..]].concat();
        let time = match cut.parse() {
            Ok(instant) => Some(Offset::UTC.to_datetime(instant)),
            Err(_) => cut
                .strip_suffix('Z')
                .filter(|utc| utc.contains('T'))
                .and_then(|utc| utc.parse().ok()),
        };
        time.map(Self).ok_or_else(|| TimeError(Quoted(text).to_string()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Time {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "format": "date-time"})
    }
}

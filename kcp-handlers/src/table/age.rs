//! Spans of time, as kubectl shows them.

use std::time::SystemTime;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;

/// How long before `now` something happened, as in an `Age` column: `45s`, `3m20s`, `5d2h`.
///
/// A time two seconds or more after `now` is `<invalid>`.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
///
/// assert_eq!(kcp_handlers::table::age(UNIX_EPOCH, UNIX_EPOCH + Duration::from_secs(200)), "3m20s");
/// ```
pub fn age(then: SystemTime, now: SystemTime) -> String {
    span(match now.duration_since(then) {
        Ok(past) => 0_i64.saturating_add_unsigned(past.as_secs()),
        Err(future) => 0_i64.saturating_sub_unsigned(future.duration().as_secs()),
    })
}

/// The longer a span is, the coarser its units.
pub(super) fn span(seconds: i64) -> String {
    let one = |unit: i64, suffix| format!("{}{suffix}", seconds / unit);
    let two = |unit: i64, suffix, small: i64, small_suffix| match seconds % unit / small {
        0 => one(unit, suffix),
        rest => format!("{}{suffix}{rest}{small_suffix}", seconds / unit),
    };
    match seconds {
        ..-1 => "<invalid>".into(),
        // Two machines' clocks may differ a little.
        -1 => "0s".into(),
        _ if seconds < 2 * MINUTE => one(1, 's'),
        _ if seconds < 10 * MINUTE => two(MINUTE, 'm', 1, 's'),
        _ if seconds < 3 * HOUR => one(MINUTE, 'm'),
        _ if seconds < 8 * HOUR => two(HOUR, 'h', MINUTE, 'm'),
        _ if seconds < 2 * DAY => one(HOUR, 'h'),
        _ if seconds < 8 * DAY => two(DAY, 'd', HOUR, 'h'),
        _ if seconds < 2 * YEAR => one(DAY, 'd'),
        _ if seconds < 8 * YEAR => two(YEAR, 'y', DAY, 'd'),
        _ => one(YEAR, 'y'),
    }
}

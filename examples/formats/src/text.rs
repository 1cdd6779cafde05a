//! Users' text, made fit for a terminal.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

/// Controls, and the marks that reorder or break a line.
pub fn drives_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with every control character written as an escape.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(drives_terminal) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if drives_terminal(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// Prints a warning on stderr. If that is closed, the answer is still worth giving.
pub fn warn(text: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {}", safe(&text.to_string()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_bidi_marks_become_escapes() {
        assert_eq!(safe("a\n\u{9b}\u{202e}é"), r"a\n\u{9b}\u{202e}é");
    }
}

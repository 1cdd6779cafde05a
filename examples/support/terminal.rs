//! Printing for people: aligned columns, JSON, and text that cannot drive a terminal.
//!
//! ```
//! use kcp_examples::terminal;
//!
//! let text = terminal::aligned([["NAME", "PHASE"], ["a\u{1b}[2J", "Ready"]]);
//! assert_eq!(text, "NAME         PHASE\na\\u{1b}[2J   Ready\n");
//! ```

use std::{
    io::{self, Write},
    process::ExitCode,
};

use kcp_formats::text::drives_terminal;
pub use kcp_formats::text::{safe, warn};
use serde::Serialize;
use serde_json::Value;

/// A longer cell does not widen its column, or one such cell would pad every row.
const MAX_COLUMN_WIDTH: usize = 256;
const GAP: usize = 3;

/// Rows as aligned columns, each cell made [`safe`]. A header is just the first row.
pub fn aligned<R>(rows: impl IntoIterator<Item = R>) -> String
where
    R: IntoIterator<Item: AsRef<str>>,
{
    let cells = |row: R| row.into_iter().map(|cell| safe(cell.as_ref()).into_owned()).collect();
    let rows: Vec<Vec<String>> = rows.into_iter().map(cells).collect();

    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            let length = cell.chars().count();
            if length <= MAX_COLUMN_WIDTH {
                *width = length.max(*width);
            }
        }
    }

    let mut text = String::new();
    for row in &rows {
        let mut padding = 0;
        for (width, cell) in widths.iter().zip(row) {
            if !cell.is_empty() {
                text.extend(std::iter::repeat_n(' ', std::mem::take(&mut padding)));
                text.push_str(cell);
            }
            padding += width.saturating_sub(cell.chars().count()) + GAP;
        }
        text.push('\n');
    }
    text
}

/// A path as one word of a shell command.
pub fn shell_word(path: &std::path::Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

/// Prints text as it is. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints rows as [`aligned`] columns.
pub fn print_rows<R>(rows: impl IntoIterator<Item = R>) -> io::Result<()>
where
    R: IntoIterator<Item: AsRef<str>>,
{
    print(&aligned(rows))
}

/// Prints names beside their values, and a list one item a line. What is empty is left out.
pub fn print_fields<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> io::Result<()> {
    let mut rows = Vec::new();
    for (mut name, value) in fields {
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        for item in items.into_iter().filter(|item| !item.is_null() && item != "") {
            let text = item.as_str().map_or_else(|| item.to_string(), str::to_owned);
            rows.push([std::mem::take(&mut name).to_owned(), text]);
        }
    }
    print_rows(rows)
}

/// Prints one indented JSON value.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    // JSON escapes only the ASCII controls. The others can only be in strings, where an escape
    // means the same.
    let mut text = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c != '\n' && drives_terminal(c) {
            text.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            text.push(c);
        }
    }
    text.push('\n');
    print(&text)
}

/// Sends the log to stderr.
pub fn start_logging() {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::{fmt, prelude::*};

    let lines =
        fmt::layer().with_writer(io::stderr).with_ansi(io::IsTerminal::is_terminal(&io::stderr()));
    // kube-rs logs every failed call. kcp-kube logs each fault once, with its cause.
    let wanted =
        Targets::new().with_default(LevelFilter::INFO).with_target("kube", LevelFilter::OFF);
    tracing_subscriber::registry().with(lines.with_target(false)).with(wanted).init();
}

/// The `main` of a command-line tool: exit 0, or exit 1 with the cause on stderr. Bad arguments
/// are bad input too.
pub fn main<Args: clap::Parser>(run: impl FnOnce(Args) -> anyhow::Result<()>) -> ExitCode {
    // If stderr is closed too, the exit code is all that is left to tell.
    match Args::try_parse().map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            let _ = writeln!(io::stderr(), "error: {}", safe(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_cells_keep_their_column_and_leave_no_trailing_space() {
        let text = aligned([["a", "bb", "c"], ["ddd", "", "e"], ["f", "", ""]]);
        assert_eq!(text, "a     bb   c\nddd        e\nf\n");
    }

    #[test]
    fn one_huge_cell_does_not_pad_the_other_rows() {
        let huge = "x".repeat(MAX_COLUMN_WIDTH + 1);
        assert_eq!(aligned([["a", "b"], [&huge, "c"]]), format!("a   b\n{huge}   c\n"));
    }
}

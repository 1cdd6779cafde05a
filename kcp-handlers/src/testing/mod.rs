//! Checks an assembled stack against named laws.

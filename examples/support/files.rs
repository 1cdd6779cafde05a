//! Files that hold secrets.

use std::fs::OpenOptions;

/// Creates the file if it is missing, so that only its owner can read it.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.create(true)
}

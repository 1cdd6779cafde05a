//! Files that hold secrets.

use std::io::{self, Write};
use std::{fs::OpenOptions, path::Path};

use tempfile::NamedTempFile;

/// Creates the file if it is missing, so that only its owner can read it.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.create(true)
}

/// A file beside `path` that only its owner can read, with `content` safely on disk.
pub fn stage(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut staged = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    staged.write_all(content)?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

//! Replaces a file whole or not at all.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use kcp_examples::files::stage;

/// Holds `<file>.lock`, as kubectl does while it changes a kubeconfig.
pub struct Locked {
    /// With links followed, so that a link stays one.
    file: PathBuf,
    lock: PathBuf,
}

impl Locked {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let (file, lock) = (path.canonicalize()?, path.with_added_extension("lock"));
        match File::create_new(&lock) {
            Ok(_) => Ok(Self { file, lock }),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("another program is changing it; if none is, remove {}", lock.display())
            }
            Err(error) => Err(error).with_context(|| format!("cannot create {}", lock.display())),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        fs::read(&self.file)
    }

    /// Keeps the file's mode and owner.
    pub fn replace(&self, content: &[u8]) -> anyhow::Result<()> {
        // A rename asks only the folder's permission, and would get past a read-only file.
        let old = File::options().write(true).open(&self.file)?.metadata()?;
        let new = stage(&self.file, content)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(&new, Some(old.uid()), Some(old.gid())).context("cannot keep its owner")?;
        }
        new.as_file().set_permissions(old.permissions())?;
        new.persist(&self.file)?;
        Ok(())
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // If this fails, the next run says which file to remove.
        let _ = fs::remove_file(&self.lock);
    }
}

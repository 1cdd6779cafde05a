//! Keeps an authority in a folder that replicas may share, and that may hold an operator's own.

use std::io::{self, ErrorKind, Write};
use std::{fs, path::Path};

use rcgen::KeyPair;
use tempfile::NamedTempFile;

use super::issue::{self, Signer};
use crate::error::{Context, Error, Result};
use crate::reload::read;
use crate::tls::pem;

pub(super) fn open(dir: &Path) -> Result<Signer> {
    let (certificate_file, key_file) = (dir.join("ca.crt"), dir.join("ca.key"));
    let (certificate_name, key_name) = (certificate_file.display(), key_file.display());
    let is_foreign = certificate_file.exists() && !issue::is_self_made(&read(&certificate_file)?);
    if !key_file.exists() {
        if is_foreign {
            return Err(Error::new(format!(
                "{certificate_name} is another CA's, and there is no {key_name}: \
                 put its key there, or use another folder"
            )));
        }
        create(&key_file, &issue::new_key()?.serialize_pem())?;
    }
    let key = || {
        let key = pem::private_key(&read(&key_file)?)
            .and_then(|key| KeyPair::try_from(&key).map_err(Error::new));
        key.context(format_args!("cannot use {key_name}"))
    };
    let stored = || {
        let bundle = read(&certificate_file)?;
        Signer::new(&String::from_utf8_lossy(&bundle), key()?)
            .context(format_args!("cannot use {certificate_name} with {key_name}"))
    };
    if !certificate_file.exists() {
        create(&certificate_file, &issue::self_signed(&key()?)?)?;
    } else if !is_foreign && stored().is_err() {
        // It has expired, or its key is gone.
        replace(&certificate_file, &issue::self_signed(&key()?)?)?;
    }
    stored()
}

/// Of two replicas that start at once, the first one's file stands.
fn create(path: &Path, contents: &str) -> Result<()> {
    write(path, contents, |staged| match staged.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
        _ => Ok(()),
    })
}

pub(super) fn replace(path: &Path, contents: &str) -> Result<()> {
    write(path, contents, |staged| staged.persist(path).map(drop).map_err(|failed| failed.error))
}

/// A temporary file is born with mode 0600, so a secret is never readable, even for a moment.
fn write(
    path: &Path,
    contents: &str,
    persist: impl FnOnce(NamedTempFile) -> io::Result<()>,
) -> Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let staged = fs::create_dir_all(dir).and_then(|()| NamedTempFile::new_in(dir));
    let written = staged.and_then(|mut staged| {
        staged.write_all(contents.as_bytes())?;
        staged.as_file().sync_all()?;
        persist(staged)
    });
    written.context(format_args!("cannot write {}", path.display()))
}

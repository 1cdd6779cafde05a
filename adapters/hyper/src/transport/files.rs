//! The host's credentials for a target, from files that may be replaced.

use std::path::Path;

use bytes::Bytes;
use kcp_handlers::proxy::{BearerToken, ClientCertificate};

use crate::error::{Context, Error};
use crate::reload::Reloading;
use crate::tls::pem;

/// The token in a file, for a [`Binding`](kcp_handlers::proxy::Binding).
pub fn token_file(path: impl AsRef<Path>) -> Result<BearerToken, Error> {
    let path = path.as_ref().to_owned();
    let token = Reloading::new(vec![path.clone()], move |contents| {
        let token = String::from_utf8_lossy(&contents.concat()).trim().parse::<BearerToken>();
        token.context(format_args!("{} does not hold a token", path.display()))
    })?;
    Ok(token.get())
}

/// The certificate chain and the key in two PEM files, for a
/// [`Binding`](kcp_handlers::proxy::Binding). A second after they are replaced, new requests use the
/// new ones. While the two do not belong together, the last pair that did is used.
pub fn certificate_files(
    chain: impl AsRef<Path>,
    key: impl AsRef<Path>,
) -> Result<ClientCertificate, Error> {
    let files = [chain.as_ref().to_owned(), key.as_ref().to_owned()];
    let certificate = Reloading::new(files.to_vec(), move |contents| {
        pem::certified_key_of(&files, contents)?;
        let mut contents = contents.iter().cloned().map(Bytes::from);
        let mut next = || contents.next().unwrap_or_default();
        Ok(ClientCertificate::from_pem(next(), next()))
    })?;
    Ok(ClientCertificate::from_fn(move || certificate.get()))
}

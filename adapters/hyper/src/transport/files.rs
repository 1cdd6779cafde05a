//! The host's credentials for a target, from files that may be replaced.

use std::path::Path;

use kcp_handlers::proxy::{BearerToken, ClientCertificate};

use crate::error::{Context, Error};
use crate::reload::Reloading;
use crate::tls::pem;

/// The token in a file, for a [`Binding`](kcp_handlers::proxy::Binding). A second after it is
/// replaced, new requests use the new one. While it holds none, the last is used.
pub fn token_file(path: impl AsRef<Path>) -> Result<BearerToken, Error> {
    let path = path.as_ref().to_owned();
    let token = Reloading::new(vec![path.clone()], move |contents| {
        let token = String::from_utf8_lossy(&contents.concat()).trim().parse::<BearerToken>();
        token.context(format_args!("{} does not hold a token", path.display()))
    })?;
    Ok(BearerToken::from_fn(move || token.get()))
}

/// The certificate chain and the key in two PEM files, for a
/// [`Binding`](kcp_handlers::proxy::Binding). A second after they are replaced, new requests use the
/// new ones. While the two do not belong together, the last pair that did is used.
pub fn certificate_files(
    chain: impl AsRef<Path>,
    key: impl AsRef<Path>,
) -> Result<ClientCertificate, Error> {
    let keep = |_, chain: &[u8], key: &[u8]| ClientCertificate::from_pem(chain, key);
    let certificate = pem::certified_key_files(chain.as_ref(), key.as_ref(), keep)?;
    Ok(ClientCertificate::from_fn(move || certificate.get()))
}

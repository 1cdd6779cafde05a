//! An HTTP client for one reading of a kubeconfig. kube-rs's own sends everything to one URL, and
//! takes fewer certificates than kubectl does.

use std::time::Duration;

use http::{Request, Response, Uri, uri::Scheme};
use hyper::body::Incoming;
use hyper_rustls::{DefaultServerNameResolver, HttpsConnectorBuilder, ResolveServerName};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kcp_core::BoxError;
use kube::client::{AuthError, Body, ConfigExt};
use rustls::{ClientConfig, crypto::CryptoProvider, pki_types::ServerName};
use tower::{ServiceBuilder, service_fn, util::BoxCloneSyncService};

use super::proxy::{self, Dialer};
use crate::{ConfigError, Kubeconfig, error::cause};

pub(super) type Stack = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Blocks while a credential plugin runs.
pub(super) fn build(kubeconfig: &Kubeconfig) -> Result<Stack, ConfigError> {
    let (server, settings) = (kubeconfig.server(), &kubeconfig.settings);
    if settings.skips_verification && !kubeconfig.allows_unverified {
        return Err(ConfigError::new(
            "it sets insecure-skip-tls-verify: give the server's certificate-authority instead",
        ));
    }
    let mut config = kube::Config::new(Uri::default());
    config.auth_info = settings.auth_info.clone();
    let headers = config.extra_headers_layer().map_err(from_kube)?;
    let auth = config.auth_layer().map_err(from_kube)?;
    if auth.is_some() && server.scheme() != Scheme::HTTPS && !proxy::is_loopback(server.host()) {
        return Err(ConfigError::new("its server is not https, and would be sent credentials"));
    }
    let plugin_gives_certificate = auth.is_none() && config.auth_info.exec.is_some();
    let tls = tls(kubeconfig, plugin_gives_certificate.then_some(config))?;

    let name = settings.tls_server_name.clone().map(ServerName::try_from).transpose();
    let name = name.map_err(|_| ConfigError::new("its tls-server-name is not a host's name"))?;
    let server = server.clone();
    // The name is that of the kubeconfig's own server, and says nothing of another shard's.
    let name_of = move |uri: &Uri| match &name {
        Some(name) if uri.host() == Some(server.host()) && proxy::port(uri) == server.port() => {
            Ok(name.clone())
        }
        _ => DefaultServerNameResolver::default().resolve(uri),
    };
    let dialer = Dialer::new(settings.proxy_url.as_deref(), tls.clone());
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .with_server_name_resolver(name_of)
        .enable_http1()
        .wrap_connector(service_fn(move |server| dialer.clone().dial(server)));
    let client = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(connector);
    let service = ServiceBuilder::new()
        .map_err(without_plugin_output)
        .option_layer(auth)
        .layer(headers)
        .map_err(BoxError::from)
        .service(client);
    Ok(Stack::new(service))
}

/// `plugin` holds a credential plugin that gives the client's certificate.
fn tls(kubeconfig: &Kubeconfig, plugin: Option<kube::Config>) -> Result<ClientConfig, ConfigError> {
    let settings = &kubeconfig.settings;
    let identity = settings.identity.as_ref().map(|(certificate, key)| (&**certificate, &**key));
    let mut tls = kcp_hyper::tls::client_config(kubeconfig.ca_bundle(), identity)
        .map_err(ConfigError::new)?;
    if plugin.is_none() && !settings.skips_verification {
        return Ok(tls);
    }
    // These two are to be had only from kube-rs's own TLS settings, which it builds with the
    // process's default provider. This fails, harmlessly, if there is one already.
    let _ = CryptoProvider::clone(tls.crypto_provider()).install_default();
    let has_plugin = plugin.is_some();
    let mut config = plugin.unwrap_or_else(|| kube::Config::new(Uri::default()));
    (config.root_cert, config.accept_invalid_certs) = (Some(Vec::new()), true);
    let mut unverified = config.rustls_client_config().map_err(from_kube)?;
    if has_plugin {
        tls.client_auth_cert_resolver = unverified.client_auth_cert_resolver.clone();
    }
    unverified.client_auth_cert_resolver = tls.client_auth_cert_resolver.clone();
    Ok(if settings.skips_verification { unverified } else { tls })
}

fn from_kube(error: kube::Error) -> ConfigError {
    ConfigError::new(cause(&error))
}

fn without_plugin_output(error: BoxError) -> BoxError {
    if error.is::<AuthError>() { cause(&*error).into() } else { error }
}

pub(super) fn is_connect_error(error: &BoxError) -> bool {
    error.downcast_ref().is_some_and(legacy::Error::is_connect)
}

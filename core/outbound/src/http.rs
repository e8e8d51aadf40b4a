//! The blocking HTTP client. Each is for one origin and follows no redirect, so it can reach no other.

use reqwest::blocking::{Client, ClientBuilder};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use url::Url;

/// A client for the origin of `url`, unless the mode refuses that.
pub fn client(url: &Url, tls: ClientConfig) -> crate::Result<ClientBuilder> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("openadapt-flow/", env!("CARGO_PKG_VERSION")));
    Ok(match crate::route(url)?.zip(url.host_str()) {
        Some((addresses, host)) => builder.no_proxy().resolve_to_addrs(host, &addresses),
        None => builder,
    })
}

/// Trusts the system's certificates. Plain HTTP must not depend on there being any.
pub fn system_tls(url: &Url) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly everywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let tls = match url.scheme() {
        "https" => tls.with_platform_verifier()?,
        _ => tls.with_root_certificates(RootCertStore::empty()),
    };
    Ok(tls.with_no_client_auth())
}

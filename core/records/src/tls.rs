//! One TLS setup for every client. The host process's default crypto provider is neither used nor set.

use crate::{Result, invalid};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use std::sync::Arc;

/// Whose certificates to accept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trust {
    /// For a connection without TLS, which must not depend on the system having certificates.
    Nobody,
    System,
}

pub(crate) fn client_config(trust: &Trust) -> Result<ClientConfig> {
    let failed = |error: rustls::Error| invalid(format!("TLS could not be set up: {error}"));
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly everywhere")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let builder = match trust {
        Trust::Nobody => builder.with_root_certificates(rustls::RootCertStore::empty()),
        Trust::System => builder.with_platform_verifier().map_err(failed)?,
    };
    Ok(builder.with_no_client_auth())
}

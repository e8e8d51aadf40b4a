//! One TLS setup for every client. The host process's default crypto provider is neither used nor set.

use crate::{Result, invalid};
use oaf_model::source::SourceConfig;
use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use std::sync::Arc;

/// Whose certificates to accept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trust {
    /// For a connection without TLS, which must not depend on the system having certificates.
    Nobody,
    System,
    Only(Vec<CertificateDer<'static>>),
    /// `verify_tls: false`.
    Anyone,
}

impl Trust {
    pub fn of(config: &SourceConfig) -> Result<Self> {
        match (config.verify_tls, &config.ca_file) {
            (Some(false), _) => Ok(Self::Anyone),
            (_, Some(path)) => certificates(path).map(Self::Only),
            (_, None) => Ok(Self::System),
        }
    }

    pub fn builder(&self) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
        let failed = |error: rustls::Error| invalid(format!("TLS could not be set up: {error}"));
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly everywhere")]
        let provider = rustls::crypto::ring::default_provider();
        let unverified = Unverified(provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(Arc::new(provider));
        let builder = builder.with_safe_default_protocol_versions().map_err(failed)?;
        let mut roots = RootCertStore::empty();
        Ok(match self {
            Self::Nobody => builder.with_root_certificates(roots),
            Self::System => builder.with_platform_verifier().map_err(failed)?,
            Self::Only(certificates) => {
                certificates.iter().try_for_each(|root| roots.add(root.clone())).map_err(failed)?;
                builder.with_root_certificates(roots)
            }
            Self::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(unverified)),
        })
    }
}

pub(crate) fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| invalid(format!("no certificate could be read from {path}; give a PEM file")))
}

#[derive(Debug)]
struct Unverified(WebPkiSupportedAlgorithms);

type Checked<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Checked<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

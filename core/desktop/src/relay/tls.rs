//! TLS 1.3 with no certificate to manage. The token says who the other end is: both proofs cover
//! a value exported from the session (RFC 9266), so they fail if anyone stands in the middle.

use super::wire::{Pipe, Timed, Wire};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ClientConnection, ConnectionCommon, DigitallySignedStruct, Error, ServerConfig,
    ServerConnection, SideData, SignatureScheme, StreamOwned,
};
use std::io;
use std::net::IpAddr;
use std::ops::DerefMut;
use std::sync::Arc;

/// Its key is made at the start, and kept nowhere.
pub struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub fn new() -> Result<Self, Box<dyn std::error::Error>> {
        let key = rcgen::KeyPair::generate()?;
        let certificate =
            rcgen::CertificateParams::new(["relay".to_owned()])?.self_signed(&key)?.der().clone();
        let config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate],
                PrivateKeyDer::Pkcs8(key.serialized_der().to_vec().into()),
            )?;
        Ok(Self(Arc::new(config)))
    }

    pub fn accept(&self, socket: Timed) -> io::Result<Wire> {
        shake_hands(ServerConnection::new(Arc::clone(&self.0)).map_err(io::Error::other)?, socket)
    }
}

pub fn connect(socket: Timed, address: IpAddr) -> io::Result<Wire> {
    let provider = provider();
    let config = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(LeftToTheToken(provider)))
        .with_no_client_auth();
    shake_hands(ClientConnection::new(Arc::new(config), address.into()).map_err(io::Error::other)?, socket)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly everywhere")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn shake_hands<C, S>(mut session: C, mut socket: Timed) -> io::Result<Wire>
where
    C: DerefMut<Target = ConnectionCommon<S>> + Send + 'static,
    S: SideData,
{
    while session.is_handshaking() {
        session.complete_io(&mut socket)?;
    }
    let channel = session.export_keying_material(vec![0; 32], b"EXPORTER-Channel-Binding", None);
    Ok(Wire {
        channel: channel.map_err(io::Error::other)?,
        pipe: Box::new(StreamOwned::new(session, socket)),
    })
}

impl<C, S> Pipe for StreamOwned<C, Timed>
where
    C: DerefMut<Target = ConnectionCommon<S>> + Send,
    S: SideData,
{
    fn timed(&mut self) -> &mut Timed {
        &mut self.sock
    }
}

#[derive(Debug)]
struct LeftToTheToken(Arc<CryptoProvider>);

impl ServerCertVerifier for LeftToTheToken {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("the relay needs TLS 1.3".to_owned()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}

//! The certificate that a phone sees: the user's own, or one that is made here and kept.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use oaf_model::{canon, parse};
use oaf_store::files;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;

const SCHEMA: &str = "openadapt.console-certificate/v1";
const MAX_BYTES: usize = 1 << 20;
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// iOS refuses a certificate that lasts more than 825 days.
const LIFE_DAYS: i32 = 800;
const RENEW_DAYS: i32 = 770;

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// The certificate and key are DER, in hex.
#[derive(Serialize, Deserialize)]
struct Kept {
    schema_version: String,
    renew_at: i64,
    certificate: String,
    key: String,
}

/// Also returns the certificate's SHA-256 fingerprint, as browsers show it.
pub fn acceptor(
    host: &str,
    own: Option<&(PathBuf, PathBuf)>,
) -> Result<(TlsAcceptor, String), Box<dyn Error>> {
    let (chain, key) = own.map_or_else(|| self_signed(host), |(chain, key)| from_pem(chain, key))?;
    let digest = canon::sha256(chain.first().ok_or("--tls-cert holds no PEM certificate")?).to_uppercase();
    let pairs: Vec<_> = digest.as_bytes().chunks(2).map(String::from_utf8_lossy).collect();
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly everywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|why| format!("the TLS certificate and key cannot be used together: {why}"))?;
    Ok((Arc::new(config).into(), pairs.join(" ")))
}

fn from_pem(chain: &Path, key: &Path) -> Result<Identity, Box<dyn Error>> {
    let read = |path| files::read(path, MAX_BYTES).map_err(files::cannot("read", path));
    let (chain_pem, key_pem) = (read(chain)?, read(key)?);
    let certificates = CertificateDer::pem_slice_iter(without_bom(&chain_pem)).collect::<Result<_, _>>();
    let private = PrivateKeyDer::from_pem_slice(without_bom(&key_pem))
        .map_err(|_| format!("{} holds no PEM private key without a passphrase", key.display()))?;
    Ok((certificates.map_err(files::cannot("read", chain))?, private))
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The same one at each start, so that a phone which has accepted it is not asked again.
fn self_signed(host: &str) -> Result<Identity, Box<dyn Error>> {
    let name: String = canon::sha256(host).chars().take(16).collect();
    let path = crate::state_folder()?.join(format!("certificate-{name}.json"));
    let now = Timestamp::now();
    let found = files::read(&path, MAX_BYTES).ok().and_then(|bytes| parse::file::<Kept>(&bytes).ok());
    let kept = match found.filter(|kept| kept.schema_version == SCHEMA && now.as_second() < kept.renew_at) {
        Some(kept) => kept,
        None => {
            let kept = make(host, now)?;
            crate::keep(&path, &kept)?;
            kept
        }
    };
    let decode = |text| hex::decode(text).map_err(|_| format!("{} is damaged; remove it", path.display()));
    Ok((vec![decode(&kept.certificate)?.into()], PrivateKeyDer::Pkcs8(decode(&kept.key)?.into())))
}

fn make(host: &str, now: Timestamp) -> Result<Kept, rcgen::Error> {
    let day = |offset: i32| {
        let date = (now + DAY * offset).to_zoned_datetime(TimeZone::UTC);
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    };
    let mut params = CertificateParams::new([host.to_owned()])?;
    (params.not_before, params.not_after) = (day(-1), day(LIFE_DAYS));
    params.distinguished_name.push(DnType::CommonName, "OpenAdapt console");
    params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    let key = KeyPair::generate()?;
    Ok(Kept {
        schema_version: SCHEMA.to_owned(),
        renew_at: (now + DAY * RENEW_DAYS).as_second(),
        certificate: hex::encode(params.self_signed(&key)?.der()),
        key: hex::encode(key.serialized_der()),
    })
}

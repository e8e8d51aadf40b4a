//! Proof from a third party that a seal existed at a given time (RFC 3161).
//!
//! There is no default authority. Only the seal's SHA-256 and a random number are sent.

mod token;

use crate::disk::{self, about};
use crate::seal::Seal;
use crate::{Refusal, Result, require};
use oaf_model::canon;
use oaf_store::files;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SCHEMA: &str = "openadapt.record-timestamp/v1";
const MAX_REPLY_BYTES: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(20);

/// Serialises as `seal.tsa.json`, which lies beside `seal.json` and the token `seal.tsr`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub gen_time: String,
    pub imprint_sha256: String,
    pub schema: String,
    pub seal_sha256: String,
    /// The address that was asked. Nothing vouches for it; `signer` is what the token proves.
    pub tsa: String,
    pub tsr_file: String,
    pub tsr_sha256: String,
    #[serde(skip)]
    pub signer: String,
}

/// Where the timestamp of a seal is described.
pub fn path_for(seal: &Path) -> PathBuf {
    beside(seal, ".tsa.json")
}

/// Has the seal in this file stamped, unless it is already. `certificates` is a PEM or DER file with
/// the authority's own certificate or its root. Nothing is written unless the reply checks out.
pub fn request(seal: &Path, url: &str, certificates: &Path) -> Result<Stamp> {
    let (path, token_path) = (path_for(seal), beside(seal, ".tsr"));
    if path.exists() {
        let message = |cause| format!("{} does not verify ({cause}); move it away first", path.display());
        return verify(seal, certificates).map_err(|cause| Refusal::new("timestamp_exists", message(cause)));
    }
    let (trusted, (sha256, imprint)) = (load_certificates(certificates)?, imprint(seal)?);
    let mut url =
        reqwest::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || Refusal::new("timestamp_failed", "the authority's address must start with http(s)://"),
        )?;
    oaf_outbound::route(&url).map_err(|why| Refusal::new("held_no_outbound", why.0))?;
    let nonce = u64::from_be_bytes(files::random()?);
    let reply = post(&url, token::query(&imprint, nonce)?);
    // Credentials in the address stay off disk and out of messages.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    let reply = reply.map_err(|cause| Refusal::new("timestamp_failed", format!("{url}: {cause}")))?;
    let token = token::from_reply(&reply)?;
    let (time, signer) = token::verify(&token, &imprint, Some(nonce), &trusted)?;
    let stamp = Stamp {
        gen_time: disk::to_seconds(time),
        imprint_sha256: sha256.clone(),
        schema: SCHEMA.to_owned(),
        seal_sha256: sha256,
        tsa: url.into(),
        tsr_file: token_path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        tsr_sha256: canon::sha256(&token),
        signer,
    };
    // A racing process must not pair its token with our description.
    let _lock = disk::lock(&token_path)?;
    if path.exists() {
        return verify(seal, certificates);
    }
    files::replace(&token_path, &token).map_err(about("write_failed", &token_path))?;
    disk::replace(&path, &stamp).map(|()| stamp)
}

/// Checks the timestamp of the seal in this file, offline. The time returned is the token's own.
pub fn verify(seal: &Path, certificates: &Path) -> Result<Stamp> {
    let (trusted, (sha256, imprint)) = (load_certificates(certificates)?, imprint(seal)?);
    let path = path_for(seal);
    let stamp: Option<Stamp> = disk::read(&path, "timestamp_malformed")?;
    let stamp = stamp.ok_or("there is no timestamp").map_err(about("timestamp_missing", &path))?;
    let well_formed = stamp.schema == SCHEMA && !stamp.tsr_file.contains(['/', '\\']);
    require(well_formed, "timestamp_malformed", format!("{} is not in the format {SCHEMA}", path.display()))?;
    let same = stamp.seal_sha256 == sha256 && stamp.imprint_sha256 == sha256;
    require(same, "timestamp_mismatch", "the timestamp is for another seal")?;
    let path = path.with_file_name(&stamp.tsr_file);
    let token = files::read(&path, MAX_REPLY_BYTES).map_err(about("timestamp_token_missing", &path))?;
    let same = canon::sha256(&token) == stamp.tsr_sha256;
    require(same, "timestamp_token_mismatch", format!("{} has changed", path.display()))?;
    let (time, signer) = token::verify(&token, &imprint, None, &trusted)?;
    Ok(Stamp { gen_time: disk::to_seconds(time), signer, ..stamp })
}

fn imprint(seal: &Path) -> Result<(String, Vec<u8>)> {
    let sha256 = Seal::load(seal)?.sha256();
    let bytes = hex::decode(&sha256).unwrap_or_default();
    Ok((sha256, bytes))
}

fn beside(seal: &Path, suffix: &str) -> PathBuf {
    let is_json = seal.extension().is_some_and(|extension| extension == "json");
    disk::with_suffix(&if is_json { seal.with_extension("") } else { seal.to_owned() }, suffix)
}

fn load_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = files::read(path, disk::MAX_BYTES).map_err(about("no_pinned_tsa", path))?;
    let found: Vec<_> = match oaf_model::parse::text(&bytes) {
        Ok(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).filter_map(|found| found.ok()).collect(),
        Err(_) => vec![bytes.clone().into()],
    };
    let usable = found.iter().any(|certificate| webpki::anchor_from_trusted_cert(certificate).is_ok());
    require(usable, "no_pinned_tsa", format!("{} holds no certificate", path.display())).map(|()| found)
}

fn post(url: &reqwest::Url, query: Vec<u8>) -> std::result::Result<Vec<u8>, Box<dyn std::error::Error>> {
    let client = oaf_outbound::http::client(url, oaf_outbound::http::system_tls(url)?)?.build()?;
    let request = client.post(url.clone()).header("Content-Type", "application/timestamp-query");
    let response = request.timeout(DEADLINE).body(query).send().map_err(|error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    })?;
    if response.status() != 200 {
        return Err(format!("it answered {}", response.status()).into());
    }
    let mut reply = Vec::new();
    response.take(MAX_REPLY_BYTES as u64).read_to_end(&mut reply)?;
    Ok(reply)
}

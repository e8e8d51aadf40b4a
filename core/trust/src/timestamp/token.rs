//! RFC 3161 messages: the query, the reply, and the signed token inside it.

use crate::{Refusal, Result, require};
use cms::cert::CertificateChoices;
use cms::content_info::ContentInfo;
use cms::signed_data::{SignedData, SignerInfo};
use der::asn1::{Any, Null, ObjectIdentifier as Oid, OctetString};
use der::{Decode, Encode, Sequence, Tag, Tagged};
use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::ext::pkix::ExtendedKeyUsage;
use x509_cert::spki::AlgorithmIdentifierOwned;

const SHA256: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.1");
const SHA384: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.2");
const SHA512: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.3");
const TST_INFO: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: Oid = Oid::new_unwrap("1.2.840.113549.1.9.4");
static TIME_STAMPING: Oid = Oid::new_unwrap("1.3.6.1.5.5.7.3.8");

#[derive(Sequence)]
struct Imprint {
    algorithm: AlgorithmIdentifierOwned,
    digest: OctetString,
}

#[derive(Sequence)]
struct Query {
    version: u8,
    imprint: Imprint,
    nonce: u64,
    send_certificate: bool,
}

impl From<der::Error> for Refusal {
    fn from(error: der::Error) -> Self {
        Self::new("malformed", format!("this is not an RFC 3161 timestamp: {error}"))
    }
}

pub fn query(sha256: &[u8], nonce: u64) -> Result<Vec<u8>> {
    let algorithm = AlgorithmIdentifierOwned { oid: SHA256, parameters: Some(Null.into()) };
    let imprint = Imprint { algorithm, digest: OctetString::new(sha256)? };
    Ok(Query { version: 1, imprint, nonce, send_certificate: true }.to_der()?)
}

/// A reply is a status and, only if the request was granted, the token.
pub fn from_reply(reply: &[u8]) -> Result<Vec<u8>> {
    match Vec::<Any>::from_der(reply)?.as_slice() {
        [_status, token] => Ok(token.to_der()?),
        _ => Err(Refusal::new("timestamp_failed", "the authority refused the request")),
    }
}

/// Checks a token, and returns its time and its signer's name. `nonce` is known only when asking.
pub fn verify(
    token: &[u8],
    sha256: &[u8],
    nonce: Option<u64>,
    trusted: &[CertificateDer],
) -> Result<(Timestamp, String)> {
    let incomplete = || Refusal::new("malformed", "the timestamp is incomplete");
    let signed: SignedData = ContentInfo::from_der(token)?.content.decode_as()?;
    let content = &signed.encap_content_info;
    let info = content.econtent.as_ref().filter(|_| content.econtent_type == TST_INFO);
    let info = info.ok_or_else(incomplete)?.value();

    // Read by position, because the typed GeneralizedTime refuses the fractions that RFC 3161 allows.
    let fields = Vec::<Any>::from_der(info)?;
    let [_version, _policy, imprint, _serial, time, rest @ ..] = fields.as_slice() else {
        return Err(incomplete());
    };
    let imprint: Imprint = imprint.decode_as()?;
    let covers = imprint.algorithm.oid == SHA256 && imprint.digest.as_bytes() == sha256;
    require(covers, "imprint_mismatch", "the timestamp is for something else")?;
    let echoed =
        rest.iter().find(|field| field.tag() == Tag::Integer).and_then(|field| field.decode_as().ok());
    require(nonce.is_none() || nonce == echoed, "nonce_mismatch", "the reply answers another request")?;
    let time = time
        .value()
        .get(..14)
        .and_then(|digits| jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", digits).ok());
    let time = time.and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time).ok()).ok_or_else(incomplete)?;

    let [signer] = signed.signer_infos.0.as_slice() else { return Err(incomplete()) };
    let mut certificates = trusted.to_vec();
    for choice in signed.certificates.iter().flat_map(|set| set.0.iter()) {
        if let CertificateChoices::Certificate(certificate) = choice {
            certificates.push(certificate.to_der()?.into());
        }
    }
    let authority = signing_certificate(signer, info, &certificates)?;
    Ok((time, check_authority(authority, &certificates, trusted, time)?))
}

/// The certificate whose key signed the attributes that name `info`.
fn signing_certificate<'a>(
    signer: &SignerInfo,
    info: &[u8],
    certificates: &'a [CertificateDer<'a>],
) -> Result<&'a CertificateDer<'a>> {
    let digest = match signer.digest_alg.oid {
        SHA256 => Sha256::digest(info).to_vec(),
        SHA384 => Sha384::digest(info).to_vec(),
        SHA512 => Sha512::digest(info).to_vec(),
        other => return Err(Refusal::new("bad_signature", format!("the digest {other} is not supported"))),
    };
    let attributes = signer.signed_attrs.clone().unwrap_or_default();
    let says = |oid: Oid, expected: &[u8]| {
        let found = attributes.iter().find(|attribute| attribute.oid == oid);
        found.is_some_and(|found| matches!(found.values.as_slice(), [value] if value.value() == expected))
    };
    let bound = says(CONTENT_TYPE, TST_INFO.as_bytes()) && says(MESSAGE_DIGEST, &digest);
    require(bound, "content_mismatch", "the timestamp has changed since it was signed")?;
    let message = attributes.to_der()?;
    let signed_it = |certificate: &&CertificateDer| {
        webpki::EndEntityCert::try_from(*certificate).is_ok_and(|key| {
            let fits = |&algorithm: &&dyn SignatureVerificationAlgorithm| {
                key.verify_signature(algorithm, &message, signer.signature.as_bytes()).is_ok()
            };
            webpki::ALL_VERIFICATION_ALGS.iter().any(fits)
        })
    };
    let found = certificates.iter().find(signed_it);
    found.ok_or_else(|| {
        Refusal::new("bad_signature", "the timestamp's signature is wrong or of an unknown kind")
    })
}

/// It was a timestamp authority at that time, and is trusted itself or through its issuers.
fn check_authority(
    authority: &CertificateDer,
    issuers: &[CertificateDer],
    trusted: &[CertificateDer],
    time: Timestamp,
) -> Result<String> {
    let facts = Certificate::from_der(authority)?.tbs_certificate;
    let stamps = facts.get::<ExtendedKeyUsage>()?.is_some_and(|(_, usage)| usage.0.contains(&TIME_STAMPING));
    require(stamps, "not_a_tsa_certificate", "the signer's certificate is not for timestamps")?;
    let since_1970 = time.as_duration().try_into().unwrap_or_default();
    let life = facts.validity.not_before.to_unix_duration()..=facts.validity.not_after.to_unix_duration();
    let code = "certificate_not_valid_at_gen_time";
    require(life.contains(&since_1970), code, "the signer's certificate was not valid at that time")?;
    if !trusted.contains(authority) {
        let anchors: Vec<_> =
            trusted.iter().filter_map(|root| webpki::anchor_from_trusted_cert(root).ok()).collect();
        let (at, usage) = (
            UnixTime::since_unix_epoch(since_1970),
            webpki::KeyUsage::required_if_present(TIME_STAMPING.as_bytes()),
        );
        let chain = webpki::EndEntityCert::try_from(authority).and_then(|leaf| {
            leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, issuers, at, usage, None, None)
                .map(drop)
        });
        let message = |error| format!("the certificate given does not vouch for {} ({error})", facts.subject);
        chain.map_err(|error| Refusal::new("untrusted_tsa", message(error)))?;
    }
    Ok(facts.subject.to_string())
}

//! The client's private key for SMART assertions, from PEM or a JSON Web Key Set.

use crate::config::secret_from_env;
use crate::{Result, invalid};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use oaf_model::source::SmartBackend;
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use ring::rand::SystemRandom;
use ring::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING as ES384, EcdsaKeyPair, RSA_PKCS1_SHA384};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

pub(super) struct SigningKey {
    pub id: String,
    pair: Pair,
}

enum Pair {
    Rsa(KeyPair),
    P384(EcdsaKeyPair),
}

impl SigningKey {
    pub fn load(settings: &SmartBackend) -> Result<Self> {
        let read = |path: &str| {
            std::fs::read_to_string(path).map_err(|error| invalid(format!("the key file {path}: {error}")))
        };
        let (id, pair) = match (&settings.private_key_file, &settings.private_key_env, &settings.jwks_file) {
            (Some(path), None, None) => (settings.kid.clone(), from_pem(&read(path)?, settings)?),
            (None, Some(variable), None) => {
                let pem = secret_from_env("smart_backend.private_key_env", variable)?;
                (settings.kid.clone(), from_pem(&pem, settings)?)
            }
            (None, None, Some(path)) => {
                let jwk = choose(&read(path)?, settings.kid.as_deref())?;
                (jwk["kid"].as_str().map(str::to_owned), from_jwk(&jwk))
            }
            _ => {
                return Err(invalid(
                    "`smart_backend` needs exactly one of `private_key_file`, `private_key_env` and `jwks_file`",
                ));
            }
        };
        let key = Self {
            id: id.ok_or_else(|| {
                invalid("`smart_backend` needs `kid`: the id that the key is registered under")
            })?,
            pair: pair.ok_or_else(|| {
                invalid("the SMART key must be a private RSA key of 2048 to 4096 bits, or a P-384 key")
            })?,
        };
        if settings.alg.as_ref().is_some_and(|alg| alg != key.algorithm()) {
            return Err(invalid(format!(
                "this key signs with {}; correct `smart_backend.alg`",
                key.algorithm()
            )));
        }
        Ok(key)
    }

    pub fn algorithm(&self) -> &'static str {
        match self.pair {
            Pair::Rsa(_) => "RS384",
            Pair::P384(_) => "ES384",
        }
    }

    pub fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, ring::error::Unspecified> {
        match &self.pair {
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(&RSA_PKCS1_SHA384, &SystemRandom::new(), message, &mut signature)?;
                Ok(signature)
            }
            Pair::P384(pair) => Ok(pair.sign(&SystemRandom::new(), message)?.as_ref().to_vec()),
        }
    }
}

fn from_pem(pem: &str, settings: &SmartBackend) -> Result<Option<Pair>> {
    let pem = pem.trim_start_matches('\u{feff}').trim();
    if pem.contains("ENCRYPTED") {
        let key = "smart_backend.private_key_password_env";
        let variable = settings.private_key_password_env.as_ref();
        let variable = variable.ok_or_else(|| invalid(format!("the SMART key is encrypted; set `{key}`")))?;
        let password = secret_from_env(key, variable)?;
        let plain = SecretDocument::from_pem(pem).ok().and_then(|(_, sealed)| {
            EncryptedPrivateKeyInfoRef::try_from(sealed.as_bytes()).ok()?.decrypt(password).ok()
        });
        let plain = plain.ok_or_else(|| {
            invalid(
                "the SMART key could not be decrypted; check its password, and that it is PKCS#8 with AES",
            )
        })?;
        return Ok(from_pkcs8(plain.as_bytes()));
    }
    Ok(match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs8(key)) => from_pkcs8(key.secret_pkcs8_der()),
        Ok(PrivateKeyDer::Pkcs1(key)) => KeyPair::from_der(key.secret_pkcs1_der()).ok().map(Pair::Rsa),
        // A P-384 key in SEC1 has a fixed layout, and ring checks that the two parts belong together.
        Ok(PrivateKeyDer::Sec1(key)) => {
            let der = key.secret_sec1_der();
            der.get(8..56).zip(der.last_chunk::<97>()).and_then(|(private, public)| p384(private, public))
        }
        _ => None,
    })
}

fn from_pkcs8(der: &[u8]) -> Option<Pair> {
    let elliptic = || EcdsaKeyPair::from_pkcs8(&ES384, der, &SystemRandom::new()).ok().map(Pair::P384);
    KeyPair::from_pkcs8(der).ok().map(Pair::Rsa).or_else(elliptic)
}

fn p384(private: &[u8], public: &[u8]) -> Option<Pair> {
    let pair = EcdsaKeyPair::from_private_key_and_public_key(&ES384, private, public, &SystemRandom::new());
    pair.ok().map(Pair::P384)
}

fn choose(jwks: &str, kid: Option<&str>) -> Result<Value> {
    let set = crate::json::parse(jwks.as_bytes()).unwrap_or_default();
    let keys = set["keys"].as_array().map_or(std::slice::from_ref(&set), Vec::as_slice);
    let fits = |key: &&Value| key["d"].is_string() && kid.is_none_or(|kid| key["kid"] == kid);
    match keys.iter().filter(fits).collect::<Vec<_>>()[..] {
        [key] => Ok(key.clone()),
        _ => Err(invalid("`jwks_file` must hold one private key, or one with the id in `smart_backend.kid`")),
    }
}

fn from_jwk(jwk: &Value) -> Option<Pair> {
    let part = |name: &str| URL_SAFE_NO_PAD.decode(jwk[name].as_str()?.trim_end_matches('=')).ok();
    if jwk["kty"] == "EC" {
        return p384(&part("d")?, &[vec![4], part("x")?, part("y")?].concat());
    }
    // Some tools write a sign byte in front of these numbers.
    let number = |name| Some(part(name)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<u8>>());
    let components = KeyPairComponents {
        public_key: PublicKeyComponents { n: number("n")?, e: number("e")? },
        d: number("d")?,
        p: number("p")?,
        q: number("q")?,
        dP: number("dp")?,
        dQ: number("dq")?,
        qInv: number("qi")?,
    };
    KeyPair::from_components(&components).ok().map(Pair::Rsa)
}

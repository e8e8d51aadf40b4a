//! The shared secret. Each end proves that it holds it, so it never crosses the wire.

use super::broken;
use crate::Result;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::io;

pub const TOKEN_VARIABLE: &str = "OAFLOW_AGENT_TOKEN";
/// Whoever poses as a relay sees one proof, and can then guess at the token without limit.
const LENGTHS: std::ops::RangeInclusive<usize> = 32..=1024;
const HOW: &str = "make one with `openadapt-flow relay --new-token`, and give both computers the same";

/// Neither `Debug` nor `Serialize`, so that it cannot slip into a log or a file.
#[derive(Clone)]
pub struct Token(Hmac<Sha256>);

/// What makes a proof good for one connection only.
pub(super) struct Challenge<'a> {
    pub driver_nonce: &'a [u8],
    pub relay_nonce: &'a [u8],
    /// Empty without TLS. Someone in the middle has two TLS sessions, whose values differ.
    pub channel: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) enum Prover {
    Driver,
    Relay,
}

impl Token {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        let key = Hmac::new_from_slice(text.as_bytes()).ok().filter(|_| LENGTHS.contains(&text.len()));
        key.map(Self)
            .ok_or_else(|| broken(format!("the relay's token must have 32 to 1024 characters; {HOW}")))
    }

    pub fn from_env() -> Result<Self> {
        let text = std::env::var(TOKEN_VARIABLE);
        Self::new(&text.map_err(|_| broken(format!("the relay needs a token in {TOKEN_VARIABLE}; {HOW}")))?)
    }

    pub(super) fn prove(&self, prover: Prover, challenge: &Challenge) -> Vec<u8> {
        self.over(prover, challenge).finalize().into_bytes().to_vec()
    }

    /// Takes the same time wherever the proof differs.
    pub(super) fn accepts(&self, prover: Prover, challenge: &Challenge, proof: &[u8]) -> bool {
        self.over(prover, challenge).verify_slice(proof).is_ok()
    }

    fn over(&self, prover: Prover, challenge: &Challenge) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        mac.update(&[prover as u8]);
        for part in [challenge.driver_nonce, challenge.relay_nonce, challenge.channel] {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac
    }
}

pub(super) fn random() -> io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|why| io::Error::other(format!("no random numbers: {why}")))?;
    Ok(bytes)
}

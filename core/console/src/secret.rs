//! Tokens and one-time codes.

use oaf_model::canon;
use oaf_store::files;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use subtle::ConstantTimeEq;

/// How long a one-time code works.
pub const CODE_LIFE: Duration = Duration::from_secs(300);

pub fn random() -> Result<String, String> {
    files::random::<24>().map(hex::encode).map_err(|why| why.0)
}

/// Takes the same time wherever the two differ.
pub fn same(ours: &str, theirs: &str) -> bool {
    canon::sha256(ours).as_bytes().ct_eq(canon::sha256(theirs).as_bytes()).into()
}

/// A code that works once, for a short while. It is kept only in memory, and a new one replaces it.
#[derive(Default)]
pub struct OneTimeCode(Mutex<Option<(String, Instant)>>);

impl OneTimeCode {
    pub fn issue(&self, now: Instant) -> Result<String, String> {
        let code = random()?;
        *crate::lock(&self.0) = Some((code.clone(), now + CODE_LIFE));
        Ok(code)
    }

    pub fn spend(&self, given: &str, now: Instant) -> bool {
        crate::lock(&self.0).take_if(|(code, ends)| same(code, given) && now < *ends).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_only_while_it_is_the_newest_and_fresh() {
        let (codes, now) = (OneTimeCode::default(), Instant::now());
        let (replaced, code) = (codes.issue(now).unwrap(), codes.issue(now).unwrap());
        assert!(!codes.spend(&replaced, now) && !codes.spend("", now));
        assert!(!codes.spend(&code, now + CODE_LIFE));
        assert!(codes.spend(&code, now));
        assert!(!codes.spend(&code, now));
    }
}

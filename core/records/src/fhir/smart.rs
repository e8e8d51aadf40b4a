//! Access tokens by SMART Backend Services: a client-credentials grant with a signed assertion.

use super::key::SigningKey;
use crate::http::{self, Http};
use crate::{Result, invalid, paging, unreadable};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use oaf_model::Params;
use oaf_model::source::{SmartBackend, SourceConfig};
use ring::rand::SystemRandom;
use serde_json::json;
use std::time::{Duration, Instant};
use url::Url;

/// The specification allows five minutes, which leaves one for a clock that is ahead.
const ASSERTION_LIFE_S: i64 = 240;
const RENEW_EARLY_S: u64 = 30;
const LONGEST_TOKEN_LIFE_S: u64 = 3600;

pub(super) struct Smart {
    settings: SmartBackend,
    /// The time limit and trust for the token endpoint, without the FHIR server's credentials.
    transport: SourceConfig,
    base: Url,
    key: SigningKey,
    token_url: Option<String>,
    token: Option<(String, Instant)>,
}

impl Smart {
    pub fn new(settings: &SmartBackend, base: &Url, config: &SourceConfig) -> Result<Self> {
        if settings.client_id.trim().is_empty() || settings.scope.trim().is_empty() {
            return Err(invalid("`smart_backend` needs a `client_id` and a `scope`"));
        }
        if !settings.scope.split_whitespace().all(only_reads) {
            return Err(invalid(
                "`smart_backend.scope` may only read; use scopes such as system/Observation.rs",
            ));
        }
        private_url(base.as_str(), "`base_url`")?;
        settings.token_url.as_deref().map(|url| private_url(url, "`smart_backend.token_url`")).transpose()?;
        let transport = SourceConfig {
            timeout_s: Some(settings.timeout_s),
            verify_tls: Some(settings.verify_tls),
            ca_file: config.ca_file.clone(),
            ..SourceConfig::default()
        };
        crate::config::check(&transport)?;
        Ok(Self {
            key: SigningKey::load(settings)?,
            token_url: settings.token_url.clone(),
            settings: settings.clone(),
            base: base.clone(),
            token: None,
            transport,
        })
    }

    pub fn token(&mut self) -> Result<String> {
        if let Some((token, _)) = self.token.as_ref().filter(|(_, renew_at)| Instant::now() < *renew_at) {
            return Ok(token.clone());
        }
        let audience = match self.token_url.clone() {
            Some(url) => url,
            None => self.discover()?,
        };
        let url = private_url(&audience, "the SMART token endpoint")?;
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("scope", &self.settings.scope)
            .append_pair("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
            .append_pair("client_assertion", &self.assertion(&audience)?)
            .finish();
        let asked_at = Instant::now();
        let mut http = Http::new(&url, "application/json", &self.transport)?;
        let reply = http.session(&Params::new())?.post(&url, "application/x-www-form-urlencoded", form);
        let reply =
            reply.map_err(|error| unreadable(format!("no SMART access token was issued: {error}")))?.body;
        let token = reply["access_token"].as_str().filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| unreadable("the SMART token endpoint answered without a token"))?;
        let life = paging::whole_number(&reply["expires_in"]).unwrap_or(0).min(LONGEST_TOKEN_LIFE_S);
        self.token =
            Some((token.to_owned(), asked_at + Duration::from_secs(life - RENEW_EARLY_S.min(life / 2))));
        self.token_url = Some(audience);
        Ok(token.to_owned())
    }

    pub fn forget(&mut self) {
        self.token = None;
    }

    fn discover(&self) -> Result<String> {
        let url = http::parse_url(&format!("{}.well-known/smart-configuration", self.base), "`base_url`")?;
        let page =
            Http::new(&url, "application/json", &self.transport)?.session(&Params::new())?.get(&url)?;
        let endpoint = page.body["token_endpoint"].as_str().map(str::to_owned);
        endpoint
            .ok_or_else(|| invalid("the FHIR server names no token endpoint; set `smart_backend.token_url`"))
    }

    fn assertion(&self, audience: &str) -> Result<String> {
        let failed = |_| unreadable("the SMART assertion could not be signed");
        let unique: [u8; 16] = ring::rand::generate(&SystemRandom::new()).map_err(failed)?.expose();
        let mut header = json!({ "alg": self.key.algorithm(), "kid": self.key.id, "typ": "JWT" });
        if let Some(jku) = &self.settings.jku {
            header["jku"] = json!(jku);
        }
        let claims = json!({
            "iss": self.settings.client_id,
            "sub": self.settings.client_id,
            "aud": audience,
            "exp": jiff::Timestamp::now().as_second() + ASSERTION_LIFE_S,
            "jti": hex::encode(unique),
        });
        let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.key.sign(signed.as_bytes()).map_err(failed)?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// A scope such as `api:fhir` names no resource, so it grants no writing.
fn only_reads(scope: &str) -> bool {
    let resource = scope.split('?').next().and_then(|scope| scope.split_once('/'));
    let rights = resource.and_then(|(_, resource)| resource.rsplit_once('.'));
    rights.is_none_or(|(_, rights)| matches!(rights, "read" | "r" | "s" | "rs"))
}

fn private_url(text: &str, what: &str) -> Result<Url> {
    let url = http::parse_url(text, what)?;
    if url.scheme() != "https" && oaf_outbound::loopback(&url).is_none() {
        return Err(invalid(format!("{what} must use https, because it is sent SMART credentials")));
    }
    Ok(url)
}

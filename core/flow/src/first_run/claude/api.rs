//! `POST /v1/messages`, with its retries. The key goes to one address, and into no message.

use crate::error::{Result, invalid};
use crate::files::env;
use reqwest::Url;
use reqwest::blocking::Client;
use reqwest::header::HeaderValue;
use serde_json::Value;
use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const BASE_URL: &str = "https://api.anthropic.com";
const VERSION: &str = "2023-06-01";
const MOST_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A longer `retry-after` ends the run, since the app's session would not outlast it.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const REPLY_LIMIT: Duration = Duration::from_secs(600);
const MOST_REPLY_BYTES: u64 = 16 << 20;
const GLANCE: Duration = Duration::from_millis(50);
const INTERRUPTED: &str = "the run was interrupted";

#[derive(Clone)]
pub(super) struct Api {
    url: Url,
    key: HeaderValue,
}

struct Failure {
    why: String,
    may_pass: bool,
    retry_after: Option<Duration>,
}

impl Api {
    pub fn new(base_url: Option<&str>, key: Option<&str>) -> Result<Self> {
        let setting = |given: Option<&str>, name| {
            given
                .map(str::to_owned)
                .or_else(|| env(name))
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let key = setting(key, "ANTHROPIC_API_KEY")
            .ok_or_else(|| invalid("the Claude agent needs your key; set ANTHROPIC_API_KEY"))?;
        let mut key = HeaderValue::from_str(&key)
            .map_err(|_| invalid("the model key has a character that no key has"))?;
        key.set_sensitive(true);
        let base = setting(base_url, "ANTHROPIC_BASE_URL").unwrap_or_else(|| BASE_URL.to_owned());
        let base = base.trim_end_matches('/');
        let url = Url::parse(&format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base))).ok();
        let url = url.filter(|url| {
            url.scheme() == "https" || (url.scheme() == "http" && oaf_outbound::loopback(url).is_some())
        });
        let url = url.ok_or_else(|| {
            invalid("the model's base URL must begin with https://, or with http:// on this computer")
        })?;
        oaf_outbound::route(&url).map_err(invalid)?;
        Ok(Self { url, key })
    }

    pub fn send(&self, body: &Value, canceled: &dyn Fn() -> bool) -> std::result::Result<Value, String> {
        let mut retries = 0;
        loop {
            // On a thread of its own, so that it can be left behind, and is outside any runtime of the host's.
            let ((tell, answer), api, body) = (mpsc::channel(), self.clone(), body.to_string());
            std::thread::Builder::new()
                .spawn(move || tell.send(api.post(body)))
                .map_err(|why| why.to_string())?;
            let failure = loop {
                match answer.recv_timeout(GLANCE) {
                    Ok(Ok(reply)) => return Ok(reply),
                    Ok(Err(failure)) => break failure,
                    Err(RecvTimeoutError::Timeout) if !canceled() => {}
                    Err(_) => return Err(INTERRUPTED.to_owned()),
                }
            };
            let pause = failure.retry_after.unwrap_or(FIRST_PAUSE * 2_u32.pow(retries));
            if !failure.may_pass || retries == MOST_RETRIES || pause > LONGEST_PAUSE {
                let wait =
                    failure.retry_after.map(|pause| format!("; it asks to wait {} s", pause.as_secs()));
                return Err(format!("the model's API failed: {}{}", failure.why, wait.unwrap_or_default()));
            }
            retries += 1;
            let paused = Instant::now();
            while paused.elapsed() < pause {
                if canceled() {
                    return Err(INTERRUPTED.to_owned());
                }
                std::thread::sleep(GLANCE);
            }
        }
    }

    fn post(&self, body: String) -> std::result::Result<Value, Failure> {
        let fails =
            |why: String, may_pass| Failure { why: self.without_the_key(&why), may_pass, retry_after: None };
        let request = self.client().map_err(|why| fails(why.to_string(), false))?.post(self.url.clone());
        let request = request.header("x-api-key", self.key.clone()).header("anthropic-version", VERSION);
        let response =
            request.header("content-type", "application/json").body(body).send().map_err(|error| {
                let error = error.without_url();
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
                // An answer that came too late may have been paid for, and the cap would not know.
                fails(
                    causes.last().map(ToString::to_string).unwrap_or_default(),
                    error.is_connect() || !error.is_timeout(),
                )
            })?;
        let (status, headers, mut bytes) =
            (response.status().as_u16(), response.headers().clone(), Vec::new());
        response
            .take(MOST_REPLY_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|why| fails(why.to_string(), true))?;
        let reply: Value = self.without_the_key(&String::from_utf8_lossy(&bytes)).parse().unwrap_or_default();
        let is_counted = ["input_tokens", "output_tokens"].iter().all(|name| reply["usage"][name].is_u64());
        if status == 200 && reply["content"].is_array() && is_counted {
            return Ok(reply);
        }
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let said = |name: &str| reply["error"][name].as_str().unwrap_or_default();
        let advice = match status {
            200 => "its answer is no message with a count of tokens; check the base URL",
            300..=399 => "a redirect is not followed, since the key would go along; check the base URL",
            401 | 403 => "check the key",
            402 => "check the account's billing",
            404 => "check the model's name and the base URL",
            413 => "the conversation has grown too large",
            408 | 409 | 429 | 500.. => "try again later",
            _ => "check the model's settings",
        };
        let id = header("request-id").map(|id| format!(", request {id}")).unwrap_or_default();
        let why = format!("HTTP {status} {:.60} {:.300} ({advice}{id})", said("type"), said("message"));
        let may_pass = matches!(status, 408 | 409 | 429 | 500..) && header("x-should-retry") != Some("false");
        let seconds = header("retry-after").and_then(|seconds| seconds.trim().parse().ok());
        let retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Err(Failure { retry_after, ..fails(oaf_engine::text::tidy(&why), may_pass) })
    }

    /// A gateway may repeat the key in its error. One of a few letters is no secret, and would spoil other words.
    fn without_the_key(&self, text: &str) -> String {
        match self.key.to_str() {
            Ok(key) if key.len() >= 8 => text.replace(key, "(the key)"),
            _ => text.to_owned(),
        }
    }

    fn client(&self) -> std::result::Result<Client, Box<dyn std::error::Error>> {
        let builder = oaf_outbound::http::client(&self.url, oaf_outbound::http::system_tls(&self.url)?)?;
        Ok(builder.connect_timeout(CONNECT_LIMIT).timeout(REPLY_LIMIT).build()?)
    }
}

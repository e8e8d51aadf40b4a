//! Fetching JSON from one origin. Nothing is ever sent to another, so credentials cannot leak to it.

use crate::config::{self, secret_from_env};
use crate::tls::Trust;
use crate::{EXECUTION_ID, Result, invalid, unreadable};
use base64::Engine;
use oaf_model::Params;
use oaf_model::source::{AuthRef, HttpCall, SourceConfig, Transport};
use reqwest::ResponseBuilderExt;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use std::cell::Cell;
use std::io::Read;
use std::time::{Duration, Instant};
use url::{Origin, Url};

const MOST_BYTES: u64 = 256 << 20;
const MOST_REDIRECTS: usize = 5;
/// A read of many pages may take this many times `timeout_s` in all.
const TIMEOUTS_IN_A_READ: u32 = 12;

pub(crate) struct Http {
    origin: Origin,
    headers: HeaderMap,
    timeout: Duration,
    trust: Trust,
    url: Url,
    /// Built at the first read, which runs off the caller's runtime.
    client: Option<Client>,
    transport: Option<Transport>,
    last_status: Cell<u16>,
}

/// The requests of one read, which share a deadline and a size limit.
pub(crate) struct Session<'a> {
    http: &'a Http,
    client: Client,
    headers: HeaderMap,
    deadline: Instant,
    bytes_left: u64,
}

pub(crate) struct Page {
    /// After any redirect.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Http {
    pub fn new(url: &Url, accept: &'static str, config: &SourceConfig) -> Result<Self> {
        // Now, so that no save leaves whose read-back would be refused.
        oaf_outbound::route(url).map_err(|why| invalid(why.0))?;
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static(accept));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        headers.insert(header::PRAGMA, HeaderValue::from_static("no-cache"));
        for (name, value) in &config.headers {
            set_header(&mut headers, name, value.expose())?;
        }
        if let Some(auth) = &config.auth {
            let (name, value) = credential(auth)?;
            set_header(&mut headers, &name, &value)?;
        }
        Ok(Self {
            origin: url.origin(),
            headers,
            timeout: config::timeout(config),
            trust: if url.scheme() == "https" { Trust::of(config)? } else { Trust::Nobody },
            url: url.clone(),
            client: None,
            transport: config.transport.clone(),
            last_status: Cell::new(0),
        })
    }

    pub fn set_bearer(&mut self, token: &str) -> Result<()> {
        set_header(&mut self.headers, "Authorization", &format!("Bearer {}", token.trim()))
    }

    pub fn was_unauthorized(&self) -> bool {
        self.last_status.take() == 401
    }

    pub fn session(&mut self, params: &Params) -> Result<Session<'_>> {
        // A host may have turned the mode on since the client was built.
        oaf_outbound::route(&self.url).map_err(|why| invalid(why.0))?;
        let client = match self.client.clone() {
            Some(client) => client,
            None => self.connect()?,
        };
        self.client = Some(client.clone());
        let mut headers = self.headers.clone();
        if let Some(id) = params.get(EXECUTION_ID) {
            set_header(&mut headers, "X-OpenAdapt-Execution-Id", id)?;
        }
        let deadline = Instant::now() + self.timeout * TIMEOUTS_IN_A_READ;
        Ok(Session { http: self, client, headers, deadline, bytes_left: MOST_BYTES })
    }

    fn connect(&self) -> Result<Client> {
        let builder = oaf_outbound::http::client(&self.url, self.trust.builder()?.with_no_client_auth());
        // An idle connection would block a server that handles one at a time, and may be stale.
        let builder = builder.map_err(|why| invalid(why.0))?.pool_max_idle_per_host(0);
        builder.build().map_err(|error| invalid(format!("HTTP could not be set up: {}", root_cause(&error))))
    }
}

impl Session<'_> {
    pub fn get(&mut self, url: &Url) -> Result<Page> {
        let response = self.follow(url)?;
        self.page(response)
    }

    /// `None` if this very address, and not one that it redirects to, answers with `absent_status`.
    pub fn get_if_there(&mut self, url: &Url, absent_status: Option<u16>) -> Result<Option<Page>> {
        let response = self.follow(url)?;
        let moved = identity(response.url()) != identity(url) || response.url().query() != url.query();
        match (response.status().as_u16(), absent_status) {
            (status, Some(absent)) if status == absent && !moved => Ok(None),
            (status @ (404 | 410), None) => Err(self.failed(&format!(
                "answered HTTP {status}; check `records_path`, or set `absent_status: {status}` if that is \
                 how it says that there is no such record"
            ))),
            _ => self.page(response).map(Some),
        }
    }

    fn follow(&self, url: &Url) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            if url.origin() != self.http.origin || !url.username().is_empty() || url.password().is_some() {
                return Err(
                    self.failed("pointed to another origin, which is never followed; check `base_url`")
                );
            }
            let response = self.send(self.client.get(url.clone()))?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
            let target = location.and_then(|location| url.join(location).ok());
            let target = target.ok_or_else(|| self.failed("answered with a redirect that leads nowhere"))?;
            if is_sign_in(&target) && !is_sign_in(&url) {
                return Err(self.failed("redirected to a sign-in page; check its credentials"));
            }
            url = target;
        }
        Err(self.failed("redirected too many times"))
    }

    /// A redirect is an error here, since the body may hold a credential.
    pub fn post(&mut self, url: &Url, content_type: &str, body: String) -> Result<Page> {
        let request = self.client.post(url.clone()).header(header::CONTENT_TYPE, content_type).body(body);
        let response = self.send(request)?;
        self.page(response)
    }

    fn send(&self, request: RequestBuilder) -> Result<Response> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let request = request.headers(self.headers.clone()).timeout(left.min(self.http.timeout));
        if let Some(transport) = &self.http.transport {
            return send_through(transport, request)
                .map_err(|why| self.failed(&format!("could not be reached: {why}")));
        }
        request.send().map_err(|error| match error.is_timeout() {
            true => self.failed("did not answer in time; raise `timeout_s` if it is slow"),
            false => self.failed(&format!("could not be reached: {}", root_cause(&error.without_url()))),
        })
    }

    fn page(&mut self, response: Response) -> Result<Page> {
        self.http.last_status.set(response.status().as_u16());
        match response.status().as_u16() {
            200 | 203 => {}
            status @ (401 | 403) => {
                return Err(self.failed(&format!("answered HTTP {status}; check its credentials")));
            }
            status => return Err(self.failed(&format!("answered HTTP {status}"))),
        }
        let (url, headers) = (response.url().clone(), response.headers().clone());
        let mut bytes = Vec::new();
        if response.take(self.bytes_left + 1).read_to_end(&mut bytes).is_err() {
            return Err(self.failed("did not finish its reply in time, or broke it off"));
        }
        self.bytes_left = (self.bytes_left.checked_sub(bytes.len() as u64))
            .ok_or_else(|| self.failed("sent more than 256 MiB; ask for fewer records"))?;
        let body = crate::json::parse(&bytes).ok_or_else(|| {
            self.failed("did not answer with complete JSON; check the path and credentials")
        })?;
        Ok(Page { url, headers, body })
    }

    /// Names only the origin, because a path may hold a record's values.
    fn failed(&self, what: &str) -> oaf_engine::ports::SourceError {
        unreadable(format!("the record source at {} {what}", self.http.origin.ascii_serialization()))
    }
}

/// The host's client carries the request, and the reply is held to the same rules as any other.
fn send_through(transport: &Transport, request: RequestBuilder) -> std::result::Result<Response, String> {
    let request = request.build().map_err(|error| root_cause(&error.without_url()))?;
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let mut call = HttpCall::default();
    (call.method, call.url) = (request.method().to_string(), request.url().to_string());
    call.headers = request.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    call.body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default().to_vec();
    call.timeout = request.timeout().copied().unwrap_or_default();
    let (status, headers, body) = transport.send(call)?;
    let reply = ::http::Response::builder().status(status).url(request.url().clone());
    let reply = headers.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value));
    reply.body(body).map(Response::from).map_err(|_| "its reply is not HTTP".to_owned())
}

pub(crate) fn parse_url(text: &str, what: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.filter(|url| text.contains("://") && !url.host_str().unwrap_or_default().contains('{'));
    let url = url.ok_or_else(|| invalid(format!("{what} must be a URL such as https://app.example/api")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid(format!(
            "{what} holds a user name or password, which would be written to disk; put user:password in \
             an environment variable and name it in verify.yaml as `auth: {{basic_env: NAME}}`"
        )));
    }
    Ok(url)
}

pub(crate) fn identity(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// A URL or a template of one, without the parts that may hold a credential.
pub(crate) fn shown(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        _ => url.to_owned(),
    }
}

fn is_sign_in(url: &Url) -> bool {
    let path = url.path().to_ascii_lowercase().replace(['-', '_'], "");
    let names = ["login", "logon", "signin", "auth", "authorize", "oauth", "oauth2", "sso", "saml"];
    path.split(['/', '.']).any(|part| names.contains(&part))
}

fn credential(auth: &AuthRef) -> Result<(String, String)> {
    let authorization = |value| Ok(("Authorization".to_owned(), value));
    match (&auth.bearer_env, &auth.basic_env, &auth.header, &auth.value_env) {
        (Some(variable), None, None, None) => {
            authorization(format!("Bearer {}", secret_from_env("auth.bearer_env", variable)?.trim()))
        }
        (None, Some(variable), None, None) => {
            let pair = secret_from_env("auth.basic_env", variable)?;
            if !pair.contains(':') {
                return Err(invalid("the variable that `auth.basic_env` names must hold user:password"));
            }
            authorization(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair)))
        }
        (None, None, Some(name), Some(variable)) => {
            Ok((name.clone(), secret_from_env("auth.value_env", variable)?))
        }
        _ => Err(invalid(
            "`auth` needs exactly one of `bearer_env`, `basic_env`, or `header` with `value_env`",
        )),
    }
}

fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let name = HeaderName::try_from(name)
        .map_err(|_| invalid("a header's name may hold only letters, digits and dashes"))?;
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
        invalid(format!("the value for the header {name} holds a control character; remove it"))
    })?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

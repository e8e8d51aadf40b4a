//! Which requests are let in: the right host, from the console's own page, with a token.

use crate::reply::{Answer, refuse};
use crate::{App, secret};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

/// One address on which the console listens.
pub struct Door {
    /// The scheme with each name and port by which a browser may reach it.
    pub origins: Vec<String>,
    pub is_for_phones: bool,
}

impl Door {
    /// Refuses a name that was rebound to this address, and whatever another site or port sends.
    pub fn check(&self, request: &Parts) -> Answer<()> {
        let forbidden = |why| Err(refuse(StatusCode::FORBIDDEN, why));
        let host = header(request, "host").unwrap_or_default().to_ascii_lowercase();
        let is_named = |origin: &&String| origin.split_once("://").is_some_and(|(_, name)| name == host);
        let Some(ours) = self.origins.iter().find(is_named).filter(|_| request.uri.host().is_none()) else {
            return forbidden("this is not the console's address; use the link that it printed");
        };
        let is_a_read = request.method == Method::GET;
        let origin_fits = header(request, "origin").map_or(is_a_read, |origin| origin == ours);
        // A QR reader may be a web page itself, and the empty page that it opens holds no data.
        let opens_the_page =
            is_a_read && request.uri.path() == "/" && header(request, "sec-fetch-dest") == Some("document");
        let site_fits = matches!(header(request, "sec-fetch-site"), None | Some("same-origin" | "none"));
        if origin_fits && (site_fits || opens_the_page) {
            Ok(())
        } else {
            forbidden("this request did not come from the console's own page")
        }
    }

    /// Each kind of token works only at its own door, so a phone's never travels without TLS.
    pub fn authenticate(&self, app: &App, request: &Parts) -> Answer<()> {
        let token = header(request, "authorization").and_then(|value| value.strip_prefix("Bearer "));
        let (is_known, why) = if self.is_for_phones {
            let phone = token.and_then(|token| app.phones.find(token, app.key()));
            (phone.is_some(), "this phone is not paired, or it was revoked")
        } else {
            let is_ours = token.is_some_and(|token| secret::same(&app.token, token));
            (is_ours, "each start of the console has a new sign-in link")
        };
        if is_known { Ok(()) } else { Err(refuse(StatusCode::UNAUTHORIZED, why)) }
    }
}

/// One that is repeated or is not text reads as empty, which nothing accepts.
fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let mut values = request.headers.get_all(name).iter();
    let first = values.next()?.to_str().ok();
    Some(first.filter(|_| values.next().is_none()).unwrap_or_default())
}

//! No-outbound mode: the addresses that this process and its browser may reach.
//!
//! A client asks [`resolve`] or [`route`], and connects to the very addresses that it is given. So under the
//! mode no name is looked up, and no spelling of an address is read in two ways.

pub mod allow;
#[cfg(feature = "http")]
pub mod http;
mod log;
mod policy;
pub mod remote_desktop;

pub use log::{Refusal, read_log, refusal_count, refused_peers};
pub use policy::Policy;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::OnceLock;
use url::Url;

pub const MODE: &str = "OPENADAPT_NO_OUTBOUND";
pub const ALLOW: &str = "OPENADAPT_NO_OUTBOUND_ALLOW";
pub const ALLOW_FILE: &str = "OPENADAPT_NO_OUTBOUND_ALLOW_FILE";
pub const LOG: &str = "OPENADAPT_NO_OUTBOUND_LOG";
/// Lets a run use a browser that we did not launch, and so cannot confine.
pub const ATTACH: &str = "OPENADAPT_NO_OUTBOUND_ATTACH";

/// A refusal, or a broken setting. It names the cause and the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

static ENFORCED: OnceLock<Policy> = OnceLock::new();

/// The policy of this process, or `None` while the mode is off. Once on, it stays as it is.
pub fn policy() -> Result<Option<&'static Policy>> {
    if let Some(policy) = ENFORCED.get() {
        return Ok(Some(policy));
    }
    let variable = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    if !switch(MODE, &variable(MODE).unwrap_or_default())? {
        return Ok(None);
    }
    enforce(Policy::from_variables(&variable)?).map(Some)
}

/// Also true of a broken setting, under which everything is refused.
pub fn is_on() -> bool {
    !matches!(policy(), Ok(None))
}

/// Turns the mode on, whatever the environment says. An earlier policy stays, and is returned.
pub fn enforce(policy: Policy) -> Result<&'static Policy> {
    Ok(ENFORCED.get_or_init(|| policy))
}

/// Reads an on-or-off variable. A slip of the finger must not pass for "off".
pub fn switch(name: &str, value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" | "strict" => Ok(true),
        "" | "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(Error(format!("{name} is {value:?}, which is neither on nor off; set it to 1 or 0"))),
    }
}

/// The only addresses at which `host` may be reached, or `None` while the mode is off.
pub fn resolve(host: &str, port: u16) -> Result<Option<Vec<SocketAddr>>> {
    policy()?.map(|policy| policy.resolve(host, port)).transpose()
}

/// [`resolve`], and the system's own lookup while the mode is off.
pub fn addresses(host: &str, port: u16) -> std::io::Result<Vec<SocketAddr>> {
    match resolve(host, port) {
        Ok(Some(addresses)) => Ok(addresses),
        Ok(None) => Ok((host, port).to_socket_addrs()?.collect()),
        Err(why) => Err(std::io::Error::new(std::io::ErrorKind::PermissionDenied, why)),
    }
}

/// The addresses to connect to, with no proxy. `None` leaves both to the client: the mode is off, and the
/// host is another computer.
pub fn route(url: &Url) -> Result<Option<Vec<SocketAddr>>> {
    let Some(host) = url.host_str() else { return Ok(None) };
    let allowed = resolve(host, url.port_or_known_default().unwrap_or_default())?;
    Ok(allowed.or_else(|| loopback(url)))
}

/// Refuses a URL whose host may not be reached. Text that is no URL is left to whoever uses it.
pub fn check_url(url: &str) -> Result<()> {
    Url::parse(url).map_or(Ok(()), |url| route(&url).map(drop))
}

/// The addresses of a host that is this computer, found without asking a name server.
pub fn loopback(url: &Url) -> Option<Vec<SocketAddr>> {
    let (found, port) = (Policy::default().find(url.host_str()?)?, url.port_or_known_default()?);
    Some(found.into_iter().map(|address| SocketAddr::new(address, port)).collect())
}

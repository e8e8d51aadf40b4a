//! The allow file.

use crate::policy::Peer;
use crate::{Error, Result, log};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

const SCHEMA: &str = "openadapt.no-outbound-allow/v1";
const MOST_BYTES: u64 = 1 << 20;
/// The ranges that the internet does not route. A listed range must lie wholly within one.
const PRIVATE: [&str; 14] = [
    "10.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.2.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
    "::1/128",
    "2001:db8::/32",
    "fc00::/7",
    "fe80::/10",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowList {
    #[serde(default)]
    pub entries: Vec<Entry>,
    schema: String,
}

/// An allowed address or range, and where it came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Entry {
    #[serde(default)]
    pub added_at: String,
    /// With a single address, this name stands for it.
    pub host: Option<String>,
    pub network: String,
    /// `manual` or `derived`.
    pub origin: String,
    /// A note for whoever writes the firewall's rules. Every port of the address is allowed.
    pub port: Option<u16>,
    pub role: Option<String>,
    pub source: Option<String>,
}

impl Default for AllowList {
    fn default() -> Self {
        Self { entries: Vec::new(), schema: SCHEMA.to_owned() }
    }
}

impl AllowList {
    pub fn read(path: &Path) -> Result<Self> {
        let broken = |why: String| Error(format!("the allow file {} cannot be used: {why}", path.display()));
        let bytes = read_small(path).map_err(|why| match why.kind() {
            std::io::ErrorKind::NotFound => broken("it is missing; `no-outbound allow add` makes it".into()),
            _ => broken(why.to_string()),
        })?;
        Self::parse(&bytes).map_err(|why| broken(why.0))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let list: Self = serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
            .map_err(|why| Error(format!("{why}; correct it")))?;
        if list.schema != SCHEMA {
            return Err(Error(format!("its `schema` must be {SCHEMA}")));
        }
        list.entries.iter().try_for_each(|entry| network(&entry.network).map(drop))?;
        Ok(list)
    }

    /// False if it says nothing new.
    pub fn add(&mut self, entry: Entry) -> bool {
        let is_new = !self.entries.iter().any(|old| {
            (network(&old.network), old.port) == (network(&entry.network), entry.port)
                && entry.pin().is_none_or(|pin| old.pin() == Some(pin))
        });
        self.entries.extend(is_new.then_some(entry));
        is_new
    }

    /// Takes out every entry for exactly this address or range.
    pub fn remove(&mut self, text: &str) -> Result<Vec<Entry>> {
        let gone = range(text)?;
        Ok(self.entries.extract_if(.., |entry| range(&entry.network) == Ok(gone)).collect())
    }
}

impl Entry {
    /// An address or a range, and perhaps a name to stand for that address.
    pub fn manual(text: &str, port: Option<u16>, host: Option<&str>) -> Result<Self> {
        let entry = Self {
            added_at: log::now(),
            host: host.map(str::to_owned),
            network: network(text)?.to_string(),
            origin: "manual".to_owned(),
            port,
            ..Self::default()
        };
        if host.is_some() && entry.pin().is_none() {
            return Err(Error(
                "give one address, and a plain name such as emr.clinic.internal for it".into(),
            ));
        }
        Ok(entry)
    }

    pub(crate) fn pin(&self) -> Option<(String, IpAddr)> {
        let one = range(&self.network).ok().filter(|range| range.prefix_len() == range.max_prefix_len())?;
        match Peer::parse(self.host.as_deref()?)? {
            Peer::Name(name) if !name.contains('*') => Some((name, one.addr())),
            _ => None,
        }
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let port = self.port.map(|port| format!(" port {port}")).unwrap_or_default();
        let name = self.pin().map(|(name, _)| format!("{name}, ")).unwrap_or_default();
        let origin = match (&self.role, &self.source) {
            (Some(role), Some(source)) => format!("{role} host, from {source}"),
            _ => "added by hand".to_owned(),
        };
        write!(out, "{}{port}  ({name}{origin})", self.network)
    }
}

/// An address or range that may be listed.
pub(crate) fn network(text: &str) -> Result<IpNet> {
    let wanted = range(text)?;
    if PRIVATE.iter().flat_map(|known| range(known)).any(|known| known.contains(&wanted)) {
        return Ok(wanted);
    }
    Err(Error(format!("{wanted} is public, or partly so; only private addresses can be allowed")))
}

/// Strict, since `010.0.0.1` is 10.0.0.1 to some programs and 8.0.0.1 to others.
fn range(text: &str) -> Result<IpNet> {
    let read = |text: &str| {
        let (address, length) = text.split_once('/').map_or((text, None), |(one, other)| (one, Some(other)));
        let written: IpAddr = address.parse().ok()?;
        let length = match length {
            Some(mask) if mask.contains('.') => ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok()?,
            Some(length) => length.parse().ok()?,
            None => IpNet::from(written).prefix_len(),
        };
        let address = written.to_canonical();
        IpNet::new(address, if address == written { length } else { length.checked_sub(96)? }).ok()
    };
    read(text.trim()).map(|range| range.trunc()).ok_or_else(|| {
        let shown: String = text.trim().chars().take(80).collect();
        Error(format!("{shown:?} is no IP address or range; give one such as 10.0.4.17 or 10.0.4.0/24"))
    })
}

pub(crate) fn read_small(path: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not an ordinary file"));
    }
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MOST_BYTES => Ok(bytes),
        _ => Err(std::io::Error::other("it is larger than the limit of 1 MiB")),
    }
}

//! What may be reached: this computer, the listed private ranges, and the names pinned to them.

use crate::allow::{self, AllowList};
use crate::{ALLOW, ALLOW_FILE, ATTACH, Error, LOG, Result, log, switch};
use ipnet::IpNet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use url::Host;

/// The default allows this computer alone.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    networks: Vec<IpNet>,
    pins: Vec<(String, IpAddr)>,
    log: Option<PathBuf>,
    may_attach: bool,
}

impl Policy {
    /// Reads every variable but the one that turns the mode on.
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let setting = |name| variable(name).filter(|value| !value.trim().is_empty());
        let mut policy = Self {
            // A later change of working folder must not lead to another log.
            log: setting(LOG).and_then(|path| std::path::absolute(path).ok()),
            may_attach: switch(ATTACH, &setting(ATTACH).unwrap_or_default())?,
            ..Self::default()
        };
        for item in setting(ALLOW).unwrap_or_default().split(',').filter(|item| !item.trim().is_empty()) {
            policy.networks.push(allow::network(item).map_err(|why| Error(format!("in {ALLOW}, {why}")))?);
        }
        if let Some(path) = setting(ALLOW_FILE) {
            for entry in AllowList::read(Path::new(&path))?.entries {
                policy.networks.push(allow::network(&entry.network)?);
                policy.pins.extend(entry.pin());
            }
        }
        Ok(policy)
    }

    /// The listed ranges.
    pub fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.networks.iter().copied()
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        address.is_loopback()
            || address.is_unspecified()
            || self.networks.iter().any(|network| network.contains(&address))
    }

    /// The allowed addresses of a host, if it has any. Nothing is logged.
    pub fn find(&self, host: &str) -> Option<Vec<IpAddr>> {
        let found = match Peer::parse(host)? {
            Peer::Address(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => vec![Ipv4Addr::LOCALHOST.into()],
            Peer::Address(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => vec![Ipv6Addr::LOCALHOST.into()],
            Peer::Address(address) => self.allows(address).then_some(address).into_iter().collect(),
            Peer::Name(name) if name == "ip6-localhost" => vec![Ipv6Addr::LOCALHOST.into()],
            Peer::Name(name) if name.rsplit('.').next() == Some("localhost") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            Peer::Name(name) => self.pins.iter().filter(|pin| pin.0 == name).map(|pin| pin.1).collect(),
        };
        (!found.is_empty()).then_some(found)
    }

    /// Never an empty list. A refusal is logged.
    pub fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let found = self.find(host).ok_or_else(|| {
            let is_address = matches!(Peer::parse(host), Some(Peer::Address(_)));
            self.refuse(if is_address { "socket.connect" } else { "socket.getaddrinfo" }, host, Some(port))
        })?;
        Ok(found.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    /// For a call that the system will make, and which so must not need a name server. `event` is one of
    /// Python's audit events.
    pub fn check_system_call(&self, event: &str, host: &str, port: Option<u16>) -> Result<()> {
        let asks_for_a_name = matches!(event, "socket.gethostbyaddr" | "socket.getnameinfo");
        let is_allowed = match host.split('%').next().unwrap_or_default().parse::<IpAddr>() {
            Ok(address) if asks_for_a_name => address.is_loopback(),
            Ok(address) => self.allows(address),
            Err(_) => host.is_empty() || host.eq_ignore_ascii_case("localhost"),
        };
        if is_allowed { Ok(()) } else { Err(self.refuse(event, host, port)) }
    }

    /// Refuses to drive a browser that we did not launch, unless told that it is confined in some other way.
    pub fn check_attach(&self) -> Result<()> {
        if self.may_attach {
            return Ok(());
        }
        Err(Error(format!(
            "no-outbound mode cannot confine a browser that it did not launch; let the run launch its own \
             (`sign-in` saves a session for it), or set {ATTACH}=1 if a firewall confines this one"
        )))
    }

    /// Logs a refusal, and words it.
    pub fn refuse(&self, event: &str, host: &str, port: Option<u16>) -> Error {
        let (host, fix) = match Peer::parse(host) {
            Some(Peer::Address(address)) if self.allows(address) => {
                (address.to_string(), "it looks up no names".to_owned())
            }
            Some(Peer::Address(address)) if allow::network(&address.to_string()).is_ok() => {
                (address.to_string(), format!("to allow it, add it to {ALLOW} or to the allow file"))
            }
            Some(Peer::Address(address)) => {
                (address.to_string(), "only private addresses can be on the allow list".to_owned())
            }
            _ => (
                host.chars().filter(|letter| !letter.is_control()).take(253).collect(),
                format!(
                    "it looks up no names, so use a private address that is allowed, or pin the name with \
                     `no-outbound allow add ADDRESS --host NAME` in the file that {ALLOW_FILE} names"
                ),
            ),
        };
        let peer = log::note(self.log.as_deref(), event, host, port);
        Error(format!("no-outbound mode refused {peer}; {fix}"))
    }
}

/// A host in its one spelling.
pub(crate) enum Peer {
    Address(IpAddr),
    Name(String),
}

impl Peer {
    /// Reads it as a browser does: `0x7f.1` and `[::ffff:7f00:1]` are both 127.0.0.1.
    pub fn parse(host: &str) -> Option<Self> {
        let address = match host.split('%').next()?.parse::<Ipv6Addr>() {
            Ok(address) => IpAddr::V6(address),
            Err(_) => match Host::parse(host).ok()? {
                Host::Ipv4(address) => address.into(),
                Host::Ipv6(address) => address.into(),
                Host::Domain(name) => return Some(Self::Name(name.trim_end_matches('.').to_owned())),
            },
        };
        Some(Self::Address(address.to_canonical()))
    }
}

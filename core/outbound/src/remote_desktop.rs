//! Allow entries for the hosts that a remote-desktop profile names: an `.rdp` file, or a session's JSON.

use crate::allow::{Entry, read_small};
use crate::{Error, Result};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::path::Path;

const RDP_PORT: u16 = 3389;
const GATEWAY_PORT: u16 = 443;

/// A role, `HOST[:PORT]`, and the port if that has none.
type Target = (&'static str, String, u16);

/// One entry for each address of each host. Names are looked up now, which takes the mode being off.
pub fn entries(profile: &Path) -> Result<Vec<Entry>> {
    let unusable = |why: String| Error(format!("the profile {} cannot be used: {why}", profile.display()));
    let text = decode(&read_small(profile).map_err(|why| unusable(why.to_string()))?);
    let targets = match text.trim_start().starts_with('{') {
        true => of_session(&serde_json::from_str(&text).map_err(|why| unusable(why.to_string()))?),
        false => of_rdp(&text),
    };
    if !targets.iter().any(|(role, ..)| *role == "session") {
        return Err(unusable("it has no `full address` line and no `target.host`".into()));
    }
    let mut entries = Vec::new();
    for (role, written, usual_port) in targets {
        let (host, port) = split(&written, usual_port)
            .ok_or_else(|| unusable(format!("its {role} host is not HOST:PORT")))?;
        let addresses: BTreeSet<IpAddr> = match host.parse() {
            Ok(address) => [address].into(),
            Err(_) => (crate::addresses(host, port).map_err(|why| unusable(format!("{host}: {why}")))?)
                .iter()
                .map(|found| found.ip())
                .collect(),
        };
        for address in addresses {
            entries.push(Entry {
                host: Some(host.to_owned()),
                origin: "derived".to_owned(),
                role: Some(role.to_owned()),
                source: Some(profile.display().to_string()),
                ..Entry::manual(&address.to_string(), Some(port), None).map_err(|why| unusable(why.0))?
            });
        }
    }
    Ok(entries)
}

/// Windows saves these files as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').to_owned()
}

/// Lines of `name:type:value`.
fn of_rdp(text: &str) -> Vec<Target> {
    let settings: HashMap<String, &str> = (text.lines())
        .filter_map(|line| {
            let (name, rest) = line.split_once(':')?;
            Some((name.trim().to_lowercase(), rest.split_once(':')?.1.trim()))
        })
        .collect();
    let setting = |name: &str| settings.get(name).copied().filter(|value| !value.is_empty());
    let port = setting("server port").and_then(|port| port.parse().ok()).unwrap_or(RDP_PORT);
    let gateway = setting("gatewayhostname").filter(|_| setting("gatewayusagemethod") != Some("0"));
    [
        ("session", setting("full address"), port),
        ("alternate", setting("alternate full address"), port),
        ("gateway", gateway, GATEWAY_PORT),
    ]
    .into_iter()
    .filter_map(|(role, host, port)| Some((role, host?.to_owned(), port)))
    .collect()
}

fn of_session(session: &Value) -> Vec<Target> {
    let target = |(role, key, usual_port): (&'static str, &str, u16)| {
        let port = session[key]["port"].to_string().trim_matches('"').parse().unwrap_or(usual_port);
        Some((role, session[key]["host"].as_str()?.trim().to_owned(), port))
    };
    [("session", "target", RDP_PORT), ("gateway", "gateway", GATEWAY_PORT)]
        .into_iter()
        .filter_map(target)
        .collect()
}

fn split(written: &str, usual_port: u16) -> Option<(&str, u16)> {
    let (host, port) = match written.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port.parse().ok()?),
        _ => (written, usual_port),
    };
    (!host.is_empty()).then(|| (host.trim_matches(['[', ']']), port))
}

//! `doctor`.

use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::doctor::Checkup;

const SURFACES: [(&str, &str); 3] =
    [("web", "Web apps"), ("desktop", "Desktop apps"), ("remote", "RDP and Citrix")];

#[derive(clap::Args)]
pub struct Args {
    /// Look at the desktop behind this relay, in place of this computer's
    #[arg(long, value_name = "URL")]
    agent_url: Option<String>,
    /// Exit 1 unless this can be driven [default: unless anything can]
    #[arg(long, value_name = "SURFACE", value_parser = SURFACES.map(|(name, _)| name))]
    require: Vec<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Outcome {
    let checkup = Checkup::take(args.agent_url.as_deref());
    if args.json {
        say!("{}", serde_json::to_string_pretty(&checkup)?);
    } else {
        show(&checkup);
    }
    let can_drive = |surface: &str| checkup.missing.get(surface).is_some_and(Vec::is_empty);
    let is_well = match args.require.as_slice() {
        [] => {
            SURFACES.iter().any(|(name, _)| can_drive(name) && (*name != "web" || args.agent_url.is_none()))
        }
        required => required.iter().all(|surface| can_drive(surface)),
    };
    Ok(if is_well { DONE } else { STOPPED })
}

fn show(checkup: &Checkup) {
    for check in &checkup.checks {
        say!("{:<8}{:<15}{}", if check.ok { "ok" } else { "MISSING" }, check.name, check.detail);
    }
    say!("");
    for (surface, title) in SURFACES {
        match checkup.missing.get(surface).filter(|missing| !missing.is_empty()) {
            Some(missing) => say!("{title}: not yet; fix {}", missing.join(" and ")),
            None => say!("{title}: ready"),
        }
    }
    if !checkup.apps.is_empty() {
        say!("Open apps: {}", checkup.apps.iter().map(String::as_str).collect::<Vec<_>>().join(", "));
    }
}

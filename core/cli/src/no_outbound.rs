//! `no-outbound allow`, and what other verbs say of the mode.

use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::no_outbound::{self, AllowFile};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or change the addresses that the mode allows
    Allow {
        /// The allow file [default: OPENADAPT_NO_OUTBOUND_ALLOW_FILE]
        #[arg(long, global = true)]
        file: Option<PathBuf>,
        #[command(subcommand)]
        action: Action,
    },
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show each entry, and where it came from
    List {
        #[arg(long)]
        json: bool,
    },
    /// Allow a private address, or a range such as 10.0.4.0/24
    Add {
        network: String,
        /// A note for the firewall's rules; every port of the address is allowed
        #[arg(long)]
        port: Option<u16>,
        /// A name that is to stand for this address, with no lookup
        #[arg(long)]
        host: Option<String>,
    },
    /// Take an address or a range off the list
    Remove { network: String },
    /// Allow the hosts in an .rdp file, or in a FreeRDP session's JSON
    Derive { profile: PathBuf },
}

pub fn main(Command::Allow { file, action }: Command) -> Outcome {
    let file = AllowFile::at(file)?;
    let offered = match action {
        Action::List { json } => return list(&file, json),
        Action::Remove { network } => return remove(&file, &network),
        Action::Add { network, port, host } => file.add(&network, port, host.as_deref())?,
        Action::Derive { profile } => file.derive(&profile)?,
    };
    for (entry, is_new) in offered {
        say!("{}: {entry}", if is_new { "added" } else { "already allowed" });
    }
    Ok(DONE)
}

fn list(file: &AllowFile, json: bool) -> Outcome {
    let entries = file.entries()?;
    if json {
        say!("{}", serde_json::to_string_pretty(&entries)?);
    } else if entries.is_empty() {
        say!("The allow list is empty, so the mode allows this computer alone.");
    } else {
        entries.iter().for_each(|entry| say!("{entry}"));
    }
    Ok(DONE)
}

fn remove(file: &AllowFile, network: &str) -> Outcome {
    let gone = file.remove(network)?;
    if gone.is_empty() {
        say!("No entry is for exactly {network}; `list` shows them.");
        return Ok(STOPPED);
    }
    gone.iter().for_each(|entry| say!("removed: {entry}"));
    Ok(DONE)
}

/// A page that lacks its script may stop a run, with nothing on the screen to say why.
pub fn tell_refusals() {
    let peers = no_outbound::refused_peers();
    if !peers.is_empty() {
        let peers = peers.join(", ");
        warn!("No-outbound mode refused {peers}. If the app needs one, see `no-outbound allow add --help`.");
    }
}

/// For a verb that watches a browser which someone else started.
pub fn warn_if_attached(is_attached: bool) {
    if is_attached && no_outbound::is_on() {
        warn!("No-outbound mode does not confine a browser that it did not launch; that takes a firewall.");
    }
}

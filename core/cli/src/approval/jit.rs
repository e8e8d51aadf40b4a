//! `jit` keeps the keys, the roster and the register that make an answer count.

use super::{RosterArgs, confirm_in_person, explained, new_key, person_key};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::trust::{self, Refusal};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Jit {
    /// Make a key, encrypted under a passphrase [default: $OPENADAPT_JIT_KEY_PASSPHRASE]
    Keygen {
        /// The PEM file to write
        #[arg(long)]
        out: PathBuf,
        #[arg(long, hide = true)]
        key_dir: Option<PathBuf>,
    },
    /// Keep the roster of people who may approve
    #[command(subcommand)]
    Approver(Approver),
    /// Register a key that signs grants, or a script's or an agent's key. Needs a terminal
    Register {
        /// What the key may do
        #[arg(long, value_parser = ["policy_signer", "admitter_key", "agent"])]
        role: String,
        /// The name of the key's holder
        #[arg(long, value_name = "NAME")]
        principal: String,
        /// As `jit keygen` printed it
        #[arg(long, value_name = "HEX")]
        public_key: String,
        #[command(flatten)]
        roster: RosterArgs,
    },
    #[command(flatten)]
    Admission(crate::compile_agent::Jit),
}

#[derive(clap::Subcommand)]
pub enum Approver {
    /// Start the roster with its first approver, the root
    Init {
        /// The name of the key's holder
        #[arg(long, value_name = "NAME")]
        principal: String,
        /// That person's key, from `jit keygen`
        #[arg(long)]
        key: PathBuf,
        #[command(flatten)]
        roster: RosterArgs,
    },
    /// Add a person
    Add {
        #[command(flatten)]
        change: Change,
        /// As `jit keygen` printed it
        #[arg(long, value_name = "HEX")]
        public_key: String,
    },
    /// Remove a person
    Remove {
        #[command(flatten)]
        change: Change,
        /// [default: the one on the roster]
        #[arg(long, value_name = "HEX")]
        public_key: Option<String>,
    },
    /// Print each approver's name and public key
    List(RosterArgs),
}

#[derive(clap::Args)]
pub struct Change {
    /// The name of the key's holder
    #[arg(long, value_name = "NAME")]
    principal: String,
    /// The key of someone who is on the roster [default: the one from `approver setup`]
    #[arg(long)]
    signer_key: Option<PathBuf>,
    #[command(flatten)]
    roster: RosterArgs,
}

pub fn jit(verb: Jit) -> Outcome {
    match verb {
        Jit::Keygen { out, .. } => {
            say!("wrote {}; public key {}", out.display(), new_key(&out).map_err(explained)?.public_key())
        }
        Jit::Admission(verb) => return crate::compile_agent::jit(verb),
        Jit::Approver(verb) => say!("{}", keep_roster(verb).map_err(explained)?),
        Jit::Register { role, principal, public_key, roster } => {
            let roster = roster.roster().map_err(explained)?;
            warn!("{principal} is to be registered as {role}, with the key {public_key}.");
            if !confirm_in_person("Is that right?").map_err(explained)? {
                say!("Not registered.");
                return Ok(STOPPED);
            }
            roster.register(&role, &principal, &public_key).map_err(explained)?;
            say!("registered {principal} as {role} in {}", roster.key_dir().display());
        }
    }
    Ok(DONE)
}

fn keep_roster(verb: Approver) -> trust::Result<String> {
    Ok(match verb {
        Approver::Init { principal, key, roster } => {
            let (roster, key) = (roster.roster()?, person_key(Some(&key))?);
            roster.init(&principal, &key)?;
            format!(
                "{principal} is the root of the new roster in {}. Whoever checks answers must name that root:\n\
                 export OPENADAPT_APPROVER_ROOT={}",
                roster.key_dir().display(),
                key.public_key()
            )
        }
        Approver::Add { change: Change { principal, signer_key, roster }, public_key } => {
            let signer =
                roster.roster()?.add(&principal, &public_key, &person_key(signer_key.as_deref())?)?;
            format!("add: {principal}, signed by {signer}")
        }
        Approver::Remove { change: Change { principal, signer_key, roster }, public_key } => {
            let roster = roster.roster()?;
            let unknown = || Refusal::new("approver_invalid", format!("{principal} is not on the roster"));
            let public_key = public_key.or(roster.list()?.remove(&principal)).ok_or_else(unknown)?;
            let signer = roster.remove(&principal, &public_key, &person_key(signer_key.as_deref())?)?;
            format!("remove: {principal}, signed by {signer}")
        }
        Approver::List(roster) => {
            let people = roster.roster()?.list()?;
            people.iter().map(|(name, key)| format!("{name}\t{key}")).collect::<Vec<_>>().join("\n")
        }
    })
}

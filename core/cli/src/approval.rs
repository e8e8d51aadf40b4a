//! `item-approval` answers a guard's request, and `jit` keeps the keys and roster that make an answer count.

use crate::{DONE, Outcome, REFUSED};
use openadapt_flow::trust::{self, Answer, PersonKey, Refusal, Roster};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct RosterArgs {
    /// The folder with approvers.json [default: $OPENADAPT_JIT_KEY_DIR or ~/.openadapt/jit]
    #[arg(long)]
    key_dir: Option<PathBuf>,
    /// The public key that the roster must descend from [default: $OPENADAPT_APPROVER_ROOT]
    #[arg(long, value_name = "HEX")]
    approver_root: Option<String>,
    /// An entry that the roster must still hold
    #[arg(long, value_name = "SEQ:SHA256", value_parser = head)]
    approver_head: Option<(usize, String)>,
}

impl RosterArgs {
    pub fn roster(&self) -> trust::Result<Roster> {
        let roster = Roster::find(self.key_dir.as_deref(), self.approver_root.as_deref())?;
        Ok(self.approver_head.iter().fold(roster, |roster, (seq, sha256)| roster.extending(*seq, sha256)))
    }
}

fn head(text: &str) -> Result<(usize, String), &'static str> {
    let parts = text.split_once(':').and_then(|(seq, digest)| Some((seq.parse().ok()?, digest)));
    let (seq, digest) = parts.ok_or("write it as SEQ:SHA256")?;
    Ok((seq, format!("sha256:{}", digest.trim_start_matches("sha256:"))))
}

#[derive(clap::Subcommand)]
pub enum ItemApproval {
    /// List the requests in a guard's folder
    Show {
        run_dir: PathBuf,
        /// Also those that are declined, used or expired
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        roster: RosterArgs,
    },
    /// Say yes to one save
    Approve(Reply),
    /// Say no to one save
    Decline {
        #[command(flatten)]
        reply: Reply,
        #[arg(long, value_parser = ["wrong_values", "wrong_record", "screen_problem"])]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Reply {
    run_dir: PathBuf,
    #[arg(long)]
    request_id: String,
    /// As `show` printed it, so that you answer what you saw
    #[arg(long)]
    request_sha256: String,
    /// Must be human
    #[arg(long)]
    decided_by: String,
    /// desktop_run_it or decision_portal
    #[arg(long)]
    route: String,
    /// Your key, from `jit keygen`. Its passphrase is read from OPENADAPT_JIT_KEY_PASSPHRASE
    #[arg(long)]
    approver_key: Option<PathBuf>,
    /// Changes nothing: the signature says who answered
    #[arg(long, hide = true)]
    unauthenticated: bool,
    #[command(flatten)]
    roster: RosterArgs,
}

pub fn item_approval(verb: ItemApproval) -> Outcome {
    let result = match verb {
        ItemApproval::Show { run_dir, all, roster } => {
            roster.roster().and_then(|roster| roster.requests(&run_dir, all))
        }
        ItemApproval::Approve(reply) => answer(reply, None),
        ItemApproval::Decline { reply, reason } => answer(reply, Some(reason)),
    };
    let status = if result.is_ok() { DONE } else { REFUSED };
    say!("{}", result.unwrap_or_else(|refusal| refusal.to_json()));
    Ok(status)
}

fn answer(reply: Reply, decline: Option<String>) -> trust::Result<String> {
    let unsigned = || Refusal::new("human_answer_unsigned", "an answer must be signed; give --approver-key");
    let key = PersonKey::load(&reply.approver_key.ok_or_else(unsigned)?)?;
    let mut answer = Answer::new(reply.request_id, reply.request_sha256);
    (answer.decline, answer.decided_by, answer.route) = (decline, reply.decided_by, reply.route);
    reply.roster.roster()?.answer(&reply.run_dir, &answer, &key)
}

#[derive(clap::Subcommand)]
pub enum Jit {
    /// Make a person's key, encrypted under OPENADAPT_JIT_KEY_PASSPHRASE
    Keygen {
        #[arg(long)]
        out: PathBuf,
        #[arg(long, hide = true)]
        key_dir: Option<PathBuf>,
    },
    /// Keep the roster of people who may approve
    #[command(subcommand)]
    Approver(Approver),
}

#[derive(clap::Subcommand)]
pub enum Approver {
    /// Start the roster with its first approver, the root
    Init {
        #[arg(long, value_name = "NAME")]
        principal: String,
        #[arg(long)]
        key: PathBuf,
        #[command(flatten)]
        roster: RosterArgs,
    },
    /// Add a person
    Add(Change),
    /// Remove a person
    Remove(Change),
    /// Print each approver's name and public key
    List(RosterArgs),
}

#[derive(clap::Args)]
pub struct Change {
    #[arg(long, value_name = "NAME")]
    principal: String,
    #[arg(long, value_name = "HEX")]
    public_key: String,
    /// The key of someone who is on the roster
    #[arg(long)]
    signer_key: PathBuf,
    #[command(flatten)]
    roster: RosterArgs,
}

pub fn jit(verb: Jit) -> Outcome {
    say!("{}", keep_roster(verb).map_err(|Refusal { code, message }| format!("{message} ({code})"))?);
    Ok(DONE)
}

fn keep_roster(verb: Jit) -> trust::Result<String> {
    Ok(match verb {
        Jit::Keygen { out, .. } => {
            format!("wrote {}; public key {}", out.display(), PersonKey::create(&out)?.public_key())
        }
        Jit::Approver(Approver::Init { principal, key, roster }) => {
            let (roster, key) = (roster.roster()?, PersonKey::load(&key)?);
            roster.init(&principal, &key)?;
            format!(
                "{principal} is the root of the new roster in {}. Whoever checks answers must name that root:\n\
                 export OPENADAPT_APPROVER_ROOT={}",
                roster.key_dir().display(),
                key.public_key()
            )
        }
        Jit::Approver(Approver::Add(Change { principal, public_key, signer_key, roster })) => {
            let signer = roster.roster()?.add(&principal, &public_key, &PersonKey::load(&signer_key)?)?;
            format!("add: {principal}, signed by {signer}")
        }
        Jit::Approver(Approver::Remove(Change { principal, public_key, signer_key, roster })) => {
            let signer = roster.roster()?.remove(&principal, &public_key, &PersonKey::load(&signer_key)?)?;
            format!("remove: {principal}, signed by {signer}")
        }
        Jit::Approver(Approver::List(roster)) => {
            let people = roster.roster()?.list()?;
            people.iter().map(|(name, key)| format!("{name}\t{key}")).collect::<Vec<_>>().join("\n")
        }
    })
}

//! `item-approval` lists and answers requests for approval, in JSON, for scripts.

mod in_person;
mod jit;

pub use in_person::{ask, can_open_a_key, confirm_in_person, line, login_name, new_key, person_key};
pub use jit::{Jit, jit};

use crate::terminal::shell_word;
use crate::{DONE, Outcome, REFUSED};
use openadapt_flow::ApprovalOptions;
use openadapt_flow::trust::{self, Answer, Delegate, Refusal, Roster};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct RosterArgs {
    /// The folder with approvers.json [default: $OPENADAPT_JIT_KEY_DIR or ~/.openadapt/jit]
    #[arg(long)]
    key_dir: Option<PathBuf>,
    /// The public key that the roster must descend from [default: $OPENADAPT_APPROVER_ROOT, or `approver setup`'s]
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

    /// Only what was given, for a run that names its own roster.
    pub fn options(&self) -> ApprovalOptions {
        let mut options = ApprovalOptions::default();
        (options.key_dir, options.approver_root) = (self.key_dir.clone(), self.approver_root.clone());
        options
    }

    /// The roster that the run names, unless the caller names one.
    fn for_run(&self, run_dir: &Path) -> trust::Result<Roster> {
        let by_flag = self.key_dir.is_some() || self.approver_root.is_some() || self.approver_head.is_some();
        let by_variable = std::env::var_os("OPENADAPT_APPROVER_ROOT").is_some_and(|root| !root.is_empty());
        if by_flag || by_variable { self.roster() } else { Roster::of_run(run_dir) }
    }
}

fn head(text: &str) -> Result<(usize, String), &'static str> {
    let parts = text.split_once(':').and_then(|(seq, digest)| Some((seq.parse().ok()?, digest)));
    let (seq, digest) = parts.ok_or("write it as SEQ:SHA256")?;
    Ok((seq, format!("sha256:{}", digest.trim_start_matches("sha256:"))))
}

#[derive(clap::Subcommand)]
pub enum ItemApproval {
    /// List the requests in a run's or a guard's folder
    Show {
        /// A run's or a guard's folder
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
        /// Why the save must not be made
        #[arg(long, value_parser = ["wrong_values", "wrong_record", "screen_problem"])]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Reply {
    /// A run's or a guard's folder
    run_dir: PathBuf,
    /// The id of the request for approval, as `show` printed it
    #[arg(long)]
    request_id: String,
    /// As `show` printed it, so that you answer what you saw
    #[arg(long)]
    request_sha256: String,
    /// human or automation [default: automation for a delegate, else human]
    #[arg(long)]
    decided_by: Option<String>,
    /// desktop_run_it or decision_portal; for a delegate, local_cli, mcp or webhook [default: the first]
    #[arg(long)]
    route: Option<String>,
    /// Your key [default: the one from `approver setup`]
    #[arg(long, value_name = "PEM")]
    approver_key: Option<PathBuf>,
    /// Have the calling program sign, through one line of JSON each way
    #[arg(long, value_parser = ["stdio"], requires = "approver_public_key", conflicts_with = "approver_key")]
    approver_signer: Option<String>,
    /// The key that it signs with
    #[arg(long, value_name = "HEX", requires = "approver_signer")]
    approver_public_key: Option<String>,
    /// Answer as an agent or a system, under the run's grant
    #[arg(long, value_name = "KIND", requires = "delegate_id", conflicts_with_all = ["approver_key", "approver_signer"])]
    delegate_kind: Option<String>,
    /// As the grant names it
    #[arg(long, value_name = "ID", requires = "delegate_kind")]
    delegate_id: Option<String>,
    /// Whom the delegate acts for
    #[arg(long, value_name = "ID", requires = "delegate_kind")]
    on_behalf_of: Option<String>,
    /// Changes nothing: the signature says who answered
    #[arg(long, hide = true)]
    unauthenticated: bool,
    /// Nor do these, which name a hosted sign-in
    #[arg(long, hide = true, alias = "auth-method")]
    approver_id: Vec<String>,
    #[command(flatten)]
    roster: RosterArgs,
}

pub fn item_approval(verb: ItemApproval) -> Outcome {
    Ok(print_json(match verb {
        ItemApproval::Show { run_dir, all, roster } => {
            roster.for_run(&run_dir).and_then(|roster| roster.requests(&run_dir, all))
        }
        ItemApproval::Approve(reply) => answer(reply, None),
        ItemApproval::Decline { reply, reason } => answer(reply, Some(reason)),
    }))
}

/// Returns the exit status.
pub fn print_json(result: trust::Result<String>) -> u8 {
    let status = if result.is_ok() { DONE } else { REFUSED };
    say!("{}", result.unwrap_or_else(|refusal| refusal.to_json()));
    status
}

pub fn explained(Refusal { code, message }: Refusal) -> String {
    format!("{message} ({code})")
}

/// What a waiting run prints. `None` is a run in the default folder.
pub fn how_to_answer(run_dir: Option<&Path>) -> String {
    let folder = run_dir.map(|dir| format!(" {}", shell_word(&dir.to_string_lossy()))).unwrap_or_default();
    format!("waiting for a signed answer; an approver gives it with: openadapt-flow approver answer{folder}")
}

fn answer(reply: Reply, decline: Option<String>) -> trust::Result<String> {
    let (run_dir, roster) = (&reply.run_dir, reply.roster.for_run(&reply.run_dir)?);
    let mut answer = Answer::new(reply.request_id, reply.request_sha256);
    answer.decline = decline;
    if let Some((kind, id)) = reply.delegate_kind.zip(reply.delegate_id) {
        if reply.decided_by.is_some_and(|by| by != "automation") {
            return Err(Refusal::new(
                "answer_fields_inconsistent",
                "a delegate's answer is decided by automation",
            ));
        }
        let mut delegate = Delegate::new(id);
        (delegate.kind, delegate.on_behalf_of) = (kind, reply.on_behalf_of);
        delegate.route = reply.route.unwrap_or(delegate.route);
        return roster.answer_as(run_dir, &answer, &delegate);
    }
    answer.decided_by = reply.decided_by.unwrap_or(answer.decided_by);
    answer.route = reply.route.unwrap_or(answer.route);
    if let Some(public_key) = reply.approver_public_key.map(|key| key.to_lowercase()) {
        return roster.answer_through(run_dir, &answer, &public_key, &|text| caller_signs(&public_key, text));
    }
    let key = person_key(reply.approver_key.as_deref()).map_err(|why| match why.code {
        "approver_not_set_up" => {
            Refusal::new("human_answer_unsigned", "an answer must be signed; give --approver-key")
        }
        _ => why,
    })?;
    roster.answer(run_dir, &answer, &key)
}

fn caller_signs(public_key: &str, message: &[u8]) -> trust::Result<String> {
    let hex: String = message.iter().map(|byte| format!("{byte:02x}")).collect();
    say!(
        "{}",
        json!({"schema": "openadapt-flow.approver-sign-request/v1", "public_key": public_key, "message_hex": hex})
    );
    let reply: Value = serde_json::from_str(&line()).unwrap_or_default();
    let signature =
        reply["signature"].as_str().filter(|_| reply["schema"] == "openadapt-flow.approver-sign-response/v1");
    signature.map(|signature| format!("ed25519:{}", signature.trim_start_matches("ed25519:"))).ok_or_else(
        || Refusal::new("approver_signature_unavailable", "the calling program gave no signature"),
    )
}

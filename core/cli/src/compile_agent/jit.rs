//! `jit status`, `review`, `admit` and `reject`: a draft's way to admission.

use crate::approval::{confirm_in_person, explained, person_key};
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::first_run::jit::{Actor, Draft};
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print a task's state, its steps and which requirements it meets, as JSON
    Status(Program),
    /// Confirm a draft's parameters, and that you have read its steps and record checks
    Review {
        #[command(flatten)]
        program: Program,
        /// Your name
        #[arg(long, value_name = "NAME")]
        principal: String,
        /// Each of the task's parameters
        #[arg(long, value_name = "NAME")]
        accept_param: Vec<String>,
        /// Each step's id, in order. With neither this nor --all-steps-shown, you are asked
        #[arg(long, value_name = "ID", conflicts_with = "all_steps_shown")]
        step: Vec<String>,
        /// Confirm that you have read every step, without being asked
        #[arg(long)]
        all_steps_shown: bool,
    },
    /// Admit a draft whose canary was verified
    Admit {
        #[command(flatten)]
        program: Program,
        /// The person at this terminal
        #[arg(long, value_name = "NAME", required_unless_present = "key", conflicts_with = "key")]
        principal: Option<String>,
        /// The key of a registered admitter, or of an agent with --policy
        #[arg(long, value_name = "PEM")]
        key: Option<PathBuf>,
        /// A signed admission policy
        #[arg(long, value_name = "FILE", requires = "key")]
        policy: Option<PathBuf>,
        /// Refuse if you reviewed the draft
        #[arg(long)]
        require_distinct: bool,
    },
    /// Set a program aside, so that the next run calls the agent
    Reject {
        #[command(flatten)]
        program: Program,
        /// Your name
        #[arg(long, value_name = "NAME")]
        principal: String,
        /// Why, for the record
        #[arg(long, default_value = "")]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Program {
    /// The task's folder, or its program folder
    program: PathBuf,
    /// Holds principals.json
    #[arg(long)]
    key_dir: Option<PathBuf>,
}

impl Program {
    fn load(&self) -> openadapt_flow::Result<Draft> {
        Draft::load(&self.program, self.key_dir.as_deref())
    }
}

pub fn main(verb: Verb) -> Outcome {
    match verb {
        Verb::Status(program) => say!("{:#}", program.load()?.status()?),
        Verb::Review { program, principal, accept_param, step, all_steps_shown } => {
            let draft = program.load()?;
            let shown = show(&draft.status()?);
            if step.is_empty()
                && !all_steps_shown
                && !confirm_in_person("Are they right?").map_err(explained)?
            {
                say!("Not reviewed.");
                return Ok(STOPPED);
            }
            if !accept_param.is_empty() {
                draft.confirm_params(Actor::Person(&principal), &accept_param)?;
            }
            draft.review(&principal, if step.is_empty() { &shown } else { &step })?;
            say!("reviewed by {principal}; a canary comes next");
        }
        Verb::Admit { program, principal, key, policy, require_distinct } => {
            let (draft, name) = (program.load()?, principal.unwrap_or_default());
            let key = key.map(|path| person_key(Some(&path))).transpose().map_err(explained)?;
            let policy = policy.map(openadapt_flow::read_document).transpose()?;
            let actor = key.as_ref().map_or(Actor::Person(&name), |key| Actor::Key(key, policy.as_ref()));
            let admission = draft.admit(actor, require_distinct)?;
            say!("{admission:#}");
            if admission["outcome"] != "admitted" {
                return Ok(super::WAITS);
            }
        }
        Verb::Reject { program, principal, reason } => {
            say!("set aside in {}", program.load()?.reject(Actor::Person(&principal), &reason)?.display());
        }
    }
    Ok(DONE)
}

/// Returns the steps' ids.
fn show(status: &Value) -> Vec<String> {
    let each = |list: &str| status[list].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    each("steps").for_each(|step| say!("{}: {}", text(&step["id"]), text(&step["intent"])));
    each("checks").for_each(|check| say!("check: {}", text(check)));
    each("params").for_each(|name| say!("parameter: {}", text(name)));
    each("steps").map(|step| text(&step["id"])).collect()
}

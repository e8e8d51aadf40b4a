//! Direct requests: proposing one from a recording, showing it, and a person's admission.

use crate::error::{Result, invalid};
use crate::{clock, files};
use oaf_engine::direct::{describe, is_admitted, spec_digest};
use oaf_model::direct::{Admission, ApiBinding, ApiProposal, PROPOSAL_FORMAT};
use oaf_model::parse;
use oaf_model::recording::Recording;
use oaf_model::workflow::{Step, Workflow};
use oaf_store::bundle::{self, API_PROPOSAL};
use oaf_store::edit;
use oaf_store::files::{cannot, pretty, replace};
use serde::Serialize;
use serde_json::json;
use std::path::Path;

pub use oaf_engine::direct::Actuator;

/// A bundle's direct requests.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Listing {
    pub api_steps: Vec<ApiStep>,
    pub not_proposed_because: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApiStep {
    pub step_id: String,
    pub intent: String,
    /// `proposed`, `admitted`, `hand_written`, or `stale` when the program has changed since the admission.
    pub status: &'static str,
    /// All that a run would send, in plain words.
    pub description: Vec<String>,
    /// The record checks that still apply.
    pub checks: Vec<String>,
    pub spec_digest: String,
    #[serde(flatten)]
    binding: ApiBinding,
}

impl ApiStep {
    fn new(workflow: &Workflow, step: &Step, binding: &ApiBinding, status: &'static str) -> Self {
        Self {
            step_id: step.id.clone(),
            intent: step.intent.clone(),
            status,
            description: describe(workflow, binding),
            checks: step.effects.iter().map(oaf_engine::judge::words::claim).collect(),
            spec_digest: spec_digest(workflow, binding),
            binding: binding.clone(),
        }
    }

    /// Whether the request carries this parameter as what names the record.
    pub fn names_the_record_by(&self, param: &str) -> bool {
        fn names(part: &serde_json::Value, param: &str) -> bool {
            let inner = part
                .as_object()
                .into_iter()
                .flat_map(|all| all.values())
                .chain(part.as_array().into_iter().flatten());
            (part["identity"] == true && part["holds"]["value"]["param"] == param)
                || inner.into_iter().any(|it| names(it, param))
        }
        names(&json!(self.binding.recorded), param)
    }
}

/// Writes the bundle's `api_proposal.json`. Nothing in it runs before [`admit`].
pub fn propose(folder: &Path, recording: &Path) -> Result<Listing> {
    let workflow = bundle::read(folder).map_err(invalid)?.workflow;
    if workflow.is_anchored() || bundle::is_composed(folder) {
        return Err(invalid(
            "a request is proposed only for a bundle that `compile` made here from a recording of ours",
        ));
    }
    let shown = oaf_store::recording::read(recording).map_err(invalid)?;
    if shown.meta.id != workflow.recording_id {
        return Err(invalid(format!("{} was not compiled from {}", folder.display(), recording.display())));
    }
    write_proposal(folder, &workflow, &shown)?;
    show(folder)
}

pub(crate) fn write_proposal(folder: &Path, workflow: &Workflow, recording: &Recording) -> Result<()> {
    let (path, proposal) = (folder.join(API_PROPOSAL), oaf_engine::direct::propose(workflow, recording));
    replace(&path, &pretty(&proposal).map_err(invalid)?).map_err(cannot("write", &path)).map_err(invalid)
}

pub fn show(folder: &Path) -> Result<Listing> {
    let workflow = bundle::read(folder).map_err(invalid)?.workflow;
    let mut listing = Listing::default();
    for step in &workflow.steps {
        let Some(binding) = &step.api_binding else { continue };
        let status = match binding.recorded {
            None => "hand_written",
            Some(_) if is_admitted(&workflow, binding) => "admitted",
            Some(_) => "stale",
        };
        listing.api_steps.push(ApiStep::new(&workflow, step, binding, status));
    }
    if listing.api_steps.iter().any(|step| step.status != "stale") {
        return Ok(listing);
    }
    let (path, again) = (folder.join(API_PROPOSAL), "run `api propose BUNDLE --recording DIR`");
    if !oaf_store::files::exists(&path) {
        listing.not_proposed_because.push(format!("the bundle has no {API_PROPOSAL}; {again}"));
        return Ok(listing);
    }
    let proposal: ApiProposal = files::read(&path, parse::file)?;
    if proposal.proposal_format > PROPOSAL_FORMAT {
        return Err(invalid(format!("{} is from a newer release; upgrade openadapt-flow", path.display())));
    }
    listing.not_proposed_because = proposal.not_proposed_because;
    match (workflow.save_step().filter(|save| save.id == proposal.step_id), proposal.binding) {
        (Some(save), Some(binding))
            if binding.recorded.is_some() && spec_digest(&workflow, &binding) == proposal.spec_digest =>
        {
            listing.api_steps = vec![ApiStep::new(&workflow, save, &binding, "proposed")];
        }
        (_, Some(_)) => {
            listing
                .not_proposed_because
                .push(format!("{API_PROPOSAL} or the program was changed after the proposal; {again}"));
        }
        (_, None) => {}
    }
    Ok(listing)
}

/// Puts the proposal that a person has been `shown` into the program. Returns the bundle's new digest.
pub fn admit(folder: &Path, shown: &ApiStep, admitted_by: &str) -> Result<String> {
    let mut workflow = bundle::read(folder).map_err(invalid)?.workflow;
    let mut raw = edit::read(folder).map_err(invalid)?;
    let is_as_shown = raw["manifest"]["content_digest"] == workflow.digest()
        && spec_digest(&workflow, &shown.binding) == shown.spec_digest;
    let at = workflow.steps.iter().position(|step| step.id == shown.step_id);
    let Some(at) = at.filter(|_| is_as_shown && shown.status == "proposed") else {
        return Err(invalid(format!("{} is no longer as it was shown; look at it again", folder.display())));
    };
    let (admitted_by, spec_digest) = (admitted_by.to_owned(), shown.spec_digest.clone());
    let admission = Some(Admission { admitted_by, admitted_at: clock::now(), spec_digest });
    let binding = ApiBinding { admission, ..shown.binding.clone() };
    raw["steps"][at]["api_binding"] = json!(binding);
    workflow.steps[at].api_binding = Some(Box::new(binding));
    raw["program_format"] = workflow.least_format().into();
    edit::write(folder, None, &mut raw, true).map_err(invalid)?;
    Ok(raw["manifest"]["content_digest"].as_str().unwrap_or_default().to_owned())
}

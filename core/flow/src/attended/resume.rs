//! Going on with a run, the signed approval that allows it, and a person's finding about its save.

use super::pause::{Pause, Paused, Status};
use super::{Setting, cannot, take_turn};
use crate::guard::{Finding, Requests};
use crate::run::{Manifest, Resumed};
use crate::trust::{PersonKey, Refusal, Result, Roster};
use crate::{ApprovalMode, ApprovalOptions, Hooks, Outcome, Run, RunOptions, RunResult, clock, files};
use oaf_engine::attend::{self, Action, State};
use oaf_engine::ports::Ledger;
use oaf_engine::save::{Attempt, Standing};
use oaf_model::config::{ApproversSection, Profile};
use oaf_model::parse;
use oaf_model::workflow::Workflow;
use oaf_store::files::Lock;
use oaf_store::{bundle, edit};
use oaf_trust::finding::{attest, is_attested};
use serde_json::{Value, json};
use std::path::Path;

const APPROVAL: &str = "approval.json";
const APPROVAL_SCHEMA: &str = "openadapt.pause-approval/v1";

/// A paused or killed run whose bundle, inputs, ledger and set-up have been checked.
pub struct Resume {
    paused: Paused,
    run: Run,
    lacks_approval: Option<Refusal>,
    _turn: Lock,
}

impl Resume {
    /// Touches neither the app nor the run's files. The setting's hooks and finding are not used.
    pub fn prepare(run_dir: &Path, setting: &Setting<'_>) -> Result<Self> {
        let turn = take_turn(run_dir)?;
        let paused = Paused::open(run_dir)?;
        paused.check_open()?;
        paused.check_fresh()?;
        let run = paused.prepare(setting, None)?;
        let was_interrupted = paused.pause.killed || paused.pause.outcome == Some(Outcome::Canceled);
        let lacks_approval = paused.check_approval(&setting.approvals).err().filter(|_| !was_interrupted);
        Ok(Self { paused, run, lacks_approval, _turn: turn })
    }

    /// Why the run stopped. It may hold record values.
    pub fn reason(&self) -> String {
        self.paused.report().summary
    }

    /// Whether it still needs a signed [`approve`], or [`Resume::confirmed`].
    pub fn needs_approval(&self) -> bool {
        self.lacks_approval.is_some()
    }

    /// A person has said yes at their own terminal.
    #[must_use]
    pub fn confirmed(self) -> Self {
        Self { lacks_approval: None, ..self }
    }

    /// Makes only the saves that are left, and replaces the folder's report.
    pub fn execute(self, hooks: Hooks<'_>) -> Result<RunResult> {
        self.lacks_approval.map_or(Ok(()), Err)?;
        self.paused.go_on(self.run, hooks)
    }
}

/// A person's leave to resume one pause.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Approval {
    /// What was done about the stop.
    pub resolution: String,
    /// The person has looked in the app, and signs that a save in doubt is not there and will not arrive.
    pub authorize_uncertain_retry: bool,
    /// The name that the key must have on the roster.
    pub approver: Option<String>,
    /// Where the roster is, if the run did not say.
    pub roster: ApprovalOptions,
}

/// Signs the approval that [`Resume`] needs, and returns the signer's name.
pub fn approve(run_dir: &Path, approval: &Approval, key: &PersonKey) -> Result<String> {
    let _turn = take_turn(run_dir)?;
    let mut paused = Paused::open(run_dir)?;
    paused.check_open()?;
    paused.check_fresh()?;
    let roster = paused.roster(&approval.roster)?;
    let sign = |paused: &Paused| {
        let document = json!({
            "schema_version": APPROVAL_SCHEMA,
            "pause_id": paused.id(),
            "bundle_content_digest": paused.manifest.bundle_content_digest,
            "resolution": approval.resolution,
            "authorize_uncertain_retry": approval.authorize_uncertain_retry,
            "approved_at": clock::now(),
        });
        attest(APPROVAL_SCHEMA, document, &roster.0, &key.0)
    };
    let signer = sign(&paused)?["signer"].as_str().unwrap_or_default().to_owned();
    if approval.approver.as_ref().is_some_and(|name| *name != signer) {
        return Err(Refusal::new("approver_mismatch", format!("this key is on the roster as {signer}")));
    }
    paused.check_bundle()?;
    let stage = paused.manifest.stage().map_err(cannot)?;
    if approval.authorize_uncertain_retry && (stage.is_in_doubt() || stage.state == State::Disputed) {
        paused.settle(Finding::NotSaved, &roster, key)?;
        paused = Paused::open(run_dir)?;
    } else if stage.is_in_doubt() {
        let why = "its save may have landed; `reconcile` the run to read the store again, or, if you have \
                   looked in the app and the entry is not there, add --authorize-uncertain-retry";
        return Err(Refusal::new("may_have_saved", why));
    }
    super::write(&run_dir.join(APPROVAL), &sign(&paused)?)?;
    paused.set_status(Status::Approved)?;
    Ok(signer)
}

fn strictness(mode: ApprovalMode) -> u8 {
    match mode {
        ApprovalMode::NotGated => 0,
        ApprovalMode::ProblemsOnly => 1,
        _ => 2,
    }
}

impl Manifest {
    /// The run's own roster comes first, so that nobody brings one of their own.
    pub(super) fn approvals(&self, run_dir: &Path, given: &ApprovalOptions) -> Result<ApprovalOptions> {
        let (own, mut all) = (self.options(run_dir).approvals, given.clone());
        let roots = own.approver_root.as_ref().zip(given.approver_root.as_ref());
        if roots.is_some_and(|(own, given)| !own.eq_ignore_ascii_case(given)) {
            return Err(Refusal::new("approval_weakened", "the approver root differs from the run's own"));
        }
        (all.wait, all.key_dir) = (all.wait.or(own.wait), all.key_dir.or(own.key_dir));
        all.approver_root = own.approver_root.or(all.approver_root);
        all.started_by = own.started_by.or(all.started_by);
        all.grant = all.grant.or(own.grant);
        Ok(all)
    }
}

impl Paused {
    pub(super) fn roster(&self, given: &ApprovalOptions) -> Result<Roster> {
        let approvals = self.manifest.approvals(&self.dir, given)?;
        approvals.roster(&self.manifest.approvers).map_err(|why| {
            Refusal::new(
                "no_roster",
                format!("there is no roster of approvers to check the key against ({why})"),
            )
        })
    }

    fn check_approval(&self, given: &ApprovalOptions) -> Result<()> {
        let lacks = |why: &str| {
            let fix = "have it signed with `approve RUN --approver-key KEY`, or resume at a terminal";
            Refusal::new("approval_required", format!("{why}; {fix}"))
        };
        let signed = files::read(&self.dir.join(APPROVAL), parse::document).ok();
        let signed = signed.filter(|signed| signed["pause_id"] == self.id());
        let signed = signed.ok_or_else(|| lacks("this pause has no approval"))?;
        match self.roster(given).and_then(|roster| is_attested(APPROVAL_SCHEMA, &signed, &roster.0)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(lacks("its approval is not signed by anyone on the roster")),
            Err(why) => Err(lacks(&why.message)),
        }
    }

    /// Returns the digest that the bundle has now.
    fn check_bundle(&self) -> Result<String> {
        let (folder, own) = (Path::new(&self.manifest.bundle), &self.manifest.bundle_content_digest);
        let why = match bundle::read(folder).map(|bundle| bundle.workflow) {
            Ok(now) if now.digest() == own.as_str() || has_only_gained_undos(folder, &now, own) => {
                return Ok(now.digest().to_owned());
            }
            Ok(_) => format!("the bundle {} has changed since this run began", self.manifest.bundle),
            Err(why) => why.0,
        };
        let fix = "put the run's own bundle back, or run the new one with the same request id";
        Err(Refusal::new("bundle_mismatch", format!("{why}; {fix}")))
    }

    pub(super) fn prepare(&self, setting: &Setting<'_>, action: Option<Action>) -> Result<Run> {
        let (manifest, mut options) = (&self.manifest, self.manifest.options(&self.dir));
        options.pin_digest = Some(self.check_bundle()?);
        if setting.approval_mode.is_some_and(|mode| strictness(mode) < strictness(manifest.approval_mode)) {
            let why = "a resumed run cannot have a weaker approval mode than it began with";
            return Err(Refusal::new("approval_weakened", why));
        }
        options.approval_mode = setting.approval_mode.or(options.approval_mode);
        options.approvals = self.manifest.approvals(&self.dir, &setting.approvals)?;
        options.params.extend(setting.params.clone());
        options.config = setting.config.clone().or(options.config);
        (options.url, options.headed) = (setting.url.clone().or(options.url), setting.headed);
        let mut run = Run::prepare(&options).map_err(cannot)?;
        // This profile would go on without the run's record source, and make a person's entry again.
        if manifest.is_checked && !options.replay && options.profile == Some(Profile::Demo) {
            let fix = "give a --config that names the run's record source, or start it again as before";
            Run::prepare(&RunOptions { profile: Some(Profile::Standard), ..options })
                .map_err(|why| cannot(format!("{why}; {fix}")))?;
        }
        let approvers = Some(manifest.approvers.clone()).filter(|own| *own != ApproversSection::default());
        let (is_attended, only_reads) = (action.is_some(), action == Some(Action::Reconcile));
        run.resume(
            Resumed {
                from_a_pause: true,
                id_is_generated: manifest.request_id_is_generated,
                is_attended,
                only_reads,
            },
            approvers,
        );

        let mut ledger = manifest.open_ledger().map_err(cannot)?;
        let fingerprint = ledger.fingerprint(&run.claimed_inputs());
        let history = ledger.history(&manifest.request_id).map_err(cannot)?;
        if Standing::of(&history).fingerprint != Some(&fingerprint) {
            let why = "these are not the values that the run began with; other values need a new run";
            return Err(Refusal::new("inputs_changed", why));
        }
        // Such runs are usually tried again from the start, under an id that this one would not notice.
        let invites_a_retry = manifest.request_id_is_generated
            || matches!(self.pause.outcome, Some(Outcome::FailedPlatform | Outcome::Canceled));
        if invites_a_retry && Standing::of(&history).intent.is_none() {
            let alike = ledger.requests_like(&fingerprint).map_err(cannot)?;
            for later in alike.iter().skip_while(|id| **id != manifest.request_id).skip(1) {
                if Standing::of(&ledger.history(later).map_err(cannot)?).intent.is_some() {
                    let why = format!("the later request {later} has sent the same entry; reject this run");
                    return Err(Refusal::new("superseded", why));
                }
            }
        }
        Ok(run)
    }

    pub(super) fn go_on(&self, run: Run, hooks: Hooks<'_>) -> Result<RunResult> {
        let stage = self.manifest.stage().map_err(cannot)?;
        if stage.is_in_doubt() {
            let mut ledger = self.manifest.open_ledger().map_err(cannot)?;
            let mut attempt = adopt(&mut ledger, &stage.save_id(&self.manifest.request_id))?;
            attempt.reopen(&mut ledger).map_err(cannot)?;
        }
        run.execute(hooks).map_err(cannot)
    }

    pub(super) fn settle(&self, finding: Finding, roster: &Roster, key: &PersonKey) -> Result<RunResult> {
        // The save that the person was shown. The ledger may have come to a later one.
        let before = self.pause.stage;
        let save = before.save_id(&self.manifest.request_id);
        let mut requests = Requests::open(None, Some(Path::new(&self.manifest.ledger)))?;
        // After a crash just here, the ledger has the finding and the report does not.
        if !requests.has_finding(&save, finding)? {
            self.check_same_save(&save)?;
            requests.settle_save(&save, finding, roster, key)?;
        }
        let (stage, mut report) = (self.manifest.stage().map_err(cannot)?, self.report());
        attend::note_finding(&mut report, before.saves_made + 1, finding == Finding::Saved, stage);
        let pause = Pause::after(&report, &self.manifest, stage);
        self.replace_report(report, pause.as_ref())
    }

    /// The id may have been freed and its save sent again, which the person was not asked about.
    fn check_same_save(&self, save: &str) -> Result<()> {
        let history = self.manifest.open_ledger().map_err(cannot)?.history(save).map_err(cannot)?;
        let stopped_ms = u64::try_from(self.pause.created_at().as_millisecond()).unwrap_or_default();
        let standing = Standing::of(&history);
        let is_newer = standing.intent.is_some_and(|intent| intent.at_ms > stopped_ms);
        if is_newer && !self.is_at(standing.run_dir) {
            let why = "another run has sent this save since; `reconcile` this run, and look in the app again";
            return Err(Refusal::new("capability_mismatch", why));
        }
        Ok(())
    }

    pub(super) fn skip(&self) -> Result<()> {
        let mut ledger = self.manifest.open_ledger().map_err(cannot)?;
        let mut attempt = adopt(&mut ledger, &self.pause.stage.save_id(&self.manifest.request_id))?;
        let why = "another run has used this request id since; continue this one to see how it stands";
        attempt
            .skip(&mut ledger)
            .map_err(cannot)?
            .then_some(())
            .ok_or(Refusal::new("action_not_allowed", why))
    }

    pub(super) fn reject(&self) -> Result<RunResult> {
        let mut ledger = self.manifest.open_ledger().map_err(cannot)?;
        // Held until the report is written, so that no other run saves under the id meanwhile.
        adopt(&mut ledger, &self.manifest.request_id)?;
        self.check_unwritten()?;
        let (mut report, mut pause) = (self.report(), self.pause.clone());
        attend::note_rejection(&mut report);
        pause.status = Status::Rejected;
        self.replace_report(report, Some(&pause))
    }

    /// Another run may have used the request id since this one stopped.
    pub(super) fn check_unwritten(&self) -> Result<()> {
        let why = "something may have been saved under this run's request id; continue it to see what";
        let is_unwritten = self.manifest.stage().map_err(cannot)?.wrote_nothing();
        if is_unwritten { Ok(()) } else { Err(Refusal::new("may_have_saved", why)) }
    }
}

/// Whether the bundle had this digest before its newest undos were added. No run carries those out.
fn has_only_gained_undos(folder: &Path, now: &Workflow, digest: &str) -> bool {
    let (Ok(mut raw), Some(manifest)) = (edit::read(folder), &now.manifest) else { return false };
    if bundle::content_digest(&raw, &manifest.file_hashes) != now.digest() {
        return false;
    }
    while let Some(undos) = raw.get_mut("undo_steps").and_then(Value::as_array_mut) {
        if undos.pop().is_none() {
            raw.as_object_mut().and_then(|members| members.remove("undo_steps"));
        }
        if bundle::content_digest(&raw, &manifest.file_hashes) == digest {
            return true;
        }
    }
    false
}

/// The id is held until the ledger is dropped.
fn adopt(ledger: &mut dyn Ledger, id: &str) -> Result<Attempt> {
    Attempt::adopt(ledger, id).map_err(|why| Refusal::new("busy", why.to_string()))
}

//! The report: a view of the ledger's entries, with the steps that led to them.

use super::wording::words;
use super::{Runner, grounding};
use crate::request::address;
use crate::save::Standing;
use crate::verify::contract_hash;
use oaf_model::canon;
use oaf_model::config::{ApprovalMode, Profile};
use oaf_model::ledger::Delivery;
use oaf_model::report::*;
use std::collections::BTreeMap;

const SCREEN_FILE: &str = "screen.png";

impl Runner<'_> {
    pub(super) fn final_report(&self, has_picture: bool) -> Report {
        let mut report = self.whole_report(self.report(has_picture));
        self.amend_anchored(&mut report);
        self.amend_approval(&mut report);
        self.amend_direct(&mut report);
        report
    }

    pub(super) fn report(&self, has_picture: bool) -> Report {
        let (workflow, standing) = (self.job.workflow, self.attempt.standing());
        let outcome = match standing.outcome() {
            Outcome::Verified if self.job.profile == Profile::Demo => Outcome::CompletedUnverified,
            outcome => outcome,
        };
        let finished = matches!(outcome, Outcome::Verified | Outcome::CompletedUnverified);
        let execution_outcome = match outcome {
            _ if finished => outcome.as_str(),
            Outcome::FailedPlatform => "FAILED",
            _ => "HALTED",
        };
        let repeat = !self.attempt.is_fresh();
        let (mut summary, mut next_step) = words(outcome, &standing, repeat);
        let window = workflow.window.as_ref();
        if window.is_some() && !finished && self.results.iter().any(|result| result.input_verified.is_some())
        {
            next_step += " The app is still open: if it shows this entry unsaved, discard that first.";
        }
        if let Some(why) =
            summary.strip_prefix("Nothing was written").filter(|_| self.fence.let_a_draft_out())
        {
            summary = format!(
                "The save was not sent{why} A draft had already reached the app, and may still be there."
            );
        }
        if outcome == Outcome::Verified && self.tier() > Some(1) {
            summary += " This is the weaker check: it read what the app shows, not the app's store.";
        }
        let results = self.step_results(&standing, finished);
        let checked_how = match standing.judgement.and(self.tier()) {
            Some(1) => "system_of_record",
            Some(2) => "separate_session",
            Some(3) => "reopened",
            Some(_) => "same_screen",
            None => "unchecked",
        };
        let taken = workflow.steps.iter().filter(|step| !self.passes_over(step));
        let armed = taken.filter(|step| step.target.row.is_some() || !step.shows.is_empty()).count();
        let saves = standing.intent.map(|intent| SaveReadback {
            step_id: intent.step_id.clone(),
            checked_how: checked_how.to_owned(),
        });
        let mut report = Report {
            report_format: REPORT_FORMAT,
            workflow_name: workflow.name.clone(),
            transaction_outcome: outcome,
            execution_outcome: execution_outcome.to_owned(),
            success: outcome == Outcome::Verified || (finished && self.job.profile == Profile::Demo),
            execution_completed: finished,
            production_eligible: outcome == Outcome::Verified,
            canceled: outcome == Outcome::Canceled,
            idempotent_replay: repeat,
            transaction_platform_fault: outcome == Outcome::FailedPlatform,
            execution_profile: Some(self.job.profile),
            execution_target_kind: Some(window.map_or("web", |window| window.kind.as_str()).to_owned()),
            execution_origin: window.is_none().then(|| address(self.job.url).origin),
            execution_entry_url: window.is_none().then(|| self.job.url.to_owned()),
            params: self.inputs.params.clone(),
            idempotency_key: Some(self.attempt.request_id().to_owned()),
            bundle_content_digest: Some(workflow.digest().to_owned()),
            halt: (!finished).then(|| halt(&results, &summary, &standing)),
            readback: Some(Readback {
                checked_how: checked_how.to_owned(),
                saves: saves.into_iter().collect(),
                ..Readback::default()
            }),
            approval: Some(self.approval()),
            rung_counts: rung_counts(&results),
            model_calls: self.model_calls,
            heal_count: results.iter().filter(|result| result.heal.is_some()).map(|_| 1).sum(),
            identity_applicable_steps: armed,
            identity_armed_steps: armed,
            external_network_calls: "unknown".to_owned(),
            steps_not_reached: workflow
                .steps
                .iter()
                .skip(results.len())
                .filter(|_| !repeat)
                .map(|step| step.intent.clone())
                .collect(),
            stop: standing.stop.cloned(),
            record_check: standing.judgement.cloned(),
            fence: Some(FenceReport {
                kind: if self.fence.sees_the_save() || workflow.save_step().is_none() {
                    "request"
                } else {
                    "input"
                }
                .to_owned(),
                held_back: self.fence.held_back().iter().map(|note| self.inputs.conceal(note)).collect(),
                let_through: self.fence.let_through().iter().map(|note| self.inputs.conceal(note)).collect(),
                draft_sent: self.fence.let_a_draft_out(),
            }),
            earlier_run_dir: repeat.then(|| standing.run_dir.to_owned()),
            screen_png: has_picture.then(|| SCREEN_FILE.to_owned()),
            summary,
            next_step,
            results,
            ..Report::default()
        };
        self.add_journal(&mut report, &standing);
        report.outcome_envelope = Some(self.envelope(&report, armed));
        report
    }

    fn tier(&self) -> Option<u8> {
        self.world.source.as_ref().map(|source| source.tier())
    }

    fn step_results(&self, standing: &Standing, finished: bool) -> Vec<StepResult> {
        let mut results = self.results.clone();
        for identity in results.iter_mut().filter_map(|result| result.identity.as_mut()) {
            identity.observed = self.inputs.conceal(&identity.observed);
        }
        if let Some(step) =
            self.job.workflow.save_step().filter(|_| standing.intent.is_some() && results.is_empty())
        {
            results.push(StepResult {
                step_id: step.id.clone(),
                intent: step.intent.clone(),
                risk: step.risk,
                skipped: true,
                ..StepResult::default()
            });
        }
        let Some(last) = results.last_mut() else { return results };
        last.ok = finished;
        last.safety_halt = !finished && standing.stop.is_none_or(|stop| stop.kind != StopKind::Platform);
        last.failure_category =
            (!finished).then(|| if last.safety_halt { "safety_halt" } else { "runtime_failure" }.to_owned());
        last.error = standing
            .stop
            .map(|stop| &stop.reason)
            .or(standing.judgement.map(|found| &found.reason))
            .filter(|_| !finished)
            .cloned();
        if let Some(stop) = standing.stop.filter(|stop| stop.kind == StopKind::WrongRecord) {
            let (status, mode) = ("mismatch".to_owned(), "structured".to_owned());
            last.identity = Some(Identity {
                status,
                mode,
                coverage: 0.0,
                expected: stop.expected.clone(),
                observed: stop.found.join(" | "),
            });
        }
        if let (Some(Delivery::Sent { status: Some(status) }), Some(save)) =
            (standing.delivery, &self.job.traffic.save)
        {
            last.server_responses.push(ServerResponse { method: save.method.clone(), status: *status });
        }
        last.effect_contract_hashes =
            standing.intent.iter().flat_map(|intent| &intent.effects).map(contract_hash).collect();
        let Some(judgement) = standing.judgement else { return results };
        let substrate = self.world.source.as_ref().map_or("", |source| source.substrate());
        last.effect_verified = Some(judgement.verdict == Verdict::Confirmed);
        for (finding, hash) in judgement.effects.iter().zip(&last.effect_contract_hashes) {
            let verdict = format!("{:?}", finding.verdict).to_uppercase();
            last.effect_results
                .push(format!("[{substrate}] {}: {verdict}: {}", finding.kind, finding.reason));
            last.effect_field_checks.extend(finding.fields.iter().cloned());
            last.effect_evidence.push(EffectEvidence {
                effect_contract_hash: hash.clone(),
                substrate: substrate.to_owned(),
                verifier_identity: self
                    .world
                    .source
                    .as_ref()
                    .map(|source| format!("sha256:{}", canon::sha256(source.identity()))),
                verification_tier: self.tier(),
                initial_verdict: finding.verdict,
                final_verdict: finding.verdict,
                observed_effect: finding.observed,
            });
        }
        results
    }

    fn add_journal(&self, report: &mut Report, standing: &Standing) {
        let steps = &self.job.workflow.steps;
        let Some((position, step)) = steps.iter().enumerate().find(|(_, step)| step.saves()) else { return };
        let attempt_state = match (standing.intent, standing.delivery) {
            (None, _) => "not_actuated",
            (Some(intent), _) if intent.by_hand => "not_actuated",
            (_, Some(Delivery::Sent { .. })) => "delivered",
            _ => "delivery_uncertain",
        };
        let verdict = standing.judgement.map(|judgement| judgement.verdict);
        let observed = standing.judgement.and_then(|all| {
            all.effects.iter().find(|one| one.verdict != Verdict::Confirmed).or(all.effects.first())
        });
        report.effect_journal.push(JournalEntry {
            step_id: step.id.clone(),
            intent: step.intent.clone(),
            consequential: true,
            attempt_state: attempt_state.to_owned(),
            observed_effect: observed.map_or(
                if standing.intent.is_some() { Observed::Unknown } else { Observed::Absent },
                |one| one.observed,
            ),
            effect_verified: verdict.map(|verdict| verdict == Verdict::Confirmed),
            intended_effect_contract_hashes: standing
                .intent
                .iter()
                .flat_map(|intent| &intent.effects)
                .map(contract_hash)
                .collect(),
        });
        let status = match verdict {
            Some(Verdict::Confirmed) => "confirmed",
            Some(Verdict::Refuted) => "refuted",
            _ => "unknown",
        };
        report.change_ledger.extend(standing.intent.map(|intent| ChangeEntry {
            position: position + 1,
            step_id: step.id.clone(),
            intent: step.intent.clone(),
            attempt_state: attempt_state.to_owned(),
            status: status.to_owned(),
            may_need_undo: !intent.by_hand,
        }));
    }

    fn approval(&self) -> Approval {
        let gated = self.world.approver.is_some();
        let decision = match self.approved {
            Some(true) => "approved",
            Some(false) if self.world.approver.as_ref().is_some_and(|one| !one.was_answered()) => {
                "approval_required"
            }
            Some(false) => "declined",
            None if gated => "stop_before_saving",
            None => "not_gated",
        };
        Approval {
            mode: if gated { ApprovalMode::EachItem } else { ApprovalMode::NotGated },
            decision: decision.to_owned(),
            needs_person: gated,
            approvals: Vec::new(),
        }
    }

    fn envelope(&self, report: &Report, armed: usize) -> Envelope {
        let (results, steps) = (&report.results, &self.job.workflow.steps);
        let taken = steps.iter().filter(|step| !self.passes_over(step));
        let identities = results
            .iter()
            .filter(|result| result.identity.as_ref().is_some_and(|one| one.status == "verified"))
            .count();
        let findings = report.record_check.iter().flat_map(|judgement| &judgement.effects);
        let passed = Contracts {
            authorization: usize::from(self.approved == Some(true)),
            identity: identities,
            postcondition: results.iter().filter(|result| result.input_verified == Some(true)).count(),
            effect: findings.filter(|finding| finding.verdict == Verdict::Confirmed).count(),
        };
        let effect_class = format!("effect_tier_{}", self.tier().unwrap_or(1));
        let classes = [
            (effect_class.as_str(), passed.effect),
            ("identity", passed.identity),
            ("postcondition", passed.postcondition),
        ];
        Envelope {
            version: "openadapt.execution-outcome/v1".to_owned(),
            outcome: report.execution_outcome.clone(),
            profile: report.execution_profile,
            production_eligible: report.production_eligible,
            execution_completed: report.execution_completed,
            required_contracts: Contracts {
                authorization: usize::from(self.world.approver.is_some()),
                identity: armed,
                postcondition: taken.filter(|step| step.enters_a_value() || step.saves()).count(),
                effect: steps.iter().map(|step| step.effects.len()).sum(),
            },
            evidence_classes: classes
                .iter()
                .filter(|(_, count)| *count > 0)
                .map(|(class, _)| (*class).to_owned())
                .collect(),
            passed_contracts: passed,
            model_calls: report.model_calls,
            external_network_calls: report.external_network_calls.clone(),
        }
    }
}

fn halt(results: &[StepResult], summary: &str, standing: &Standing) -> Halt {
    Halt {
        state_id: results.last().map(|last| last.step_id.clone()).unwrap_or_default(),
        intent: results.last().map(|last| last.intent.clone()).unwrap_or_default(),
        reason: summary.to_owned(),
        outcome: "halt".to_owned(),
        observed_texts: standing.stop.map(|stop| stop.found.clone()).unwrap_or_default(),
        completed_intents: results
            .iter()
            .filter(|result| result.ok)
            .map(|result| result.intent.clone())
            .collect(),
    }
}

fn rung_counts(results: &[StepResult]) -> BTreeMap<String, usize> {
    let found = results.iter().filter_map(|result| result.resolution.as_ref());
    let proposed = found.clone().filter(|found| found.rung == grounding::RUNG).count();
    let mut counts = BTreeMap::from([("structural".to_owned(), found.count() - proposed)]);
    counts.extend((proposed > 0).then(|| (grounding::RUNG.to_owned(), proposed)));
    counts
}

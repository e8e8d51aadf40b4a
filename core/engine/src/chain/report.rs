//! One report from the children's.

use super::step_id;
use crate::run::{not_reached, partly_done, prepend};
use oaf_model::composition::Composition;
use oaf_model::report::{Cause, ChangeEntry, Report};
use oaf_model::workflow::Workflow;

/// The children that began, in order.
#[derive(Default)]
pub struct Ended {
    pub reports: Vec<Report>,
    /// Why the next did not begin, though the last of these is complete.
    pub blocked: Option<String>,
}

pub fn joined(plan: &Composition, programs: &[&Workflow], whole: &Workflow, ended: Ended) -> Report {
    let Ended { mut reports, blocked } = ended;
    let began = reports.len();
    reports.iter_mut().zip(&plan.children).for_each(|(report, child)| name_steps(report, &child.name));
    let passed_over = reports.iter().zip(&plan.children).filter_map(|(report, child)| {
        let stop = report.stop.as_ref().filter(|stop| stop.cause == Some(Cause::PassedOver))?;
        Some(format!(" {} was passed over, as the plan allows: {}.", child.name, stop.reason))
    });
    let passed_over: String = passed_over.collect();
    let steps_before = |child: usize| programs.iter().take(child).map(|it| it.steps.len()).sum::<usize>();
    let mut report = reports.pop().unwrap_or_default();
    report.change_ledger.iter_mut().for_each(|entry| entry.position += steps_before(reports.len()));
    for (at, earlier) in reports.iter().enumerate().rev() {
        prepend(&mut report, earlier, steps_before(at));
        report.total_ms += earlier.total_ms;
        report.model_calls += earlier.model_calls;
        if let (Some(all), Some(earlier)) = (&mut report.approval, &earlier.approval) {
            all.approvals.splice(..0, earlier.approvals.iter().cloned());
        }
    }
    let saves = || whole.steps.iter().zip(1..).filter(|(step, _)| step.saves());
    for (save, position) in saves() {
        if report.change_ledger.iter().all(|entry| entry.position != position) {
            report.change_ledger.push(not_reached(
                save,
                position,
                blocked.is_some() && position > steps_before(began),
            ));
        }
    }
    report.change_ledger.sort_by_key(|entry| entry.position);
    report
        .steps_not_reached
        .extend(whole.steps.iter().skip(steps_before(began)).map(|step| step.intent.clone()));
    (report.workflow_name, report.bundle_content_digest) =
        (whole.name.clone(), Some(whole.digest().to_owned()));

    let name = |at: usize| plan.children.get(at).map_or("", |child| &child.name);
    let why = match (&blocked, &report.stop) {
        (Some(why), _) => format!("{} did not begin: {why}", name(began)),
        _ if report.execution_completed && !passed_over.is_empty() => {
            let made =
                report.change_ledger.iter().filter(|it| it.status == "confirmed" || it.may_need_undo).count();
            report.summary = format!("{made} of {} saves made.{passed_over}", saves().count());
            "If what was passed over is still wanted, run that program by itself."
                .clone_into(&mut report.next_step);
            return report;
        }
        _ if report.execution_completed => {
            let last =
                report.summary.split_once(" saves were made. ").map_or(&*report.summary, |(_, last)| last);
            if !report.idempotent_replay && report.change_ledger.iter().all(|entry| entry.status != "refuted")
            {
                report.summary = format!("All {} saves were made. {last}", saves().count());
            }
            return report;
        }
        (None, Some(stop)) => format!("{} stopped before its save: {}", name(reports.len()), stop.reason),
        (None, None) => format!("{} is in doubt. {}", name(reports.len()), report.summary),
    };
    // A save that a person signed for is made, though no read-back says so.
    let is_made = |entry: &&ChangeEntry| {
        let is_behind = entry.position <= steps_before(reports.len() + usize::from(blocked.is_some()));
        entry.status == "confirmed" || (is_behind && entry.may_need_undo)
    };
    let made = report.change_ledger.iter().filter(is_made).count();
    if made > 0 || blocked.is_some() {
        partly_done(&mut report, &format!("{made} of {} saves", saves().count()), &why);
    }
    report
}

fn name_steps(report: &mut Report, child: &str) {
    let ids = (report.results.iter_mut().map(|it| &mut it.step_id))
        .chain(report.effect_journal.iter_mut().map(|it| &mut it.step_id))
        .chain(report.change_ledger.iter_mut().map(|it| &mut it.step_id))
        .chain(report.readback.iter_mut().flat_map(|it| &mut it.saves).map(|it| &mut it.step_id))
        .chain(report.halt.iter_mut().map(|it| &mut it.state_id));
    ids.filter(|id| !id.is_empty()).for_each(|id| *id = step_id(child, id));
}

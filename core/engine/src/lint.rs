//! Names each gap in what a program checks.

use crate::anchored;
use crate::judge::words;
use crate::text::quoted;
use oaf_model::check::{Effect, ValueExpr};
use oaf_model::target::Subject;
use oaf_model::traffic::{Held, Slot};
use oaf_model::workflow::{Action, ParamKind, Step, Workflow};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// `run` refuses the program under the standard profile.
    Error,
    Warning,
    Info,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warn",
            Self::Info => "info",
        }
    }
}

/// Something that a program does not check.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gap {
    pub severity: Severity,
    /// A fixed name, such as `field_not_compared`.
    pub code: &'static str,
    pub step_id: Option<String>,
    pub message: String,
}

impl std::fmt::Display for Gap {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let severity = self.severity.as_str();
        let step = self.step_id.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
        write!(out, "{severity} ({}){step} {}", self.code, self.message)
    }
}

/// The worst first.
pub fn lint(workflow: &Workflow) -> Vec<Gap> {
    let workflow = &*crate::graph::with_shown_lines(workflow);
    let mut gaps = Vec::new();
    let mut add = |severity, code, step: Option<&Step>, message: String| {
        gaps.push(Gap { severity, code, step_id: step.map(|step| step.id.clone()), message })
    };
    for note in &workflow.notes {
        add(Severity::Info, "note", None, note.clone());
    }
    for step in &workflow.steps {
        for key in step.target.row.iter().flat_map(|row| &row.keys).filter(|key| key.value.param.is_none()) {
            let message = format!(
                "Every run uses the row with {}. To choose it in each run, record with --param NAME=VALUE.",
                words::value(&key.value)
            );
            add(Severity::Warning, "fixed_record", Some(step), message);
        }
    }
    for step in workflow.steps.iter().filter(|step| anchored::opens_a_row(step) && !step.saves()) {
        if anchored::anchor(step).is_some_and(|anchor| anchor.identity_template.structured_params.is_empty())
        {
            let message = "Every run uses the row of the demonstration. To choose it in each run, record the task again.";
            add(Severity::Warning, "fixed_record", Some(step), message.to_owned());
        }
    }
    for name in workflow.params.keys() {
        let chooses = |step: &Step| {
            anchored::anchor(step)
                .is_some_and(|anchor| anchor.identity_template.structured_params.contains(name))
                || step
                    .target
                    .row
                    .iter()
                    .flat_map(|row| &row.keys)
                    .any(|key| key.value.param.as_ref() == Some(name))
        };
        let enters = |step: &Step| {
            step.param.as_ref() == Some(name) || names(&json!([step.widget, step.dialog]), name)
        };
        if !workflow.steps.iter().any(|step| enters(step) || chooses(step)) {
            let message = format!(
                "No step enters <{name}> or picks a row by it, so a run with another value will stop."
            );
            add(Severity::Warning, "unused_param", None, message);
        }
    }
    if workflow.save_step().is_none() {
        add(
            Severity::Error,
            "no_save",
            None,
            "The recording showed no save, so there is nothing to verify.".to_owned(),
        );
    }
    for undo in workflow.undo_steps.iter().filter(|undo| undo.awaits_acceptance()) {
        let message = format!("The undo {} is only proposed. `undo accept` makes it available.", undo.id);
        add(Severity::Info, "undo_proposed", None, message);
    }
    let parts = crate::run::parts(workflow);
    if parts.is_empty() {
        of_the_save(workflow, &mut add);
    }
    for mut part in parts {
        // A save answers for what was entered on the way to it, and for the record that it is about.
        let program = json!([part.steps, part.traffic]);
        part.params.retain(|name, _| {
            let is_key = workflow.param_specs.get(name).is_some_and(|spec| spec.kind == ParamKind::EntityRef);
            part.steps.iter().any(|step| step.param.as_ref() == Some(name))
                || (is_key && names(&program, name))
        });
        of_the_save(&part, &mut add);
    }
    gaps.sort_by_key(|gap| gap.severity);
    gaps
}

/// The gaps of a program, or a part of one, that has a single save.
fn of_the_save(workflow: &Workflow, add: &mut impl FnMut(Severity, &'static str, Option<&Step>, String)) {
    let Some(save) = workflow.save_step() else { return };
    let compared: Vec<&ValueExpr> = save.effects.iter().flat_map(Effect::values).collect();
    let carries =
        workflow.traffic.save.iter().chain(&workflow.traffic.harmless).flat_map(|shape| &shape.carries);
    let carried: Vec<&ValueExpr> = carries
        .clone()
        .filter_map(|carried| if let Held::Value(expr) = &carried.holds { Some(expr) } else { None })
        .collect();
    let is_key =
        |name: &String| workflow.param_specs.get(name).is_some_and(|spec| spec.kind == ParamKind::EntityRef);
    // A hidden field cannot vouch for itself; a part of the address is known by being demanded of the request too.
    let is_the_address = |expr: &ValueExpr| {
        let is_a_new_rows = expr.param.as_ref().is_some_and(|name| name.starts_with(crate::inputs::NEW_KEY));
        is_a_new_rows
            || matches!(expr.page, Some(Slot::Segment(_)))
            || (expr.page.is_some() && carried.contains(&expr))
    };
    let uses = |exprs: &[&ValueExpr], name: &String| {
        exprs.iter().any(|expr| expr.param.as_ref() == Some(name) || (is_the_address(expr) && is_key(name)))
    };

    if save.effects.is_empty() {
        add(
            Severity::Error,
            "missing_effect_contract",
            Some(save),
            match workflow.is_anchored() {
                true => {
                    "No record check follows the save. Add one with scaffold-verifier and bind-record-checks."
                }
                false => "No record check follows the save. Record again with --verify.",
            }
            .to_owned(),
        );
    } else {
        for name in workflow.params.keys().filter(|name| !uses(&compared, name)) {
            let step = workflow.steps.iter().find(|step| step.param.as_ref() == Some(name));
            let message = if is_key(name) {
                format!("No check confirms that the save is filed under <{name}>.")
            } else {
                format!("No check compares <{name}> with the store.")
            };
            add(Severity::Warning, "field_not_compared", step, message);
        }
        let fixed = workflow
            .steps
            .iter()
            .filter(|step| save.form.contains(&step.id) && (step.param.is_none() || step.secret));
        for step in fixed.filter(|step| !is_compared(step, &save.effects)) {
            let message = format!(
                "No check compares the field {} with the store.",
                quoted(step.field_label.as_deref().unwrap_or_default())
            );
            add(Severity::Warning, "field_not_compared", Some(step), message);
        }
        if save.audit.is_none() {
            add(Severity::Info, "no_audit", Some(save), "Other rows and tables are not compared.".to_owned());
        }
    }
    if workflow.is_anchored() {
        let message = "No traffic was recorded, so the save's request is known only by its values: it is sent once, but which record it names is not checked.";
        add(Severity::Info, "values_fence", Some(save), message.to_owned());
    } else if workflow.traffic.save.is_none() {
        let message = "The save is not a request that the browser shows, so only its input is gated: a page that sends it twice is not stopped.";
        add(Severity::Warning, "input_fence", Some(save), message.to_owned());
    } else {
        let is_a_box = |name: &String| {
            workflow
                .steps
                .iter()
                .any(|step| step.action == Action::SetChecked && step.param.as_ref() == Some(name))
        };
        for name in workflow.params.keys().filter(|name| !uses(&carried, name) && !is_a_box(name)) {
            add(
                Severity::Warning,
                "field_not_fenced",
                Some(save),
                format!("<{name}> was not found in the save's request, so it is not checked there."),
            );
        }
    }
    for name in workflow.params.keys().filter(|name| is_key(name) && !workflow.is_anchored()) {
        let is_it = |expr: &ValueExpr| expr.param.as_ref() == Some(name);
        let on_screen = save.shows.iter().any(|shown| matches!(&shown.what, Subject::Key(key) if is_it(key)))
            || save.target.row.iter().flat_map(|row| &row.keys).any(|key| is_it(&key.value))
            || workflow
                .steps
                .iter()
                .any(|step| save.form.contains(&step.id) && step.param.as_ref() == Some(name));
        if !on_screen {
            add(
                Severity::Warning,
                "unarmed_click",
                Some(save),
                format!(
                    "The screen of the save does not show <{name}>, so the record is not confirmed there."
                ),
            );
        }
    }
}

/// Whether a check speaks of a field whose value is fixed. An option may be stored by its key, so its name counts too.
fn is_compared(step: &Step, effects: &[Effect]) -> bool {
    let mut fields = effects
        .iter()
        .flat_map(|effect| effect.selector.iter().chain(effect.field.iter().zip(&effect.value)));
    let names = [&step.target.field, &step.target.id, &step.target.name];
    let by_value = |expr: &ValueExpr| {
        step.action != Action::SetChecked
            && expr.literal.as_ref().zip(step.text.as_ref()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    !step.secret
        && fields.any(|(column, expr)| {
            expr.leaves().into_iter().any(by_value)
                || (expr.literal.is_some()
                    && names.iter().any(|name| crate::names::kinship(name, column) > 0))
        })
}

/// A parameter given another value than the demonstration's, although neither the program nor the record
/// `source` uses it. The run would save the old value, and no check would notice.
pub fn ignored_param<'a>(
    workflow: &'a Workflow,
    given: &oaf_model::Params,
    source: &Value,
) -> Option<&'a str> {
    let mut changed =
        workflow.params.iter().filter(|(name, shown)| given.get(*name).is_some_and(|value| value != *shown));
    let program = json!([workflow.steps, workflow.traffic]);
    let ignored =
        changed.find(|(name, _)| !names(&program, name) && !source.to_string().contains(name.as_str()));
    ignored.filter(|_| !workflow.is_anchored()).map(|(name, _)| name.as_str())
}

/// Whether anything in this part of a program stands for the parameter's value.
pub(crate) fn names(part: &Value, param: &str) -> bool {
    match part {
        Value::Object(members) => {
            members.iter().any(|(key, one)| (key == "param" && one == param) || names(one, param))
        }
        Value::Array(items) => items.iter().any(|one| names(one, param)),
        Value::String(text) => text.contains(&format!("{{{param}}}")),
        _ => false,
    }
}

//! Ties an undo's steps to one save of a program, and refuses what could never take that save back.

use crate::judge::words;
use crate::lint::names;
use crate::run::parts;
use crate::text::quoted;
use oaf_model::Params;
use oaf_model::check::{Effect, EffectKind, ValueExpr};
use oaf_model::workflow::{Restore, Step, UndoProposal, UndoStep, Workflow};
use serde_json::json;

const MOST_ID_CHARS: usize = 64;
const MOST_INTENT_CHARS: usize = 512;

/// Completes `named`, which has its id, intent, source and the save that it undoes, from the program `own`.
pub fn declare(task: &Workflow, named: UndoStep, own: &Workflow) -> Result<UndoStep, String> {
    check_names(task, &named)?;
    let saves = || task.steps.iter().filter(|step| step.saves());
    let Some(undone) = saves().find(|save| save.id == named.undoes) else {
        let ids: Vec<_> = saves().map(|save| format!("{} ({})", save.id, save.intent)).collect();
        return Err(format!(
            "{} is no save of this program; its saves are: {}",
            quoted(&named.undoes),
            ids.join(", ")
        ));
    };
    if undone.effects.is_empty() {
        return Err(format!(
            "{} has no record check, so no run could confirm it; record with --verify",
            undone.id
        ));
    }
    let save = the_save(own)?;
    let is_unknown = |name: &&String| {
        [own, task].iter().all(|it| !it.param_specs.contains_key(*name) && !it.secret_params.contains(*name))
    };
    let mut used = save.effects.iter().flat_map(Effect::values).filter_map(|expr| expr.param.as_ref());
    if let Some(name) = used.find(is_unknown) {
        return Err(format!("a check of the undo needs <{name}>, which a run of this program lacks"));
    }
    let (mut takes, mut fields) = (Params::new(), Params::new());
    for (table, column, expr) in save.effects.iter().flat_map(columns) {
        let of_task = undone.effects.iter().flat_map(columns).find(|one| (one.0, one.1) == (table, column));
        if let Some((own, theirs)) = expr.param.clone().zip(of_task.and_then(|one| one.2.param.clone())) {
            takes.entry(own).or_insert(theirs);
        }
    }
    for effect in &save.effects {
        let param = effect.value.as_ref().and_then(|value| value.param.clone());
        let edits_it = |other: &Effect| {
            other.kind == EffectKind::FieldEquals
                && (&other.table, &other.field) == (&effect.table, &effect.field)
        };
        fields.extend(effect.field.clone().zip(param).filter(|_| undone.effects.iter().any(edits_it)));
    }
    let program = json!([own.steps, own.traffic]);
    let mut param_specs = own.param_specs.clone();
    param_specs.retain(|name, _| names(&program, name));
    takes.retain(|name, _| param_specs.contains_key(name) && fields.values().all(|param| param != name));
    for name in param_specs.keys().filter(|name| fields.values().all(|param| param != *name)) {
        if !takes.contains_key(name) && !task.param_specs.contains_key(name) {
            return Err(format!(
                "the undo takes <{name}>, which a run of this program lacks; teach it with the program's own parameter names, and type other values as fixed text"
            ));
        }
        takes.entry(name.clone()).or_insert_with(|| name.clone());
    }
    Ok(UndoStep {
        steps: own.steps.clone(),
        traffic: own.traffic.clone(),
        banners: own.banners.clone(),
        secret_params: own.secret_params.clone(),
        restore: (!fields.is_empty()).then_some(Restore { fields }),
        param_specs,
        takes,
        ..named
    })
}

/// For each save that only changes fields and has no undo yet: its own steps, with the earlier values.
pub fn propose(task: &Workflow) -> Vec<Result<UndoStep, String>> {
    let several = parts(task);
    let parts = if several.is_empty() { std::slice::from_ref(task) } else { &several };
    let proposal = |(at, part): (usize, &Workflow)| {
        let save =
            part.save_step().filter(|save| task.undo_steps.iter().all(|undo| undo.undoes != save.id))?;
        let takes_a_param =
            |effect: &Effect| effect.value.as_ref().is_some_and(|value| value.param.is_some());
        let fields: Vec<_> = save.effects.iter().filter_map(|effect| effect.field.as_deref()).collect();
        let lack = match at {
            _ if fields.is_empty() || !save.effects.iter().all(takes_a_param) => {
                "it does more than put parameters in a record's fields"
            }
            1.. => "its steps begin where an earlier save ends",
            0 => {
                let named = UndoStep {
                    id: format!("restore_{}", save.id),
                    undoes: save.id.clone(),
                    intent: format!("Put back the earlier {}", fields.join(", ")),
                    source: "synthesized".to_owned(),
                    proposal: Some(UndoProposal {
                        candidate_source: "field_restore".to_owned(),
                        ..UndoProposal::default()
                    }),
                    ..UndoStep::default()
                };
                return Some(declare(task, named, part));
            }
        };
        Some(Err(format!(
            "{}: {lack}; record the undo as a task, and use `undo declare --from-bundle`",
            save.id
        )))
    };
    parts.iter().enumerate().filter_map(proposal).collect()
}

/// Whether it can name a folder.
pub fn is_a_plain_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(is_plain)
        && id.len() <= MOST_ID_CHARS
}

fn check_names(task: &Workflow, undo: &UndoStep) -> Result<(), String> {
    if !is_a_plain_id(&undo.id) {
        return Err(format!(
            "an undo's id is up to {MOST_ID_CHARS} letters, digits, `_`, `-` and `.`, and begins with a letter or digit"
        ));
    }
    if undo.intent.trim().is_empty() || undo.intent.chars().count() > MOST_INTENT_CHARS {
        return Err(format!("say what the undo does in 1 to {MOST_INTENT_CHARS} characters"));
    }
    if task.undo_steps.iter().any(|other| other.id.eq_ignore_ascii_case(&undo.id)) {
        return Err(format!("this bundle has an undo {} already; choose another id", undo.id));
    }
    Ok(())
}

fn the_save(own: &Workflow) -> Result<&Step, String> {
    let saves: Vec<_> = own.steps.iter().filter(|step| step.saves()).collect();
    let [save] = saves[..] else {
        return Err(format!("an undo makes one save, and these steps make {}", saves.len()));
    };
    if save.effects.is_empty() {
        return Err(
            "the undo has no record check; record it with --verify, or give --effects-file".to_owned()
        );
    }
    oaf_model::verify::validate_effects(&save.effects).map_err(|why| why.to_string())?;
    if let Some(step) = own.steps.iter().find(|step| !step.implied && step.target == Default::default()) {
        return Err(format!(
            "the step {} has no `target`; record the undo as a task, and use --from-bundle",
            quoted(&step.id)
        ));
    }
    let mut keys =
        own.steps.iter().flat_map(|step| &step.target.row).filter_map(|row| {
            row.keys.first().filter(|_| row.keys.iter().all(|key| key.value.param.is_none()))
        });
    match keys.next().filter(|_| !own.param_specs.is_empty()) {
        Some(key) => Err(format!(
            "the undo would always use the row with {}; record it again with --param NAME=VALUE for a value in that row",
            words::value(&key.value)
        )),
        None => Ok(save),
    }
}

/// Each table and column that an effect speaks of, with its value.
fn columns(effect: &Effect) -> impl Iterator<Item = (&String, &String, &ValueExpr)> {
    let pairs = effect.selector.iter().chain(effect.field.iter().zip(&effect.value));
    pairs.map(|(column, expr)| (&effect.table, column, expr))
}

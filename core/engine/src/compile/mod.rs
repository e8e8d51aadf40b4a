//! Turns a recording into a program. In order:
//!
//! 1. `entered` lists the values that the person gave,
//! 2. `find_save` tells which request wrote, from the store's change,
//! 3. `steps` makes a step of each input that mattered, and `record` ties it to a record,
//! 4. `checks` proposes the record check and `shapes` the fence's rules.
//!
//! [`Demo`] is what they all read.

mod amended;
mod apart;
mod banners;
mod calls;
mod carried;
mod causes;
mod checks;
mod columns;
mod entered;
mod find_save;
mod hindsight;
mod keys;
mod other_writes;
mod record;
mod rows;
mod shapes;
mod shown;
mod steps;

pub use hindsight::hindsight;

use crate::inputs::Inputs;
use crate::screen::Tree;
use entered::Entered;
use oaf_model::check::Risk;
use oaf_model::recording::{EventKind, NamedRow, Recording};
use oaf_model::workflow::{PROGRAM_FORMAT, ParamKind, ParamSpec, SCHEMA_VERSION, Workflow};

/// Why a recording cannot become a program, and what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(pub String);

type Result<T> = std::result::Result<T, CompileError>;

/// A recording, with what every part of the compiler needs worked out once.
struct Demo<'a> {
    recording: &'a Recording,
    /// One for each event.
    trees: Vec<Tree<'a>>,
    entered: Vec<Entered>,
    /// The demonstration's own values, as a run would hold them.
    inputs: Inputs,
}

impl<'a> Demo<'a> {
    fn named_rows(&self) -> &'a [NamedRow] {
        self.recording.store.as_ref().map_or(&[], |store| &store.named)
    }
}

/// `audit` also proposes the check that nothing else in the store changes.
pub fn compile(recording: &Recording, name: &str, audit: bool) -> Result<Workflow> {
    if recording.events.is_empty() {
        return Err(CompileError(
            "the recording holds no input; record again, and do the task before you stop".to_owned(),
        ));
    }
    if recording.screens.len() != recording.events.len() {
        return Err(CompileError(
            "the recording is damaged: its events and screens differ in number; record again".to_owned(),
        ));
    }
    let trees: Vec<_> = recording.screens.iter().map(Tree::new).collect();
    let entered = entered::list(recording, &trees);
    let mut demo = Demo { recording, trees, entered, inputs: Inputs::of(recording.meta.params.clone()) };
    demo.inputs.choices =
        demo.entered.iter().filter_map(|one| one.expr.param.clone().zip(one.choice.clone())).collect();

    let save = find_save::find(&demo)?;
    let end = save.as_ref().map_or(recording.events.len(), |save| save.after_events);
    if let Some(event) = recording.events.iter().take(end).find(|event| event.kind == EventKind::Unsupported)
    {
        let what = event.text.as_deref().unwrap_or("an input");
        return Err(CompileError(format!(
            "the task uses {what}, which cannot be replayed; show it another way"
        )));
    }
    amended::refuse(&demo, end)?;
    demo.entered.retain(|one| one.event.is_none_or(|event| event < end));
    if let Some(save) = &save {
        let is_data: Vec<_> = demo.entered.iter().map(|one| save.took_as_data(&demo, one)).collect();
        demo.entered.iter_mut().zip(is_data).for_each(|(one, is_data)| one.is_data = is_data);
    }
    let mut drafts = steps::draft(&demo, end, save.is_some())?;
    let banners = banners::take(&demo, &mut drafts);
    let keys = record::tie(&demo, &mut drafts, save.as_ref());
    steps::prove(&demo, &mut drafts)?;

    let mut workflow = Workflow {
        schema_version: SCHEMA_VERSION,
        program_format: PROGRAM_FORMAT,
        name: name.to_owned(),
        banners,
        recording_id: recording.meta.id.clone(),
        viewport: Some(recording.meta.viewport),
        params: recording.meta.params.clone(),
        ..Workflow::default()
    };
    let left_out = recording.events.len().saturating_sub(end + calls::leading_on(&demo, end));
    if left_out > 0 {
        workflow.notes.push(format!(
            "A run ends with the save, so {} after it will not be repeated.",
            crate::text::count(left_out, "input")
        ));
    }
    let mut numbers = Vec::new();
    if let (Some(save), Some((last, earlier))) = (&save, drafts.split_last_mut()) {
        let page = crate::run::page(&demo.trees[last.event], Some(last.node));
        let links = keys::Links::new(&demo, save, keys.clone(), &demo.trees[last.event].screen.url, &page);
        let proposed = checks::propose(&demo, save, &links, audit)?;
        let filed_by: Vec<_> = proposed.effects.iter().flat_map(|effect| effect.keyed_by.clone()).collect();
        last.step.form = steps::still_on_screen(&demo, earlier, last.event);
        (last.step.risk, last.step.effects, last.step.audit) =
            (Risk::Irreversible, proposed.effects, proposed.audit);
        workflow.traffic = shapes::traffic(
            &demo,
            Some(shapes::Saving { save, links: &links, event: last.event, filed_by: &filed_by }),
        )?;
        workflow.notes.extend(save.notes.iter().cloned());
        numbers = proposed.numbers;
    } else {
        workflow.traffic = shapes::traffic(&demo, None)?;
    }
    workflow.steps = calls::steps(&demo, drafts);
    workflow.secret_params =
        workflow.steps.iter().filter(|step| step.secret).filter_map(|step| step.param.clone()).collect();
    workflow.secret_params.sort();
    workflow.secret_params.dedup();
    for (name, example) in &workflow.params {
        let of_param = |one: &&Entered| one.expr.param.as_ref() == Some(name);
        let kind = match demo.entered.iter().find(of_param).map(|one| one.kind.as_str()) {
            Some("checkbox") => ParamKind::Boolean,
            _ if keys.iter().any(|key| key.expr.param.as_ref() == Some(name)) => ParamKind::EntityRef,
            Some("select" | "radio") => ParamKind::Enum,
            Some("date") => ParamKind::Date,
            kind if kind == Some("number") || numbers.contains(name) => ParamKind::Number,
            _ => ParamKind::String,
        };
        let spec = ParamSpec {
            name: name.clone(),
            kind,
            example: Some(example.clone()),
            required: true,
            choices: Vec::new(),
        };
        workflow.param_specs.insert(name.clone(), spec);
    }
    Ok(workflow)
}

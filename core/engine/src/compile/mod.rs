//! Turns a recording into a program. In order:
//!
//! 1. `entered` lists the values that the person gave,
//! 2. `find_save` tells which request wrote, from the store's change,
//! 3. `steps` makes a step of each input that mattered, and `record` ties it to a record,
//! 4. `checks` proposes the record check and `shapes` the fence's rules.
//!
//! [`Demo`] is what they all read. A recording with `several` saves goes through them once for each.

mod amended;
mod apart;
mod banners;
mod calls;
mod carried;
mod causes;
mod checks;
mod columns;
mod edited;
mod entered;
mod find_save;
mod hindsight;
mod in_window;
mod keys;
mod other_writes;
mod record;
mod rows;
mod several;
mod shapes;
mod shown;
mod steps;

pub use edited::with_its_saves;
pub use hindsight::hindsight;
pub(crate) use shapes::add as add_shape;

use crate::inputs::Inputs;
use crate::screen::Tree;
use entered::Entered;
use oaf_model::check::{Risk, ValueExpr};
use oaf_model::recording::{EventKind, Exchange, NamedRow, Recording};
use oaf_model::target::Banner;
use oaf_model::traffic::Traffic;
use oaf_model::workflow::{ParamKind, ParamSpec, SCHEMA_VERSION, Workflow};
use several::{Before, Made};
use std::collections::BTreeMap;
use steps::Draft;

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
    /// How many events belong to earlier saves.
    from: usize,
    /// The rows that those added, and that this save works on.
    made: Vec<Made>,
}

impl<'a> Demo<'a> {
    fn of(recording: &'a Recording) -> Self {
        let trees: Vec<_> = recording.screens.iter().map(Tree::new).collect();
        let entered = entered::list(recording, &trees);
        let mut inputs = Inputs::of(recording.meta.params.clone());
        inputs.choices =
            entered.iter().filter_map(|one| one.expr.param.clone().zip(one.choice.clone())).collect();
        Self { recording, trees, entered, inputs, from: 0, made: Vec::new() }
    }

    fn named_rows(&self) -> &'a [NamedRow] {
        self.recording.store.as_ref().map_or(&[], |store| &store.named)
    }

    fn is_of_an_earlier_save(&self, exchange: &Exchange) -> bool {
        self.from > 0 && exchange.after_events <= self.from
    }
}

/// One save, with the steps that lead to it.
#[derive(Default)]
struct Part {
    drafts: Vec<Draft>,
    /// The steps of earlier saves, as this part would have them.
    earlier: Vec<Draft>,
    save: Option<find_save::Save>,
    traffic: Traffic,
    banners: Vec<Banner>,
    /// Of the parameters that it uses.
    kinds: BTreeMap<String, ParamKind>,
    /// What it wrote as data.
    data: Vec<ValueExpr>,
    /// How many events it accounts for.
    end: usize,
}

/// `audit` also proposes the check that nothing else in the store changes.
pub fn compile(recording: &Recording, name: &str, audit: bool) -> Result<Workflow> {
    traced(recording, name, audit).map(|traced| traced.program)
}

/// A program, with what it was made of.
pub(crate) struct Traced {
    pub program: Workflow,
    /// The event and the node of each step that is not implied.
    pub sources: Vec<(usize, usize)>,
    pub inputs: Inputs,
}

pub(crate) fn traced(recording: &Recording, name: &str, audit: bool) -> Result<Traced> {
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
    match part(recording, audit, &Before::default()) {
        Ok(only) => Ok(program(recording, name, vec![only])),
        Err(refusal) => {
            let (recording, parts) = several::parts(recording, audit, refusal)?;
            Ok(program(&recording, name, parts))
        }
    }
}

fn part(recording: &Recording, audit: bool, before: &Before) -> Result<Part> {
    let mut demo = Demo { from: before.events, ..Demo::of(recording) };
    let mut save = find_save::find(&demo)?;
    let end = save.as_ref().map_or(recording.events.len(), |save| save.after_events);
    let is_in_a_window = recording.meta.window.is_some();
    let end = if is_in_a_window { in_window::with_closing(&demo, end) } else { end };
    if let Some(event) = recording.events.iter().take(end).find(|event| event.kind == EventKind::Unsupported)
    {
        let what = event.text.as_deref().unwrap_or("an input");
        return Err(CompileError(format!(
            "the task uses {what}, which cannot be replayed; show it another way"
        )));
    }
    amended::refuse(&demo, end)?;
    demo.entered.retain(|one| one.event.is_none_or(|event| event < end));
    if let Some(save) = &mut save {
        let is_data: Vec<_> = demo.entered.iter().map(|one| save.took_as_data(&demo, one)).collect();
        demo.entered.iter_mut().zip(is_data).for_each(|(one, is_data)| one.is_data = is_data);
        before.widen(&mut demo, save);
    }
    let mut drafts = steps::draft(&demo, end, save.is_some())?;
    let mut part = Part { banners: banners::take(&demo, &mut drafts), end, ..Part::default() };
    let mut keys = record::tie(&demo, &mut drafts, save.as_ref());
    if let Some(save) = save.as_ref().filter(|_| before.is_a_part) {
        part.earlier = before.narrow(&mut demo, &mut drafts, &mut keys, save);
    }
    if before.is_a_part && (save.is_none() || drafts.is_empty()) {
        return Err(CompileError("no input of its own led to it; record again".to_owned()));
    }
    steps::prove(&demo, &mut drafts, part.earlier.len())?;
    if let Some(save) = save.as_ref().filter(|_| is_in_a_window) {
        let gate = in_window::gate(&demo, &drafts, save);
        in_window::fold(&mut drafts, gate);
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
        part.traffic = shapes::traffic(
            &demo,
            Some(shapes::Saving { save, links: &links, event: last.event, filed_by: &filed_by }),
        )?;
        numbers = proposed.numbers;
    } else {
        part.traffic = shapes::traffic(&demo, None)?;
    }
    calls::note_appending(&demo, &mut drafts);
    for (one, name) in demo.entered.iter().filter_map(|one| Some((one, one.expr.param.as_ref()?))) {
        let kind = match one.kind.as_str() {
            "checkbox" => ParamKind::Boolean,
            _ if keys.iter().any(|key| key.expr.param.as_ref() == Some(name)) => ParamKind::EntityRef,
            "select" | "radio" => ParamKind::Enum,
            "date" => ParamKind::Date,
            kind if kind == "number" || numbers.contains(name) => ParamKind::Number,
            _ => ParamKind::String,
        };
        part.kinds.entry(name.clone()).or_insert(kind);
    }
    let is_data = |one: &&Entered| one.event.is_some() && !keys.iter().any(|key| key.is(&one.expr));
    part.data = demo.entered.iter().filter(is_data).map(|one| one.expr.clone()).collect();
    Ok(Part { drafts, save, ..part })
}

fn program(recording: &Recording, name: &str, parts: Vec<Part>) -> Traced {
    let demo = Demo::of(recording);
    let mut workflow = Workflow {
        schema_version: SCHEMA_VERSION,
        name: name.to_owned(),
        recording_id: recording.meta.id.clone(),
        viewport: Some(recording.meta.viewport),
        params: recording.meta.params.clone(),
        origin: recording.meta.demonstrated_by.as_ref().map(|_| crate::first_run::AGENT_RUN.to_owned()),
        ..Workflow::default()
    };
    for (name, example) in &workflow.params {
        let spec = ParamSpec {
            name: name.clone(),
            kind: parts.iter().find_map(|part| part.kinds.get(name).copied()).unwrap_or_default(),
            example: Some(example.clone()),
            required: true,
            choices: Vec::new(),
        };
        workflow.param_specs.insert(name.clone(), spec);
    }
    let end = parts.last().map_or(0, |part| part.end);
    workflow.window = in_window::window(&demo, end);
    let left_out = recording.events.len().saturating_sub(end + calls::leading_on(&demo, end));
    if left_out > 0 {
        workflow.notes.push(format!(
            "A run ends with the {}, so {} after it will not be repeated.",
            if parts.len() > 1 { "last save" } else { "save" },
            crate::text::count(left_out, "input")
        ));
    }
    let mut drafts = Vec::new();
    for mut part in parts {
        match part.drafts.last_mut().filter(|_| !drafts.is_empty()) {
            Some(save) => save.step.traffic = Some(Box::new(part.traffic)),
            None => workflow.traffic = part.traffic,
        }
        steps::number(&mut part.drafts, drafts.len());
        drafts.append(&mut part.drafts);
        workflow.banners = part.banners;
        let notes = part.save.into_iter().flat_map(|save| save.notes);
        workflow.notes.extend(notes.filter(|note| !workflow.notes.contains(note)).collect::<Vec<_>>());
    }
    let sources = drafts.iter().map(|draft| (draft.event, draft.node)).collect();
    workflow.steps = calls::steps(&demo, drafts);
    let steps = workflow.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.then));
    workflow.secret_params = steps.filter(|step| step.secret).filter_map(|step| step.param.clone()).collect();
    workflow.secret_params.sort();
    workflow.secret_params.dedup();
    let program = Workflow { program_format: workflow.least_format(), ..workflow };
    Traced { program, sources, inputs: demo.inputs }
}

//! Works out from a recording whether its save can be made by a direct request, and how.

mod pages;
mod reads;

use super::explain::Known;
use super::form::fields;
use super::{Result, describe, spec_digest};
use crate::fence::{fits, is_read};
use crate::request::address;
use crate::screen::Tree;
use crate::value::display;
use oaf_model::check::ValueExpr;
use oaf_model::direct::{ApiBinding, ApiProposal, PROPOSAL_FORMAT, Recorded, Route, Source, Template};
use oaf_model::recording::{ChangeKind, Exchange, Recording, RowChange};
use oaf_model::target::Subject;
use oaf_model::traffic::{Carried, Request, Shape};
use oaf_model::widget::Widget;
use oaf_model::workflow::{Step, Workflow};
use serde_json::json;

pub fn propose(workflow: &Workflow, recording: &Recording) -> ApiProposal {
    let mut proposal = ApiProposal { proposal_format: PROPOSAL_FORMAT, ..ApiProposal::default() };
    proposal.step_id = workflow.save_step().map(|save| save.id.clone()).unwrap_or_default();
    match Shown::new(workflow, recording).and_then(|shown| shown.recorded()) {
        Ok(recorded) => {
            let binding = ApiBinding {
                kind: if recorded.route == Route::Form { "web_form" } else { "web_request" }.to_owned(),
                method: recorded.save.method.clone(),
                url_template: describe::path(&recorded.save),
                recorded: Some(recorded),
                ..ApiBinding::default()
            };
            proposal.spec_digest = spec_digest(workflow, &binding);
            proposal.binding = Some(binding);
        }
        Err(why) => proposal.not_proposed_because.push(why),
    }
    proposal
}

/// The values by which the program chooses and confirms its record.
pub(super) fn keys(workflow: &Workflow) -> Vec<ValueExpr> {
    let mut keys = Vec::new();
    for step in &workflow.steps {
        let of_row = step.target.row.iter().flat_map(|row| &row.keys).map(|key| &key.value);
        let shown = step.shows.iter().filter_map(|shown| match &shown.what {
            Subject::Key(key) => Some(key),
            _ => None,
        });
        for key in of_row.chain(shown) {
            if !keys.contains(key) {
                keys.push(key.clone());
            }
        }
    }
    keys
}

/// The demonstration, up to its save.
struct Shown<'a> {
    workflow: &'a Workflow,
    recording: &'a Recording,
    save: &'a Step,
    shape: &'a Shape,
    request: &'a Request,
    /// The exchanges before the save's.
    earlier: &'a [Exchange],
    /// The event that saved, its screen, and the node that it went to.
    event: usize,
    tree: Tree<'a>,
    node: usize,
}

impl<'a> Shown<'a> {
    fn new(workflow: &'a Workflow, recording: &'a Recording) -> Result<Self> {
        let save = workflow.save_step().ok_or("the program saves nothing")?;
        let steps = || workflow.steps.iter();
        let shape = workflow.traffic.save.as_ref().ok_or("the save is no request that a browser shows")?;
        let mut side_effects = workflow.traffic.harmless.iter().filter_map(|one| one.side_effect.as_ref());
        let lacks = [
            (workflow.origin.is_some(), "an agent showed the task, and its admission covers only the screen"),
            (steps().any(Step::forks), "the program has branches or repeated lines"),
            (steps().filter(|step| step.saves()).count() > 1, "the program makes several saves"),
            (save.effects.is_empty(), "the save has no record check; record it again with --verify"),
            (is_read(&shape.method), "the app saves by loading an address"),
            (shape.origin.is_some(), "the save goes to another origin than the app's"),
            (shape.on_change || save.enters_a_value(), "the page saves as a field changes"),
            (side_effects.any(|effect| effect.draft), "the page keeps a draft before it saves"),
            (steps().any(|step| step.widget == Some(Widget::File)), "the task uploads a file"),
            (steps().any(|step| step.secret && save.form.contains(&step.id)), "the save carries a secret"),
            (
                steps().any(|step| {
                    step.dialog.as_ref().is_some_and(|it| it.text.is_some() || it.param.is_some())
                }),
                "the task types into a dialog",
            ),
        ];
        if let Some((_, why)) = lacks.into_iter().find(|(is_so, _)| *is_so) {
            return Err(why.to_owned());
        }
        let origin = address(&recording.meta.app_url).origin;
        let is_the_save =
            |one: &Exchange| fits(shape, &one.request, &origin) && one.status.is_none_or(|it| it < 400);
        let unseen = "the recording does not show the program's save";
        let at = recording.exchanges.iter().rposition(is_the_save).ok_or(unseen)?;
        let (earlier, exchange) = (&recording.exchanges[..at], &recording.exchanges[at]);
        let event = exchange.after_events.checked_sub(1).ok_or(unseen)?;
        let tree = Tree::new(recording.screens.get(event).ok_or(unseen)?);
        let node = recording.events.get(event).and_then(|event| tree.by_uid(event.uid)).ok_or(unseen)?;
        Ok(Self { workflow, recording, save, shape, request: &exchange.request, earlier, event, tree, node })
    }

    fn recorded(&self) -> Result<Recorded> {
        if self.request.navigation {
            self.needs_no_script()?;
            let save = self.form_post()?;
            return Ok(Recorded { save, ..self.on_the_page(Route::Form)? });
        }
        let wire =
            self.request.wire.as_deref().ok_or("an earlier release made the recording; record it again")?;
        let (reads, is_about_the_record) = self.reads(wire);
        let is_served = self.needs_no_script().and_then(|()| self.on_the_page(Route::Pages));
        let has_turned_a_page =
            self.recording.screens.first().is_some_and(|it| it.document != self.tree.screen.document);
        let recorded = match is_served {
            Ok(recorded) if reads.is_empty() || (has_turned_a_page && !is_about_the_record) => recorded,
            _ => self.by_reads(reads)?,
        };
        let page = if recorded.route == Route::Pages {
            fields(&self.tree, self.node, Route::Pages)
        } else {
            Vec::new()
        };
        let record = self.record();
        let named = self.recording.store.iter().flat_map(|store| &store.named);
        let columns: Vec<_> = named.flat_map(|named| named.row.keys().cloned()).collect();
        let known =
            Known { page: &page, record: &record, columns: &columns, edited: self.edited(), ..self.known() };
        let recorded = Recorded { save: known.template(self.request, wire)?, ..recorded };
        self.check_whole(&recorded)?;
        Ok(recorded)
    }

    fn known(&self) -> Known<'a> {
        let shown_at = self.recording.meta.created_at.parse::<jiff::Timestamp>().unwrap_or_default();
        let shown_at_s = shown_at.as_second() as f64;
        let lasted_s = self.recording.events.last().map_or(0.0, |event| event.t);
        Known {
            carries: &self.shape.carries,
            steps: &self.workflow.steps,
            shown_at_s,
            lasted_s,
            ..Known::default()
        }
    }

    fn written(&self) -> impl Iterator<Item = &'a RowChange> {
        let changes = self.recording.store.iter().flat_map(|store| &store.changes);
        let rows =
            changes.filter(move |change| change.after_exchanges > self.earlier.len()).flat_map(|it| &it.rows);
        rows.filter(move |row| self.save.effects.iter().any(|effect| effect.table == row.table))
    }

    fn edited(&self) -> Option<&'a RowChange> {
        self.written().find(|row| row.kind == ChangeKind::Changed)
    }

    fn record(&self) -> Vec<String> {
        let named =
            self.recording.store.iter().flat_map(|store| &store.named).flat_map(|named| named.row.values());
        named.map(display).chain(self.workflow.params.values().cloned()).collect()
    }

    /// Whether all that was entered has its place in the template.
    fn check_whole(&self, recorded: &Recorded) -> Result<()> {
        let Template { path, query, fields, headers, .. } = &recorded.save;
        let sources: Vec<_> =
            path.iter().chain(query.iter().chain(fields).map(|(_, source)| source)).collect();
        let has = |carried: &Carried| {
            sources.iter().any(|it| matches!(it, Source::Carried(own) if **own == *carried))
        };
        if !self.shape.carries.iter().all(has) {
            return Err(
                "an entered value stands within a list or a text that a script puts together".to_owned()
            );
        }
        if recorded.reads.is_empty() && headers.iter().any(|(_, source)| *source == Source::Bearer) {
            return Err("no read could try the request's token before the save".to_owned());
        }
        // The app may keep what an earlier request brought it, and a run does not send those of scripts.
        let is_by_script = |shape: &&Shape| {
            let is_skipped = |one: &&Exchange| one.request.wire.is_some() || recorded.route == Route::Reads;
            self.earlier.iter().filter(is_skipped).any(|one| fits(shape, &one.request, &self.request.origin))
        };
        let is_left_out =
            |early: &Carried| !early.identity && self.shape.carries.iter().all(|it| it.holds != early.holds);
        if self
            .workflow
            .traffic
            .harmless
            .iter()
            .filter(is_by_script)
            .flat_map(|it| &it.carries)
            .any(is_left_out)
        {
            return Err("a request before the save carries a value that the save does not".to_owned());
        }
        let template = json!([recorded.save, recorded.keys]);
        let is_sent = |step: &Step| {
            step.param.as_ref().is_none_or(|name| crate::lint::names(&template, name))
                || sources.contains(&&Source::Entered(step.id.clone()))
        };
        let is_skipped = |step: &&Step| recorded.route == Route::Reads || self.save.form.contains(&step.id);
        let entries = self.workflow.steps.iter().skip(recorded.sign_in_steps).filter(is_skipped);
        match entries.filter(|step| !is_sent(step)).find_map(|step| step.param.as_ref()) {
            Some(name) => Err(format!("it is unclear where the request carries {name}")),
            None => Ok(()),
        }
    }
}

//! The save step: parts 2 to 6 of the life of a save, on a screen.

use super::step::{Aim, IDLE_FOR_TARGET, act, aim, check_entry};
use super::{Runner, store};
use crate::fence::Demand;
use crate::inputs::Inputs;
use crate::judge::Check;
use crate::ports::{Gesture, Input, Surface};
use crate::request::page_address;
use crate::save::Store;
use crate::screen::Tree;
use crate::screen::locate::locate;
use crate::text::quoted;
use crate::value::{Expected, boolean, display};
use oaf_model::check::Form;
use oaf_model::ledger::Delivery;
use oaf_model::records::Record;
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::screen::{Control, Screen, Uid};
use oaf_model::traffic::{Carried, Held, Request};
use oaf_model::workflow::{Action, Step};
use serde_json::Value;

/// The record and the form, confirmed on one observation.
pub(super) struct Look {
    pub aim: Aim,
    /// What every field holds, ours or not, in view or not.
    pub form: Vec<(String, String)>,
    fields: Vec<Uid>,
    /// What the browser would object to, in case no save comes.
    invalid: Vec<String>,
}

impl Runner<'_> {
    /// `Ok` once a save may have left. After `Err`, none has.
    pub(super) fn save(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        if self.direct.is_walking {
            return Ok(());
        }
        let began = self.world.clock.elapsed();
        let mut look = self.look(surface, step, step.action == Action::Click)?;
        self.check_not_written_early()?;
        self.await_mirrors(surface, step);
        if self.world.approver.is_some() && !self.is_made_by_hand(step)? {
            look = self.look(surface, step, false)?;
            self.ask(surface, step, &look)?;
        }
        if !self.attempt.is_fresh() || self.is_made_by_hand(step)? {
            return Ok(());
        }

        let check = self.resolve_check(step)?;
        let mut store = self.world.source.as_deref_mut().map(|source| Store {
            source,
            inputs: &self.inputs,
            clock: self.world.clock,
            pace: self.job.pace,
        });
        let prepared = self.attempt.prepare(self.world.ledger, &step.id, &check, store.as_mut())?;
        self.check_not_written_early()?;
        let rows = store::allows_the_save(&check, self.opened.as_deref(), &prepared.reading)?;
        let to_remove = store::row_to_remove(&check, &self.job.traffic, &prepared.reading)?;

        let page = self.inputs.page.clone();
        let mut last = self.look(surface, step, false)?;
        let same_record = last.aim.sightings.iter().map(|seen| &seen.expected).eq(look
            .aim
            .sightings
            .iter()
            .map(|seen| &seen.expected));
        let moved = page.as_ref().map(|page| &page.path) != self.inputs.page.as_ref().map(|page| &page.path);
        // A single-page app may bring its address up to date late.
        let moved = moved && (last.aim.sightings.is_empty() || !same_record);
        if moved || (self.approved.is_some() && !(same_record && last.form == look.form)) {
            return Err(Stop::new(StopKind::RecordChanged, "the form changed after it was checked"));
        }
        self.inputs.page = page;
        last.aim.report(result, [0, 0], self.ms_since(began));
        result.input_verified = Some(true);
        let carries = self.job.traffic.save.iter().flat_map(|shape| &shape.carries);
        let demands = carries
            .filter_map(|carried| self.demand(carried, rows.first().or(to_remove.as_ref())).transpose())
            .collect::<Result<_, _>>()?;

        if self.approved.is_some() {
            // What was approved must still hold as the click lands, in our fields or not.
            last.aim.input.watch.extend(&last.fields);
        }
        self.check_cancel()?;
        self.spend_approval()?;
        let permit = self.attempt.commit(self.world.ledger, prepared, demands)?;
        result.delivery_attempted = Some(true);
        match self.spend(surface, permit, &last.aim.input, step) {
            // Recorded only once the page is discarded, as it may try a refused save again.
            Delivery::NotSent { mut stop } => {
                stop.found.extend(last.invalid);
                Err(stop)
            }
            delivery => {
                self.attempt.delivered(self.world.ledger, delivery);
                Ok(())
            }
        }
    }

    /// Ends a run whose surface let no save out.
    pub(super) fn end_unsaved(&mut self, stop: Stop, discarded: bool) {
        if self.attempt.standing().intent.is_none() {
            return self.stop(stop);
        }
        let mut store = self.world.source.as_deref_mut().map(|source| Store {
            source,
            inputs: &self.inputs,
            clock: self.world.clock,
            pace: self.job.pace,
        });
        // The app may have come to save by a way that the fence does not see.
        let landed = store.as_mut().is_some_and(|store| self.attempt.has_landed(self.world.ledger, store));
        if !landed && discarded {
            self.widen_outset(&stop);
        }
        let delivery = match (landed, discarded) {
            (false, true) => Delivery::NotSent { stop: self.inputs.conceal_stop(stop) },
            (true, _) => Delivery::Unknown {
                why: "the app saved by a way that the demonstration did not show".to_owned(),
            },
            (_, false) => Delivery::Unknown {
                why: "the page could not be closed, so it may still send the save".to_owned(),
            },
        };
        self.attempt.delivered(self.world.ledger, delivery);
        self.read_back();
    }

    /// With `approach`, it also waits until a click would land, and leaves the last field. A page may
    /// rewrite a field as the focus leaves it, so another look must follow.
    pub(super) fn look(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        approach: bool,
    ) -> Result<Look, Stop> {
        if step.anchored.is_some() {
            return self.anchored_look(surface, step, approach);
        }
        let entries: Vec<_> =
            self.job.workflow.steps.iter().filter(|entry| step.form.contains(&entry.id)).collect();
        self.until(surface, step, IDLE_FOR_TARGET, |inputs, screen, surface| {
            let look = look_once(screen, step, &entries, inputs)?;
            let input = Input { gesture: Gesture::Approach, ..look.aim.input.clone() };
            Ok(if approach { act(surface, &input)?.map(|_| look) } else { Ok(look) })
        })?
    }

    pub(super) fn resolve_check(&mut self, step: &Step) -> Result<Check, Stop> {
        if self.world.source.is_none() {
            return Ok(Check::default());
        }
        let records = self.look_up_keys()?;
        store::same_records(step, &self.records, &records)?;
        let check = Check::resolve(&step.effects, step.audit.as_ref(), &self.inputs)?;
        if let Some((written, source)) = step.undoes.as_ref().zip(self.world.source.as_deref_mut()) {
            crate::undo::check_rows(written, &check, source, &self.inputs.params)?;
        }
        Ok(check)
    }

    /// `None` for what only the store could tell, in a run that has none.
    pub(super) fn demand(&self, carried: &Carried, stored: Option<&Record>) -> Result<Option<Demand>, Stop> {
        let (mut expected, kind) = match &carried.holds {
            Held::Value(expr) if expr.lookup.is_some() && self.world.source.is_none() => return Ok(None),
            Held::Value(expr) => {
                let is_a_number = expr.lookup.is_none()
                    && expr.param.as_ref().is_some_and(|name| self.inputs.numbers.contains(name));
                let expected = self.inputs.resolve(expr)?;
                let is_a_number = is_a_number && expected.loosely.is_none();
                (
                    if is_a_number { Expected::number_if(true, expected.text) } else { expected },
                    StopKind::WrongValue,
                )
            }
            Held::Stored(column) | Held::Kept(column) | Held::Flag(column) => {
                let Some(cell) = stored.and_then(|row| row.get(column)) else { return Ok(None) };
                let text = display(cell);
                let expected = match &carried.holds {
                    Held::Flag(_) if boolean(&text) != Some(true) => Expected::default(),
                    Held::Kept(_) if text.trim().is_empty() => return Ok(None),
                    Held::Kept(_) | Held::Flag(_) => Expected::in_form(text, Some(Form::Present)),
                    _ => Expected::number_if(cell.is_number(), text),
                };
                (expected, StopKind::RecordChanged)
            }
        };
        expected.text = format!("{}{}{}", carried.before, expected.text, carried.after);
        Ok(Some(Demand {
            at: carried.at.clone(),
            expected,
            kind: if carried.identity { StopKind::WrongRecord } else { kind },
        }))
    }

    /// The earlier pages of a form carry values too, and the app may keep them for the save.
    pub(super) fn demand_of_harmless(&self) {
        self.fence.expect_of_harmless(|carried| self.demand(carried, None));
    }
}

pub(super) fn look_once(
    screen: &Screen,
    step: &Step,
    entries: &[&Step],
    inputs: &mut Inputs,
) -> Result<Look, Stop> {
    let tree = Tree::new(screen);
    let mut aim = aim(&tree, step, inputs)?;
    if aim.done {
        return Err(Stop::new(StopKind::AlreadyThere, "the field already holds this value"));
    }
    for entry in entries {
        let at = locate(&tree, &entry.target, inputs)?.node;
        check_entry(&tree, at, entry, inputs)?;
        aim.input.watch.push(tree.node(at).uid);
    }
    look_at(&tree, aim, inputs)
}

/// Notes the page and the form around a save whose record and fields are confirmed.
pub(super) fn look_at(tree: &Tree, aim: Aim, inputs: &mut Inputs) -> Result<Look, Stop> {
    inputs.page = Some(page(tree, tree.by_uid(aim.input.uid)));
    let all = tree.all().filter(|&at| tree.is_field(at)).filter_map(|at| Some((at, tree.control(at)?)));
    let fields = all.clone().filter(|&(at, _)| !tree.node(at).hidden);
    // An app may renew a token while a person decides.
    let held = |control: &Control| match control.kind.as_str() {
        "hidden" => String::new(),
        _ => format!("{}{}", control.checked, control.value),
    };
    let objection =
        |(at, control): (usize, &Control)| format!("{}: {}", quoted(&tree.name(at)), control.invalid);
    Ok(Look {
        invalid: fields.clone().filter(|(_, control)| !control.invalid.is_empty()).map(objection).collect(),
        fields: fields.map(|(at, _)| tree.node(at).uid).collect(),
        form: all.map(|(_, control)| (control.field.clone(), held(control))).collect(),
        aim,
    })
}

/// The page's address, then the fields of the form that `control` belongs to.
pub(crate) fn page(tree: &Tree, control: Option<usize>) -> Request {
    let mut page = page_address(&tree.screen.url);
    let scope = control.and_then(|at| tree.form(at)).map_or(tree.all(), |form| tree.subtree(form));
    for at in scope.filter(|&at| tree.is_field(at)) {
        if let Some(control) = tree
            .control(at)
            .filter(|control| !control.secret && !["checkbox", "radio"].contains(&control.kind.as_str()))
        {
            let name = if control.field.is_empty() { &tree.node(at).id } else { &control.field };
            page.fields.push((name.clone(), Value::from(control.value.as_str())));
        }
    }
    page
}

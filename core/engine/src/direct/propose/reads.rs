//! The way for an app that scripts draw.

use super::{Shown, keys};
use crate::direct::Result;
use crate::direct::explain::Known;
use crate::fence::values_at;
use crate::screen::Tree;
use crate::text::has_digit;
use crate::value::display;
use oaf_model::check::Effect;
use oaf_model::direct::{Recorded, Route, Template, Wire};
use oaf_model::recording::{EventKind, Exchange};
use oaf_model::traffic::{Carried, Held, Request, Slot};
use oaf_model::workflow::Action;

const MOST_READS: usize = 4;

impl Shown<'_> {
    /// What scripts read before the save, as templates, and whether one of them names the record.
    pub(super) fn reads(&self, wire: &Wire) -> (Vec<Template>, bool) {
        let of_save =
            self.shape.carries.iter().filter(|one| one.identity && matches!(one.holds, Held::Value(_)));
        let of_save =
            of_save.filter_map(|one| Some((display(values_at(&one.at, self.request).first()?), one.clone())));
        let given = keys(self.workflow).into_iter().filter_map(|key| {
            let text =
                key.param.as_ref().and_then(|name| self.workflow.params.get(name)).or(key.literal.as_ref());
            Some((text?.clone(), Carried::new(Slot::Segment(0), Held::Value(key), true)))
        });
        let names: Vec<_> = given.chain(of_save).collect();
        let template = |request: &Request| {
            let segments =
                request.path.iter().enumerate().map(|(at, part)| (Slot::Segment(at), part.clone()));
            let fields =
                request.fields.iter().map(|(name, value)| (Slot::Field(name.clone()), display(value)));
            let carried = |(at, text): (Slot, String)| {
                let is_a_count =
                    matches!(&at, Slot::Field(name) if text.len() < 4 && !crate::names::is_a_key(name));
                let (_, carried) = names.iter().find(|(own, _)| *own == text && !is_a_count)?;
                Some(Carried { at, ..carried.clone() })
            };
            let carries: Vec<_> = segments.chain(fields).filter_map(carried).collect();
            let headers = wire.headers.iter().filter(|(name, _)| name != "content-type").cloned().collect();
            let plain = Wire { query: request.fields.len(), headers, ..Wire::default() };
            let known = Known { carries: &carries, only_reads: true, ..Known::default() };
            let template = known.template(request, request.wire.as_deref().unwrap_or(&plain)).ok()?;
            Some((template, !carries.is_empty()))
        };
        let get = |path: &Vec<String>| Request {
            method: "GET".to_owned(),
            path: path.clone(),
            ..Request::default()
        };
        let is_a_read = |one: &&Exchange| {
            !one.request.navigation
                && one.request.origin == self.request.origin
                && crate::request::reads(&one.request)
        };
        let asked = self.earlier.iter().filter(is_a_read).map(|one| one.request.clone());
        let mut found: Vec<_> =
            asked.chain(wire.reads.iter().map(get)).rev().filter_map(|one| template(&one)).collect();
        found.sort_by_key(|(_, names_it)| !names_it);
        found.dedup();
        let is_about_the_record = found.first().is_some_and(|(_, names_it)| *names_it);
        (found.into_iter().take(MOST_READS).map(|(template, _)| template).collect(), is_about_the_record)
    }

    pub(super) fn by_reads(&self, reads: Vec<Template>) -> Result<Recorded> {
        let (steps, keys) = (&self.workflow.steps, keys(self.workflow));
        if !keys.is_empty() && reads.is_empty() {
            return Err("scripts draw the pages, and none of their reads could confirm the record".to_owned());
        }
        if !keys.is_empty() && !self.shape.carries.iter().any(|carried| carried.identity) {
            return Err("scripts draw the pages, and the request does not name its record".to_owned());
        }
        let carried = self.shape.carries.iter().filter_map(|carried| match &carried.holds {
            Held::Value(expr) => Some(expr),
            _ => None,
        });
        let values: Vec<_> =
            self.save.effects.iter().flat_map(Effect::values).chain(carried).chain(&keys).collect();
        if values
            .iter()
            .any(|it| it.page.is_some() || it.lookup.as_ref().is_some_and(|it| it.picked_by.is_some()))
        {
            return Err("scripts draw the pages, and only the page says which record is meant".to_owned());
        }
        if steps.iter().any(|step| step.append) {
            return Err("scripts draw the pages, and a step adds to what a field holds".to_owned());
        }
        let mut recorded = Recorded { route: Route::Reads, ..Recorded::default() };
        for step in steps.iter().filter(|step| step.action == Action::SelectOption && step.param.is_some()) {
            let chose = self
                .recording
                .events
                .iter()
                .zip(&self.recording.screens)
                .rfind(|(event, _)| event.kind == EventKind::Select && event.param == step.param);
            let options = chose.and_then(|(event, screen)| {
                let tree = Tree::new(screen);
                Some(tree.choices(tree.by_uid(event.uid)?).into_iter().map(|(_, it)| it).collect::<Vec<_>>())
            });
            // A number may stand for something else on another record.
            let options =
                options.filter(|all| all.iter().all(|it| it.value == it.label || !has_digit(&it.value)));
            let options = options
                .ok_or("scripts draw the pages, and a list's options may differ from record to record")?;
            recorded.options.insert(step.id.clone(), options);
        }
        if let Some(secret) = steps.iter().position(|step| step.secret) {
            let press =
                steps.iter().skip(secret).position(|step| matches!(step.action, Action::Click | Action::Key));
            recorded.sign_in_steps = secret + press.ok_or("the sign-in has no button")? + 1;
            let sent = self.earlier.iter().find(|one| self.follows_the_secret(one));
            let sent = &sent.ok_or("the recording does not show the sign-in's request")?.request;
            let known = Known { carries: &[], steps: &steps[..recorded.sign_in_steps], ..self.known() };
            let template = sent.wire.as_deref().map(|wire| known.template(sent, wire)).transpose();
            recorded.sign_in = template.map_err(|why| format!("in the sign-in, {why}"))?;
        }
        recorded.columns =
            self.written().map(|row| (row.table.clone(), row.row.keys().cloned().collect())).collect();
        Ok(Recorded { reads, keys, ..recorded })
    }
}

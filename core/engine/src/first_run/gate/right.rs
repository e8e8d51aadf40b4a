//! Is a write on the right record, and does it carry the right values?

use super::{Gate, Moment};
use crate::first_run::entries::is_respelt;
use crate::first_run::open_record;
use crate::names::{DELETING, has_word, kinship};
use crate::request::{deletes, page_address};
use crate::screen::Tree;
use crate::text::{mentions, quoted};
use crate::value::{boolean, display};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Uid;
use oaf_model::traffic::Request;

impl Gate {
    pub(super) fn on_screen(&self, tree: &Tree, at: usize) -> Result<Vec<Uid>, Stop> {
        let typed = self.entries.iter().filter(|entry| entry.document == tree.screen.document);
        open_record::confirm(
            tree,
            at,
            &typed.map(|entry| entry.uid).collect::<Vec<_>>(),
            &self.task.on_screen,
            &self.known,
        )
    }

    pub(super) fn right_record(&self, request: &Request) -> Result<(), Stop> {
        let Some(Moment { screen, at, .. }) = &self.moment else { return Ok(()) };
        self.on_screen(&Tree::new(screen), *at)?;
        let page = Request { fields: Vec::new(), ..page_address(&screen.url) };
        let other = [request, &page].into_iter().find_map(|one| self.known.other_record_in(&self.task, one));
        other.map_or(Ok(()), |other| {
            Err(Stop::new(StopKind::WrongRecord, format!("the save names another record: {other}")))
        })
    }

    pub(super) fn right_values(&self, request: &Request) -> Result<(), Stop> {
        let Some(Moment { screen, at, .. }) = &self.moment else { return Ok(()) };
        let wrong = |reason: String| Err(Stop::new(StopKind::WrongValue, reason));
        if let Some(name) = self.unentered().next() {
            return wrong(format!("the input {name} was not entered"));
        }
        let tree = Tree::new(screen);
        let button = tree.closest(*at, &["button"]).map(|button| tree.name(button)).unwrap_or_default();
        if deletes(request, &button) && !self.task.phrases.iter().any(|phrase| has_word(phrase, &DELETING)) {
            return wrong("it deletes something, and the prompt does not ask for that".to_owned());
        }
        for entry in self.data().filter(|entry| entry.input.is_some()) {
            // A field of an earlier page may have been kept by the app. The read-back covers it.
            let is_here = entry.document == screen.document && tree.by_uid(entry.uid).is_some();
            if is_here && !entry.is_carried(request) {
                return wrong(format!(
                    "the save does not carry the input {} as given",
                    entry.input.as_deref().unwrap_or_default()
                ));
            }
        }
        for (field, wanted) in &self.task.expect {
            let mut fields =
                tree.all().filter(|&at| tree.control(at).is_some_and(|one| kinship(&one.field, field) == 2));
            let Some((at, control)) = fields.find_map(|at| Some((at, tree.control(at)?))) else { continue };
            let choices = tree.choices(at);
            let choice = choices
                .iter()
                .find(|(_, one)| is_respelt(wanted, &one.value) || is_respelt(wanted, &one.label));
            let sent = request.fields.iter().find(|(name, _)| *name == control.field);
            if choice.zip(sent).is_some_and(|((_, choice), (_, sent))| display(sent) != choice.value) {
                return wrong(format!("the save's {field} is not {}", quoted(wanted)));
            }
        }
        Ok(())
    }

    /// The inputs that nothing accounts for yet.
    pub(super) fn unentered(&self) -> impl Iterator<Item = &String> {
        let controls = self
            .moment
            .iter()
            .flat_map(|moment| &moment.screen.nodes)
            .filter_map(|node| node.control.as_deref());
        let is_preset = move |name: &str, value: &str| {
            controls.clone().filter(|one| kinship(&one.field, name).max(kinship(&one.label, name)) > 0).any(
                |one| {
                    let chosen = one.options.iter().find(|option| option.value == one.value);
                    match one.kind.as_str() {
                        "checkbox" => boolean(value) == Some(one.checked),
                        "radio" if !one.checked => false,
                        _ => one.value == value || chosen.is_some_and(|option| option.label == value),
                    }
                },
            )
        };
        let is_open = move |(name, value): &(&String, &String)| {
            !(self.entries.iter().any(|entry| entry.input.as_ref() == Some(name))
                || self.clicked.contains(*name)
                || self.task.on_screen.iter().any(|shown| mentions(shown, value))
                || is_preset(name, value))
        };
        self.task.inputs.iter().filter(is_open).map(|(name, _)| name)
    }
}

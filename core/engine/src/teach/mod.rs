//! Takes notes while a person shows a task, and turns them into a [`Recording`].
//!
//! The driver reports inputs, requests and reads of the store in the order in which they happen.
//! Everything stays in memory until [`Notebook::finish`] has taken the secrets out.

mod diff;
mod withhold;

pub(crate) use withhold::WITHHELD;

pub(crate) use diff::named_rows;

use crate::fence::values_at;
use crate::screen::Tree;
use crate::text::{id_in, tidy};
use crate::value::display;
use oaf_model::Params;
use oaf_model::recording::{Actor, Change, Event, EventKind, Exchange, Meta, Recording, StoreLog};
use oaf_model::records::Table;
use oaf_model::screen::Screen;
use oaf_model::traffic::{Request, Slot};
use oaf_model::workflow::Dialog;

#[derive(Default)]
pub struct Notebook {
    /// Each a field's name or id, or `NAME=VALUE`.
    param_fields: Vec<String>,
    secret_fields: Vec<String>,
    events: Vec<Event>,
    screens: Vec<Screen>,
    exchanges: Vec<Exchange>,
    first_read: Option<Vec<Table>>,
    last_read: Vec<Table>,
    changes: Vec<Change>,
    /// How many exchanges have gone out.
    released: usize,
    /// How many changes are known to have their place among the events.
    placed: usize,
}

impl Notebook {
    pub fn new(param_fields: Vec<String>, secret_fields: Vec<String>) -> Self {
        Self { param_fields, secret_fields, ..Self::default() }
    }

    pub fn did(&mut self, mut event: Event, screen: Screen) {
        let tree = Tree::new(&screen);
        if let Some(at) = tree.by_uid(event.uid).filter(|_| is_entry(&event)) {
            let control = tree.control(at).cloned().unwrap_or_default();
            let names = [&control.field, &tree.node(at).id];
            let listed =
                |list: &[String]| list.iter().find(|name| !name.is_empty() && names.contains(name)).cloned();
            let (param, secret) = (listed(&self.param_fields), listed(&self.secret_fields));
            event.secret |= control.secret || secret.is_some();
            let own_name = names.into_iter().find(|name| !name.is_empty()).map_or("password", String::as_str);
            event.param = if event.secret {
                secret.or(param).or(event.param.take()).or(Some(own_name.to_owned()))
            } else {
                param
            };
        }
        event.i = self.events.len();
        self.events.push(event);
        self.screens.push(screen);
    }

    /// Says that the latest input entered the parameter `name`.
    pub fn mark(&mut self, name: &str) {
        if let Some(event) = self.events.last_mut().filter(|event| is_entry(event) && !event.secret) {
            event.param = Some(name.to_owned());
            self.param_fields.push(name.to_owned());
        }
    }

    /// Takes that back, since the field now holds another text.
    pub fn unmark(&mut self) {
        if let Some(event) = self.events.last_mut().filter(|event| is_entry(event) && !event.secret) {
            event.param = None;
        }
    }

    pub fn retyped(&mut self, text: String) {
        if let Some(event) = self.events.iter_mut().rfind(|event| event.kind == EventKind::Type) {
            event.text = Some(text);
        }
    }

    pub fn dialog(&mut self, dialog: Dialog) {
        if let Some(event) = self.events.last_mut() {
            event.dialog = Some(dialog);
        }
    }

    /// Returns the exchange's number.
    pub fn request(&mut self, request: Request) -> usize {
        self.exchanges.push(Exchange { after_events: self.events.len(), request, status: None });
        self.exchanges.len() - 1
    }

    pub fn released(&mut self, exchange: usize) {
        self.released = self.released.max(exchange + 1);
    }

    pub fn answered(&mut self, exchange: usize, status: Option<u16>) {
        if let Some(exchange) = self.exchanges.get_mut(exchange) {
            exchange.status = status;
        }
    }

    /// A read of the whole store. `during` is the exchange that was the only one under way since the last read.
    pub fn saw(&mut self, tables: Vec<Table>, during: Option<usize>) {
        if self.first_read.is_none() {
            self.first_read = Some(tables.clone());
        } else if tables != self.last_read {
            let rows = diff::rows(&self.last_read, &tables);
            if !rows.is_empty() {
                self.changes.push(Change {
                    after_events: self.events.len(),
                    after_exchanges: self.released,
                    during,
                    rows,
                });
            }
        }
        self.last_read = tables;
    }

    /// A read may overtake an input that is on its way, so a change has its place only once `is_quiet`.
    pub fn place_changes(&mut self, is_quiet: bool) {
        self.changes.iter_mut().skip(self.placed).for_each(|change| change.after_events = self.events.len());
        if is_quiet {
            self.placed = self.changes.len();
        }
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn changes_seen(&self) -> usize {
        self.changes.len()
    }

    /// For a driver that tells its inputs only at the end: when each change had been seen, in the seconds of an event.
    pub fn place_changes_at(&mut self, times: &[f64]) {
        for (change, time) in self.changes.iter_mut().zip(times) {
            change.after_events = self.events.iter().take_while(|event| event.t <= *time).count();
        }
    }

    /// The source's own query now asks for other rows, so earlier reads cannot be compared with later ones.
    pub fn forget_reads(&mut self) {
        self.first_read = None;
    }

    /// Whether the store has shown something that was entered. A slow app may still be writing it.
    pub fn has_seen_a_save(&self) -> bool {
        let last = self.events.iter().rposition(is_entry).map_or(0, |at| at + 1);
        self.changes.iter().any(|change| change.after_events >= last)
    }

    /// The value of each parameter so far: as entered, or else as a page or a request held it.
    pub fn params(&self) -> Params {
        let mut params = Params::new();
        for field in &self.param_fields {
            let given = field.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
            let is_secret =
                self.events.iter().any(|event| event.secret && event.param.as_ref() == Some(field));
            let found = || Some((field.clone(), self.entered(field).or_else(|| self.held(field))?));
            params.extend(given.or_else(found).filter(|_| !is_secret));
        }
        params
    }

    /// The `--param` and `--secret` names that matched no field.
    pub fn unmatched(&self) -> Vec<String> {
        let params = self.params();
        let used = |name: &&String| {
            name.contains('=')
                || params.contains_key(*name)
                || self.events.iter().any(|event| event.param.as_ref() == Some(name))
        };
        self.param_fields.iter().chain(&self.secret_fields).filter(|name| !used(name)).cloned().collect()
    }

    pub fn unmatched_secret(&self) -> Option<String> {
        self.unmatched().into_iter().find(|name| self.secret_fields.contains(name))
    }

    /// The names of the fields that were filled in, to help with a misspelt one.
    pub fn filled_fields(&self) -> Vec<String> {
        let name = |(event, screen): (&Event, &Screen)| {
            let node = screen.nodes.iter().find(|node| node.uid == event.uid)?;
            node.control
                .iter()
                .map(|control| &control.field)
                .chain([&node.id])
                .find(|name| !name.is_empty())
                .cloned()
        };
        let mut names: Vec<_> = self
            .events
            .iter()
            .zip(&self.screens)
            .filter(|(event, _)| is_entry(event))
            .filter_map(name)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// `meta` and `store` bring what the driver knows: the app, the time and the record source.
    pub fn finish(mut self, mut meta: Meta, mut store: Option<StoreLog>) -> Recording {
        crate::widgets::fold(&mut self.events, &self.screens, &mut self.param_fields);
        meta.params = self.params();
        let acted = |actor| self.events.iter().any(|event| event.actor == Some(actor));
        meta.demonstrated_by = match (acted(Actor::Agent), acted(Actor::Person)) {
            (true, true) => Some("agent_and_person".to_owned()),
            (true, false) => Some("agent".to_owned()),
            (false, true) => Some("person".to_owned()),
            (false, false) => None,
        };
        let labels =
            self.events.iter().zip(&self.screens).filter_map(|(event, screen)| chosen_label(event, screen));
        let typed = self
            .events
            .iter()
            .filter(|event| !event.secret && matches!(event.kind, EventKind::Type | EventKind::Select));
        let entered: Vec<_> = typed
            .filter_map(|event| event.text.clone())
            .chain(
                labels.flat_map(|label| id_in(&label).map(str::to_owned).into_iter().chain([label.clone()])),
            )
            .chain(meta.params.values().cloned())
            .chain(self.events.iter().filter_map(|event| event.dialog.as_ref()?.text.clone()))
            .filter(|text| !text.is_empty())
            .collect();
        if let Some(store) = &mut store {
            let tables = self.first_read.as_deref().unwrap_or_default();
            let written: Vec<_> = self.changes.iter().flat_map(|change| &change.rows).collect();
            store.named = diff::named_rows(tables, &entered);
            store.named.extend(diff::rows_between(tables, &store.named, &written));
            store.changes = self.changes;
        }
        let mut recording =
            Recording { meta, events: self.events, screens: self.screens, exchanges: self.exchanges, store };
        withhold::secrets(&mut recording, &self.secret_fields, &entered);
        recording
    }

    /// The last value entered into the field before the store last changed. A search box may be used again afterwards.
    fn entered(&self, field: &str) -> Option<String> {
        let of_field =
            |(event, _): &(&Event, &Screen)| event.param.as_deref() == Some(field) && !event.secret;
        let changed = self
            .changes
            .iter()
            .filter(|change| change.during.is_some())
            .map(|change| change.after_events)
            .max();
        let mut entries = self.events.iter().zip(&self.screens).filter(of_field);
        let (event, screen) = entries
            .clone()
            .rfind(|(event, _)| changed.is_none_or(|last| event.i < last))
            .or_else(|| entries.next_back())?;
        chosen_label(event, screen).or_else(|| event.text.clone())
    }

    fn held(&self, field: &str) -> Option<String> {
        let on_screen = self.screens.iter().rev().flat_map(|screen| &screen.nodes).find_map(|node| {
            node.control.as_ref().filter(|control| {
                (control.field == field || node.id == field)
                    && !control.value.is_empty()
                    && (control.kind != "radio" || control.checked)
                    && !control.secret
            })
        });
        let slot = Slot::Field(field.to_owned());
        let sent = || {
            self.exchanges
                .iter()
                .rev()
                .find_map(|exchange| values_at(&slot, &exchange.request).first().map(display))
        };
        on_screen
            .map(
                |control| {
                    if control.kind == "checkbox" {
                        control.checked.to_string()
                    } else {
                        control.value.clone()
                    }
                },
            )
            .or_else(sent)
            .filter(|value| !value.is_empty())
    }
}

pub(crate) fn is_entry(event: &Event) -> bool {
    matches!(event.kind, EventKind::Type | EventKind::Select | EventKind::Check)
}

/// What the chosen option is called, or its value when that would not pick it alone.
pub(crate) fn chosen_label(event: &Event, screen: &Screen) -> Option<String> {
    let value = event.text.as_ref().filter(|_| event.kind == EventKind::Select)?;
    let tree = Tree::new(screen);
    let choices = tree.choices(tree.by_uid(event.uid)?);
    let label = tidy(&choices.iter().find(|(_, choice)| choice.value == *value)?.1.label);
    let unique = choices.iter().filter(|(_, choice)| tidy(&choice.label) == label).count() == 1;
    Some(if unique && !label.is_empty() { label } else { value.clone() })
}

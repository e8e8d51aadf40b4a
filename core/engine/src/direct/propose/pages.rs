//! The ways through pages that the server draws.

use super::Shown;
use crate::direct::Result;
use crate::direct::form::{fields, holds_something, is_a_box, kinds};
use crate::fence::{is_read, values_at};
use crate::request::{address, looks_like_an_id};
use crate::screen::Tree;
use crate::teach::is_entry;
use crate::text::quoted;
use crate::value::{display, same_text};
use oaf_model::direct::{Recorded, Route, Source, Template};
use oaf_model::recording::{EventKind, Exchange, Recording};
use oaf_model::screen::Control;
use oaf_model::traffic::{Held, Slot};
use serde_json::Value;

impl Shown<'_> {
    /// Whether every input on the way is one that HTML itself gives a meaning to.
    pub(super) fn needs_no_script(&self) -> Result<()> {
        let Recording { events, screens, .. } = self.recording;
        for (at, (event, screen)) in events.iter().zip(screens).enumerate().take(self.event) {
            let tree = Tree::new(screen);
            let Some(node) = tree.by_uid(event.uid) else { continue };
            let turns_the_page = screens.get(at + 1).is_some_and(|next| next.document != screen.document);
            let is_native = tree.lineage(node).any(|up| {
                let submits =
                    tree.control(up).is_some_and(|it| it.kind == "submit" || event.kind == EventKind::Key);
                tree.node(up).href.starts_with("http") && tree.node(up).tag == "a"
                    || submits && tree.form(up).is_some()
            });
            let is_a_banner = self.workflow.banners.iter().any(|banner| banner.dismiss == tree.name(node));
            let is_plain = match event.kind {
                _ if event.widget.is_some() || event.dialog.is_some() => false,
                _ if turns_the_page => is_native && !is_entry(event),
                _ if is_entry(event) => tree.control(node).is_some_and(|control| control.kind != "editable"),
                EventKind::Key => event.key.as_deref() == Some("Tab"),
                _ => {
                    event.kind == EventKind::Part
                        || !tree.is_pressable(node)
                        || tree.is_field(node)
                        || is_a_banner
                }
            };
            if !is_plain {
                return Err(format!("working {} needs the page's scripts", quoted(&tree.name(node))));
            }
        }
        match self.earlier.iter().find(|one| one.request.wire.is_some() && self.follows_the_secret(one)) {
            Some(_) => Err("a script signs in".to_owned()),
            None => Ok(()),
        }
    }

    /// Whether it is the first request after the password that could have carried it.
    pub(super) fn follows_the_secret(&self, exchange: &Exchange) -> bool {
        let Some(secret) = self.recording.events.iter().position(|event| event.secret) else { return false };
        let first =
            self.earlier.iter().find(|one| one.after_events > secret && !is_read(&one.request.method));
        first.is_some_and(|first| std::ptr::eq(first, exchange))
    }

    /// What the save's page must be like.
    pub(super) fn on_the_page(&self, route: Route) -> Result<Recorded> {
        let Recording { events, screens, .. } = self.recording;
        let here =
            || events.iter().zip(screens).filter(|(_, screen)| screen.document == self.tree.screen.document);
        let fields = fields(&self.tree, self.node, route);
        let entered =
            |at: usize| here().any(|(event, _)| is_entry(event) && event.uid == self.tree.node(at).uid);
        let is_touched = |name: &str| fields.iter().any(|(at, own, _)| *own == name && entered(*at));
        let mut filled = Vec::new();
        for &(at, name, control) in fields.iter().filter(|(_, name, _)| !is_touched(name)) {
            let first = here()
                .next()
                .and_then(|(_, first)| first.nodes.iter().find(|it| it.uid == self.tree.node(at).uid));
            let is_as_it_was = |was: &Control| (&was.value, was.checked) == (&control.value, control.checked);
            if !first.and_then(|node| node.control.as_deref()).is_some_and(is_as_it_was) {
                return Err(format!("a script fills the form's field {}", quoted(name)));
            }
            let slot = Slot::Field(name.to_owned());
            // The fence compares these with the store.
            let is_checked =
                self.shape.carries.iter().any(|it| it.at == slot && !matches!(it.holds, Held::Value(_)));
            let is_withheld =
                control.kind == "hidden" && values_at(&slot, self.request).contains(&Value::Null);
            filled
                .extend(((holds_something(control) || is_withheld) && !is_checked).then(|| name.to_owned()));
        }
        filled.dedup();
        Ok(Recorded { route, form: kinds(&fields), filled, ..Recorded::default() })
    }

    /// Proves that the browser sent just what the form held. A run submits the fresh form, so this only describes.
    pub(super) fn form_post(&self) -> Result<Template> {
        let form = self.tree.form(self.node).ok_or("a script submits the form")?;
        let controls = || self.tree.subtree(form).filter_map(|at| Some((at, self.tree.control(at)?)));
        let presses = |at: usize| self.tree.control(at).is_some_and(|it| it.kind == "submit");
        if !self.tree.is_field(self.node) && !self.tree.lineage(self.node).any(presses) {
            return Err("a script submits the form".to_owned());
        }
        let query =
            url::Url::parse(&self.tree.screen.url).and_then(|page| page.join(&self.tree.node(form).href));
        let query = query.map(|url| address(url.as_str()).fields).unwrap_or_default();
        let known = self.known();
        let mut template = Template { method: self.request.method.clone(), ..Template::default() };
        for (name, value) in &self.request.fields {
            let holds_it = |(_, control): &(usize, &Control)| {
                control.field == *name
                    && (control.checked || !is_a_box(control))
                    && (value.is_null()
                        || control.kind == "select-multiple"
                        || same_text(&control.value, &display(value)))
            };
            let is_inside = |(_, control): (usize, &Control)| {
                name.strip_prefix(&control.field).is_some_and(|rest| rest.starts_with('.'))
            };
            let Some((at, control)) = controls().find(holds_it) else {
                if query.iter().any(|(own, _)| own == name) || controls().any(is_inside) {
                    continue;
                }
                return Err(format!("a script adds or rewrites the field {}", quoted(name)));
            };
            let entry = self
                .workflow
                .steps
                .iter()
                .find(|step| self.save.form.contains(&step.id) && step.target.field == *name);
            let source = match (known.carried(&Slot::Field(name.clone())), entry) {
                (_, Some(step)) => Source::Entered(step.id.clone()),
                (Some(Ok(Source::Carried(key))), _) if key.identity => Source::Carried(key),
                _ if !self.tree.is_field(at) => Source::Fixed(control.value.as_str().into()),
                _ => Source::Field(name.clone()),
            };
            template.fields.push((name.clone(), source));
        }
        let is_unsent = |(at, control): &(usize, &Control)| {
            let would_send =
                self.tree.is_field(*at) && !self.tree.node(*at).disabled && holds_something(control);
            would_send
                && !control.field.is_empty()
                && self.request.fields.iter().all(|(name, _)| *name != control.field)
        };
        if let Some((_, control)) = controls().find(is_unsent) {
            return Err(format!("a script leaves out the field {}", quoted(&control.field)));
        }
        let record = self.record();
        let segment = |(at, part): (usize, &String)| match known.carried(&Slot::Segment(at)) {
            Some(Ok(source)) => source,
            _ if looks_like_an_id(part) || (!part.is_empty() && record.contains(part)) => {
                Source::Field("*".to_owned())
            }
            _ => Source::Fixed(part.as_str().into()),
        };
        template.path = self.request.path.iter().enumerate().map(segment).collect();
        Ok(template)
    }
}

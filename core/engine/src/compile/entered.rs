//! The values that the person gave, and where each turns up again: in a request, or in a row.

use crate::inputs::rewrite;
use crate::names::{is_a_key, kinship};
use crate::screen::Tree;
use crate::screen::row::ROW_ROLES;
use crate::teach::{chosen_label, is_entry};
use crate::text::{id_in, is_an_amount, is_an_id, mentions};
use crate::value::{Expected, equals, same_number};
use oaf_model::check::{Form, Lookup, ValueExpr};
use oaf_model::recording::{Event, EventKind, Recording};
use oaf_model::screen::{Choice, Control};
use oaf_model::widget::Widget;
use oaf_model::workflow::Dialog;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entered {
    /// A parameter, or the literal that is entered in every run.
    pub expr: ValueExpr,
    pub text: String,
    pub choice: Option<Choice>,
    /// How to find the option's value in the store, from the record's number in its label.
    pub option_key: Option<Lookup>,
    /// The control's kind, such as `number` or `checkbox`.
    pub kind: String,
    /// What its field is called, in every way.
    pub names: Vec<String>,
    /// The event that first entered it. None for a parameter that was only clicked on.
    pub event: Option<usize>,
    /// The save wrote it and nothing suggests that it names a record, so it never chooses a row.
    pub is_data: bool,
}

/// An entered value found in a named place.
pub(super) struct Binding<'e> {
    /// Index among the places.
    pub place: usize,
    pub entered: &'e Entered,
    pub expr: ValueExpr,
}

/// The parameter that an event enters. A value that equals a parameter's is that parameter, or else
/// a run would search for the demonstration's record and save under another's number.
pub(super) fn param_of(recording: &Recording, event: &Event, text: &str) -> Option<String> {
    let params = &recording.meta.params;
    let marked = event
        .param
        .clone()
        .filter(|name| event.secret || params.get(name).is_some_and(|value| value == text));
    // A short value, such as a count, tells only if one field took it and one unplaced parameter has it.
    let is_alone = || {
        let mut holders = params.iter().filter(|(_, value)| *value == text).map(|(name, _)| name);
        let (Some(name), None) = (holders.next(), holders.next()) else { return false };
        let is_a_rival = |other: &Event| {
            other.param.as_ref() == Some(name) || (other.text == event.text && other.uid != event.uid)
        };
        !text.is_empty()
            && !recording.events.iter().any(is_a_rival)
            && !is_placed_elsewhere(recording, event, name, text)
    };
    let is_telling = match event.kind {
        EventKind::Type => text.chars().count() > 2 || is_alone(),
        EventKind::Select => is_alone(),
        _ => false,
    };
    marked.or_else(|| {
        params.iter().find(|(_, value)| is_telling && *value == text).map(|(name, _)| name.clone())
    })
}

/// Whether something other than the field that `typed` went to accounts for a parameter: a field of its
/// name, or a clicked link or row that shows its value. The typed text then equals it by chance.
fn is_placed_elsewhere(recording: &Recording, typed: &Event, name: &str, text: &str) -> bool {
    const MOST_CARD_NODES: usize = 60;
    let (mut is_placed, mut is_its_field) = (false, false);
    for (event, screen) in recording.events.iter().zip(&recording.screens) {
        let tree = Tree::new(screen);
        let Some(at) = tree.by_uid(event.uid) else { continue };
        if std::ptr::eq(event, typed) {
            let field = tree.control(at).cloned().unwrap_or_default();
            is_its_field = field.kind == "search"
                || [&field.field, &tree.name(at)].iter().any(|own| kinship(own, name) > 0);
            is_placed |= tree.all().filter(|other| *other != at).any(|other| {
                tree.control(other).is_some_and(|control| control.field == name && control.value == text)
            });
        } else if matches!(event.kind, EventKind::Click | EventKind::DoubleClick) && !tree.is_field(at) {
            let is_a_card = |up: &usize| {
                tree.subtree(*up).len() <= MOST_CARD_NODES && !tree.subtree(*up).any(|one| tree.is_field(one))
            };
            let card = || tree.lineage(at).take(4).take_while(is_a_card).last();
            let around = tree.closest(at, &ROW_ROLES).or_else(card).unwrap_or(at);
            is_placed |= tree.subtree(around).any(|inside| mentions(&tree.node(inside).text, text))
                || tree.node(at).href.split(['/', '=', '&', '?', '#']).any(|part| part == text);
        }
    }
    is_placed && !is_its_field
}

/// The parameter that was typed into a prompt, which has no field to be named by.
pub(super) fn prompt_param(recording: &Recording, dialog: &Dialog) -> Option<String> {
    recording
        .meta
        .params
        .iter()
        .find(|(_, value)| dialog.text.as_ref() == Some(value))
        .map(|(name, _)| name.clone())
}

/// Whether the person went on to change the same field before doing anything else but fill in others.
pub(super) fn is_overwritten(recording: &Recording, trees: &[Tree], index: usize) -> bool {
    let field = |at: usize| {
        let (event, tree) = (&recording.events[at], &trees[at]);
        let node = tree.by_uid(event.uid)?;
        let group = tree.control(node).filter(|control| control.kind == "radio" && !control.field.is_empty());
        Some((&tree.screen.document, group.map_or(Err(event.uid), |control| Ok(&control.field))))
    };
    let fills = |at: &usize| {
        is_entry(&recording.events[*at])
            || recording.events[*at].kind == EventKind::Part
            || trees[*at].by_uid(recording.events[*at].uid).is_some_and(|node| {
                recording.events[*at].kind != EventKind::Key
                    && (trees[*at].is_field(node) || trees[*at].node(node).tag == "label")
            })
    };
    (index + 1..recording.events.len())
        // Each file may be added to those before it.
        .filter(|_| recording.events[index].widget != Some(Widget::File))
        .take_while(fills)
        .filter(|later| !recording.meta.appends(*later))
        .any(|later| is_entry(&recording.events[later]) && field(later) == field(index))
}

pub(super) fn list(recording: &Recording, trees: &[Tree]) -> Vec<Entered> {
    let mut list: Vec<Entered> = Vec::new();
    for (index, (event, tree)) in recording.events.iter().zip(trees).enumerate() {
        let Some(at) = tree
            .by_uid(event.uid)
            .filter(|_| is_entry(event) && !event.secret && !is_overwritten(recording, trees, index))
        else {
            continue;
        };
        let control = tree.control(at).cloned().unwrap_or_default();
        let text = chosen_label(event, tree.screen).or_else(|| event.text.clone()).unwrap_or_default();
        let param = param_of(recording, event, &text);
        let names = [Some(control.field), Some(tree.node(at).id.clone()), Some(tree.name(at)), param.clone()]
            .into_iter()
            .flatten();
        if let Some(earlier) = list.iter_mut().find(|one| param.is_some() && one.expr.param == param) {
            earlier.names.extend(names);
            continue;
        }
        let choice = tree
            .choices(at)
            .into_iter()
            .map(|(_, choice)| choice)
            .find(|choice| event.widget.is_none() && Some(&choice.value) == event.text.as_ref());
        let expr = param.map_or_else(|| ValueExpr::literal(&text), ValueExpr::param);
        list.push(Entered {
            expr,
            text,
            choice,
            kind: if event.widget == Some(Widget::File) { "file".to_owned() } else { control.kind },
            names: names.collect(),
            event: Some(index),
            is_data: false,
            option_key: None,
        });
    }
    for (index, dialog) in
        recording.events.iter().enumerate().filter_map(|(at, event)| Some((at, event.dialog.as_ref()?)))
    {
        let (Some(text), param) = (dialog.text.clone(), prompt_param(recording, dialog)) else { continue };
        if param.is_none() || list.iter().all(|one| one.expr.param != param) {
            let (names, kind) = (param.iter().cloned().collect(), "text".to_owned());
            let expr = param.map_or_else(|| ValueExpr::literal(&text), ValueExpr::param);
            list.push(Entered { expr, text, kind, names, event: Some(index), ..Entered::default() });
        }
    }
    for (name, text) in &recording.meta.params {
        if list.iter().any(|one| one.expr.param.as_ref() == Some(name)) {
            continue;
        }
        let mut one = Entered {
            expr: ValueExpr::param(name),
            text: text.clone(),
            names: vec![name.clone()],
            ..Entered::default()
        };
        if let Some((event, at)) = left_as_it_was(recording, trees, name) {
            let tree = &trees[event];
            one.choice =
                tree.choices(at).into_iter().map(|(_, choice)| choice).find(|choice| choice.value == *text);
            (one.kind, one.event) =
                (tree.control(at).map(|control| control.kind.clone()).unwrap_or_default(), Some(event));
        }
        list.push(one);
    }
    for one in list.iter_mut().filter(|one| one.expr.param.is_some()) {
        one.option_key = one.choice.as_ref().and_then(|choice| option_key(recording, choice));
    }
    list
}

/// The field of a parameter that already held the wanted value, and the last event made on its screen.
/// A field that may hold the record's own number is never filled in: that would relabel a wrong record.
pub(super) fn left_as_it_was(recording: &Recording, trees: &[Tree], param: &str) -> Option<(usize, usize)> {
    let text = recording.meta.params.get(param)?;
    let is_named = recording
        .store
        .iter()
        .flat_map(|store| &store.named)
        .any(|named| named.row.get(&named.by).is_some_and(|cell| cell == text));
    let was_entered = recording.events.iter().any(|event| {
        event.param.as_deref() == Some(param)
            || event.text.as_ref() == Some(text) && event.kind == EventKind::Type
    });
    let in_tree = |(event, tree): (usize, &Tree)| {
        let is_it = |&at: &usize| {
            let is_open = |control: &Control| {
                !control.read_only
                    && (tree.node(at).role != "textbox" || !(is_named || is_an_id(text) && text.len() > 3))
            };
            tree.is_field(at)
                && !tree.node(at).hidden
                && tree.control(at).is_some_and(|control| {
                    is_open(control) && (control.field == param || tree.node(at).id == param)
                })
        };
        Some((event, tree.all().find(is_it)?))
    };
    let first = trees.iter().enumerate().find_map(in_tree).filter(|_| !was_entered)?;
    let is_a_press = |event: &usize| {
        !is_entry(&recording.events[*event])
            && recording.events[*event].kind != EventKind::Part
            && trees[*event].by_uid(recording.events[*event].uid).is_some_and(|at| {
                recording.events[*event].kind == EventKind::Key || !trees[*event].is_field(at)
            })
    };
    (first.0..trees.len()).filter(is_a_press).find_map(|event| in_tree((event, &trees[event])))
}

fn option_key(recording: &Recording, choice: &Choice) -> Option<Lookup> {
    let number = id_in(&choice.label)?;
    recording.store.iter().flat_map(|store| &store.named).find_map(|named| {
        let [column] = named.key.as_slice() else { return None };
        let holds =
            |column: &String, text: &str| named.row.get(column).is_some_and(|cell| equals(text, cell));
        let lookup = || Lookup::new(&named.table, &named.by, column);
        (*column != named.by && holds(&named.by, number) && holds(column, &choice.value)).then(lookup)
    })
}

impl Entered {
    /// How to get `found` from this value, if the app could have.
    pub fn expr_for(&self, found: &Value) -> Option<ValueExpr> {
        const REWRITES: [Form; 9] = [
            Form::Decimal,
            Form::Hundredths,
            Form::Upper,
            Form::Lower,
            Form::DateFromMonthFirst,
            Form::DateFromDayFirst,
            Form::Grouped,
            Form::DecimalComma,
            Form::Bare,
        ];
        let gives = |form: &Form| {
            let applies = match form {
                Form::Decimal => {
                    is_an_amount(&self.text)
                        || self.kind == "number"
                        || found.as_str().is_some_and(is_an_amount)
                }
                Form::Bare => self.is_telling() && !is_an_amount(&self.text),
                Form::Hundredths => !same_number(&self.text, "0"),
                _ => true,
            };
            let text = rewrite(&self.text, *form, self.choice.as_ref()).filter(|_| applies)?;
            Expected::in_form(&text, Some(*form)).is(found).then_some((*form, text))
        };
        let formed = |(form, text): (Form, String)| match self.expr.param {
            Some(_) => ValueExpr { form: Some(form), ..self.expr.clone() },
            None => ValueExpr { form: Expected::in_form("", Some(form)).loosely, ..ValueExpr::literal(text) },
        };
        if self.choice.is_some() {
            let expr = [Form::OptionValue, Form::OptionLabel].iter().find_map(gives).map(formed)?;
            // An option's value is as little to be trusted as a hidden field.
            let by_label = self.option_key.clone().filter(|_| expr.form == Some(Form::OptionValue));
            return Some(by_label.map_or(expr.clone(), |lookup| ValueExpr {
                form: Some(Form::OptionId),
                lookup: Some(lookup),
                ..expr
            }));
        }
        // A number field's value that is kept as text may come back with more or fewer zeros.
        let is_number_as_text = self.kind == "number" && found.is_string();
        if equals(&self.text, found) && !is_number_as_text {
            return Some(self.expr.clone());
        }
        let rewritten = REWRITES.iter().find_map(gives).map(formed);
        rewritten.or_else(|| crate::value::forms::guess(&self.expr, &self.text, &self.kind, found))
    }

    pub fn kinship(&self, name: &str) -> u8 {
        let last = name.rsplit('.').next().unwrap_or(name);
        self.names.iter().map(|own| kinship(own, name).max(kinship(own, last))).max().unwrap_or_default()
    }

    /// Unlikely to equal something else by chance.
    pub fn is_telling(&self) -> bool {
        self.kind != "checkbox" && self.text.chars().count() > 2
    }

    /// Whether `found` is this value or has it inside.
    pub fn is_within(&self, found: &Value) -> bool {
        let inside =
            || self.text.chars().count() > 3 && found.as_str().is_some_and(|text| mentions(text, &self.text));
        self.kind != "checkbox" && !self.text.is_empty() && (self.expr_for(found).is_some() || inside())
    }
}

/// Pairs places with the entered values that they hold. Equal values are told apart by their names.
pub(super) fn bind<'e>(entered: &[&'e Entered], places: &[(String, Value)]) -> Vec<Binding<'e>> {
    let mut pairs = Vec::new();
    for one in entered {
        for (place, (name, value)) in places.iter().enumerate() {
            pairs.extend(
                one.expr_for(value).map(|expr| (one.kinship(name), Binding { place, entered: one, expr })),
            );
        }
    }
    let mut bound: Vec<Binding> = Vec::new();
    for level in [2, 1, 0] {
        let is_open = |pair: &Binding| {
            bound.iter().all(|done| done.place != pair.place && !std::ptr::eq(done.entered, pair.entered))
        };
        let (open, rest): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|(kinship, pair)| *kinship == level && is_open(pair));
        pairs = rest;
        let alone =
            |test: &dyn Fn(&Binding) -> bool| open.iter().filter(|(_, other)| test(other)).count() == 1;
        let is_sure = |pair: &Binding| {
            let one = pair.entered;
            let by_value = if one.is_telling() {
                true
            } else {
                let is_plain = one.expr.param.is_some() && one.kind != "checkbox" && !one.text.is_empty();
                is_plain
                    && !is_a_key(&places[pair.place].0)
                    && alone(&|other| std::ptr::eq(other.entered, one) && !is_a_key(&places[other.place].0))
            };
            (level > 0 || by_value) && alone(&|other| other.place == pair.place)
        };
        let sure: Vec<_> = open.iter().map(|(_, pair)| is_sure(pair)).collect();
        bound.extend(open.into_iter().zip(sure).filter(|(_, sure)| *sure).map(|((_, pair), _)| pair));
    }
    bound
}

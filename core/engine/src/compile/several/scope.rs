//! What one save's part takes from those before it: the record that is still open, and the rows that they made.

use crate::compile::entered::Entered;
use crate::compile::find_save::{Save, cells, holds};
use crate::compile::other_writes::is_same_row;
use crate::compile::record::Key;
use crate::compile::steps::Draft;
use crate::compile::{Demo, Part};
use crate::judge::words;
use crate::lint::names;
use crate::names::{is_a_key, kinship};
use crate::value::{display, equals};
use oaf_model::check::ValueExpr;
use oaf_model::recording::{ChangeKind, EventKind, RowChange};
use oaf_model::records::Record;
use oaf_model::target::Subject;
use oaf_model::traffic::Held;
use oaf_model::workflow::NewRow;
use serde_json::json;

/// A second press of Save comes within this long.
const IMPATIENCE_S: f64 = 1.0;

/// The default is that of a recording with one save.
#[derive(Clone, Default)]
pub(in crate::compile) struct Before {
    pub is_a_part: bool,
    /// How many events belong to earlier saves.
    pub events: usize,
    /// What they wrote as data.
    pub data: Vec<ValueExpr>,
    pub made: Vec<Made>,
    /// What the app wrote beside them.
    pub routine: Vec<RowChange>,
}

/// A row that an earlier save added.
#[derive(Clone)]
pub(in crate::compile) struct Made {
    pub row: RowChange,
    pub new: NewRow,
    /// The key in the demonstration.
    pub text: String,
    /// Which save, counting from 1.
    save: usize,
}

impl Made {
    pub fn expr(&self) -> ValueExpr {
        ValueExpr::param(&self.new.name)
    }

    pub fn is_worked_on_by(&self, save: &Save) -> bool {
        let is_it = |row: &RowChange| row.kind != ChangeKind::Added && is_same_row(&self.row, row);
        save.rows
            .iter()
            .any(|row| is_it(row) || points_to(row, &self.row.table, &self.row.key, &self.row.row))
    }
}

/// Whether a column of `row` holds the key of `other`, which is in `table`.
fn points_to(row: &RowChange, table: &str, key: &[String], other: &Record) -> bool {
    let Some(id) = key.first().and_then(|key| other.get(key)).map(display) else { return false };
    row.row.iter().filter(|(_, cell)| equals(&id, cell)).any(|(column, _)| {
        match row.references.iter().find(|one| one.column == *column) {
            Some(reference) => reference.table == table,
            None => row.table != table && is_a_key(column) && kinship(column, table) > 0,
        }
    })
}

impl Before {
    /// Moves on past `part`, which makes save `number` and ends after `end` events.
    pub(super) fn follow(&mut self, part: &Part, end: usize, number: usize) {
        self.events = end;
        self.data.extend(part.data.iter().cloned());
        let Some(save) = &part.save else { return };
        self.routine.extend(save.routine.iter().cloned());
        let effects: Vec<_> = part.drafts.iter().flat_map(|draft| &draft.step.effects).collect();
        let added = || save.rows.iter().filter(|row| row.kind == ChangeKind::Added);
        for row in added().filter(|row| effects.iter().any(|effect| effect.table == row.table)) {
            let is_alone = added().filter(|other| other.table == row.table).count() == 1;
            let ([key], true) = (row.key.as_slice(), is_alone) else { continue };
            let name =
                format!("{}{key} from save {number} in {}", crate::inputs::NEW_KEY, words::table(&row.table));
            let new = NewRow { table: row.table.clone(), key: key.clone(), name };
            let text = row.row.get(key).map(display).unwrap_or_default();
            self.made.push(Made { row: row.clone(), new, text, save: number });
        }
    }

    /// An earlier save's data names no record, unless this save works on the row that holds it.
    pub fn widen(&self, demo: &mut Demo, save: &mut Save) {
        save.routine.extend(self.routine.iter().cloned());
        demo.made = self.made.iter().filter(|made| made.is_worked_on_by(save)).cloned().collect();
        for one in demo.entered.iter_mut().filter(|one| self.data.contains(&one.expr)) {
            one.is_data |= !demo.made.iter().any(|made| cells(&made.row).any(|cell| holds(one, cell)));
        }
        for made in &demo.made {
            demo.inputs.facts.insert(made.new.name.clone(), made.text.clone());
            let (names, event) = (vec![made.new.table.clone()], self.events.checked_sub(1));
            let key =
                Entered { expr: made.expr(), text: made.text.clone(), names, event, ..Entered::default() };
            // A list may show the new row by its number.
            demo.entered.extend(Some(key).filter(Entered::is_telling));
        }
    }

    /// Takes the earlier saves' steps out of `drafts` and returns them. Forgets the records and values that
    /// this save is not about, so that none is bound to its request or its rows by chance.
    pub fn narrow(
        &self,
        demo: &mut Demo,
        drafts: &mut Vec<Draft>,
        keys: &mut Vec<Key>,
        save: &Save,
    ) -> Vec<Draft> {
        let first = drafts.partition_point(|draft| draft.event < self.events);
        let impatient =
            drafts[first..].iter().rev().skip(1).rev().take_while(|draft| self.presses_again(demo, draft));
        let earlier: Vec<_> = drafts.drain(..first + impatient.count()).collect();
        let is_entered =
            |expr: &ValueExpr| {
                drafts.iter().map(|draft| &draft.step).filter(|step| step.enters_a_value()).any(|step| {
                    step.param == expr.param && (step.param.is_some() || step.text == expr.literal)
                })
            };
        let is_its_record = |key: &Key| {
            let mut picks = drafts.iter().flat_map(|draft| &draft.step.target.row).flat_map(|row| &row.keys);
            let mut shown = drafts.last().into_iter().flat_map(|save| &save.step.shows);
            let names_it =
                |row: &Record| row.values().any(|cell| key.text.len() > 2 && equals(&key.text, cell));
            let mut named = demo.named_rows().iter().filter(|named| names_it(&named.row));
            is_entered(&key.expr)
                || picks.any(|pick| key.is(&pick.value))
                || shown.any(|one| matches!(&one.what, Subject::Key(expr) if key.is(expr)))
                || save.rows.iter().any(|row| names_it(&row.row))
                || named.any(|one| save.rows.iter().any(|row| points_to(row, &one.table, &one.key, &one.row)))
        };
        if keys.iter().any(is_its_record) {
            keys.retain(is_its_record);
        }
        let is_new =
            |one: &Entered| one.event.is_some_and(|event| event >= self.events) || is_entered(&one.expr);
        let is_replaced = |old: &Entered| {
            let shares_a_field =
                |new: &Entered| new.names.iter().any(|name| !name.is_empty() && old.names.contains(name));
            demo.entered.iter().any(|new| is_new(new) && (new.text == old.text || shares_a_field(new)))
        };
        let is_saved = |one: &Entered| {
            save.was_sent(demo, one) || save.rows.iter().flat_map(cells).any(|cell| holds(one, cell))
        };
        let counts = |one: &&Entered| {
            is_new(one)
                || keys.iter().any(|key| key.is(&one.expr))
                || (one.is_telling() && is_saved(one) && !is_replaced(one))
        };
        demo.entered = demo.entered.iter().filter(counts).cloned().collect();

        let rows = earlier.iter().chain(&*drafts).filter_map(|draft| draft.step.target.row.as_ref());
        let of_its_record =
            rows.filter(|row| row.keys.iter().any(|one| keys.iter().any(|key| key.is(&one.value))));
        let facts: Vec<_> = of_its_record.flat_map(|row| &row.facts).map(|fact| fact.name.clone()).collect();
        for draft in drafts {
            draft.step.shows.retain(|shown| match &shown.what {
                Subject::Key(expr) => keys.iter().any(|key| key.is(expr)),
                Subject::Value(expr) => demo.entered.iter().any(|one| one.expr.param == expr.param),
                Subject::Fact(name) => facts.contains(name),
            });
        }
        earlier
    }

    fn presses_again(&self, demo: &Demo, draft: &Draft) -> bool {
        let Some(saved) = self.events.checked_sub(1) else { return false };
        let (first, again) = (&demo.recording.events[saved], &demo.recording.events[draft.event]);
        (first.kind, again.kind, first.uid) == (EventKind::Click, EventKind::Click, again.uid)
            && demo.trees[saved].screen.document == demo.trees[draft.event].screen.document
            && again.t - first.t < IMPATIENCE_S
    }
}

/// Has the earlier steps note what the later ones use: what a chosen row said, and a new row's key.
pub(super) fn join(parts: &mut [Part], all: &Before) {
    for at in 1..parts.len() {
        let (earlier, [part, ..]) = parts.split_at_mut(at) else { continue };
        for draft in earlier.iter_mut().flat_map(|part| &mut part.drafts) {
            let again =
                part.earlier.iter().find(|again| (again.event, again.node) == (draft.event, draft.node));
            let facts =
                again.iter().flat_map(|again| &again.step.target.row).flat_map(|row| row.facts.clone());
            if let Some(row) = &mut draft.step.target.row {
                let more: Vec<_> =
                    facts.filter(|fact| row.facts.iter().all(|own| own.name != fact.name)).collect();
                row.facts.extend(more);
            }
        }
        for made in all.made.iter().filter(|made| made.save <= at) {
            let mut carries = part.traffic.save.iter().flat_map(|shape| &shape.carries);
            let is_fenced = carries.any(|carried| carried.holds == Held::Value(made.expr()));
            let last_row = part.drafts.iter_mut().rev().find_map(|draft| draft.step.target.row.as_mut());
            if let Some(row) = last_row.filter(|_| is_fenced) {
                row.stored_key = Some(made.expr());
            }
            let steps: Vec<_> = part.drafts.iter().map(|draft| &draft.step).collect();
            let is_used = names(&json!([steps, part.traffic]), &made.new.name);
            let save = earlier.get_mut(made.save - 1).and_then(|part| part.drafts.last_mut());
            if let Some(save) = save.filter(|save| is_used && !save.step.adds.contains(&made.new)) {
                save.step.adds.push(made.new.clone());
            }
        }
    }
}

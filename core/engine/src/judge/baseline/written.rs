//! What a save replaces, and finding its rows again later.

use super::Baseline;
use crate::judge::{Check, Selector};
use crate::ports::Reading;
use crate::undo::StoredRow;
use crate::value::display;
use oaf_model::check::{Effect, EffectKind, Form};
use oaf_model::records::Record;

impl Check {
    /// The rows of `reading` that `effect` is about.
    pub(crate) fn selected(&self, effect: &Effect, reading: &Reading) -> Vec<Record> {
        let Some(table) = self.answer(effect, reading) else { return Vec::new() };
        let selector = Selector::of(table, effect);
        table.rows.iter().filter(|row| selector.matches(row)).map(|row| table.record(row)).collect()
    }

    /// For each effect that changes a field, what it holds in `reading`. Empty if none does.
    pub fn replaced(&self, reading: &Reading) -> Vec<Option<String>> {
        let before = |effect: &Effect| {
            // A secret is only ever checked for being there.
            let is_an_edit = effect.kind == EffectKind::FieldEquals
                && effect.value.as_ref()?.form != Some(Form::Present)
                && !self.wants_a_new_row(effect);
            let [row] = <[Record; 1]>::try_from(is_an_edit.then(|| self.selected(effect, reading))?).ok()?;
            row.get(effect.field.as_ref()?).map(display)
        };
        let all: Vec<_> = self.effects.iter().map(before).collect();
        if all.iter().any(Option::is_some) { all } else { Vec::new() }
    }

    /// The rows of `reading` that a verdict on this check `credited`, whatever they hold now.
    pub(crate) fn credited_rows(&self, reading: &Reading, credited: &[String]) -> Vec<StoredRow> {
        let (mut found, none) = (Vec::new(), Baseline::default());
        for (query, table) in self.queries().iter().zip(&reading.answers) {
            let rows = none.compare(self, &query.table, table);
            let key = super::key_columns(self, &query.table, table);
            for (at, row) in table.rows.iter().enumerate() {
                let id = rows.id(at);
                if credited.iter().any(|name| name.starts_with(&id)) {
                    found.push(StoredRow {
                        table: query.table.clone(),
                        key: key.clone(),
                        cells: table.record(row),
                        was_added: credited.contains(&id),
                        version: rows.version(at),
                        id,
                    });
                }
            }
        }
        found
    }
}

//! Did the save land, and nothing else? A pure comparison of two reads of the store.
//!
//! A [`Check`] holds resolved claims. It says what to read, takes a [`Baseline`] before the save,
//! and judges a later reading against it: first each effect, which claims the rows that confirm it,
//! then every difference that is left.

mod baseline;
mod effects;
mod strays;
pub mod words;

pub use baseline::Baseline;
pub(crate) use baseline::cell_hash;
pub(crate) use effects::missing_field;
pub use strays::Neighbour;

use crate::inputs::Inputs;
use crate::ports::{Query, Reading};
use crate::value::Expected;
use baseline::{Columns, Comparison};
use oaf_model::check::{Audit, Effect, EffectKind, Form, ValueExpr};
use oaf_model::records::Table;
use oaf_model::report::{Judgement, Observed, Stop, Verdict};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Effects and an audit in which every value is a literal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub effects: Vec<Effect>,
    pub audit: Option<Audit>,
}

impl Check {
    pub fn resolve(effects: &[Effect], audit: Option<&Audit>, inputs: &Inputs) -> Result<Self, Stop> {
        let mut check = Self { effects: effects.to_vec(), audit: audit.cloned() };
        let of_effects = check.effects.iter_mut().flat_map(|effect| {
            let listed = effect.new_records.iter_mut().flat_map(BTreeMap::values_mut);
            effect
                .selector
                .values_mut()
                .chain(&mut effect.value)
                .chain(&mut effect.idempotency_key)
                .chain(listed)
        });
        let of_audit = check
            .audit
            .iter_mut()
            .flat_map(|audit| &mut audit.allowed)
            .flat_map(|one| one.selector.values_mut());
        for expr in of_effects.chain(of_audit) {
            let Expected { text, numeric } = inputs.resolve(expr)?;
            *expr = ValueExpr { form: numeric.then_some(Form::Decimal), ..ValueExpr::literal(text) };
        }
        Ok(check)
    }

    /// One query for each table that an effect names, narrowed by what all its effects agree on.
    pub fn queries(&self) -> Vec<Query> {
        let mut queries: Vec<Query> = Vec::new();
        for effect in &self.effects {
            let keyed = effect.selector.iter().filter(|(field, _)| effect.keyed_by.contains(field));
            // A store may respell line ends, dates and numbers kept as text, so those narrow nothing.
            let plain = keyed.map(|(field, value)| (field.clone(), expected(value))).filter(|(_, value)| {
                !value.numeric && !value.text.is_empty() && !value.text.contains(['\r', '\n', ':'])
            });
            let filter: Vec<_> = plain.map(|(field, value)| (field, value.text)).collect();
            match queries.iter_mut().find(|query| query.table == effect.table) {
                Some(query) => query.filter.retain(|pair| filter.contains(pair)),
                None => queries.push(Query { table: effect.table.clone(), filter }),
            }
        }
        queries
    }

    pub fn baseline(&self, reading: &Reading) -> Baseline {
        Baseline::take(self, &self.views(reading))
    }

    /// The verdict, and the rows that confirm the write.
    pub fn judge(
        &self,
        baseline: &Baseline,
        reading: &Reading,
        neighbours: &[Neighbour],
    ) -> (Judgement, Vec<String>) {
        let views = self.views(reading);
        let mut tables: Vec<Comparison> =
            views.iter().map(|(name, table)| baseline.compare(self, name, table)).collect();
        tables.iter_mut().for_each(|table| strays::set_aside(self, table, neighbours));
        let mut judgement = Judgement { audited: self.audit.is_some(), ..Judgement::default() };
        for effect in &self.effects {
            judgement.effects.push(match tables.iter_mut().find(|table| table.name == effect.table) {
                Some(table) => effects::judge(self, effect, table),
                None => effects::unknown(effect, "the record source did not return its table"),
            });
        }
        let credited: Vec<_> = tables.iter().flat_map(Comparison::claimed_ids).collect();
        let confirmed = judgement.effects.iter().all(|finding| finding.verdict == Verdict::Confirmed);
        if confirmed && credited.is_empty() && self.effects.iter().any(|effect| effect.expected_count > 0) {
            for finding in &mut judgement.effects {
                (finding.verdict, finding.observed) = (Verdict::Refuted, Observed::Absent);
                finding.reason =
                    "the matching row was already there before the save, and nothing was written now"
                        .to_owned();
            }
        }
        for table in &tables {
            strays::account(self, table, neighbours, &mut judgement);
        }
        if self.audit.is_some() {
            let gone =
                baseline.tables_with_rows().filter(|name| tables.iter().all(|table| table.name != *name));
            judgement.unexpected.extend(gone.map(|name| format!("{} lost all its rows", words::table(name))));
        }
        conclude(&mut judgement);
        let credited = if judgement.write_is_right { credited } else { Vec::new() };
        (judgement, credited)
    }

    /// The judgement when the store could not be read.
    pub fn unreadable(&self, why: &str) -> Judgement {
        let reason = format!("the record source could not be read ({why})");
        let effects = self.effects.iter().map(|effect| effects::unknown(effect, &reason)).collect();
        Judgement { reason, effects, ..Judgement::default() }
    }

    /// The table that `effect` is about, as far as `reading` shows it.
    pub(crate) fn answer<'r>(&self, effect: &Effect, reading: &'r Reading) -> Option<&'r Table> {
        reading.answers.get(self.queries().iter().position(|query| query.table == effect.table)?)
    }

    /// The rows under watch, by the name that effects know their table by.
    fn views<'r>(&self, reading: &'r Reading) -> Vec<(String, Cow<'r, Table>)> {
        let everything = if self.audit.is_some() { reading.everything.as_slice() } else { &[] };
        let mut views = Vec::new();
        for (query, answer) in self.queries().into_iter().zip(&reading.answers) {
            let view = match everything.iter().find(|table| table.name == answer.name) {
                Some(whole) => Cow::Borrowed(whole),
                None if query.filter.is_empty() => Cow::Borrowed(answer),
                None => {
                    let filter = query.filter.iter().map(|(field, text)| (field, Expected::text(text)));
                    let selector = Selector::new(answer, filter);
                    let mut narrowed = answer.clone();
                    narrowed.rows.retain(|row| selector.matches(row));
                    Cow::Owned(narrowed)
                }
            };
            views.push((query.table, view));
        }
        let others =
            everything.iter().filter(|table| reading.answers.iter().all(|answer| answer.name != table.name));
        views.extend(others.map(|table| (table.name.clone(), Cow::Borrowed(table))));
        views
    }

    fn effects_on<'c>(&'c self, table: &'c str) -> impl Iterator<Item = &'c Effect> {
        self.effects.iter().filter(move |effect| effect.table == table)
    }

    /// Whether `effect` is about a row that the save adds, rather than one that it changes.
    pub(crate) fn wants_a_new_row(&self, effect: &Effect) -> bool {
        let adds = |other: &Effect| {
            other.kind == EffectKind::ExactNewSet || (other.count_new_only && other.expected_count > 0)
        };
        let narrows = |other: &Effect| {
            effect.selector.iter().all(|(field, value)| other.selector.get(field) == Some(value))
        };
        adds(effect) || self.effects_on(&effect.table).any(|other| adds(other) && narrows(other))
    }

    /// Which columns of a table may differ after the save, and why.
    fn columns(&self, table: &str) -> Columns {
        let allowances = self.audit.iter().flat_map(|audit| &audit.allowed).filter(|one| one.table == table);
        let listed = |routine: bool| {
            allowances
                .clone()
                .filter(|one| one.routine == routine)
                .flat_map(|one| one.columns.clone())
                .collect()
        };
        let declared = self
            .effects_on(table)
            .flat_map(|effect| effect.field.iter().chain(effect.selector.keys()).chain(&effect.may_change));
        Columns { routine: listed(true), allowed: listed(false), declared: declared.cloned().collect() }
    }
}

fn conclude(judgement: &mut Judgement) {
    let first = |verdict| judgement.effects.iter().find(|finding| finding.verdict == verdict);
    let open = first(Verdict::Indeterminate).or(first(Verdict::Refuted));
    judgement.write_is_right = open.is_none();
    (judgement.verdict, judgement.reason) = match (open, judgement.unexpected.first()) {
        (Some(finding), None) => (finding.verdict, finding.reason.clone()),
        (Some(finding), Some(_)) => (Verdict::Refuted, finding.reason.clone()),
        (None, Some(change)) => (Verdict::Refuted, format!("the save itself is right, but {change}")),
        (None, None) => (Verdict::Confirmed, "the store shows the save".to_owned()),
    };
}

pub(crate) fn expected(literal: &ValueExpr) -> Expected {
    Expected {
        text: literal.literal.clone().unwrap_or_default(),
        numeric: literal.form == Some(Form::Decimal),
    }
}

/// Field tests bound to one table's columns. A test on a column that it lacks matches no row.
pub(crate) struct Selector(Vec<(Option<usize>, Expected)>);

impl Selector {
    pub(crate) fn new<'f>(table: &Table, tests: impl IntoIterator<Item = (&'f String, Expected)>) -> Self {
        Self(tests.into_iter().map(|(field, value)| (table.column(field), value)).collect())
    }

    pub(crate) fn of(table: &Table, effect: &Effect) -> Self {
        Self::new(table, tests(effect))
    }

    pub(crate) fn matches(&self, row: &[Value]) -> bool {
        self.0
            .iter()
            .all(|(column, value)| column.and_then(|at| row.get(at)).is_some_and(|cell| value.is(cell)))
    }
}

/// What a row must hold for `effect` to be about it.
fn tests(effect: &Effect) -> impl Iterator<Item = (&String, Expected)> {
    let keyed = effect.idempotency_key.iter().map(|key| (&effect.key_field, key));
    effect.selector.iter().chain(keyed).map(|(field, value)| (field, expected(value)))
}

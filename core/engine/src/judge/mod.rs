//! Did the save land, and nothing else? A pure comparison of two reads of the store.
//!
//! A [`Check`] holds resolved claims. It says what to read, takes a [`Baseline`] before the save,
//! and judges a later reading against it: first each effect, which claims the rows that confirm it,
//! then every difference that is left.

mod authors;
mod baseline;
mod effects;
mod meanwhile;
mod neighbours;
mod prints;
mod strays;
pub mod words;

pub use baseline::Baseline;
pub(crate) use effects::missing_field;
pub use meanwhile::{Look, Meanwhile, Suspects};
pub use neighbours::Neighbour;
pub(crate) use prints::cell_hash;

use crate::inputs::Inputs;
use crate::ports::{Query, Reading};
use crate::text::quoted;
use crate::value::Expected;
use authors::Authors;
use baseline::Comparison;
use oaf_model::check::{Audit, Effect, EffectKind, ValueExpr};
use oaf_model::records::Table;
use oaf_model::report::{EffectFinding, Judgement, Observed, Stop, Verdict};
use oaf_model::verify::{AttributionKind, Frame};
use prints::Columns;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// The name under which a source supplies the app's audit log, for a frame that reads one.
pub const AUDIT_LOG: &str = "openadapt:frame_audit";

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
        let of_audit = check.audit.iter_mut().flat_map(|audit| {
            let rules = audit.frame.iter_mut().flat_map(|frame| &mut frame.attribution);
            let allowed = audit.allowed.iter_mut().flat_map(|one| one.selector.values_mut());
            allowed.chain(rules.flat_map(|rule| &mut rule.own_actors))
        });
        for expr in of_effects.chain(of_audit) {
            make_literal(expr, inputs)?;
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
                value.loosely.is_none() && !value.text.is_empty() && !value.text.contains(['\r', '\n', ':'])
            });
            let filter: Vec<_> = plain.map(|(field, value)| (field, value.text)).collect();
            match queries.iter_mut().find(|query| query.table == effect.table) {
                Some(query) => query.filter.retain(|pair| filter.contains(pair)),
                None => queries.push(Query { table: effect.table.clone(), filter }),
            }
        }
        let lists = self.audit.iter().flat_map(|audit| &audit.lists);
        queries.extend(lists.map(|list| Query { table: list.clone(), filter: Vec::new() }));
        queries
    }

    /// Whether the audit covers every table in the store, rather than the answers to the queries.
    pub fn reads_everything(&self) -> bool {
        self.audit.is_some() && self.frame().is_none()
    }

    pub(crate) fn frame(&self) -> Option<&Frame> {
        self.audit.as_ref()?.frame.as_ref()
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
        let authors = Authors::of(self, &tables);
        if let Some(why) = tables.iter().find_map(|table| self.frame_lacks(table)) {
            return (self.undecided(why), Vec::new());
        }
        tables.retain(|table| table.name != AUDIT_LOG);
        tables.iter_mut().for_each(|table| neighbours::set_aside(self, table, neighbours));
        let mut judgement = Judgement {
            audited: self.audit.is_some(),
            effects: self.findings(&mut tables),
            ..Judgement::default()
        };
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
            strays::account(self, table, neighbours, &authors, &mut judgement);
        }
        strays::account_for_log(&tables, &authors, &mut judgement);
        if self.audit.is_some() {
            let gone = baseline.tables_with_rows().filter(|name| views.iter().all(|(view, _)| view != name));
            judgement.unexpected.extend(gone.map(|name| format!("{} lost all its rows", words::table(name))));
        }
        conclude(&mut judgement);
        let credited = if judgement.write_is_right { credited } else { Vec::new() };
        (judgement, credited)
    }

    /// What one reading can say alone. It may refute, but it cannot show that this save wrote anything.
    pub fn judge_without_baseline(&self, reading: &Reading, why: &str) -> Judgement {
        let (views, baseline) = (self.views(reading), self.baseline(reading));
        let mut tables: Vec<_> =
            views.iter().map(|(name, table)| baseline.compare(self, name, table)).collect();
        let mut judgement = Judgement { effects: self.findings(&mut tables), ..Judgement::default() };
        for (effect, finding) in self.effects.iter().zip(&mut judgement.effects) {
            if effect.count_new_only || self.wants_a_new_row(effect) {
                *finding =
                    effects::unknown(effect, &format!("new rows cannot be told from old ones, since {why}"));
            }
        }
        conclude(&mut judgement);
        if std::mem::take(&mut judgement.write_is_right) {
            judgement.reason =
                format!("the store holds these values, but it may have held them before: {why}");
        }
        judgement
    }

    /// The judgement when the store could not be read.
    pub fn unreadable(&self, why: &str) -> Judgement {
        Judgement {
            unreadable: true,
            ..self.undecided(format!("the record source could not be read ({why})"))
        }
    }

    pub(crate) fn undecided(&self, reason: String) -> Judgement {
        let effects = self.effects.iter().map(|effect| effects::unknown(effect, &reason)).collect();
        Judgement { reason, effects, ..Judgement::default() }
    }

    fn findings(&self, tables: &mut [Comparison]) -> Vec<EffectFinding> {
        let finding = |(at, effect): (usize, &Effect)| {
            let nth = self.effects[..at].iter().filter(|earlier| earlier.table == effect.table).count();
            match tables.iter_mut().find(|table| table.name == effect.table) {
                Some(table) => effects::judge(self, effect, nth, table),
                None => effects::unknown(effect, "the record source did not return its table"),
            }
        };
        self.effects.iter().enumerate().map(finding).collect()
    }

    /// A field that the frame relies on and a list lacks, which is likely misspelt.
    fn frame_lacks(&self, list: &Comparison) -> Option<String> {
        let frame = self.frame().filter(|_| !list.rows.is_empty())?;
        let fields: Vec<_> = match &frame.attribution {
            Some(rule) if list.name == AUDIT_LOG => {
                rule.record_field.iter().chain([&rule.actor_field]).collect()
            }
            _ => frame.identity_field.iter().collect(),
        };
        let field = fields.into_iter().find(|field| list.table.column(field).is_none())?;
        Some(format!(
            "the frame names the field {}, which is not in {}",
            quoted(field),
            words::table(list.name)
        ))
    }

    /// The table that `effect` is about, as far as `reading` shows it.
    pub(crate) fn answer<'r>(&self, effect: &Effect, reading: &'r Reading) -> Option<&'r Table> {
        reading.answers.get(self.queries().iter().position(|query| query.table == effect.table)?)
    }

    /// The rows under watch, by the name that effects know their table by.
    fn views<'r>(&self, reading: &'r Reading) -> Vec<(String, Cow<'r, Table>)> {
        let everything = if self.reads_everything() { reading.everything.as_slice() } else { &[] };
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
        for one in self.audit.iter().flat_map(|audit| &audit.allowed).filter(|one| one.scratch) {
            for (_, view) in views.iter_mut().filter(|(name, _)| *name == one.table) {
                let selector = Selector::holding(view, &one.selector);
                if view.rows.iter().any(|row| selector.matches(row)) {
                    view.to_mut().rows.retain(|row| !selector.matches(row));
                }
            }
        }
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
        let follows = effect.kind == EffectKind::FieldEquals;
        adds(effect) || (follows && self.effects_on(&effect.table).any(|other| adds(other) && narrows(other)))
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
        let named = self.effects_on(table).flat_map(|effect| effect.fields().chain(&effect.may_change));
        let named: Vec<_> = named.cloned().collect();
        let mut columns = Columns {
            routine: listed(true),
            allowed: listed(false),
            declared: named.clone(),
            named,
            stamp: None,
        };
        if let Some(frame) = self.frame().filter(|_| table != AUDIT_LOG) {
            columns.routine.extend(frame.ignore_fields.iter().cloned());
            if let Some(fields) = &frame.target_fields {
                columns.declared.clone_from(fields);
            }
            let rule = frame.attribution.as_ref().filter(|rule| rule.kind == AttributionKind::RecordField);
            columns.stamp = rule.map(|rule| rule.version_field.as_ref().unwrap_or(&rule.actor_field).clone());
        }
        columns
    }
}

fn conclude(judgement: &mut Judgement) {
    let first = |verdict| judgement.effects.iter().find(|finding| finding.verdict == verdict);
    let open = first(Verdict::Indeterminate).or(first(Verdict::Refuted));
    // A row that someone else wrote to as well may hold our values without being our write.
    judgement.write_is_right = open.is_none() && judgement.others.on_target == 0;
    (judgement.verdict, judgement.reason) = match (open, judgement.unexpected.first()) {
        (Some(finding), None) => (finding.verdict, finding.reason.clone()),
        (Some(finding), Some(_)) => (Verdict::Refuted, finding.reason.clone()),
        (None, Some(change)) if !judgement.write_is_right => (Verdict::Refuted, change.clone()),
        (None, Some(change)) => (Verdict::Refuted, format!("the save itself is right, but {change}")),
        (None, None) => (Verdict::Confirmed, "the store shows the save".to_owned()),
    };
}

pub(crate) fn expected(literal: &ValueExpr) -> Expected {
    Expected::of(literal)
}

fn make_literal(expr: &mut ValueExpr, inputs: &Inputs) -> Result<(), Stop> {
    if expr.parts.is_empty() && expr.members.is_empty() {
        let Expected { text, loosely, .. } = inputs.resolve(expr)?;
        *expr = ValueExpr { form: loosely, ..ValueExpr::literal(text) };
    }
    expr.parts.iter_mut().chain(expr.members.values_mut()).try_for_each(|inner| make_literal(inner, inputs))
}

/// Field tests bound to one table's columns. A test on a column that it lacks matches no row.
pub(crate) struct Selector(Vec<Test>);

struct Test {
    column: Option<usize>,
    value: Expected,
    /// Most keys are whole numbers, and comparing those as decimals would cost an allocation a row.
    whole: Option<i64>,
}

impl Test {
    fn passes(&self, row: &[Value]) -> bool {
        self.column.and_then(|at| row.get(at)).is_some_and(|cell| match (self.whole, cell.as_i64()) {
            (Some(wanted), Some(found)) => wanted == found,
            _ => self.value.is(cell),
        })
    }
}

impl Selector {
    pub(crate) fn new<'f>(table: &Table, tests: impl IntoIterator<Item = (&'f String, Expected)>) -> Self {
        let test = |(field, value): (&String, Expected)| Test {
            column: table.column(field),
            whole: value.text.parse().ok(),
            value,
        };
        Self(tests.into_iter().map(test).collect())
    }

    pub(crate) fn of(table: &Table, effect: &Effect) -> Self {
        Self::new(table, tests(effect))
    }

    fn holding(table: &Table, fields: &BTreeMap<String, ValueExpr>) -> Self {
        Self::new(table, fields.iter().map(|(field, value)| (field, expected(value))))
    }

    pub(crate) fn matches(&self, row: &[Value]) -> bool {
        self.0.iter().all(|test| test.passes(row))
    }

    fn matches_in_part(&self, row: &[Value]) -> bool {
        self.0.iter().any(|test| test.passes(row))
    }
}

/// What a row must hold for `effect` to be about it.
fn tests(effect: &Effect) -> impl Iterator<Item = (&String, Expected)> {
    let keyed = effect.idempotency_key.iter().map(|key| (&effect.key_field, key));
    effect.selector.iter().chain(keyed).map(|(field, value)| (field, expected(value)))
}

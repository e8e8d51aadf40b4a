//! Has someone made this entry by hand since its request was first tried?
//!
//! Other people have used the store in between, so only rows that are close to the entry count.

use super::baseline::{Baseline, Comparison, Fate, Owner};
use super::neighbours::{Neighbour, removes, set_aside};
use super::{Check, Selector, conclude, expected, make_literal, tests, words};
use crate::inputs::Inputs;
use crate::ports::Reading;
use crate::text::has_digit;
use crate::value::display;
use oaf_model::check::{Effect, EffectKind};
use oaf_model::report::Judgement;
use oaf_model::workflow::Step;

/// Values that this many other rows held already are routine, and say nothing about whose entry a new row is.
const ROUTINE_ROWS: usize = 3;

/// The share of a text that a mistyped copy still has.
const LIKENESS: f64 = 0.6;
const COMPARED_CHARS: usize = 200;

/// Which other rows under the record may be a person's attempt at the entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspects {
    None,
    Similar,
    All,
}

pub enum Meanwhile {
    Nothing,
    /// With the rows that confirm it.
    Entered(Box<Judgement>, Vec<String>),
    /// Something like the entry is there. Says what.
    Unclear(String),
}

/// A baseline and a present reading, both made for `check`.
pub struct Look<'a> {
    pub check: &'a Check,
    pub before: &'a Baseline,
    pub now: &'a Reading,
    pub neighbours: &'a [Neighbour],
}

impl Check {
    /// A save's check without the values that are still unknown, and without the lists of its audit.
    pub fn as_far_as_known(save: &Step, inputs: &Inputs) -> Self {
        let mut check = Self { effects: as_asked_for(save), audit: save.audit.clone() };
        let known = |expr: &mut _| make_literal(expr, inputs).is_ok();
        for effect in &mut check.effects {
            effect.selector.retain(|_, expr| known(expr));
            effect.value.take_if(|expr| !known(expr));
            effect.idempotency_key.take_if(|expr| !known(expr));
            effect.new_records.iter_mut().for_each(|record| record.retain(|_, expr| known(expr)));
        }
        if let Some(audit) = &mut check.audit {
            audit.lists.clear();
            audit.allowed.retain_mut(|one| one.selector.values_mut().all(known));
        }
        check
    }

    /// Whether nothing that the request asks for is unknown.
    pub fn is_known(save: &Step, inputs: &Inputs) -> bool {
        Self::resolve(&as_asked_for(save), None, inputs).is_ok()
    }

    pub fn names_its_record(&self) -> bool {
        self.effects.iter().all(|effect| effect.keyed_by.iter().all(|key| effect.selector.contains_key(key)))
    }

    /// Whether a second save would leave a second row, rather than find its values there.
    pub fn only_adds(&self) -> bool {
        self.effects.iter().all(|effect| self.wants_a_new_row(effect) || effect.field.is_none())
    }

    /// Selects the rows that hold the entered values, under any record.
    pub fn under_any_record(&self) -> Self {
        let mut effects: Vec<Effect> = Vec::new();
        for effect in self.effects.iter().filter(|effect| !effect.keyed_by.is_empty()) {
            let rows = self.effects_on(&effect.table).filter(|other| other.field.is_none()).count();
            if rows > 1 || effects.iter().any(|done| done.table == effect.table) {
                continue;
            }
            let pairs = self.effects_on(&effect.table).flat_map(|one| {
                let rest = one.selector.iter().filter(|(field, _)| !one.keyed_by.contains(field));
                rest.chain(one.field.iter().zip(&one.value))
            });
            let selector = pairs.map(|(field, value)| (field.clone(), value.clone())).collect();
            let alike = Effect::new(EffectKind::RecordWritten, &effect.table, selector);
            effects.extend((!alike.selector.is_empty()).then(|| Effect {
                keyed_by: alike.selector.keys().cloned().collect(),
                identity_field: effect.identity_field.clone(),
                count_new_only: true,
                ..alike
            }));
        }
        Self { effects, audit: self.audit.clone() }
    }

    /// Whether a baseline of `alike` holds every row that could confirm this check.
    pub fn is_covered_by(&self, alike: &Self) -> bool {
        self.effects.iter().all(|effect| !removes(effect) && alike.effects_on(&effect.table).next().is_some())
    }
}

/// A field that nobody typed is no part of the request, so a person's entry may hold anything there.
fn as_asked_for(save: &Step) -> Vec<Effect> {
    let mut effects = save.effects.clone();
    for Effect { selector, keyed_by, .. } in &mut effects {
        selector.retain(|field, expr| expr.page.is_none() || keyed_by.is_empty() || keyed_by.contains(field));
    }
    effects
}

impl Look<'_> {
    fn with_tables<T>(&self, read: impl FnOnce(&mut [Comparison]) -> T) -> T {
        let views = self.check.views(self.now);
        let mut tables: Vec<_> =
            views.iter().map(|(name, table)| self.before.compare(self.check, name, table)).collect();
        // This request sent nothing, so another that could own a row does.
        for table in &mut tables {
            set_aside(&Check::default(), table, self.neighbours);
            for at in 0..table.rows.len() {
                if self.has_a_reused_key(table, at) {
                    table.rows[at].owner = Owner::Nobody;
                }
            }
        }
        read(&mut tables)
    }

    /// A store may give a deleted row's key to a new one, which is then no longer that request's row.
    fn has_a_reused_key(&self, table: &Comparison, at: usize) -> bool {
        let holds = |check: &Check| {
            let row = &table.table.rows[at];
            check.effects_on(table.name).any(|effect| Selector::of(table.table, effect).matches(row))
        };
        let state = &table.rows[at];
        state.fate == Fate::Added
            && state.owner == Owner::AnotherSave
            && holds(self.check)
            && self.credited_with(&table.version(at)).next().is_none()
            && self.credited_with(&table.id(at)).map(|other| holds(&other.check)).max() == Some(false)
    }

    fn credited_with<'n>(&'n self, row: &'n String) -> impl Iterator<Item = &'n Neighbour> {
        self.neighbours.iter().filter(move |other| other.credited.iter().any(|rows| rows.contains(row)))
    }

    pub fn under_the_record(&self, suspects: Suspects) -> Meanwhile {
        self.with_tables(|tables| {
            let touched: Vec<_> = tables.iter().map(|table| self.touched(table)).collect();
            let mut judgement = Judgement { effects: self.check.findings(tables), ..Judgement::default() };
            conclude(&mut judgement);
            let (mut is_written, mut stray) = (false, None);
            for (table, touched) in tables.iter().zip(touched) {
                let (ours, others): (Vec<_>, Vec<_>) =
                    touched.into_iter().partition(|&at| table.rows[at].owner == Owner::ThisSave);
                is_written |= !ours.is_empty() || table.removed.values().any(|by| *by == Owner::ThisSave);
                let spare = self.side_effects(table.name, judgement.write_is_right);
                let is_disputed = others.iter().any(|at| table.disputed.contains(at));
                // Without a key, an older equal row that was edited looks like one gone and one new.
                let is_lost = |(key, by): (&u64, &Owner)| *by == Owner::Nobody && table.was_selected(*key);
                let may_be_old =
                    !ours.is_empty() && table.table.key.is_empty() && table.removed.iter().any(is_lost);
                let is_suspect = |at: &&usize| match suspects {
                    Suspects::Similar => self.is_similar(table, **at),
                    suspects => suspects == Suspects::All,
                };
                if is_disputed || may_be_old || others.iter().filter(is_suspect).count() > spare {
                    stray = Some(words::table(table.name).to_owned());
                }
            }
            match (judgement.write_is_right, stray) {
                (true, None) if is_written => {
                    let mut credited: Vec<_> = tables.iter().flat_map(Comparison::claimed_ids).collect();
                    // A key that was used again stays in the ledger as the earlier request's.
                    credited.retain(|row| self.credited_with(row).next().is_none());
                    Meanwhile::Entered(Box::new(judgement), credited)
                }
                (true, Some(table)) => {
                    Meanwhile::Unclear(format!("{table} has another entry beside this one"))
                }
                (false, stray) if is_written || stray.is_some() => Meanwhile::Unclear(judgement.reason),
                _ => Meanwhile::Nothing,
            }
        })
    }

    /// Of a look with [`Check::under_any_record`]: a table in which the values have turned up under
    /// another record than `entry` names.
    pub fn elsewhere(&self, entry: &Check) -> Option<String> {
        self.with_tables(|tables| {
            let has_one = |table: &&Comparison| {
                let records: Vec<_> = entry
                    .effects_on(table.name)
                    .map(|one| {
                        Selector::new(table.table, tests(one).filter(|(by, _)| one.keyed_by.contains(by)))
                    })
                    .collect();
                let alike = self.check.effects_on(table.name).map(|one| Selector::of(table.table, one));
                let rows = alike.flat_map(|alike| Vec::from_iter(table.matching(&alike)));
                let (new, old): (Vec<_>, Vec<_>) = rows
                    .filter(|&at| !records.iter().any(|record| record.matches(&table.table.rows[at])))
                    .partition(|&at| table.rows[at].fate == Fate::Added);
                old.len() < ROUTINE_ROWS && new.iter().any(|&at| table.rows[at].owner == Owner::Nobody)
            };
            tables.iter().find(has_one).map(|table| words::table(table.name).to_owned())
        })
    }

    /// The rows that someone wrote where this save would.
    fn touched(&self, table: &Comparison) -> Vec<usize> {
        let is_narrowed =
            self.check.queries().iter().any(|query| query.table == table.name && !query.filter.is_empty());
        let by = |effect: &Effect, at: usize| {
            let (state, row) = (&table.rows[at], &table.table.rows[at]);
            let Selector(tests) = Selector::of(table.table, effect);
            let agreeing = tests.iter().filter(|test| test.passes(row)).count();
            let is_near = is_narrowed || agreeing >= tests.len().saturating_sub(1).max(1);
            match (state.fate, &effect.field) {
                (Fate::Same, _) => false,
                (Fate::Added, _) => is_near,
                _ if agreeing < tests.len() => false,
                _ if self.check.wants_a_new_row(effect) => !table.was_selected(state.print.key),
                (_, Some(field)) if table.was_selected(state.print.key) => {
                    table.changed_columns(at).iter().any(|column| column.eq_ignore_ascii_case(field))
                }
                _ => !table.was_selected(state.print.key),
            }
        };
        let open = (0..table.rows.len()).filter(|&at| table.rows[at].owner == Owner::Nobody);
        open.filter(|&at| self.check.effects_on(table.name).any(|effect| by(effect, at))).collect()
    }

    /// Whether a row has nearly the entry's longest value, or shares a number or date with it. A field that is
    /// only changed cannot be doubled, so it has no such row.
    fn is_similar(&self, table: &Comparison, at: usize) -> bool {
        let effects = || self.check.effects_on(table.name);
        let values = effects().flat_map(|one| {
            let own = tests(one).filter(|(field, _)| !one.keyed_by.contains(field));
            own.chain(one.field.iter().zip(one.value.iter().map(expected)))
        });
        let pairs: Vec<_> =
            values.filter_map(|(field, value)| Some((value, table.cell(at, field)?))).collect();
        let head = |text: &str| text.to_lowercase().chars().take(COMPARED_CHARS).collect::<String>();
        let is_close = pairs.iter().max_by_key(|(value, _)| value.text.len()).is_none_or(|(value, cell)| {
            value.is(cell)
                || strsim::normalized_levenshtein(&head(&value.text), &head(&display(cell))) >= LIKENESS
        });
        let shares_a_number = pairs
            .iter()
            .any(|(value, cell)| value.text.len() > 2 && has_digit(&value.text) && value.is(cell));
        effects().any(|one| self.check.wants_a_new_row(one) || one.field.is_none())
            && (is_close || shares_a_number)
    }

    /// How many more rows the app may have added to `table` for the saves that are known.
    fn side_effects(&self, table: &str, with_this_one: bool) -> usize {
        let checks =
            self.neighbours.iter().map(|other| &other.check).chain(with_this_one.then_some(self.check));
        let allowed = checks.flat_map(|check| &check.audit).flat_map(|audit| &audit.allowed);
        allowed.filter(|one| one.table == table).map(|one| one.added).fold(0, usize::saturating_add)
    }
}

//! Proposes the record check from what the save did to the store.

mod allowances;

use super::columns::{Explained, Fields, explain_all, is_a_block};
use super::find_save::{Save, cells};
use super::keys::Links;
use super::{CompileError, Demo, Result};
use crate::judge::words;
use crate::names::{self, is_a_save_stamp, is_an_edit_stamp, is_bookkeeping, kinship};
use crate::screen::Tree;
use crate::teach::WITHHELD;
use crate::text::has_digit;
use crate::value::{Expected, display};
use oaf_model::check::{Audit, Effect, EffectKind, Form, Risk, ValueExpr};
use oaf_model::recording::{ChangeKind, Event, RowChange};
use oaf_model::traffic::Slot;
use serde_json::Value;

const OWN_CHECK: &str = "write the check in a verify.yaml and record with --verify verify.yaml";

#[derive(Default)]
pub(super) struct Proposed {
    pub effects: Vec<Effect>,
    pub audit: Option<Audit>,
    /// The parameters that the store keeps as numbers.
    pub numbers: Vec<String>,
}

pub(super) fn propose(demo: &Demo, save: &Save, links: &Links, audit: bool) -> Result<Proposed> {
    let Some(store) = &demo.recording.store else { return Ok(Proposed::default()) };
    let save = &with_drafted_columns(save);
    let rows = explain_all(demo, links, save);
    let wrote_a_value = rows.iter().any(|row| !row.values.is_empty());
    let values_are_filed = rows.iter().any(|row| !row.values.is_empty() && !row.identity.is_empty());
    let entered_data = demo
        .entered
        .iter()
        .any(|one| one.expr.param.is_some() && !links.is_key(&one.expr) && save.was_sent(demo, one));
    let only_adds = rows.iter().all(|row| row.identity.is_empty() || row.change.kind == ChangeKind::Added);
    let is_saved = |row: &&Explained| match (row.values.is_empty(), row.identity.is_empty()) {
        (false, _) => true,
        // The lines hold the values, and a new head row says whose they are.
        (true, false) if wrote_a_value => !values_are_filed && row.change.kind == ChangeKind::Added,
        // With no value entered, as in "open it and press Approve", the save is what happened to the record.
        (true, no_identity) => {
            !no_identity && !entered_data && (row.change.kind != ChangeKind::Added || only_adds)
        }
    };
    let (saved, beside): (Vec<_>, Vec<_>) = rows.iter().partition(is_saved);
    let mut proposed = Proposed::default();
    for row in &saved {
        let as_number = |(column, expr): &(&String, &ValueExpr)| {
            let is_a_number =
                row.change.row.get(*column).is_some_and(Value::is_number) && expr.form.is_none();
            expr.lookup.is_none()
                && (is_a_number
                    || matches!(
                        expr.form,
                        Some(
                            Form::Decimal
                                | Form::Hundredths
                                | Form::WrittenWithPoint
                                | Form::WrittenWithComma
                        )
                    ))
        };
        proposed
            .numbers
            .extend(row.values.iter().filter(as_number).filter_map(|(_, expr)| expr.param.clone()));
    }
    if store.effects.is_empty() {
        if let Some(link) = saved
            .iter()
            .find_map(|row| row.unclear)
            .filter(|_| saved.iter().all(|row| row.identity.is_empty()))
        {
            return Err(link.unclear("the saved row"));
        }
        is_filed(demo, links, &saved)?;
        if save.rows.iter().any(|row| row.kind == ChangeKind::Removed && is_a_block(demo, row)) {
            return Err(CompileError(format!(
                "the save rewrote a block of the text file, and a block has no key that says whose it is; {OWN_CHECK}"
            )));
        }
        for row in &saved {
            let effects = match row.change.kind {
                ChangeKind::Added => vec![added(demo, row, links)],
                ChangeKind::Changed => changed(demo, row, links)?,
                ChangeKind::Removed => vec![removed(row)],
            };
            for effect in effects {
                if proposed.effects.contains(&effect) {
                    let table = words::table(&effect.table);
                    return Err(CompileError(format!(
                        "the demonstration itself wrote the same row to {table} twice; remove one, and record again"
                    )));
                }
                proposed.effects.push(effect);
            }
        }
        if proposed.effects.is_empty() {
            let tables: Vec<_> = save.rows.iter().map(|row| words::table(&row.table)).collect();
            return Err(CompileError(format!(
                "the save changed {}, but no row there holds what was entered in a form that can be traced; {OWN_CHECK}",
                tables.join(", ")
            )));
        }
    } else {
        proposed.effects = own_effects(demo, &store.effects, &saved)?;
    }
    proposed.effects.iter_mut().for_each(|effect| effect.risk = Risk::Irreversible);
    // What the user's own checks leave out must be allowed like any other side effect.
    let is_checked = |row: &&Explained| {
        (row.change.kind != ChangeKind::Removed || store.effects.is_empty())
            && proposed
                .effects
                .iter()
                .any(|effect| effect.table == row.change.table || effect.table.is_empty())
    };
    let beside: Vec<_> =
        beside.into_iter().chain(saved.iter().copied().filter(|row| !is_checked(row))).collect();
    proposed.audit = audit.then(|| Audit {
        allowed: allowances::all(&beside, &saved, save, &proposed.effects),
        ..Audit::default()
    });
    Ok(proposed)
}

/// What a draft changes in a row of the save may change after the baseline too.
fn with_drafted_columns(save: &Save) -> Save {
    let mut rows = save.rows.clone();
    for row in rows.iter_mut().filter(|row| row.kind == ChangeKind::Changed && !row.key.is_empty()) {
        let is_it = |draft: &&RowChange| {
            draft.table == row.table
                && row.key.iter().all(|column| draft.row.get(column) == row.row.get(column))
        };
        let drafted: Vec<_> =
            save.drafts.iter().filter(is_it).flat_map(|draft| draft.columns.clone()).collect();
        row.columns.extend(drafted);
    }
    let (routine, drafts) = (save.routine.clone(), save.drafts.clone());
    Save {
        exchange: save.exchange,
        after_events: save.after_events,
        rows,
        routine,
        drafts,
        ..Save::default()
    }
}

/// Whether the source's own address or query names the record, so that all it returns is that record's.
fn is_read_by_its_key(demo: &Demo, links: &Links) -> bool {
    let source = demo.recording.store.iter().map(|store| &store.source);
    let sources = source.flat_map(|source| source.surfaces.values().chain([source]));
    let mut exprs = sources.flat_map(|one| {
        let maps = [
            &one.path_params,
            &one.sql_query_params,
            &one.search_param_exprs,
            &one.graphql_variables,
            &one.option_params,
        ];
        maps.into_iter().chain(one.ui_readback.iter().map(|page| &page.url_params)).flat_map(Fields::values)
    });
    exprs.any(|expr| expr.param.is_some() && links.is_key(expr))
}

/// Refuses rows whose owner is given by a key that nothing can vouch for. A hidden field that names another
/// record would be sent, stored and read back, all in agreement.
fn is_filed(demo: &Demo, links: &Links, saved: &[&Explained]) -> Result<()> {
    let Some(param) = links.keys.iter().find_map(|key| key.expr.param.as_ref()) else { return Ok(()) };
    let is_hidden = |expr: &ValueExpr| links.all.iter().any(|link| link.is_hidden && link.expr == *expr);
    let vouches = |row: &&Explained| {
        row.identity.values().any(|expr| !is_hidden(expr))
            || row
                .values
                .values()
                .flat_map(ValueExpr::leaves)
                .any(|expr| expr.param.is_some() && links.is_key(expr))
    };
    if saved.iter().any(vouches) || is_read_by_its_key(demo, links) {
        return Ok(());
    }
    let owner = saved.iter().find_map(|row| {
        let names_the_owner = |column: &&String| {
            names::is_a_key(column)
                && !row.values.contains_key(*column)
                && !row.change.key.contains(column)
                && (names::names_a_party(column) || kinship(column, param) > 0)
        };
        row.identity.keys().next().or_else(|| row.change.row.keys().find(names_the_owner))
    });
    owner.map_or(Ok(()), |column| {
        Err(CompileError(format!(
            "the saved row says whose it is by {column}, and neither the record source nor the page's address says which {column} belongs to <{param}>, so a save under another record would look right; record again with a source that does, such as --verify 'ENTRIES_URL RECORDS_URL' for two lists, or an address with {{{param}}} in it"
        )))
    })
}

fn added(demo: &Demo, row: &Explained, links: &Links) -> Effect {
    let mut selector: Fields = row.identity.clone().into_iter().chain(row.values.clone()).collect();
    for (column, cell) in row.change.row.iter().filter(|(column, _)| !row.change.key.contains(column)) {
        if let Some(expr) = not_entered(demo, links, column, cell).filter(|_| !selector.contains_key(column))
        {
            selector.insert(column.clone(), expr);
        }
    }
    let narrowing = |(_, expr): &(&String, &ValueExpr)| expr.param.is_some();
    let keyed_by = if row.identity.is_empty() {
        row.values.iter().find(narrowing).map(|(column, _)| column.clone()).into_iter().collect()
    } else {
        row.identity.keys().cloned().collect()
    };
    // A table with one row for each record gains it on the first save, and changes it on later ones.
    let is_an_upsert =
        !row.change.key.is_empty() && row.change.key.iter().all(|column| row.identity.contains_key(column));
    let may_change = row
        .change
        .row
        .keys()
        .filter(|column| is_an_upsert && !selector.contains_key(*column))
        .cloned()
        .collect();
    Effect {
        count_new_only: !is_an_upsert,
        keyed_by,
        may_change,
        ..Effect::new(EffectKind::RecordWritten, &row.change.table, selector)
    }
}

/// What can be expected of a new row's column that nobody typed, so that a partial write shows.
fn not_entered(demo: &Demo, links: &Links, column: &str, cell: &Value) -> Option<ValueExpr> {
    let text = display(cell);
    let is_its_field = |(name, value): &&(String, Value)| {
        kinship(name, column) == 2 && Expected::number_if(cell.is_number(), display(value)).is(cell)
    };
    let is_the_records = demo.named_rows().iter().any(|named| named.row.values().any(|other| other == cell));
    // A state such as "open" may depend on the entry, so only its absence is a fault.
    let is_a_word =
        cell.is_string() && !has_digit(&text) && !text.contains(' ') && text.len() <= 20 && !is_the_records;
    match links.page.fields.iter().find(is_its_field) {
        _ if text.is_empty() || names::is_a_key(column) => None,
        Some((field, _)) => {
            Some(ValueExpr { page: Some(Slot::Field(field.clone())), ..ValueExpr::default() })
        }
        None if is_chosen_in_every_run(demo, links, &text) => Some(ValueExpr::literal(text)),
        None => (is_a_word || text == WITHHELD).then(present),
    }
}

/// Whether `text` names a fixed record, or a button that was pressed. One in a list may be called after its record.
fn is_chosen_in_every_run(demo: &Demo, links: &Links, text: &str) -> bool {
    let pressed = |(event, tree): (&Event, &Tree)| {
        tree.by_uid(event.uid).is_some_and(|at| {
            let is_listed = tree.lineage(at).any(|up| ["tr", "li"].contains(&tree.node(up).tag.as_str()));
            tree.node(at).role == "button" && !is_listed && tree.name(at) == text
        })
    };
    let is_fixed = links.keys.iter().all(|key| key.expr.param.is_none());
    is_fixed
        && demo.entered.iter().all(|one| one.text != text)
        && (links.keys.iter().any(|key| key.text == text)
            || demo.recording.events.iter().zip(&demo.trees).any(pressed))
}

fn present() -> ValueExpr {
    ValueExpr { form: Some(Form::Present), ..ValueExpr::literal("(any value)") }
}

fn removed(row: &Explained) -> Effect {
    let keyed_by = row.identity.keys().cloned().collect();
    Effect {
        expected_count: 0,
        keyed_by,
        forbid_collateral_loss: false,
        ..Effect::new(EffectKind::RecordWritten, &row.change.table, row.identity.clone())
    }
}

fn changed(demo: &Demo, row: &Explained, links: &Links) -> Result<Vec<Effect>> {
    let change = row.change;
    let literal =
        |column: &String| Some((column.clone(), ValueExpr::literal(display(change.row.get(column)?))));
    let mut selector = row.identity.clone();
    if selector.is_empty() && change.table.is_empty() && is_read_by_its_key(demo, links) {
        // The source gives this record's row and no other, so any field that it always has will pick it.
        let is_steady = |column: &&String| {
            !change.columns.contains(column)
                && change.row.get(*column).is_some_and(|cell| !display(cell).is_empty())
        };
        selector.extend(
            change
                .key
                .iter()
                .chain(change.row.keys())
                .find(is_steady)
                .map(|column| (column.clone(), present())),
        );
    }
    if selector.is_empty() {
        if change.key.is_empty() || links.keys.iter().any(|key| key.expr.param.is_some()) {
            return Err(CompileError(format!(
                "the save changed a row of {}, but nothing ties that row to the record that was opened; {OWN_CHECK}",
                words::table(&change.table)
            )));
        }
        selector = change.key.iter().filter_map(literal).collect();
    }
    let mut values = row.values.clone();
    if values.is_empty() {
        let is_a_state = |(column, cell): &(&String, &Value)| {
            !is_bookkeeping(column)
                && !is_an_edit_stamp(column)
                && (cell.is_boolean()
                    || cell.as_i64().is_some_and(|flag| flag <= 1 || names::is_a_state(column))
                    || cell.as_str().is_some_and(|text| !has_digit(text)))
        };
        values = cells(change).filter(is_a_state).filter_map(|(column, _)| literal(column)).collect();
    }
    let may_change: Vec<_> = change
        .row
        .keys()
        .filter(|column| {
            (change.columns.contains(column) || is_a_save_stamp(column)) && !values.contains_key(*column)
        })
        .cloned()
        .collect();
    let effect = |(field, value)| Effect {
        field: Some(field),
        value: Some(value),
        identity_field: if let [key] = change.key.as_slice() { key.clone() } else { "id".to_owned() },
        keyed_by: selector.keys().cloned().collect(),
        may_change: may_change.clone(),
        ..Effect::new(EffectKind::FieldEquals, &change.table, selector.clone())
    };
    Ok(values.into_iter().map(effect).collect())
}

/// The checks of the user's verify.yaml, told which columns the app sets by itself.
fn own_effects(demo: &Demo, effects: &[Effect], saved: &[&Explained]) -> Result<Vec<Effect>> {
    let params = &demo.recording.meta.params;
    if let Some(name) = effects
        .iter()
        .flat_map(Effect::values)
        .filter_map(|expr| expr.param.as_ref())
        .find(|name| !params.contains_key(*name))
    {
        return Err(CompileError(format!(
            "a check in the verify.yaml uses the parameter {name}, which the recording lacks; record again with --param {name}"
        )));
    }
    let by_the_app: Vec<_> = saved
        .iter()
        .flat_map(|row| row.change.columns.iter().filter(|column| !row.values.contains_key(*column)))
        .cloned()
        .collect();
    Ok(effects
        .iter()
        .map(|effect| Effect {
            may_change: [effect.may_change.clone(), by_the_app.clone()].concat(),
            ..effect.clone()
        })
        .collect())
}

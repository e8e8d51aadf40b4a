//! Restates a program's checks for `verify-run`, which has only parameters: no page to take a key
//! from, and no list of options. In a database, each table becomes a query that joins in the record's id.

use oaf_model::check::{Effect, Form, Lookup, ValueExpr};
use oaf_model::source::{SourceConfig, SourceKind};
use std::collections::BTreeMap;

/// For each table: the name of a joined column, with the foreign key and the lookup that it stands for.
type Joins = BTreeMap<String, BTreeMap<String, (String, Lookup)>>;

pub(super) fn checks(
    source: &SourceConfig,
    effects: &[Effect],
    left_to_do: &mut Vec<String>,
) -> (SourceConfig, Vec<Effect>) {
    let names_tables =
        source.kind.normal() == SourceKind::Sql && effects.iter().all(|effect| !effect.table.is_empty());
    let mut joins = Joins::new();
    let mut effects = effects.to_vec();
    for effect in &mut effects {
        // A field that the form filled in by itself is no part of a script's write.
        effect.selector.retain(|field, expr| expr.page.is_none() || effect.keyed_by.contains(field));
        let joined = joins.entry(effect.table.clone()).or_default();
        let mut restate = |(field, mut expr): (String, ValueExpr)| {
            let mut note = |text: String| left_to_do.extend((!left_to_do.contains(&text)).then_some(text));
            if expr.page.is_some()
                || expr.lookup.as_ref().is_some_and(|lookup| !names_tables || lookup.then.is_some())
            {
                note(format!(
                    "For verify-run, pass the parameter {field}: the value that the store keeps in that field."
                ));
                return (field.clone(), ValueExpr::param(field));
            }
            if expr.form.take_if(|form| matches!(form, Form::OptionValue | Form::OptionLabel)).is_some() {
                let name = expr.param.as_deref().unwrap_or_default();
                note(format!(
                    "For verify-run, pass <{name}> as the store keeps it in {field}, which may not be its label."
                ));
            }
            let Some(lookup) = expr.lookup.take() else { return (field, expr) };
            let name = format!("{field}_{}", lookup.by);
            joined.insert(name.clone(), (field, lookup));
            (name, expr)
        };
        effect.selector = std::mem::take(&mut effect.selector).into_iter().map(&mut restate).collect();
        if let Some((old, value)) = effect.field.take().zip(effect.value.take()) {
            let (field, value) = restate((old.clone(), value));
            effect.may_change.extend((field != old).then_some(old));
            (effect.field, effect.value) = (Some(field), Some(value));
        }
        effect.keyed_by.clear();
    }
    if !names_tables {
        return (source.clone(), effects);
    }
    let reading = |(table, joined): (&String, _)| {
        let sql_query = Some(query(source, table, joined));
        (table.clone(), SourceConfig { sql_query, sql_query_params: BTreeMap::new(), ..source.clone() })
    };
    let mut surfaces: BTreeMap<_, _> = joins.iter().map(reading).collect();
    if surfaces.len() > 1 {
        return (SourceConfig { kind: SourceKind::Surfaces, surfaces, ..SourceConfig::default() }, effects);
    }
    effects.iter_mut().for_each(|effect| effect.table.clear());
    (surfaces.pop_first().map_or_else(|| source.clone(), |(_, only)| only), effects)
}

fn query(source: &SourceConfig, table: &str, joined: &BTreeMap<String, (String, Lookup)>) -> String {
    let driver = source.sql_driver.as_deref().unwrap_or_default().to_lowercase();
    let mark = if driver.contains("mysql") || driver.contains("maria") { "`" } else { "\"" };
    let quote = |name: &str| format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)));
    let (mut columns, mut from) = ("t.*".to_owned(), format!("{} t", quote(table)));
    for (at, (name, (key, lookup))) in joined.iter().enumerate() {
        columns += &format!(", j{at}.{} AS {}", quote(&lookup.by), quote(name));
        from += &format!(
            " LEFT JOIN {} j{at} ON j{at}.{} = t.{}",
            quote(&lookup.table),
            quote(&lookup.column),
            quote(key)
        );
    }
    format!("SELECT {columns} FROM {from}")
}

//! A mined check may hold the demonstration's value, as the store printed it, where this run's is meant.

use crate::names::kinship;
use crate::value::same_number;
use oaf_model::Params;
use oaf_model::check::{Effect, ValueExpr};

/// A parameter that chose from a list, with the value of the demonstration's option and of this run's.
pub(crate) struct Chosen {
    /// What the parameter and the list are called.
    pub names: Vec<String>,
    pub shown: String,
    pub now: String,
}

/// Makes each literal that is one parameter's recorded value stand for that parameter.
pub(super) fn bind_params(effects: &mut [Effect], params: &Params) {
    each_literal(effects, |column, literal| {
        let is_it = |(name, example): &(&String, &String)| {
            (*example == literal || (literal.contains('.') && same_number(example, literal)))
                && is_no_chance(column, literal, name)
        };
        let [(name, _)] = params.iter().filter(is_it).collect::<Vec<_>>()[..] else { return None };
        Some((None, Some(name.clone())))
    });
}

/// An app stores an option's value, which the bundle cannot tie to the label that was typed.
pub(crate) fn follow_choices(effects: &mut [Effect], chosen: &[Chosen]) {
    each_literal(effects, |column, literal| {
        let is_it = |one: &&Chosen| {
            one.shown == literal && one.names.iter().any(|name| is_no_chance(column, literal, name))
        };
        let [one] = chosen.iter().filter(is_it).collect::<Vec<_>>()[..] else { return None };
        Some((Some(one.now.clone()), None))
    });
}

/// A short value turns up anywhere, so its column must be named like its source.
fn is_no_chance(column: &str, literal: &str, name: &str) -> bool {
    literal.len() > 2 || (!literal.is_empty() && kinship(column, name) > 0)
}

/// `replace` takes a column and its literal, and gives the new literal and parameter.
fn each_literal(
    effects: &mut [Effect],
    replace: impl Fn(&str, &str) -> Option<(Option<String>, Option<String>)>,
) {
    let visit = |column: &str, expr: &mut ValueExpr| {
        if let Some(new) = expr.literal.as_ref().and_then(|literal| replace(column, literal)) {
            (expr.literal, expr.param) = new;
        }
    };
    for Effect { selector, field, value, .. } in effects {
        selector.iter_mut().for_each(|(column, expr)| visit(column, expr));
        value.iter_mut().for_each(|expr| visit(field.as_deref().unwrap_or_default(), expr));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn short_values_follow_this_run_only_in_their_own_columns() {
        let selector = |pairs: [(&str, ValueExpr); 4]| pairs.map(|(name, expr)| (name.to_owned(), expr));
        let mined = selector([
            ("nights", ValueExpr::literal("2")),
            ("desk", ValueExpr::literal("2")),
            ("room_id", ValueExpr::literal("1")),
            ("walk", ValueExpr::literal("1")),
        ]);
        let blank: Effect = serde_json::from_value(json!({"kind": "record_written"})).unwrap();
        let mut effects = [Effect { selector: mined.into(), ..blank }];
        bind_params(&mut effects, &Params::from([("nights".to_owned(), "2".to_owned())]));
        let room = Chosen { names: vec!["room".to_owned()], shown: "1".to_owned(), now: "3".to_owned() };
        follow_choices(&mut effects, &[room]);
        let expected = selector([
            ("nights", ValueExpr::param("nights")),
            ("desk", ValueExpr::literal("2")),
            ("room_id", ValueExpr::literal("3")),
            ("walk", ValueExpr::literal("1")),
        ]);
        assert_eq!(effects[0].selector, expected.into());
    }
}

//! Selects that take several options. Their value is the options' labels, with commas between them.

use crate::text::{quoted, tidy};
use oaf_model::screen::Choice;

/// The options that a value lists, in the select's order, or what is wrong with it.
pub(crate) fn listed<'a>(value: &str, options: &'a [Choice]) -> Result<Vec<&'a Choice>, String> {
    let mut rest: Vec<_> = value.split(',').filter(|part| !part.trim().is_empty()).collect();
    let mut chosen = Vec::new();
    while let Some(first) = rest.first() {
        // A label may have commas of its own.
        let starting = |length: usize| {
            let name = tidy(&rest[..length].join(","));
            let called = |text: fn(&Choice) -> &String| -> Vec<_> {
                options.iter().filter(|option| tidy(text(option)) == name).collect()
            };
            let fitting = [called(|option| &option.label), called(|option| &option.value)];
            fitting.into_iter().find(|all| !all.is_empty()).map(|all| (length, all))
        };
        let found = (1..=rest.len().min(8)).rev().find_map(starting);
        match found.as_ref().map(|(length, all)| (*length, all.as_slice())) {
            Some((length, [only])) => {
                chosen.push(*only);
                rest.drain(..length);
            }
            Some(_) => return Err(format!("several options for {}", quoted(first.trim()))),
            None => return Err(format!("no option for {}", quoted(first.trim()))),
        }
    }
    Ok(options.iter().filter(|option| chosen.contains(option)).collect())
}

pub(crate) fn value_of(chosen: &[&Choice]) -> String {
    chosen.iter().map(|option| option.label.as_str()).collect::<Vec<_>>().join(",")
}

//! Whom is a task about, when the operator has not said?

use crate::names::names_a_party;
use crate::text::is_an_id;
use crate::value::equals;
use oaf_model::Params;
use oaf_model::records::Table;

/// A shorter id is a row's number, which screens seldom show.
const LEAST_ID_CHARS: usize = 4;

/// The words of a prompt that have a digit in them.
pub fn ids_in(prompt: &str) -> impl Iterator<Item = &str> {
    let words = prompt
        .split(|c: char| c.is_whitespace() || "'’,;:()\"".contains(c))
        .filter(|word| !word.contains('{'));
    words
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| crate::text::has_digit(word))
}

/// The input, as `{name}`, or the prompt's word that is the id of exactly one patient, member or the like.
/// A task that names several has none, since one of them may only be mentioned.
pub fn subject(prompt: &str, inputs: &Params, tables: &[Table]) -> Option<String> {
    let parties =
        tables.iter().filter(|table| table.name.rsplit(['_', '.']).next().is_some_and(names_a_party));
    let names_one = |text: &str| {
        let rows = parties.clone().flat_map(|table| &table.rows);
        text.len() >= LEAST_ID_CHARS
            && is_an_id(text)
            && rows.filter(|row| row.iter().any(|cell| equals(text, cell))).count() == 1
    };
    let given = inputs.iter().map(|(name, value)| (format!("{{{name}}}"), value.as_str()));
    let mut found = given.chain(ids_in(prompt).map(|id| (id.to_owned(), id))).filter(|(_, id)| names_one(id));
    let (text, id) = found.next()?;
    found.all(|(_, other)| other == id).then_some(text)
}

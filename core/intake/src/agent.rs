//! An agent says on which line each value stands. It sees no value, and its word overrules no doubt.

use crate::document::Document;
use crate::extract::{Field, Search};
use crate::labels::{Label, Vocabulary, words};
use crate::values::Spec;
use oaf_engine::text::has_digit;
use serde_json::Value;
use std::collections::HashSet;

/// The most confidence in a value that has no label to show for it.
const UNLABELLED: f64 = 0.7;

/// The lines as labels alone, with `[VALUE]` and `[TEXT]` for all else, and the labels that are known to name nobody.
pub fn outline(document: &Document, specs: &[Spec]) -> (Vec<String>, Vec<String>) {
    Search::with(document, specs, |search| {
        let layout = search.layout();
        let values = layout.pairs.iter().flat_map(|pair| &pair.places).map(|place| layout.text(place));
        let prose = (0..layout.cells.len()).filter(|at| layout.is_free(*at));
        let said = values.chain(prose.map(|at| layout.cells[at].text.as_str()));
        let private: HashSet<_> = said.flat_map(pieces).map(str::to_lowercase).collect();
        let common = Vocabulary::with(specs.iter().map(|spec| spec.name.as_str()));
        let mut shown = vec![Vec::new(); layout.cells.len()];
        let mut follows_a_blank = false;
        for pair in &layout.pairs {
            let is_blank = pair.places.is_empty();
            // "Mother" after "Relationship" is a value, though it could be a heading.
            let may_be_a_value =
                std::mem::replace(&mut follows_a_blank, is_blank) && is_blank && !pair.has_colon;
            let strange: Vec<_> = pieces(&pair.written)
                .filter(|word| !common.is_a_label(word) && !words(word).is_empty())
                .collect();
            let may_name_someone = strange.len() > 3
                || strange.iter().filter(|word| word.starts_with(char::is_uppercase)).count() > 1
                || strange.iter().any(|word| has_digit(word) || private.contains(&word.to_lowercase()));
            let is_shown = !may_be_a_value && (pair.is_known || !may_name_someone);
            let label = if is_shown { pair.written.as_str() } else { "[TEXT]" };
            shown[pair.cell].push(format!("{label}{}", if pair.has_colon { ":" } else { "" }));
            for place in pair.places.iter().filter(|place| !place.span.is_empty()) {
                shown[place.cell].push("[VALUE]".to_owned());
            }
        }
        let known = layout.pairs.iter().filter(|pair| pair.is_known).map(|pair| pair.written.clone());
        let text = |at: usize| if shown[at].is_empty() { "[TEXT]".to_owned() } else { shown[at].join(" ") };
        (document.lines_of(text), known.collect())
    })
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|piece| !piece.is_empty())
}

/// `answers` has a `line`, a `label` and a `confidence` for each parameter.
pub fn apply(document: &Document, specs: &[Spec], answers: &Value) -> Vec<Field> {
    let label =
        |spec: &Spec| answers[&spec.name]["label"].as_str().map(str::trim).filter(|label| !label.is_empty());
    let mut told = specs.to_vec();
    told.iter_mut().zip(specs).for_each(|(told, spec)| told.aliases.extend(label(spec).map(str::to_owned)));
    let lines = document.lines();
    Search::with(document, &told, |search| {
        let general = search.general_doubt();
        let one =
            |spec: &Spec| {
                let answer = &answers[&spec.name];
                let line = answer["line"]
                    .as_u64()
                    .map(|line| line as usize)
                    .filter(|line| (1..=lines.len()).contains(line));
                let blank = Field { name: spec.name.clone(), ..Field::default() };
                let Some(line) = line.filter(|_| !spec.is_a_file) else {
                    return Field { error: Some("the agent gave no valid line".to_owned()), ..blank };
                };
                let mut field = search.field(spec, general.clone());
                if !search.lines(spec).iter().any(|found| {
                    *found == line || Some(*found) == field.source_line.filter(|at| *at == line + 1)
                }) {
                    let text =
                        lines[line - 1].split_once(": ").map_or(lines[line - 1].as_str(), |(_, value)| value);
                    let error = Some("the agent's label has no value on that line".to_owned());
                    return Field { value: Some(text.to_owned()), source_line: Some(line), error, ..blank };
                }
                if label(spec)
                    .is_some_and(|label| !Label::of(label).owner.is_subset(&Label::of(&spec.name).owner))
                {
                    field.error.get_or_insert("the agent's label belongs to someone else".to_owned());
                }
                let most = if label(spec).is_some() { 1.0 } else { UNLABELLED };
                let said = answer["confidence"].as_f64().unwrap_or(0.0).clamp(0.0, most);
                field.confidence = if field.error.is_some() { 0.0 } else { field.confidence.min(said) };
                field
            };
        told.iter().map(one).collect()
    })
}

//! An agent says on which line each value stands. It sees no value, and its word overrules no doubt.

use crate::document::Document;
use crate::extract::{Field, Search};
use crate::labels::{Label, Vocabulary};
use crate::values::Spec;
use serde_json::Value;

/// The most confidence in a value that has no label to show for it.
const UNLABELLED: f64 = 0.7;

/// The lines with `[VALUE]` in place of whatever follows a label, and the labels that are known to name nobody.
pub fn outline(document: &Document, specs: &[Spec]) -> (Vec<String>, Vec<String>) {
    Search::with(document, specs, |search| {
        let (layout, common) =
            (search.layout(), Vocabulary::with(specs.iter().map(|spec| spec.name.as_str())));
        let mut texts: Vec<_> = layout.cells.iter().map(|cell| cell.text.clone()).collect();
        // From the end, so that the places before stay where they are.
        for place in
            layout.pairs.iter().rev().flat_map(|pair| &pair.places).filter(|place| !place.span.is_empty())
        {
            texts[place.cell].replace_range(place.span.clone(), "[VALUE]");
        }
        let is_harmless = |label: &&String| common.is_a_label(label);
        let labels = layout.pairs.iter().map(|pair| &pair.written).filter(is_harmless).cloned().collect();
        (document.lines_of(|at| std::mem::take(&mut texts[at])), labels)
    })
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

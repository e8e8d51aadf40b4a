//! Whether a request has a shape, and whether it carries what is demanded of it.

use super::Demand;
use crate::text::{quoted, without_numbers};
use crate::value::display;
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Mark, Request, Shape, Slot};
use serde_json::Value;

/// Ends the name of a field that stands for any member of a list.
pub(crate) const ANY_MEMBER: &str = ".#";

pub(crate) fn fits(shape: &Shape, request: &Request, app_origin: &str) -> bool {
    let marked = |mark: &Mark| {
        let found = values_at(&Slot::Field(mark.field.clone()), request);
        found.is_empty() == mark.absent
            && mark.value.as_ref().is_none_or(|value| found.iter().all(|one| display(one) == *value))
    };
    shape.method.eq_ignore_ascii_case(&request.method)
        && shape.origin.as_deref().unwrap_or(app_origin) == request.origin
        && path_fits(&shape.path, &request.path)
        && !shape.except.iter().any(|pattern| path_fits(pattern, &request.path))
        && shape.marks.iter().all(marked)
        && shape.fields.as_ref().is_none_or(|known| unknown_fields(known, request).next().is_none())
}

/// A path segment as a pattern spells it.
pub(crate) fn spelled(segment: &str) -> String {
    segment.replace('/', "%2F")
}

pub(crate) fn path_fits(pattern: &str, path: &[String]) -> bool {
    let pattern = pattern.strip_prefix('/').unwrap_or(pattern).split('/');
    let segment_fits = |(wanted, found): (&str, &String)| match wanted.split_once('*') {
        Some((before, after)) => {
            spelled(found).strip_prefix(before).is_some_and(|rest| rest.ends_with(after))
        }
        None => wanted == spelled(found),
    };
    pattern.clone().count() == path.len() && pattern.zip(path).all(segment_fits)
}

fn unknown_fields<'r>(
    known: &'r [String],
    request: &'r Request,
) -> impl Iterator<Item = &'r (String, Value)> {
    // Members of a field that holds JSON belong to that field.
    let is_known = move |name: &str| {
        known.iter().any(|k| name == k || name.strip_prefix(k).is_some_and(|rest| rest.starts_with('.')))
    };
    request.fields.iter().filter(move |(name, _)| !is_known(&without_numbers(name)))
}

/// Whether a request with the save's shape is rather a preview or a draft, which the person was too
/// quick to set off. It is held back either way; this keeps it from being taken for the save.
pub(super) fn is_a_rehearsal(save: &Shape, request: &Request, is_armed: bool) -> bool {
    let Some(usual) = &save.usual else { return false };
    let says_so = |(name, value): &(String, Value)| {
        let name = name.rsplit('.').next().unwrap_or(name).to_lowercase().replace(['_', '-'], "");
        let is_set = crate::value::boolean(&display(value)) == Some(true);
        is_set
            && ["preview", "draft", "isdraft", "autosave", "dryrun", "validate", "validateonly"]
                .contains(&&*name)
    };
    let is_by_script = usual.form && !request.navigation;
    let lacks = |button: &String| request.fields.iter().all(|(name, _)| name != button);
    (is_by_script && usual.button.as_ref().is_some_and(lacks))
        || unknown_fields(&usual.fields, request).any(|field| !is_armed || is_by_script || says_so(field))
}

pub(crate) fn values_at(slot: &Slot, request: &Request) -> Vec<Value> {
    match slot {
        Slot::Segment(index) => {
            request.path.get(*index).map(|part| Value::from(part.as_str())).into_iter().collect()
        }
        Slot::Field(field) => {
            let list = field.strip_suffix(ANY_MEMBER);
            let is_it = |name: &String| {
                name == field || list.is_some_and(|list| name == list || list_of(name) == Some(list))
            };
            request.fields.iter().filter(|(name, _)| is_it(name)).map(|(_, value)| value.clone()).collect()
        }
    }
}

/// `tags` for `tags.2`.
pub(crate) fn list_of(field: &str) -> Option<&str> {
    field.rsplit_once('.').filter(|(_, index)| index.parse::<usize>().is_ok()).map(|(list, _)| list)
}

/// Servers differ in which of two equally named fields they take, so every one must be right.
pub(crate) fn unmet<'d>(demands: impl IntoIterator<Item = &'d Demand>, request: &Request) -> Option<Stop> {
    demands.into_iter().find_map(|Demand { at, expected, kind }| {
        let found = values_at(at, request);
        let is_met = match at {
            Slot::Field(name) if name.ends_with(ANY_MEMBER) => {
                expected.text.is_empty() || found.iter().any(|value| expected.is(value))
            }
            _ if found.is_empty() => expected.text.is_empty(),
            _ => found.iter().all(|value| expected.is(value)),
        };
        if is_met {
            return None;
        }
        let place = match at {
            Slot::Segment(_) => "its address".to_owned(),
            Slot::Field(name) => format!("its field {}", quoted(name.trim_end_matches(ANY_MEMBER))),
        };
        let reason = match kind {
            StopKind::WrongRecord => format!("the page's request names another record in {place}"),
            StopKind::RecordChanged => {
                format!("the page's request would overwrite the stored record with {place}")
            }
            _ => format!("the page's request does not carry the entered value in {place}"),
        };
        let found = found.iter().map(|value| quoted(&display(value))).collect();
        Some(Stop::new(*kind, reason).expected(quoted(&expected.text), found))
    })
}

//! A JSON document in one cell: opened into columns to be explained, then closed into one value again.

use super::Fields;
use crate::value::{container, long_number};
use oaf_model::check::ValueExpr;
use oaf_model::recording::{ChangeKind, RowChange};
use serde_json::Value;
use std::collections::BTreeMap;

/// Far more than one form fills in.
const MOST_MEMBERS: usize = 5000;

pub(super) struct Opened {
    pub change: RowChange,
    /// For each new column, the cell that it came from and its path there.
    pub origins: BTreeMap<String, (String, String)>,
}

pub(super) fn open(change: &RowChange) -> Opened {
    let mut opened = Opened { change: change.clone(), origins: BTreeMap::new() };
    for (column, cell) in &change.row {
        let parsed = cell.as_str().and_then(container);
        let mut members = Vec::new();
        list_members(parsed.as_ref().unwrap_or(cell), String::new(), &mut members);
        for (path, member) in members.into_iter().filter(|(path, _)| !path.is_empty()).take(MOST_MEMBERS) {
            let name = format!("{column}{}", path.replace('/', "."));
            if change.columns.contains(column) {
                opened.change.columns.push(name.clone());
            }
            opened.change.row.insert(name.clone(), member.clone());
            opened.origins.insert(name, (column.clone(), path));
        }
    }
    opened
}

fn list_members<'v>(value: &'v Value, path: String, members: &mut Vec<(String, &'v Value)>) {
    match value {
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| list_members(item, format!("{path}/{at}"), members));
        }
        Value::Object(fields) if long_number(value).is_none() => {
            for (name, field) in fields {
                list_members(
                    field,
                    format!("{path}/{}", name.replace('~', "~0").replace('/', "~1")),
                    members,
                );
            }
        }
        _ => members.push((path, value)),
    }
}

impl Opened {
    /// `fields` under the row's real columns.
    pub fn close(&self, fields: Fields) -> Fields {
        let (mut closed, mut documents) = (Fields::new(), BTreeMap::<&String, Fields>::new());
        for (name, expr) in fields {
            match self.origins.get(&name) {
                Some((column, path)) => documents.entry(column).or_default().insert(path.clone(), expr),
                None => closed.insert(name, expr),
            };
        }
        for (column, members) in documents {
            let is_an_edit = self.change.kind == ChangeKind::Changed;
            let members = in_any_item(&members).filter(|_| is_an_edit).unwrap_or(members);
            closed.entry(column.clone()).or_insert(ValueExpr { members, ..ValueExpr::default() });
        }
        closed
    }
}

/// Values that went into one item of a list. Another record's list is longer or shorter, so any item will do.
fn in_any_item(members: &Fields) -> Option<Fields> {
    let first = members.keys().next()?;
    let steps: Vec<_> = first.split('/').collect();
    let index = steps.iter().position(|step| step.parse::<usize>().is_ok())?;
    let item = steps[..=index].join("/");
    let within = |(path, expr): (&String, &ValueExpr)| {
        let rest = path.strip_prefix(&item).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some((rest.to_owned(), expr.clone()))
    };
    let members = members.iter().map(within).collect::<Option<_>>()?;
    let any = format!("{}/*", steps[..index].join("/"));
    Some(Fields::from([(any, ValueExpr { members, ..ValueExpr::default() })]))
}

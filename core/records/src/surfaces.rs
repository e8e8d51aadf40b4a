//! Several sources as one. The table `name` is that source's own list, and `name.table` one of its tables.

use crate::{Fallback, Result, invalid, open_with};
use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::records::Table;
use oaf_model::source::SourceConfig;
use std::collections::BTreeMap;

pub(crate) struct Surfaces(BTreeMap<String, Box<dyn RecordSource>>);

impl Surfaces {
    pub fn open(config: &SourceConfig, fallback: Fallback<'_>) -> Result<Self> {
        if config.surfaces.is_empty() {
            return Err(invalid("the record source needs `surfaces`: a name and a source for each read"));
        }
        let open = |(name, surface): (&String, &SourceConfig)| {
            if name.is_empty() || !surface.surfaces.is_empty() {
                return Err(invalid("each of `surfaces` needs a name, and cannot have surfaces of its own"));
            }
            Ok((name.clone(), open_with(surface, fallback).map_err(|error| within(name, error))?))
        };
        config.surfaces.iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// The surface that holds `table`, and that surface's own name for it.
    fn route(&self, table: &str) -> Result<(String, String)> {
        let names: Vec<&str> = self.0.keys().map(String::as_str).collect();
        let (surface, inner) = match (names.as_slice(), table.split_once('.')) {
            _ if names.contains(&table) => (table, ""),
            ([only], _) if table.is_empty() => (*only, ""),
            (_, Some((surface, inner))) if names.contains(&surface) => (surface, inner),
            _ => return Err(invalid(format!("each check's `table` must be one of: {}", names.join(", ")))),
        };
        Ok((surface.to_owned(), inner.to_owned()))
    }
}

impl RecordSource for Surfaces {
    fn substrate(&self) -> &str {
        "surfaces"
    }

    fn identity(&self) -> String {
        let stores: std::collections::BTreeSet<_> = self.0.values().map(|source| source.identity()).collect();
        Vec::from_iter(stores).join(" + ")
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        let routes = queries.iter().map(|query| self.route(&query.table)).collect::<Result<Vec<_>>>()?;
        let mut all = Reading { answers: vec![Table::default(); queries.len()], everything: Vec::new() };
        for (name, source) in &mut self.0 {
            let own: Vec<usize> = (0..routes.len()).filter(|at| routes[*at].0 == *name).collect();
            if own.is_empty() && !everything {
                continue;
            }
            let ask =
                |at: &usize| Query { table: routes[*at].1.clone(), filter: queries[*at].filter.clone() };
            let asked: Vec<Query> = own.iter().map(ask).collect();
            let reading = source.read(&asked, everything, params).map_err(|error| within(name, error))?;
            if reading.answers.len() != own.len() {
                return Err(within(name, crate::unreadable("a query went unanswered")));
            }
            for (at, table) in own.into_iter().zip(reading.answers) {
                all.answers[at] = Table { name: queries[at].table.clone(), ..renamed(name, table) };
            }
            all.everything.extend(reading.everything.into_iter().map(|table| renamed(name, table)));
        }
        Ok(all)
    }
}

fn renamed(surface: &str, mut table: Table) -> Table {
    let referenced = table.references.iter_mut().map(|reference| &mut reference.table);
    for name in referenced.chain([&mut table.name]) {
        *name = if name.is_empty() { surface.to_owned() } else { format!("{surface}.{name}") };
    }
    table
}

fn within(surface: &str, error: SourceError) -> SourceError {
    match error {
        SourceError::Config(cause) => invalid(format!("surface `{surface}`: {cause}")),
        SourceError::Unreadable(cause) => crate::unreadable(format!("surface `{surface}`: {cause}")),
    }
}

//! The store over the guard's whole time: whose keys are whose, and what changed that no save explains.

use super::config::Config;
use crate::error::{Result, invalid, unavailable};
use crate::guard::Task;
use crate::verify::Verifier;
use oaf_engine::guard::browser::{Directory, tables_in};
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::{Baseline, Check};
use oaf_engine::ports::{Ledger, Query};
use oaf_engine::save::{Attempt, Standing};
use oaf_model::ledger::Intent;
use oaf_model::records::Table;
use oaf_model::report::Judgement;
use oaf_store::ledger::SqlLedger;
use std::collections::BTreeSet;
use std::path::Path;

pub(super) const AGENT: &str = "attached-agent";

pub(super) struct StoreWatch {
    verifier: Verifier,
    check: Check,
    inputs: Inputs,
    ledger: SqlLedger,
    /// The first reading, with the ledger's position and the time just before it.
    first: Option<(Baseline, Intent)>,
}

impl StoreWatch {
    pub fn new(config: &Config, task: &Task, ledger: &Path) -> Result<Self> {
        let verifier = Verifier::new(&config.verify, None)?;
        let check = verifier
            .check(&task.params(), Some(AGENT))
            .map_err(|why| invalid(format!("the task does not fit the checks: {why}")))?;
        let inputs = crate::verify::inputs(&task.params(), &crate::verify::new_execution()?);
        Ok(Self {
            verifier,
            check,
            inputs,
            ledger: SqlLedger::open(ledger).map_err(unavailable)?,
            first: None,
        })
    }

    /// Takes the first reading, if it is still to take and the store answers. What it teaches comes back.
    pub fn begin(&mut self, config: &Config, task: &Task) -> Option<Directory> {
        let since = self.ledger.head().ok().filter(|_| self.first.is_none())?;
        self.verifier = Verifier::new(&config.verify, None).and_then(Verifier::opened).ok()?;
        let mut store = self.verifier.store(&self.inputs);
        let at = Intent {
            store: store.source.identity(),
            since,
            at_ms: store.clock.unix_ms(),
            ..Intent::default()
        };
        let reading = store.read(&self.check).ok()?;
        self.first = Some((self.check.baseline(&reading), at));
        let mut tables = self.tables_behind(config);
        let lists =
            reading.answers.into_iter().filter(|list| tables.iter().all(|table| table.name != list.name));
        tables.extend(lists.collect::<Vec<_>>());
        let selectors = config.verify.0.effects.iter().flat_map(|effect| &effect.selector);
        let of_record = selectors
            .filter(|(_, value)| value.param.as_ref().is_some_and(|name| task.record.contains_key(name)));
        let columns: Vec<_> = of_record.map(|(column, _)| column.clone()).collect();
        Some(Directory::new(&task.record, &config.allow_text, &columns, &tables))
    }

    /// The tables that a SQL check reads, and those that they refer to.
    fn tables_behind(&mut self, config: &Config) -> Vec<Table> {
        let store = self.verifier.store(&self.inputs);
        let mut wanted = tables_in(config.verify.0.verifier.sql_query.as_deref().unwrap_or_default());
        wanted.extend(self.check.effects.iter().map(|effect| effect.table.clone()));
        let (mut tables, mut tried) = (Vec::<Table>::new(), BTreeSet::from([String::new()]));
        let rounds = if store.source.substrate() == "sql" { 2 } else { 0 };
        for _ in 0..rounds {
            for table in wanted.into_iter().filter(|name| tried.insert(name.clone())) {
                // The account may be allowed only some of them.
                let read =
                    store.source.read(&[Query { table, filter: Vec::new() }], false, &self.inputs.params);
                tables.extend(read.into_iter().flat_map(|reading| reading.answers));
            }
            wanted =
                tables.iter().flat_map(|table| &table.references).map(|link| link.table.clone()).collect();
        }
        tables
    }

    pub fn has_had_its_permit(&mut self, task: &Task) -> bool {
        self.ledger.history(task.id()).is_ok_and(|history| Standing::of(&history).intent.is_some())
    }

    /// The store now against the first reading. The writes of every request in the ledger but `own` are excused.
    pub fn judge(&mut self, own: &str) -> Option<Judgement> {
        let (baseline, at) = self.first.as_ref()?;
        let reading = self.verifier.store(&self.inputs).read(&self.check).ok()?;
        let neighbours = Attempt::neighbours_of(own, &mut self.ledger, at).ok()?;
        Some(self.check.judge(baseline, &reading, &neighbours).0)
    }
}

//! One effect at a time, as JSON, for hosts that keep their own baseline and need no receipt.
//!
//! [`crate::Verifier`] is the fuller check: it also compares the records that no effect speaks of.

pub use oaf_model::source::{HttpCall, HttpReply, Transport};

use crate::error::{Result, canceled, invalid};
use crate::verify::Patience;
use crate::{HostSource, files, sources};
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::Check;
use oaf_engine::ports::{Clock, Query, Reading, RecordSource};
use oaf_engine::save::Store;
use oaf_engine::value::equals;
use oaf_model::check::{Effect, EffectKind, ValueExpr};
use oaf_model::records::{Record, Table};
use oaf_model::report::{Judgement, Observed, Verdict};
use oaf_model::source::{Secret, SourceConfig, SourceKind};
use oaf_model::verify::{self, VerifyConfig};
use oaf_model::{Params, parse};
use serde_json::{Value, json};
use std::cell::Cell;

const MASK: &str = "[redacted]";

#[derive(Default)]
#[non_exhaustive]
pub struct ReaderOptions {
    /// What `verifier:` holds in a verify.yaml. `${NAME}` is not expanded.
    pub config: Value,
    pub params: Params,
    /// Sent with every HTTP request.
    pub headers: Params,
    pub transport: Option<Transport>,
    /// Read in place of a `kind` or `sql_driver` that is not built in.
    pub host: Option<Box<dyn HostSource>>,
}

/// A record source, with the judge.
pub struct Reader {
    config: SourceConfig,
    source: Box<dyn RecordSource>,
    inputs: Inputs,
}

impl Reader {
    pub fn open(options: ReaderOptions) -> Result<Self> {
        let mut config: SourceConfig = parse::typed(options.config).map_err(invalid)?;
        config.headers = options.headers.into_iter().map(|(name, text)| (name, Secret::new(text))).collect();
        config.transport = options.transport;
        let source = match options.host {
            Some(host) => {
                let host = Cell::new(Some(host));
                sources::open_with(&config, &|_| host.take().map(Ok))?
            }
            None => sources::open(&config)?,
        };
        Ok(Self { config, source, inputs: Inputs::of(options.params) })
    }

    /// For [`crate::Run::prepare_with_source`].
    pub fn into_source(self) -> Box<dyn RecordSource> {
        self.source
    }

    pub fn substrate(&self) -> &str {
        self.source.substrate()
    }

    /// 1 is the system of record, and 2 a second session.
    pub fn tier(&self) -> u8 {
        self.source.tier()
    }

    /// `substrate`, `reachable`, `records` and `detail`, which holds each named list or else the `error`.
    pub fn state(&mut self) -> Value {
        let has_tables = self.config.kind.normal() == SourceKind::Sql && self.config.sql_query.is_none();
        let named = has_tables || !self.config.surfaces.is_empty();
        let queries = if named { Vec::new() } else { vec![Query::default()] };
        let reading = self.source.read(&queries, named, &self.inputs.params);
        let state = |list: Option<&Table>, detail: Value| {
            let records: Vec<_> = list.iter().flat_map(|list| list.records()).collect();
            json!({"substrate": self.substrate(), "reachable": reading.is_ok(), "records": records, "detail": detail})
        };
        match &reading {
            Ok(reading) => {
                let list = |list: &Table| (list.name.clone(), state(Some(list), json!({"key": list.key})));
                state(reading.answers.first(), reading.everything.iter().map(list).collect())
            }
            Err(why) => state(None, json!({"error": why.to_string()})),
        }
    }

    /// Reads until the store confirms `effect` against the state `before`, or the effect's time is up.
    /// A wait ends early, with [`crate::ErrorKind::Canceled`], once `is_canceled` says so.
    pub fn verify(
        &mut self,
        effect: Value,
        before: &Value,
        is_canceled: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Value> {
        let effects = vec![parse::typed(effect).map_err(invalid)?];
        verify::validate_effects(&effects).map_err(invalid)?;
        let config = VerifyConfig { verifier: self.config.clone(), effects, ..VerifyConfig::default() };
        let check =
            Check { audit: None, ..oaf_engine::verify::check(&config, &self.inputs, None).map_err(invalid)? };
        let effect = check.effects.first().ok_or_else(|| invalid("there is no effect"))?;
        let before = list_in(before, &effect.table)
            .map(|list| Reading { answers: vec![list], everything: Vec::new() });
        before.iter().for_each(|reading| self.source.note_baseline(reading));
        let baseline = before.map(|reading| check.baseline(&reading));

        let mut clock = Patience::new();
        clock.canceled = Box::new(is_canceled);
        let pace = files::pace(&self.config);
        let mut store = Store { source: self.source.as_mut(), inputs: &self.inputs, clock: &clock, pace };
        let (judgement, reading) = store.watch(&check, false, |store| match store.read(&check) {
            Err(why) => (check.unreadable(&why.to_string()), Reading::default()),
            Ok(reading) => match &baseline {
                Some(baseline) => (check.judge(baseline, &reading, &[]).0, reading),
                None => (check.judge_without_baseline(&reading, "there is no baseline"), reading),
            },
        });
        if clock.canceled() {
            return Err(canceled());
        }
        let matched =
            reading.answers.iter().flat_map(Table::records).filter(|record| is_about(effect, record));
        Ok(self.verdict(effect, judgement, matched.collect(), clock.unix_ms()))
    }

    fn verdict(&self, effect: &Effect, judgement: Judgement, mut matched: Vec<Record>, now_ms: u64) -> Value {
        let finding = judgement.effects.first().cloned().unwrap_or_default();
        let stale = matched.iter().any(|record| oaf_records::is_stale(&self.config, record, now_ms));
        let (verdict, mut reason) = match judgement.verdict {
            // With no baseline, the values may have been there before.
            Verdict::Confirmed if !judgement.write_is_right && effect.expected_count > 0 => {
                (Verdict::Indeterminate, judgement.reason)
            }
            verdict => (verdict, judgement.reason),
        };
        let (redacted, kept) = (&self.config.evidence_redact_fields, &self.config.evidence_keep_fields);
        let is_hidden = |field: &String| {
            redacted.contains(field) || kept.as_ref().is_some_and(|kept| !kept.contains(field))
        };
        matched
            .iter_mut()
            .flatten()
            .filter(|(field, _)| is_hidden(field))
            .for_each(|(_, cell)| *cell = MASK.into());
        if verdict == Verdict::Refuted && effect.fields().any(is_hidden) {
            reason = "the store does not show this write; the values are redacted".to_owned();
        }
        let compared = finding.fields.iter().rfind(|one| Some(&one.field) == effect.field.as_ref());
        let shown = |text: Option<&String>| {
            text.map(|text| if effect.field.iter().any(is_hidden) { MASK.into() } else { text.clone() })
        };
        // A row that was there before is not this write, but something else that changed is not "absent".
        let count = match finding.observed {
            Observed::Absent if judgement.unexpected.is_empty() => Some(0),
            Observed::Absent | Observed::Unknown => None,
            _ => Some(finding.observed_count),
        };
        json!({
            "verdict": verdict,
            "kind": effect.kind,
            "substrate": self.substrate(),
            "reason": reason,
            "observed_count": count,
            "expected_count": (effect.kind != EffectKind::FieldEquals).then_some(effect.expected_count),
            "observed_value": shown(compared.filter(|_| finding.observed_count > 0).and_then(|one| one.observed.as_ref())),
            "expected_value": shown(compared.map(|one| &one.expected)),
            "matched_records": matched,
            "unavailable": judgement.unreadable,
            "stale": stale,
        })
    }
}

/// The list called `name` in a state, unless it could not be read then.
fn list_in(state: &Value, name: &str) -> Option<Table> {
    let state = if name.is_empty() { state } else { &state["detail"][name] };
    let records = parse::typed(state["records"].clone()).ok().filter(|_| state["reachable"] == true)?;
    let list = Table::from_records(name, records);
    Some(Table { key: parse::typed(state["detail"]["key"].clone()).unwrap_or(list.key), ..list })
}

/// Whether a resolved effect selects the record.
pub(crate) fn is_about(effect: &Effect, record: &Record) -> bool {
    let keyed = effect.idempotency_key.iter().map(|key| (&effect.key_field, key));
    let tests = effect.selector.iter().chain(keyed);
    record_matches(
        record,
        &tests.map(|(field, expr)| (field.clone(), expr.literal.clone().unwrap_or_default())).collect(),
    )
}

/// Whether each field of `selector` is in `record` and equal, by the type of the stored value.
pub fn record_matches(record: &Record, selector: &Params) -> bool {
    selector.iter().all(|(field, text)| record.get(field).is_some_and(|cell| equals(text, cell)))
}

/// The text that a value expression stands for.
pub fn resolve_value(expr: Value, params: Params) -> Result<String> {
    let expr: ValueExpr = parse::typed(expr).map_err(invalid)?;
    Ok(Inputs::of(params).resolve(&expr).map_err(|stop| invalid(stop.reason))?.text)
}

/// The effect with a literal in place of each parameter.
pub fn resolve(effect: Value, params: Params) -> Result<Value> {
    let check = Check::resolve(&[parse::typed(effect).map_err(invalid)?], None, &Inputs::of(params));
    Ok(json!(check.map_err(|stop| invalid(stop.reason))?.effects.first()))
}

/// The effect's digest. A parameter that is not resolved yet counts as `{name}`.
pub fn contract_hash(effect: Value) -> Result<String> {
    let mut effect: Effect = parse::typed(effect).map_err(invalid)?;
    let listed = effect.new_records.iter_mut().flat_map(|record| record.values_mut());
    for expr in
        effect.selector.values_mut().chain(&mut effect.value).chain(&mut effect.idempotency_key).chain(listed)
    {
        expr.literal = expr.param.as_ref().map(|name| format!("{{{name}}}")).or(expr.literal.take());
    }
    Ok(oaf_engine::verify::contract_hash(&effect))
}

/// Refuses a value expression with an unknown key, or with other than one source.
pub fn check_value(expr: Value) -> Result<()> {
    parse::typed::<ValueExpr>(expr).map(drop).map_err(invalid)
}

/// Refuses an effect that contradicts itself. A draft passes here, and is refused by [`Reader::verify`].
pub fn check_shape(effect: Value) -> Result<()> {
    let mut effect: Effect = parse::typed(effect).map_err(invalid)?;
    (effect.needs_operator_confirmation, effect.readback) = (false, None);
    effect.selector.entry(String::new()).or_default();
    verify::validate_effects(&[effect]).map_err(|why| invalid(why.0.trim_start_matches("effects[0].")))
}

/// The statement without its closing semicolon, if it is one query that only reads.
pub fn single_query(sql: &str) -> Result<&str> {
    oaf_engine::sql_text::single_query(sql).map_err(invalid)
}

//! `record:`, the short way to describe one saved record.

use crate::check::{Effect, EffectKind, ValueExpr};
use crate::parse::problem::{Problem, convert};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// `exact_new_set` lists each record, so the count must be one that fits in memory.
const MAX_COUNT: usize = 10_000;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Record {
    name: String,
    #[serde(rename = "match")]
    selector: Vec<String>,
    fields: BTreeMap<String, Value>,
    duplicate_key: Option<String>,
    expected_count: usize,
    timeout_s: f64,
    exact_new_set: bool,
    identity_field: String,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            name: "record".to_owned(),
            selector: Vec::new(),
            fields: BTreeMap::new(),
            duplicate_key: None,
            expected_count: 1,
            timeout_s: crate::check::five_seconds(),
            exact_new_set: false,
            identity_field: "id".to_owned(),
        }
    }
}

impl Record {
    pub fn effects(&self) -> Result<Vec<Effect>, Problem> {
        let count = self.expected_count;
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(Problem::at(&["expected_count"], format!("must be from 1 to {MAX_COUNT}")));
        }
        if self.selector.is_empty() {
            return Err(Problem::at(&["match"], "list the fields that pick out the saved record"));
        }
        super::seconds("timeout_s", self.timeout_s)?;
        let selector = self.values(&self.selector, "match")?;
        let fields = self.values(self.fields.keys(), "fields")?;
        let effect = |kind, selector, probe| Effect {
            probe: Some(probe),
            timeout_s: self.timeout_s,
            ..Effect::new(kind, "", selector)
        };

        let probe = format!("the store holds {count} such {}", self.name);
        let mut written = effect(EffectKind::RecordWritten, selector.clone(), probe);
        written.expected_count = count;
        if let Some((key, value)) = self.values(&self.duplicate_key, "duplicate_key")?.pop_first() {
            (written.key_field, written.idempotency_key) = (key, Some(value));
        }
        let mut effects = vec![written];
        if self.exact_new_set {
            effects.push(Effect {
                new_records: vec![fields.clone(); count],
                expected_count: count,
                identity_field: self.identity_field.clone(),
                ..effect(EffectKind::ExactNewSet, BTreeMap::new(), format!("no other {} is new", self.name))
            });
        }
        for (field, value) in fields.into_iter().filter(|(field, _)| !selector.contains_key(field)) {
            let probe = format!("the {} holds the right {field}", self.name);
            let equals = effect(EffectKind::FieldEquals, selector.clone(), probe);
            effects.push(Effect { field: Some(field), value: Some(value), ..equals });
        }
        Ok(effects)
    }

    /// Here a bare string names a parameter; in `effects` it is a literal.
    fn values<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
        listed_in: &str,
    ) -> Result<BTreeMap<String, ValueExpr>, Problem> {
        let value = |name: &String| match self.fields.get(name) {
            Some(Value::String(param)) => Ok(ValueExpr::param(param)),
            Some(other) => convert(other).map_err(|problem| problem.under(&["fields", name])),
            None => Err(Problem::at(&[listed_in], format!("`{name}` is not one of `fields`; add it there"))),
        };
        names.into_iter().map(|name| Ok((name.clone(), value(name)?))).collect()
    }
}

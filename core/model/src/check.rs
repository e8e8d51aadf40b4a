//! Record checks: claims about the app's own store. An unknown key in any of them is an error.

use crate::traffic::Slot;
use crate::{is_default, yes};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A value that a check expects: a literal, or something worked out from a parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct ValueExpr {
    pub literal: Option<String>,
    pub param: Option<String>,
    /// A part of the page on which the record was confirmed: of its address, or else a field.
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<Slot>,
    /// Entered value to stored value.
    #[serde(skip_serializing_if = "is_default")]
    pub map: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub form: Option<Form>,
    #[serde(skip_serializing_if = "is_default")]
    pub lookup: Option<Lookup>,
    /// With the form `date`.
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<DateFormats>,
    /// A text that is these values one after another, and nothing more.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<ValueExpr>,
    /// A JSON document that holds each value at its path, such as `/lines/0/count`.
    #[serde(skip_serializing_if = "is_default")]
    pub members: BTreeMap<String, ValueExpr>,
}

/// How a date is typed and how it is kept, each as for `strftime`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DateFormats {
    pub entered: String,
    pub stored: String,
}

/// How an app rewrites an entered value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// The chosen option's value.
    OptionValue,
    /// The chosen option's label.
    OptionLabel,
    /// A number kept as text, so `20.5` and `20.50` are equal.
    Decimal,
    /// A whole number of hundredths: `19.95` is `1995`.
    Hundredths,
    Upper,
    Lower,
    /// A date typed month first and kept as `YYYY-MM-DD`.
    DateFromMonthFirst,
    /// A date typed day first and kept as `YYYY-MM-DD`.
    DateFromDayFirst,
    /// A number typed as `1.234,50`.
    DecimalComma,
    /// A number typed as `$1,234.50`.
    Grouped,
    /// Only its letters and digits: `555-0141` is `5550141`.
    Bare,
    /// The record's number within the chosen option's label.
    OptionId,
    /// Part of a longer text.
    Within,
    /// Any value but an empty one.
    Present,
    /// The first words of a longer text.
    AtStart,
    /// The last words of a longer text.
    AtEnd,
    /// With white space at its ends, such as a file's last line end.
    Trimmed,
    /// The words of HTML, or of an editor's JSON.
    RichText,
    /// A date in the formats of `date`, or a time with its zone added.
    Date,
    /// A number kept as `$1,234.50`.
    WrittenWithPoint,
    /// A number kept as `1.234,50`.
    WrittenWithComma,
    /// `In progress` kept as `in_progress`.
    Slug,
    /// An uploaded file's name, perhaps in a folder, respelt or made unique.
    FileName,
    /// Among `parts`: one word that the app chooses, such as a time.
    AnyWord,
    /// Among `parts`: words that the app chooses, such as a person's name.
    AnyText,
    /// First or last among `parts`: whole lines that were there before, if any.
    OtherLines,
}

/// Stands for `column` of the one row in `table` whose `by` holds the value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub table: String,
    pub by: String,
    pub column: String,
    /// A further step, which starts from each key that this one finds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub then: Option<Box<Lookup>>,
    /// Where the steps end in several keys, the part of the page that says which of them is meant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub picked_by: Option<Slot>,
}

impl Lookup {
    pub fn new(table: &str, by: &str, column: &str) -> Self {
        Self { table: table.to_owned(), by: by.to_owned(), column: column.to_owned(), ..Self::default() }
    }

    /// This step and those that follow it.
    pub fn steps(&self) -> impl Iterator<Item = &Lookup> {
        std::iter::successors(Some(self), |step| step.then.as_deref())
    }
}

impl ValueExpr {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { literal: Some(text.into()), ..Self::default() }
    }

    pub fn param(name: impl Into<String>) -> Self {
        Self { param: Some(name.into()), ..Self::default() }
    }

    /// The value itself, or each of those that it is made of.
    pub fn leaves(&self) -> Vec<&ValueExpr> {
        let inner: Vec<_> = self.parts.iter().chain(self.members.values()).flat_map(Self::leaves).collect();
        if inner.is_empty() { vec![self] } else { inner }
    }
}

impl Serialize for ValueExpr {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ValueExpr::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for ValueExpr {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;
        use serde_json::Value;
        let expr = match Value::deserialize(deserializer)? {
            Value::String(text) => Self::literal(text),
            object @ Value::Object(_) => ValueExpr::deserialize(object).map_err(Error::custom)?,
            _ => {
                return Err(Error::custom(
                    "a value must be text in quotes, {literal: \"...\"} or {param: NAME}",
                ));
            }
        };
        if expr.date.is_some() && expr.form != Some(Form::Date) {
            return Err(Error::custom("a value with `date` needs `form: date`"));
        }
        let (has_parts, has_members) = (!expr.parts.is_empty(), !expr.members.is_empty());
        let bases =
            [expr.literal.is_some(), expr.param.is_some(), expr.page.is_some(), has_parts, has_members];
        if bases.iter().filter(|given| **given).count() != 1 {
            return Err(Error::custom("a value needs exactly one of `literal` and `param`"));
        }
        Ok(expr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    RecordWritten,
    FieldEquals,
    ExactNewSet,
}

impl EffectKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RecordWritten => "record_written",
            Self::FieldEquals => "field_equals",
            Self::ExactNewSet => "exact_new_set",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    #[default]
    Reversible,
    Irreversible,
}

/// One claim about the store after a save.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    pub kind: EffectKind,
    #[serde(default, rename = "match")]
    pub selector: BTreeMap<String, ValueExpr>,
    #[serde(default)]
    pub field: Option<String>,
    #[serde(default)]
    pub value: Option<ValueExpr>,
    #[serde(default = "one")]
    pub expected_count: usize,
    #[serde(default)]
    pub new_records: Vec<BTreeMap<String, ValueExpr>>,
    #[serde(default = "id_field")]
    pub identity_field: String,
    #[serde(default)]
    pub idempotency_key: Option<ValueExpr>,
    #[serde(default = "key_field")]
    pub key_field: String,
    #[serde(default)]
    pub count_new_only: bool,
    #[serde(default = "yes")]
    pub forbid_collateral_loss: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_collateral_change: bool,
    #[serde(default)]
    pub risk: Risk,
    #[serde(default)]
    pub probe: Option<String>,
    #[serde(default = "five_seconds")]
    pub timeout_s: f64,
    #[serde(default)]
    pub needs_operator_confirmation: bool,
    #[serde(default)]
    pub readback: Option<serde_json::Value>,
    /// The table to read. Empty: the list that the source's own query or path returns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: String,
    /// The fields of `match` that the read is narrowed by, so its cost does not grow with the table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keyed_by: Vec<String>,
    /// Fields of a changed record that the app sets by itself, such as the time of the edit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_change: Vec<String>,
}

impl Effect {
    pub fn new(kind: EffectKind, table: &str, selector: BTreeMap<String, ValueExpr>) -> Self {
        Self {
            kind,
            selector,
            field: None,
            value: None,
            expected_count: one(),
            new_records: Vec::new(),
            identity_field: id_field(),
            idempotency_key: None,
            key_field: key_field(),
            count_new_only: false,
            forbid_collateral_loss: true,
            forbid_collateral_change: false,
            risk: Risk::Reversible,
            probe: None,
            timeout_s: five_seconds(),
            needs_operator_confirmation: false,
            readback: None,
            table: table.to_owned(),
            keyed_by: Vec::new(),
            may_change: Vec::new(),
        }
    }

    /// Every field that the effect speaks of.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        let keyed = self.idempotency_key.iter().map(|_| &self.key_field);
        let listed = self.new_records.iter().flat_map(BTreeMap::keys);
        self.selector.keys().chain(keyed).chain(&self.field).chain(listed)
    }

    /// Every value that the effect expects.
    pub fn values(&self) -> impl Iterator<Item = &ValueExpr> {
        let listed = self.new_records.iter().flat_map(BTreeMap::values);
        let own = self.selector.values().chain(&self.value).chain(&self.idempotency_key);
        own.chain(listed).flat_map(ValueExpr::leaves)
    }
}

/// The claim that nothing else in the store changed, apart from what is listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub allowed: Vec<Allowance>,
    /// Narrows "the store" to what the effects read and `lists`, and says how those are compared.
    #[serde(skip_serializing_if = "is_default")]
    pub frame: Option<crate::verify::Frame>,
    /// Tables that the frame covers although no effect is about them.
    #[serde(skip_serializing_if = "is_default")]
    pub lists: Vec<String>,
}

/// What the app does to one table beside the save itself, such as adding a log row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allowance {
    pub table: String,
    #[serde(skip_serializing_if = "is_default")]
    pub added: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub removed: usize,
    /// How many rows may change, and only in `columns`.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    /// The rows that may change must hold these values.
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub selector: BTreeMap<String, ValueExpr>,
    /// It also happens outside saves (sessions, access logs), so any count above zero is no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub routine: bool,
    /// The rows that fit `match` are drafts or the like and no records, so every comparison leaves them out.
    #[serde(skip_serializing_if = "is_default")]
    pub scratch: bool,
    /// Its counts are for each line of the program's loop.
    #[serde(skip_serializing_if = "is_default")]
    pub per_line: bool,
}

fn one() -> usize {
    1
}

fn id_field() -> String {
    "id".to_owned()
}

fn key_field() -> String {
    "key".to_owned()
}

pub(crate) fn five_seconds() -> f64 {
    5.0
}

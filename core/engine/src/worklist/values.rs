//! From the cells of one column to the values of its parameter. What could be read in two ways is a problem.

use super::{Cell, Holds, ListFormat, Notes, Purpose, dates, rows_named};
use crate::text::{quoted, tidy};
use crate::value::numbers::{CURRENCIES, plain_number, shortest};
use crate::value::{boolean, normal_text};
use crate::widgets::mask;
use oaf_model::parse;
use oaf_model::widget::Widget;
use oaf_model::workflow::{ParamKind, Workflow};
use serde_json::json;
use std::collections::BTreeSet;

const ERRORS: [&str; 10] =
    ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"];

pub(super) struct Column<'a> {
    pub name: String,
    /// Each with the number of its row.
    pub cells: Vec<(usize, &'a Cell)>,
    pub as_written: bool,
}

/// What a parameter holds, going by its type and its recorded value.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Text,
    /// A text that was shown as digits alone.
    Digits(String),
    /// A time of day, perhaps with its date, as it was shown.
    Time(String),
    /// The field puts in its own punctuation.
    Punctuated,
    Boolean,
    /// With the decimal mark to type.
    Number(char),
    /// With the format to type, if the demonstration shows it.
    Date(Option<&'static str>),
    /// The programs of one bundle write it in different ways.
    Disputed,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Kind {
    /// A value goes to every program that takes it, so they must write it alike.
    pub fn of(purpose: &Purpose, param: &str) -> Self {
        let takers = purpose.parts.iter().filter(|part| part.param_specs.contains_key(param));
        let mut kinds = takers.map(|part| Self::in_one(part, param));
        let first = kinds.next().unwrap_or_else(|| Self::in_one(purpose.whole, param));
        let is_rewritten = |kind: &Self| matches!(kind, Self::Date(_) | Self::Number(_));
        let differs = |other: Self| other != first && (is_rewritten(&other) || is_rewritten(&first));
        if kinds.any(differs) { Self::Disputed } else { first }
    }

    fn in_one(whole: &Workflow, param: &str) -> Self {
        let example = whole.params.get(param).map_or("", String::as_str);
        let mut steps = whole.steps.iter().filter(|step| step.param.as_deref() == Some(param));
        let is_an_amount = |mark: &char| {
            example
                .split_once(*mark)
                .is_some_and(|(whole, cents)| is_digits(whole) && is_digits(cents) && cents.len() == 2)
        };
        let kind = whole.param_specs.get(param).map(|spec| spec.kind).unwrap_or_default();
        match (kind, steps.find_map(|step| step.widget.as_ref())) {
            (ParamKind::Boolean, _) => Self::Boolean,
            (ParamKind::Enum, _) | (_, Some(Widget::File)) => Self::Text,
            (_, Some(Widget::Calendar(_))) => Self::Date(Some(dates::ISO)),
            (ParamKind::Number, _) | (_, Some(Widget::Amount(_))) => Self::Number('.'),
            _ if dates::is_one(example) => Self::Date(dates::format_of(whole, param, example)),
            (ParamKind::Date, _) => Self::Date(Some(dates::ISO)),
            (_, Some(Widget::Punctuated)) => Self::Punctuated,
            _ if is_digits(example) => Self::Digits(example.to_owned()),
            _ if example.contains(':')
                && example.chars().all(|c| c.is_ascii_digit() || "-:T ".contains(c)) =>
            {
                Self::Time(example.to_owned())
            }
            (ParamKind::EntityRef, _) => Self::Text,
            _ => ['.', ','].into_iter().find(is_an_amount).map_or(Self::Text, Self::Number),
        }
    }

    /// One spelling for all that make the same entry.
    pub fn plain(&self, value: &str) -> String {
        let plain = match self {
            Self::Number(mark) => shortest(&value.replace(*mark, ".")),
            Self::Date(Some(format)) => {
                crate::value::dates::parse(format, value).map(|date| date.to_string())
            }
            Self::Boolean => boolean(value).map(|flag| flag.to_string()),
            Self::Punctuated => Some(mask::bare(value)),
            Self::Text if value.starts_with('[') => parse::lines(value).map(|lines| json!(lines).to_string()),
            _ => None,
        };
        plain.unwrap_or_else(|| plain_text(value))
    }
}

/// Without what an editor changes by itself.
fn plain_text(text: &str) -> String {
    tidy(text).replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace(['–', '—'], "-")
}

/// A spreadsheet drops a key's leading zeros, which must not make its row a new one.
pub(super) fn plain_key(key: &str) -> String {
    let is_a_number = key.chars().all(|c| c.is_ascii_digit() || c == '.');
    shortest(key).filter(|_| is_a_number).unwrap_or_else(|| plain_text(key).to_lowercase())
}

pub(super) fn tidied(text: &str) -> String {
    normal_text(text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}".contains(c))).into_owned()
}

/// What a spreadsheet shows in place of a value: an error, or a long number as `1.23457E+11`.
pub(super) fn is_mangled(text: &str) -> bool {
    let is_rounded = text.split_once("E+").is_some_and(|(digits, power)| {
        is_digits(&digits.replacen(['.', ','], "", 1)) && power.parse::<u8>().is_ok_and(|power| power > 10)
    });
    is_rounded || ERRORS.contains(&text) || text.starts_with("#####")
}

impl Column<'_> {
    pub fn object(&self, notes: &mut Notes, row: usize, text: &str, why: &str) {
        notes.problem(row, format!("{} {} {why}", self.name, quoted(text)));
    }

    pub fn or_as_written(&self, why: &str) -> String {
        format!("{why}; correct it, or give --as-written {}", quoted(&self.name))
    }
}

/// `None` for each cell that has a problem.
pub(super) fn read(
    column: &Column,
    kind: &Kind,
    format: &ListFormat,
    delimiter: Option<u8>,
    notes: &mut Notes,
) -> Vec<Option<String>> {
    let mut usable = |&(row, cell): &(usize, &Cell)| {
        let text = tidied(&cell.text);
        let is_odd = |c: char| c == '\u{fffd}' || c.is_control() && !matches!(c, '\n' | '\t');
        let why = match cell.holds {
            Holds::Nothing(why) => {
                notes.problem(row, format!("{} {why}", column.name));
                return None;
            }
            _ if column.as_written => return Some(cell.text.clone()),
            _ if is_mangled(&text) => "is what a spreadsheet shows when it has lost the value",
            _ if text.contains(is_odd) => "holds a control character or a damaged letter",
            _ => return Some(text),
        };
        column.object(notes, row, &text, &column.or_as_written(why));
        None
    };
    let mut values: Vec<_> = column.cells.iter().map(&mut usable).collect();
    let rows = column.cells.iter().zip(&mut values);
    let (empty, mut filled): (Vec<_>, Vec<_>) = rows
        .filter(|(_, value)| value.is_some())
        .map(|(&(row, cell), value)| Slot { row, holds: &cell.holds, value })
        .partition(|slot| slot.text().is_empty());
    if !empty.is_empty() {
        let rows: Vec<_> = empty.iter().map(|slot| slot.row).collect();
        notes.warnings.push(format!("{} is empty in {}, and is entered so", column.name, rows_named(&rows)));
    }
    match kind {
        _ if column.as_written => {}
        Kind::Date(typed) => dates::read(column, &mut filled, *typed, format, notes),
        Kind::Number(typed) => numbers(column, &mut filled, *typed, format, delimiter, notes),
        _ => {
            filled.iter_mut().for_each(|slot| slot.settle(column, notes, text(kind, slot.text(), slot.holds)))
        }
    }
    values
}

/// A filled cell on its way to being a value.
pub(super) struct Slot<'a> {
    pub row: usize,
    pub holds: &'a Holds,
    pub value: &'a mut Option<String>,
}

impl Slot<'_> {
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    pub fn settle(&mut self, column: &Column, notes: &mut Notes, read: Result<String, String>) {
        *self.value =
            read.map_err(|why| column.object(notes, self.row, self.text(), &column.or_as_written(&why))).ok();
    }
}

fn text(kind: &Kind, text: &str, holds: &Holds) -> Result<String, String> {
    match (kind, holds) {
        (Kind::Disputed, _) => {
            Err("cannot be rewritten, as this bundle's programs write it differently".to_owned())
        }
        (Kind::Boolean, _) => Ok(match text.to_lowercase().as_str() {
            "y" => "true".to_owned(),
            "n" => "false".to_owned(),
            _ => boolean(text).ok_or("is not yes or no")?.to_string(),
        }),
        (Kind::Time(example), Holds::Date) => {
            let whole = if text.contains(':') { text.to_owned() } else { format!("{text}T00:00:00") };
            let whole = if example.contains(' ') { whole.replace('T', " ") } else { whole };
            let short = whole.strip_suffix(":00").filter(|_| example.matches(':').count() == 1);
            Ok(short.unwrap_or(&whole).to_owned())
        }
        (_, Holds::Date) => {
            Err("is a date or a time in the sheet, and the task was shown with none".to_owned())
        }
        (Kind::Digits(example), _)
            if example.starts_with('0') && is_digits(text) && text.len() < example.len() =>
        {
            Err(format!("may have lost its leading zeros, as the task was shown with {example}"))
        }
        (Kind::Digits(example), _) if text.strip_suffix(".0").is_some_and(is_digits) => {
            Err(format!("has a decimal point, and the task was shown with {example}"))
        }
        _ => Ok(text.to_owned()),
    }
}

/// One decimal mark must fit the whole column.
fn numbers(
    column: &Column,
    slots: &mut [Slot],
    typed: char,
    format: &ListFormat,
    delimiter: Option<u8>,
    notes: &mut Notes,
) {
    let texts = || slots.iter().filter(|slot| *slot.holds == Holds::Text);
    let fitting = |mark| texts().filter(|slot| plain_number(slot.text(), mark).is_some()).count();
    let differs = |slot: &&Slot| plain_number(slot.text(), '.') != plain_number(slot.text(), ',');
    // Only where a comma could be the decimal mark does a point group thousands.
    let may_use_commas =
        typed == ',' || delimiter == Some(b';') || texts().any(|slot| slot.text().contains(','));
    let mark = match (format.decimal_mark, fitting('.').cmp(&fitting(',')), texts().find(differs)) {
        (Some(mark), ..) => mark,
        (_, std::cmp::Ordering::Less, _) => ',',
        (_, std::cmp::Ordering::Equal, Some(slot)) if may_use_commas => {
            let why = "does not show whether the list's decimal mark is . or , so give --decimal-mark";
            column.object(notes, slot.row, slot.text(), why);
            slots.iter_mut().for_each(|slot| *slot.value = None);
            return;
        }
        _ => '.',
    };
    let mut currencies = BTreeSet::new();
    for slot in slots {
        currencies.extend(slot.text().chars().filter(|c| CURRENCIES.contains(c)));
        let plain = match slot.holds {
            Holds::Number(exact) if shortest(exact) != shortest(slot.text()) => Some(exact.clone()),
            Holds::Number(_) => Some(slot.text().to_owned()),
            Holds::Text if currencies.len() < 2 => plain_number(slot.text(), mark),
            _ => None,
        };
        let plain =
            plain.and_then(|plain| if plain.contains(['e', 'E']) { shortest(&plain) } else { Some(plain) });
        let why = match currencies.len() {
            0 | 1 => format!("is not a number such as 1234{mark}50"),
            _ => "is in a column of several currencies".to_owned(),
        };
        slot.settle(column, notes, plain.map(|plain| plain.replace('.', &typed.to_string())).ok_or(why));
    }
}

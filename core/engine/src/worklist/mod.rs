//! A list of rows for one program. [`read`] makes parameters of a file's cells, [`plan`] gives each row its
//! request id and says what is left to do, and [`Queue`] hands the rows out. Each is then an ordinary run.

mod columns;
mod dates;
mod plan;
mod queue;
#[cfg(test)]
mod tests;
mod values;

pub use plan::{Listed, Place, Planned, Status, Task, plan, vanished};
pub use queue::Queue;
pub use values::Kind;

use crate::inputs::Inputs;
use crate::text::{count, quoted};
use columns::Table;
use oaf_model::workflow::{ParamKind, Workflow};
use oaf_model::{Params, canon};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

pub const MOST_ROWS: usize = 100_000;
const PROBLEMS_SHOWN: usize = 20;

/// How to read a list, where the file itself does not say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListFormat {
    /// Pairs of a column and the parameter that it fills. Others are matched by name.
    pub map: Vec<(String, String)>,
    /// The columns that name a row. With none, its values do.
    pub key: Vec<String>,
    /// Enter each of several identical rows, rather than the first alone.
    pub allow_identical: bool,
    /// Each such as `DD/MM/YYYY`, or `COLUMN=DD/MM/YYYY`.
    pub date_formats: Vec<String>,
    pub decimal_mark: Option<char>,
    /// Columns whose cells are entered exactly as they stand.
    pub as_written: Vec<String>,
    /// How many rows at the end are no entries.
    pub footer_rows: Option<usize>,
    /// Whether the rows that a sheet hides are entered. Unset, a sheet that hides any is refused.
    pub hidden_rows: Option<bool>,
    pub sheet: Option<String>,
    pub delimiter: Option<char>,
    pub encoding: Option<String>,
}

/// A file's cells, before anything is known of their meaning.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    /// In a workbook.
    pub name: String,
    pub lines: Vec<Line>,
    /// Of a CSV file.
    pub delimiter: Option<u8>,
    /// Every value was read from a list before, or comes from a program.
    pub is_final: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// As an editor or a spreadsheet shows it.
    pub number: usize,
    pub cells: Vec<Cell>,
    pub is_hidden: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// As a person sees it. A date is in ISO form.
    pub text: String,
    pub holds: Holds,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Holds {
    #[default]
    Text,
    Number(String),
    Date,
    /// Why it has no value that could be entered.
    Nothing(&'static str),
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), holds: Holds::Text }
    }
}

impl Sheet {
    /// The names make line 0, and the records count from 1.
    pub fn of_records(records: Vec<BTreeMap<String, Cell>>) -> Result<Self, String> {
        let names: BTreeSet<String> = records.iter().flat_map(|record| record.keys().cloned()).collect();
        if names.len().saturating_mul(records.len()) > 100 * MOST_ROWS {
            return Err(format!("the list has over {} cells; split it", 100 * MOST_ROWS));
        }
        let missing =
            Cell { text: String::new(), holds: Holds::Nothing("is missing; write \"\" for no value") };
        let cells = |mut record: BTreeMap<String, Cell>| {
            names.iter().map(|name| record.remove(name).unwrap_or_else(|| missing.clone())).collect()
        };
        let all =
            std::iter::once(names.iter().map(Cell::text).collect()).chain(records.into_iter().map(cells));
        let lines = all.enumerate().map(|(number, cells)| Line { number, cells, is_hidden: false });
        Ok(Self { lines: lines.collect(), ..Self::default() })
    }

    pub fn of_params(rows: &[Params]) -> Result<Self, String> {
        let cells = |row: &Params| row.iter().map(|(name, text)| (name.clone(), Cell::text(text))).collect();
        Ok(Self { is_final: true, ..Self::of_records(rows.iter().map(cells).collect())? })
    }
}

/// What a list is read for.
pub struct Purpose<'a> {
    /// The program as its callers see it.
    pub whole: &'a Workflow,
    /// The programs that it is made of, if any. Only those can say which values they take.
    pub parts: &'a [Workflow],
    /// The same for every row.
    pub constants: &'a Params,
    /// A parameter with no column may keep its recorded value.
    pub has_defaults: bool,
    /// Sets this list's requests apart from those of any other with the same rows.
    pub batch: Option<&'a str>,
}

#[derive(Clone, Debug, Default)]
pub struct List {
    pub entries: Vec<Entry>,
    /// Pairs of a column and its parameter.
    pub columns: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// A hash of its name.
    pub batch: String,
    /// A hash of that and of the parameters' names.
    pub scope: String,
    /// Each row adds to its record, and so cannot undo another.
    pub adds: bool,
    /// A hash of the way in which its rows are named.
    pub keying: String,
    /// What the key columns are called among an entry's cells.
    pub key: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub number: usize,
    /// Its own values, and its key columns.
    pub cells: Params,
    /// Every parameter.
    pub params: Params,
    /// The request id that its key or its values give it.
    pub name: String,
    /// A hash of every parameter, however it is spelt.
    pub content: String,
    /// A hash of the values that choose its record, or empty.
    pub record: String,
    /// The number of an earlier row with the same name.
    pub twin: Option<usize>,
}

/// Checks every row. The error names each problem with its row and its fix.
pub fn read(sheets: Vec<Sheet>, purpose: &Purpose, format: &ListFormat) -> Result<List, String> {
    let mut notes = Notes::default();
    let sheet = columns::choose(sheets, purpose, format, &mut notes)?;
    let (is_final, delimiter) = (sheet.is_final, sheet.delimiter);
    let table = Table::find(sheet, purpose, format, &mut notes)?;
    let specs = &purpose.whole.param_specs;
    let kinds: BTreeMap<_, _> = specs.keys().map(|name| (name, Kind::of(purpose, name))).collect();
    let mut rows = vec![Params::new(); table.lines.len()];
    let mut unread = BTreeSet::new();
    for (param, at) in &table.params {
        let column = table.column(*at, is_final, format);
        let read =
            values::read(&column, kinds.get(param).unwrap_or(&Kind::Text), format, delimiter, &mut notes);
        for (index, (row, value)) in rows.iter_mut().zip(read).enumerate() {
            match value {
                Some(value) => drop(row.insert(param.clone(), value)),
                None => drop(unread.insert(index)),
            }
        }
    }

    // Neither the program nor the app is part of a name: a row keeps it through a repair or a new address,
    // and the ledger objects if the row was entered by another program or elsewhere.
    let keys: BTreeMap<_, _> = table.key.iter().map(|at| (table.key_name(*at), *at)).collect();
    let optional = purpose.whole.optional_params();
    let batch = hash(&json!(purpose.batch));
    let scope =
        hash(&json!([batch, specs.keys().filter(|name| !optional.contains(name)).collect::<Vec<_>>()]));
    let named_by: Vec<_> =
        if keys.is_empty() { table.params.keys().collect() } else { keys.keys().collect() };
    let keying = hash(&json!([scope, keys.is_empty(), named_by]));
    let plain = |params: &Params| -> Params {
        let one = |name: &String, value: &str| kinds.get(name).unwrap_or(&Kind::Text).plain(value);
        let filled = params.iter().filter(|(_, value)| !value.is_empty());
        filled.map(|(name, value)| (name.clone(), one(name, value))).collect()
    };
    let (mut entries, mut seen) = (Vec::new(), BTreeMap::<String, (usize, String, usize)>::new());
    for (index, (mut cells, line)) in rows.into_iter().zip(&table.lines).enumerate() {
        if unread.contains(&index) {
            continue;
        }
        let (number, own) = (line.number, plain(&cells));
        let mut params = if purpose.has_defaults { purpose.whole.params.clone() } else { Params::new() };
        params.retain(|name, _| specs.contains_key(name));
        params.extend(purpose.constants.clone().into_iter().chain(cells.clone()));
        // A secret is not the list's affair.
        let checked = || Inputs::for_program(purpose.whole, params.clone(), &|_| Some("-".to_owned())).err();
        purpose
            .parts
            .is_empty()
            .then(checked)
            .flatten()
            .into_iter()
            .flatten()
            .for_each(|why| notes.problem(number, why));
        let mut key = Vec::new();
        for (name, at) in &keys {
            let written = cells.entry(name.clone()).or_insert_with(|| values::tidied(&line.cell(*at).text));
            key.push(values::plain_key(own.get(name).unwrap_or(written)));
            if written.is_empty() || values::is_mangled(written) {
                notes.problem(number, format!("its key {} is {}", table.name(*at), quoted(written)));
            }
        }
        let all = plain(&params);
        let content = hash(&json!([scope, all]));
        let identity = hash(&if keys.is_empty() { json!([keying, own]) } else { json!([keying, key]) });
        let (first, first_content, times) =
            seen.entry(identity.clone()).or_insert((number, content.clone(), 0));
        *times += 1;
        if *first_content != content {
            notes.problem(
                number,
                format!("it has the key of row {first} but other values; a key must name one row"),
            );
        }
        let is_apart = format.allow_identical && keys.is_empty();
        let name = match *times {
            nth @ 2.. if is_apart => format!("row-{identity}-{nth}"),
            _ => format!("row-{identity}"),
        };
        if *times > 1 {
            notes.warnings.push(match (is_apart, keys.is_empty()) {
                (true, _) => format!("row {number} is identical to row {first}, and both are entered"),
                (_, true) => format!(
                    "row {number} is identical to row {first}, so it is not entered; if it is another entry, \
                     give --allow-identical, or name a column that tells them apart with --key"
                ),
                _ => format!("row {number} is identical to row {first}, key and all, so it is not entered"),
            });
        }
        let twin = (*times > 1 && !is_apart).then_some(*first);
        let chooses = |name: &String| specs.get(name).is_some_and(|spec| spec.kind == ParamKind::EntityRef);
        let chosen: Vec<_> = all.iter().filter(|(name, _)| chooses(name)).map(|(_, value)| value).collect();
        let record = if chosen.is_empty() { String::new() } else { hash(&json!(chosen)) };
        entries.push(Entry { number, cells, params, name, content, record, twin });
    }
    let columns = table.params.iter().map(|(param, at)| (table.name(*at), param.clone())).collect();
    let mut effects = purpose.whole.steps.iter().flat_map(|step| &step.effects);
    let adds = effects.any(|effect| effect.count_new_only);
    let (warnings, key) = (notes.unless_problems()?, keys.into_keys().collect());
    Ok(List { entries, columns, warnings, batch, scope, keying, key, adds })
}

fn hash(value: &serde_json::Value) -> String {
    format!("{:.24}", canon::sha256(canon::utf8(value)))
}

#[derive(Default)]
struct Notes {
    problems: Vec<(usize, String)>,
    warnings: Vec<String>,
}

impl Notes {
    fn problem(&mut self, row: usize, why: impl Into<String>) {
        self.problems.push((row, why.into()));
    }

    fn unless_problems(mut self) -> Result<Vec<String>, String> {
        if self.problems.is_empty() {
            let more = self.warnings.split_off(self.warnings.len().min(PROBLEMS_SHOWN)).len();
            self.warnings.extend((more > 0).then(|| format!("and {more} more like these")));
            return Ok(self.warnings);
        }
        self.problems.sort_by_key(|(row, _)| *row);
        let shown =
            self.problems.iter().take(PROBLEMS_SHOWN).map(|(row, why)| format!("\n  row {row}: {why}"));
        let more = if self.problems.len() > PROBLEMS_SHOWN { "\n  and so on" } else { "" };
        Err(format!("it has {}:{}{more}", count(self.problems.len(), "problem"), shown.collect::<String>()))
    }
}

/// "row 3", "rows 3, 5", or the first few and how many more.
fn rows_named(numbers: &[usize]) -> String {
    let first: Vec<_> = numbers.iter().take(10).map(usize::to_string).collect();
    let more = numbers.len() - first.len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("{} {}{more}", if numbers.len() == 1 { "row" } else { "rows" }, first.join(", "))
}

//! Finding the table in a sheet: its header, the column of each parameter, and the lines that are entries.

use super::values::Column;
use super::{Cell, Holds, Line, ListFormat, MOST_ROWS, Notes, Purpose, Sheet, rows_named};
use crate::inputs::secret_variable;
use crate::text::{quoted, tidy};
use std::collections::BTreeMap;
use unicode_normalization::UnicodeNormalization;

const LINES_TO_FIND_A_HEADER_IN: usize = 50;
const TOTALS: [&str; 6] = ["total", "totals", "subtotal", "grandtotal", "sum", "summe"];
static EMPTY: Cell = Cell { text: String::new(), holds: Holds::Text };

pub(super) struct Table {
    header: Line,
    pub lines: Vec<Line>,
    /// The column of each parameter that has one.
    pub params: BTreeMap<String, usize>,
    pub key: Vec<usize>,
}

/// `Member No.`, `MEMBER_NO` and `memberNo` are one name.
pub(super) fn bare(name: &str) -> String {
    let letters: String = name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if letters.is_empty() { tidy(name) } else { letters }
}

impl Line {
    pub(super) fn cell(&self, at: usize) -> &Cell {
        self.cells.get(at).unwrap_or(&EMPTY)
    }

    fn filled(&self) -> impl DoubleEndedIterator<Item = (usize, &str)> {
        self.cells.iter().map(|cell| cell.text.trim()).enumerate().filter(|(_, text)| !text.is_empty())
    }

    fn named(&self, name: &str) -> Vec<usize> {
        let wanted = bare(name);
        self.filled().filter(|(_, text)| bare(text) == wanted).map(|(at, _)| at).collect()
    }

    fn names(&self) -> String {
        self.filled().take(30).map(|(_, text)| quoted(text)).collect::<Vec<_>>().join(", ")
    }

    fn only(&self, name: &str) -> Result<Option<usize>, String> {
        match self.named(name).as_slice() {
            [] => Ok(None),
            [at] => Ok(Some(*at)),
            _ => Err(format!("several columns are named {}; rename all but one", quoted(name))),
        }
    }

    fn needed(&self, name: &str, flag: &str) -> Result<usize, String> {
        let lacking =
            || format!("{flag} names the column {}, and it has only {}", quoted(name), self.names());
        self.only(name)?.ok_or_else(lacking)
    }
}

/// What the app calls the fields that take a parameter.
fn labels<'a>(purpose: &'a Purpose, param: &'a str) -> impl Iterator<Item = &'a str> {
    let steps = purpose.whole.steps.iter().filter(move |step| step.param.as_deref() == Some(param));
    steps.filter_map(|step| step.field_label.as_deref())
}

/// Counts the cells of a line that name a wanted column.
fn fit(purpose: &Purpose, format: &ListFormat) -> impl Fn(&Line) -> usize + use<> {
    let params = purpose.whole.param_specs.keys().map(String::as_str);
    let of_app = params.clone().flat_map(|param| labels(purpose, param));
    let given = format.map.iter().map(|(column, _)| column).chain(&format.key).map(String::as_str);
    let wanted: Vec<_> = params.chain(of_app).chain(given).map(bare).collect();
    move |line| line.filled().filter(|(_, text)| wanted.contains(&bare(text))).count()
}

/// The one sheet whose columns fit far better than any other's.
pub(super) fn choose(
    mut sheets: Vec<Sheet>,
    purpose: &Purpose,
    format: &ListFormat,
    notes: &mut Notes,
) -> Result<Sheet, String> {
    let fit = fit(purpose, format);
    let best =
        |sheet: &Sheet| sheet.lines.iter().take(LINES_TO_FIND_A_HEADER_IN).map(&fit).max().unwrap_or(0);
    sheets.sort_by_cached_key(best);
    let chosen = sheets.pop().ok_or("it has no rows")?;
    let others = sheets.iter().map(|sheet| quoted(&sheet.name)).collect::<Vec<_>>().join(", ");
    match sheets.last() {
        Some(next) if best(next) * 2 >= best(&chosen) => {
            return Err(format!(
                "it has the sheets {others} and {}; name one with --sheet",
                quoted(&chosen.name)
            ));
        }
        Some(_) => {
            notes.warnings.push(format!("only the sheet {} is read, and not {others}", quoted(&chosen.name)))
        }
        None => {}
    }
    Ok(chosen)
}

impl Table {
    pub fn find(
        sheet: Sheet,
        purpose: &Purpose,
        format: &ListFormat,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let mut lines = sheet.lines;
        let is_records = lines.first().is_some_and(|line| line.number == 0);
        lines.retain(|line| is_records || line.filled().next().is_some());
        let fit = fit(purpose, format);
        let first = lines.iter().take(if is_records { 1 } else { LINES_TO_FIND_A_HEADER_IN }).enumerate();
        let best = first.min_by_key(|(_, line)| std::cmp::Reverse(fit(line)));
        let at = best.map(|(at, _)| at).filter(|_| lines.len() > 1).ok_or("it has no rows")?;
        let above: Vec<_> = lines.drain(..at).map(|line| line.number).collect();
        if !above.is_empty() {
            notes
                .warnings
                .push(format!("what is above the column names is not read: {}", rows_named(&above)));
        }
        let header = lines.remove(0);
        if ["row", "result", "request_id", "run_folder"].iter().all(|name| !header.named(name).is_empty()) {
            return Err(
                "it is a results file; run the list itself again, which enters only what is left".into()
            );
        }
        let key = format.key.iter().map(|name| header.needed(name, "--key")).collect::<Result<_, _>>()?;
        let mut table = Self { header, lines, params: BTreeMap::new(), key };
        table.match_columns(purpose, format, notes)?;
        table.keep_entries(sheet.delimiter.is_some(), is_records, format, notes)?;
        Ok(table)
    }

    fn match_columns(
        &mut self,
        purpose: &Purpose,
        format: &ListFormat,
        notes: &mut Notes,
    ) -> Result<(), String> {
        let (whole, header) = (purpose.whole, &self.header);
        let is_secret = |name: &&String| {
            !header.named(name).is_empty() || format.map.iter().any(|(_, param)| param == *name)
        };
        if let Some(name) = whole.secret_params.iter().find(is_secret) {
            return Err(format!(
                "{name} is a secret, so it comes from {} and not from a column",
                secret_variable(name)
            ));
        }
        let known = whole.param_specs.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let mut named = format.map.iter().map(|(_, param)| param).chain(purpose.constants.keys());
        if let Some(param) = named.find(|param| !whole.param_specs.contains_key(*param)) {
            return Err(format!("unknown parameter {}: this program takes {known}", quoted(param)));
        }
        for (column, param) in &format.map {
            if self.params.insert(param.clone(), header.needed(column, "--map")?).is_some() {
                return Err(format!("--map gives {param} two columns"));
            }
        }
        let dated =
            format.date_formats.iter().filter_map(|given| given.rsplit_once('=')).map(|(name, _)| name);
        let as_written = format.as_written.iter().map(|name| (name.as_str(), "--as-written"));
        for (name, flag) in as_written.chain(dated.map(|name| (name, "--date-format"))) {
            header.needed(name, flag)?;
        }
        // Every name has its turn before any label.
        let by_name = whole.param_specs.keys().map(|param| (param, param.as_str()));
        let open = whole.param_specs.keys().filter(|param| !purpose.constants.contains_key(*param));
        let by_label = open.clone().flat_map(|param| labels(purpose, param).map(move |label| (param, label)));
        for (param, name) in by_name.chain(by_label) {
            if !self.params.contains_key(param)
                && let Some(at) =
                    header.only(name)?.filter(|at| self.params.values().all(|taken| taken != at))
            {
                self.params.insert(param.clone(), at);
            }
        }
        if let Some(param) = purpose.constants.keys().find(|param| self.params.contains_key(*param)) {
            return Err(format!("{param} is both a column and a --param; leave one out"));
        }
        let is_used = |at: &usize| self.params.values().chain(&self.key).any(|used| used == at);
        let unused: Vec<_> =
            header.filled().filter(|(at, _)| !is_used(at)).map(|(_, name)| quoted(name)).collect();
        let lacking: Vec<_> =
            open.filter(|param| !self.params.contains_key(*param)).map(String::as_str).collect();
        // A column that is left over may be the missing one, misspelt.
        let optional = whole.optional_params();
        let has_defaults =
            purpose.has_defaults || lacking.iter().all(|name| optional.iter().any(|it| it == name));
        let may_lack = has_defaults && (unused.is_empty() || !format.map.is_empty());
        match lacking.first() {
            Some(first) if !may_lack || self.params.is_empty() => {
                return Err(format!(
                    "no column holds {}; it has {}. Name one with --map COLUMN={first}, or give every row the same \
                     value with --param {first}=VALUE",
                    lacking.join(" or "),
                    header.names()
                ));
            }
            Some(_) if !purpose.has_defaults => {}
            Some(_) => notes.warnings.push(format!(
                "no column holds {}: `replay` enters the recorded value, and `run` needs --param",
                lacking.join(" or ")
            )),
            None if self.params.is_empty() => return Err("the program takes no parameter from it".into()),
            None => {}
        }
        if !unused.is_empty() {
            notes
                .warnings
                .push(format!("these columns are not used: {}", unused[..unused.len().min(30)].join(", ")));
        }
        Ok(())
    }

    fn keep_entries(
        &mut self,
        is_csv: bool,
        is_records: bool,
        format: &ListFormat,
        notes: &mut Notes,
    ) -> Result<(), String> {
        let (header, used): (_, Vec<_>) = (&self.header, self.params.values().copied().collect());
        self.lines.truncate(self.lines.len().saturating_sub(format.footer_rows.unwrap_or(0)));
        // A printed report repeats its header on each page.
        let names: Vec<_> = header.filled().collect();
        let is_header = |line: &Line| line.filled().eq(names.iter().copied());
        self.lines.retain(|line| is_records || used.len() < 2 || !is_header(line));
        let hidden: Vec<_> =
            self.lines.iter().filter(|line| line.is_hidden).map(|line| line.number).collect();
        match format.hidden_rows {
            None if !hidden.is_empty() => {
                return Err(format!(
                    "the sheet hides {}; say what to do with --hidden-rows enter or --hidden-rows skip",
                    rows_named(&hidden)
                ));
            }
            enter => self.lines.retain(|line| !line.is_hidden || enter == Some(true)),
        }
        let last = self.lines.last().ok_or("it has no rows")?.number;
        if self.lines.len() > MOST_ROWS {
            return Err(format!("it has over {MOST_ROWS} rows; split it"));
        }
        let width = header.filled().next_back().map_or(0, |(at, _)| at + 1);
        let some_fit = self.lines.iter().any(|line| line.cells.len() == header.cells.len());
        self.lines.retain(|line| {
            let entered = used.iter().filter(|at| !line.cell(**at).text.trim().is_empty()).count();
            let is_a_total = line.filled().next().is_some_and(|(_, text)| TOTALS.contains(&bare(text).as_str()));
            let is_a_remark = line.number == last && line.filled().count() == 1 && header.filled().count() > 2;
            let is_units = line.filled().all(|(_, text)| text.starts_with(['(', '[']) && text.ends_with([')', ']']));
            let is_shifted = is_csv && some_fit && line.cells.len() > header.cells.len();
            let may_be_no_entry = !is_records && format.footer_rows.is_none();
            let why = match () {
                () if is_shifted || line.filled().any(|(at, _)| at >= width) => {
                    "it has more cells than there are column names; name the column, or quote a value that holds the separator"
                }
                () if may_be_no_entry && (is_a_remark || is_a_total && (line.number == last || entered < used.len())) => {
                    "it may be a total or a footer; remove it or give --footer-rows 1, or --footer-rows 0 if it is an entry"
                }
                () if entered == 0 => "it has none of the values that the program takes; fill it in or remove it",
                () if may_be_no_entry && is_units && used.len() > 1 => "it looks like a row of units; remove it",
                () => return true,
            };
            notes.problem(line.number, why);
            false
        });
        Ok(())
    }

    pub fn name(&self, at: usize) -> String {
        tidy(&self.header.cell(at).text)
    }

    /// The parameter that a key column fills, so that the key outlasts a new heading.
    pub fn key_name(&self, at: usize) -> String {
        let param = self.params.iter().find(|(_, own)| **own == at);
        param.map_or_else(|| bare(&self.name(at)), |(param, _)| param.clone())
    }

    pub fn column(&self, at: usize, is_final: bool, format: &ListFormat) -> Column<'_> {
        let name = self.name(at);
        Column {
            as_written: is_final || format.as_written.iter().any(|given| bare(given) == bare(&name)),
            cells: self.lines.iter().map(|line| (line.number, line.cell(at))).collect(),
            name,
        }
    }
}

//! Records from a file that the app exports: CSV, JSON, XML or xlsx.
//!
//! Text stays text unless `export.columns` says otherwise. Where a file could be read in two ways, the
//! read fails and names the key that settles it. Errors give row numbers and never a cell's value.

mod delimited;
mod grid;
pub(crate) mod list;
mod room;
mod typed;
mod workbook;
mod xml;

use crate::folder::{self, Found};
use crate::json::{self, Lists};
use crate::{Result, config, invalid, sparse, unreadable};
use encoding_rs::Encoding;
use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::source::SourceConfig;
use serde_json::Value;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const LARGEST_FILE: u64 = 256 << 20;
/// A file of lines does not show where it ends, so it counts as written once it has been still this long.
const STILL_S: f64 = 0.5;
/// The same when its last line is open, which is how a file looks between two writes.
const STILL_MID_LINE_S: f64 = 2.0;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Delimited,
    Json,
    JsonLines,
    Xml,
    Workbook,
}

impl Format {
    fn named(name: &str) -> Result<Self> {
        match name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "txt" => Ok(Self::Delimited),
            "json" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "xml" => Ok(Self::Xml),
            "xlsx" | "xlsm" => Ok(Self::Workbook),
            _ => Err(invalid(
                "the export's format is not known; set `export.format` to csv, json, jsonl, xml or xlsx",
            )),
        }
    }
}

pub(crate) struct Export {
    config: SourceConfig,
    root: PathBuf,
    encoding: Option<&'static Encoding>,
}

impl Export {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let (root, options) = (folder::root(config)?, &config.export);
        match (&config.file_pattern, root.is_dir()) {
            (Some(pattern), true) => folder::check_pattern(pattern)?,
            (None, false) => {}
            _ => {
                return Err(invalid("`root` must be the exported file, or its folder with a `file_pattern`"));
            }
        }
        options.format.as_deref().map(Format::named).transpose()?;
        if options.delimiter.is_some_and(|mark| !mark.is_ascii() || "\"\r\n".contains(mark)) {
            return Err(invalid("`export.delimiter` must be one ASCII character, such as ; or a tab"));
        }
        if options.decimal_mark.is_some_and(|mark| !".,".contains(mark)) {
            return Err(invalid("`export.decimal_mark` must be . or ,"));
        }
        let encoding = options.encoding.as_ref().map(|label| {
            Encoding::for_label(label.as_bytes())
                .ok_or_else(|| invalid("`export.encoding` must name an encoding, such as windows-1252"))
        });
        Ok(Self { encoding: encoding.transpose()?, config: config.clone(), root })
    }

    fn newest(&self, deadline: Instant) -> Result<Found> {
        let mut files = match &self.config.file_pattern {
            Some(pattern) => folder::list(&self.root, pattern, deadline)?,
            None => Vec::from_iter(Found::at(&self.root, &self.root)?),
        };
        // Spreadsheet programs keep lock files beside an open file, and macOS keeps `._` files.
        files.retain(|file| self.config.file_pattern.is_none() || !file.name().starts_with(['.', '~']));
        let newest = files.into_iter().max_by_key(|file| file.modified);
        let newest = newest.ok_or_else(|| unreadable("there is no export yet"))?;
        if self.config.file_mtime_window_s.is_some_and(|window| newest.age_s().abs() > window) {
            return Err(unreadable("the newest export is older than `file_mtime_window_s`"));
        }
        Ok(newest)
    }

    /// The newest export, once nothing is writing to it.
    fn settled(&self) -> Result<(Format, Vec<u8>)> {
        let deadline = Instant::now() + config::timeout(&self.config);
        let (mut file, mut since) = (self.newest(deadline)?, Instant::now());
        loop {
            let format = Format::named(self.config.export.format.as_deref().unwrap_or(&file.name()))?;
            let bytes = file.whole(LARGEST_FILE)?;
            let needed_s = match (format, bytes.as_slice()) {
                (Format::Json | Format::Xml | Format::Workbook, _) => 0.0,
                (_, [.., b'\n' | b'\r'] | [.., b'\n', 0]) => STILL_S,
                _ => STILL_MID_LINE_S,
            };
            loop {
                // The file's own time may come from another machine's clock, which can be ahead.
                let is_still = file.age_s().max(since.elapsed().as_secs_f64()) >= needed_s;
                if Instant::now() + PAUSE > deadline {
                    return Err(half_written());
                }
                let now = self.newest(deadline)?;
                if now != file {
                    (file, since) = (now, Instant::now());
                    break;
                }
                if is_still {
                    return Ok((format, bytes));
                }
                std::thread::sleep(PAUSE);
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn text(&self, bytes: &[u8], declared: Option<&'static Encoding>) -> Result<String> {
        match self.encoding.or(declared).unwrap_or(encoding_rs::UTF_8).decode(bytes) {
            (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
            (_, _, false) => {
                Err(unreadable("the export holds NUL characters; if it is UTF-16, set `export.encoding`"))
            }
            (_, encoding, _) => Err(unreadable(format!(
                "the export is not {} text; set `export.encoding`, for instance to windows-1252",
                encoding.name()
            ))),
        }
    }
}

impl RecordSource for Export {
    fn substrate(&self) -> &str {
        "export"
    }

    fn identity(&self) -> String {
        folder::identity(&self.root)
    }

    fn read(&mut self, queries: &[Query], everything: bool, _: &Params) -> Result<Reading> {
        let (format, bytes) = self.settled()?;
        let (options, key) = (&self.config.export, &self.config.records_key);
        let one_list =
            |table| crate::no_tables(queries).map(|()| crate::one_list(table, queries, everything));
        let mut reading = match format {
            Format::Delimited => {
                one_list(grid::table(delimited::rows(&self.text(&bytes, None)?, options)?, options)?)
            }
            Format::Workbook => one_list(grid::table(workbook::rows(&bytes, options)?, options)?),
            Format::Xml => {
                let text = self.text(&bytes, xml::declared_encoding(&bytes))?;
                let path = key.as_ref().and_then(Option::as_deref);
                one_list(sparse::table("", xml::records(&text, path)?)?)
            }
            Format::Json => {
                let body = json::parse(self.text(&bytes, None)?.as_bytes()).ok_or_else(half_written)?;
                Lists::find(&body, key)?.into_reading(queries, everything)
            }
            Format::JsonLines => {
                let text = self.text(&bytes, None)?;
                let lines = text.lines().filter(|line| !line.trim().is_empty());
                let records: Option<Vec<Value>> = lines.map(|line| json::parse(line.as_bytes())).collect();
                let records = records.filter(|records| !records.is_empty()).ok_or_else(half_written)?;
                one_list(sparse::table("", json::records(&records.into())?)?)
            }
        }?;
        // Of a JSON file's several lists, the declared columns are for those that have them.
        let is_only = reading.everything.len() == 1;
        let declared = reading.everything.iter_mut().filter(|table| is_only || typed::fits(table, options));
        for table in reading.answers.iter_mut().chain(declared) {
            typed::apply(table, options)?;
        }
        Ok(reading)
    }
}

fn half_written() -> SourceError {
    unreadable("the export is still being written, or is empty or malformed")
}

//! A store kept as plain text: a file with a block for each record, or a folder with a file for each.

use crate::folder::{self, Found};
use crate::{Result, config, json, unreadable};
use oaf_engine::ports::{Query, Reading, RecordSource};
use oaf_model::Params;
use oaf_model::records::{Record, Table};
use oaf_model::source::SourceConfig;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::path::PathBuf;
use std::time::{Duration, Instant};

const LARGEST_FILE: u64 = 64 << 20;
/// Text does not show where it ends, so a file that was just written must stay as it is for this long.
const STILL: Duration = Duration::from_millis(100);
const KEY: &str = "_key";
const BODY: &str = "text";

pub(crate) struct Text {
    root: PathBuf,
    pattern: String,
    timeout: Duration,
}

impl Text {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let pattern = config.file_pattern.clone().unwrap_or_else(|| "**/*".to_owned());
        folder::check_pattern(&pattern)?;
        Ok(Self { root: folder::root(config)?, pattern, timeout: config::timeout(config) })
    }

    fn list(&self, deadline: Instant) -> Result<Vec<Found>> {
        if !self.root.is_dir() {
            let file = Found::at(&self.root, &self.root)?;
            return Ok(vec![file.ok_or_else(|| unreadable("`root` is neither a file nor a folder"))?]);
        }
        let mut files = folder::list(&self.root, &self.pattern, deadline)?;
        files.retain(|file| !is_scratch(&file.relative));
        Ok(files)
    }

    /// `None` if a writer came between.
    fn try_read(&self, deadline: Instant) -> Result<Option<Table>> {
        let (files, is_a_folder) = (self.list(deadline)?, self.root.is_dir());
        let mut records = Vec::new();
        for file in &files {
            folder::in_time(deadline)?;
            let bytes = file.whole(LARGEST_FILE)?;
            match (is_a_folder, decode(&bytes)) {
                (true, Some(text)) => records.extend(named(file, of_file(&text))),
                (true, None) => {
                    let digest = hex::encode(Sha256::digest(&bytes));
                    records.extend(named(file, vec![Record::from([("_sha256".into(), digest.into())])]));
                }
                (false, Some(text)) => records = blocks(&text),
                (false, None) => return Err(unreadable("the record source's file is not text")),
            }
        }
        if files.iter().any(|file| file.age_s() < STILL.as_secs_f64()) {
            std::thread::sleep(STILL);
        }
        let mut table = crate::sparse::table("", records)?;
        if is_a_folder && !table.rows.is_empty() {
            table.key = vec![KEY.to_owned()];
        }
        Ok((self.list(deadline)? == files).then_some(table))
    }
}

impl RecordSource for Text {
    fn substrate(&self) -> &str {
        "text"
    }

    fn identity(&self) -> String {
        folder::identity(&self.root)
    }

    fn read(&mut self, queries: &[Query], everything: bool, _: &Params) -> Result<Reading> {
        crate::no_tables(queries)?;
        let (deadline, mut failures) = (Instant::now() + self.timeout, 0);
        loop {
            match self.try_read(deadline) {
                Ok(Some(table)) => return Ok(crate::one_list(table, queries, everything)),
                Ok(None) if Instant::now() < deadline => {}
                Ok(None) => return Err(unreadable("the files kept changing while they were read")),
                // A file may be renamed between the listing and the read.
                Err(_) if failures < 2 => failures += 1,
                Err(why) => return Err(why),
            }
        }
    }
}

/// What editors, version control and half-done writes leave about.
fn is_scratch(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
        || ["~", ".tmp", ".swp", ".lock"].iter().any(|end| path.ends_with(end))
}

/// With LF line ends. `None` for a file that is not text.
fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = if is_malformed { encoding_rs::WINDOWS_1252.decode(bytes).0 } else { text };
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n"))
}

/// Adds where each record is, since the name of its file or folder may be its only id.
fn named(file: &Found, mut records: Vec<Record>) -> Vec<Record> {
    let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = file.relative.rsplit_once('/').map(|(folder, _)| folder);
    for (at, record) in records.iter_mut().enumerate() {
        let key = if at == 0 { file.relative.clone() } else { format!("{}#{at}", file.relative) };
        record.insert(KEY.to_owned(), key.into());
        record.insert("_name".to_owned(), stem.as_ref().into());
        record.extend(folder.map(|folder| ("_folder".to_owned(), folder.into())));
    }
    records
}

fn of_file(text: &str) -> Vec<Record> {
    match json::parse(text.as_bytes()) {
        Some(Value::Object(members)) => return vec![json::flatten(&members)],
        Some(Value::Array(items)) if !items.is_empty() && items.iter().all(Value::is_object) => {
            return items.iter().filter_map(Value::as_object).map(json::flatten).collect();
        }
        _ => {}
    }
    let front_matter = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    let (head, body) = match front_matter {
        Some((head, body)) => (head, body.strip_prefix('\n').unwrap_or(body)),
        None => text.split_once("\n\n").unwrap_or((text, "")),
    };
    let (mut record, body) = match headers(head, front_matter.is_some()) {
        Some(record) => (record, body),
        None => (Record::new(), text),
    };
    if !body.is_empty() || !record.contains_key(BODY) {
        let header = record.insert(BODY.to_owned(), body.into());
        record.extend(header.map(|header| (format!("{BODY}_"), header)));
    }
    vec![record]
}

/// The fields of `name: value` lines, if there is nothing else. A line that is set in goes on from the last.
fn headers(text: &str, is_yaml: bool) -> Option<Record> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in text.lines() {
        if line.starts_with([' ', '\t']) || (is_yaml && line.starts_with("- ")) {
            fields.last_mut()?.1.extend(["\n", line.trim()]);
            continue;
        }
        let (name, value) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
        let is_a_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
        is_a_name.then(|| fields.push((name, value.trim().to_owned())))?;
    }
    let count = fields.len();
    let field = |(name, value): (&str, String)| {
        (name.to_owned(), if is_yaml { unquoted(value) } else { value }.into())
    };
    let record: Record = fields.into_iter().map(field).collect();
    (count > 0 && record.len() == count).then_some(record)
}

fn unquoted(value: String) -> String {
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inner) => inner.replace("''", "'"),
        None => serde_json::from_str(&value).unwrap_or(value),
    }
}

/// A paragraph of header lines is one record. In any other, each line at the margin begins one.
fn blocks(text: &str) -> Vec<Record> {
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let mut records = Vec::new();
    for paragraph in lines.split(|line| line.is_empty()) {
        let are_fields = |record: &Record| {
            record.len() > 1 && record.keys().all(|name| !name.contains(|c: char| c.is_ascii_digit()))
        };
        if let Some(record) = headers(&paragraph.join("\n"), false).filter(are_fields) {
            records.push(record);
            continue;
        }
        for block in paragraph.chunk_by(|_, next| next.starts_with([' ', '\t'])) {
            let block = block.join("\n");
            records.push(match block.starts_with('{').then(|| json::parse(block.as_bytes())).flatten() {
                Some(Value::Object(members)) => json::flatten(&members),
                _ => Record::from([(BODY.to_owned(), block.into())]),
            });
        }
    }
    records
}

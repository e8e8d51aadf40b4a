//! Worklists and exports. The first byte of an input says which format the rest is.

use crate::PROGRAM;
use oaf_engine::ports::Query;
use oaf_engine::worklist::{self, ListFormat, Purpose};
use oaf_model::{Params, parse};
use serde_json::json;
use std::fs::File;
use std::io::{Cursor, Write};
use std::time::SystemTime;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub fn worklist(data: &[u8]) {
    let Some((name, bytes)) = file(data) else { return };
    let mut format = ListFormat::default();
    format.hidden_rows = Some(true);
    let Ok(sheets) = oaf_records::read_list(name, &bytes, &format) else { return };
    let constants = &Params::new();
    let purpose = Purpose { whole: &PROGRAM, parts: &[], constants, has_defaults: true, batch: None };
    drop(worklist::read(sheets, &purpose, &format));
}

pub fn export(data: &[u8]) {
    let Some((name, bytes)) = file(data) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join(name);
    let mut file = File::create(&path).expect("room for the input");
    // The source waits for a new file to be still.
    file.write_all(&bytes)
        .and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH))
        .expect("room for the input");
    let columns =
        if data.len().is_multiple_of(2) { json!({"amount": "number", "seen": "date"}) } else { json!({}) };
    let config = json!({"kind": "export", "root": path, "export": {"columns": columns}});
    let mut source = oaf_records::open(&parse::typed(config).expect("a config")).expect("the file exists");
    drop(source.read(&[Query::default()], true, &Params::new()));
}

fn file(data: &[u8]) -> Option<(&'static str, Vec<u8>)> {
    let (kind, bytes) = data.split_first()?;
    let name = match kind {
        b'w' => return Some(("a.xlsx", workbook(bytes)?)),
        b'z' => "a.xlsx",
        b'j' => "a.json",
        b'l' => "a.jsonl",
        b'x' => "a.xml",
        _ => "a.csv",
    };
    Some((name, bytes.to_vec()))
}

/// Packs names and contents that are set apart by NUL, so that a change reaches the XML and breaks no checksum.
fn workbook(parts: &[u8]) -> Option<Vec<u8>> {
    let (mut zip, mut parts) = (ZipWriter::new(Cursor::new(Vec::new())), parts.split(|byte| *byte == 0));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    while let Some((name, content)) = parts.next().zip(parts.next()) {
        zip.start_file(str::from_utf8(name).ok()?, stored).ok()?;
        zip.write_all(content).ok()?;
    }
    Some(zip.finish().ok()?.into_inner())
}

//! One record for each file in a folder: that it arrived, its hash, fields from inside it, or a mail's headers.

use crate::folder::{self, Found};
use crate::{Result, config, invalid, json, unreadable};
use mailparse::MailHeaderMap;
use oaf_engine::ports::{Query, Reading, RecordSource};
use oaf_model::records::{Record, Table};
use oaf_model::source::{SourceConfig, SourceKind};
use oaf_model::{Params, canon};
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::Read;
use std::path::PathBuf;
use std::time::Instant;

const PROBED_BYTES: u64 = 1 << 20;
const LARGEST_DOCUMENT: u64 = 64 << 20;

pub(crate) struct Files {
    config: SourceConfig,
    root: PathBuf,
    pattern: String,
    /// `file_content_probe`, or a document's `document_text_pattern`.
    regex: Option<Regex>,
}

impl Files {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let root = folder::root(config)?;
        if !root.is_dir() {
            return Err(invalid(format!("`root` must be a folder, and {} is not", root.display())));
        }
        let pattern = [&config.file_pattern, &config.glob, &config.mail_pattern].into_iter().flatten();
        let own = match config.kind {
            SourceKind::DocumentHash => config.glob.as_deref().unwrap_or("*"),
            SourceKind::Email => config.mail_pattern.as_deref().unwrap_or("*.eml"),
            _ => config.file_pattern.as_deref().unwrap_or("*"),
        };
        pattern.map(String::as_str).try_for_each(folder::check_pattern)?;
        if config.kind == SourceKind::Document {
            match (config.document_format.as_deref(), &config.document_text_pattern) {
                (None | Some("json"), None) if !config.document_field_paths.is_empty() => {}
                (Some("text"), Some(_)) if config.document_field_paths.is_empty() => {}
                _ => {
                    return Err(invalid(
                        "a document source needs `document_field_paths`, or `document_format: text` with a \
                         `document_text_pattern`",
                    ));
                }
            }
        }
        let regex = config.file_content_probe.as_ref().or(config.document_text_pattern.as_ref());
        let regex = regex.map(|regex| Regex::new(regex)).transpose();
        let regex =
            regex.map_err(|error| invalid(format!("correct the source's regular expression: {error}")))?;
        Ok(Self { config: config.clone(), root, pattern: own.to_owned(), regex })
    }

    fn list(&self, deadline: Instant) -> Result<Vec<Found>> {
        let is_maildir = ["new", "cur"].iter().any(|name| self.root.join(name).is_dir());
        if self.config.kind == SourceKind::Email && is_maildir {
            // Mail moves from `new` to `cur`, so in this order none slips between the two listings.
            let new = folder::list(&self.root, "new/*", deadline)?;
            return Ok(new.into_iter().chain(folder::list(&self.root, "cur/*", deadline)?).collect());
        }
        folder::list(&self.root, &self.pattern, deadline)
    }

    fn is_fresh(&self, file: &Found) -> bool {
        self.config.file_mtime_window_s.is_none_or(|window| file.age_s().abs() <= window)
    }

    fn probe(&self, text: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }

    fn arrival(&self, file: &Found) -> Result<Value> {
        let start = if self.regex.is_some() { file.start(PROBED_BYTES)? } else { Vec::new() };
        let size_ok = file.size >= self.config.file_min_size.unwrap_or(1);
        let (fresh, content_match) = (self.is_fresh(file), self.probe(&decode(&start)));
        Ok(json!({
            "id": format!("{}@{}@{:.3}", file.relative, file.size, file.modified_s()),
            "name": file.name(),
            "size": file.size,
            "mtime": file.modified.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string(),
            "size_ok": size_ok,
            "fresh": fresh,
            "content_match": content_match,
            "arrived": size_ok && fresh && content_match,
        }))
    }

    fn document(&self, file: &Found) -> Result<Value> {
        let text = decode(&file.whole(LARGEST_DOCUMENT)?);
        let fields: Option<Record> = match &self.regex {
            Some(regex) => regex.captures(&text).map(|found| {
                let field =
                    |name: &str| (name.to_owned(), json!(found.name(name).map_or("", |at| at.as_str())));
                regex.capture_names().flatten().map(field).collect()
            }),
            None => json::parse(text.as_bytes()).map(|document| {
                let paths = self.config.document_field_paths.iter();
                paths.map(|(name, path)| (name.clone(), json::first_at(&document, path).clone())).collect()
            }),
        };
        let mut record = json!({
            "id": file.relative,
            "name": file.name(),
            "size": file.size,
            "mtime": file.modified_s(),
            "fresh": self.is_fresh(file),
            "parseable": fields.is_some(),
        });
        fields.into_iter().flatten().for_each(|(name, value)| record[name] = value);
        Ok(record)
    }

    fn mail(&self, file: &Found) -> Result<Value> {
        let bytes = file.whole(LARGEST_DOCUMENT)?;
        let broken = || unreadable("a file in the mail folder is not a complete message");
        let mail =
            mailparse::parse_mail(&bytes).ok().filter(|mail| !mail.headers.is_empty()).ok_or_else(broken)?;
        let texts = mail.parts().filter(|part| part.ctype.mimetype.starts_with("text/")).map(|part| {
            // A part that names no character set is nearly always UTF-8, whatever the standard says.
            match part.ctype.params.contains_key("charset") {
                true => part.get_body(),
                false => part.get_body_raw().map(|bytes| decode(&bytes)),
            }
        });
        let body = texts.collect::<std::result::Result<Vec<_>, _>>().map_err(|_| broken())?.join("\n");
        let header = |name| mail.headers.get_first_value(name).unwrap_or_default().trim().to_owned();
        Ok(json!({
            // A mail reader adds flags to the name of a message that it has seen.
            "id": file.name().split(":2,").next(),
            "message_id": header("Message-ID"),
            "to": header("To"),
            "from": header("From"),
            "subject": header("Subject"),
            "body_sha256": canon::sha256(&body),
            "content_match": self.probe(&body),
            "fresh": self.is_fresh(file),
            "mtime": file.modified_s(),
        }))
    }
}

fn hash(file: &Found, deadline: Instant) -> Result<Value> {
    let (mut reader, mut digest, mut buffer) = (file.open()?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        folder::in_time(deadline)?;
        match reader.read(&mut buffer).map_err(folder::failure)? {
            0 => break,
            length => digest.update(&buffer[..length]),
        }
    }
    let sha256 = hex::encode(digest.finalize());
    Ok(json!({ "id": file.relative, "name": file.name(), "sha256": sha256, "size": file.size }))
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

impl RecordSource for Files {
    fn substrate(&self) -> &str {
        if self.config.kind == SourceKind::DocumentHash { "fs" } else { self.config.kind.as_str() }
    }

    fn identity(&self) -> String {
        folder::identity(&self.root)
    }

    fn read(&mut self, queries: &[Query], everything: bool, _: &Params) -> Result<Reading> {
        crate::no_tables(queries)?;
        let deadline = Instant::now() + config::timeout(&self.config);
        let mut records = Vec::new();
        for file in self.list(deadline)? {
            folder::in_time(deadline)?;
            let record = match self.config.kind {
                SourceKind::Document => self.document(&file)?,
                SourceKind::DocumentHash => hash(&file, deadline)?,
                SourceKind::Email => self.mail(&file)?,
                _ => self.arrival(&file)?,
            };
            records.extend(record.as_object().map(|fields| fields.clone().into_iter().collect::<Record>()));
        }
        Ok(crate::one_list(Table::from_records("", records), queries, everything))
    }
}

//! A person's approval of a copy: an archive of its exact bytes, and a record of the hashes.

use super::contents::{self, Contents};
use super::copy::{self, PAGE, PICTURE, SCHEMA_VERSION};
use super::tree::{self, MOST_BYTES, MOST_FILES, Tree};
use super::{Painter, secrets};
use crate::clock;
use crate::error::{Result, invalid};
use oaf_model::{canon, parse};
use oaf_redact::Redactor;
use oaf_store::files::{self, cannot};
use oaf_store::sanitized::MANIFEST;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use zip::write::SimpleFileOptions;

const APPROVAL: &str = ".openadapt-approval.json";

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approved {
    pub reviewer: String,
    pub archive: PathBuf,
    pub sha256: String,
    pub size: usize,
}

/// A copy whose files are those of its manifest.
pub(super) struct Checked {
    pub manifest: Value,
    pub files: Tree,
}

impl Checked {
    /// With the files of the original, which must be as they were.
    pub fn read(dir: &Path, original: &Path) -> Result<(Self, Tree)> {
        let (mut files, others) = tree::read(dir, |_| true)?;
        if let Some(other) = others.first() {
            return Err(invalid(format!("{other} in {} is not an ordinary file", dir.display())));
        }
        files.remove(APPROVAL);
        let (copy, (source, _)) = (Self::new(files)?, copy::read_source(original)?);
        if copy.manifest["source_tree_sha256"] != tree::digest(&source) {
            let original = original.display();
            return Err(invalid(format!(
                "{original} is not this copy's original, or has changed; sanitize it again"
            )));
        }
        Ok((copy, source))
    }

    fn new(mut files: Tree) -> Result<Self> {
        let bytes = files
            .remove(MANIFEST)
            .ok_or_else(|| invalid(format!("it has no {MANIFEST}; run sanitize first")))?;
        let manifest = parse::document(&bytes).map_err(|why| invalid(format!("{MANIFEST}: {why}")))?;
        if manifest["schema_version"] != SCHEMA_VERSION {
            return Err(invalid(format!("{MANIFEST} has a version that this release does not read")));
        }
        let copy = Self { manifest, files };
        let listed: BTreeMap<_, _> =
            copy.entries().map(|(path, entry)| (path, entry["derivative_sha256"].clone())).collect();
        let actual =
            copy.files.iter().map(|(path, bytes)| (path.as_str(), Value::from(canon::sha256(bytes))));
        if !actual.eq(listed) || copy.manifest["derivative_tree_sha256"] != tree::digest(&copy.files) {
            return Err(invalid("the copy has changed since it was made; sanitize again, with --redactions"));
        }
        Ok(copy)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = self.manifest["files"].as_array().into_iter().flatten();
        entries.map(|entry| (entry["path"].as_str().unwrap_or_default(), entry))
    }

    fn rescan(&self, redactor: &Redactor) -> Result<()> {
        let mut painter = Painter::default();
        for (path, entry) in self.entries() {
            let bytes = &self.files[path];
            let is_clean = match entry["handler"].as_str() {
                Some(PICTURE) => entry["verification"] == "blanked" || painter.is_clean(redactor, bytes)?,
                Some(PAGE) => copy::drawn(path, &self.files).as_ref() == Some(bytes),
                _ => Contents::parse(path, bytes).is_some_and(|mut contents| !contents.redact(redactor)),
            };
            if !is_clean {
                return Err(invalid(format!("a second look found more to redact in {path}; sanitize again")));
            }
        }
        Ok(())
    }
}

/// Checks the copy again, and freezes it as `COPY.approved.zip` in the name of `reviewer`.
pub fn approve(copy: &Path, original: &Path, reviewer: &str) -> Result<Approved> {
    let reviewer = Some(reviewer.trim()).filter(|name| !name.is_empty());
    let reviewer = reviewer.ok_or_else(|| invalid("the reviewer's name is empty"))?.to_owned();
    let (checked, source) = Checked::read(copy, original)?;
    checked.rescan(&contents::taught(Redactor::new().with_secrets(secrets(None)?), &source))?;

    let (Checked { mut manifest, mut files }, now) = (checked, clock::now());
    let mut verification = json!({"verified_at": now, "method": "full-stable-rescan", "file_count": files.len(), "unresolved": 0});
    // Approving twice gives the same archive.
    if manifest["approval_verification"].is_null() {
        manifest["approval_verification"] = verification.clone();
    }
    verification["source_tree_verified"] = true.into();
    files.insert(MANIFEST.to_owned(), files::pretty(&manifest).map_err(invalid)?);
    let archive = archive_path(copy)?;
    let bytes = zipped(&files).map_err(cannot("write", &archive)).map_err(invalid)?;
    let approved = Approved { reviewer, archive, sha256: canon::sha256(&bytes), size: bytes.len() };
    let record = json!({
        "schema_version": SCHEMA_VERSION, "approved_at": now, "reviewer": approved.reviewer, "automatic": false,
        "policy_version": manifest["policy_version"], "manifest_sha256": canon::sha256(canon::ascii(&manifest)),
        "derivative_tree_sha256": manifest["derivative_tree_sha256"], "verification": verification,
        "approved_derivative_sha256": approved.sha256, "approved_archive_size_bytes": approved.size,
    });
    write(&copy.join(MANIFEST), &files[MANIFEST])?;
    write(&approved.archive, &bytes)?;
    write(&copy.join(APPROVAL), &files::pretty(&record).map_err(invalid)?)?;
    Ok(approved)
}

/// Unpacks an archive into the new folder `out`, if the record `approval` is for exactly these bytes.
pub fn materialize(archive: &Path, approval: &Path, out: &Path, sha256: Option<&str>) -> Result<Approved> {
    let record = crate::read_document(approval)?;
    let reviewer = record["reviewer"].as_str().filter(|name| !name.trim().is_empty());
    let Some(reviewer) = reviewer.filter(|_| record["schema_version"] == SCHEMA_VERSION).map(str::to_owned)
    else {
        return Err(invalid(format!("{} is not a copy's {APPROVAL}", approval.display())));
    };
    let bytes = files::read(archive, MOST_BYTES).map_err(cannot("read", archive)).map_err(invalid)?;
    let approved =
        Approved { reviewer, archive: archive_path(out)?, sha256: canon::sha256(&bytes), size: bytes.len() };
    if sha256.is_some_and(|pinned| !pinned.trim().eq_ignore_ascii_case(&approved.sha256)) {
        return Err(invalid("the archive does not have the expected sha256"));
    }
    if record["approved_derivative_sha256"] != approved.sha256
        || record["approved_archive_size_bytes"] != approved.size
    {
        return Err(invalid("the archive is not the one that was approved"));
    }
    if !tree::is_free(out) {
        return Err(invalid(format!("{} is not empty; choose a new folder", out.display())));
    }
    let is_there = files::read(&approved.archive, MOST_BYTES).is_ok_and(|there| there == bytes);
    if approved.archive.exists() && !is_there {
        return Err(invalid(format!(
            "another archive is at {}; choose a new folder",
            approved.archive.display()
        )));
    }
    let mut files = unzipped(&bytes).map_err(cannot("unpack", archive)).map_err(invalid)?;
    let manifest = Checked::new(files.clone())?.manifest;
    if record["manifest_sha256"] != canon::sha256(canon::ascii(&manifest))
        || record["derivative_tree_sha256"] != manifest["derivative_tree_sha256"]
    {
        return Err(invalid("the approval is for another copy"));
    }
    files.insert(APPROVAL.to_owned(), files::pretty(&record).map_err(invalid)?);
    tree::write(out, &files)?;
    if !is_there {
        write(&approved.archive, &bytes)?;
    }
    Ok(approved)
}

pub(super) fn archive_path(copy: &Path) -> Result<PathBuf> {
    let whole = if copy.file_name().is_some() { Ok(copy.to_owned()) } else { copy.canonicalize() };
    let mut path = whole
        .map_err(cannot("use", copy))
        .map_err(invalid)?
        .components()
        .collect::<PathBuf>()
        .into_os_string();
    path.push(".approved.zip");
    Ok(path.into())
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::replace(path, bytes).map_err(cannot("write", path)).map_err(invalid)
}

fn zipped(files: &Tree) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        archive.start_file(path, SimpleFileOptions::DEFAULT.unix_permissions(0o600))?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

fn unzipped(bytes: &[u8]) -> std::result::Result<Tree, Box<dyn std::error::Error>> {
    /// JSON packs about twentyfold, and a flat picture a hundredfold.
    const MOST_GROWTH: usize = 200;
    let (mut archive, mut files) = (zip::ZipArchive::new(Cursor::new(bytes))?, Tree::new());
    let mut room = bytes.len().saturating_mul(MOST_GROWTH).clamp(parse::MAX_BYTES, MOST_BYTES);
    if archive.len() > MOST_FILES {
        return Err(format!("it has over {MOST_FILES} files").into());
    }
    for index in 0..archive.len() {
        let (member, mut contents) = (archive.by_index(index)?, Vec::new());
        let path = member.name()?.into_owned();
        let leaves =
            path.contains(['\\', ':']) || path.split('/').any(|part| ["", ".", ".."].contains(&part));
        if leaves || member.is_symlink() || path == APPROVAL {
            return Err(format!("it may not hold {path:?}").into());
        }
        if member.size() > room as u64 || member.take(room as u64 + 1).read_to_end(&mut contents)? > room {
            return Err(format!("it unpacks to over {MOST_GROWTH} times its size, or over 1 GiB").into());
        }
        room -= contents.len();
        files.insert(path, contents);
    }
    Ok(files)
}

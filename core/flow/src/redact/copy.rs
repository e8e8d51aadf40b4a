//! The sanitized copy of a folder, and its manifest.

use super::approval::archive_path;
use super::contents::{self, Contents, Format};
use super::tree::{self, Tree};
use super::{Painter, page, secrets};
use crate::clock;
use crate::error::{Result, invalid};
use oaf_desktop::Rect;
use oaf_model::{canon, parse};
use oaf_redact::Redactor;
use oaf_store::files;
use oaf_store::run_folder::{REPORT_HTML, REPORT_JSON};
use oaf_store::sanitized::MANIFEST;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) const SCHEMA_VERSION: u32 = 1;
pub(super) const TEXT: &str = "utf8-text";
pub(super) const PICTURE: &str = "image-ocr-redaction";
pub(super) const PAGE: &str = "drawn-from-report";
/// The names that the formats give to files and folders.
const OWN_NAMES: &str = "api_proposal children composition deploy events frames layout_fingerprint manifest meta \
    observation report requests results rows screen screens sections store templates workflow worklist";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Recording,
    Bundle,
    Run,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SanitizeOptions {
    pub source: PathBuf,
    pub kind: Kind,
    pub out: PathBuf,
    /// A file of further texts and rectangles to hide.
    pub redactions: Option<PathBuf>,
    /// Replace an earlier copy at `out`.
    pub overwrite: bool,
}

impl SanitizeOptions {
    pub fn new(source: impl Into<PathBuf>, kind: Kind, out: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), kind, out: out.into(), redactions: None, overwrite: false }
    }
}

/// Paths are as in the copy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sanitized {
    pub files: Vec<String>,
    /// These could not be checked, or must not be shared.
    pub left_out: Vec<String>,
    /// Pictures that could not be read, and so have lost all their words.
    pub blanked: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manual {
    text: Vec<Literal>,
    images: Vec<Area>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Literal {
    file: Option<String>,
    find: String,
    replacement: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Area {
    file: Option<String>,
    x: u16,
    y: u16,
    width: std::num::NonZeroU16,
    height: std::num::NonZeroU16,
}

fn is_for(file: Option<&str>, path: &str) -> bool {
    file.is_none_or(|file| file == "*" || file == path)
}

impl Manual {
    fn read(path: &Path, source: &Tree) -> Result<Self> {
        let manual: Self = crate::files::read(path, parse::file)?;
        let named = manual.text.iter().map(|one| &one.file).chain(manual.images.iter().map(|one| &one.file));
        if let Some(file) = named.flatten().find(|file| *file != "*" && !source.contains_key(*file)) {
            return Err(invalid(format!(
                "{} names {file}, which is not a file that is copied",
                path.display()
            )));
        }
        match manual.text.iter().any(|literal| literal.find.is_empty()) {
            true => Err(invalid(format!("{} has an empty find", path.display()))),
            false => Ok(manual),
        }
    }

    fn areas(&self, path: &str) -> Vec<Rect> {
        let rect = |area: &Area| {
            let (width, height) = (area.width.get().into(), area.height.get().into());
            Rect { x: area.x.into(), y: area.y.into(), width, height }
        };
        self.images.iter().filter(|area| is_for(area.file.as_deref(), path)).map(rect).collect()
    }

    fn replace(&self, path: &str, text: &mut String) {
        for literal in self.text.iter().filter(|literal| is_for(literal.file.as_deref(), path)) {
            let placeholder = oaf_redact::Kind::Value.placeholder();
            *text = text.replace(&literal.find, literal.replacement.as_deref().unwrap_or(placeholder));
        }
    }
}

/// The files that can be redacted, and the paths of the rest.
pub(super) fn read_source(dir: &Path) -> Result<(Tree, Vec<String>)> {
    tree::read(dir, |path| Format::of(path).is_some())
}

/// Makes a redacted copy, which cannot be run, compiled or resumed. The source is only read.
pub fn sanitize(options: &SanitizeOptions) -> Result<Sanitized> {
    let (source, others) = read_source(&options.source)?;
    check_target(options)?;
    let manual =
        options.redactions.as_ref().map(|path| Manual::read(path, &source)).transpose()?.unwrap_or_default();
    let everywhere = manual.text.iter().filter(|literal| is_for(literal.file.as_deref(), "*"));
    let redactor =
        Redactor::new().with_secrets(secrets(None)?).knowing(everywhere.map(|literal| &literal.find));
    let redactor = contents::taught(redactor, &source);

    let (mut copy, mut entries, mut done) = (Tree::new(), Vec::new(), Sanitized::default());
    let (mut names, mut painter) = (Names::default(), Painter::default());
    for (index, (path, bytes)) in source.iter().enumerate() {
        let new = names.of(path, &redactor);
        let redacted = if Format::of(path) == Some(Format::Picture) {
            let painted = painter.redact(&redactor, bytes, &manual.areas(path)).ok();
            done.blanked.extend(painted.iter().filter(|it| it.is_blanked).map(|_| new.clone()));
            painted.map(|painted| (PICTURE, painted.png))
        } else {
            Contents::parse(path, bytes).and_then(|mut contents| {
                contents.edit(|text| manual.replace(path, text));
                contents.mark(path);
                contents.settle(&redactor).then(|| (TEXT, contents.to_bytes()))
            })
        };
        let Some((handler, redacted)) = redacted else {
            done.left_out.push(new);
            continue;
        };
        entries.push(json!({
            "index": index, "path": new, "handler": handler, "source_sha256": canon::sha256(bytes),
            "derivative_sha256": canon::sha256(&redacted), "changed": redacted != *bytes, "renamed": new != *path,
            "verification": if done.blanked.last() == Some(&new) { "blanked" } else { "stable-second-pass" },
        }));
        copy.insert(new, redacted);
    }
    for path in &others {
        let new = names.of(path, &redactor);
        let Some(page) = drawn(&new, &copy) else {
            done.left_out.push(new);
            continue;
        };
        entries.push(
            json!({"path": new, "handler": PAGE, "derivative_sha256": canon::sha256(&page), "changed": true}),
        );
        copy.insert(new, page);
    }
    if copy.is_empty() {
        return Err(invalid(format!("{} has no file that can be redacted", options.source.display())));
    }
    let manifest = json!({
        "schema_version": SCHEMA_VERSION, "policy_version": "outbound-phi-v1", "kind": options.kind,
        "scrubber_version": oaf_model::VERSION, "created_at": clock::now(),
        "source_file_count": source.len() + others.len(), "processed_file_count": entries.len(),
        "source_tree_sha256": tree::digest(&source), "derivative_tree_sha256": tree::digest(&copy),
        "coverage_complete": true, "files": entries, "left_out": done.left_out, "residual_findings": [],
        "execution_semantics": "not-preserved", "runtime_semantics_validated": false,
        "trusted_boundary_required_at_runtime": true, "review_required": true,
    });
    done.files = copy.keys().cloned().collect();
    copy.insert(MANIFEST.to_owned(), files::pretty(&manifest).map_err(invalid)?);
    let is_replaced = options.out.join(MANIFEST).exists();
    tree::write(&options.out, &copy)?;
    if is_replaced {
        // It holds the earlier copy, which was found wanting.
        let _ = std::fs::remove_file(archive_path(&options.out)?);
    }
    Ok(done)
}

/// A page can hide anything, so a report's is drawn anew from the copy, and no other is kept.
pub(super) fn drawn(path: &str, copy: &Tree) -> Option<Vec<u8>> {
    let (folder, _) = Some(tree::split(path)).filter(|(_, name)| *name == REPORT_HTML)?;
    let report: Value = serde_json::from_slice(copy.get(&format!("{folder}{REPORT_JSON}"))?).ok()?;
    let picture = report["screen_png"].as_str().and_then(|name| copy.get(&format!("{folder}{name}")));
    page(report, picture.map(Vec::as_slice)).map(String::into_bytes)
}

fn check_target(options: &SanitizeOptions) -> Result<()> {
    let real = |path: &Path| {
        let path = std::path::absolute(path).map_err(files::cannot("use", path)).map_err(invalid)?;
        let resolved = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
        Ok::<_, crate::Error>(path.ancestors().find_map(resolved).unwrap_or_default())
    };
    let (source, out) = (real(&options.source)?, real(&options.out)?);
    let problem = match () {
        () if out.starts_with(&source) || source.starts_with(&out) => "must lie apart from the original",
        () if tree::is_free(&out) => return Ok(()),
        () if !out.join(MANIFEST).is_file() => {
            "already exists, and is not a sanitized copy; choose a new folder"
        }
        () if !options.overwrite => "already exists; give --overwrite to replace it",
        () => return Ok(()),
    };
    Err(invalid(format!("{} {problem}", options.out.display())))
}

/// Whatever else follows a dot may be a name.
const EXTENSIONS: &str = "json jsonl yaml yml csv tsv txt md log png jpg html pdf py db zip xlsx";

/// A file or a folder may be named after a person.
#[derive(Default)]
struct Names(BTreeMap<String, usize>);

impl Names {
    fn of(&mut self, path: &str, redactor: &Redactor) -> String {
        let rename = |name: &str| {
            let is_an_extension =
                |(_, end): &(&str, &str)| EXTENSIONS.split(' ').any(|it| end.eq_ignore_ascii_case(it));
            let stem = name.rsplit_once('.').filter(is_an_extension).map_or(name, |(stem, _)| stem);
            let words = stem.replace(|digit: char| digit.is_ascii_digit(), " ");
            let is_plain = redactor.find(stem).is_empty() && redactor.find_on_screen(&words).is_empty();
            if is_plain || OWN_NAMES.split(' ').any(|own| own == stem) || contents::is_ours(name) {
                return name.to_owned();
            }
            let next = self.0.len() + 1;
            format!("redacted-{}{}", self.0.entry(stem.to_owned()).or_insert(next), &name[stem.len()..])
        };
        path.split('/').map(rename).collect::<Vec<_>>().join("/")
    }
}

//! The run folder: `report.json`, `report.html` and the last screen.

mod live;

pub use crate::view::{Panel, explain, side_by_side};
pub use live::{Life, Live, life};

use crate::files::{self, Lock, cannot};
use crate::{StoreError, folder, view};
use oaf_model::parse;
use oaf_model::report::{REPORT_FORMAT, Report};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

pub const REPORT_JSON: &str = "report.json";
pub const REPORT_HTML: &str = "report.html";
/// Marks the folder of a worklist, which holds a run folder for each row.
pub const LIST: &str = "worklist.json";
pub const SEAL: &str = "seal.json";
pub const PAUSE: &str = "pending_escalation.json";
pub const CAPABILITY: &str = "attended_capability.json";
/// Files that describe one report and must move with it. `REPORT.md` is the reference's.
const COMPANIONS: &[&str] = &[REPORT_HTML, SEAL, "seal.tsa.json", "seal.tsr", "REPORT.md", PAUSE, CAPABILITY];

#[derive(Clone, Debug)]
pub struct RunFolder {
    path: PathBuf,
}

impl RunFolder {
    /// A new name under `runs`.
    pub fn default_path() -> Result<PathBuf, StoreError> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        Ok(Path::new("runs").join(format!("run-{time}-{}", hex::encode(files::random::<4>()?))))
    }

    /// Makes the folder, and checks that it can be written.
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        if path.as_os_str().is_empty() {
            return Err(StoreError("the run folder's name is empty".to_owned()));
        }
        crate::vault::check_outside_a_set(path)?;
        let path = path.to_owned();
        files::create_dir(&path).map_err(cannot("create the run folder", &path))?;
        folder::check_writable(&path)?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the report. An earlier one in the folder moves to `earlier-N`.
    pub fn write(&self, report: &Report, screen_png: Option<&[u8]>) -> Result<(), StoreError> {
        self.write_then(report, screen_png, &[], || ())
    }

    /// The same with the files of a pause, and calls `then` before another process can replace the report: the time to seal it.
    pub fn write_then<T>(
        &self,
        report: &Report,
        screen_png: Option<&[u8]>,
        pause: &[(&str, Vec<u8>)],
        then: impl FnOnce() -> T,
    ) -> Result<T, StoreError> {
        let picture = report.screen_png.as_deref().zip(screen_png);
        if let Some((name, _)) = picture.filter(|(name, _)| !is_picture_name(name)) {
            return Err(StoreError(format!("the picture's name {name:?} must be a plain NAME.png")));
        }
        let json = files::pretty(&Report { report_format: REPORT_FORMAT, ..report.clone() })?;
        let html = view::page(report, screen_png);

        files::create_dir(&self.path).map_err(cannot("write to", &self.path))?;
        let _turn = Lock::take(&self.path.join(".lock")).map_err(cannot("write to", &self.path))?;
        self.keep_earlier(picture.map(|(name, _)| name), pause)
            .map_err(cannot("keep the report in", &self.path))?;
        // report.json comes last, so whoever sees it finds the rest.
        let companions =
            picture.into_iter().chain(pause.iter().map(|(name, bytes)| (*name, bytes.as_slice())));
        for (name, bytes) in companions.chain([(REPORT_HTML, html.as_bytes()), (REPORT_JSON, &json)]) {
            let path = self.path.join(name);
            files::replace(&path, bytes).map_err(cannot("write", &path))?;
        }
        Ok(then())
    }

    /// Writes a worklist's report, which replaces that of an earlier execution: each row keeps its own.
    pub fn write_list(&self, report: &Report, list: &[u8]) -> Result<(), StoreError> {
        if !self.path.join(LIST).exists() {
            self.keep_earlier(None, &[]).map_err(cannot("keep the report in", &self.path))?;
        }
        let json = files::pretty(&Report { report_format: REPORT_FORMAT, ..report.clone() })?;
        let html = view::page(report, None);
        [(LIST, list), (REPORT_HTML, html.as_bytes()), (REPORT_JSON, &json)].into_iter().try_for_each(
            |(name, bytes)| {
                let path = self.path.join(name);
                files::replace(&path, bytes).map_err(cannot("write", &path))
            },
        )
    }

    fn keep_earlier(&self, new_picture: Option<&str>, pause: &[(&str, Vec<u8>)]) -> std::io::Result<()> {
        let report = self.path.join(REPORT_JSON);
        let old_picture = read(&report).ok().and_then(|old| old.screen_png);
        let pictures = [old_picture.as_deref(), new_picture].into_iter().flatten();
        let mut names: Vec<_> = pictures.filter(|name| is_picture_name(name)).collect();
        names.dedup();
        names.extend(COMPANIONS);
        names.retain(|name| self.path.join(name).is_file());
        if names.is_empty() && !report.is_file() {
            return Ok(());
        }
        let earlier = folder::numbered(self.path.join("earlier-")).find(|path| !path.exists());
        let earlier = earlier.unwrap_or_default();
        files::create_dir(&earlier)?;
        // Copied rather than moved, so that a reader never finds the folder without a report, or between pauses.
        let (copied, moved): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| pause.iter().any(|(next, _)| next == name));
        for name in copied.into_iter().chain(report.is_file().then_some(REPORT_JSON)) {
            files::replace(&earlier.join(name), &files::read(&self.path.join(name), usize::MAX >> 1)?)?;
        }
        moved.iter().try_for_each(|name| fs::rename(self.path.join(name), earlier.join(name)))
    }
}

/// Reads a report of ours or of the reference's, from its folder or its file.
pub fn read(path: &Path) -> Result<Report, StoreError> {
    let path = &if path.is_dir() { path.join(REPORT_JSON) } else { path.to_owned() };
    let bytes = files::read(path, parse::MAX_BYTES).map_err(cannot("read", path))?;
    let mut raw = parse::document(&bytes).map_err(cannot("read", path))?;
    // A resume or an undo must never go by placeholders.
    if let Some(original) = crate::sanitized::original_report(path, &raw) {
        return read(&original);
    }
    if !raw["workflow_name"].is_string() || !raw["started_at"].is_string() {
        return Err(StoreError(format!("{} is not a run report", path.display())));
    }
    if raw["report_format"].is_null() {
        from_reference(&mut raw);
    } else if raw["report_format"] != 0 {
        crate::check_format(path, "report", &raw["report_format"], REPORT_FORMAT)?;
    }
    parse::typed(raw).map_err(cannot("read", path))
}

/// The reference writes null for "none" everywhere, and has typed parameters and more modes.
fn from_reference(report: &mut Value) {
    drop_nulls(report);
    if let Some(params) = report.get_mut("params").and_then(Value::as_object_mut) {
        params
            .values_mut()
            .filter(|value| !value.is_string())
            .for_each(|value| *value = value.to_string().into());
    }
    if let Some(members) = report.as_object_mut() {
        members.retain(|key, value| match key.as_str() {
            "approval" => value["mode"] != "problems_only",
            // Neither says what the record holds now, so the default, "a person must look", is true.
            "transaction_outcome" => value != "SAVED_AWAITING_CHECK" && value != "ROLLED_BACK",
            _ => true,
        });
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn is_picture_name(name: &str) -> bool {
    name.ends_with(".png") && !name.contains(['/', '\\', ':'])
}

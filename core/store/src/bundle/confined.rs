//! A bundle may come from anyone, so no link in it may lead out of its folder, and its size is bounded.

use super::{COMPOSITION, CONTINUES, MANIFEST, TEMPLATES, WORKFLOW};
use crate::StoreError;
use crate::files::cannot;
use oaf_engine::anchored::{check_file_names, check_step_count};
use serde_json::Value;
use std::io;
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 512 << 20;

/// Checks a parsed `workflow.json` before anything is made of it.
pub(super) fn check_workflow(dir: &Path, raw: &Value) -> Result<(), StoreError> {
    check_step_count(raw["steps"].as_array().map_or(0, Vec::len))
        .and_then(|()| check_file_names(raw))
        .map_err(cannot("use the bundle", dir))
}

/// Checks what loading reads. Whatever else the folder holds is the user's, as is `deploy.yaml`.
pub(super) fn check_program(dir: &Path) -> Result<(), StoreError> {
    let is_read = |name: &str| {
        // In any letter case, since some file systems would find it so.
        let name = name.to_ascii_lowercase();
        [WORKFLOW, MANIFEST, TEMPLATES, CONTINUES, COMPOSITION].contains(&name.trim_end_matches(".enc"))
    };
    check(dir, is_read).map_err(cannot("use the bundle", dir))
}

/// Checks everything under each of the entries of `dir` that is `wanted`.
pub(super) fn check(dir: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
    let (mut folders, mut files, mut bytes) = (vec![PathBuf::new()], 0, 0_u64);
    while let Some(folder) = folders.pop() {
        for entry in dir.join(".").join(&folder).read_dir()? {
            let entry = entry?;
            let is_at_the_top = folder.as_os_str().is_empty();
            if is_at_the_top && !wanted(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let (name, is_a_link) = (folder.join(entry.file_name()), entry.file_type()?.is_symlink());
            if is_a_link {
                check_inside(dir, &name)?;
            }
            let found = entry.path().metadata()?;
            (files, bytes) = (files + 1, bytes.saturating_add(found.len()));
            if files > MOST_FILES || bytes > MOST_BYTES {
                let most = MOST_BYTES >> 20;
                return Err(io::Error::other(format!(
                    "it is over the limit of {MOST_FILES} files or {most} MiB"
                )));
            }
            // Loading follows `templates` if it is a link, and no link below it.
            if found.is_dir() && (is_at_the_top || !is_a_link) {
                folders.push(name);
            }
        }
    }
    Ok(())
}

/// Refuses `name` if links take it out of `dir`, or nowhere.
pub(super) fn check_inside(dir: &Path, name: &Path) -> io::Result<()> {
    let (root, path) = (dir.join(".").canonicalize()?, dir.join(name));
    match path.canonicalize().map_or(!path.is_symlink(), |real| real.starts_with(root)) {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "{} is a link that leads out of its folder; put a copy in its place",
            name.display().to_string().escape_debug()
        ))),
    }
}

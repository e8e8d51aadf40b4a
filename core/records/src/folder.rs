//! Listing and reading the files under a source's `root`. Errors name no file, since a name may be a person's.

use crate::{Result, config, invalid, unreadable};
use jiff::Timestamp;
use oaf_engine::ports::SourceError;
use oaf_model::source::SourceConfig;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

#[derive(Clone, PartialEq)]
pub(crate) struct Found {
    pub path: PathBuf,
    /// To the root, with `/` between folders.
    pub relative: String,
    pub size: u64,
    pub modified: Timestamp,
}

pub(crate) fn root(config: &SourceConfig) -> Result<PathBuf> {
    let given = config::required(&config.root, "root", "where the files are")?;
    let root = std::path::absolute(given).ok().filter(|root| root.exists());
    root.ok_or_else(|| invalid(format!("{given} does not exist; correct `root`")))
}

pub(crate) fn identity(root: &Path) -> String {
    format!("file:{}", root.canonicalize().as_deref().unwrap_or(root).display())
}

pub(crate) fn check_pattern(pattern: &str) -> Result<()> {
    let stays_inside = Path::new(pattern).components().all(|part| matches!(part, Component::Normal(_)));
    match glob::Pattern::new(pattern) {
        Ok(_) if stays_inside && !pattern.is_empty() => Ok(()),
        _ => Err(invalid(format!("`{pattern}` is not a pattern within `root`, such as *.pdf or **/*.json"))),
    }
}

pub(crate) fn list(root: &Path, pattern: &str, deadline: Instant) -> Result<Vec<Found>> {
    // A pattern that matches nothing and a folder that is gone must not look alike.
    root.read_dir().map_err(failure)?;
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    let options = glob::MatchOptions { case_sensitive: !cfg!(windows), ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for path in glob::glob_with(&pattern, options).map_err(|error| invalid(error.to_string()))? {
        in_time(deadline)?;
        let path = path.map_err(|error| failure(error.error().kind().into()))?;
        if !path.is_symlink() || path.exists() {
            files.extend(Found::at(&path, root)?);
        }
    }
    Ok(files)
}

pub(crate) fn in_time(deadline: Instant) -> Result<()> {
    match Instant::now() > deadline {
        true => Err(unreadable("reading the files took too long; raise `timeout_s` or narrow the pattern")),
        false => Ok(()),
    }
}

pub(crate) fn failure(error: std::io::Error) -> SourceError {
    unreadable(format!("a file or folder of the record source could not be read: {}", error.kind()))
}

impl Found {
    /// `None` for anything but an ordinary file.
    pub fn at(path: &Path, root: &Path) -> Result<Option<Self>> {
        let metadata = path.metadata().map_err(failure)?;
        let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        let found = Self {
            path: path.to_owned(),
            relative: parts.collect::<Vec<_>>().join("/"),
            size: metadata.len(),
            modified: metadata.modified().map_err(failure)?.try_into().unwrap_or_default(),
        };
        Ok(metadata.is_file().then_some(found))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn modified_s(&self) -> f64 {
        self.modified.as_duration().as_secs_f64()
    }

    pub fn age_s(&self) -> f64 {
        Timestamp::now().duration_since(self.modified).as_secs_f64()
    }

    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(failure)
    }

    pub fn start(&self, most_bytes: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.take(most_bytes).read_to_end(&mut bytes).map_err(failure)?;
        Ok(bytes)
    }

    pub fn whole(&self, most_bytes: u64) -> Result<Vec<u8>> {
        let bytes = if self.size <= most_bytes { Some(self.start(most_bytes + 1)?) } else { None };
        let bytes = bytes.filter(|bytes| bytes.len() as u64 <= most_bytes);
        bytes.ok_or_else(|| {
            unreadable(format!("a file of the record source is over {} MiB", most_bytes >> 20))
        })
    }
}

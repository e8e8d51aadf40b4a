//! Which files in the inbox are ready to be taken.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Half of a mail or a scan may read as a whole one, so a file must have rested this long.
pub(super) const QUIET: Duration = Duration::from_secs(2);
/// What editors, browsers and copying tools call a file that is not finished.
const UNFINISHED: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];
const LITTER: [&str; 2] = ["thumbs.db", "desktop.ini"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival {
    changed: SystemTime,
    pub path: PathBuf,
    bytes: u64,
    /// The folder that it came in, which makes it a document for the bundle of that name.
    pub bundle: Option<String>,
}

impl Arrival {
    fn of(path: &Path, bundle: Option<String>) -> Option<Self> {
        let about = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { changed: about.modified().ok()?, path: path.to_owned(), bytes: about.len(), bundle })
    }

    pub fn is_unchanged(&self) -> bool {
        Self::of(&self.path, self.bundle.clone()).as_ref() == Some(self)
    }
}

/// Oldest first, and how many entries are neither files nor a bundle's folder of files.
pub(super) fn look(inbox: &Path) -> io::Result<(Vec<Arrival>, usize)> {
    let mut found = Vec::new();
    for path in entries(inbox)? {
        if path.is_dir() && !path.is_symlink() {
            let documents = entries(&path).unwrap_or_else(|_| vec![path.clone()]);
            found.extend(documents.iter().map(|document| Arrival::of(document, Some(name(&path)))));
        } else {
            found.push(Arrival::of(&path, None));
        }
    }
    let odd = found.iter().filter(|arrival| arrival.is_none()).count();
    let mut arrivals: Vec<_> = found.into_iter().flatten().collect();
    arrivals.sort();
    Ok((arrivals, odd))
}

/// By name, without hidden and unfinished ones.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let name = name(path).to_lowercase();
        !name.starts_with(['.', '~'])
            && !LITTER.contains(&name.as_str())
            && !UNFINISHED.iter().any(|end| name.ends_with(end))
    });
    paths.sort();
    Ok(paths)
}

pub(super) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

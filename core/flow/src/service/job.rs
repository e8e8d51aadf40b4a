//! A job's folder: the file that came, and `status.json`.
//!
//! A file's name may hold a patient's, so the folder and the log know a job only by an id of ours.

use super::Root;
use super::inbox::{self, Arrival};
use oaf_model::parse;
use oaf_store::{files, vault};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

const SCHEMA: &str = "openadapt.service-job/v1";
const STATUS: &str = "status.json";
const ID_TIME: &str = "%Y%m%dT%H%M%S%.6fZ";
/// Above what a job file or a document may be, so that their own readers name the limit.
const MOST_BYTES: usize = 128 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    schema: String,
    /// Its name in the inbox, and in this folder.
    file: String,
    input: String,
    pub is_document: bool,
    pub bundle: Option<String>,
    pub request_id: Option<String>,
    pub tries: u32,
    /// A try has begun, and no result has said that it saved nothing.
    pub may_have_saved: bool,
    /// A run's outcome, `HELD` or `REFUSED`.
    pub outcome: Option<String>,
    pub message: String,
    pub run_dir: Option<PathBuf>,
}

pub(super) struct Job {
    pub id: String,
    folder: PathBuf,
    pub status: Status,
}

impl Job {
    /// Moves a file out of the inbox. That is the last step, so a crash leaves it in one place or the other.
    pub fn take(root: &Root, arrival: &Arrival) -> io::Result<Self> {
        let random = hex::encode(files::random::<4>().map_err(io::Error::other)?);
        let id = format!("{}-{random}", jiff::Timestamp::now().strftime(ID_TIME));
        let kind = arrival.path.extension().and_then(|kind| kind.to_str()).unwrap_or_default().to_lowercase();
        let is_a_kind = (1..=4).contains(&kind.len()) && kind.bytes().all(|byte| byte.is_ascii_lowercase());
        let status = Status {
            schema: SCHEMA.to_owned(),
            file: inbox::name(&arrival.path),
            input: if is_a_kind { format!("input.{kind}") } else { "input".to_owned() },
            is_document: arrival.bundle.is_some(),
            bundle: arrival.bundle.clone(),
            ..Status::default()
        };
        let job = Self { folder: root.jobs("processing").join(&id), id, status };
        files::create_dir(&job.folder)?;
        job.write_status().and_then(|()| fs::rename(&arrival.path, job.input())).inspect_err(|_| {
            let _ = fs::remove_file(job.folder.join(STATUS));
            let _ = fs::remove_dir(&job.folder);
        })?;
        Ok(job)
    }

    /// None for a folder whose file never left the inbox, which is cleared away.
    pub fn open(folder: &Path) -> io::Result<Option<Self>> {
        if inbox::entries(folder)?.iter().all(|file| file.ends_with(STATUS)) {
            let _ = fs::remove_file(folder.join(STATUS));
            let _ = fs::remove_dir(folder);
            return Ok(None);
        }
        let status: Status =
            parse::file(&files::read(&folder.join(STATUS), parse::MAX_BYTES)?).map_err(io::Error::other)?;
        if status.schema != SCHEMA || inbox::name(Path::new(&status.input)) != status.input {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Some(Self { id: inbox::name(folder), folder: folder.to_owned(), status }))
    }

    pub fn input(&self) -> PathBuf {
        self.folder.join(&self.status.input)
    }

    /// Encrypts the file that came, if there is a key.
    pub fn protect_input(&self) -> io::Result<()> {
        match vault::Key::current() {
            Some(_) => keep(&self.input(), &files::read(&self.input(), MOST_BYTES)?),
            None => Ok(()),
        }
    }

    pub fn keep(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        keep(&self.folder.join(name), bytes)
    }

    pub fn write_status(&self) -> io::Result<()> {
        self.keep(STATUS, &files::pretty(&self.status).map_err(io::Error::other)?)
    }

    pub fn file_under(&self, root: &Root, state: &str) -> io::Result<()> {
        self.write_status()?;
        fs::rename(&self.folder, root.jobs(state).join(&self.id))
    }
}

/// How long ago the job in this folder was taken.
pub(super) fn age(folder: &Path) -> Option<Duration> {
    let taken = jiff::civil::DateTime::strptime(ID_TIME, inbox::name(folder).split_once('-')?.0).ok()?;
    let taken = jiff::tz::Offset::UTC.to_timestamp(taken).ok()?;
    taken.duration_until(jiff::Timestamp::now()).try_into().ok()
}

fn keep(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match vault::Key::current() {
        Some(_) => vault::write_file(path, bytes).map_err(io::Error::other),
        None => files::replace(path, bytes),
    }
}

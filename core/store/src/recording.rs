//! The recording folder.

use crate::files::{self, cannot};
use crate::vault::{self, Key, Kind};
use crate::{StoreError, check_format, folder};
use oaf_engine::anchored::compile::Demonstration;
use oaf_model::parse;
use oaf_model::recording::{Meta, NEWEST_RECORDING_FORMAT, RECORDING_FORMAT, Recording};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::{Path, PathBuf};

const META: &str = "meta.json";
const EVENTS: &str = "events.jsonl";
const SCREENS: &str = "screens.jsonl";
const REQUESTS: &str = "requests.jsonl";
const STORE: &str = "store.json";

/// For each `.jsonl` file. A large page takes a few MiB for each event.
const MAX_LOG_BYTES: usize = 1 << 30;
const MAX_LINES: usize = 100_000;
const MAX_FRAME_BYTES: usize = 128 << 20;

/// Whether [`write`] would accept `dir`. Ask before the demonstration, so that it is not lost.
pub fn check_target(dir: &Path) -> Result<(), StoreError> {
    folder::check_free(dir)
}

pub fn write(dir: &Path, recording: &Recording) -> Result<(), StoreError> {
    write_with(dir, recording, None)
}

/// The same, sealed if there is a `key`.
pub fn write_with(dir: &Path, recording: &Recording, key: Option<&Key>) -> Result<(), StoreError> {
    let mut contents = vec![
        (EVENTS, to_lines(&recording.events)?),
        (SCREENS, to_lines(&recording.screens)?),
        (REQUESTS, to_lines(&recording.exchanges)?),
    ];
    if let Some(store) = &recording.store {
        contents.push((STORE, files::pretty(store)?));
    }
    let recording_format =
        if recording.meta.window.is_some() { NEWEST_RECORDING_FORMAT } else { RECORDING_FORMAT };
    let meta = Meta { recording_format, ..recording.meta.clone() };
    contents.push((META, files::pretty(&meta)?));
    folder::write(dir, &contents, key.map(|key| (Kind::Recording, key)))
}

pub fn read(dir: &Path) -> Result<Recording, StoreError> {
    vault::check(dir)?;
    let path = dir.join(META);
    if !files::exists(&path) {
        let why = if dir.exists() { "it has no meta.json" } else { "there is no such folder" };
        return Err(StoreError(format!("{} is not a recording: {why}", dir.display())));
    }
    let meta: Value = document(&path)?;
    crate::sanitized::refuse(dir, &meta)?;
    check_format(dir, "recording", &meta["recording_format"], NEWEST_RECORDING_FORMAT)?;
    let store = dir.join(STORE);
    let recording = Recording {
        meta: parse::typed(meta).map_err(cannot("read", &path))?,
        events: from_lines(&dir.join(EVENTS))?,
        screens: from_lines(&dir.join(SCREENS))?,
        exchanges: from_lines(&dir.join(REQUESTS))?,
        store: files::exists(&store).then(|| document(&store)).transpose()?,
    };
    let (events, screens) = (recording.events.len(), recording.screens.len());
    if screens < events {
        let dir = dir.display();
        return Err(StoreError(format!("{dir} has {events} events but {screens} screens; record it again")));
    }
    Ok(recording)
}

/// Whether it has the reference's layout: pictures of the screen, and no requests.
pub fn is_anchored(dir: &Path) -> bool {
    document::<Value>(&dir.join(META))
        .is_ok_and(|meta| meta.is_object() && meta["recording_format"].as_u64().unwrap_or(0) == 0)
}

pub fn read_anchored(dir: &Path) -> Result<Demonstration<'_>, StoreError> {
    vault::check(dir)?;
    crate::sanitized::refuse(dir, &document(&dir.join(META))?)?;
    Ok(Demonstration {
        meta: document(&dir.join(META))?,
        events: from_lines(&dir.join(EVENTS))?,
        frame: Box::new(move |event, when| {
            files::read(&frame(dir, event, when), MAX_FRAME_BYTES).unwrap_or_default()
        }),
    })
}

/// Has the frames and whatever follows them encrypted. `dir` is new or empty.
pub fn begin_sealed(dir: &Path, key: &Key) -> Result<(), StoreError> {
    vault::begin(dir, Kind::Recording, key)
}

/// `when` is `before` or `after`.
pub fn write_frame(dir: &Path, event: u64, when: &str, png: &[u8]) -> Result<(), StoreError> {
    let path = frame(dir, event, when);
    files::create_dir(files::parent(&path))
        .and_then(|()| files::replace(&path, png))
        .map_err(cannot("write", &path))
}

/// Completes a folder that holds the frames.
pub fn write_anchored(dir: &Path, meta: &Value, events: &[Value]) -> Result<(), StoreError> {
    files::create_dir(dir).map_err(cannot("create", dir))?;
    files::replace(&dir.join(EVENTS), &to_lines(events)?).map_err(cannot("write", dir))?;
    files::replace(&dir.join(META), &files::pretty(meta)?).map_err(cannot("write", dir))
}

fn frame(dir: &Path, event: u64, when: &str) -> PathBuf {
    dir.join("frames").join(format!("{event:04}_{when}.png"))
}

fn document<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    let bytes = files::read(path, parse::MAX_BYTES).map_err(cannot("read", path))?;
    parse::file(&bytes).map_err(cannot("read", path))
}

fn to_lines<T: Serialize>(items: &[T]) -> Result<Vec<u8>, StoreError> {
    let mut bytes = Vec::new();
    for item in items {
        serde_json::to_writer(&mut bytes, item).map_err(|error| StoreError(error.to_string()))?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn from_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, StoreError> {
    let bytes = files::read(path, MAX_LOG_BYTES).map_err(cannot("read", path))?;
    let text = parse::text(&bytes).map_err(cannot("read", path))?;
    let items = serde_json::Deserializer::from_str(&text).into_iter().take(MAX_LINES + 1);
    match items.collect::<Result<Vec<T>, _>>().map_err(cannot("read", path))? {
        items if items.len() > MAX_LINES => {
            Err(cannot("read", path)(format!("it has over {MAX_LINES} lines")))
        }
        items => Ok(items),
    }
}

//! `observation.json` in a run folder.

use crate::files::{self, cannot};
use crate::{StoreError, check_format};
use oaf_model::observation::{OBSERVATION_FORMAT, Observation};
use std::path::Path;

pub const FILE: &str = "observation.json";
const MAX_BYTES: usize = 128 << 20;

pub fn write(dir: &Path, observation: &Observation) -> Result<(), StoreError> {
    let path = dir.join(FILE);
    files::replace(&path, &to_bytes(observation)?).map_err(cannot("write", &path))
}

pub fn read(dir: &Path) -> Result<Observation, StoreError> {
    read_file(&dir.join(FILE)).map(|(observation, _)| observation)
}

/// The earliest views are left out until it is small enough to be read again.
pub(crate) fn to_bytes(observation: &Observation) -> Result<Vec<u8>, StoreError> {
    let mut kept = Observation { observation_format: OBSERVATION_FORMAT, ..observation.clone() };
    loop {
        let bytes = serde_json::to_vec(&kept).map_err(|why| StoreError(why.to_string()))?;
        if bytes.len() <= MAX_BYTES || kept.views.is_empty() {
            return Ok(bytes);
        }
        kept.views.drain(..kept.views.len().div_ceil(2));
    }
}

pub(crate) fn read_file(path: &Path) -> Result<(Observation, Vec<u8>), StoreError> {
    let bytes = files::read(path, MAX_BYTES).map_err(cannot("read", path))?;
    let observation: Observation = serde_json::from_slice(&bytes).map_err(cannot("read", path))?;
    check_format(path, "observation", &observation.observation_format.into(), OBSERVATION_FORMAT)?;
    Ok((observation, bytes))
}

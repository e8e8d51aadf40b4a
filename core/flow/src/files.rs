//! The files that users bring.

use crate::error::{Result, invalid};
use oaf_engine::ports::RecordSource;
use oaf_engine::save::Pace;
use oaf_model::parse::{self, ParseError};
use oaf_model::source::SourceConfig;
use oaf_model::{Params, verify};
use std::path::Path;
use std::time::Duration;

/// Reads parameters from a JSON or YAML file of names and values.
pub fn read_params(path: impl AsRef<Path>) -> Result<Params> {
    read(path.as_ref(), parse::params)
}

/// Parameters from a JSON object of texts, numbers and booleans. A number keeps its spelling.
pub fn params_from_json(json: &str) -> Result<Params> {
    parse::params(json.as_bytes()).map_err(invalid)
}

/// Reads a JSON or YAML file, such as a run record.
pub fn read_document(path: impl AsRef<Path>) -> Result<serde_json::Value> {
    read(path.as_ref(), parse::document)
}

pub(crate) fn read<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> std::result::Result<T, ParseError>,
) -> Result<T> {
    let bytes = oaf_store::files::read(path, parse::MAX_BYTES)
        .map_err(|why| invalid(format!("cannot read {}: {why}", path.display())))?;
    parse(&bytes).map_err(|why| invalid(format!("{}: {why}", path.display())))
}

pub(crate) fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Opens a source as it is written in a file, with each `${NAME}` taken from the environment.
pub(crate) fn open_source(written: &SourceConfig) -> Result<Box<dyn RecordSource>> {
    crate::sources::open(&verify::expand_source(written, &env).map_err(invalid)?)
}

pub(crate) fn pace(config: &SourceConfig) -> Pace {
    let seconds = |value: Option<f64>, default| {
        Duration::try_from_secs_f64(value.unwrap_or(default)).unwrap_or_default()
    };
    Pace {
        poll: seconds(config.poll_interval_s, 0.2).max(Duration::from_millis(10)),
        settle: seconds(config.settle_s, 0.0),
    }
}

//! `observation.json`: the screens of a run that stopped or healed. They hold record data, and no secret.

use crate::Params;
use crate::screen::Screen;
use serde::{Deserialize, Serialize};

pub const OBSERVATION_FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub observation_format: u32,
    /// Of the program whose steps the views name. Empty for the screens of a recording.
    pub bundle_digest: String,
    pub params: Params,
    /// The last view is the screen of a stop.
    pub stopped: bool,
    /// The store confirmed the run's save.
    pub verified: bool,
    pub views: Vec<View>,
}

/// The screen on which a step found its control, or gave up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub step_id: String,
    pub screen: Screen,
}

//! What a bundle may ask for: how many steps, which files, and how much of them.

use crate::text::quoted;
use oaf_model::anchor::Anchor;
use serde_json::Value;

const MOST_STEPS: usize = 5_000;
/// Each step holds its own copy, so one file counts as often as it is named.
const MOST_PICTURE_BYTES: usize = 128 << 20;
const FARTHEST_PX: u64 = 1_000_000;

pub fn check_step_count(steps: usize) -> Result<(), String> {
    match steps > MOST_STEPS {
        true => Err(format!("it has {steps} steps, over the limit of {MOST_STEPS}; split the task")),
        false => Ok(()),
    }
}

/// Refuses a parsed `workflow.json` that names a file outside its bundle, whether or not it can be run.
pub fn check_file_names(raw: &Value) -> Result<(), String> {
    let listed = raw["manifest"]["file_hashes"].as_object().into_iter().flatten();
    listed.map(|(name, _)| name.as_str()).try_for_each(check_file_name)?;
    // Anchors also stand in graphs and in conditions.
    let mut left = vec![raw];
    while let Some(value) = left.pop() {
        let checks = value["expect"].as_array().into_iter().flatten();
        let names = checks.chain([&value["anchor"]]).flat_map(|it| [&it["template"], &it["identifier_crop"]]);
        names.filter_map(Value::as_str).try_for_each(check_file_name)?;
        left.extend(value.as_array().into_iter().flatten());
        left.extend(value.as_object().into_iter().flat_map(|members| members.values()));
    }
    Ok(())
}

/// By the rules of every system, since bundles travel.
fn check_file_name(name: &str) -> Result<(), String> {
    let is_rooted = name.starts_with(['/', '\\']) || name.as_bytes().get(1) == Some(&b':');
    match is_rooted || name.split(['/', '\\']).any(|part| part.trim_end() == "..") {
        true => {
            Err(format!("the path {} leads out of its folder; keep the file under templates/", quoted(name)))
        }
        false => Ok(()),
    }
}

/// So that sums and products of places cannot overflow.
pub(super) fn check_places(mut numbers: impl Iterator<Item = i64>) -> Result<(), String> {
    match numbers.find(|number| number.unsigned_abs() > FARTHEST_PX) {
        Some(number) => Err(format!("{number} is no place on a screen")),
        None => Ok(()),
    }
}

pub(super) fn places(anchor: &Anchor) -> impl Iterator<Item = i64> {
    let ways = anchor.landmarks.iter().flat_map(|mark| [mark.dx_px, mark.dy_px]).flatten().map(i64::from);
    anchor.region.into_iter().chain(anchor.identifier_region).chain(anchor.click_point).chain(ways)
}

/// Hands out a bundle's pictures, and counts them.
pub(super) struct Pictures<'a> {
    file: &'a dyn Fn(&str) -> Vec<u8>,
    bytes: usize,
}

impl<'a> Pictures<'a> {
    pub fn new(file: &'a dyn Fn(&str) -> Vec<u8>) -> Self {
        Self { file, bytes: 0 }
    }

    /// Empty if there is no such file.
    pub fn take(&mut self, name: &str) -> Result<Vec<u8>, String> {
        let png = (self.file)(name);
        self.bytes += png.len();
        match self.bytes > MOST_PICTURE_BYTES {
            true => {
                Err(format!("the steps' pictures pass the limit of {} MiB in all", MOST_PICTURE_BYTES >> 20))
            }
            false => Ok(png),
        }
    }
}

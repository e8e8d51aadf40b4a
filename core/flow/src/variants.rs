//! Sets of variants: programs for one task, of which each entry gets exactly one. See `docs/chains.md`.
//!
//! [`Run`] takes a set's folder like any other bundle.

use crate::anchored::Eyes;
use crate::error::{Result, invalid};
use crate::{Hooks, Run, RunOptions, files};
use oaf_engine::anchored::picture::Picture;
use oaf_engine::anchored::vision::Vision;
use oaf_engine::variants::{self as rules, Glance, fits_the_inputs, needs_text, needs_the_screen};
use oaf_model::parse;
use oaf_model::variants::{VARIANT_SET_SCHEMA, Variant, VariantSet};
use oaf_store::bundle::{self, VARIANT_SET};
use oaf_store::files::{Lock, cannot, parent};
use std::path::Path;

pub use oaf_model::variants::{Evaluation, Route, Theme, When};

/// Writes a new set from a JSON or YAML file of `{name, variants: [{name, bundle, when}]}`, whose paths lead from
/// its own folder. Returns the variants' names.
pub fn author(spec: impl AsRef<Path>, out: impl AsRef<Path>, name: Option<&str>) -> Result<Vec<String>> {
    let mut set: VariantSet = files::read(spec.as_ref(), parse::file)?;
    VARIANT_SET_SCHEMA.clone_into(&mut set.schema_version);
    name.into_iter().for_each(|name| name.clone_into(&mut set.name));
    for Variant { program, .. } in &mut set.variants {
        *program =
            bundle::pin(&program.name, &parent(spec.as_ref()).join(&program.bundle)).map_err(invalid)?;
    }
    write(out.as_ref(), set, false)
}

/// Adds a variant to a set, or makes a new set of one. Returns the variants' names.
pub fn add(
    dir: impl AsRef<Path>,
    name: &str,
    program: impl AsRef<Path>,
    when: When,
    derived_from: Option<&str>,
) -> Result<Vec<String>> {
    let dir = dir.as_ref();
    let program = bundle::pin(name, program.as_ref()).map_err(invalid)?;
    let turn = dir.join(VARIANT_SET).exists().then(|| Lock::take(&dir.join(".lock"))).transpose();
    let turn = turn.map_err(cannot("write to", dir)).map_err(invalid)?;
    let mut set = match turn {
        Some(_) => read(dir)?,
        None => VariantSet {
            schema_version: VARIANT_SET_SCHEMA.to_owned(),
            name: dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            variants: Vec::new(),
        },
    };
    if let Some(unknown) = derived_from.filter(|from| set.variants.iter().all(|it| it.program.name != *from))
    {
        return Err(invalid(format!("the set has no variant {unknown:?} to derive one from")));
    }
    set.variants.push(Variant { program, when, derived_from: derived_from.map(str::to_owned) });
    write(dir, set, turn.is_some())
}

fn write(dir: &Path, set: VariantSet, is_extended: bool) -> Result<Vec<String>> {
    let names = set.variants.iter().map(|it| it.program.name.clone()).collect();
    bundle::write_variants(dir, set, is_extended).map(|_| names).map_err(invalid)
}

fn read(dir: &Path) -> Result<VariantSet> {
    if !dir.join(VARIANT_SET).is_file() {
        return Err(invalid(format!(
            "{} has no {VARIANT_SET}; make a set with `variants add`",
            dir.display()
        )));
    }
    files::read(&dir.join(VARIANT_SET), parse::file)
}

/// The set as JSON, once each of its bundles has been checked.
pub fn show(dir: impl AsRef<Path>) -> Result<String> {
    let set = read(dir.as_ref())?;
    bundle::read(dir.as_ref()).map_err(invalid)?;
    serde_json::to_string_pretty(&set).map_err(invalid)
}

/// Which variant a run with `options` would get. Where the screen decides, the app is opened and given no input,
/// unless `first_screen` names a PNG to read in its place.
pub fn route(options: &RunOptions, first_screen: Option<&Path>) -> Result<Route> {
    let (set, params) = (read(&options.bundle)?, &options.params);
    let whole = bundle::read(&options.bundle).map_err(invalid)?.workflow;
    let fitting = || set.variants.iter().map(|it| &it.when).filter(|when| fits_the_inputs(when, params));
    let mut route = match first_screen {
        _ if !fitting().any(needs_the_screen) => rules::route(&set, params, Err("")),
        Some(png) => {
            let glance = glance_at(png, fitting().any(needs_text));
            rules::route(&set, params, glance.as_ref().map_err(String::as_str))
        }
        // A rehearsal needs no more parameters than those that choose.
        None => Run::prepare(&RunOptions { replay: true, ..options.clone() })?
            .look_at_first_screen(&set, &mut Hooks::default()),
    };
    whole.digest().clone_into(&mut route.variant_set_digest);
    Ok(route)
}

fn glance_at(png: &Path, reads: bool) -> std::result::Result<Glance, String> {
    let bytes = oaf_store::files::read(png, parse::MAX_BYTES).map_err(|why| cannot("read", png)(why).0)?;
    let picture =
        Picture::from_png(&bytes).ok_or_else(|| format!("{} is not a PNG picture", png.display()))?;
    let lines = if reads { Eyes::new(None).lines(&picture)? } else { Vec::new() };
    Ok(Glance { lines: lines.into_iter().map(|line| line.text).collect(), theme: rules::theme_of(&picture) })
}

//! What this computer, or the one behind a relay, can drive. It gives no input and reads no window's content.

use oaf_desktop::relay::{Client, Token};
use oaf_desktop::{Desk, DeskError, Rect};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    pub schema_version: &'static str,
    pub checks: Vec<Check>,
    /// For `web`, `desktop` and `remote`, the checks that stand in its way. None means that it can be driven.
    pub missing: BTreeMap<&'static str, Vec<&'static str>>,
    /// The programs that have a window open, by a name that `record` takes.
    pub apps: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// `browser`, `display` or `relay`, `accessibility`, `capture`, `recording`, `ocr`.
    pub name: &'static str,
    pub ok: bool,
    /// What was found, or what is wrong and its fix.
    pub detail: String,
}

impl Checkup {
    /// With `agent_url`, of the desktop behind that relay.
    pub fn take(agent_url: Option<&str>) -> Self {
        let mut checks = Vec::new();
        let mut note = |name, found: Result<String, String>| {
            checks.push(Check { name, ok: found.is_ok(), detail: found.unwrap_or_else(|why| why) });
        };
        note("browser", oaf_web::find_browser().map(|path| path.display().to_string()).map_err(|why| why.0));
        let (way, opened) = match agent_url {
            Some(url) => ("relay", connect(url)),
            None => ("display", oaf_desktop::local()),
        };
        let mut apps = BTreeSet::new();
        let said = |found: Result<(), DeskError>, what: &str| {
            found.map(|()| what.to_owned()).map_err(|why| why.to_string())
        };
        match opened.and_then(|mut desk| Ok((desk.windows()?, desk))) {
            Ok((windows, mut desk)) => {
                let main = windows.iter().filter(|window| window.owner.is_none() && !window.is_popup);
                apps.extend(main.clone().filter_map(|window| window.app_names.first().cloned()));
                note(way, Ok(format!("{} open windows", main.count())));
                note("accessibility", said(desk.read(&[]).map(drop), "controls can be read"));
                let corner = Rect { x: 0, y: 0, width: 1, height: 1 };
                note("capture", said(desk.capture(corner).map(drop), "the screen can be seen"));
                // No window here is ours, so nobody's input is heard. Behind a relay the number could be anyone's.
                if agent_url.is_none() {
                    note("recording", said(desk.listen(std::process::id()), "a person's input can be heard"));
                }
            }
            Err(why) => note(way, Err(why.to_string())),
        }
        let models = oaf_pixels::ocr::Ocr::default().models();
        note("ocr", models.map(|folder| folder.display().to_string()).map_err(|why| why.to_string()));

        let lacking = |needs: &[&str]| {
            checks
                .iter()
                .filter(|check| !check.ok && needs.contains(&check.name))
                .map(|check| check.name)
                .collect()
        };
        let missing = BTreeMap::from([
            ("web", lacking(&["browser"])),
            ("desktop", lacking(&[way, "accessibility"])),
            ("remote", lacking(&[way, "capture", "ocr"])),
        ]);
        Self { schema_version: "openadapt.doctor/v1", checks, missing, apps }
    }
}

fn connect(url: &str) -> Result<Box<dyn Desk>, DeskError> {
    Ok(Box::new(Client::connect(url, &Token::from_env()?)?))
}

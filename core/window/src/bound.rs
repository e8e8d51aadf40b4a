//! Chooses exactly one window, and reads it with its own dialogs and menus.

use crate::title;
use oaf_desktop::{Desk, DeskError, Result, View, Window, WindowId};
use oaf_engine::text::quoted;
use oaf_model::window::WindowSpec;
use std::time::{Duration, Instant};

const MOST_LISTED: usize = 12;
const MOST_OWNERS: usize = 16;
/// An app that has just been started may not have shown its window yet.
const TO_APPEAR: Duration = Duration::from_secs(3);

/// The one main window that fits. The error lists those that there are.
pub fn choose(windows: &[Window], spec: &WindowSpec) -> std::result::Result<Window, String> {
    let listed = |all: &[&Window]| {
        let one = |window: &&Window| {
            format!(
                "{} of {}",
                quoted(&window.title),
                quoted(window.app_names.first().map_or("", |name| name))
            )
        };
        all.iter().take(MOST_LISTED).map(one).collect::<Vec<_>>().join(", ")
    };
    let wanted = match (spec.app.as_str(), spec.title.as_str()) {
        (app, "") => format!("the app {}", quoted(app)),
        ("", title) => format!("the title {}", quoted(title)),
        (app, title) => format!("the app {} and the title {}", quoted(app), quoted(title)),
    };
    match (fitting(windows, spec).as_slice(), mains(windows).as_slice()) {
        (_, []) => Err("no window is open on this desktop; start the app first".to_owned()),
        (_, all) if spec.app.is_empty() && spec.title.is_empty() => Err(format!(
            "say which window with --window APP or --window-title TEXT. Open now: {}",
            listed(all)
        )),
        ([only], _) => Ok((*only).clone()),
        ([], all) => Err(format!(
            "no window has {wanted}; start the app, or name another with --window and --window-title. Open now: {}",
            listed(all)
        )),
        (several, _) => Err(format!(
            "{} windows have {wanted}: {}. Close all but one, or tell them apart with --window-title",
            several.len(),
            listed(several)
        )),
    }
}

fn mains(windows: &[Window]) -> Vec<&Window> {
    let is_owned = |window: &Window| windows.iter().any(|other| Some(other.id) == window.owner);
    windows.iter().filter(|window| !window.is_popup && !is_owned(window)).collect()
}

fn fitting<'w>(windows: &'w [Window], spec: &WindowSpec) -> Vec<&'w Window> {
    let plain = |name: &str| name.to_lowercase().trim_end_matches(".exe").to_owned();
    let app = plain(&spec.app);
    let named =
        |window: &Window, test: &dyn Fn(String) -> bool| window.app_names.iter().any(|it| test(plain(it)));
    let mut mains = mains(windows);
    // Part of a name will do only if no program has it whole.
    let is_whole = mains.iter().any(|window| named(window, &|name| name == app));
    mains.retain(|window| {
        (app.is_empty() || named(window, &|name| if is_whole { name == app } else { name.contains(&app) }))
            && title::matches(&spec.title, &window.title)
    });
    mains
}

pub(crate) struct Bound {
    /// As it was when it was chosen.
    pub main: Window,
    /// Every window that was open then.
    pub earlier: Vec<WindowId>,
}

/// One reading, with the windows that it is of: the main one first.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Reading {
    pub view: View,
    pub windows: Vec<Window>,
}

impl Bound {
    pub fn new(desk: &mut dyn Desk, spec: &WindowSpec) -> Result<Self> {
        let (began, mut windows) = (Instant::now(), desk.windows()?);
        while fitting(&windows, spec).is_empty() && began.elapsed() < TO_APPEAR {
            std::thread::sleep(Duration::from_millis(100));
            windows = desk.windows()?;
        }
        let main = choose(&windows, spec).map_err(DeskError::Missed)?;
        Ok(Self { main, earlier: windows.iter().map(|window| window.id).collect() })
    }

    /// The main window, then its own from back to front. Empty once it has closed.
    pub fn family(&self, desk: &mut dyn Desk) -> Result<Vec<Window>> {
        let all = desk.windows()?;
        let by_id = |id| all.iter().find(|window| window.id == id);
        let Some(main) = by_id(self.main.id).filter(|main| main.process == self.main.process) else {
            return Ok(Vec::new());
        };
        let is_its_own = |window: &&Window| {
            let owners = std::iter::successors(Some(*window), |window| by_id(window.owner?));
            let top = owners.take(MOST_OWNERS).last().unwrap_or(window);
            // Not every toolkit says whose a dialog is. Another document's window was there before.
            let is_new = top.is_popup || !self.earlier.contains(&top.id);
            window.id != main.id
                && (top.id == main.id || (is_new && main.process != 0 && top.process == main.process))
        };
        Ok(std::iter::once(main).chain(all.iter().filter(is_its_own)).cloned().collect())
    }
}

impl Reading {
    pub fn window(&self, id: WindowId) -> Option<&Window> {
        self.windows.iter().find(|window| window.id == id)
    }

    pub fn dialogs(&self) -> Vec<WindowId> {
        self.windows.iter().skip(1).filter(|window| !window.is_popup).map(|window| window.id).collect()
    }
}

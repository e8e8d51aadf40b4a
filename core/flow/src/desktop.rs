//! Which desktop window a task is shown or run in, and the way to it.

use crate::error::{Result, invalid, unavailable};
use oaf_desktop::{Desk, relay};
use oaf_engine::ports::{Surface, SurfaceError};
use oaf_model::config::Backend;
use oaf_model::window::{DesktopKind, WindowSpec};
use oaf_model::workflow::Workflow;
use oaf_model::{Params, canon};
use serde::{Deserialize, Serialize};
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

const WAIT_FOR_THE_DESKTOP: Duration = Duration::from_secs(90);

/// What is set here comes before what the deploy file says, and that before what the bundle remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WindowOptions {
    /// `web`, `linux`, `windows`, `macos`, `rdp` or `citrix`.
    pub backend: Option<String>,
    /// A name of the window's program.
    pub app: Option<String>,
    /// The window's whole title, in which `*` stands for any text.
    pub title: Option<String>,
    /// The window takes no input unless it shows this.
    pub readiness_text: Option<String>,
    /// The relay on the computer that shows the window.
    pub agent_url: Option<String>,
}

impl WindowOptions {
    /// The window that the `backend` section of a deploy file names.
    pub fn from_backend(section: serde_json::Value) -> Result<Self> {
        let options = Self::of(&oaf_model::parse::typed(section).map_err(invalid)?);
        options.spec().map(|_| options)
    }

    /// It is kept in run folders and caches.
    fn check_relay(&self) -> Result<()> {
        match self.agent_url.as_ref().is_some_and(|url| url.contains(['@', '?'])) {
            true => Err(invalid("a relay's address is HOST:PORT; its token goes in OAFLOW_AGENT_TOKEN")),
            false => Ok(()),
        }
    }

    fn of(backend: &Backend) -> Self {
        let part = |text: &Option<String>| text.as_ref().map(|text| format!("*{text}*"));
        let (app, title) = match backend.kind.as_deref() {
            Some("linux") => (backend.linux_app.clone(), backend.linux_window_title.clone()),
            Some("macos") => (backend.macos_app.clone(), part(&backend.macos_window_title)),
            Some("rdp" | "citrix") => {
                (backend.rdp_window.clone(), backend.rdp_window_title.clone().or(part(&backend.rdp_host)))
            }
            _ => (None, None),
        };
        Self {
            backend: backend.kind.clone(),
            app: app.or(backend.window.clone()),
            title: title.or(part(&backend.window_title)),
            readiness_text: backend.rdp_readiness_text.clone(),
            agent_url: backend.agent_url.clone(),
        }
    }

    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// `None` for the web.
    fn kind(&self) -> Result<Option<DesktopKind>> {
        let unknown = |name| {
            invalid(format!("the backend {name:?} is none of web, linux, windows, macos, rdp and citrix"))
        };
        let name = self.backend.as_deref().filter(|name| *name != "web");
        name.map(|name| DesktopKind::named(name).ok_or_else(|| unknown(name))).transpose()
    }

    fn apply(&self, spec: &mut WindowSpec) {
        let texts = [&mut spec.app, &mut spec.title, &mut spec.readiness_text, &mut spec.agent_url];
        for (own, given) in
            texts.into_iter().zip([&self.app, &self.title, &self.readiness_text, &self.agent_url])
        {
            given.iter().for_each(|given| own.clone_from(given));
        }
    }

    /// The window to record in.
    pub(crate) fn spec(&self) -> Result<WindowSpec> {
        self.check_relay()?;
        let kind = self.kind()?.ok_or_else(|| {
            invalid("say which desktop with --backend linux, windows, macos, rdp or citrix")
        })?;
        let mut spec = WindowSpec { kind, ..WindowSpec::default() };
        self.apply(&mut spec);
        Ok(spec)
    }

    /// The window to run in, or `None` for a web app.
    pub(crate) fn for_run(&self, workflow: &Workflow, deployed: &Backend) -> Result<Option<WindowSpec>> {
        self.check_relay()?;
        let deployed = Self::of(deployed);
        let taught = workflow.window.as_ref().map_or("web", |window| window.kind.as_str());
        let mut spec = workflow.window.clone();
        let asked = if self.backend.is_some() { self } else { &deployed };
        match (asked.kind()?, &mut spec) {
            _ if asked.backend.as_deref().is_none_or(|name| name == taught) => {}
            // The two differ only in the client.
            (Some(kind), Some(spec)) if kind.is_pixels() && spec.kind.is_pixels() => spec.kind = kind,
            _ => {
                return Err(invalid(format!(
                    "the backend is {:?}, but this program was recorded on {taught}; record it again there",
                    asked.backend.as_deref().unwrap_or_default()
                )));
            }
        }
        match &mut spec {
            Some(spec) => [&deployed, self].into_iter().for_each(|options| options.apply(spec)),
            None if !(Self { backend: None, ..self.clone() }).is_unset() => {
                return Err(invalid("this program was recorded on the web, so it has no window to choose"));
            }
            None => {}
        }
        Ok(spec)
    }
}

pub(crate) fn open_desk(spec: &WindowSpec) -> Result<Box<dyn Desk>> {
    open_desk_with(spec, None)
}

fn open_desk_with(spec: &WindowSpec, ocr_models: Option<PathBuf>) -> Result<Box<dyn Desk>> {
    let desk: Box<dyn Desk> = if spec.agent_url.is_empty() {
        if !spec.kind.is_pixels() && spec.kind.as_str() != std::env::consts::OS {
            return Err(invalid(format!(
                "this computer cannot drive {} apps; run there, or reach that computer's relay with --agent-url",
                spec.kind.as_str()
            )));
        }
        oaf_desktop::local().map_err(unavailable)?
    } else {
        let token = relay::Token::from_env().map_err(invalid)?;
        Box::new(relay::Client::connect(&spec.agent_url, &token).map_err(unavailable)?)
    };
    if spec.kind.is_pixels() {
        return Ok(Box::new(oaf_pixels::PixelDesk::new(desk, ocr_models)));
    }
    Ok(desk)
}

/// A desktop has one keyboard, so runs on it take turns. The turn lasts as long as the file is open.
pub(crate) fn take_turn(
    spec: &WindowSpec,
    canceled: &dyn Fn() -> bool,
) -> std::result::Result<File, SurfaceError> {
    let env = |name| std::env::var(name).unwrap_or_default();
    let desktop =
        if spec.agent_url.is_empty() { env("DISPLAY") + &env("USER") } else { spec.agent_url.clone() };
    let path =
        std::env::temp_dir().join(format!("openadapt-flow-desktop-{:.16}.lock", canon::sha256(desktop)));
    let cannot = |why: std::io::Error| SurfaceError::Broken(format!("cannot lock {}: {why}", path.display()));
    let file = File::create_new(&path).or_else(|_| File::open(&path)).map_err(cannot)?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(why)) => return Err(cannot(why)),
            Err(_) if canceled() || began.elapsed() > WAIT_FOR_THE_DESKTOP => {
                return Err(SurfaceError::Broken("another run is still using this desktop".to_owned()));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

pub(crate) fn surface(
    spec: &WindowSpec,
    values: Vec<String>,
    ocr_models: Option<PathBuf>,
) -> std::result::Result<Box<dyn Surface>, SurfaceError> {
    let desk = open_desk_with(spec, ocr_models).map_err(|why| SurfaceError::Broken(why.to_string()))?;
    Ok(Box::new(oaf_window::WindowSurface::new(desk, spec.clone()).expecting(values)))
}

/// What a run enters or looks for, secrets aside.
pub(crate) fn values(workflow: &Workflow, params: &Params) -> Vec<String> {
    let steps = || workflow.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.then));
    let typed = steps().filter(|step| step.param.is_none()).filter_map(|step| step.text.clone());
    let keys = steps()
        .flat_map(|step| &step.target.row)
        .flat_map(|row| &row.keys)
        .filter_map(|key| key.value.literal.clone());
    // A reader of pixels keeps an icon's picture in its id.
    let icons = steps().map(|step| step.target.id.clone()).filter(|id| id.starts_with("icon-"));
    params.values().cloned().chain(typed).chain(keys).chain(icons).collect()
}

//! What a caller says about a run.

use crate::approval::ApprovalOptions;
use oaf_engine::ports::Approver;
use oaf_engine::run::Progress;
use oaf_model::Params;
use oaf_model::config::{ApprovalMode, Profile};
use oaf_web::Standby;
use std::path::PathBuf;

/// What is set here comes before what the deploy file says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    pub bundle: PathBuf,
    pub params: Params,
    /// One id gives at most one save. Without one, a new id is made.
    pub request_id: Option<String>,
    /// A deploy file to use in place of the bundle's own.
    pub config: Option<PathBuf>,
    pub url: Option<String>,
    /// With any of it set, even a `replay` reads its save back.
    pub source: crate::SourceOverride,
    pub run_dir: Option<PathBuf>,
    /// A file, or a `postgresql://` URL.
    pub ledger: Option<PathBuf>,
    pub profile: Option<Profile>,
    pub approval_mode: Option<ApprovalMode>,
    pub approvals: ApprovalOptions,
    /// A rehearsal: it does save, with the recorded values as defaults, but reads nothing back.
    pub replay: bool,
    pub headed: bool,
    pub browser_cdp_endpoint: Option<String>,
    pub browser_page_url: Option<String>,
    /// Refuse any bundle but the one with this digest.
    pub pin_digest: Option<String>,
    /// Refuse a program that fails this policy: a built-in one's name, or the path of a file.
    pub policy: Option<String>,
    /// Keep a picture of the last screen even when all went well.
    pub screenshot: bool,
    /// Width and height of a headless browser, in place of the demonstration's.
    pub viewport: Option<[u32; 2]>,
    /// A worklist's row, which has been edited since an attempt that saved nothing.
    pub(crate) may_correct: bool,
    /// The file of a saved session to begin with. A sign-in during the run renews it.
    pub session: Option<PathBuf>,
    /// A program that signs in, for when the app asks for a password before the save.
    pub sign_in: Option<PathBuf>,
    /// After a successful run, write a new bundle here with the repairs that it proposed.
    pub save_healed_to: Option<PathBuf>,
    /// Run the repair of `bundle` that is in use in this store, and count the run if that is in its canary.
    pub repair_store: Option<PathBuf>,
    pub(crate) repair: crate::repair::InUse,
    /// A model may propose a control in place of one that has gone. It needs `ANTHROPIC_API_KEY`.
    pub allow_model_grounding: bool,
    /// In place of the desktop window that the bundle remembers.
    pub window: crate::WindowOptions,
    /// Send the save by its hand-written `api_binding`. An admitted request needs no option.
    pub api_actuator: Option<crate::api::Actuator>,
    /// A trial of an agent's draft on the way to its admission.
    pub(crate) canary: bool,
}

impl RunOptions {
    pub fn new(bundle: impl Into<PathBuf>) -> Self {
        Self { bundle: bundle.into(), ..Self::default() }
    }
}

/// A browser that stays open from one run to the next, for one run at a time. It is launched when first
/// needed, and again after a crash. Runs share no cookies or storage. Dropping it ends the browser.
#[derive(Default)]
pub struct WarmBrowser(pub(super) Standby);

impl WarmBrowser {
    pub fn new() -> Self {
        Self::default()
    }
}

/// How a host takes part in a run.
#[derive(Default)]
#[must_use]
pub struct Hooks<'a> {
    pub(crate) approver: Option<&'a mut dyn Approver>,
    pub(super) progress: Option<&'a mut dyn FnMut(Progress<'_>)>,
    pub(crate) canceled: Option<&'a dyn Fn() -> bool>,
    pub(super) browser: Option<&'a mut WarmBrowser>,
    pub(crate) backend: Option<&'a mut dyn crate::backend::Backend>,
    pub(super) keeper: Option<std::sync::mpsc::Sender<oaf_engine::run::Stuck>>,
}

impl<'a> Hooks<'a> {
    /// Answers in place of the signed answers of [`RunOptions::approvals`].
    pub fn approver(self, approver: &'a mut dyn Approver) -> Self {
        Self { approver: Some(approver), ..self }
    }

    pub fn progress(self, progress: &'a mut dyn FnMut(Progress<'_>)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Runs on the host's own screen in place of a browser. The bundle must have been recorded on one.
    pub fn backend(self, backend: &'a mut dyn crate::backend::Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Spares the run a browser's start.
    pub fn browser(self, browser: &'a mut WarmBrowser) -> Self {
        Self { browser: Some(browser), ..self }
    }

    /// Asked between inputs. Once a save has left, the run still reads back.
    pub fn canceled(self, canceled: &'a dyn Fn() -> bool) -> Self {
        Self { canceled: Some(canceled), ..self }
    }
}

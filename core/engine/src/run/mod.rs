//! Runs a program on a surface. [`Runner::run`] walks the steps; `step` does an ordinary one, and
//! `saving` takes the save through [`crate::save`].

mod afterwards;
mod anchored;
mod asking;
mod branches;
mod direct;
mod grounding;
mod in_window;
mod meanwhile;
mod mend;
mod mirrors;
mod observed;
mod parts;
mod probe;
mod report;
mod saving;
mod sign_in;
mod step;
pub(crate) mod store;
mod wording;

pub use grounding::Grounder;
pub use mend::{Offer, Stuck};
pub use observed::conceal;
pub use parts::parts;
pub(crate) use parts::{not_reached, partly_done, prepend};
pub use probe::{Probed, Prober, STORE_CHANGED, check_probe, probe, task_tables};
pub(crate) use saving::page;
pub use sign_in::SignIn;
pub(crate) use step::check_entry;
pub use store::preflight;

use crate::fence::Fence;
use crate::inputs::Inputs;
use crate::ports::{Approver, Clock, Ledger, RecordSource, Surface, SurfaceError};
use crate::request::address;
use crate::save::{Attempt, Pace, Store};
use oaf_model::config::{ApprovalMode, Profile};
use oaf_model::records::Record;
use oaf_model::report::{Outcome, Report, StepResult, Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::traffic::Traffic;
use oaf_model::workflow::{Step, Workflow};
use std::sync::Arc;

/// What a run is asked to do.
pub struct Job<'a> {
    pub workflow: &'a Workflow,
    /// What [`parts`] makes of it.
    pub parts: &'a [Workflow],
    pub url: &'a str,
    /// The program's requests, with any that the deployment declares harmless.
    pub traffic: Traffic,
    pub profile: Profile,
    pub pace: Pace,
    pub sign_in: SignIn,
    /// Matters only with an approver.
    pub approval_mode: ApprovalMode,
    /// Why even `problems_only` asks about every save just now.
    pub standing_problem: Option<String>,
}

/// What a run acts through.
pub struct World<'a> {
    pub ledger: &'a mut dyn Ledger,
    /// None: a rehearsal, which reads nothing back.
    pub source: Option<&'a mut dyn RecordSource>,
    /// None: no save waits for a yes.
    pub approver: Option<&'a mut dyn Approver>,
    pub clock: &'a dyn Clock,
    pub progress: &'a mut dyn FnMut(Progress<'_>),
    /// Asked between inputs. Once the permit is spent, the run reads back whatever this says.
    pub canceled: &'a dyn Fn() -> bool,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A step begins. `number` counts from 1.
    Step {
        number: usize,
        of: usize,
        intent: &'a str,
    },
    ReadingBack,
    /// The approver has been asked, and has not answered at once.
    AwaitingAnswer,
}

pub struct Runner<'a> {
    job: Job<'a>,
    world: World<'a>,
    inputs: Inputs,
    attempt: Attempt,
    fence: Arc<Fence>,
    results: Vec<StepResult>,
    /// The latest observation.
    screen: Screen,
    /// The rows to be changed, as they were before their form was opened.
    opened: Option<Vec<Record>>,
    /// Likewise the records that were looked up, each with its table.
    records: Vec<(String, Record)>,
    approved: Option<bool>,
    observed: Option<&'a mut Option<oaf_model::observation::Observation>>,
    walk: anchored::Walk,
    decisions: branches::Decisions,
    /// How many results there were when the app last took a password.
    signed_in_at: usize,
    probing: Option<probe::Probing<'a>>,
    keeper: Option<std::sync::mpsc::Sender<Stuck>>,
    /// The whole program. `job.workflow` is its current part.
    whole: &'a Workflow,
    done: Vec<parts::Done>,
    /// The first part's attempt, once `attempt` is a later one's.
    first: Option<Attempt>,
    /// Why the next part could not begin.
    blocked: Option<String>,
    /// The request was tried before, so a person may have made its entry since.
    came_back: bool,
    /// This run has looked, and nobody had.
    found_no_entry: bool,
    /// In a desktop window: how often the store held this run's values at the outset.
    stored_at_first: Option<usize>,
    grounder: Option<&'a mut dyn Grounder>,
    model_calls: u32,
    direct: direct::State<'a>,
}

impl<'a> Runner<'a> {
    pub fn new(mut job: Job<'a>, world: World<'a>, inputs: Inputs, attempt: Attempt) -> Self {
        let whole = job.workflow;
        job.workflow = job.parts.first().unwrap_or(whole);
        job.traffic.harmless.extend(job.sign_in.shapes.iter().cloned());
        let fence = Arc::new(Fence::new(&address(job.url).origin, job.traffic.clone()));
        Self {
            came_back: attempt.came_back(),
            found_no_entry: false,
            stored_at_first: None,
            grounder: None,
            model_calls: 0,
            direct: direct::State::default(),
            job,
            world,
            inputs,
            attempt,
            fence,
            results: Vec::new(),
            screen: Screen::default(),
            opened: None,
            records: Vec::new(),
            approved: None,
            observed: None,
            walk: anchored::Walk::default(),
            decisions: branches::Decisions::default(),
            signed_in_at: 0,
            probing: None,
            keeper: None,
            whole,
            done: Vec::new(),
            first: None,
            blocked: None,
        }
    }

    /// Runs the program, or only reads back if a save has already left under this request id.
    /// `start` is called only when a surface is needed. Returns the report and the last screen,
    /// which is kept for a stop or when `always_screenshot` is set.
    pub fn run<'s>(
        mut self,
        start: impl FnOnce() -> Result<Box<dyn Surface + 's>, SurfaceError>,
        always_screenshot: bool,
    ) -> (Report, Option<Vec<u8>>) {
        let began = self.world.clock.elapsed();
        let mut picture = None;
        let caught_up = self.catch_up();
        if self.attempt.is_fresh() && !(caught_up.is_ok() && self.ends_directly()) {
            match caught_up.and_then(|()| start().map_err(surface_stop)) {
                Ok(mut surface) => picture = self.run_on(surface.as_mut(), always_screenshot),
                Err(stop) => self.stop(stop),
            }
        }
        // A save may turn out to be confirmed only once its page is closed. The rest are then still to be made.
        while self.blocked.is_none() && self.advance() {
            match self.attempt.is_fresh() {
                true => self.stop(Stop::new(StopKind::Platform, "the page had been closed")),
                false => self.read_back(),
            }
        }
        self.first.iter().chain([&self.attempt]).for_each(|attempt| attempt.close(self.world.ledger));
        let report = Report { total_ms: self.ms_since(began), ..self.final_report(picture.is_some()) };
        self.finish_views(&report);
        (report, picture)
    }

    /// Passes the saves that need no screen, because they have left or a person has made them.
    fn catch_up(&mut self) -> Result<(), Stop> {
        loop {
            if self.attempt.is_fresh() {
                self.check_cancel()?;
                self.look_early()?;
            }
            if self.attempt.is_fresh() {
                self.read_opened()?;
                self.note_outset();
                return Ok(());
            }
            self.read_back();
            if !self.advance() {
                return Ok(());
            }
        }
    }

    fn run_on(&mut self, surface: &mut dyn Surface, always_screenshot: bool) -> Option<Vec<u8>> {
        let mut ended = match self.job.workflow.is_anchored() {
            true => self.anchored_steps(surface),
            false => self.signed_in_steps(surface, true),
        };
        while ended.is_ok() && self.attempt.standing().intent.is_some() {
            self.note_place(surface);
            self.read_back();
            if !self.advance() {
                break;
            }
            ended = self.look_early().and_then(|()| self.next_steps(surface));
        }
        self.note_stop();
        let saved = self.attempt.standing().intent.is_some();
        let fine =
            ended.is_ok() && (!saved || self.attempt.standing().outcome() != Outcome::ReconciliationRequired);
        let picture = if fine && !always_screenshot { None } else { self.screenshot(surface) };
        self.lead_on(surface);
        self.hold_page(surface, &ended);
        let discarded = surface.close();
        match ended {
            Err(stop) => self.end_unsaved(stop, discarded),
            Ok(()) if !saved => self.attempt.finish(self.world.ledger),
            Ok(()) => {}
        }
        picture
    }

    /// `steps` follow `before` others, in a program that has `of`.
    fn steps(
        &mut self,
        surface: &mut dyn Surface,
        steps: &[Step],
        before: usize,
        of: usize,
    ) -> Result<(), Stop> {
        for (index, step) in steps.iter().enumerate() {
            (self.world.progress)(Progress::Step { number: before + index + 1, of, intent: &step.intent });
            let began = self.world.clock.elapsed();
            let mut result = StepResult {
                step_id: step.id.clone(),
                intent: step.intent.clone(),
                risk: step.risk,
                ..StepResult::default()
            };
            let done = self.step(surface, step, &mut result);
            (result.ok, result.elapsed_ms) = (done.is_ok(), self.ms_since(began));
            self.results.push(result);
            done?;
            if step.saves() {
                break;
            }
        }
        Ok(())
    }

    fn take(&mut self, surface: &mut dyn Surface, step: &Step, result: &mut StepResult) -> Result<(), Stop> {
        self.demand_of_harmless();
        if self.probing.is_some() {
            return self.probe_step(surface, step, result);
        }
        if step.saves() {
            return self.save(surface, step, result);
        }
        if step.target.row.is_some() && !step.enters_a_value() {
            self.read_opened()?;
        }
        match self.ordinary_step(surface, step, result) {
            Err(stop) if !self.has_a_late_branch() => self.ground(surface, step, result, stop),
            done => done,
        }
    }

    fn check_cancel(&self) -> Result<(), Stop> {
        if (self.world.canceled)() {
            Err(Stop::new(StopKind::Canceled, "the run was cancelled"))
        } else {
            Ok(())
        }
    }

    fn stop(&mut self, stop: Stop) {
        self.widen_outset(&stop);
        self.attempt.stop(self.world.ledger, self.inputs.conceal_stop(stop));
    }

    fn read_back(&mut self) {
        let standing = self.attempt.standing();
        if standing.intent.is_some_and(|intent| intent.effects.is_empty()) && !standing.finished {
            // With nothing to read back, only an answer that reports no error counts as finished.
            if matches!(
                standing.delivery,
                Some(oaf_model::ledger::Delivery::Sent { status: None | Some(..400) })
            ) {
                self.attempt.finish(self.world.ledger);
            }
        } else if let Some(source) = self.world.source.as_deref_mut().filter(|_| standing.awaits_read_back())
        {
            (self.world.progress)(Progress::ReadingBack);
            let mut store =
                Store { source, inputs: &self.inputs, clock: self.world.clock, pace: self.job.pace };
            self.attempt.read_back(self.world.ledger, &mut store);
        }
    }

    /// No picture is kept of a page that prints a secret. One typed into a field is masked there.
    fn screenshot(&mut self, surface: &mut dyn Surface) -> Option<Vec<u8>> {
        if self.inputs.secrets.is_empty() && self.attempt.standing().intent.is_none() {
            return surface.screenshot();
        }
        let screen = surface.observe().unwrap_or_else(|_| self.screen.clone());
        let typed_here = screen.document == self.screen.document;
        let texts = screen.nodes.iter().flat_map(|node| {
            let open_field =
                node.control.iter().filter(|control| !node.hidden && !control.secret && !typed_here);
            open_field.map(|control| &control.value).chain([&node.text])
        });
        let prints_a_secret = texts.into_iter().any(|text| self.inputs.conceal(text) != *text);
        if prints_a_secret { None } else { surface.screenshot() }
    }

    fn ms_since(&self, began: std::time::Duration) -> f64 {
        self.world.clock.elapsed().saturating_sub(began).as_secs_f64() * 1000.0
    }
}

fn surface_stop(error: SurfaceError) -> Stop {
    match error {
        SurfaceError::Broken(why) => Stop::new(StopKind::Platform, why),
        SurfaceError::Missed(why) | SurfaceError::Unexpected(why) => Stop::new(StopKind::Screen, why),
    }
}

//! Signing in only when the app asks for it, and starting again when a session ends before the save.

use super::step::IDLE_FOR_TARGET;
use super::{Runner, surface_stop};
use crate::fence::Passage;
use crate::inputs::Inputs;
use crate::ports::Surface;
use crate::screen::Tree;
use crate::screen::locate::locate;
use oaf_model::report::{Cause, Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::traffic::Shape;
use oaf_model::workflow::{Action, Step, Workflow};
use std::sync::Arc;

/// A user name, a tenant and a database, at most, come before a password.
const MOST_ENTRIES_BEFORE_SECRET: usize = 3;

/// The steps that sign in: a program of their own, or the first steps of the task's.
#[derive(Clone, Default)]
pub struct SignIn {
    steps: Vec<Step>,
    /// How many of the task's steps they stand for.
    replaces: usize,
    /// Set for a program of its own, which ends wherever the app sends it.
    apart: bool,
    /// The requests that such a program makes.
    pub(super) shapes: Vec<Shape>,
    /// The browser begins with cookies, so the app may not ask.
    pub may_be_signed_in: bool,
}

impl SignIn {
    /// The steps up to the press that follows a secret, if no record has been touched by then.
    pub fn leading(task: &Workflow) -> Self {
        let steps = task.steps.iter().take(leading_count(task).unwrap_or(0)).cloned().collect::<Vec<_>>();
        Self { replaces: steps.len(), steps, ..Self::default() }
    }

    /// `program` signs in for `task`, whose `inputs` gain its secrets. Its parameters keep their recorded values.
    pub fn program(
        program: &Workflow,
        task: &Workflow,
        inputs: &mut Inputs,
        secret: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        if program.steps.iter().any(|step| !step.effects.is_empty() || step.target.row.is_some()) {
            return Err("it opens or saves a record; record only the sign-in, without --verify".to_owned());
        }
        let Some(last_secret) = program.steps.iter().rposition(|step| step.secret) else {
            return Err("it types no password, so it is not a sign-in".to_owned());
        };
        if program
            .steps
            .iter()
            .skip(last_secret + 1)
            .skip_while(|step| step.enters_a_value())
            .any(Step::enters_a_value)
        {
            return Err("it goes on to fill in another form; record only the sign-in".to_owned());
        }
        let own =
            Inputs::for_program(program, program.params.clone(), secret).map_err(|all| all.join("; "))?;
        inputs.secrets.extend(own.secrets);
        let mut steps = program.steps.clone();
        for step in &mut steps {
            (step.id, step.risk) = (format!("sign_in_{}", step.id), Default::default());
            if let Some(value) =
                step.param.as_ref().filter(|_| !step.secret).and_then(|name| own.params.get(name))
            {
                (step.text, step.param) = (Some(value.clone()), None);
            }
        }
        let shapes = program.traffic.save.iter().chain(&program.traffic.harmless);
        let shapes = shapes.map(|shape| Shape { carries: Vec::new(), ..shape.clone() }).collect();
        Ok(Self {
            steps,
            replaces: leading_count(task).unwrap_or(0),
            apart: true,
            shapes,
            may_be_signed_in: false,
        })
    }

    /// For a repaired `task`, whose first steps may have changed.
    pub(super) fn follow(&mut self, task: &Workflow) {
        let Self { steps, replaces, .. } = Self::leading(task);
        self.replaces = replaces;
        if !self.apart {
            self.steps = steps;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The step to begin at, if the screen asks for a password.
    fn asked_at(&self, screen: &Screen, inputs: &Inputs) -> Option<usize> {
        let tree = Tree::new(screen);
        let found = |step: &Step| locate(&tree, &step.target, inputs).ok().map(|found| found.node);
        let is_password = |at| tree.control(at).is_some_and(|control| control.secret);
        self.steps.iter().filter(|step| step.secret).filter_map(found).any(is_password).then_some(())?;
        self.steps.iter().position(|step| step.enters_a_value() && found(step).is_some())
    }
}

fn leading_count(task: &Workflow) -> Option<usize> {
    let in_the_form = |step: &Step| task.save_step().is_some_and(|save| save.form.contains(&step.id));
    let touches = |step: &Step| {
        step.saves() || step.target.row.is_some() || !step.shows.is_empty() || in_the_form(step)
    };
    let before = &task.steps[..task.steps.iter().position(touches)?];
    let secret = before.iter().position(|step| step.secret && !step.target.role.is_empty())?;
    let entries = before.iter().take(secret).filter(|step| step.enters_a_value()).count();
    let is_a_press = |step: &Step| matches!(step.action, Action::Click | Action::Key);
    let press = before.iter().skip(secret).position(is_a_press)?;
    (entries <= MOST_ENTRIES_BEFORE_SECRET).then_some(secret + press + 1)
}

impl Runner<'_> {
    /// Does the current part, after opening the app if `from_the_top`. The part has saved nothing when
    /// the app asks again for a password on the way, so it starts over, once.
    pub(super) fn signed_in_steps(
        &mut self,
        surface: &mut dyn Surface,
        from_the_top: bool,
    ) -> Result<(), Stop> {
        let sign_in = self.job.sign_in.clone();
        let skipped = if self.done.is_empty() { sign_in.replaces } else { 0 };
        let task = self.job.workflow.steps.get(skipped..).unwrap_or_default();
        let (before, of) = (self.steps_before() + skipped, self.whole.steps.len());
        if from_the_top {
            self.enter(surface, &sign_in, sign_in.may_be_signed_in)?;
            self.retrace(surface, sign_in.replaces)?;
        }
        if self.whole.window.is_some() {
            return self.window_steps(surface, task, before, of);
        }
        let stop = match self.steps(surface, task, before, of) {
            Err(stop) if self.attempt.standing().intent.is_none() && stop.kind != StopKind::Canceled => stop,
            ended => return ended,
        };
        let unharmed = self.fence.passage() == Passage::Nothing && stop.kind != StopKind::Declined;
        let Some(from) = sign_in.asked_at(&self.screen, &self.inputs).filter(|_| unharmed) else {
            return Err(if unharmed { explained(stop, &self.screen) } else { stop });
        };
        if self.results.len() <= self.signed_in_at + 1 && self.signed_in_at > 0 {
            // Another try could lock the account.
            return Err(refused());
        }
        self.results.clear();
        (self.signed_in_at, self.approved) = (0, None);
        if sign_in.apart {
            self.sign_in(surface, &sign_in, from)?;
        }
        self.enter(surface, &sign_in, sign_in.apart)?;
        self.read_opened()?;
        self.retrace(surface, sign_in.replaces)?;
        self.steps(surface, task, before, of)
    }

    fn enter(&mut self, surface: &mut dyn Surface, sign_in: &SignIn, may_skip: bool) -> Result<(), Stop> {
        self.open(surface)?;
        let (Some(first), Some(task)) = (sign_in.steps.first(), self.whole.steps.get(sign_in.replaces))
        else {
            return Ok(());
        };
        if !may_skip && !sign_in.apart {
            return self.sign_in(surface, sign_in, 0);
        }
        let asked = self.until(surface, task, IDLE_FOR_TARGET, |inputs, screen, _| {
            let tree = Tree::new(screen);
            match sign_in.asked_at(screen, inputs) {
                Some(from) => Ok(Some(from)),
                None => locate(&tree, &task.target, inputs).map(|_| None).or_else(|missing| {
                    locate(&tree, &first.target, inputs).map(|_| Some(0)).map_err(|_| missing)
                }),
            }
        });
        // If neither shows, the program's first step says what is wrong.
        let Some(from) = asked.unwrap_or((!sign_in.apart).then_some(0)) else { return Ok(()) };
        if self.signed_in_at > 0 {
            return Err(refused());
        }
        self.sign_in(surface, sign_in, from)?;
        if sign_in.apart { self.open(surface) } else { Ok(()) }
    }

    fn open(&mut self, surface: &mut dyn Surface) -> Result<(), Stop> {
        let unreachable = |error| surface_stop(error).because(oaf_model::report::Cause::AppUnreachable);
        surface.open(self.job.url, Arc::clone(&self.fence)).map_err(unreachable)
    }

    fn sign_in(&mut self, surface: &mut dyn Surface, sign_in: &SignIn, from: usize) -> Result<(), Stop> {
        let steps = sign_in.steps.get(from..).unwrap_or_default();
        let of = if sign_in.apart { sign_in.steps.len() } else { self.whole.steps.len() };
        self.steps(surface, steps, from, of)?;
        self.signed_in_at = self.results.len();
        let Some(last) = steps.last().filter(|_| sign_in.apart || surface.keeps_a_session()) else {
            return Ok(());
        };
        self.until(surface, last, IDLE_FOR_TARGET, |inputs, screen, _| {
            if sign_in.asked_at(screen, inputs).is_some() { Err(refused()) } else { Ok(()) }
        })?;
        surface.signed_in();
        Ok(())
    }
}

fn refused() -> Stop {
    Stop::new(StopKind::Screen, "the app still asks for a password after the sign-in; check the secret")
        .because(Cause::SignIn)
}

/// A control that is missing from a sign-in page is not the news.
fn explained(stop: Stop, screen: &Screen) -> Stop {
    let mut shown = screen.nodes.iter().filter(|node| !node.hidden).filter_map(|node| node.control.as_ref());
    if stop.kind != StopKind::Screen || !shown.any(|control| control.secret && control.value.is_empty()) {
        return stop;
    }
    let reason = format!("{}. The app asks for a password, so the session may have ended", stop.reason);
    Stop { reason, ..stop }.because(Cause::SignIn)
}

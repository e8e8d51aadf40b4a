//! A page on which a run stopped, kept open behind a sealed fence. An agent points at controls on it, and
//! what each press brings about says what it is: the lost control, the way to it, or a notice's button.

mod controls;

use super::probe::{GLANCE, LINGER, called, check_probe};
use super::step::aim;
use super::{Runner, surface_stop};
use crate::fence::{Fence, Passage};
use crate::first_run::{Listing, Refs};
use crate::inputs::Inputs;
use crate::ports::{Clock, Gesture, Input, Surface};
use crate::screen::locate::{has_no_candidate, label, locate};
use crate::screen::{Tree, identity, overlay, repair};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::target::{Banner, Heal, Target};
use oaf_model::workflow::{Action, Step, Workflow};
use serde_json::json;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

pub use controls::Offer;

/// How long a press has to bring a step's control onto the screen.
const TO_APPEAR: Duration = Duration::from_secs(4);
const WRONG_RECORD: &str = "the open record is not the one that was asked for, and no repair may change that";

/// Dropping it ends its browser.
pub struct Stuck {
    surface: Box<dyn Surface + Send>,
    fence: Arc<Fence>,
    inputs: Inputs,
    /// As this run took it.
    program: Workflow,
    edits: Vec<Edit>,
    /// The step that lost its control, or why this stop is not for repair.
    lost: Result<Step, String>,
    screen: Screen,
    refs: Refs,
}

enum Edit {
    /// The lost step's new control.
    Replace(Box<Target>),
    /// A press before it.
    Insert(Box<Step>),
    Dismiss(Banner),
}

impl Runner<'_> {
    /// `keeper` is sent the page, if the run stops on one before it has written anything.
    pub fn with_keeper(self, keeper: Option<Sender<Stuck>>) -> Self {
        Self { keeper, ..self }
    }

    pub(super) fn hold_page(&mut self, surface: &mut dyn Surface, ended: &Result<(), Stop>) {
        let (Some(keeper), Err(stop)) = (&self.keeper, ended) else { return };
        let has_written = self.attempt.standing().intent.is_some() || !self.done.is_empty();
        let is_on_the_screen =
            matches!(stop.kind, StopKind::Screen | StopKind::WrongRecord | StopKind::WrongValue);
        if has_written || !is_on_the_screen || check_probe(self.whole, None).is_err() {
            return;
        }
        self.fence.seal(Some(self.whole), &self.inputs);
        let (lost, mut inputs) = (self.lost_step(stop).map_err(str::to_owned), self.inputs.clone());
        if let Ok(step) = &lost {
            controls::note_row(&Tree::new(&self.screen), step, &mut inputs);
        }
        let Some(surface) = surface.detach() else { return };
        let (fence, program, screen) = (Arc::clone(&self.fence), self.whole.clone(), self.screen.clone());
        let (edits, refs) = Default::default();
        let _ = keeper.send(Stuck { surface, fence, inputs, program, edits, lost, screen, refs });
    }

    fn lost_step(&self, stop: &Stop) -> Result<Step, &'static str> {
        const OTHER: &str = "the run did not stop for want of a control";
        let failed = self.results.last().filter(|result| !result.ok);
        let step = failed.and_then(|failed| self.whole.steps.iter().find(|step| step.id == failed.step_id));
        let (step, tree) = (step.ok_or(OTHER)?, Tree::new(&self.screen));
        let is_lost = match locate(&tree, &step.target, &self.inputs) {
            // Something may lie over it.
            Ok(found) => !tree.node(found.node).disabled,
            Err(_) => has_no_candidate(&tree, &step.target, &self.inputs),
        };
        if stop.kind == StopKind::WrongRecord || shows_another_record(&tree, step, &self.inputs) {
            Err(WRONG_RECORD)
        } else if self.fence.let_a_draft_out() {
            Err("a draft had already reached the app")
        } else if stop.kind != StopKind::Screen || stop.cause.is_some() || !is_lost {
            Err(OTHER)
        } else if self.fence.passage() != Passage::Nothing {
            Err("the page tried to send what it should not")
        } else {
            Ok(step.clone())
        }
    }
}

fn shows_another_record(tree: &Tree, step: &Step, inputs: &Inputs) -> bool {
    identity::confirm(tree, &step.shows, inputs).is_err_and(|wrong| !wrong.found.is_empty())
}

impl Stuck {
    pub fn lost(&self) -> Result<&Step, String> {
        self.lost.as_ref().map_err(Clone::clone)
    }

    /// `program`, which is the one that stopped, with what the presses so far have shown.
    pub fn repaired(&self, program: &Workflow) -> Result<Workflow, String> {
        let (lost, mut program) = (self.lost()?, program.clone());
        for edit in &self.edits {
            let at = program.steps.iter().position(|step| step.id == lost.id && step.target == lost.target);
            let at = at.ok_or("that step is repeated for each line, so it must be taught again")?;
            match edit {
                Edit::Replace(target) => {
                    let (old_anchor, new_anchor) = (json!(lost.target), json!(target));
                    let heal = Heal { step_id: lost.id.clone(), old_anchor, new_anchor, ..Heal::default() };
                    program = repair::apply(&program, [&heal]);
                }
                Edit::Insert(_) if lost.when.is_some() => {
                    return Err(
                        "that step is in a branch, so a new press before it must be taught".to_owned()
                    );
                }
                Edit::Insert(way) => {
                    let mut ids = (1..).map(|number| format!("{}_way{number}", lost.id));
                    let id =
                        ids.find(|id| program.steps.iter().all(|other| other.id != *id)).unwrap_or_default();
                    program.steps.insert(at, Step { id, ..(**way).clone() });
                }
                Edit::Dismiss(notice) => program.banners.push(notice.clone()),
            }
        }
        Ok(program)
    }

    /// The lost control in words that hold none of the run's values.
    pub fn wanted(&self) -> Result<String, String> {
        Ok(controls::in_words(&self.lost()?.target, &self.inputs))
    }

    /// The controls that a repair could use, on the page as it is now.
    pub fn offers(&mut self) -> Result<Vec<Offer>, String> {
        let step = self.lost()?.clone();
        self.observe()?;
        if self.can_go(&step) {
            return Err(
                "the step's control is on the screen, so the run stopped for another reason".to_owned()
            );
        }
        Ok(controls::offers(&Tree::new(&self.screen), &self.program, &step, &self.inputs))
    }

    /// The page as text, with the record's values.
    pub fn listing(&mut self) -> Result<Listing, String> {
        self.observe()?;
        let mut listing = self.refs.list(&self.screen);
        listing.text = self.inputs.conceal(&listing.text);
        Ok(listing)
    }

    /// The page as it is now, and the values that the run knows, its secrets among them: what a redactor needs.
    pub fn screen_and_values(&mut self) -> Result<(&Screen, Vec<&String>), String> {
        self.observe()?;
        let Inputs { params, secrets, facts, .. } = &self.inputs;
        Ok((&self.screen, params.values().chain(secrets.values()).chain(facts.values()).collect()))
    }

    /// A PNG, unless the page prints a secret.
    pub fn picture(&mut self) -> Result<Vec<u8>, String> {
        self.observe()?;
        let fields = self.screen.nodes.iter().filter(|node| !node.hidden).flat_map(|node| &node.control);
        let values = fields.filter(|field| !field.secret).map(|field| &field.value);
        let mut texts = self.screen.nodes.iter().map(|node| &node.text).chain(values);
        if texts.any(|text| self.inputs.conceal(text) != *text) {
            return Err("the page shows a secret".to_owned());
        }
        self.surface.screenshot().ok_or_else(|| "the browser gave no picture".to_owned())
    }

    /// The control at a point of the picture.
    pub fn control_at(&mut self, point: [i64; 2]) -> Result<Uid, String> {
        self.observe()?;
        let hits = self.surface.anchors().and_then(|anchors| anchors.at(point).ok()).unwrap_or_default();
        let tree = Tree::new(&self.screen);
        let hit = hits.first().and_then(|hit| tree.by_uid(hit.uid));
        let control =
            hit.and_then(|at| tree.lineage(at).find(|&up| tree.is_field(up) || tree.is_pressable(up)));
        control.map(|at| tree.node(at).uid).ok_or_else(|| "no control is at that point".to_owned())
    }

    /// Takes one of the latest [`Self::offers`]. True once the program can get past its lost step.
    pub fn take(&mut self, offer: &Offer, clock: &dyn Clock) -> Result<bool, String> {
        let (step, before) = (self.lost()?.clone(), self.screen.clone());
        let tree = Tree::new(&before);
        let at = tree.by_uid(offer.uid).ok_or("that control has gone")?;
        let notice = controls::notice(&tree, at, &self.inputs)?;
        let target = controls::target(&tree, at, &step, &self.inputs);
        let replacement = target.as_ref().ok().and_then(|target| self.in_its_place(&tree, &step, target));
        if tree.is_field(at) {
            let field = replacement.ok_or("that field cannot take the lost one's place")?;
            self.edits.push(Edit::Replace(Box::new(field)));
            return Ok(true);
        }
        let mut rest = self.program.steps.iter().skip_while(|other| other.id != step.id).skip(1);
        let next = rest.find(|next| !next.implied && next.when.is_none()).filter(|_| !step.saves()).cloned();
        let is_alike = (&offer.seen.role, &offer.seen.path) == (&step.target.role, &step.target.path);
        // A next step that could go on anyway says little about this press.
        let next = next.filter(|next| replacement.is_some() && (is_alike || !self.can_go(next)));

        self.fence.begin_trial(&called(&offer.seen), step.saves().then(Vec::new));
        let pressed = self.press(offer.uid, &step, next.as_ref(), clock);
        self.fence.end_trial();
        let (is_back, goes_on) = pressed.inspect_err(|why| self.lost = Err(why.clone()))?;
        let has_gone = |notice: &_| overlay::find(&Tree::new(&self.screen), notice).is_none();
        match (replacement, notice.filter(has_gone)) {
            (Some(target), _) if self.fence.saw_the_save() || (goes_on && !is_back) => {
                self.edits.push(Edit::Replace(Box::new(target)));
                return Ok(true);
            }
            (None, _) if self.fence.saw_the_save() => {
                return Err("that control cannot be the save's".to_owned());
            }
            (_, Some(notice)) => self.edits.push(Edit::Dismiss(notice)),
            (_, None) => self.edits.push(self.way(&tree, &step, target?)),
        }
        Ok(is_back)
    }

    /// Says whether `step` can go on afterwards, and whether `next` can.
    fn press(
        &mut self,
        uid: Uid,
        step: &Step,
        next: Option<&Step>,
        clock: &dyn Clock,
    ) -> Result<(bool, bool), String> {
        let was_there = next.is_some_and(|next| self.shows_its_record(next));
        let (input, began) = (self.input(uid, Gesture::Click), clock.elapsed());
        self.surface.act(&input).map_err(|why| self.inputs.conceal(&why.to_string()))?;
        clock.sleep(LINGER);
        loop {
            if let Passage::Refused(stop) = self.fence.passage() {
                return Err(format!("{}. It was held back", self.inputs.conceal(&stop.reason)));
            }
            if self.fence.saw_the_save() {
                return Ok((false, false));
            }
            self.observe()?;
            let tree = Tree::new(&self.screen);
            if std::iter::once(step).chain(next).any(|step| shows_another_record(&tree, step, &self.inputs)) {
                return Err(WRONG_RECORD.to_owned());
            }
            // The next step may have lost its control too, and is then known by its record's screen.
            let has_arrived = !was_there && next.is_some_and(|next| self.shows_its_record(next));
            let found = (self.can_go(step), has_arrived || next.is_some_and(|next| self.can_go(next)));
            if found != (false, false) || clock.elapsed() - began > TO_APPEAR {
                return Ok(found);
            }
            clock.sleep(GLANCE);
        }
    }

    fn shows_its_record(&self, step: &Step) -> bool {
        let seen = identity::confirm(&Tree::new(&self.screen), &step.shows, &self.inputs);
        seen.is_ok_and(|seen| !seen.is_empty())
    }

    /// Whether its control is there, on the right record, with nothing over it.
    fn can_go(&mut self, step: &Step) -> bool {
        let tree = Tree::new(&self.screen);
        let Ok(aim) = aim(&tree, step, &mut self.inputs.clone()) else { return false };
        let is_clear =
            tree.by_uid(aim.input.uid).is_some_and(|at| overlay::check(&tree, at, &step.target).is_ok());
        let approach = self.input(aim.input.uid, Gesture::Approach);
        is_clear && self.surface.act(&approach).is_ok()
    }

    /// `target`, if the step would keep every check with it.
    fn in_its_place(&self, tree: &Tree, step: &Step, target: &Target) -> Option<Target> {
        let old = &step.target;
        let is_a_field = locate(tree, target, &self.inputs).is_ok_and(|found| tree.is_field(found.node));
        let is_plain = step.widget.is_none() && old.line.is_none() && !step.secret;
        // A control that is named after the record chooses one.
        let chooses_alike =
            old.row.is_some() == target.row.is_some() && (old.row.is_some() || !old.name.contains('{'));
        let fits = match step.action {
            Action::Click => !is_a_field,
            _ => is_a_field && step.enters_a_value() && controls::is_carried(step, &self.program),
        };
        let new = Step { target: target.clone(), ..step.clone() };
        let is_lost = has_no_candidate(tree, old, &self.inputs);
        (is_lost && is_plain && chooses_alike && fits && aim(tree, &new, &mut self.inputs.clone()).is_ok())
            .then_some(new.target)
    }

    fn way(&self, tree: &Tree, step: &Step, target: Target) -> Edit {
        let is_confirmed = identity::confirm(tree, &step.shows, &self.inputs).is_ok();
        Edit::Insert(Box::new(Step {
            intent: format!("click {}", label(&target, &Inputs::default())),
            shows: if is_confirmed { step.shows.clone() } else { Vec::new() },
            timeout_s: step.timeout_s,
            target,
            ..Step::default()
        }))
    }

    fn input(&self, uid: Uid, gesture: Gesture) -> Input {
        Input { document: self.screen.document.clone(), uid, gesture, watch: Vec::new(), dialog: None }
    }

    fn observe(&mut self) -> Result<(), String> {
        let screen = self.surface.observe().map_err(|why| self.inputs.conceal(&surface_stop(why).reason));
        screen.map(|screen| self.screen = screen)
    }
}

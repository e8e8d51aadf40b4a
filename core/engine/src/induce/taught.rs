//! Adds to a program the dialogs that one more recording answers. What the program enters and checks stays as it is.

use super::align::{add_dialog, places};
use super::demo::{Demo, Move, is_an_answer};
use super::params::{field, name, value};
use super::{Doubt, Result, checks, confirm, doubt, gather, requests};
use crate::graph::{is_shown, words};
use crate::inputs::Inputs;
use crate::request::reads;
use crate::screen::Tree;
use crate::text::quoted;
use oaf_model::check::Risk;
use oaf_model::recording::Recording;
use oaf_model::report::{Report, StopKind};
use oaf_model::screen::Screen;
use oaf_model::target::Subject;
use oaf_model::traffic::{Held, Traffic};
use oaf_model::workflow::{Step, When, Workflow};

const WHOLE_TASK: &str = "Record the whole task on such a record, with --verify, and change nothing else.";

/// A recording of the task, or of a part of it, with its values under the program's names.
pub struct Fix {
    label: String,
    recording: Recording,
    /// The recording as it is compiled: without its requests, unless the store shows what they did.
    compiled: Recording,
    is_whole: bool,
}

/// A program with what a [`Fix`] adds to it.
#[non_exhaustive]
pub struct Lesson {
    pub program: Workflow,
    /// In plain words. Empty if the program would have done the same already.
    pub added: Vec<String>,
    /// The requests and side effects that the program has come to allow, likewise.
    pub allowed: Vec<String>,
    heads: Vec<Step>,
    /// The steps that have gained a confirmation or a dialog of the browser's.
    widened: Vec<String>,
}

fn misfit(reason: String) -> Vec<Doubt> {
    doubt(
        "not_a_branch",
        reason,
        "A new field or way needs `induce` with whole recordings, and a changed app a `repair`.",
    )
}

impl Fix {
    pub fn of(program: &Workflow, label: &str, recording: Recording) -> Result<Self> {
        let is_whole = recording.store.as_ref().is_some_and(|store| !store.changes.is_empty());
        let mut plain = recording.clone();
        if !is_whole {
            (plain.store, plain.exchanges) = (None, Vec::new());
        }
        let mut compiled = plain.clone();
        let demo = Demo::of(label, &plain, &program.name, true)?;
        let mut unused: Vec<_> = program.steps.iter().filter(|step| !repeats(step)).collect();
        for one in demo.moves.iter().filter(|one| field(&one.step).is_some()) {
            let Some(at) = unused.iter().position(|step| field(step) == field(&one.step)) else { continue };
            value(unused.remove(at)).0.into_iter().for_each(|param| name(&mut compiled, &demo, one, param));
        }
        Ok(Self { label: label.to_owned(), recording, compiled, is_whole })
    }

    /// `stopped_at` is where a recording belongs that shows no step of the program.
    pub fn teach(&self, program: &Workflow, stopped_at: Option<&str>) -> Result<Lesson> {
        let mut demo = Demo::of(&self.label, &self.compiled, &program.name, true)?;
        demo.recording = &self.recording;
        self.leave_out_the_rest(&mut demo, program)?;
        let steps: Vec<_> = program.steps.iter().collect();
        let may_pair = |step: &Step, one: &Move| {
            !step.implied && !repeats(step) && (!self.is_whole || step.saves() == one.step.saves())
        };
        let places = places(&steps, &demo, &may_pair);
        let (first, last) = (places.iter().flatten().min().copied(), places.iter().flatten().max().copied());
        let is_left_out =
            |at: &usize| !steps[*at].implied && steps[*at].when.is_none() && !places.contains(&Some(*at));
        if let Some(at) = first.zip(last).and_then(|(first, last)| (first..last).find(is_left_out)) {
            return Err(misfit(format!("{} leaves out the step to {}", self.label, steps[at].intent)));
        }
        let mut lesson = Lesson {
            program: program.clone(),
            added: Vec::new(),
            allowed: Vec::new(),
            heads: Vec::new(),
            widened: Vec::new(),
        };
        for (one, place) in demo.moves.iter().zip(&places).filter_map(|(one, place)| Some((one, (*place)?))) {
            lesson.widen(&demo, one, place)?;
        }
        for banner in demo.program.banners.iter().filter(|banner| !program.banners.contains(banner)) {
            lesson.added.push(format!("at any step: dismiss the banner {}", quoted(&banner.text)));
            lesson.program.banners.push(banner.clone());
        }
        let stopped_at = steps.iter().position(|step| Some(step.id.as_str()) == stopped_at);
        let last_save = steps.iter().rposition(|step| step.saves());
        let has_saved = |at: usize| last_save.is_some() && places[..at].contains(&last_save);
        let new: Vec<_> = (0..places.len()).filter(|&at| places[at].is_none() && !has_saved(at)).collect();
        for run in new.chunk_by(|one, next| one + 1 == *next).rev() {
            let (start, end) = (run[0], run[run.len() - 1] + 1);
            let after = places[..start].iter().flatten().max().map(|place| place + 1);
            let place = after.or(places[end..].iter().flatten().min().copied()).or(stopped_at);
            let place =
                place.ok_or_else(|| misfit(format!("{} shows no step of this program", self.label)))?;
            // A branch stays in one piece.
            let is_within = |step: &&Step| matches!(step.when, Some(When::After(_)));
            let place = place + steps[place..].iter().copied().take_while(is_within).count();
            self.check_sends_nothing(&demo.moves[start..end])?;
            lesson.insert(&demo, start..end, place)?;
        }
        lesson.program.program_format = lesson.program.least_format();
        Ok(lesson)
    }

    /// Takes out the lines that a loop accounts for, and folds each confirmation into its save.
    fn leave_out_the_rest(&self, demo: &mut Demo, program: &Workflow) -> Result<()> {
        let is_of_the_loop = |one: &Move| {
            program.steps.iter().filter(|step| repeats(step)).any(|template| {
                let step = crate::graph::numbered(template, 1);
                if step.enters_a_value() {
                    field(&step) == field(&one.step)
                } else {
                    step.intent == one.step.intent
                }
            })
        };
        demo.moves.retain(|one| !is_of_the_loop(one));
        if !self.is_whole {
            demo.moves
                .iter_mut()
                .for_each(|one| (one.step.risk, one.step.traffic) = (Risk::Reversible, None));
            return Ok(());
        }
        let saves: Vec<_> = program.steps.iter().filter(|step| step.saves()).collect();
        let other_way = || {
            doubt("different_saves", format!("{} does not save as the program does", self.label), WHOLE_TASK)
        };
        if demo.saves().count() != saves.len() {
            return Err(other_way());
        }
        for (nth, step) in saves.into_iter().enumerate() {
            let save = demo.saves().nth(nth).ok_or_else(other_way)?;
            let press = confirm::press_before(demo, save, step).ok_or_else(other_way)?;
            confirm::fold(demo, press, save)?;
        }
        Ok(())
    }

    /// Only the store can show that a request is harmless.
    fn check_sends_nothing(&self, moves: &[Move]) -> Result<()> {
        let mut sent = self.recording.exchanges.iter().filter(|it| !self.is_whole && !reads(&it.request));
        match sent.find(|exchange| moves.iter().any(|one| exchange.after_events == one.event + 1)) {
            Some(exchange) => {
                let request = crate::request::label(&exchange.request);
                let reason =
                    format!("in {} the fix sends {request}, and nothing shows what that writes", self.label);
                Err(doubt("unseen_write", reason, WHOLE_TASK))
            }
            None => Ok(()),
        }
    }
}

fn repeats(step: &Step) -> bool {
    matches!(step.when, Some(When::EachLine { .. }))
}

impl Lesson {
    /// The one lesson of all the `fixes`, each of which comes with the step at which its run stopped.
    pub fn shared(program: &Workflow, fixes: &[(Fix, Option<&str>)]) -> Result<Self> {
        let each = super::all(fixes.iter().map(|(fix, stopped_at)| fix.teach(program, *stopped_at)))?;
        if let Some((_, (fix, _))) = each.iter().zip(fixes).find(|(lesson, _)| lesson.added.is_empty()) {
            let reason = format!("{} shows nothing that the program does not do already", fix.label);
            return Err(doubt("nothing_new", reason, "Record the task on a record that stops the run."));
        }
        let sizes: Vec<_> = each.iter().map(|lesson| lesson.added.len()).collect();
        let covers_all = |lesson: &Self| {
            let adds_nothing = |(fix, at): &(Fix, Option<&str>)| {
                fix.teach(&lesson.program, *at).is_ok_and(|it| it.added.is_empty())
            };
            sizes.iter().all(|size| *size == lesson.added.len()) && fixes.iter().all(adds_nothing)
        };
        let differ = || {
            doubt(
                "different_fixes",
                "the fixes do not answer one dialog in one way",
                "Teach each dialog on its own.",
            )
        };
        each.into_iter().find(covers_all).ok_or_else(differ)
    }

    /// Refuses a lesson that would not have helped the stopped `run`. `screen` is that of the stop, if it was kept.
    pub fn check_answers(&self, run: &str, report: &Report, screen: Option<&Screen>) -> Result<()> {
        let why = report.stop.as_ref().map_or("", |stop| &stop.reason);
        let reason = format!("the fix does not answer what stopped {run}: {why}");
        self.answers(report, screen)
            .then_some(())
            .ok_or_else(|| doubt("another_stop", reason, "Record the task on the record of that run."))
    }

    fn answers(&self, report: &Report, screen: Option<&Screen>) -> bool {
        let (Some(stop), Some(halt)) = (&report.stop, &report.halt) else { return false };
        let place = |id: &str| self.program.steps.iter().position(|step| step.id == id);
        // A step of a loop has its line's number after its id.
        let stopped = place(&halt.state_id).or_else(|| place(halt.state_id.rsplit_once('_')?.0));
        let inputs = Inputs::of(report.params.clone());
        let is_seen = |head: &Step| match screen.map(Tree::new) {
            Some(tree) => is_shown(&tree, head, &inputs),
            None => place(&head.id) <= stopped,
        };
        let has_a_banner = |screen: &Screen| {
            self.program
                .banners
                .iter()
                .any(|it| crate::screen::overlay::find(&Tree::new(screen), it).is_some())
        };
        stop.kind == StopKind::Screen
            && (self.heads.iter().any(is_seen)
                || self.widened.iter().any(|id| [place(id), place(id).map(|at| at + 1)].contains(&stopped))
                || screen.is_some_and(has_a_banner))
    }

    /// What a step that the program has already can learn from `one`.
    fn widen(&mut self, demo: &Demo, one: &Move, place: usize) -> Result<()> {
        let known = self.program.clone();
        let Workflow { steps, traffic, .. } = &mut self.program;
        let (step, before) = (&mut steps[place], self.added.len());
        if let Some(dialog) = &one.step.dialog
            && add_dialog(step, dialog)?
        {
            if dialog.text.is_some() {
                return Err(misfit(format!(
                    "{} types into a prompt that the program does not know",
                    demo.label
                )));
            }
            let answer = format!("{:?}", dialog.response).to_lowercase();
            self.added.push(format!(
                "at {}: {answer} the browser's dialog {}",
                step.id,
                quoted(&dialog.message)
            ));
        }
        if let Some(own) = one.step.traffic.as_deref().filter(|_| step.saves()) {
            let is_unchecked =
                |it: &oaf_model::check::Effect| step.effects.iter().all(|known| known.table != it.table);
            if !step.effects.is_empty() && one.step.effects.iter().any(is_unchecked) {
                return Err(misfit(format!("{} saves more than the program does", demo.label)));
            }
            let watched = |then: &Step| {
                let is_still_there = !then.form.is_empty();
                Step {
                    form: if is_still_there { step.form.clone() } else { Vec::new() },
                    ..fitted(then, &known)
                }
            };
            let answers: Vec<_> =
                one.step.then.iter().filter(|then| then.when.is_some()).map(watched).collect();
            for head in confirm::add(step, &answers)? {
                self.added.push(format!("after {}: {}", step.id, words(&head)));
            }
            if let Some((audit, theirs)) = step.audit.as_mut().zip(one.step.audit.as_ref()) {
                let mut allowed = theirs.allowed.clone();
                allowed.retain(|it| it.selector.values().all(|expr| is_known(expr.param.as_ref(), &known)));
                let earlier = audit.allowed.clone();
                checks::allow(audit, &allowed);
                if audit.allowed != earlier {
                    self.allowed.push(format!("the audit is wider: {}", crate::judge::words::audit(audit)));
                }
            }
            self.allowed.extend(add_requests(
                demo,
                own,
                step.traffic.as_deref_mut().unwrap_or(traffic),
                &known,
            )?);
        }
        self.widened.extend((self.added.len() > before).then(|| step.id.clone()));
        Ok(())
    }

    /// Puts `run` of the moves before the step at `place`.
    fn insert(&mut self, demo: &Demo, run: std::ops::Range<usize>, place: usize) -> Result<()> {
        let onward = self.program.steps.iter().skip(place).find(|step| !step.implied && step.when.is_none());
        let onward = onward.ok_or_else(|| misfit(format!("{} goes on after the save", demo.label)))?.clone();
        let is_taken = |id: &String| self.program.steps.iter().any(|step| step.id == *id);
        let ids = (1..).map(|number| format!("{}_if_{number}", onward.id)).filter(|id| !is_taken(id));
        let mut branch: Vec<Step> = Vec::new();
        let mut heads: Vec<Step> = Vec::new();
        for (one, id) in demo.moves[run.clone()].iter().zip(ids) {
            let is_free = demo.finds(&onward, one).is_some_and(|at| !demo.tree(one).node(at).disabled);
            let stays = |head: &Step| {
                demo.moves[run.end..].iter().any(|it| is_shown(demo.tree(it), head, &demo.inputs))
            };
            let head = demo.as_head(one).filter(|head| {
                is_an_answer(head) && (!head.target.question.is_empty() || !is_free && !stays(head))
            });
            let Some(head) = head else {
                return Err(misfit(format!(
                    "in {}, the step to {} answers no dialog",
                    demo.label, one.step.intent
                )));
            };
            let mut step = Step { id, ..fitted(&head, &self.program) };
            match heads.last().filter(|last| last.when == step.when) {
                Some(last) => step.when = Some(When::After(last.id.clone())),
                None => heads.push(step.clone()),
            }
            branch.push(step);
        }
        for head in &heads {
            let shown_before = |known: &Step| known.when == head.when && known.intent != head.intent;
            if self.program.steps.iter().any(shown_before) {
                let reason = format!("{} answers a dialog in another way than the program does", demo.label);
                return Err(doubt("different_answers", reason, "Record it again, with one answer."));
            }
            self.added.push(format!("before {}: {}", onward.id, words(head)));
        }
        self.heads.append(&mut heads);
        self.program.steps.splice(place..place, branch);
        Ok(())
    }
}

fn is_known(param: Option<&String>, program: &Workflow) -> bool {
    param.is_some_and(|name| program.params.contains_key(name))
}

/// Without what only the fix's own record could show.
fn fitted(step: &Step, program: &Workflow) -> Step {
    let facts = || program.steps.iter().flat_map(|step| &step.target.row).flat_map(|row| &row.facts);
    let mut step = step.clone();
    step.shows.retain(|shown| match &shown.what {
        Subject::Key(expr) | Subject::Value(expr) => is_known(expr.param.as_ref(), program),
        Subject::Fact(name) => facts().any(|fact| fact.name == *name),
    });
    step
}

/// The save stays what it was, and so does what each request that the program knows must carry.
/// Says which requests are new, or have new fields.
fn add_requests(
    demo: &Demo,
    own: &Traffic,
    traffic: &mut Traffic,
    program: &Workflow,
) -> Result<Vec<String>> {
    let earlier = traffic.harmless.clone();
    if let Some((theirs, save)) = own.save.as_ref().zip(traffic.save.as_mut()) {
        requests::check_apart(demo, theirs, save)?;
        requests::widen_usual(save, theirs);
    }
    for shape in &own.harmless {
        let outline = (&shape.method, &shape.origin, &shape.path, &shape.marks);
        match traffic.harmless.iter_mut().find(|it| (&it.method, &it.origin, &it.path, &it.marks) == outline)
        {
            Some(known) if shape.side_effect.is_some() && known.side_effect != shape.side_effect => {
                let request = format!("{} {}", shape.method, shape.path);
                return Err(misfit(format!(
                    "in {}, {request} writes in a way that the program does not know",
                    demo.label
                )));
            }
            Some(known) => {
                known.fields.iter_mut().zip(&shape.fields).for_each(|(all, more)| gather(all, more))
            }
            None => {
                let mut shape = shape.clone();
                shape.carries.retain(
                    |it| matches!(&it.holds, Held::Value(it) if is_known(it.param.as_ref(), program)),
                );
                traffic.harmless.push(shape);
            }
        }
    }
    // The fence takes the first that fits.
    traffic.harmless.sort_by_key(|shape| shape.side_effect.is_none());
    let words = |shape: &oaf_model::traffic::Shape| {
        let writes = shape.side_effect.as_ref().map(|it| format!(", and writes to {}", it.tables.join(", ")));
        format!("{} {} may be sent as in the fix{}", shape.method, shape.path, writes.unwrap_or_default())
    };
    Ok(traffic.harmless.iter().filter(|shape| !earlier.contains(shape)).map(words).collect())
}

//! The life of a save by a direct request. Until the intent is committed, any mismatch leaves the run as it
//! was, for the screen to take over. From then on there is no other way.

mod looking;

use super::saving::Look;
use super::{Runner, store};
use crate::direct::fill::Values;
use crate::direct::visit::Visit;
use crate::direct::{Actuator, Call, Direct, is_admitted, written};
use crate::fence::{Demand, Fence, fits, spelled, unmet};
use crate::request::{address, label};
use crate::save::{Prepared, Store};
use oaf_model::direct::{ApiBinding, Route, Unavailable, Way};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Cause, Report, Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::session::Session;
use oaf_model::traffic::{Shape, Traffic};
use oaf_model::workflow::Step;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct State<'a> {
    given: Option<Direct<'a>>,
    /// The steps are being taken through pages that cannot change, and end before the save.
    pub is_walking: bool,
    way: Option<Way>,
}

/// Why no direct request was sent.
enum Miss {
    /// The screen may do better.
    Differs(String),
    /// It would not.
    Stops(Stop),
    MadeByHand,
}

impl From<String> for Miss {
    fn from(why: String) -> Self {
        Self::Differs(why)
    }
}

impl From<Stop> for Miss {
    fn from(stop: Stop) -> Self {
        Self::Stops(stop)
    }
}

/// A request that lacks only its permit.
struct Ready {
    call: Call,
    look: Look,
    prepared: Prepared,
    demands: Vec<Demand>,
}

impl<'a> Runner<'a> {
    pub fn with_direct(mut self, direct: Option<Direct<'a>>) -> Self {
        self.direct.given = direct;
        self
    }

    /// False if the run is still to be made on the screen.
    pub(super) fn ends_directly(&mut self) -> bool {
        let bound = |step: &'a Step| Some((step, step.api_binding.as_deref()?));
        let Some((step, binding)) = self.whole.steps.iter().find_map(bound) else { return false };
        let kept = (self.inputs.clone(), self.opened.clone(), self.records.clone());
        let may_be_signed_in = self.job.sign_in.may_be_signed_in;
        let mut way = Way { way: "direct".to_owned(), ..Way::default() };
        let how = if binding.recorded.is_some() {
            "a person admitted the request"
        } else {
            "the API actuator is on"
        };
        how.clone_into(&mut way.reason);
        self.direct.way = Some(way);
        let why = match self.go_directly(step, binding) {
            Err(Miss::Differs(why)) => self.inputs.conceal(&why),
            Err(Miss::Stops(stop)) => {
                self.stop(stop);
                return true;
            }
            Ok(()) | Err(Miss::MadeByHand) => {
                self.read_back();
                return true;
            }
        };
        if binding.on_unavailable == Unavailable::Halt {
            self.stop(Stop::new(
                StopKind::Screen,
                format!("the save is made only by a direct request, and {why}"),
            ));
            return true;
        }
        self.direct.way = Some(Way { way: "screen".to_owned(), reason: why, request: None });
        (self.inputs, self.opened, self.records) = kept;
        (self.job.sign_in.may_be_signed_in, self.approved) = (may_be_signed_in, None);
        self.start_over();
        false
    }

    fn start_over(&mut self) {
        // A repair is tried on what a browser showed.
        self.observed.iter_mut().for_each(|views| **views = None);
        self.fence = Arc::new(Fence::new(&address(self.job.url).origin, self.job.traffic.clone()));
        (self.results, self.screen, self.signed_in_at) = (Vec::new(), Screen::default(), 0);
    }

    fn go_directly(&mut self, step: &Step, binding: &ApiBinding) -> Result<(), Miss> {
        let direct =
            self.direct.given.take().ok_or_else(|| "this kind of run takes the screen".to_owned())?;
        let lack = match &binding.recorded {
            _ if !step.saves() || !self.job.parts.is_empty() => {
                Some("the request is not the program's one save")
            }
            _ if self.whole.steps.iter().any(Step::forks) => {
                Some("the program has branches or repeated lines")
            }
            _ if self.world.source.is_none() => Some("a direct request needs a record source"),
            _ if self.world.source.as_ref().is_some_and(|it| it.tier() > 2) => {
                Some("the record check reads the screen")
            }
            Some(_) if !is_admitted(self.whole, binding) => {
                Some("nobody has admitted the request for the program as it is now")
            }
            Some(_) => direct.needs_the_screen,
            None if !written::is_written(binding) => Some("this release cannot send a binding of that kind"),
            None => direct.actuator.is_none().then_some("a hand-written binding needs --api-actuator"),
        };
        if let Some(why) = lack {
            return Err(why.to_owned().into());
        }
        // An API's key is not the session's, and its cookies are not the browser's.
        let session = if binding.recorded.is_some() { direct.session.clone() } else { Session::default() };
        let session = Session { origin: address(self.job.url).origin, ..session };
        let mut visit =
            Visit::new(direct.transport, self.world.clock, session, Arc::clone(&self.fence), direct.seed);
        let sent = self.send_directly(&mut visit, step, binding, direct.actuator);
        if matches!(sent, Err(Miss::Differs(_))) && visit.tried_a_password {
            // Another try could lock the account.
            let reason =
                "the app did not take the sign-in; check the secret, or run with --headed to use the screen";
            return Err(Stop::new(StopKind::Screen, reason).because(Cause::SignIn).into());
        }
        if sent.is_ok() && binding.recorded.is_some() {
            *direct.session = visit.session;
        }
        sent
    }

    fn send_directly(
        &mut self,
        visit: &mut Visit,
        step: &Step,
        binding: &ApiBinding,
        actuator: Option<&Actuator>,
    ) -> Result<(), Miss> {
        let began = self.world.clock.elapsed();
        let mut ready = self.make_ready(visit, step, binding, actuator)?;
        if self.world.approver.is_some() {
            self.ask(visit, step, &ready.look)?;
        }
        if self.approved.is_some() {
            // Time has passed, so all is loaded again, and must come to the same request.
            let (approved, signed_in) =
                (ready.look, self.results.iter().take(self.signed_in_at).cloned().collect::<Vec<_>>());
            self.job.sign_in.may_be_signed_in = true;
            self.start_over();
            ready = self.make_ready(visit, step, binding, actuator)?;
            if self.signed_in_at == 0 {
                self.results.splice(..0, signed_in);
            }
            let seen =
                |look: &Look| look.aim.sightings.iter().map(|it| it.expected.clone()).collect::<Vec<_>>();
            if ready.look.form != approved.form || seen(&ready.look) != seen(&approved) {
                return Err(
                    Stop::new(StopKind::RecordChanged, "the request changed after it was approved").into()
                );
            }
        }
        self.check_cancel()?;
        self.spend_approval()?;
        let permit = self.attempt.commit(self.world.ledger, ready.prepared, ready.demands)?;
        let delivery = visit.send_save(permit, &ready.call);
        let spent_ms =
            self.ms_since(began) - self.results.iter().map(|result| result.elapsed_ms).sum::<f64>();
        if let Some(result) = self.results.last_mut() {
            (result.input_verified, result.delivery_attempted) = (Some(true), Some(true));
            result.elapsed_ms += spent_ms.max(0.0);
        }
        match delivery {
            Delivery::NotSent { stop } => self.end_unsaved(stop, true),
            delivery => self.attempt.delivered(self.world.ledger, delivery),
        }
        Ok(())
    }

    /// Confirms the record, reads the baseline, and makes the request.
    fn make_ready(
        &mut self,
        visit: &mut Visit,
        step: &Step,
        binding: &ApiBinding,
        actuator: Option<&Actuator>,
    ) -> Result<Ready, Miss> {
        visit.fence = Arc::clone(&self.fence);
        let stored = self.stored_keys()?;
        let kept = (self.opened.clone(), self.records.clone());
        let mut look = match &binding.recorded {
            Some(recorded) if recorded.route == Route::Reads => {
                self.look_in_reads(visit, recorded, &stored)?
            }
            Some(recorded) => self.look_at_pages(visit, step, recorded)?,
            None => self.look_at_nothing(None)?,
        };
        if self.approved.is_some() {
            // A change while the approver was deciding counts too.
            (self.opened, self.records) = kept;
        }
        self.results.last_mut().into_iter().for_each(|result| look.aim.report(result, [0, 0], 0.0));
        if self.is_made_by_hand(step)? {
            return Err(Miss::MadeByHand);
        }
        let check = self.resolve_check(step)?;
        let (inputs, clock, pace) = (&self.inputs, self.world.clock, self.job.pace);
        let mut store = self.world.source.as_deref_mut().map(|source| Store { source, inputs, clock, pace });
        let prepared = self.attempt.prepare(self.world.ledger, &step.id, &check, store.as_mut())?;
        let rows = store::allows_the_save(&check, self.opened.as_deref(), &prepared.reading)?;
        let to_remove = store::row_to_remove(&check, &self.job.traffic, &prepared.reading)?;
        let (row, origin) = (rows.first().or(to_remove.as_ref()), address(self.job.url).origin);

        let (mut call, mut demands): (Call, Vec<Demand>);
        if let Some(recorded) = &binding.recorded {
            self.same_columns(recorded, &prepared.reading)?;
            call = match recorded.route {
                Route::Form => visit.page.submit(visit.node(look.aim.input.uid)?)?,
                _ => visit
                    .fill(&recorded.save, Values { inputs: &self.inputs, steps: &self.whole.steps, row })?,
            };
            let (request, shape) = (call.parsed(), self.job.traffic.save.clone().unwrap_or_default());
            demands = Vec::new();
            for carried in &shape.carries {
                demands.extend(self.demand(carried, row)?);
            }
            if !fits(&shape, &request, &origin) {
                return Err(format!(
                    "the form now sends {}, which is not the save that was shown",
                    label(&request)
                )
                .into());
            }
            if let Some(stop) = unmet(&demands, &request) {
                return Err(stop.reason.into());
            }
            call.lasting.extend(demands.iter().map(|demand| (String::new(), demand.expected.text.clone())));
        } else {
            let unset = Actuator::default();
            (call, demands) = (
                written::call(step, binding, actuator.unwrap_or(&unset), &origin, &self.inputs)?,
                Vec::new(),
            );
            visit.reaches(&call)?;
            let request = call.parsed();
            let path =
                format!("/{}", request.path.iter().map(|part| spelled(part)).collect::<Vec<_>>().join("/"));
            let save =
                Shape { method: request.method, origin: Some(request.origin), path, ..Shape::default() };
            self.job.traffic.save.iter_mut().for_each(|shown| shown.method.clone_from(&save.method));
            self.fence = Arc::new(Fence::new(&origin, Traffic { save: Some(save), harmless: Vec::new() }));
            visit.fence = Arc::clone(&self.fence);
        }
        let name = self.inputs.conceal(&label(&call.parsed()));
        look.form = call.lasting.iter().cloned().chain([(String::new(), name.clone())]).collect();
        self.direct.way.iter_mut().for_each(|way| way.request = Some(name.clone()));
        Ok(Ready { call, look, prepared, demands })
    }

    pub(super) fn amend_direct(&self, report: &mut Report) {
        let Some(way) = &self.direct.way else { return };
        if way.way == "screen" {
            report.summary += &format!(" It took the screen and no direct request, because {}.", way.reason);
        } else {
            if self.attempt.is_fresh() && self.attempt.standing().intent.is_some() {
                report.summary += " It went by a direct request.";
            }
            for result in &mut report.results {
                let saves = self.whole.save_step().is_some_and(|save| save.id == result.step_id);
                result.actuation = Some(if saves { "api" } else { "api_folded" }.to_owned());
                (result.resolution, result.heal) = (None, None);
            }
            (report.rung_counts, report.heal_count) = Default::default();
        }
        report.direct = Some(way.clone());
    }
}

//! Which steps save, in a program that a script has edited since `compile`.

use oaf_model::check::Risk;
use oaf_model::workflow::{Step, Workflow};

/// A script may call several steps irreversible. Those with record checks save, or else the last.
pub fn with_its_saves(mut workflow: Workflow) -> Result<Workflow, String> {
    workflow.steps.iter_mut().for_each(crate::direct::adopt_checks);
    let checked: Vec<_> = workflow.steps.iter().filter(|step| !step.effects.is_empty()).collect();
    // The compiler saw each save of this one, and a later one is known by having requests of its own.
    if let Some(second) = workflow.steps.iter().position(|step| step.traffic.is_some()) {
        let before = || workflow.steps[..second].iter();
        let was_compiled_so =
            |step: &Step| step.saves() && !(step.form.is_empty() && step.effects.is_empty());
        let first = before().position(was_compiled_so).or_else(|| before().rposition(Step::saves));
        for (at, step) in workflow.steps.iter_mut().enumerate() {
            let saves = step.traffic.is_some() || Some(at) == first;
            if !saves && !step.effects.is_empty() {
                return Err(format!("{} has record checks but sent no save; move them to a save", step.id));
            }
            step.risk = if saves { Risk::Irreversible } else { Risk::Reversible };
        }
        return Ok(workflow);
    }
    // The fence knows one save's request, and would take another button's for harmless or hold it back.
    if let Some([one, other]) = checked.windows(2).find(|pair| pair[0].target != pair[1].target)
        && workflow.traffic.save.is_some()
    {
        return Err(format!(
            "it has record checks on both {} and {}, but its recording showed one save; put them all on that save, or record again with a record source, which shows each",
            one.id, other.id
        ));
    }
    let last = workflow.steps.iter().rposition(Step::saves).filter(|_| checked.is_empty());
    for (at, step) in workflow.steps.iter_mut().enumerate() {
        let saves = !step.effects.is_empty() || Some(at) == last;
        step.risk = if saves { Risk::Irreversible } else { Risk::Reversible };
    }
    Ok(workflow)
}

//! Turns a repair into the marks of a site patch, and finds their controls on another site's page.

use crate::run::Offer;
use oaf_model::patch::{Change, MOST_CHANGES, Marks};
use oaf_model::target::Target;
use oaf_model::workflow::{Action, Step, Workflow};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Refuses a repair that does more than name other controls, add presses and dismiss notices.
pub fn changes(prior: &Workflow, proposed: &Workflow, salt: u32) -> Result<Vec<Change>, &'static str> {
    const MORE: &str = "it changes more than which controls are used, and a patch can carry nothing else";
    let notices = proposed.banners.iter().filter(|banner| !prior.banners.contains(banner));
    let buttons =
        notices.map(|it| Target { name: it.dismiss.clone(), class: it.class.clone(), ..Target::default() });
    let mut changes: Vec<_> = buttons.map(|it| Change { lost: None, control: marks(&it, salt) }).collect();
    let mut old_steps = prior.steps.iter().peekable();
    for step in &proposed.steps {
        let old = *old_steps.peek().ok_or(MORE)?;
        let is_a_press = step.action == Action::Click && step.widget.is_none() && step.dialog.is_none();
        if old.id == step.id {
            old_steps.next();
            if (Step { target: old.target.clone(), intent: old.intent.clone(), ..step.clone() }) != *old {
                return Err(MORE);
            }
        } else if !is_a_press || step.saves() {
            return Err(MORE);
        }
        if step.target != old.target {
            changes.push(Change { lost: Some(marks(&old.target, salt)), control: marks(&step.target, salt) });
        }
    }
    match changes.len() {
        _ if old_steps.next().is_some() || prior.traffic != proposed.traffic => Err(MORE),
        0 => Err("it changes no control"),
        1..=MOST_CHANGES => Ok(changes),
        _ => Err("it changes more than 20 controls"),
    }
}

/// Takes the first change that is for `lost` and has one clear control among `offers`, and says which that is.
pub fn choose(changes: &mut Vec<Change>, salt: u32, lost: &Target, offers: &[Offer]) -> Option<usize> {
    let lost = marks(lost, salt);
    let control = |change: &Change| {
        change.lost.as_ref().map_or(Some(0), |wanted| likeness(wanted, &lost))?;
        let offers = offers.iter().enumerate().filter(|(_, one)| change.lost.is_some() || one.is_in_a_notice);
        let mut fitting: Vec<_> = offers
            .filter_map(|(at, one)| Some((likeness(&change.control, &marks(&one.seen, salt))?, at)))
            .collect();
        fitting.sort_unstable();
        let (best, at) = fitting.pop()?;
        fitting.last().is_none_or(|(other, _)| *other < best).then_some(at)
    };
    let (used, at) = changes.iter().enumerate().find_map(|(used, change)| Some((used, control(change)?)))?;
    changes.remove(used);
    Some(at)
}

fn marks(target: &Target, salt: u32) -> Marks {
    let mark = |text: &str| {
        (!text.is_empty()).then(|| xxh3_64_with_seed(text.as_bytes(), salt.into()).to_be_bytes()[0])
    };
    Marks {
        role: mark(&target.role),
        name: mark(&target.name),
        id: mark(&target.id),
        test_id: mark(&target.test_id),
        field: mark(&target.field),
        icon: mark(&target.icon),
        class: mark(&target.class),
        path: mark(&target.path),
    }
}

/// `None` unless the role agrees, something that names the control, and something of how it is drawn.
fn likeness(wanted: &Marks, seen: &Marks) -> Option<usize> {
    let agreeing = |pairs: &[(Option<u8>, Option<u8>)]| {
        let known = pairs.iter().filter(|(wanted, _)| wanted.is_some());
        let count = known.clone().filter(|(wanted, seen)| wanted == seen).count();
        (count > 0 || known.count() == 0).then_some(count)
    };
    let naming = [
        (wanted.name, seen.name),
        (wanted.id, seen.id),
        (wanted.test_id, seen.test_id),
        (wanted.field, seen.field),
        (wanted.icon, seen.icon),
    ];
    let drawn = [(wanted.class, seen.class), (wanted.path, seen.path)];
    Some(agreeing(&[(wanted.role, seen.role)])? + 3 * agreeing(&naming)? + agreeing(&drawn)?)
}

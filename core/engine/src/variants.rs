//! Choosing one of several programs for a task, by an entry's values and the app's first screen.
//! Exactly one must fit. There is no order among them, and no fallback.

use crate::anchored::picture::Picture;
use crate::chain::{check_names, saves_of};
use crate::ports::{Clock, Surface};
use crate::screen::Tree;
use crate::text::{mentions, quoted, tidy};
use oaf_model::Params;
use oaf_model::variants::{Evaluation, Route, Theme, VARIANT_SET_SCHEMA, Variant, VariantSet, When};
use oaf_model::workflow::{ParamKind, ParamSpec, Workflow};
use std::time::Duration;

const MOST_VARIANTS: usize = 64;
/// Mean greys. A screen between the two is of neither theme.
const DARK_UP_TO: u64 = 96;
const LIGHT_FROM: u64 = 160;
/// A page that is still being drawn lacks every text, so it must have stood still for this long.
const STILL_FOR: Duration = Duration::from_millis(600);
const WAIT_FOR_A_MATCH: Duration = Duration::from_secs(5);

/// What the app's first screen shows.
#[derive(Clone, Debug, Default)]
pub struct Glance {
    pub lines: Vec<String>,
    pub theme: Option<Theme>,
}

pub fn theme_of(picture: &Picture) -> Option<Theme> {
    let sum: u64 = picture.greys().iter().map(|grey| u64::from(*grey)).sum();
    match sum.checked_div(picture.greys().len() as u64)? {
        ..=DARK_UP_TO => Some(Theme::Dark),
        LIGHT_FROM.. => Some(Theme::Light),
        _ => None,
    }
}

pub fn check(set: &VariantSet) -> Result<(), String> {
    if set.schema_version != VARIANT_SET_SCHEMA {
        return Err(format!("its schema_version is not {VARIANT_SET_SCHEMA}; upgrade openadapt-flow"));
    }
    if !(1..=MOST_VARIANTS).contains(&set.variants.len()) {
        return Err(format!("it needs 1 to {MOST_VARIANTS} variants"));
    }
    check_names(&set.name, &set.variants.iter().map(|it| it.program.name.as_str()).collect::<Vec<_>>())?;
    for (at, Variant { program, when, .. }) in set.variants.iter().enumerate() {
        let is_blank = |text: &String| text.trim().is_empty();
        if when.inputs.values().any(Vec::is_empty)
            || when.inputs.keys().chain(&when.text_present).chain(&when.text_absent).any(is_blank)
            || contradicts(when, when)
        {
            return Err(format!("a condition of {} is empty or can never hold", program.name));
        }
        if let Some(other) = set.variants[..at].iter().find(|other| !can_be_told_apart(&other.when, when)) {
            return Err(format!(
                "{} and {} could both fit one entry; give them different values of one input, different themes, \
                 or a text that one shows and the other does not",
                other.program.name, program.name
            ));
        }
    }
    Ok(())
}

fn shows(text: &str, marker: &str) -> bool {
    mentions(&tidy(text).to_lowercase(), &tidy(marker).to_lowercase())
}

fn contradicts(one: &When, other: &When) -> bool {
    one.text_present.iter().any(|text| other.text_absent.iter().any(|marker| shows(text, marker)))
}

fn can_be_told_apart(one: &When, other: &When) -> bool {
    let has_its_own_text = |one: &When, other: &When| {
        one.text_present.iter().any(|marker| other.text_present.iter().all(|text| !shows(text, marker)))
    };
    let differs = |(name, values): (&String, &Vec<String>)| {
        other.inputs.get(name).is_some_and(|others| values.iter().all(|value| !others.contains(value)))
    };
    one.inputs.iter().any(differs)
        || one.theme.zip(other.theme).is_some_and(|(one, other)| one != other)
        || contradicts(one, other)
        || contradicts(other, one)
        || (has_its_own_text(one, other) && has_its_own_text(other, one))
}

/// The set as its callers see it: every parameter, and the first variant's steps. It is never run itself.
pub fn whole(set: &VariantSet, programs: &[Workflow]) -> Result<Workflow, String> {
    // The ledger knows a request by these two, so one id gives one save whichever variant makes it.
    let mut whole = Workflow {
        name: set.name.clone(),
        recording_id: format!("variants of {}", set.name),
        ..Workflow::default()
    };
    for (variant, program) in set.variants.iter().zip(programs).rev() {
        // A request that one variant began could otherwise be finished by another.
        if saves_of(program) != 1 {
            return Err(format!(
                "a variant makes one save, and {} makes {}",
                variant.program.name,
                saves_of(program)
            ));
        }
        whole.steps.clone_from(&program.steps);
        whole.params.extend(program.params.clone());
        whole.param_specs.extend(program.param_specs.clone());
        whole.secret_params.extend(program.secret_params.iter().cloned());
    }
    whole.secret_params.sort();
    whole.secret_params.dedup();
    for name in set.variants.iter().flat_map(|variant| variant.when.inputs.keys()) {
        if whole.secret_params.contains(name) {
            return Err(format!("{name} is a secret, so it cannot choose a variant"));
        }
        let spec = ParamSpec {
            name: name.clone(),
            kind: ParamKind::String,
            example: None,
            required: true,
            choices: Vec::new(),
        };
        whole.param_specs.entry(name.clone()).or_insert(spec);
    }
    for (name, spec) in &mut whole.param_specs {
        let mut all = set.variants.iter().zip(programs);
        spec.required = all
            .all(|(it, program)| it.when.inputs.contains_key(name) || program.param_specs.contains_key(name));
    }
    Ok(whole)
}

pub fn fits_the_inputs(when: &When, params: &Params) -> bool {
    unmet(when, params, None).is_empty()
}

pub fn needs_the_screen(when: &When) -> bool {
    when.theme.is_some() || needs_text(when)
}

pub fn needs_text(when: &When) -> bool {
    !when.text_present.is_empty() || !when.text_absent.is_empty()
}

fn unmet(when: &When, params: &Params, glance: Option<&Glance>) -> Vec<String> {
    let mut unmet = Vec::new();
    for (name, values) in &when.inputs {
        match params.get(name) {
            None => unmet.push(format!("{name} is not given")),
            Some(value) if values.contains(value) => {}
            Some(_) => {
                let values: Vec<_> = values.iter().map(|value| quoted(value)).collect();
                unmet.push(format!("{name} is not {}", values.join(" or ")));
            }
        }
    }
    let Some(glance) = glance else { return unmet };
    if let Some(theme) = when.theme.filter(|theme| glance.theme != Some(*theme)) {
        unmet.push(format!("the screen is not {}", if theme == Theme::Dark { "dark" } else { "light" }));
    }
    let is_shown = |marker: &&String| glance.lines.iter().any(|line| shows(line, marker));
    let lacking = when.text_present.iter().filter(|marker| !is_shown(marker));
    unmet.extend(lacking.map(|marker| format!("the screen does not say {}", quoted(marker))));
    let unwanted = when.text_absent.iter().filter(is_shown);
    unmet.extend(unwanted.map(|marker| format!("the screen says {}", quoted(marker))));
    unmet
}

/// `glance` matters only if a variant that fits the inputs needs the screen. Its error says why there is none.
pub fn route(set: &VariantSet, params: &Params, glance: Result<&Glance, &str>) -> Route {
    let mut route = Route::default();
    (route.variant_set, route.outcome) = (set.name.clone(), "HALTED");
    for Variant { program, when, .. } in &set.variants {
        let mut unmet = unmet(when, params, glance.ok());
        if let (true, Err(why)) = (unmet.is_empty() && needs_the_screen(when), glance) {
            (route.reason, route.detail) = ("first_screen_unavailable", why.to_owned());
            unmet.push("the first screen was not seen".to_owned());
        }
        route.evaluations.push(Evaluation {
            variant: program.name.clone(),
            matched: unmet.is_empty(),
            unmet,
        });
    }
    let all = set.variants.iter().zip(&route.evaluations);
    let matched: Vec<_> = all.filter(|(_, it)| it.matched).map(|(variant, _)| &variant.program).collect();
    match matched.as_slice() {
        _ if !route.reason.is_empty() => {}
        [one] => {
            (route.outcome, route.reason) = ("ROUTED", "routed");
            route.variant = Some(one.name.clone());
            route.variant_digest = Some(one.bundle_content_digest.clone());
        }
        [] => {
            let each =
                route.evaluations.iter().map(|it| format!("for {}, {}", it.variant, it.unmet.join(" and ")));
            let detail = format!("no variant fits: {}", each.collect::<Vec<_>>().join("; "));
            (route.reason, route.detail) = ("no_variant_matched", detail);
        }
        several => {
            let names: Vec<_> = several.iter().map(|it| it.name.as_str()).collect();
            let detail =
                format!("{} all fit; give each a condition that rules the others out", names.join(" and "));
            (route.reason, route.detail) = ("ambiguous_variant_match", detail);
        }
    }
    route
}

/// Routes by the screen of an open `surface`, which gets no input.
pub fn route_on(set: &VariantSet, params: &Params, surface: &mut dyn Surface, clock: &dyn Clock) -> Route {
    let needs_a_picture = set.variants.iter().any(|it| it.when.theme.is_some());
    let (began, mut last) = (clock.elapsed(), None);
    let mut changed = began;
    loop {
        let screen = match surface.observe() {
            Ok(screen) => screen,
            Err(why) => return route(set, params, Err(&why.to_string())),
        };
        let text = if screen.nodes.is_empty() { String::new() } else { Tree::new(&screen).text(0) };
        let (now, shape) = (clock.elapsed(), Some(crate::text::without_numbers(&text)));
        if screen.busy || text.is_empty() || shape != last {
            (changed, last) = (now, shape);
        }
        let is_late = now - began >= WAIT_FOR_A_MATCH;
        if is_late && text.is_empty() {
            return route(set, params, Err("the app's first screen stayed empty"));
        }
        if is_late || now - changed >= STILL_FOR {
            let picture = needs_a_picture.then(|| Picture::from_png(&surface.screenshot()?)).flatten();
            let glance = Glance { lines: vec![text], theme: picture.as_ref().and_then(theme_of) };
            let route = route(set, params, Ok(&glance));
            if is_late || route.variant.is_some() {
                return route;
            }
        }
        surface.wait_for_change(STILL_FOR / 3);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn set(one: Value, other: Value) -> VariantSet {
        let variant = |name, when| json!({"name": name, "bundle": name, "when": when});
        let variants = [variant("old", one), variant("new", other)];
        serde_json::from_value(
            json!({"schema_version": VARIANT_SET_SCHEMA, "name": "claim", "variants": variants}),
        )
        .unwrap()
    }

    #[test]
    fn a_variant_that_another_would_shadow_is_refused() {
        for (one, other) in [
            (json!({}), json!({"theme": "dark"})),
            (json!({"inputs": {"payer": ["a", "b"]}}), json!({"inputs": {"payer": "b"}})),
            (json!({"inputs": {"payer": "a"}}), json!({"inputs": {"plan": "b"}})),
            (json!({"text_present": ["Portal"]}), json!({"text_present": ["New portal"]})),
        ] {
            assert!(check(&set(one, other)).unwrap_err().contains("could both fit"));
        }
    }

    #[test]
    fn exactly_one_must_fit_the_whole_words_of_the_screen() {
        let set = set(json!({"text_present": ["Release 4"]}), json!({"text_present": ["Release 5"]}));
        check(&set).unwrap();
        let on = |text: &str| {
            let route =
                route(&set, &Params::new(), Ok(&Glance { lines: vec![text.to_owned()], theme: None }));
            route.variant.unwrap_or(route.reason.to_owned())
        };
        assert_eq!(on("Claims, RELEASE  5"), "new");
        assert_eq!(on("Release 4.1"), "no_variant_matched");
        assert_eq!(on("Release 5 replaces release 4"), "ambiguous_variant_match");
        assert_eq!(route(&set, &Params::new(), Err("down")).reason, "first_screen_unavailable");
    }
}

//! Whether a program meets a policy. The rules have the reference's names; `docs/checks.md` says
//! what each one means for our programs.

use crate::anchored;
use crate::lint::lint;
use oaf_model::workflow::{Action, Step, Workflow};
use serde::Deserialize;

/// Every rule is off until it is set. A list names steps by a tag, or by a word of their text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub name: Option<String>,
    description: String,
    prohibit_unarmed_clicks: bool,
    prohibit_vacuous_postconditions: bool,
    prohibit_unconfirmed_effect_bindings: bool,
    require_identity_for: Vec<String>,
    require_screen_postconditions_for: Vec<String>,
    require_effect_verification_for: Vec<String>,
    require_system_effects_for: Vec<String>,
    require_effects_for_irreversible: bool,
    require_idempotency_key_for: Vec<String>,
    max_unverified_steps: Option<usize>,
    /// Always met: a step acts only on a clear single match, so none has a lower confidence.
    pub require_human_approval_below_confidence: Option<f64>,
}

/// One way in which a program falls short of a policy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Violation {
    /// The policy's key.
    pub rule: &'static str,
    pub step_id: Option<String>,
    pub reason: String,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let step = self.step_id.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
        write!(out, "({}){step} {}", self.rule, self.reason)
    }
}

impl Policy {
    pub fn built_in(name: &str) -> Option<Self> {
        let list = |words: &str| words.split(' ').map(str::to_owned).collect();
        let named = Self { name: Some(name.to_owned()), ..Self::default() };
        match name {
            "permissive" => Some(Self { require_effect_verification_for: list("write"), ..named }),
            "clinical-write" => Some(Self {
                prohibit_unarmed_clicks: true,
                prohibit_vacuous_postconditions: true,
                prohibit_unconfirmed_effect_bindings: true,
                require_identity_for: list("entity_navigation write"),
                require_screen_postconditions_for: list(
                    "write save submit create update delete confirm send",
                ),
                require_system_effects_for: list("write"),
                require_idempotency_key_for: list("write"),
                max_unverified_steps: Some(0),
                require_human_approval_below_confidence: Some(0.8),
                ..named
            }),
            _ => None,
        }
    }

    pub fn violations(&self, workflow: &Workflow) -> Vec<Violation> {
        let mut violations = Vec::new();
        let mut unverified = 0;
        let only_scrolls = |step: &Step| step.anchored.as_ref().is_some_and(|it| it.scroll.is_some());
        let steps: Vec<_> = workflow
            .steps
            .iter()
            .filter(|step| step.saves() || !(step.implied || only_scrolls(step)))
            .collect();
        for (at, step) in steps.iter().enumerate() {
            let has_a_screen_check = step.anchored.as_ref().is_some_and(|it| !it.expect.is_empty());
            let named_in = |list: &[String]| list.iter().any(|entry| is_named(step, entry));
            let unarmed = unarmed(workflow, step);
            let no_check = step.effects.is_empty().then_some(match step.saves() {
                true => {
                    "No record check follows the save. Record again with --verify, or use bind-record-checks."
                }
                false => "This step is not the save, so no record check follows it.",
            });
            // A field is read back, and a click is proved by finding the next step's target.
            let no_postcondition = match step.saves() {
                _ if has_a_screen_check => None,
                true => no_check,
                false => (!step.enters_a_value() && at + 1 == steps.len())
                    .then_some("Nothing follows this step, so nothing shows that it worked."),
            };
            let draft = (step.effects.iter().any(|effect| effect.needs_operator_confirmation))
                .then_some("A record check is still a draft. Review it and bind it again.");
            let no_key =
                (!step.saves()).then_some("The ledger covers only the save, and this is another step.");
            unverified += usize::from(no_postcondition.is_some());
            let rules = [
                ("prohibit_unarmed_clicks", self.prohibit_unarmed_clicks, unarmed.as_deref()),
                ("prohibit_vacuous_postconditions", self.prohibit_vacuous_postconditions, no_postcondition),
                ("require_identity_for", named_in(&self.require_identity_for), unarmed.as_deref()),
                (
                    "require_screen_postconditions_for",
                    named_in(&self.require_screen_postconditions_for),
                    no_postcondition,
                ),
                (
                    "require_effect_verification_for",
                    named_in(&self.require_effect_verification_for),
                    no_postcondition,
                ),
                ("require_system_effects_for", named_in(&self.require_system_effects_for), no_check),
                (
                    "require_effects_for_irreversible",
                    self.require_effects_for_irreversible && step.saves(),
                    no_check,
                ),
                ("require_idempotency_key_for", named_in(&self.require_idempotency_key_for), no_key),
                ("prohibit_unconfirmed_effect_bindings", self.prohibit_unconfirmed_effect_bindings, draft),
            ];
            violations.extend(rules.into_iter().filter_map(|(rule, applies, lack)| {
                Some(Violation {
                    rule,
                    step_id: Some(step.id.clone()),
                    reason: lack.filter(|_| applies)?.to_owned(),
                })
            }));
        }
        if let Some(most) = self.max_unverified_steps.filter(|most| unverified > *most) {
            let steps = crate::text::count(unverified, "step");
            let reason = format!("Nothing shows the result of {steps}, and the policy allows {most}.");
            violations.push(Violation { rule: "max_unverified_steps", step_id: None, reason });
        }
        violations
    }
}

/// Why a step that acts on a record does not confirm which. A save that makes a new one has none to confirm.
fn unarmed(workflow: &Workflow, step: &Step) -> Option<String> {
    if step.anchored.is_some() {
        // The row that was opened is carried forward to the save, so only a bare picture says nothing.
        let anchor = anchored::anchor(step)?;
        let is_bare = anchor.structural == Default::default()
            && !anchor.has_exact_identity()
            && anchor.identifier_crop.is_empty();
        return is_bare.then(|| {
            "Only a picture finds its target, and nothing says which record that is in.".to_owned()
        });
    }
    let keys = |step: &Step| step.target.row.iter().flat_map(|row| row.keys.clone()).collect::<Vec<_>>();
    let is_armed = !keys(step).is_empty() || !step.shows.is_empty();
    if !step.saves() {
        return (step.target.row.is_some() && !is_armed)
            .then(|| "Nothing says which row this is.".to_owned());
    }
    let opens_a_fixed_record = workflow.steps.iter().flat_map(keys).any(|key| key.value.param.is_none());
    let mut gaps = lint(workflow).into_iter().filter(|gap| gap.step_id.as_ref() == Some(&step.id));
    let unshown = gaps.find(|gap| gap.code == "unarmed_click").map(|gap| gap.message);
    unshown.or_else(|| {
        (opens_a_fixed_record && !is_armed)
            .then(|| "The screen of the save does not show which record is open.".into())
    })
}

fn is_named(step: &Step, entry: &str) -> bool {
    let is_a_click = matches!(step.action, Action::Click | Action::DoubleClick);
    let is_in_a_row = step.target.row.is_some() || anchored::opens_a_row(step);
    let entry = entry.trim().to_lowercase();
    match entry.as_str() {
        "click" => is_a_click || step.action == Action::SetChecked,
        "type" => matches!(step.action, Action::Type | Action::SelectOption),
        "key" => step.action == Action::Key,
        "double_click" => step.action == Action::DoubleClick,
        "select_option" => step.action == Action::SelectOption,
        "set_checked" => step.action == Action::SetChecked,
        "write" | "irreversible" => step.saves(),
        "reversible" => !step.saves(),
        "identity_applicable" => step.saves() || is_in_a_row || !step.shows.is_empty(),
        "navigation" => is_a_click && !step.saves(),
        "entity_navigation" => is_a_click && !step.saves() && is_in_a_row,
        _ => {
            let words = |text: &str| {
                let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
                format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
            };
            words(&format!("{} {}", step.intent, step.target.name)).contains(&words(&entry))
        }
    }
}

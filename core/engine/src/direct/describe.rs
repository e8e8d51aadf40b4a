//! A binding in plain words, for the person who admits it.

use crate::text::quoted;
use crate::value::display;
use oaf_model::direct::{ApiBinding, Route, Source, Template, Unavailable};
use oaf_model::traffic::Held;
use oaf_model::workflow::Workflow;

/// One line for each thing that a run would do or send.
pub fn describe(workflow: &Workflow, binding: &ApiBinding) -> Vec<String> {
    let Some(recorded) = &binding.recorded else {
        let method = if binding.method.is_empty() { "POST" } else { &binding.method };
        return vec![format!("Written by hand, for --api-actuator: {method} {}", binding.url_template)];
    };
    let request = |verb: &str, template: &Template| {
        let parts = [("query", &template.query), ("header", &template.headers), ("field", &template.fields)];
        let mut lines = vec![format!("{verb} {} {}", template.method, path(template))];
        for (kind, all) in parts {
            lines.extend(all.iter().map(|(name, it)| format!("  {kind} {name}: {}", source(workflow, it))));
        }
        lines
    };
    let mut lines = Vec::new();
    if recorded.route == Route::Reads {
        lines.extend(recorded.sign_in.iter().flat_map(|template| request("Signs in with", template)));
        lines.extend(recorded.reads.iter().flat_map(|template| request("Reads first", template)));
        for choices in recorded.options.values() {
            let labels: Vec<_> = choices.iter().map(|choice| quoted(&choice.label)).collect();
            lines.push(format!("Takes these options to be still on offer: {}", labels.join(", ")));
        }
        lines.push(
            "Cannot see the form, which scripts draw. It notices only a change in the store's columns."
                .to_owned(),
        );
    } else {
        let names: Vec<_> = recorded.form.keys().map(|name| quoted(name)).collect();
        lines.push(
            "Takes the program's steps through freshly loaded pages, and confirms the record there."
                .to_owned(),
        );
        lines.push(format!("The form must have just these fields: {}", names.join(", ")));
    }
    lines.extend(request("Saves, once, with", &recorded.save));
    lines.push(
        "Runs none of the page's scripts, so a warning or a check that only they make is missed.".to_owned(),
    );
    lines.push(match binding.on_unavailable {
        Unavailable::Gui => "If anything differs before the save, the run takes the screen.".to_owned(),
        Unavailable::Halt => "If anything differs before the save, the run stops.".to_owned(),
    });
    lines
}

pub(super) fn path(template: &Template) -> String {
    let segment = |source: &Source| match source {
        Source::Fixed(value) => display(value),
        Source::Carried(carried) => {
            let name = match &carried.holds {
                Held::Value(expr) => {
                    let column =
                        expr.lookup.iter().flat_map(|it| it.steps()).last().map(|it| it.column.as_str());
                    let base = expr.param.as_deref().or(expr.literal.as_deref()).unwrap_or("page");
                    [base].into_iter().chain(column).collect::<Vec<_>>().join(".")
                }
                Held::Stored(column) | Held::Kept(column) | Held::Flag(column) => format!("stored.{column}"),
            };
            format!("{}{{{name}}}{}", carried.before, carried.after)
        }
        _ => "*".to_owned(),
    };
    format!("/{}", template.path.iter().map(segment).collect::<Vec<_>>().join("/"))
}

fn source(workflow: &Workflow, source: &Source) -> String {
    let given = |param: &Option<String>, text: &Option<String>| match param {
        Some(name) if workflow.secret_params.contains(name) => format!("the secret {name}"),
        Some(name) => format!("the parameter {name}"),
        None => quoted(text.as_deref().unwrap_or_default()),
    };
    match source {
        Source::Fixed(value) => format!("{value}, for every record"),
        Source::Carried(carried) => match &carried.holds {
            Held::Value(expr) => match expr.lookup.iter().flat_map(|it| it.steps()).last() {
                _ if expr.page.is_some() => "the record's key, from the fresh page".to_owned(),
                Some(last) => format!(
                    "{}.{} in the store, found by {}",
                    last.table,
                    last.column,
                    given(&expr.param, &expr.literal)
                ),
                None => given(&expr.param, &expr.literal),
            },
            Held::Stored(column) | Held::Kept(column) | Held::Flag(column) => {
                format!("the record's {column}, as the store has it at the save")
            }
        },
        Source::Entered(id) => {
            let step = workflow.steps.iter().find(|step| step.id == *id);
            step.map_or_else(|| format!("what {id} enters"), |step| given(&step.param, &step.text))
        }
        Source::Field(name) => format!("what the fresh page has in {}", quoted(name)),
        Source::Cookie(name) => format!("this run's cookie {name}"),
        Source::PageToken => "the CSRF token of the fresh page".to_owned(),
        Source::Bearer => "the token of this run's sign-in or session".to_owned(),
        Source::Now(_) => "the time of the request".to_owned(),
        Source::NewId => "a new UUID".to_owned(),
        Source::Unknown => "unknown".to_owned(),
    }
}

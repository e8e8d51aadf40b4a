//! Rolls the lines of a form into one loop: the same steps, request fields and stored row, but for their number.

use super::demo::{Demo, Move};
use super::{Doubt, Result, doubt, gather};
use crate::fence::ANY_MEMBER;
use crate::graph::{line_param, numbered};
use crate::text::without_numbers;
use oaf_model::Params;
use oaf_model::check::{Effect, EffectKind};
use oaf_model::traffic::{Carried, Slot};
use oaf_model::workflow::{LINE, LINE_FROM_ONE, ParamSpec, Step, When, Workflow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The members whose text may hold a line's number.
const NUMBERED: [&str; 8] = ["id", "test_id", "field", "name", "section", "field_label", "intent", "literal"];

fn unclear(reason: impl Into<String>) -> Vec<Doubt> {
    doubt(
        "unclear_lines",
        reason,
        "Record the lines one after another in the same way, with a different value in every field.",
    )
}

/// Puts one loop in the place of each demonstration's lines, and returns how many it had.
pub(super) fn roll(demos: &mut [Demo], list: &str) -> Result<Vec<usize>> {
    let lines: Vec<_> = demos.iter().map(|demo| values(&demo.program.params, list)).collect();
    let counts: Vec<_> = lines.iter().map(Vec::len).collect();
    let longest = (0..demos.len()).max_by_key(|&at| counts[at]).unwrap_or_default();
    let mut kinds = Vec::new();
    gather(&mut kinds, &Vec::from_iter(demos[longest].moves.iter().rev().map(|one| kind(&one.step, list))));
    let mut body = Vec::new();
    for wanted in kinds.iter().rev() {
        let each: Vec<_> = demos.iter().map(|demo| of_kind(demo, wanted, list)).collect();
        let Some(from) = counts[longest].checked_sub(each[longest].len()) else { continue };
        if is_of_the_lines(&demos[longest], &each[longest], from, list)
            && each.iter().zip(&counts).all(|(own, count)| own.len() == count.saturating_sub(from))
        {
            let id = format!("line_step_{}", body.len());
            body.push((wanted.clone(), Step { id, ..template(demos, &each, from, list)? }));
        }
    }
    let save_of = |demo: &Demo| {
        let first =
            demo.moves.iter().position(|one| body.iter().any(|(it, _)| *it == kind(&one.step, list)))?;
        demo.saves().find(|save| *save > first)
    };
    let saves: Vec<_> =
        demos.iter().filter_map(|demo| Some(demo.moves[save_of(demo)?].step.clone())).collect();
    if saves.len() < demos.len() {
        return Err(unclear("no save follows the lines"));
    }
    let rows = rows(&saves, &counts, list)?;
    let carries = carries(&saves, list);
    for (demo, lines) in demos.iter_mut().zip(lines) {
        if let Some(at) = save_of(demo) {
            let save = &mut demo.moves[at].step;
            save.effects.retain(|effect| rows.iter().all(|row| row.table != effect.table));
            save.effects.extend(rows.iter().cloned());
            for traffic in save.traffic.iter_mut() {
                traffic.harmless.iter_mut().for_each(|shape| shape.carries = rolled(&shape.carries, list));
                for shape in traffic.save.iter_mut() {
                    shape.carries.retain(|carried| lines_in(carried, list).is_empty());
                    shape.carries.extend(carries.iter().cloned());
                }
            }
            for audit in save.audit.iter_mut() {
                let each = std::mem::take(&mut audit.allowed).into_iter().map(|one| any_line(&one, list));
                gather(&mut audit.allowed, &each.collect::<Vec<_>>());
            }
        }
        replace_moves(demo, &body, list)?;
        let program = &mut demo.program;
        program.params.retain(|name, _| line_of(name, list).is_none());
        program.param_specs.retain(|name, _| line_of(name, list).is_none());
        let (name, example) = (list.to_owned(), json!(lines).to_string());
        program.params.insert(name.clone(), example.clone());
        let spec = ParamSpec {
            name,
            kind: Default::default(),
            example: Some(example),
            required: true,
            choices: Vec::new(),
        };
        program.param_specs.insert(list.to_owned(), spec);
    }
    Ok(counts)
}

/// Whether these moves may be a loop's. One that only the later lines need must come between two lines.
fn is_of_the_lines(demo: &Demo, moves: &[&Move], from: usize, list: &str) -> bool {
    let enters_a_line = |one: &&Move| one.step.param.as_ref().and_then(|name| line_of(name, list)).is_some();
    let last = demo.moves.iter().rfind(enters_a_line).map_or(0, |one| one.event);
    let page = |one: &Move| &demo.tree(one).screen.document;
    let is_a_way_on = |one: &Move| {
        from == 0
            || (one.event < last
                && one.step.target.question.is_empty()
                && demo.moves.iter().filter(enters_a_line).any(|line| page(line) == page(one)))
    };
    moves.iter().all(|one| {
        !one.step.saves() && (enters_a_line(one) || !one.step.enters_a_value() && is_a_way_on(one))
    })
}

/// The line and the member that a parameter stands for.
fn line_of<'n>(param: &'n str, list: &str) -> Option<(usize, &'n str)> {
    let (line, member) = param.strip_prefix(list)?.strip_prefix('.')?.split_once('.')?;
    Some((line.parse().ok()?, member))
}

fn values(params: &Params, list: &str) -> Vec<Params> {
    let all = || params.iter().filter_map(|(name, value)| Some((line_of(name, list)?, value)));
    let line = |wanted| {
        Params::from_iter(
            all().filter(|it| it.0.0 == wanted).map(|((_, member), value)| (member.into(), value.clone())),
        )
    };
    (0..).map(line).take_while(|line| !line.is_empty()).collect()
}

/// The lines whose values anything in `item` stands for.
fn lines_in(item: &impl Serialize, list: &str) -> BTreeSet<usize> {
    let (text, opening) = (json!(item).to_string(), format!(r#""param":"{list}."#));
    text.split(&opening).skip(1).filter_map(|rest| rest.split('.').next()?.parse().ok()).collect()
}

/// What the steps that do the same in each line have in common.
fn kind(step: &Step, list: &str) -> String {
    match step.param.as_ref().and_then(|param| line_of(param, list)) {
        Some((_, member)) => member.to_owned(),
        None => format!(
            "{:?} {}",
            (step.action, &step.key, &step.target.role),
            without_numbers(&step.target.name)
        ),
    }
}

fn of_kind<'d>(demo: &'d Demo, wanted: &str, list: &str) -> Vec<&'d Move> {
    demo.moves.iter().filter(|one| kind(&one.step, list) == wanted).collect()
}

/// A step that, once it is numbered, finds the right control for every line of every demonstration.
fn template(demos: &[Demo], each: &[Vec<&Move>], from: usize, list: &str) -> Result<Step> {
    let mut shown = Vec::new();
    for (demo, own) in demos.iter().zip(each) {
        shown.extend((from..).zip(own).map(|(line, one)| (demo, line, *one)));
    }
    // In line 0 a zero may be anything, and the control had no look-alikes yet.
    shown.sort_by_key(|(_, line, _)| std::cmp::Reverse(*line));
    let candidate = |&(demo, line, one): &(&Demo, usize, &Move)| {
        let mut own = one.step.clone();
        own.shows.retain(|shown| lines_in(shown, list).is_empty());
        let kind =
            own.param.as_ref().and_then(|name| demo.program.param_specs.get(name)).map(|spec| spec.kind);
        let mut step = counted(&any_line(&own, list), line);
        step.target.line = step.target.line.map(|place| place.saturating_sub(line));
        Step {
            when: Some(When::EachLine { param: list.to_owned(), from, kind: kind.unwrap_or_default() }),
            ..step
        }
    };
    let fits_all = |template: &Step| {
        shown.iter().all(|&(demo, line, one)| {
            let mut step = numbered(template, line);
            step.target.line = step.target.line.map(|first| first + line);
            demo.is_the_same(&step, one) && step.param == one.step.param
        })
    };
    shown.iter().map(candidate).find(fits_all).ok_or_else(|| {
        let intent = shown.first().map(|(_, _, one)| one.step.intent.as_str()).unwrap_or_default();
        unclear(format!("nothing says how the step to {intent} would go in a further line"))
    })
}

/// With the parameters of any one line as those of each.
fn any_line<T: Clone + Serialize + DeserializeOwned>(item: &T, list: &str) -> T {
    let open =
        |text: String, line: usize| text.replace(&line_param(list, line, ""), &line_param(list, LINE, ""));
    let text = lines_in(item, list).into_iter().fold(json!(item).to_string(), open);
    serde_json::from_str(&text).unwrap_or_else(|_| item.clone())
}

/// With a mark wherever a name has the number of `line`.
fn counted<T: Clone + Serialize + DeserializeOwned>(item: &T, line: usize) -> T {
    fn walk(value: &mut Value, is_numbered: bool, line: usize) {
        match value {
            Value::Object(members) => {
                members.iter_mut().for_each(|(key, one)| walk(one, NUMBERED.contains(&key.as_str()), line))
            }
            Value::Array(items) => items.iter_mut().for_each(|one| walk(one, false, line)),
            Value::String(text) if is_numbered => {
                let chars: Vec<_> = text.chars().collect();
                let runs =
                    chars.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
                let mark = |run: String| match run {
                    _ if run == line.to_string() => LINE.to_owned(),
                    _ if run == (line + 1).to_string() => LINE_FROM_ONE.to_owned(),
                    _ => run,
                };
                *text = runs.map(mark).collect();
            }
            _ => {}
        }
    }
    let mut value = json!(item);
    walk(&mut value, false, line);
    serde_json::from_value(value).unwrap_or_else(|_| item.clone())
}

/// For each table that takes a row for each line, the claim about such a row.
fn rows(saves: &[Step], counts: &[usize], list: &str) -> Result<Vec<Effect>> {
    let all = || saves.iter().flat_map(|save| &save.effects);
    let tables: BTreeSet<_> = all().filter(|it| !lines_in(it, list).is_empty()).map(|it| &it.table).collect();
    let row = |table: &String| {
        let is_one_each = saves.iter().zip(counts).all(|(save, count)| {
            save.effects.iter().filter(|effect| effect.table == *table).count() == *count
        });
        let own = || all().filter(|effect| effect.table == *table);
        let adds = own().all(|effect| effect.kind == EffectKind::RecordWritten && effect.count_new_only);
        // Equal values in two lines cannot be traced, so the row that says most speaks for all.
        let traced = |effect: &&Effect| effect.values().filter(|expr| expr.param.is_some()).count();
        let best = own().filter(|effect| lines_in(effect, list).len() == 1).max_by_key(traced);
        let Some(mut row) = best.filter(|_| is_one_each && adds).map(|best| any_line(best, list)) else {
            return Err(unclear(format!(
                "{} does not gain one row for each line",
                crate::judge::words::table(table)
            )));
        };
        row.selector.retain(|column, expr| {
            expr.leaves().iter().any(|leaf| leaf.param.is_some())
                || own().all(|other| other.selector.get(column) == Some(&*expr))
        });
        match row.keyed_by.iter().all(|column| row.selector.contains_key(column)) {
            true => Ok(row),
            false => Err(unclear("the lines' rows do not say in one way whose they are")),
        }
    };
    tables.into_iter().map(row).collect()
}

/// What the save's request carries for each line.
fn carries(saves: &[Step], list: &str) -> Vec<Carried> {
    let shapes = saves.iter().filter_map(|save| save.traffic.as_ref()?.save.as_ref());
    let mut all = rolled(&Vec::from_iter(shapes.flat_map(|shape| shape.carries.iter().cloned())), list);
    all.retain(|carried| json!(carried).to_string().contains(LINE));
    all
}

/// With one for each value of a line, made from the last line that shows it.
fn rolled(carries: &[Carried], list: &str) -> Vec<Carried> {
    let mut carries = carries.to_vec();
    carries.sort_by_key(|carried| std::cmp::Reverse(lines_in(carried, list).pop_last()));
    let mut rolled: Vec<Carried> = Vec::new();
    for carried in carries {
        let (Some(line), Slot::Field(name)) = (lines_in(&carried, list).pop_last(), &carried.at) else {
            rolled.push(carried);
            continue;
        };
        let at = match counted(&carried.at, line) {
            // Each line sends a field of this same name.
            at if at == carried.at && !name.ends_with(ANY_MEMBER) => {
                Slot::Field(format!("{name}{ANY_MEMBER}"))
            }
            at => at,
        };
        let one = Carried { at, ..any_line(&carried, list) };
        if rolled.iter().all(|known| known.holds != one.holds) {
            rolled.push(one);
        }
    }
    rolled
}

fn replace_moves(demo: &mut Demo, body: &[(String, Step)], list: &str) -> Result<()> {
    let is_repeated = |one: &Move| body.iter().any(|(wanted, _)| *wanted == kind(&one.step, list));
    let (Some(first), Some(last)) =
        (demo.moves.iter().position(is_repeated), demo.moves.iter().rposition(is_repeated))
    else {
        return Ok(());
    };
    let is_astray = |one: &&Move| {
        !is_repeated(one)
            && (one.step.saves() || !one.step.enters_a_value() && one.step.target.question.is_empty())
    };
    if let Some(one) = demo.moves[first..last].iter().find(is_astray) {
        return Err(unclear(format!(
            "in {}, the step to {} comes between two lines",
            demo.label, one.step.intent
        )));
    }
    let ids =
        |wanted: &str| Vec::from_iter(of_kind(demo, wanted, list).iter().map(|one| one.step.id.clone()));
    let ids: Vec<_> = body.iter().map(|(wanted, step)| (ids(wanted), &step.id)).collect();
    let place = demo.moves[first].clone();
    demo.moves.retain(|one| !is_repeated(one));
    for Move { step, .. } in &mut demo.moves {
        step.shows.retain(|shown| lines_in(shown, list).is_empty());
        let is_watched = |own: &[String]| !own.is_empty() && own.iter().all(|id| step.form.contains(id));
        let watched: Vec<_> =
            ids.iter().filter(|(own, _)| is_watched(own)).map(|(_, id)| (*id).clone()).collect();
        step.form.extend(watched);
    }
    demo.moves
        .splice(first..first, body.iter().map(|(_, step)| Move { step: step.clone(), ..place.clone() }));
    Ok(())
}

/// A loop whose values the store does not show would be `VERIFIED` with a line missing.
pub(super) fn check_compared(program: &Workflow) -> Result<()> {
    let compared: Vec<_> =
        program.steps.iter().flat_map(|step| &step.effects).flat_map(Effect::values).collect();
    let repeated = program.steps.iter().filter(|step| matches!(step.when, Some(When::EachLine { .. })));
    let mut unchecked =
        repeated.filter(|it| it.param.is_some() && compared.iter().all(|expr| expr.param != it.param));
    match unchecked.next().filter(|_| !compared.is_empty()) {
        Some(step) => {
            Err(unclear(format!("the store does not show what comes of the step to {}", step.intent)))
        }
        None => Ok(()),
    }
}

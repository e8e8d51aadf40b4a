//! Joins the record checks of one save. A difference must be a branch's doing, or mere chance.

use super::align::Slot;
use super::demo::Demo;
use super::{Doubt, Result, doubt, gather};
use crate::judge::words;
use oaf_model::check::{Allowance, Audit, Effect, EffectKind, Form, ValueExpr};
use oaf_model::workflow::{Column, Otherwise, Step, When};

/// The optional steps on the way to one save, each with the demonstrations that took it.
pub(super) struct Heads<'s> {
    takers: Vec<Vec<bool>>,
    steps: &'s mut [Step],
}

/// What one place in the store or the request is to hold.
pub(super) struct Joined<'s, T> {
    pub holds: Option<T>,
    /// If a branch puts it there: where to note what it holds otherwise, and that.
    pub branch: Option<(&'s mut Otherwise, Option<T>)>,
}

impl<'s> Heads<'s> {
    pub fn of(slots: &[Slot], steps: &'s mut [Step]) -> Self {
        Self { takers: slots.iter().map(Slot::takers).collect(), steps }
    }

    /// The first step of the branch that enters `expr`, or else that just these demonstrations took.
    fn find(&self, expr: Option<&ValueExpr>, takers: &[bool]) -> Option<usize> {
        let enters = |step: &Step| {
            let leaves = expr.map(ValueExpr::leaves).unwrap_or_default();
            step.param.is_some() && leaves.iter().any(|leaf| leaf.param == step.param)
        };
        let is_optional = |at: &usize| self.takers[*at].contains(&false);
        let optional = || (0..self.steps.len()).filter(is_optional);
        let covers = |at: &usize| self.takers[*at].iter().zip(takers).all(|(took, has)| *took || !has);
        let by_value = optional().filter(covers).find(|&at| enters(&self.steps[at]));
        let at = by_value.or_else(|| optional().find(|&at| self.takers[at] == takers))?;
        match &self.steps[at].when {
            Some(When::After(head)) => self.steps.iter().position(|step| step.id == *head),
            _ => Some(at),
        }
    }

    /// `each` has what each demonstration's own check says of one place. `None`: they contradict each other.
    /// What nobody entered is left to `by_chance`.
    pub fn join<T: Clone + PartialEq>(
        &mut self,
        each: &[Option<T>],
        expr: fn(&T) -> Option<&ValueExpr>,
        by_chance: fn(&[Option<T>]) -> Option<T>,
    ) -> Option<Joined<'_, T>> {
        let source = |one: &Option<T>| one.as_ref().and_then(expr).and_then(source);
        let mut sources = Vec::new();
        gather(&mut sources, &Vec::from_iter(each.iter().filter_map(source)));
        // "K-7" in capitals is "K-7", so a plain value gives way to one that the app was seen to rewrite.
        let surest = |wanted: &Source| {
            let own = || each.iter().filter(|one| source(one).as_ref() == Some(wanted)).flatten();
            let mut rewritten = own().filter(|one| expr(one).is_some_and(|expr| !is_plain(expr)));
            match rewritten.next() {
                Some(first) => rewritten.all(|other| expr(other) == expr(first)).then(|| first.clone()),
                None => own().next().cloned(),
            }
        };
        for (at, wanted) in sources.iter().enumerate().filter(|_| sources.len() <= 2) {
            let takers: Vec<_> = each.iter().map(|one| source(one).as_ref() == Some(wanted)).collect();
            let holds = surest(wanted)?;
            let Some(head) = self.find(expr(&holds), &takers) else { continue };
            // What every run gives is checked on every path, even if only one path's demonstration traced it.
            let enters = |step: &Step, names: &[String]| {
                step.is_in_branch(&self.steps[head].id)
                    && step.param.as_ref().is_some_and(|it| names.contains(it))
            };
            if let [Source::Params(names)] = sources.as_slice()
                && !self.steps.iter().any(|step| enters(step, names))
            {
                continue;
            }
            // Whether a dialog comes is not known beforehand, and a person's own entry is looked for before that.
            if !self.steps[head].target.question.is_empty() && !expr(&holds).is_some_and(is_plain) {
                return None;
            }
            let skipped = each.iter().zip(&self.takers[head]).filter(|(_, took)| !**took);
            let skipped: Vec<_> = skipped.map(|(one, _)| one.clone()).collect();
            let otherwise = match sources.get(1 - at) {
                Some(other) if skipped.iter().all(|one| source(one).as_ref() == Some(other)) => {
                    Some(surest(other)?)
                }
                Some(_) => continue,
                None => by_chance(&skipped),
            };
            let note = self.steps[head].otherwise.get_or_insert_default();
            return Some(Joined { holds: Some(holds), branch: Some((&mut **note, otherwise)) });
        }
        let holds = match sources.as_slice() {
            [] => by_chance(each),
            // A short value may not have been traced in one demonstration.
            [only @ Source::Params(_)] => Some(surest(only)?),
            [only] if each.iter().all(|one| source(one).is_some()) => Some(surest(only)?),
            _ => return None,
        };
        Some(Joined { holds, branch: None })
    }
}

/// Who gave a value.
#[derive(Clone, PartialEq)]
enum Source {
    Params(Vec<String>),
    Fixed(Vec<String>),
}

fn source(expr: &ValueExpr) -> Option<Source> {
    let leaves = expr.leaves();
    let params: Vec<_> = leaves.iter().filter_map(|leaf| leaf.param.clone()).collect();
    let fixed =
        leaves.iter().filter(|leaf| leaf.form != Some(Form::Present)).filter_map(|leaf| leaf.literal.clone());
    let fixed: Vec<_> = fixed.collect();
    if params.is_empty() {
        (!fixed.is_empty()).then_some(Source::Fixed(fixed))
    } else {
        Some(Source::Params(params))
    }
}

fn is_plain(expr: &ValueExpr) -> bool {
    expr.form.is_none() && expr.lookup.is_none() && expr.parts.is_empty() && expr.members.is_empty()
}

fn if_all_agree(each: &[Option<ValueExpr>]) -> Option<ValueExpr> {
    each.first()?.clone().filter(|_| each.iter().all(|one| *one == each[0]))
}

pub(super) fn join(
    demos: &[Demo],
    slot: &Slot,
    save: &mut Step,
    heads: &mut Heads,
    lines: &[usize],
) -> Result<()> {
    let saves: Vec<_> = slot.moves().map(|(_, one)| &one.step).collect();
    let mut claims = Vec::new();
    for own in &saves {
        gather(&mut claims, &Vec::from_iter(keyed(&own.effects).into_iter().map(|(claim, _)| claim)));
    }
    save.effects.clear();
    for claim in &claims {
        let own = |step| keyed(step).into_iter().find(|(other, _)| other == claim).map(|(_, effect)| effect);
        let each: Vec<_> = saves.iter().map(|step| own(&step.effects)).collect();
        let is_alone = claims.iter().filter(|other| other.0 == claim.0).count() == 1;
        save.effects.extend(effect(demos, &each, is_alone, heads)?);
    }
    let audits: Vec<_> = saves.iter().filter_map(|own| own.audit.as_ref()).collect();
    if let Some(audit) = &mut save.audit {
        audit.allowed.clear();
        for own in &audits {
            allow(audit, &own.allowed);
        }
        audit.allowed.iter_mut().for_each(|one| grow_with_lines(one, &audits, lines));
    }
    Ok(())
}

/// A claim's table, kind and field, and how many like it came before.
type Claim = (String, EffectKind, Option<String>, usize);

fn keyed(effects: &[Effect]) -> Vec<(Claim, &Effect)> {
    let kind = |it: &Effect| (it.table.clone(), it.kind, it.field.clone());
    let claim = |(at, it): (usize, &Effect)| {
        (
            it.table.clone(),
            it.kind,
            it.field.clone(),
            effects[..at].iter().filter(|other| kind(other) == kind(it)).count(),
        )
    };
    effects.iter().enumerate().map(claim).zip(effects).collect()
}

/// `is_alone`: no other claim is about its table.
fn effect(
    demos: &[Demo],
    each: &[Option<&Effect>],
    is_alone: bool,
    heads: &mut Heads,
) -> Result<Option<Effect>> {
    let Some(mut joined) = each.iter().flatten().next().copied().cloned() else { return Ok(None) };
    let table = joined.table.clone();
    let differ = |what: &str| differ(demos, &format!("{what}{}", words::table(&table)));
    let counts = |it: &Effect| (it.expected_count, it.count_new_only);
    if each.iter().flatten().any(|other| counts(other) != counts(&joined)) {
        return Err(differ(""));
    }
    each.iter().flatten().for_each(|other| gather(&mut joined.may_change, &other.may_change));
    if joined.field.is_none() && each.iter().any(Option::is_none) {
        let takers: Vec<_> = each.iter().map(Option::is_some).collect();
        let head = heads.find(None, &takers).filter(|_| is_alone).ok_or_else(|| differ(""))?;
        if !heads.steps[head].target.question.is_empty() && !joined.values().all(is_known_beforehand) {
            return Err(differ(""));
        }
        heads.steps[head].otherwise.get_or_insert_default().tables.push(table.clone());
        return Ok(Some(joined));
    }
    let mut cell = |name: &String, each: Vec<Option<ValueExpr>>| {
        let Joined { holds, branch } = heads
            .join(&each, |expr| Some(expr), if_all_agree)
            .ok_or_else(|| differ(&format!("{name} in ")))?;
        if let Some((otherwise, value)) = branch {
            otherwise.columns.push(Column { table: table.clone(), name: name.clone(), value });
        }
        Ok::<_, Vec<Doubt>>(holds)
    };
    if let Some(field) = joined.field.clone() {
        // The row must be found in the same way, by whichever demonstration changed this field.
        if each.iter().flatten().any(|other| other.selector != joined.selector) {
            return Err(differ("which row of "));
        }
        joined.value = cell(&field, each.iter().map(|it| (*it)?.value.clone()).collect())?;
        return Ok(joined.value.is_some().then_some(joined));
    }
    let mut names = Vec::new();
    each.iter().flatten().for_each(|it| gather(&mut names, &Vec::from_iter(it.selector.keys().cloned())));
    joined.selector.clear();
    for name in names {
        let holds = cell(&name, each.iter().map(|it| (*it)?.selector.get(&name).cloned()).collect())?;
        if holds.is_none() && each.iter().flatten().any(|it| it.keyed_by.contains(&name)) {
            return Err(differ(&format!("{name} in ")));
        }
        joined.selector.extend(holds.map(|holds| (name, holds)));
    }
    Ok(Some(joined))
}

fn is_known_beforehand(expr: &ValueExpr) -> bool {
    !matches!(expr.form, Some(Form::OptionValue | Form::OptionLabel | Form::OptionId))
}

pub(super) fn differ(demos: &[Demo], what: &str) -> Vec<Doubt> {
    let reason = format!(
        "the saves of {} differ in {what}, and no step explains that",
        super::demo::labels(demos, |_| true)
    );
    doubt("different_effects", reason, "Record the same task in each, with a different value in every field.")
}

fn is_like(one: &Allowance, other: &Allowance) -> bool {
    (&one.table, &one.selector, one.routine, one.scratch)
        == (&other.table, &other.selector, other.routine, other.scratch)
}

/// Widens the audit to what the app did beside one more save.
pub(super) fn allow(audit: &mut Audit, more: &[Allowance]) {
    for new in more {
        let Some(known) = audit.allowed.iter_mut().find(|known| is_like(known, new)) else {
            audit.allowed.push(new.clone());
            continue;
        };
        if !known.per_line {
            (known.added, known.removed) = (known.added.max(new.added), known.removed.max(new.removed));
            known.changed = known.changed.max(new.changed);
        }
        gather(&mut known.columns, &new.columns);
    }
}

/// A log that takes a row for each line must be allowed more for a longer list.
fn grow_with_lines(joined: &mut Allowance, audits: &[&Audit], lines: &[usize]) {
    let own =
        |audit: &&Audit| audit.allowed.iter().find(|one| is_like(one, joined)).cloned().unwrap_or_default();
    let each: Vec<_> = audits.iter().map(own).zip(lines.iter().copied()).collect();
    let total = |one: &Allowance| one.added + one.removed + one.changed;
    let grows = |(one, count): &(Allowance, usize)| {
        total(one) > 0 && each.iter().all(|(other, more)| more <= count || total(other) > total(one))
    };
    if !joined.routine && !each.is_empty() && each.iter().all(grows) {
        let most =
            |of: fn(&Allowance) -> usize| each.iter().map(|(one, count)| of(one).div_ceil(*count)).max();
        joined.added = most(|one| one.added).unwrap_or_default();
        joined.removed = most(|one| one.removed).unwrap_or_default();
        joined.changed = most(|one| one.changed).unwrap_or_default();
        joined.per_line = true;
    }
}

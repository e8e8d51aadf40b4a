//! Date pickers. The clicks in a calendar become one entry of a date.
//!
//! A run never reads a month's name, which may be in any language. It learns which month is shown
//! from the date that a day puts into the field.

use super::{Tape, is_a_line, overlay};
use crate::screen::Tree;
use crate::screen::locate::describe;
use jiff::civil::Date;
use oaf_model::recording::EventKind;
use oaf_model::screen::TEXT;
use oaf_model::widget::{Calendar, Widget};

pub(crate) const ISO: &str = "%Y-%m-%d";
const LAYOUTS: [&str; 20] = [
    ISO,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d.%m.%y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%d-%b-%Y",
    "%a %b %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
];
const FORWARD: [&str; 6] = ["next", "forward", "right", "›", ">", "→"];
const BACK: [&str; 6] = ["prev", "back", "left", "‹", "<", "←"];

pub(crate) fn parse(format: &str, text: &str) -> Option<Date> {
    Date::strptime(format, text.trim()).ok()
}

pub(crate) fn write(format: &str, date: Date) -> Option<String> {
    jiff::fmt::strtime::format(format, date).ok()
}

/// A run's date, which is given as ISO or as the field writes it.
pub(crate) fn wanted(format: &str, text: &str) -> Option<Date> {
    parse(ISO, text).or_else(|| parse(format, text)).filter(|date| date.year() >= 1000)
}

/// One month's days on the screen.
pub(crate) struct Month {
    /// The element of each day, from the first.
    days: Vec<usize>,
    /// The whole calendar, with its buttons.
    top: usize,
}

impl Month {
    /// The months on a screen, nearest to `field` first, and popups before the rest.
    pub(crate) fn all(tree: &Tree, field: usize) -> Vec<Self> {
        let number = |at: usize| Some((tree.node(at).text.trim().parse::<u8>().ok()?, tree.parent(at)?));
        let numbers: Vec<_> = tree.all().filter(|&at| tree.node(at).tag == TEXT).filter_map(number).collect();
        let mut months = Vec::new();
        for start in (0..numbers.len()).filter(|&start| numbers[start].0 == 1) {
            let mut days = vec![numbers[start].1];
            let mut rest = &numbers[start + 1..];
            loop {
                // A week's number may stand before a day, and may be the same.
                let is_next = |(number, _): &(u8, usize)| usize::from(*number) == days.len() + 1;
                let Some(skipped) = rest.iter().take(2).rposition(is_next) else { break };
                days.push(rest[skipped].1);
                rest = &rest[skipped + 1..];
            }
            if let (28..=31, Some(&last)) = (days.len(), days.last())
                && let Some(grid) = tree.lineage(days[0]).find(|&up| tree.subtree(up).contains(&last))
            {
                let around = || tree.lineage(grid).take_while(|&up| !tree.subtree(up).contains(&field));
                let popup = around().find(|&up| tree.node(up).overlays && has_buttons(tree, up));
                let top = popup.or_else(|| around().take(5).last()).unwrap_or(grid);
                months.retain(|other: &Self| other.days.last() != Some(&last));
                months.push(Self { days, top });
            }
        }
        months.sort_by_key(|month| (overlay(tree, month.days[0]).is_none(), month.top.abs_diff(field)));
        months
    }

    /// The day's element, unless it cannot be chosen.
    pub(crate) fn day(&self, tree: &Tree, day: i8) -> Option<usize> {
        let at = *self.days.get(usize::try_from(day - 1).ok()?)?;
        let is_off = |up: usize| tree.node(up).disabled || tree.node(up).class.contains("disabled");
        (!tree.lineage(at).take(2).any(is_off)).then_some(at)
    }

    /// The button that turns the calendar by a month.
    pub(crate) fn turner(&self, tree: &Tree, forward: bool) -> Option<usize> {
        turner(tree, tree.subtree(self.top).filter(|at| *at < self.days[0]), forward)
    }
}

fn has_buttons(tree: &Tree, top: usize) -> bool {
    turner(tree, tree.subtree(top), true).is_some()
}

fn turner(tree: &Tree, among: impl Iterator<Item = usize>, forward: bool) -> Option<usize> {
    let (words, double) = if forward { (FORWARD, "»") } else { (BACK, "«") };
    let likeness = |at: usize| {
        let node = tree.node(at);
        let text = if tree.subtree(at).len() < 6 { tree.text(at) } else { return None };
        let called = format!("{} {} {} {text}", node.name, node.class, node.id).to_lowercase();
        let rank = words.iter().chain([&double]).position(|word| called.contains(word))?;
        let leaps =
            ["year", "super", "double", "decade", "<<", ">>"].iter().any(|word| called.contains(word));
        let is_a_day = text.parse::<u8>().is_ok();
        (node.tag != TEXT && !leaps && !is_a_day && !node.disabled).then_some((
            !called.contains("month"),
            rank,
            !tree.is_pressable(at),
            at,
        ))
    };
    among.filter_map(likeness).min().map(|(.., at)| at)
}

pub(super) fn fold(tape: &mut Tape, at: usize) -> Option<()> {
    let (tree, clicked) = (&tape.trees[at], tape.node(at).filter(|_| tape.is_click(at))?);
    let is_set = |field: usize| {
        let now = tape.value_on(at, field, at + 1).filter(|now| now.len() > 5)?;
        (now != tree.control(field)?.value).then_some((field, now))
    };
    let lines = tree.all().filter(|&field| is_a_line(tree, field) && !tree.node(field).hidden);
    let (field, shown) = lines.into_iter().find_map(is_set)?;
    let top = Month::all(tree, field)
        .into_iter()
        .map(|month| month.top)
        .find(|&top| tree.subtree(top).contains(&clicked))?;
    let is_inside = |&back: &usize| {
        let inside = tape.on(at, top, back).zip(tape.node(back));
        inside.is_some_and(|(top, node)| tape.trees[back].subtree(top).contains(&node))
    };
    let first = (0..=at).rev().take_while(is_inside).last()?;
    let day_of =
        |back: usize| tape.trees[back].text(tape.node(back).filter(|_| tape.is_click(back))?).parse().ok();
    let (day_at, day): (usize, i8) = (first..=at).rev().find_map(|back| Some((back, day_of(back)?)))?;

    let layouts = LAYOUTS
        .iter()
        .flat_map(|layout| [(*layout).to_owned(), layout.replace("%d", "%-d").replace("%m", "%-m")]);
    let reads = |format: String| {
        let date = parse(&format, shown).filter(|date| date.day() == day && date.year() >= 1000)?;
        (write(&format, date)? == shown.trim()).then_some((format, date))
    };
    let (format, date) = layouts.into_iter().find_map(reads)?;
    let iso = write(ISO, date)?;
    let changed = tape.param_changed(at, at + 1);
    let is_iso =
        tape.given().any(|(_, value)| value == iso) || changed.as_ref().is_some_and(|(_, now)| *now == iso);
    if is_iso && day == date.month() && (format.contains("d/") || format.contains("d-%m")) {
        let event = &mut tape.events[at];
        event.kind = EventKind::Unsupported;
        event.text = Some("a date whose day equals its month, so that their order is unknown".to_owned());
        return None;
    }

    let opens = |&back: &usize| tape.is_click(back) && tape.on(at, top, back).is_none();
    let opened_at = first.checked_sub(1).filter(opens).filter(|&back| tape.same_page(at, back).is_some());
    let target_of = |event: usize| Some(describe(&tape.trees[event], tape.node(event)?));
    let calendar = Calendar {
        format,
        opener: opened_at.filter(|&back| tape.events[back].uid != tree.node(field).uid).and_then(target_of),
        confirm: Some(at).filter(|_| day_at != at).and_then(target_of),
    };
    let earlier = tape.events[first..at].iter().find_map(|event| match &event.widget {
        Some(Widget::Calendar(earlier)) => Some((earlier.opener.clone(), event.param.clone())),
        _ => None,
    });
    let (opener, param) = earlier.unwrap_or_default();
    tape.events[opened_at.unwrap_or(first)..at].iter_mut().for_each(|event| event.kind = EventKind::Part);
    let names = [&tree.control(field)?.field, &tree.node(field).id];
    let own = tape.params.iter().find(|name| names.contains(name)).cloned();
    let event = &mut tape.events[at];
    (event.kind, event.uid) = (EventKind::Type, tree.node(field).uid);
    event.text = Some(if is_iso { iso } else { shown.to_owned() });
    event.param = own.or(changed.map(|(name, _)| name)).or(param);
    event.hover.clear();
    event.widget =
        Some(Widget::Calendar(Box::new(Calendar { opener: calendar.opener.or(opener), ..calendar })));
    Some(())
}

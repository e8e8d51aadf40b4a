//! A text that holds several entered values, such as a ledger's entry, as the parts that a run can fill in.

use crate::compile::Demo;
use crate::compile::entered::Entered;
use crate::text::{has_digit, is_an_amount, occurrences, tidy};
use crate::value::forms::rewrite;
use crate::value::{Decimal, dates, display, normal_text, same_number};
use oaf_model::check::{Form, ValueExpr};
use std::ops::Range;

const CALENDAR_WORDS: &str =
    "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec AM PM";

type Span = (Range<usize>, ValueExpr);

/// `None` if nothing entered stands in `text`. With `is_whole` the save wrote all of it, and else only some lines.
pub(super) fn of(demo: &Demo, text: &str, is_whole: bool) -> Option<ValueExpr> {
    let text = &*normal_text(text);
    let mut spans = entered_spans(demo, text);
    let (first, last) =
        (spans.iter().map(|(at, _)| at.start).min()?, spans.iter().map(|(at, _)| at.end).max()?);
    let line_start = text[..first].rfind('\n').map_or(0, |at| at + 1);
    let line_end = text[last..].find('\n').map_or(text.len(), |at| last + at);
    let own = if is_whole { 0..text.len() } else { line_start..line_end };
    for data in about_the_record(demo) {
        let found = occurrences(text, &data).map(|at| at..at + data.len());
        for at in found.filter(|at| own.start <= at.start && at.end <= own.end) {
            claim(&mut spans, (at, open(Form::AnyText)));
        }
    }
    spans.sort_by_key(|(at, _)| at.start);
    let (mut parts, mut done) = (Vec::from_iter((!is_whole).then(|| open(Form::OtherLines))), own.start);
    for (at, expr) in spans {
        parts.extend(between(&text[done..at.start]).into_iter().chain([expr]));
        done = at.end;
    }
    parts
        .extend(between(&text[done..own.end]).into_iter().chain((!is_whole).then(|| open(Form::OtherLines))));
    Some(ValueExpr { parts, ..ValueExpr::default() })
}

fn open(form: Form) -> ValueExpr {
    ValueExpr { form: Some(form), ..ValueExpr::literal("…") }
}

fn claim(spans: &mut Vec<Span>, span: Span) -> bool {
    let is_free = spans.iter().all(|(taken, _)| taken.end <= span.0.start || span.0.end <= taken.start);
    spans.extend(is_free.then_some(span));
    is_free
}

/// The longest value goes first, since a shorter one may be a word of it. Equal values take their places in turn.
fn entered_spans(demo: &Demo, text: &str) -> Vec<Span> {
    let mut entered: Vec<_> = demo.entered.iter().filter(|one| one.kind != "checkbox").collect();
    entered.sort_by_key(|one| std::cmp::Reverse(one.text.len()));
    let mut spans = Vec::new();
    let claimed: Vec<_> = entered
        .into_iter()
        .filter(|one| places(one, text).into_iter().any(|span| claim(&mut spans, span)))
        .collect();
    // A date or a small number may stand there again by chance, as today's date or a count.
    let may_repeat = |one: &&Entered| one.is_telling() && dates::spellings(&one.text).next().is_none();
    for span in claimed.into_iter().filter(may_repeat).flat_map(|one| places(one, text)) {
        claim(&mut spans, span);
    }
    spans
}

/// Each place where `one` stands whole, in any form.
fn places(one: &Entered, text: &str) -> Vec<Span> {
    let formed = |form| ValueExpr { form, ..one.expr.clone() };
    let is_a_number = Decimal::parse(&one.text).is_some();
    let mut spellings = Vec::new();
    if let Some(choice) = &one.choice {
        for form in [Form::OptionLabel, Form::OptionValue] {
            let expr = |written: &String| match one.expr.param {
                Some(_) => formed(Some(form)),
                None => ValueExpr::literal(written),
            };
            spellings.extend(rewrite(&one.text, form, Some(choice)).map(|written| (expr(&written), written)));
        }
    } else if is_a_number {
        let words = text.split(|c: char| !c.is_ascii_digit() && !"-.,".contains(c));
        for word in words.flat_map(|word| [word, word.trim_start_matches('-')]) {
            let is_an_id = word == one.text && !is_an_amount(word) && one.kind != "number";
            if same_number(&one.text, &word.replace(',', "")) {
                spellings.push((formed((!is_an_id).then_some(Form::Decimal)), word.to_owned()));
            }
        }
    } else {
        spellings.push((formed(None), normal_text(&one.text).trim().to_owned()));
        spellings.push((formed(Some(Form::Upper)), one.text.to_uppercase()));
        spellings.push((formed(Some(Form::Lower)), one.text.to_lowercase()));
        let as_date =
            |(formats, written)| (ValueExpr { date: Some(formats), ..formed(Some(Form::Date)) }, written);
        spellings.extend(dates::spellings(&one.text).map(as_date));
    }
    let mut places = Vec::new();
    for (expr, written) in spellings {
        let escaped = written.replace('\\', "\\\\").replace('"', "\\\"");
        for written in [written, escaped] {
            // `10` is no value of its own in `10:30`.
            let is_a_time = |at: &Range<usize>| {
                is_a_number
                    && (text[..at.start].rsplit(' ').next().is_some_and(is_clock)
                        || is_clock_after(&text[at.end..]))
            };
            let found = occurrences(text, &written).map(|at| at..at + written.len());
            places.extend(found.filter(|at| !is_a_time(at)).map(|at| (at, expr.clone())));
        }
    }
    places
}

fn is_clock(before: &str) -> bool {
    before.strip_suffix(':').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()))
}

fn is_clock_after(after: &str) -> bool {
    after.strip_prefix(':').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// What the app may have copied from the chosen record, such as its name: it is in the store, a cell or a heading.
fn about_the_record(demo: &Demo) -> Vec<String> {
    let stored = demo.named_rows().iter().flat_map(|named| named.row.values()).map(display);
    let shown = demo.trees.iter().flat_map(|tree| {
        let is_a_detail = |&at: &usize| ["td", "dd", "h1", "h2"].contains(&tree.node(at).tag.as_str());
        tree.all().filter(is_a_detail).map(|at| tidy(&tree.text(at)))
    });
    let mut texts: Vec<_> = stored.chain(shown).filter(|text| text.len() > 2).collect();
    texts.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    texts.dedup();
    texts
}

/// The app's own words stay. Its numbers, such as a time or a running total, are open.
fn between(gap: &str) -> Vec<ValueExpr> {
    let (mut parts, mut fixed) = (Vec::new(), String::new());
    for chunk in gap.split_inclusive(char::is_whitespace) {
        let word = chunk.trim_matches(|c: char| !c.is_alphanumeric() && c != '-');
        let is_open = has_digit(word) || CALENDAR_WORDS.split(' ').any(|name| name == word);
        match chunk.split_once(word).filter(|_| is_open) {
            Some((before, after)) => {
                parts.extend([ValueExpr::literal(fixed + before), open(Form::AnyWord)]);
                fixed = after.to_owned();
            }
            None => fixed.push_str(chunk),
        }
    }
    parts.push(ValueExpr::literal(fixed));
    parts.retain(|part| part.literal.as_deref() != Some(""));
    parts
}

//! The ways in which an app rewrites an entered value: how to follow each, and how to tell it from one example.

use super::{Decimal, Expected, dates, display, markup, normal_text, same_number, same_text};
use crate::text::{occurrences, tidy};
use oaf_model::check::{Form, ValueExpr};
use oaf_model::screen::Choice;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// `text` as `expr` says that the app keeps it.
pub fn apply(expr: &ValueExpr, text: &str, choice: Option<&Choice>) -> Option<String> {
    match &expr.date {
        Some(formats) if !text.is_empty() => dates::convert(text, formats),
        _ => expr.form.map_or_else(|| Some(text.to_owned()), |form| rewrite(text, form, choice)),
    }
}

/// How `found` came from `text`, by a form that compares loosely. `kind` is the control's.
pub fn guess(expr: &ValueExpr, text: &str, kind: &str, found: &Value) -> Option<ValueExpr> {
    let formed = |form, date| ValueExpr { form: Some(form), date, ..expr.clone() };
    if text.is_empty() || found.is_null() || found.is_boolean() || kind == "checkbox" {
        return None;
    }
    let is_its = |written: &str| Expected::in_form(written, Some(Form::Date)).is(found);
    if let Some((formats, _)) = dates::spellings(text).find(|(_, written)| is_its(written)) {
        return Some(formed(Form::Date, Some(formats)));
    }
    let is_telling = text.chars().count() > 2;
    let is_a_number = Decimal::parse(text).is_some();
    let applies = |form: &Form| match form {
        Form::FileName => kind == "file",
        Form::Date => text.contains(':') && text.len() >= 16 && text.starts_with(char::is_numeric),
        Form::WrittenWithPoint | Form::WrittenWithComma => is_a_number && found.is_string(),
        Form::Slug => is_telling && !crate::text::has_digit(text) && !display(found).contains(' '),
        _ => is_telling,
    };
    const LOOSE: [Form; 7] = [
        Form::FileName,
        Form::Date,
        Form::Trimmed,
        Form::RichText,
        Form::WrittenWithPoint,
        Form::WrittenWithComma,
        Form::Slug,
    ];
    let fits = |form: &Form| Expected::in_form(text, Some(*form)).is(found);
    LOOSE.into_iter().filter(applies).find(fits).map(|form| formed(form, None))
}

/// Whether `found` will do for `text` under a form that widens the comparison.
pub(super) fn allows(form: Form, text: &str, found: &str) -> bool {
    let is_written = |group, point| {
        let digits = found.trim_matches(|c: char| c.is_whitespace() || "$€£¥₹".contains(c));
        let digits = digits.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
        ungrouped(&digits, group, point).is_some_and(|plain| same_number(text, &plain))
    };
    let is_inside = |test: &dyn Fn(&str, &str) -> bool| {
        let (text, found) = (normal_text(text), normal_text(found));
        text.is_empty() || occurrences(&found, &text).any(|at| test(&found[..at], &found[at + text.len()..]))
    };
    let has_no_word = |rest: &str| !rest.contains(char::is_alphanumeric);
    match form {
        Form::Present => !found.trim().is_empty(),
        Form::Within => is_inside(&|_, _| true),
        Form::AtStart => is_inside(&|before, _| has_no_word(before)),
        Form::AtEnd => is_inside(&|_, after| has_no_word(after)),
        Form::RichText => markup::plain(&found.into()) == tidy(text) || same_text(text, found),
        _ if same_text(text, found) => true,
        _ if text.is_empty() => found.trim().is_empty(),
        // A store that groups thousands does not show it on a small number. With a point too, the comma is no other.
        Form::Decimal => same_number(text, found) || (found.contains('.') && is_written(',', '.')),
        Form::WrittenWithPoint => is_written(',', '.'),
        Form::WrittenWithComma => is_written('.', ','),
        Form::Trimmed => same_text(text.trim(), found.trim()),
        Form::Date => dates::same(text, found),
        Form::Slug => {
            let is_a_slug = found.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
            is_a_slug && words(text, false) == words(found, false)
        }
        Form::FileName => is_the_file(text, found),
        _ => false,
    }
}

/// In lower case, and with `ascii` as an app spells them that keeps only ASCII.
fn words(text: &str, ascii: bool) -> Vec<String> {
    let text: String =
        if ascii { text.nfkd().filter(char::is_ascii).collect() } else { text.nfc().collect() };
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// An app puts an upload in a folder, respells its name, and adds to a name that is taken.
fn is_the_file(name: &str, found: &str) -> bool {
    let parts = |path: &str| {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        (stem.to_owned(), extension.to_lowercase())
    };
    let found = percent_encoding::percent_decode_str(found).decode_utf8_lossy();
    let ((stem, extension), (kept, kept_extension)) = (parts(name), parts(&found));
    let kept = words(&kept, false);
    let is_random = |word: &String| word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit());
    let is_added = |word: &String| word.is_ascii() && (word.len() >= 7 || word.parse::<u8>().is_ok());
    let starts = 0..=kept.iter().take_while(|word| is_random(word)).count();
    let is_it = |own: &str, rest: &[String]| {
        let shorter = rest.split_last().filter(|(last, _)| is_added(last));
        rest.concat() == own || shorter.is_some_and(|(_, rest)| rest.concat() == own)
    };
    extension == kept_extension
        && [false, true]
            .map(|ascii| words(&stem, ascii).concat())
            .iter()
            .any(|own| !own.is_empty() && starts.clone().any(|start| is_it(own, &kept[start..])))
}

/// An entered value in the form that the app keeps it in, if it has one.
pub fn rewrite(text: &str, form: Form, choice: Option<&Choice>) -> Option<String> {
    let iso_date = |day_first: bool| {
        let numbers: Vec<u32> =
            text.split(['/', '.', '-']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let &[first, second, year @ 1000..=9999] = numbers.as_slice() else { return None };
        let (day, month) = if day_first { (first, second) } else { (second, first) };
        ((1..=12).contains(&month) && (1..=31).contains(&day)).then(|| format!("{year}-{month:02}-{day:02}"))
    };
    match form {
        Form::OptionValue => choice.map(|choice| choice.value.clone()),
        Form::OptionLabel => choice.map(|choice| choice.label.clone()),
        Form::OptionId => crate::text::id_in(&choice?.label).map(str::to_owned),
        _ if text.is_empty() => Some(String::new()),
        Form::DecimalComma => ungrouped(text, '.', ','),
        Form::Grouped => ungrouped(text.trim_start_matches(['$', '€', '£']), ',', '.'),
        Form::Bare => Some(text.chars().filter(|c| c.is_alphanumeric()).collect()),
        Form::Hundredths => Decimal::parse(text)?.hundredths(),
        Form::Upper => Some(text.to_uppercase()),
        Form::Lower => Some(text.to_lowercase()),
        Form::DateFromMonthFirst => iso_date(false),
        Form::DateFromDayFirst => iso_date(true),
        // The other forms leave the text alone, and widen the comparison.
        _ => Some(text.to_owned()),
    }
}

/// `19.95` is no grouped number, so it is refused where the point groups thousands.
fn ungrouped(text: &str, group: char, point: char) -> Option<String> {
    let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
    let plain = format!("{}.{fraction}", whole.replace(group, ""));
    (whole.split(group).skip(1).all(|thousand| thousand.len() == 3) && Decimal::parse(&plain).is_some())
        .then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Learns from one example, then takes the next value only as the app would keep it.
    #[test]
    fn a_form_is_learnt_from_one_example() {
        let draft = |text: &str| json!({"blocks": [{"key": "a1", "text": text, "type": "unstyled"}]});
        let quill = |text: &str| json!(json!({"ops": [{"insert": format!("{text}\n")}]}).to_string());
        let cases = [
            (
                "Hello",
                json!("<p id=\"a>b\">Hello</p>"),
                "é <i>\nb",
                json!("<p>&eacute; &lt;i&gt;</p><p>b</p>"),
                json!("<p>é</p><p>b</p>"),
            ),
            ("Hello", draft("Hello"), "Bye", draft("Bye"), draft("Bye now")),
            ("Hello", quill("Hello"), "Bye", quill("Bye"), quill("Goodbye")),
            ("17/03/2026", json!("Mar 17, 2026"), "04/05/2026", json!("May 4, 2026"), json!("Apr 5, 2026")),
            ("2026-03-17", json!(1_773_705_600), "1970-01-02", json!(86_400), json!(86_401)),
            (
                "2026-03-17",
                json!("2026-03-17T00:00:00Z"),
                "2026-04-05",
                json!("2026-04-05T00:00:00Z"),
                json!("2026-04-05T01:00:00Z"),
            ),
            ("12.5", json!("12,50 €"), "1234.5", json!("1.234,50 €"), json!("1,23 €")),
            ("12.5", json!("$12.50"), "1234", json!("$1,234.00"), json!("-$1,234.00")),
            ("In progress", json!("in_progress"), "On hold", json!("on_hold"), json!("on_hold_long")),
            (
                "scan.pdf",
                json!("up/scan_x7Kp2Qa.pdf"),
                "lab é.pdf",
                json!("up/lab_e (1).pdf"),
                json!("up/lab_e_old.pdf"),
            ),
            ("Hello", json!("Hello\n"), "Bye", json!("Bye\n"), json!("Bye.\n")),
        ];
        for (shown, kept, next, right, wrong) in cases {
            let kind = if shown.ends_with(".pdf") { "file" } else { "text" };
            let expr = guess(&ValueExpr::param("value"), shown, kind, &kept).expect(shown);
            let expected = Expected::in_form(apply(&expr, next, None).unwrap(), expr.form);
            assert!(expected.is(&right) && !expected.is(&wrong), "{expr:?} {right} {wrong}");
        }
    }

    #[test]
    fn a_value_within_a_text_stands_whole() {
        assert!(allows(Form::Within, "K-12", "see K-12.") && !allows(Form::Within, "K-12", "see K-125"));
        assert!(allows(Form::AtEnd, "Rent", "[web] Rent") && !allows(Form::AtEnd, "Rent", "[web] Rent paid"));
    }

    #[test]
    fn parts_must_make_up_the_whole_text() {
        let part = |text: &str, form| ValueExpr { form, ..ValueExpr::literal(text) };
        let amount = part("1250.5", Some(Form::Decimal));
        let parts = vec![part("", Some(Form::AnyWord)), part(" Office (a+) ", None), amount];
        let expected = Expected::of(&ValueExpr { parts, ..ValueExpr::default() });
        assert!(expected.is_text("10:30  Office (a+)\t1,250.50\n"));
        for text in [
            "1 Office:Rent (a+) 1250.5",
            "1 Office aa 1250.5",
            "1 Office (a+) 1250.55",
            "1 Office (a+) -1250.5",
        ] {
            assert!(!expected.is_text(text), "{text}");
        }
    }
}

use super::*;
use oaf_model::workflow::ParamSpec;

fn program(example: &str, kind: ParamKind) -> Workflow {
    let spec = |name: &str, kind| ParamSpec {
        name: name.into(),
        kind,
        example: None,
        required: true,
        choices: Vec::new(),
    };
    Workflow {
        params: [("member", "K-1"), ("value", example)].map(|(name, text)| (name.into(), text.into())).into(),
        param_specs: [spec("member", ParamKind::EntityRef), spec("value", kind)]
            .map(|it| (it.name.clone(), it))
            .into(),
        ..Workflow::default()
    }
}

/// `text` has `|` between cells.
fn list(whole: &Workflow, text: &str, format: &ListFormat) -> Result<List, String> {
    let line = |(text, number): (&str, _)| Line {
        number,
        cells: text.split('|').map(Cell::text).collect(),
        is_hidden: false,
    };
    let sheet = Sheet { lines: text.lines().zip(1..).map(line).collect(), ..Sheet::default() };
    let purpose = Purpose { whole, parts: &[], constants: &Params::new(), has_defaults: false, batch: None };
    read(vec![sheet], &purpose, format)
}

fn values(example: &str, kind: ParamKind, cells: &[&str]) -> Result<Vec<String>, String> {
    let lines: String = cells.iter().zip(1..).map(|(cell, at)| format!("\nK-{at}|{cell}")).collect();
    let read = list(&program(example, kind), &format!("member|value{lines}"), &ListFormat::default())?;
    Ok(read.entries.into_iter().map(|entry| entry.params["value"].clone()).collect())
}

#[test]
fn a_column_is_rewritten_as_the_task_was_shown() {
    let cases: [(&str, ParamKind, &[&str], &[&str]); 7] = [
        ("2026-01-31", ParamKind::Date, &["03/04/2026", "25/03/2026"], &["2026-04-03", "2026-03-25"]),
        ("2026-01-31", ParamKind::Date, &["4 Mar 2026"], &["2026-03-04"]),
        ("31.01.2026", ParamKind::String, &["2026-03-04 00:00:00"], &["04.03.2026"]),
        ("42.50", ParamKind::Number, &["1.234,50", "7"], &["1234.50", "7"]),
        ("42.50", ParamKind::Number, &["$1,300", "2.50", "4.25e1"], &["1300", "2.50", "42.5"]),
        ("42,50", ParamKind::String, &["19.95"], &["19,95"]),
        ("01234", ParamKind::String, &[" 00501 "], &["00501"]),
    ];
    for (example, kind, cells, entered) in cases {
        assert_eq!(values(example, kind, cells).unwrap(), entered);
    }
}

#[test]
fn what_reads_two_ways_is_asked_about() {
    let cases: [(&str, ParamKind, &[&str], &str); 9] = [
        ("2026-01-31", ParamKind::Date, &["03/04/2026"], "reads both ways"),
        ("2026-01-31", ParamKind::Date, &["25/03/2026", "03/25/2026"], "--date-format"),
        ("2026-01-31", ParamKind::Date, &["25/03/2026", "2026-04-03"], "swapped"),
        ("2026-01-31", ParamKind::Date, &["25/03/55"], "no century"),
        ("01/02/2026", ParamKind::String, &["2026-03-25"], "--as-written"),
        ("42.50", ParamKind::Number, &["1,300"], "--decimal-mark"),
        ("01234", ParamKind::String, &["501"], "leading zeros"),
        ("123", ParamKind::String, &["1.23457E+11"], "lost the value"),
        ("note", ParamKind::String, &["#N/A"], "lost the value"),
    ];
    for (example, kind, cells, why) in cases {
        let said = values(example, kind, cells).unwrap_err();
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn a_name_outlasts_spelling_and_order_but_not_an_edit() {
    let whole = program("42.50", ParamKind::Number);
    let names = |text| -> BTreeSet<_> {
        list(&whole, text, &ListFormat::default())
            .unwrap()
            .entries
            .into_iter()
            .map(|entry| entry.name)
            .collect()
    };
    let first = names("member|value\nZoë|42.50\nK-2|7");
    assert_eq!(first, names("Title\n VALUE |done|Member\n7|x|K-2 \n42,5||Zoe\u{308}"));
    assert_eq!(first.intersection(&names("member|value\nZoë|42.51\nK-2|7")).count(), 1);
}

#[test]
fn rows_of_one_record_never_overlap() {
    let text = "member|value\nK-1|a\nK-1|b\nK-2|c\nK-3|d";
    let list = list(&program("x", ParamKind::String), text, &ListFormat::default()).unwrap();
    let planned: Vec<_> = list.entries.iter().map(Planned::untried).collect();
    let mut queue = Queue::new(&list, &planned, true);
    assert_eq!([queue.take(), queue.take()], [Some(0), Some(2)]);
    queue.finished(0, Status::Entered);
    assert_eq!(queue.take(), Some(1));
    queue.finished(2, Status::Uncertain);
    assert_eq!(queue.take(), None);

    // Otherwise the next run would write the first row over the second.
    let mut queue = Queue::new(&list, &planned, true);
    assert_eq!(queue.take(), Some(0));
    queue.finished(0, Status::Stopped);
    assert_eq!(queue.take(), Some(2));
}

//! Recall and false alarms on invented, model-labelled lines, in which braces mark what is personal.
//! No value is known beforehand. `--nocapture` prints the figures of docs/redaction.md.

use oaf_redact::{Redactor, Span};

/// The shares of marked items that are hidden whole, and of other words that are touched.
fn measure(name: &str, set: &str, find: impl Fn(&str) -> Vec<Span>) -> (f64, f64) {
    let (mut items, mut found, mut words, mut alarms) = (0, 0, 0, 0);
    for line in set.lines() {
        let spans = find(&line.replace(['{', '}'], ""));
        let is_hidden = |at: usize| spans.iter().any(|span| span.range.contains(&at));
        let mut start = 0;
        for (index, part) in line.split(['{', '}']).enumerate() {
            let letters = |text: &str, start: usize| -> Vec<bool> {
                let letters = text.char_indices().filter(|(_, letter)| letter.is_alphanumeric());
                letters.map(|(at, _)| is_hidden(start + at)).collect()
            };
            if index % 2 == 1 {
                items += 1;
                match letters(part, start).contains(&false) {
                    true => println!("  missed: {part}"),
                    false => found += 1,
                }
                start += part.len();
                continue;
            }
            for word in part.split_inclusive(' ') {
                let hidden = letters(word, start);
                words += u32::from(!hidden.is_empty());
                alarms += u32::from(hidden.contains(&true));
                start += word.len();
            }
        }
    }
    println!("{name}: {found} of {items} items hidden; {alarms} of {words} other words hidden");
    (f64::from(found) / f64::from(items), f64::from(alarms) / f64::from(words))
}

#[test]
fn recall_and_false_alarms() {
    let redactor = Redactor::new();
    for (name, set) in [("tuned", include_str!("tuned.txt")), ("held out", include_str!("held_out.txt"))] {
        let (recall, alarms) = measure(&format!("{name}, text"), set, |line| redactor.find(line));
        assert!(recall > 0.7 && alarms < 0.08);
        let (recall, alarms) = measure(&format!("{name}, screen"), set, |line| redactor.find_on_screen(line));
        assert!(recall > 0.85 && alarms < 0.25);
    }
}

#[test]
fn a_known_value_is_found_in_any_spelling() {
    let note = "the patient was told to wait for the letter and to call the office before the next visit";
    let redactor =
        Redactor::new().knowing(["Zoë O'Brien", "Mark Page", "AB-12", "42.50", "Jörg", "王伟", note]);
    let spellings = [
        "ZOE OBRIEN",
        "o’brien",
        "zoe\u{308}  o'brien",
        "zo%C3%AB+o%27brien",
        "zo%25C3%25AB",
        "zo&euml; o&#39;brien",
        r"zo\u00eb",
        "ｚｏｅ",
        "ob\u{200b}rien",
        "page, mark",
        "ab 12",
        "42,5",
        "joerg",
        "王伟",
        &note[..31],
        note,
    ];
    for spelling in spellings {
        let left = redactor.text(&format!("( {spelling} )"));
        assert!(["( [REDACTED] )", "( [NAME] )"].contains(&left.as_str()), "{spelling}: {left}");
    }
    assert_eq!(redactor.text("mark this page; a zoetrope"), "mark this page; a zoetrope");
    assert_eq!(Redactor::new().knowing(["nancy"]).text(r"c:\nancy"), r"c:\[REDACTED]");
}

#[test]
fn a_second_pass_changes_nothing_whatever_the_text() {
    let redactor = Redactor::new().knowing(["Ada Okafor", "name", "redacted", "ß", "%41"]);
    let sets = [
        include_str!("tuned.txt"),
        include_str!("held_out.txt"),
        "% %2 %C3 &# &; \\u \\ud83d ﬁ ǆ \u{301} [ID] <redacted> ?sid= \n",
    ];
    let pieces: Vec<_> = sets.iter().flat_map(|set| set.split_inclusive([' ', '{', '}'])).collect();
    for seed in 0..120 {
        let odd = pieces.len() - 1 - seed % 15;
        let text: String = (0..9)
            .map(|at| pieces[if at % 4 == 3 { odd } else { (seed * 31 + at * at * 97) % odd }])
            .collect();
        let text = text.replace(['{', '}'], "");
        for redact in [Redactor::text, Redactor::screen_text, Redactor::message] {
            let once = redact(&redactor, &text);
            assert_eq!(redact(&redactor, &once), once, "{text}");
            assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        }
    }
}

#[test]
fn a_pages_structure_tells_a_records_words_from_the_apps() {
    let text =
        |parent: usize, text: &str| serde_json::json!({"parent": parent, "tag": "#text", "text": text});
    let mut screen = serde_json::json!({"title": "quillon - chart", "nodes": [
        {"parent": 0, "tag": "body"},
        {"parent": 0, "tag": "th", "role": "columnheader"}, text(1, "Modifier"),
        {"parent": 0, "tag": "td", "role": "cell"}, text(3, "Mark Page"),
        {"parent": 0, "tag": "td", "role": "cell"},
        {"parent": 5, "tag": "a", "role": "link", "name": "Open", "href": "http://localhost/patients/7"},
        {"parent": 0, "tag": "input", "role": "textbox", "control": {"kind": "text", "label": "Ward", "value": "quillon"}},
        text(0, "has gout"),
    ]});
    let mut redactor = Redactor::new();
    redactor.learn(&screen);
    redactor.document(&mut screen);
    let left = screen.to_string();
    assert!(["Modifier", "Open", "Ward", "/patients/[ID]"].iter().all(|kept| left.contains(kept)), "{left}");
    assert!(!["Mark", "quillon", "gout"].iter().any(|gone| left.contains(gone)), "{left}");
    assert_eq!(redactor.text("ask page, mark"), "ask [REDACTED]");
    assert_eq!(redactor.document(&mut screen), []);
}

#[test]
fn secrets_go_and_their_names_stay() {
    let policy = serde_json::json!({"params": ["Ticket"], "apps": {"emr.example": {"keep": ["state"]}}});
    let secrets = oaf_redact::Secrets::from_policy(policy).unwrap();
    let mut report = serde_json::json!({
        "a/b": "https://emr.example:8443/?state=CA&ticket=t1&next=%2Fx%3Ftoken_main%3Dt2%26y%3D1",
        "headers": [{"name": "Cookie", "value": "a=1; b=2"}, "Authorization: Basic dXNlcg=="],
        "other": "postgres://app:hunter2@db/x?state=s1",
    });
    let found = secrets.redact(&mut report);
    let expected = serde_json::json!({
        "a/b": "https://emr.example:8443/?state=CA&ticket=<redacted>&next=%2Fx%3Ftoken_main%3D<redacted>%26y%3D1",
        "headers": [{"name": "Cookie", "value": "a=<redacted>; b=<redacted>"}, "Authorization: Basic <redacted>"],
        "other": "postgres://app:<redacted>@db/x?state=<redacted>",
    });
    assert_eq!(report, expected);
    assert_eq!((found[0].pointer.as_str(), found[0].reason.as_str()), ("/a~1b", "url_param:ticket"));
    assert_eq!(secrets.redact(&mut report), []);
    assert!(
        oaf_redact::Secrets::from_policy(serde_json::json!({"apps": {"x": {"keep": ["token"]}}})).is_err()
    );
}

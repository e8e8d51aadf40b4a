//! Hearing a demonstration.

use crate::app::App;
use crate::run::PATIENCE;
use oaf_web::{BrowserOptions, Happening, Recorder};
use std::time::{Duration, Instant};

/// Each happening as a line, up to and including `last`, while `drive` runs on another thread.
pub fn story(recorder: &mut Recorder, last: &str, drive: impl FnOnce() + Send) -> Vec<String> {
    std::thread::scope(|scope| {
        let driver = scope.spawn(drive);
        let (mut lines, start) = (Vec::<String>::new(), Instant::now());
        while lines.last().is_none_or(|line| line != last) || !driver.is_finished() {
            assert!(start.elapsed() < PATIENCE, "{lines:#?}");
            lines.extend(recorder.next(Duration::from_millis(50)).map(line));
        }
        lines
    })
}

fn line(happening: Happening) -> String {
    match happening {
        Happening::Did { event, screen } => {
            let id = screen.nodes.iter().find(|node| node.uid == event.uid).map_or("?", |node| &node.id);
            let detail = event.text.or(event.key).unwrap_or_default();
            let secret = if event.secret { "(secret)" } else { "" };
            format!("{:?} #{id} {detail}{secret}", event.kind).trim().to_owned()
        }
        Happening::Retyped { text } => format!("Retyped {text}"),
        Happening::Dialog(dialog) => format!("{:?} {}", dialog.response, dialog.message),
        Happening::Request { request, .. } => format!("{} /{}", request.method, request.path.join("/")),
        Happening::Answered { status, .. } => format!("Answered {status:?}"),
        Happening::Closed => "Closed".into(),
    }
}

#[test]
fn hears_each_input_once_and_before_its_requests() {
    let app = App::start();
    let url = app.page("/", "<form action=/edit><input id=q name=q><button>Find</button></form>");
    app.page(
        "/edit",
        r#"<form method=post action=/save?redirect onsubmit="return confirm('Sure?')">
        <input id=pin type=password><input id=code oninput="value = value.toUpperCase()">
        <select id=kind><option value=a>Alpha<option value=b>Beta</select><input id=day type=date>
        <label id=label><input id=urgent type=checkbox> Urgent</label><input id=left type=radio value=l>
        <p id=pick onmousedown="fetch('/pick', {method: 'POST'}); this.remove()">Pick</p>
        <button id=proxy type=button onclick="urgent.click(); other.click()"><b id=bold>Proxy</b></button>
        <button id=other type=button>Other</button>
        <iframe srcdoc="<input id=framed>"></iframe><button id=go>Go</button></form>"#,
    );
    let mut recorder = Recorder::start(&BrowserOptions::default(), &url).unwrap();
    assert_eq!((recorder.start_url(), recorder.viewport()), (url.as_str(), [1280, 800]));
    let hand = recorder.hand();
    let lines = story(&mut recorder, "Answered Some(303)", move || {
        hand.type_text("#q", "K-1").unwrap();
        hand.press("Enter").unwrap();
        hand.type_text("#pin", "hush").unwrap();
        hand.type_text("#code", "ab").unwrap();
        hand.choose("#kind", "Beta").unwrap();
        hand.type_text("#day", "2031-02-03").unwrap();
        for css in ["#label", "#left", "#pick", "#bold"] {
            hand.click(css).unwrap();
        }
        hand.press("Enter").unwrap();
        hand.type_text("#framed", "in").unwrap();
        hand.click("#go").unwrap();
    });
    let expected = [
        "Type #q K-1",
        "Key #q Enter",
        "GET /edit",
        "Answered Some(200)",
        "Type #pin hush(secret)",
        "Type #code ab",
        "Retyped AB",
        "Select #kind b",
        "Type #day 2031-02-03",
        "Check #urgent true",
        "Select #left l",
        "Click #pick",
        "POST /pick",
        "Answered Some(200)",
        "Click #proxy",
        "Click #proxy",
        "Type #framed in",
        "Click #go",
        "Accept Sure?",
        "POST /save",
        "Answered Some(303)",
    ];
    assert_eq!(lines, expected);
    assert_eq!(app.take_posts().len(), 2);
}

#[test]
fn an_app_that_is_down_is_named() {
    let url = App::dead_origin();
    let error = Recorder::start(&BrowserOptions::default(), &url).err().unwrap();
    assert!(error.0.starts_with(&format!("the app did not answer at {url}")), "{error}");
}

//! Observing and acting.

use crate::app::App;
use crate::run::{Run, node, save_shape, text, typed};
use oaf_engine::fence::Fence;
use oaf_engine::ports::{Gesture, Surface, SurfaceError};
use oaf_model::workflow::{Dialog, DialogResponse};
use oaf_web::BrowserOptions;
use std::sync::Arc;

const FIELDS: &str = r#"
<form id=form><input name=id type=hidden value=7 id=key><input name=children><input name=firstChild>
  <input name=getAttribute><input name=nodeType><input name=localName><input name=parentNode>
  <label for=note>Note</label> <textarea id=note>old</textarea>
  <label>Kind <select id=kind><option value=a>Alpha<option value=b>Beta<option disabled>No</select></label>
  <table><tr><td>Amount</td><td><input id=amount maxlength=4 required></td></tr></table>
  <label><input id=urgent type=checkbox style="display:none"> Urgent</label>
  <input id=day type=date aria-label=Day> <input id=pin type=password>
  <button id=icon type=button onclick="pin.type='text'"><svg width=9 height=9><title>Show</title></svg></button>
</form>
<p style="text-transform:uppercase"><b>Ada</b> <i>Byron</i></p><p hidden>Unseen</p>
<details><summary>More</summary>Folded</details>
<div id=card style="cursor:pointer"><span id=inner>Open</span></div>
<div id=rich contenteditable><p>first</p></div>
<input id=mask onbeforeinput="return false" onkeydown="if (/^\d$/.test(event.key)) this.value += event.key">
<input id=tags oninput="this.after(`[${value}]`); value = ''">
<input id=search onkeyup="found.textContent = 'Found ' + this.value"><p id=found></p>
<div id=host>Slotted</div><div style="height:3000px"></div><img src=/never>
<iframe srcdoc="<input id=framed><button id=far onclick=this.textContent='Pressed'>Far</button>"></iframe>
<script>
  host.attachShadow({mode: 'open'}).innerHTML = '<button id=shadow onclick="this.append(`!`)"><slot></slot></button>';
  document.body.append('half \ud83d');
</script>"#;

#[test]
fn reads_and_works_every_kind_of_field() {
    let mut run = Run::start(&BrowserOptions::default());
    run.open(FIELDS);
    run.await_text("Far");
    let shown = text(&run.screen);
    assert!(shown.contains("Ada Byron") && !shown.contains("Unseen") && !shown.contains("Folded"), "{shown}");
    assert_eq!(node(&run.screen, "form").role, "form");
    assert!(node(&run.screen, "key").hidden && !node(&run.screen, "urgent").hidden);
    let labels = ["note", "kind", "amount", "urgent", "day"].map(|id| run.control(id).label.as_str());
    assert_eq!(labels, ["Note", "Kind", "Amount", "Urgent", "Day"]);
    assert_eq!(
        ["icon", "card", "shadow"].map(|id| node(&run.screen, id).name.as_str()),
        ["Show", "Open", "Slotted"]
    );
    assert!(node(&run.screen, "card").pressable && !node(&run.screen, "inner").pressable);
    assert_eq!(run.control("kind").options.len(), 2);
    assert_ne!(run.control("amount").invalid, "");

    for (id, entered, held) in [
        ("note", "é <b>😀\nline", "é <b>😀\nline"),
        ("note", "", ""),
        ("amount", "123456", "1234"),
        ("amount", "\n", " "),
        ("day", "2031-02-03", "2031-02-03"),
        ("rich", "one\ntwo", "one\ntwo"),
        ("mask", "42", "42"),
        ("framed", "inside", "inside"),
    ] {
        run.act(id, typed(entered));
        assert_eq!(run.control(id).value, held, "#{id}");
    }
    assert_eq!(run.act("tags", typed("red")).matches('[').count(), 1);
    assert!(run.act("search", typed("K-1")).contains("Found K-1"));
    run.act("kind", Gesture::Choose("b".into()));
    run.act("urgent", Gesture::Click);
    run.act("icon", Gesture::Click);
    assert!(run.control("kind").value == "b" && run.control("urgent").checked);
    assert!(run.control("pin").kind == "text" && run.control("pin").secret);
    assert!(run.act("shadow", Gesture::Click).contains("Slotted!"));
    assert!(run.act("far", Gesture::Click).contains("Pressed"));
    assert!(run.surface.screenshot().unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn an_input_lands_only_where_and_when_it_was_meant() {
    let mut run = Run::start(&BrowserOptions::default());
    let missed = |result| matches!(result, Err(SurfaceError::Missed(_)));

    run.open("<button id=go onclick=this.append('!')>Go</button><div style='position:fixed;inset:0'></div>");
    assert!(missed(run.try_act("go", Gesture::Click)));

    for event in ["onmouseover", "onmousedown"] {
        run.open(&format!(
            "<p id=who>Ada</p><button id=go {event}=who.append('m') onclick=this.append('!')>Go</button>"
        ));
        let mut input = run.input("go", Gesture::Click);
        input.watch = vec![node(&run.screen, "who").uid];
        assert!(missed(run.surface.act(&input)), "{event}");
        assert!(!run.look().contains('!'), "{event}");
    }

    run.open("<p id=pick onmousedown=\"this.replaceWith('Picked')\">Ada</p><p id=two ondblclick=this.append('!')>Two");
    assert!(run.act("pick", Gesture::Click).contains("Picked"));
    assert!(run.act("two", Gesture::DoubleClick).contains("Two!"));

    run.open("<button id=go onclick=\"this.append(confirm('Close case 12?'))\">Go</button>");
    let mut input = run.input("go", Gesture::Click);
    run.surface.act(&input).unwrap();
    assert!(
        matches!(run.surface.observe(), Err(SurfaceError::Unexpected(why)) if why.contains("Close case 12?"))
    );
    input.dialog = Some(Dialog {
        response: DialogResponse::Accept,
        message: "Close case *?".into(),
        text: None,
        param: None,
        others: Vec::new(),
    });
    run.surface.act(&input).unwrap();
    assert_eq!(run.look(), "Gofalsetrue");
}

/// Async, because a caller may be inside a runtime of its own.
#[tokio::test]
async fn follows_page_loads_requests_and_tabs() {
    let mut run = Run::start(&BrowserOptions::default());
    run.app.page("/popup", "<button id=shut onclick=window.close()>Shut</button>");
    let dead = App::dead_origin();
    let page = format!(
        "<form action=/done><input id=q name=q></form><a id=tab href=/popup target=_blank>Tab</a>
         <a id=dead href={dead}>Dead</a> <a id=push onclick=\"history.pushState(0, '', '/pushed')\">Push</a>
         <button id=load onclick=\"fetch('/x').then(r => r.text()).then(t => this.append(t))\">Load</button>
         <button id=poll onclick=fetch('/never')>Poll</button>"
    );
    run.open(&page);
    run.act("load", Gesture::Click);
    run.await_text("Loadok");
    assert_eq!(run.act("tab", Gesture::Click), "Shut");
    run.act("shut", Gesture::Click);
    run.await_text("Loadok");
    run.act("push", Gesture::Click);
    assert!(run.screen.url.ends_with("/pushed"));
    run.act("poll", Gesture::Click);
    assert!(run.screen.busy);
    let stale = run.input("load", Gesture::Click);
    assert!(run.act("q", Gesture::Press { key: "Enter".into(), modifiers: Vec::new() }).contains("Done"));
    assert!(matches!(run.surface.act(&stale), Err(SurfaceError::Missed(_))));

    run.open(&page);
    run.try_act("dead", Gesture::Click).unwrap();
    let is_down =
        |error| matches!(error, SurfaceError::Broken(why) if why.starts_with("the app did not answer at"));
    assert!(is_down(run.surface.observe().unwrap_err()));
    for url in [dead, format!("{}/?fail", run.app.origin)] {
        assert!(is_down(run.surface.open(&url, Arc::new(Fence::new(&url, save_shape(None)))).unwrap_err()));
    }
}

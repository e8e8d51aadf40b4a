//! The fence, and the sending of the save.

use crate::app::App;
use crate::run::{Run, save_shape};
use oaf_engine::fence::Demand;
use oaf_engine::ports::{Gesture, Surface};
use oaf_engine::value::Expected;
use oaf_model::config::SaveSender;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Slot, Traffic};
use oaf_web::BrowserOptions;

const OK: Delivery = Delivery::Sent { status: Some(200) };

pub fn form(query: &str, button: &str) -> String {
    format!(
        "<form id=f method=post action=/save?{query}><input name=who value=K-1><button id=go {button}>Go</button></form>"
    )
}

fn script(code: &str) -> String {
    format!(
        "<button id=go>Go</button><script>
         const post = url => fetch(url, {{method: 'POST', headers: {{'content-type': 'application/json'}}, body: '{{}}'}})
           .then(r => r.text()).then(text => go.append(text), () => go.append('failed'));
         go.onclick = () => {{ {code} }}</script>"
    )
}

fn stop(delivery: Delivery) -> Stop {
    match delivery {
        Delivery::NotSent { stop } => stop,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_app_cannot_tell_our_save_from_the_browsers() {
    let [ours, browsers] = [SaveSender::Engine, SaveSender::Browser].map(|save_sender| {
        let mut run = Run::start(&BrowserOptions { save_sender, ..BrowserOptions::default() });
        run.open(&form("redirect", ""));
        assert_eq!(run.save(Vec::new()), Delivery::Sent { status: Some(303) });
        assert!(run.look().contains("flash=saved"));
        assert_eq!(run.screen.url, format!("{}/done", run.app.origin));
        run.open(&script("post('/save?gzip')"));
        assert_eq!(run.save(Vec::new()), OK);
        run.await_text("zipped");
        let posts = run.app.take_posts();
        assert_eq!(posts[0].body, "who=K-1");
        let posts = posts.into_iter().map(|mut post| {
            post.headers.retain(|name, _| {
                !["connection", "accept-encoding", "cache-control"].contains(&name.as_str())
            });
            format!("{post:#?}").replace(run.app.origin.trim_start_matches("http://"), "app")
        });
        posts.collect::<Vec<_>>()
    });
    assert!(ours.len() == 2 && ours[0].contains("session=s1"), "{ours:?}");
    assert_eq!(ours, browsers);
}

#[test]
fn a_save_arrives_once_whatever_the_page_and_the_connection_do() {
    let mut run = Run::start(&BrowserOptions::default());
    for page in [
        form("drop", ""),
        form("drop", "onclick=who.remove()"),
        script("post('/save?drop')"),
        script("fetch('/save?drop', {method: 'POST'})"),
        script("fetch('/save?drop', {method: 'POST', body: ''})"),
        script("fetch('/save?drop', {method: 'POST', body: 'x'.repeat(3e6)})"),
    ] {
        run.open(&page);
        assert!(matches!(run.save(Vec::new()), Delivery::Unknown { .. }));
        run.look();
        assert_eq!(run.app.take_posts().len(), 1, "{page}");
    }
    for page in [
        script("post('/save'); post('/save')"),
        script("navigator.sendBeacon('/save', 'a')"),
        script("const r = new XMLHttpRequest(); r.open('POST', '/save', false); r.send('a')"),
        script("setTimeout(() => post('/save'), 300)"),
        script("new Worker(URL.createObjectURL(new Blob([`fetch('${origin}/save', {method: 'POST'})`])))"),
        form("", "onclick='f.submit(); f.submit()'"),
        form("", "onclick='f.submit()'"),
        form("", "onclick='setTimeout(() => f.submit(), 5)'"),
        form("", "formtarget=_blank formenctype=multipart/form-data"),
    ] {
        run.open(&page);
        assert_eq!(run.save(Vec::new()), OK, "{page}");
        run.look();
        assert_eq!(run.app.take_posts().len(), 1, "{page}");
    }
    run.open(&form("fail", ""));
    assert_eq!(run.save(Vec::new()), Delivery::Sent { status: Some(502) });
    assert_eq!(run.look(), "Bad gateway");

    let api = App::start();
    let origin = api.origin.replace("127.0.0.1", "api.localhost");
    run.open_with(&script(&format!("post('{origin}/save?cors')")), save_shape(Some(&origin)));
    assert_eq!(run.save(Vec::new()), Delivery::Sent { status: Some(201) });
    run.await_text("shared");
    assert_eq!(api.take_posts().len(), 1);
}

#[test]
fn not_sent_means_that_nothing_arrived() {
    let mut run = Run::start(&BrowserOptions::default());
    run.open(&form("", ""));
    let demand = Demand {
        at: Slot::Field("who".into()),
        expected: Expected::text("K-2"),
        kind: StopKind::WrongRecord,
    };
    assert_eq!(stop(run.save(vec![demand])).kind, StopKind::WrongRecord);
    assert!(run.look().contains("Go"));

    run.open(&form("", ""));
    run.act("go", Gesture::Click);
    assert!(stop(run.save(Vec::new())).reason.contains("before the save step"));

    run.open(&form("", "onclick=\"alert('A duplicate')\""));
    assert!(stop(run.save(Vec::new())).reason.contains("A duplicate"));

    run.open(&script("post('/other')"));
    assert!(stop(run.save(Vec::new())).found[0].contains("POST /other"));

    let dead = App::dead_origin();
    run.open_with(&form("", &format!("formaction={dead}/save")), save_shape(Some(&dead)));
    assert_eq!(stop(run.save(Vec::new())).kind, StopKind::Platform);

    run.open_with("<button id=go disabled>Go</button>", Traffic::default());
    assert!(stop(run.save(Vec::new())).reason.contains("disabled"));
    run.open_with(&script("go.append('!')"), Traffic::default());
    assert_eq!(run.save(Vec::new()), Delivery::Sent { status: None });

    run.open("<script>onpagehide = () => navigator.sendBeacon('/save')</script>");
    assert!(run.surface.close());
    assert_eq!(run.app.take_posts().len(), 0);
}

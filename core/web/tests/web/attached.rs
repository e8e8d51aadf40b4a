//! A browser that someone else started, with another CDP client in it.

use crate::app::App;
use crate::recording::story;
use crate::run::Run;
use crate::saving::form;
use oaf_engine::ports::Surface;
use oaf_model::ledger::Delivery;
use oaf_web::{BrowserOptions, Recorder, find_browser};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use tokio_tungstenite::tungstenite::stream::MaybeTlsStream;
use tokio_tungstenite::tungstenite::{self, WebSocket};

struct Theirs {
    child: Child,
    socket: WebSocket<MaybeTlsStream<TcpStream>>,
    options: BrowserOptions,
    _profile: tempfile::TempDir,
}

impl Theirs {
    fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-port=0";
        let mut command = Command::new(find_browser().unwrap());
        command.args(flags.split(' ')).arg(format!("--user-data-dir={}", profile.path().display()));
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
            command.arg("--no-sandbox");
        }
        let mut child = command.arg("about:blank").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address =
            lines.find_map(|line| Some(line.strip_prefix("DevTools listening on ")?.to_owned())).unwrap();
        std::thread::spawn(move || lines.count());
        let cdp_endpoint = Some(format!("http://{}", address.split('/').nth(2).unwrap()));
        let options = BrowserOptions { cdp_endpoint, ..BrowserOptions::default() };
        Self { child, socket: tungstenite::connect(address).unwrap().0, options, _profile: profile }
    }

    fn call(&mut self, session: &str, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if !session.is_empty() {
            message["sessionId"] = session.into();
        }
        self.socket.send(message.to_string().into()).unwrap();
        loop {
            let reply: Value = serde_json::from_str(self.socket.read().unwrap().to_text().unwrap()).unwrap();
            if reply["id"] == 1 {
                return reply["result"].clone();
            }
        }
    }

    /// Returns the new tab's target and session.
    fn open(&mut self, url: &str) -> (Value, String) {
        let target = self.call("", "Target.createTarget", json!({"url": "about:blank"}))["targetId"].clone();
        let attached = self.call("", "Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        let session = attached["sessionId"].as_str().unwrap().to_owned();
        self.call(&session, "Page.navigate", json!({"url": url}));
        self.evaluate(
            &session,
            "new Promise(done => document.readyState == 'complete' ? done() : onload = done)",
        );
        (target, session)
    }

    fn evaluate(&mut self, session: &str, code: &str) -> Value {
        self.call(session, "Runtime.evaluate", json!({"expression": code, "awaitPromise": true}))["result"]["value"].clone()
    }

    fn click(&mut self, session: &str, x: u32, y: u32) {
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call(session, "Input.dispatchMouseEvent", event);
        }
    }

    fn tabs(&mut self) -> Vec<Value> {
        let targets = self.call("", "Target.getTargets", json!({"filter": [{"type": "page"}]}));
        targets["targetInfos"].as_array().unwrap().iter().map(|target| target["url"].clone()).collect()
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn records_in_the_open_tab_and_leaves_it_working() {
    let (app, mut theirs) = (App::start(), Theirs::start());
    let url = app.page(
        "/open",
        "<input id=file type=file hidden><button id=go onclick=\"fetch('/save', {method: 'POST'})\">Go</button>
         <select id=kind><option>a<option>b</select><a id=next href=/open>Again</a>",
    );
    let (target, tab) = theirs.open(&url);
    let mut recorder = Recorder::start(&theirs.options, &app.origin).unwrap();
    assert_eq!(recorder.start_url(), url);
    let lines = story(&mut recorder, "Answered Some(200)", || {
        theirs.evaluate(&tab, "kind.value = 'b'; kind.dispatchEvent(new Event('change', {bubbles: true}))");
        theirs.evaluate(&tab, "file.click(); go.click()");
    });
    // A chooser in which no file was chosen is no input.
    let save = ["Click #go", "POST /save", "Answered Some(200)"];
    assert_eq!(lines, [&["Select #kind b"][..], &save].concat());
    let hand = recorder.hand();
    let lines = story(&mut recorder, "Answered Some(200)", || {
        hand.click("#next").unwrap();
        theirs.click(&tab, 15, 15);
    });
    assert_eq!(lines, [&["Click #next"][..], &save].concat());
    recorder.close();
    assert_eq!(theirs.evaluate(&tab, "fetch('/save', {method: 'POST'}).then(reply => reply.status)"), 200);

    let second = app.page("/second", "Second");
    theirs.open(&second);
    let error = Recorder::start(&theirs.options, &app.origin).err().unwrap();
    assert!(error.0.contains(&url) && error.0.contains(&second), "{error}");
    let named = BrowserOptions { page_url: Some(url), ..theirs.options.clone() };
    let mut recorder = Recorder::start(&named, &app.origin).unwrap();
    let close = || drop(theirs.call("", "Target.closeTarget", json!({"targetId": target})));
    assert_eq!(story(&mut recorder, "Closed", close), ["Closed"]);
}

#[test]
fn a_run_fences_only_the_app_and_leaves_no_page_behind() {
    let (other, mut theirs) = (App::start(), Theirs::start());
    let (_, tab) = theirs.open(&other.page("/", "Other"));
    let page = form("", "") + "<script>onpagehide = () => navigator.sendBeacon('/save')</script>";
    let mut run = Run::start(&theirs.options);
    run.open(&form("redirect", ""));
    assert_eq!(theirs.evaluate(&tab, "fetch('/save', {method: 'POST'}).then(reply => reply.status)"), 200);
    assert_eq!(run.save(Vec::new()), Delivery::Sent { status: Some(303) });
    assert_eq!(run.app.take_posts().len(), 1);
    run.open(&page);
    assert!(run.surface.close());
    assert_eq!(theirs.tabs().len(), 2);
    assert_eq!(run.app.take_posts().len(), 0);

    let page_url = Some(format!("{}/", other.origin));
    let mut run = Run::start(&BrowserOptions { page_url, ..theirs.options.clone() });
    run.open(&page);
    assert!(run.surface.close());
    assert_eq!(theirs.tabs(), ["about:blank", "about:blank"]);
    assert_eq!(run.app.take_posts().len(), 0);
}

#[test]
fn an_endpoint_that_cannot_be_used_is_named() {
    for (endpoint, said) in
        [("9222".to_owned(), "is not an http"), (App::dead_origin(), "no browser answered")]
    {
        let options = BrowserOptions { cdp_endpoint: Some(endpoint), ..BrowserOptions::default() };
        let error = oaf_web::WebSurface::start(&options).err().unwrap();
        assert!(error.0.contains(said), "{error}");
    }
}

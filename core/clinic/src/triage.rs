//! The triage app: open a referral and add a note to it. Its records are kept in memory.
//!
//! The query of the entry address chooses how it misbehaves; [`CASES`] lists the ways. Its paths,
//! element ids and record fields are those that clients of the reference's sandbox use.

use crate::server::{Answer, Reply, Server, read_body, reply};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use serde_json::{Value, json};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The name of the program that the demonstration compiles to.
pub const WORKFLOW_NAME: &str = "local-quickstart";
/// Its one parameter, which is the id of the note's field.
pub const PARAM: &str = "note";
/// The note of the demonstration.
pub const NOTE: &str = "Review again in two weeks";
/// The policy that the program meets.
pub const POLICY: &str = "clinical-write";
/// Follows [`Triage::url`] in the address of a healthy run.
pub const ENTRY_QUERY: &str = "?fault=ok&idempotency=demo#tasks";
/// The page says "Saved", and the server stores nothing.
pub const FALSE_BANNER_QUERY: &str = "?fault=optimistic&idempotency=demo#tasks";
/// Follows [`Triage::url`] in the address of the record source.
pub const RECORDS_PATH: &str = "api/db";

/// Each sandbox case with its entry query. The last has none, since no app answers in it.
pub const CASES: [(&str, Option<&str>); 5] = [
    ("normal", Some(ENTRY_QUERY)),
    ("duplicate_record", Some("?fault=ok&idempotency=demo&drift=ambiguous#tasks")),
    ("false_saved_banner", Some(FALSE_BANNER_QUERY)),
    ("timeout_after_save", Some("?fault=timeout&idempotency=demo#tasks")),
    ("app_offline", None),
];

/// One input of a demonstration, on the element that a CSS selector names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Click(&'static str),
    /// The selector, then the text.
    Type(&'static str, &'static str),
}

/// Leads from the bare address to the list of referrals, where [`ENTRY_QUERY`] begins.
pub const SIGN_IN: [Move; 2] = [Move::Type("#username", "nurse.demo"), Move::Click("#signin")];

/// Adds [`NOTE`] to the first referral.
pub const DEMONSTRATION: [Move; 5] = [
    Move::Click("#open-p1"),
    Move::Click("#new-encounter"),
    Move::Click("#type-triage"),
    Move::Type("#note", NOTE),
    Move::Click("#save-encounter"),
];

const PATIENTS: [(&str, &str); 3] = [("p1", "Jane Sample"), ("p2", "Omar Example"), ("p3", "Lena Madeup")];
const GATEWAY_WAIT: Duration = Duration::from_secs(1);
const PAGE: &str = concat!(
    "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>Triage desk</title>",
    "<link rel=\"icon\" href=\"data:,\"><style>",
    include_str!("style.css"),
    "</style>",
    include_str!("triage/screens.html"),
    "<script>",
    include_str!("triage/app.js"),
    "</script></html>"
);
const HTML: &str = "text/html; charset=utf-8";

/// The app, served on loopback until it is dropped.
pub struct Triage {
    store: Arc<Mutex<Store>>,
    server: Server,
}

#[derive(Default)]
struct Store {
    records: Vec<Value>,
    /// Outlives a reset, so that a ledger never takes a new row for one that it has seen.
    last_id: u64,
    rejected_writes: u64,
    unreadable: bool,
}

impl Triage {
    /// Port 0 takes any free port.
    pub fn start(port: u16) -> io::Result<Self> {
        let store = Arc::<Mutex<Store>>::default();
        let served = store.clone();
        Ok(Self { store, server: Server::start(port, move |request| answer(served.clone(), request))? })
    }

    /// Such as `http://127.0.0.1:8123/`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Empties the store, and makes it readable again. No write is ever left pending.
    pub fn reset(&self) {
        lock(&self.store).reset();
    }

    /// What the record source answers when it is up: `records` and `rejected_writes`.
    pub fn snapshot(&self) -> Value {
        lock(&self.store).snapshot()
    }
}

/// A deploy file for the app at `url`, entered by `query`.
pub fn deployment(url: &str, query: &str) -> String {
    let origin = url.trim_end_matches('/');
    let file = json!({
        "backend": { "kind": "web", "url": format!("{origin}/{query}") },
        "effects": {
            "kind": "rest", "base_url": origin, "records_path": format!("/{RECORDS_PATH}"), "records_key": "records",
        },
        "policy": { "policy": POLICY },
    });
    format!("{file:#}\n")
}

impl Store {
    fn reset(&mut self) {
        *self = Self { last_id: self.last_id, ..Self::default() };
    }

    fn snapshot(&self) -> Value {
        json!({ "records": self.records, "rejected_writes": self.rejected_writes })
    }

    fn add(&mut self, body: &[u8]) -> Option<Value> {
        let sent: Value = serde_json::from_slice(body).ok()?;
        let (patient, name) = PATIENTS.into_iter().find(|(id, _)| sent["patient_id"] == *id)?;
        let (kind, note) = (sent.get("type")?.as_str()?, sent.get("note")?.as_str()?);
        self.last_id += 1;
        let record =
            json!({ "id": self.last_id, "patient_id": patient, "patient": name, "type": kind, "note": note });
        self.records.push(record.clone());
        Some(record)
    }
}

fn lock(store: &Mutex<Store>) -> MutexGuard<'_, Store> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn answer(store: Arc<Mutex<Store>>, request: Request<Incoming>) -> Answer {
    let (head, body) = request.into_parts();
    let body = read_body(body).await?;
    Ok(match (head.method.as_str(), head.uri.path()) {
        ("GET", "/" | "/index.html") => reply(StatusCode::OK, HTML, PAGE.to_owned()),
        ("GET", "/api/db") => match &*lock(&store) {
            // Status 200, as from many a proxy. Clients ask here whether the app is up before they reset it.
            Store { unreadable: true, .. } => reply(StatusCode::OK, HTML, "<h1>Back soon</h1>".to_owned()),
            store => data(StatusCode::OK, &store.snapshot()),
        },
        ("POST", "/api/reset") => {
            lock(&store).reset();
            data(StatusCode::OK, &json!({ "ok": true }))
        }
        ("POST", "/api/encounter") => {
            let fault = head.headers.get("x-fault").and_then(|name| name.to_str().ok());
            save(&store, fault.unwrap_or_default(), &body).await
        }
        _ => refusal(StatusCode::NOT_FOUND, "There is no such page."),
    })
}

async fn save(store: &Mutex<Store>, fault: &str, body: &[u8]) -> Reply {
    if fault == "optimistic" {
        lock(store).rejected_writes += 1;
        return refusal(StatusCode::CONFLICT, "The chart is locked.");
    }
    let record = {
        let mut store = lock(store);
        store.unreadable |= fault == "timeout";
        store.add(body)
    };
    match record {
        None => refusal(StatusCode::UNPROCESSABLE_ENTITY, "An encounter needs a patient, a type and a note."),
        Some(_) if fault == "timeout" => {
            tokio::time::sleep(GATEWAY_WAIT).await;
            refusal(StatusCode::GATEWAY_TIMEOUT, "The server did not answer in time.")
        }
        Some(record) => data(StatusCode::CREATED, &record),
    }
}

fn data(status: StatusCode, body: &Value) -> Reply {
    reply(status, "application/json", body.to_string())
}

fn refusal(status: StatusCode, why: &str) -> Reply {
    data(status, &json!({ "error": why }))
}

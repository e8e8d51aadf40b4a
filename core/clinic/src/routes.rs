//! What the clinic answers to each request.

use crate::Fault;
use crate::db::{self, Patient};
use crate::pages::{self, Chart};
use crate::saves::{KINDS, Save};
use crate::server::{Answer, Reply, read_body, reply};
use hyper::body::Incoming;
use hyper::header::{COOKIE, LOCATION, SET_COOKIE};
use hyper::{HeaderMap, Request, StatusCode};
use maud::Markup;
use rusqlite::Connection;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const LATE_BY: Duration = Duration::from_millis(1500);
const SESSION_COOKIE: &str = "clinic_session";

pub struct App {
    database: PathBuf,
    csrf_key: RandomState,
    state: Mutex<State>,
}

struct State {
    fault: Fault,
    /// Patient ids, the latest first.
    recently_viewed: Vec<i64>,
    searches: i64,
}

impl Default for State {
    fn default() -> Self {
        Self { fault: Fault::None, recently_viewed: vec![9, 12, 8, 7], searches: 0 }
    }
}

/// The fields of a query string or of a posted form.
struct Fields(HashMap<String, String>);

impl Fields {
    fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

pub async fn answer(app: Arc<App>, request: Request<Incoming>) -> Answer {
    let (head, body) = request.into_parts();
    let body = read_body(body).await?;
    let query = Fields::parse(head.uri.query().unwrap_or_default().as_bytes());
    let known_session = session_of(&head.headers);
    let session =
        known_session.map_or_else(|| format!("{:016x}", RandomState::new().hash_one(0)), Into::into);
    let token = format!("{:016x}", app.csrf_key.hash_one(&session));
    let db = db::open(&app.database)?;

    let path: Vec<&str> = head.uri.path().split('/').filter(|part| !part.is_empty()).collect();
    let mut reply = match (head.method.as_str(), path.as_slice()) {
        ("GET", []) => page(pages::search("", None)),
        ("GET", ["search"]) => app.search(&db, query.get("member").trim())?,
        ("GET", ["patients", id]) => app.chart(&db, id, &token, query.get("saved") == "1", pages::claims)?,
        ("GET", ["patients", id, "edit"]) => app.chart(&db, id, &token, false, pages::details)?,
        ("POST", ["patients", _, form @ ("claims" | "edit")]) => {
            app.save(db, form, &Fields::parse(&body), &token)?
        }
        ("GET", ["api", "claims"]) => api_claims(&db)?,
        ("GET", ["api", "patients"]) => api_patients(&db)?,
        ("POST", ["_fault"]) => match String::from_utf8_lossy(&body).trim().parse() {
            Ok(fault) => {
                app.set_fault(fault);
                reply(StatusCode::OK, "text/plain", "ok".into())
            }
            Err(message) => reply(StatusCode::BAD_REQUEST, "text/plain; charset=utf-8", message),
        },
        ("POST", ["_reset"]) => {
            app.reset()?;
            reply(StatusCode::OK, "text/plain", "ok".into())
        }
        _ => problem(StatusCode::NOT_FOUND, "There is no such page."),
    };
    if known_session.is_none() {
        let cookie = format!("{SESSION_COOKIE}={session}; Path=/; HttpOnly; SameSite=Lax");
        reply.headers_mut().insert(SET_COOKIE, cookie.try_into()?);
    }
    Ok(reply)
}

impl App {
    pub fn new(database: PathBuf) -> Self {
        Self { database, csrf_key: RandomState::new(), state: Mutex::default() }
    }

    pub fn set_fault(&self, fault: Fault) {
        self.state().fault = fault;
    }

    pub fn reset(&self) -> rusqlite::Result<()> {
        *self.state() = State::default();
        db::reseed(&mut db::open(&self.database)?)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn search(&self, db: &Connection, text: &str) -> Answer {
        let mut state = self.state();
        state.searches += 1;
        let found = db::search(db, text)?;
        let mut hits = Vec::new();
        for patient in &found {
            let minutes_ago = 2 + (patient.id * 7 + state.searches * 3) % 57;
            let hit = |opens| pages::Hit { patient, minutes_ago, opens };
            match state.fault {
                Fault::OnlyLookAlike if patient.number == text => {}
                Fault::WrongLink => hits.push(hit(db::mistaken_for(db, patient.id)?.id)),
                Fault::TwinRows => hits.extend([hit(db::mistaken_for(db, patient.id)?.id), hit(patient.id)]),
                _ => hits.push(hit(patient.id)),
            }
        }
        Ok(page(pages::search(text, Some(&hits))))
    }

    fn chart(
        &self,
        db: &Connection,
        id: &str,
        token: &str,
        saved: bool,
        view: fn(&Chart) -> Markup,
    ) -> Answer {
        let Some(patient) = find(db, id)? else {
            return Ok(problem(StatusCode::NOT_FOUND, "There is no such patient."));
        };
        let mut state = self.state();
        state.recently_viewed.retain(|id| *id != patient.id);
        let mut recent = Vec::new();
        for id in state.recently_viewed.iter().take(3) {
            recent.extend(db::patient(db, *id)?);
        }
        state.recently_viewed.insert(0, patient.id);
        Ok(page(view(&Chart {
            claims: db::claims(db, Some(patient.id))?,
            mistaken_for: db::mistaken_for(db, patient.id)?,
            patient,
            recent,
            token,
            saved,
            fault: state.fault,
        })))
    }

    /// As in many real apps, the hidden field and not the address says whose record is written.
    fn save(&self, mut db: Connection, form: &str, fields: &Fields, token: &str) -> Answer {
        if fields.get("csrf_token") != token {
            return Ok(problem(StatusCode::FORBIDDEN, "This form has expired. Open it again."));
        }
        let Some(Patient { id, .. }) = find(&db, fields.get("patient_id"))? else {
            return Ok(problem(StatusCode::NOT_FOUND, "There is no such patient."));
        };
        let save = match if form == "claims" { claim_from(fields) } else { details_from(fields) } {
            Ok(save) => save,
            Err(message) => return Ok(problem(StatusCode::UNPROCESSABLE_ENTITY, message)),
        };
        let fault = self.state().fault;
        if fault == Fault::LateWrite {
            tokio::spawn(async move {
                tokio::time::sleep(LATE_BY).await;
                save.commit(&mut db, id, fault)
            });
        } else {
            save.commit(&mut db, id, fault)?;
        }
        match fault {
            Fault::DropConnection => Err("the connection is dropped on purpose".into()),
            Fault::ServerError => Ok(problem(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong.")),
            Fault::BadGateway => Ok(problem(StatusCode::BAD_GATEWAY, "The server did not answer in time.")),
            _ => {
                let mut reply = reply(StatusCode::SEE_OTHER, "text/plain", String::new());
                reply.headers_mut().insert(LOCATION, format!("/patients/{id}?saved=1").try_into()?);
                Ok(reply)
            }
        }
    }
}

fn find(db: &Connection, id: &str) -> rusqlite::Result<Option<Patient>> {
    id.parse().map_or(Ok(None), |id| db::patient(db, id))
}

fn claim_from(fields: &Fields) -> Result<Save, &'static str> {
    let amount = fields.get("amount").trim().parse().ok().filter(|amount: &f64| amount.is_finite());
    let kind = fields.get("kind");
    if !KINDS.iter().any(|(value, _)| *value == kind) {
        return Err("Choose the kind of claim.");
    }
    Ok(Save::Claim {
        amount: amount.ok_or("The amount must be a number, such as 12.50.")?,
        note: fields.get("note").into(),
        kind: kind.into(),
        urgent: !fields.get("urgent").is_empty(),
    })
}

fn details_from(fields: &Fields) -> Result<Save, &'static str> {
    let [name, born, phone, remark] =
        ["name", "born", "phone", "remark"].map(|name| fields.get(name).to_owned());
    if name.trim().is_empty() {
        return Err("A patient needs a name.");
    }
    Ok(Save::Details { name, born, phone, remark })
}

fn api_claims(db: &Connection) -> Answer {
    let numbers: HashMap<i64, String> = db::search(db, "")?.into_iter().map(|p| (p.id, p.number)).collect();
    Ok(records(db::claims(db, None)?.into_iter().map(|c| {
        json!({
            "id": c.id, "patient_id": c.patient_id, "member": numbers.get(&c.patient_id), "amount": c.amount,
            "note": c.note, "kind": c.kind, "urgent": c.urgent, "created_at": c.created_at,
        })
    })))
}

fn api_patients(db: &Connection) -> Answer {
    Ok(records(db::search(db, "")?.into_iter().map(|p| {
        json!({
            "id": p.id, "number": p.number, "name": p.name, "born": p.born, "phone": p.phone, "remark": p.remark,
        })
    })))
}

fn session_of(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers.get(COOKIE)?.to_str().ok()?;
    cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('='))
}

fn records(rows: impl Iterator<Item = Value>) -> Reply {
    reply(StatusCode::OK, "application/json", json!({ "records": rows.collect::<Vec<_>>() }).to_string())
}

fn page(markup: Markup) -> Reply {
    reply(StatusCode::OK, "text/html; charset=utf-8", markup.into_string())
}

fn problem(status: StatusCode, message: &str) -> Reply {
    reply(status, "text/html; charset=utf-8", pages::problem(message).into_string())
}

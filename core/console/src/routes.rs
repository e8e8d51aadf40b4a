//! What each address does. Only the page's own files, which hold no data, are served without a token.

use crate::access::Door;
use crate::index::Folder;
use crate::reply::{self, Answer, conflict, refuse};
use crate::{App, Person, actions, pages};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use openadapt_flow::attended;
use openadapt_flow::guard::Finding;
use openadapt_flow::trust;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const FILES: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("../assets/index.html")),
    ("/console.js", SCRIPT, include_str!("../assets/console.js")),
    ("/cards.js", SCRIPT, include_str!("../assets/cards.js")),
    ("/api.js", SCRIPT, include_str!("../assets/api.js")),
    ("/console.css", STYLE, include_str!("../assets/console.css")),
    ("/report.css", STYLE, oaf_store::view::STYLE),
];

/// One request: its query, or the form that it posts.
struct Call<'a> {
    app: &'a Arc<App>,
    door: &'a Door,
    fields: BTreeMap<String, String>,
}

pub fn answer(app: &Arc<App>, door: &Door, request: &Parts, body: &[u8]) -> Answer {
    door.check(request)?;
    let (path, is_a_read) = (request.uri.path(), request.method == Method::GET);
    if let Some((_, kind, text)) = FILES.iter().find(|(name, ..)| is_a_read && *name == path) {
        return Ok(reply::bytes(kind, *text));
    }
    let form = if is_a_read { request.uri.query().unwrap_or_default().as_bytes() } else { body };
    let call = Call { app, door, fields: url::form_urlencoded::parse(form).into_owned().collect() };
    let route = (request.method.as_str(), path.strip_prefix("/api/").unwrap_or_default());
    match route {
        ("POST", "sign-in") if !door.is_for_phones => return call.sign_in(),
        ("POST", "pair") if door.is_for_phones => return call.pair(),
        _ => door.authenticate(app, request)?,
    }
    let page = call.field("page").parse().unwrap_or(1);
    let value = match route {
        ("GET", "session") => call.session(),
        ("GET", "counts") => call.counts(),
        ("GET", "waiting") => pages::waiting::list(app),
        ("GET", "screenshot") => return call.screenshot(),
        ("POST", "answer") => call.answer()?,
        ("GET", "queue") => pages::queue::list(app, page),
        ("POST", "act") => call.act()?,
        ("GET", "runs") => pages::runs::list(app, page, call.field("q")),
        ("GET", "run") => pages::runs::report(call.folder()?.as_ref()),
        (_, "phones" | "pairing" | "revoke") if door.is_for_phones => {
            return Err(refuse(StatusCode::FORBIDDEN, "phones are paired and revoked at the computer"));
        }
        ("GET", "phones") => pages::phones::list(app),
        ("POST", "pairing") => {
            json!({"html": pages::phones::pairing(&app.pairing().map_err(conflict)?).into_string()})
        }
        ("POST", "revoke") => {
            json!({"revoked": app.phones.revoke(call.field("phone")).map_err(conflict)?.id})
        }
        _ => return Err(refuse(StatusCode::NOT_FOUND, "there is no such page")),
    };
    Ok(reply::json(&value))
}

impl Call<'_> {
    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn folder(&self) -> Answer<Arc<Folder>> {
        self.app
            .index
            .find(self.field("run"))
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "there is no such run"))
    }

    fn person(&self) -> Answer<&Person> {
        self.app.options.person.as_ref().map_err(|why| refuse(StatusCode::FORBIDDEN, why))
    }

    fn spend(&self, code: &crate::secret::OneTimeCode) -> Answer<()> {
        let spent = || refuse(StatusCode::UNAUTHORIZED, "this code has been used, or it has expired");
        code.spend(self.field("code"), Instant::now()).then_some(()).ok_or_else(spent)
    }

    fn sign_in(&self) -> Answer {
        self.spend(&self.app.sign_in_code)?;
        Ok(reply::json(&json!({"token": self.app.token})))
    }

    fn pair(&self) -> Answer {
        self.spend(&self.app.pairing_code)?;
        let token = self.app.phones.add(self.field("name"), self.app.key()).map_err(conflict)?;
        Ok(reply::json(&json!({"token": token})))
    }

    fn session(&self) -> Value {
        let options = &self.app.options;
        json!({
            "person": options.person.as_ref().ok().map(|person| &person.name),
            "read_only": options.person.as_ref().err().map(|why| reply::sentence(why)),
            "at_computer": !self.door.is_for_phones,
            "first_view": if options.queue_first { "queue" } else { "waiting" },
        })
    }

    fn counts(&self) -> Value {
        let stopped = self.app.index.folders().iter().filter(|folder| folder.needs_attention()).count();
        json!({"waiting": pages::waiting::open_requests(self.app).len(), "queue": stopped})
    }

    fn screenshot(&self) -> Answer {
        let png = pages::waiting::screenshot(self.folder()?.as_ref(), self.field("digest"));
        Ok(reply::bytes("image/png", png.map_err(conflict)?))
    }

    fn answer(&self) -> Answer<Value> {
        let (person, folder) = (self.person()?, self.folder()?);
        let mut answer = trust::Answer::new(self.field("request"), self.field("digest"));
        answer.decline = Some(self.field("decline").to_owned()).filter(|reason| !reason.is_empty());
        if self.door.is_for_phones {
            "decision_portal".clone_into(&mut answer.route);
        }
        let answered = answer.submit(&folder.path, &person.key);
        answered.map(|_| json!({"ok": true})).map_err(|why| conflict(why.message))
    }

    fn act(&self) -> Answer<Value> {
        let operator = self.app.operator().map_err(|why| refuse(StatusCode::FORBIDDEN, why))?;
        let folder = self.folder()?;
        let unknown = |what| refuse(StatusCode::BAD_REQUEST, format!("there is no such {what}"));
        let action = serde_json::from_value(json!(self.field("action"))).map_err(|_| unknown("action"))?;
        let finding = match self.field("finding") {
            "" => None,
            "saved" => Some(Finding::Saved),
            "not_saved" => Some(Finding::NotSaved),
            _ => return Err(unknown("finding")),
        };
        if finding.is_some() {
            self.person()?;
        }
        let mut request = attended::Request::new(action, self.field("digest"), self.field("once"), operator);
        "human".clone_into(&mut request.decided_by);
        if attended::check(&folder.path, &request).map_err(|why| conflict(why.message))?.is_none() {
            actions::start(self.app, folder, request, finding)?;
        }
        Ok(json!({"ok": true}))
    }
}

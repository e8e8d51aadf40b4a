//! Short ways to open and read a source, and a scripted HTTP server on loopback.
#![allow(dead_code, reason = "each test binary uses a part")]

use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
use oaf_model::Params;
use oaf_model::records::Table;
use oaf_model::source::SourceConfig;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Cargo sets this variable for every test, so it serves as the one that holds a secret.
pub const SECRET_VARIABLE: &str = "CARGO_PKG_NAME";
pub const SECRET: &str = env!("CARGO_PKG_NAME");

pub type Outcome<T> = Result<T, SourceError>;

/// With a time limit that a loaded machine cannot reach.
pub fn config(mut keys: Value) -> SourceConfig {
    keys.as_object_mut().unwrap().entry("timeout_s").or_insert(json!(120));
    serde_json::from_value(keys).unwrap()
}

pub fn with(mut keys: Value, more: Value) -> Value {
    keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    keys
}

pub fn open(keys: &Value) -> Outcome<Box<dyn RecordSource>> {
    oaf_records::open(&config(keys.clone()))
}

pub fn query(table: &str, filter: &[(&str, &str)]) -> Query {
    Query { table: table.to_owned(), filter: Vec::from_iter(params(filter)) }
}

pub fn params(pairs: &[(&str, &str)]) -> Params {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

pub fn table(keys: &Value, name: &str, filter: &[(&str, &str)]) -> Outcome<Table> {
    Ok(open(keys)?.read(&[query(name, filter)], false, &Params::new())?.answers.remove(0))
}

/// The records of the source's own list.
pub fn list(keys: &Value) -> Outcome<Value> {
    list_with(keys, &[])
}

pub fn list_with(keys: &Value, values: &[(&str, &str)]) -> Outcome<Value> {
    Ok(records(&open(keys)?.read(&[Query::default()], false, &params(values))?.answers[0]))
}

pub fn everything(keys: &Value) -> Reading {
    open(keys).unwrap().read(&[], true, &Params::new()).unwrap()
}

pub fn names(reading: &Reading) -> Vec<&str> {
    reading.everything.iter().map(|table| table.name.as_str()).collect()
}

pub fn records(table: &Table) -> Value {
    json!(table.records().collect::<Vec<_>>())
}

pub fn column(table: &Table, name: &str) -> Value {
    table.records().map(|record| record[name].clone()).collect()
}

#[track_caller]
pub fn assert_config<T>(outcome: Outcome<T>, words: &str) -> String {
    match outcome.map(|_| "a result") {
        Err(SourceError::Config(message)) if message.contains(words) => message,
        other => panic!("expected a config error with {words:?}, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_unreadable<T>(outcome: Outcome<T>, words: &str) -> String {
    match outcome.map(|_| "a result") {
        Err(SourceError::Unreadable(message)) if message.contains(words) => message,
        other => panic!("expected unreadable with {words:?}, got {other:?}"),
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

pub fn reply(status: u16, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} -\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

pub fn ok(body: impl ToString) -> String {
    reply(200, "", body)
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = server.seen.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = receive(&stream);
                seen.lock().unwrap().push(request.clone());
                let _ = stream.write_all(answer(&request).as_bytes());
            }
        });
        server
    }

    /// Gives these replies in turn, and the last one from then on.
    pub fn replying(mut replies: Vec<String>) -> Self {
        Self::start(move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() })
    }

    pub fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn receive(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let lines: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let pairs = lines.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = String::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut body).unwrap();
    let target = lines.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    Request { target, headers, body }
}

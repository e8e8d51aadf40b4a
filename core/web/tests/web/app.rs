//! A keep-alive HTTP server on raw sockets, which logs every request and can misbehave.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// "zipped"
const GZIP: &[u8] =
    &[31, 139, 8, 0, 0, 0, 0, 0, 2, 3, 171, 202, 44, 40, 72, 77, 1, 0, 87, 104, 194, 226, 6, 0, 0, 0];

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Clone)]
pub struct App {
    pub origin: String,
    pages: Arc<Mutex<BTreeMap<String, String>>>,
    log: Arc<Mutex<Vec<Received>>>,
}

impl App {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let app = Self { origin, pages: Arc::default(), log: Arc::default() };
        let server = app.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        app
    }

    /// An origin at which nothing listens.
    pub fn dead_origin() -> String {
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
    }

    /// Serves `html` at `path`, and returns its address.
    pub fn page(&self, path: &str, html: &str) -> String {
        self.pages.lock().unwrap().insert(path.to_owned(), format!("<!doctype html>{html}"));
        format!("{}{path}", self.origin)
    }

    /// The posts received since the last call.
    pub fn take_posts(&self) -> Vec<Received> {
        self.log.lock().unwrap().drain(..).filter(|request| request.method == "POST").collect()
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream.try_clone().ok()?);
        loop {
            let request = read_request(&mut reader)?;
            self.log.lock().unwrap().push(request.clone());
            let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
            let page = self.pages.lock().unwrap().get(path).cloned();
            let cookies = request.headers.get("cookie").cloned().unwrap_or_default();
            let (status, headers, body): (_, _, Vec<u8>) = match (path, query) {
                (_, "drop") => return None,
                ("/never", _) => return reader.read_line(&mut String::new()).ok().map(drop),
                (_, "fail") => (502, "", b"Bad gateway".into()),
                (_, "gzip") => (200, "Content-Encoding: gzip\r\n", GZIP.into()),
                (_, "cors") => (
                    201,
                    "Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Headers: *\r\n",
                    b"shared".into(),
                ),
                (_, "redirect") => {
                    (303, "Location: done\r\nSet-Cookie: flash=saved; HttpOnly\r\n", Vec::new())
                }
                ("/done", _) => (200, "", format!("<p>Done {cookies}").into()),
                _ => (
                    200,
                    "Set-Cookie: session=s1; HttpOnly; SameSite=Strict\r\n",
                    page.unwrap_or("ok".into()).into(),
                ),
            };
            let head = format!(
                "HTTP/1.1 {status} X\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\n{headers}\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), &body].concat()).ok()?;
        }
    }
}

fn read_request(reader: &mut BufReader<TcpStream>) -> Option<Received> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut first = first.split(' ').map(str::to_owned);
    let headers: BTreeMap<_, _> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Received {
        method: first.next()?,
        target: first.next()?,
        headers,
        body: String::from_utf8_lossy(&body).into(),
    })
}

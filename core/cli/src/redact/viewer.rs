//! Serves one page to this computer's browser, so that the original's values reach no further file.

use crate::signals::Signals;
use crate::{DONE, Outcome, terminal};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

const GLANCE: Duration = Duration::from_millis(50);
const LINE_LIMIT: Duration = Duration::from_secs(2);
const HEADERS: &str = "Content-Type: text/html; charset=utf-8\r\nCache-Control: no-store\r\nConnection: close\r\n\
    Referrer-Policy: no-referrer\r\nContent-Security-Policy: default-src 'none'; img-src data:; \
    style-src 'unsafe-inline'; frame-ancestors 'none'";

pub fn serve(page: &str, port: u16, opens: bool) -> Outcome {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|why| format!("port {port}: {why}"))?;
    listener.set_nonblocking(true)?;
    // Other users of this computer can reach the port, but cannot guess the path.
    let (path, signals) = (format!("/{}", openadapt_flow::redact::review_token()?), Signals::catch()?);
    let link = format!("http://{}{path}", listener.local_addr()?);
    say!("Review the copy at {link}\nCtrl-C stops this page.");
    if opens && terminal::has_a_person() {
        let _ = open::that_detached(&link);
    }
    std::thread::scope(|scope| {
        while !signals.raised() {
            let Ok((stream, _)) = listener.accept() else {
                std::thread::sleep(GLANCE);
                continue;
            };
            let path = &path;
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || answer(stream, path, page));
        }
    });
    Ok(DONE)
}

fn answer(mut stream: TcpStream, path: &str, page: &str) -> std::io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(LINE_LIMIT))?;
    stream.set_write_timeout(Some(LINE_LIMIT * 10))?;
    let mut head = [0; 16 << 10];
    let length = stream.read(&mut head)?;
    let is_asked_for = head[..length].starts_with(format!("GET {path} ").as_bytes());
    let (status, body) = if is_asked_for { ("200 OK", page) } else { ("404 Not Found", "") };
    write!(stream, "HTTP/1.1 {status}\r\n{HEADERS}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

//! Lends a held page to another process of the same user, as openadapt-agent expects it: `repair-hold.json` in
//! the run's folder names a socket and a secret, and each connection is one line of JSON each way.

use super::held::shown_by;
use super::{Click, HeldPage, Scratch};
use crate::error::{Result, invalid, unavailable};
use crate::redact::Scrub;
use crate::repair::RepairStore;
use crate::{Hooks, clock};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::{canon, parse};
use oaf_store::files;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

const FILE: &str = "repair-hold.json";
const MOST_REQUEST_BYTES: usize = 16 << 10;
const LINE_LIMIT: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(50);

impl HeldPage {
    /// Answers until it is released, `canceled` says so, or `limit` has passed.
    pub fn lend(mut self, limit: Duration, store: &RepairStore, canceled: &dyn Fn() -> bool) -> Result<()> {
        let (scratch, secret) = (Scratch::new()?, clock::random_hex::<32>()?);
        let (socket, file) = (scratch.join("s"), self.run_dir.clone().unwrap_or_default().join(FILE));
        let listener = UnixListener::bind(&socket).and_then(|it| it.set_nonblocking(true).map(|()| it));
        let listener = listener.map_err(files::cannot("listen at", &socket)).map_err(unavailable)?;
        let hold =
            json!({"hold_format": 1, "exit_code": 1, "socket": socket.to_string_lossy(), "secret": secret});
        files::replace(&file, hold.to_string().as_bytes())
            .map_err(files::cannot("write", &file))
            .map_err(unavailable)?;
        let (began, mut is_released) = (Instant::now(), false);
        while !is_released && began.elapsed() < limit && !canceled() {
            let Ok((mut stream, _)) = listener.accept() else {
                std::thread::sleep(GLANCE);
                continue;
            };
            let request = read_line(&mut stream).unwrap_or_default();
            // Hashes are compared, so that the time taken says nothing of the secret.
            let is_known = request["secret"]
                .as_str()
                .is_some_and(|given| canon::sha256(given) == canon::sha256(&secret));
            is_released = is_known && request["op"] == "release";
            let answer =
                if is_known { self.answer(&request, store, canceled) } else { Err(invalid("wrong secret")) };
            let is_ok = answer.is_ok();
            let mut answer = answer.unwrap_or_else(|why| json!({"error": why.to_string()}));
            answer["ok"] = is_ok.into();
            let _ = stream.write_all(format!("{answer}\n").as_bytes());
        }
        let _ = std::fs::remove_file(file);
        Ok(())
    }

    fn answer(&mut self, request: &Value, store: &RepairStore, canceled: &dyn Fn() -> bool) -> Result<Value> {
        let is_redacted = request["scrubbed"] == true || Scrub::from_env() == Scrub::On;
        Ok(match request["op"].as_str().unwrap_or_default() {
            "screenshot" if is_redacted => {
                json!({"png_base64": BASE64_STANDARD.encode(self.redacted()?.png)})
            }
            "text" if is_redacted => json!({"text": self.redacted_listing()?.0.text}),
            "screenshot" => json!({"png_base64": BASE64_STANDARD.encode(self.picture()?)}),
            "viewport" => {
                let png = self.picture()?;
                let side = |at: usize| Some(u32::from_be_bytes(png.get(at..at + 4)?.try_into().ok()?));
                json!({"viewport": [side(16), side(20)]})
            }
            "text" => json!({"text": self.text()?}),
            "click" => json!({"mended": self.click(&Click::from_json(request)?)?}),
            "propose" => {
                let agent = request["agent"].as_str().unwrap_or(crate::trust::UNIDENTIFIED_AGENT);
                let mut hooks = Hooks::default().canceled(canceled);
                match request["out"].as_str() {
                    // Such a client registers the repair itself.
                    Some(out) => match self.prove(Path::new(out), &shown_by(agent), &mut hooks)? {
                        Some(it) => json!({"proposed": it.proposed.to_str(), "note": it.note,
                            "evidence": it.evidence.iter().map(|dir| dir.to_str()).collect::<Vec<_>>()}),
                        None => return Err(invalid("a later step has lost its control too")),
                    },
                    None => {
                        json!({"candidate_id": self.propose(store, agent, hooks)?.map(|it| it.candidate_id)})
                    }
                }
            }
            "release" => json!({}),
            _ => return Err(invalid("op must be screenshot, viewport, text, click, propose or release")),
        })
    }
}

fn read_line(stream: &mut UnixStream) -> Option<Value> {
    stream.set_nonblocking(false).and(stream.set_write_timeout(Some(LINE_LIMIT))).ok()?;
    let (began, mut line, mut part) = (Instant::now(), Vec::new(), [0; 1024]);
    while !line.ends_with(b"\n") && line.len() < MOST_REQUEST_BYTES {
        stream.set_read_timeout(Some(LINE_LIMIT.checked_sub(began.elapsed())?)).ok()?;
        let count = stream.read(&mut part).ok().filter(|count| *count > 0)?;
        line.extend(&part[..count]);
    }
    parse::document(&line).ok()
}

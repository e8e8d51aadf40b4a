//! Gives a script's inputs to a backend, and writes them down in the reference's recording layout.

use super::{Backend, Settling};
use crate::clock;
use crate::error::{Result, invalid, unavailable};
use oaf_model::Params;
use oaf_model::records::Record;
use oaf_store::recording;
use oaf_store::vault::Key;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Instant;

/// One input of a script.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Act {
    Click { point: [i64; 2], double: bool },
    Type { text: String, param: Option<String> },
    Press(String),
    Scroll([i32; 2]),
}

pub struct BackendRecorder {
    out: PathBuf,
    key: Option<Key>,
    app_url: Option<String>,
    settling: Settling,
    began: Instant,
    events: Vec<Value>,
    params: Params,
    is_finished: bool,
}

impl BackendRecorder {
    /// `out` must be new or empty.
    pub fn new(out: impl Into<PathBuf>, app_url: Option<String>, settling: Settling) -> Result<Self> {
        let out = out.into();
        recording::check_target(&out).map_err(invalid)?;
        let key = Key::given();
        key.iter().try_for_each(|key| recording::begin_sealed(&out, key)).map_err(invalid)?;
        Ok(Self {
            out,
            key,
            app_url,
            settling,
            began: Instant::now(),
            events: Vec::new(),
            params: Params::new(),
            is_finished: false,
        })
    }

    pub fn event_count(&self) -> usize {
        self.events.len()
    }

    /// `records` reads the app's store, if the script can.
    pub fn act(
        &mut self,
        backend: &mut dyn Backend,
        act: &Act,
        records: &mut dyn FnMut() -> Option<Vec<Record>>,
    ) -> Result<()> {
        if self.is_finished {
            return Err(invalid("this recording is finished"));
        }
        let number = self.events.len();
        let before = self.settling.screenshot(backend).map_err(unavailable)?;
        let mut event = match act {
            Act::Click { point: point @ [x, y], double } => json!({
                "kind": if *double { "double_click" } else { "click" }, "x": x, "y": y,
                "structural": backend.locator_at(*point), "structured_identity": backend.identity_at(*point),
            }),
            Act::Type { text, param } => {
                param.as_deref().map_or(Ok(()), crate::compile::check_param_name)?;
                json!({"kind": "type", "text": text, "param": param})
            }
            Act::Press(key) => json!({"kind": "key", "key": key}),
            Act::Scroll([dx, dy]) => json!({"kind": "scroll", "dx": dx, "dy": dy}),
        };
        (event["i"], event["url_before"], event["sor_before"]) =
            (json!(number), json!(backend.url()), json!(records()));
        match act {
            Act::Click { point, double } => backend.click(*point, *double),
            Act::Type { text, .. } => backend.type_text(text),
            Act::Press(key) => backend.press(key),
            Act::Scroll(by) => backend.scroll(*by),
        }
        .map_err(unavailable)?;
        let after = self.settling.screenshot(backend).map_err(unavailable)?;
        (event["url_after"], event["sor_after"]) = (json!(backend.url()), json!(records()));
        event["t"] = json!(self.began.elapsed().as_millis() as f64 / 1000.0);
        event.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !member.is_null()));
        for (when, png) in [("before", before), ("after", after)] {
            Key::scoped(self.key.clone(), || recording::write_frame(&self.out, number as u64, when, &png))
                .map_err(invalid)?;
        }
        if let Act::Type { text, param: Some(param) } = act {
            self.params.insert(param.clone(), text.clone());
        }
        self.events.push(event);
        Ok(())
    }

    /// Writes the rest of the recording, and returns its folder.
    pub fn finish(&mut self, backend: &mut dyn Backend) -> Result<PathBuf> {
        if !self.is_finished {
            let meta = json!({
                "id": clock::random_hex::<16>()?, "created_at": clock::now(), "app_url": self.app_url,
                "viewport": backend.viewport().map_err(unavailable)?, "params": self.params, "secret_params": [],
            });
            Key::scoped(self.key.clone(), || recording::write_anchored(&self.out, &meta, &self.events))
                .map_err(invalid)?;
            self.is_finished = true;
        }
        Ok(self.out.clone())
    }
}

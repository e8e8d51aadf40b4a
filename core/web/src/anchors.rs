//! Asks the page about the reference's anchors. `page/anchors.js` answers.

use crate::browser::Connection;
use crate::cdp::Failure;
use crate::page::Page;
use oaf_engine::anchored::{Anchors, Candidate, Search};
use oaf_engine::ports::SurfaceError;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

impl Connection {
    fn ask<T: DeserializeOwned>(&self, function: &str, argument: &Value) -> Result<T, SurfaceError> {
        let page = self.look(|tabs| Page::of(self, tabs.active().filter(|tab| !tab.is_leaving())?));
        match page.ok_or(Failure::Left).and_then(|page| page.call(function, argument)) {
            // A page that has come since the last observation has no reading yet.
            Err(failure @ (Failure::Left | Failure::Script(_))) => {
                Err(SurfaceError::Missed(failure.to_string()))
            }
            answer => Ok(answer?),
        }
    }
}

impl Anchors for Connection {
    fn find(&mut self, search: &Search) -> Result<Vec<Candidate>, SurfaceError> {
        self.ask("findAnchor", &json!(search))
    }

    fn at(&mut self, point: [i64; 2]) -> Result<Vec<Candidate>, SurfaceError> {
        self.ask("anchorAt", &json!(point))
    }

    fn focused(&mut self) -> Result<Option<Candidate>, SurfaceError> {
        self.ask("focusedAnchor", &Value::Null)
    }

    fn scroll(&mut self, by: [i32; 2]) -> Result<(), SurfaceError> {
        self.ask::<Value>("wheel", &json!(by)).map(drop)
    }
}

//! A surface on the test app, worked by element id.

use crate::app::App;
use oaf_engine::fence::{Demand, Fence};
use oaf_engine::ports::{Gesture, Input, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::ledger::Delivery;
use oaf_model::screen::{Control, Node, Screen};
use oaf_model::traffic::{Shape, Traffic};
use oaf_web::{BrowserOptions, WebSurface};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Run {
    pub app: App,
    pub surface: WebSurface,
    pub screen: Screen,
}

pub fn save_shape(origin: Option<&str>) -> Traffic {
    let origin = origin.map(str::to_owned);
    let save = Shape { method: "POST".into(), path: "/save".into(), origin, ..Shape::default() };
    Traffic { save: Some(save), harmless: Vec::new() }
}

pub fn node<'a>(screen: &'a Screen, id: &str) -> &'a Node {
    screen.nodes.iter().find(|node| node.id == id).unwrap_or_else(|| panic!("no #{id} in {:?}", text(screen)))
}

pub fn text(screen: &Screen) -> String {
    screen.nodes.iter().map(|node| node.text.as_str()).collect()
}

pub fn typed(text: &str) -> Gesture {
    Gesture::SetText { text: text.into(), secret: false }
}

impl Run {
    pub fn start(options: &BrowserOptions) -> Self {
        Self { app: App::start(), surface: WebSurface::start(options).unwrap(), screen: Screen::default() }
    }

    pub fn open(&mut self, html: &str) {
        self.open_with(html, save_shape(None));
    }

    pub fn open_with(&mut self, html: &str, traffic: Traffic) {
        let fence = Arc::new(Fence::new(&self.app.origin, traffic));
        self.surface.open(&self.app.page("/", html), fence).unwrap();
        self.look();
    }

    pub fn look(&mut self) -> String {
        self.screen = self.surface.observe().unwrap();
        text(&self.screen)
    }

    pub fn await_text(&mut self, wanted: &str) {
        let start = Instant::now();
        while !self.look().contains(wanted) {
            assert!(start.elapsed() < PATIENCE, "no {wanted:?} in {:?}", text(&self.screen));
            self.surface.wait_for_change(Duration::from_secs(1));
        }
    }

    pub fn control(&self, id: &str) -> &Control {
        node(&self.screen, id).control.as_ref().unwrap()
    }

    pub fn input(&self, id: &str, gesture: Gesture) -> Input {
        let uid = node(&self.screen, id).uid;
        Input { document: self.screen.document.clone(), uid, gesture, watch: Vec::new(), dialog: None }
    }

    pub fn try_act(&mut self, id: &str, gesture: Gesture) -> Result<[i64; 2], SurfaceError> {
        self.surface.act(&self.input(id, gesture))
    }

    /// Returns the text of the screen afterwards.
    pub fn act(&mut self, id: &str, gesture: Gesture) -> String {
        self.try_act(id, gesture).unwrap_or_else(|error| panic!("#{id}: {error}"));
        self.look()
    }

    /// Saves by clicking `#go`.
    pub fn save(&mut self, demands: Vec<Demand>) -> Delivery {
        self.surface.save(SavePermit::for_test(demands), &self.input("go", Gesture::Click))
    }
}

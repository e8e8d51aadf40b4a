//! Reads the store while a person shows a task. Requests go out one at a time, with a read before
//! and after each, so that a change can be laid at the door of the request that made it.

use crate::error::{Result, invalid};
use crate::files;
use oaf_engine::ports::{RecordSource, SourceError};
use oaf_engine::request::reads;
use oaf_engine::teach::Notebook;
use oaf_model::Params;
use oaf_model::source::SourceConfig;
use oaf_model::traffic::Request;
use oaf_web::Hold;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A long poll must not hold up the requests behind it for longer than this.
const LONGEST_TURN: Duration = Duration::from_millis(1000);
/// A write may come this long after the input or the answer that caused it.
const AFTERMATH: Duration = Duration::from_secs(5);
const IDLE_READS: Duration = Duration::from_millis(250);
/// A page that posts by itself may queue its save behind a draft, and clean up after it.
const QUEUE_GAP: Duration = Duration::from_millis(1600);
/// The read after one request also serves as the read before the next, if that follows so soon.
const FRESH_READ: Duration = Duration::from_millis(20);

struct Flight {
    id: u64,
    exchange: usize,
    is_read: bool,
    left: Instant,
}

pub(crate) struct Watcher {
    source: Option<Box<dyn RecordSource>>,
    /// The parameters that the source's own query takes, with their values at the last read.
    query_params: Params,
    waiting: VecDeque<(Flight, Hold)>,
    flying: Vec<Flight>,
    stirred: Instant,
    last_read: Instant,
    has_posted_by_script: bool,
    /// It did so before the latest input, so a change in the store may be no more than a draft.
    posts_by_itself: bool,
    next_idle_read: Instant,
    failure: Option<SourceError>,
}

impl Watcher {
    /// Fails now, before anyone has shown anything, if the store cannot be read.
    pub fn start(config: Option<&SourceConfig>, notebook: &mut Notebook) -> Result<Self> {
        let exprs = config.iter().flat_map(|config| {
            let of_page = config
                .ui_readback
                .iter()
                .flat_map(|page| page.url_params.values().chain(&page.identity.value));
            let of_apis = [&config.path_params, &config.search_param_exprs, &config.graphql_variables];
            let maps = [&config.sql_query_params, &config.option_params].into_iter().chain(of_apis);
            maps.flat_map(|exprs| exprs.values()).chain(of_page)
        });
        let mut watcher = Self {
            source: config.map(files::open_source).transpose()?,
            query_params: exprs.filter_map(|expr| Some((expr.param.clone()?, String::new()))).collect(),
            waiting: VecDeque::new(),
            flying: Vec::new(),
            stirred: Instant::now(),
            last_read: Instant::now(),
            has_posted_by_script: false,
            posts_by_itself: false,
            next_idle_read: Instant::now(),
            failure: None,
        };
        watcher.read_first(notebook).map(|()| watcher)
    }

    /// Reads a source that a host supplies.
    pub fn watch(&mut self, source: Box<dyn RecordSource>, notebook: &mut Notebook) -> Result<()> {
        self.source = Some(source);
        self.read_first(notebook)
    }

    fn read_first(&mut self, notebook: &mut Notebook) -> Result<()> {
        self.read(notebook);
        self.failure
            .take()
            .map_or(Ok(()), |why| Err(invalid(format!("the record source cannot be read: {why}"))))
    }

    /// The person has given an input.
    pub fn stir(&mut self) {
        self.posts_by_itself = self.has_posted_by_script;
        self.stirred = Instant::now();
    }

    pub fn request(&mut self, id: u64, request: Request, hold: Hold, notebook: &mut Notebook) {
        let is_read = reads(&request);
        self.has_posted_by_script |= !is_read && !request.navigation;
        self.waiting.push_back((
            Flight { id, exchange: notebook.request(request), is_read, left: Instant::now() },
            hold,
        ));
    }

    pub fn answered(&mut self, id: u64, status: Option<u16>, notebook: &mut Notebook) {
        // One that the page cancelled, or that had gone on already, is answered while it waits.
        if let Some((flight, _)) =
            self.waiting.iter().position(|(flight, _)| flight.id == id).and_then(|at| self.waiting.remove(at))
        {
            notebook.released(flight.exchange);
            self.flying.push(flight);
        }
        if let Some(at) = self.flying.iter().position(|flight| flight.id == id) {
            self.read(notebook);
            notebook.answered(self.flying.remove(at).exchange, status);
            self.stirred = Instant::now();
        }
    }

    pub fn tick(&mut self, notebook: &mut Notebook, is_quiet: bool) {
        notebook.place_changes(is_quiet);
        while self.source.is_none() || self.flying.iter().all(|flight| flight.left.elapsed() > LONGEST_TURN) {
            let Some((flight, hold)) = self.waiting.pop_front() else { break };
            if self.last_read.elapsed() > FRESH_READ {
                self.read(notebook);
            }
            notebook.released(flight.exchange);
            self.flying.push(Flight { left: Instant::now(), ..flight });
            drop(hold);
        }
        if is_quiet && self.stirred.elapsed() < AFTERMATH && Instant::now() >= self.next_idle_read
            // A read just then could make the person's own save fail.
            && !self.source.as_ref().is_some_and(|source| source.is_being_written())
        {
            self.read(notebook);
        }
    }

    /// Whether the recording can end: no post is under way, and the store has shown a save.
    pub fn is_at_rest(&mut self, notebook: &mut Notebook) -> bool {
        let under_way = !self.waiting.is_empty() || self.flying.iter().any(|flight| !flight.is_read);
        let quiet = if self.posts_by_itself { QUEUE_GAP } else { IDLE_READS };
        if under_way || self.stirred.elapsed() < quiet {
            return false;
        }
        self.read(notebook);
        self.source.is_none() || notebook.has_seen_a_save() || self.stirred.elapsed() > AFTERMATH
    }

    /// Lets go of any waiting request, and gives a warning if a read failed.
    pub fn finish(self) -> Option<String> {
        self.failure.map(|why| format!("a read of the record source failed: {why}"))
    }

    pub fn read(&mut self, notebook: &mut Notebook) {
        let Some(source) = &mut self.source else { return };
        let mut params = notebook.params();
        params.retain(|name, _| self.query_params.contains_key(name));
        if params.len() < self.query_params.len() {
            return;
        }
        if params != self.query_params {
            notebook.forget_reads();
            self.query_params = params;
        }
        let began = Instant::now();
        let posts: Vec<_> = self.flying.iter().filter(|flight| !flight.is_read).collect();
        let during = match (posts.as_slice(), self.flying.as_slice()) {
            ([only], _) => Some(only.exchange),
            ([], [only]) => Some(only.exchange),
            _ => None,
        };
        match source.read(&[], true, &self.query_params) {
            Ok(reading) => notebook.saw(reading.everything, during),
            // A query by a half-typed value may well find nothing to answer with.
            Err(SourceError::Unreadable(_)) if !self.query_params.is_empty() => {}
            Err(why) => self.failure = Some(why),
        }
        self.last_read = Instant::now();
        // A large store is read less often, so that most of the time goes to listening.
        self.next_idle_read = Instant::now() + IDLE_READS.max(began.elapsed() * 4);
    }
}

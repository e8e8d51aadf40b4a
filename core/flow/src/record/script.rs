//! Recording a script that works a tab of its own browser, one call at a time.

use super::{RecordOptions, Recorded, Recorder};
use crate::error::{Result, invalid, unavailable};
use oaf_engine::ports::RecordSource;
use oaf_model::recording::{Call, Event, EventKind, Recording};
use oaf_model::screen::Screen;
use oaf_model::workflow::Action;
use oaf_web::{Happening, Relay};
use std::time::{Duration, Instant};

/// How long a call waits for the page to stop sending requests.
const QUIET_LIMIT: Duration = Duration::from_secs(3);

/// What the script is about to do.
pub enum ScriptCall {
    Click,
    DoubleClick,
    Type { text: String, param: Option<String> },
    Press(String),
    Scroll,
}

/// The host makes each input itself, between [`ScriptRecorder::begin`] and [`ScriptRecorder::end`], and
/// meanwhile has [`ScriptRecorder::listen`] called on another thread.
pub struct ScriptRecorder(Recorder);

/// The calls so far, and which events each caused.
#[derive(Default)]
pub(super) struct Script {
    calls: Vec<Call>,
    /// What the call under way types, and as which parameter.
    typing: Option<(String, Option<String>)>,
    events: usize,
    entry: Option<Entry>,
    /// Each parameter with the event that enters it.
    params: Vec<(String, usize)>,
    /// Each event that appends, with how many characters its field held before.
    appended: Vec<(usize, usize)>,
}

/// The latest event that entered a value. Its text is what the field holds now.
struct Entry {
    index: usize,
    event: Event,
    screen: Screen,
}

impl ScriptRecorder {
    pub fn start(
        options: &RecordOptions,
        relay: Relay,
        source: Option<Box<dyn RecordSource>>,
    ) -> Result<Self> {
        let mut recorder = Recorder::start_on(options, Some(relay))?;
        recorder.script = Some(Script::default());
        if let Some(source) = source {
            recorder.watcher.watch(source, &mut recorder.notebook)?;
            recorder.store = Some(Default::default());
        }
        Ok(Self(recorder))
    }

    /// Listens for a moment. False once the tab has closed.
    pub fn listen(&mut self) -> bool {
        if self.0.open {
            self.0.listen();
        }
        self.0.open
    }

    pub fn begin(&mut self, call: ScriptCall) -> Result<()> {
        self.settle()?;
        if let ScriptCall::Type { param: Some(name), .. } = &call {
            crate::compile::check_param_name(name)?;
        }
        self.script().begin(call);
        Ok(())
    }

    pub fn end(&mut self) -> Result<()> {
        let settled = self.settle();
        self.script().end().and(settled)
    }

    pub fn finish(self) -> Result<Recorded> {
        self.0.finish()
    }

    fn script(&mut self) -> &mut Script {
        self.0.script.get_or_insert_default()
    }

    fn settle(&mut self) -> Result<()> {
        let hand = self.0.browser.hand();
        let settled = std::thread::scope(|scope| {
            let settling = scope.spawn(move || hand.settle());
            self.0.listen_until(|| settling.is_finished());
            settling.join().map_err(|_| unavailable("the page could not be read"))?.map_err(unavailable)
        });
        let began = Instant::now();
        while self.0.open && self.0.listen() && began.elapsed() < QUIET_LIMIT {}
        settled
    }
}

impl Script {
    fn begin(&mut self, call: ScriptCall) {
        let (action, key, typing) = match call {
            ScriptCall::Click => (Action::Click, None, None),
            ScriptCall::DoubleClick => (Action::DoubleClick, None, None),
            ScriptCall::Type { text, param } => (Action::Type, None, Some((text, param))),
            // A single character may be part of a password.
            ScriptCall::Press(key) => (Action::Key, Some(key).filter(|key| key.chars().count() > 1), None),
            ScriptCall::Scroll => (Action::Scroll, None, None),
        };
        self.typing = typing;
        self.calls.push(Call { action, key, events: self.events..self.events, ..Call::default() });
    }

    /// Counts the events. A further edit of a field becomes an event of its own when a later call makes it.
    pub(super) fn heard(&mut self, happening: Happening) -> Happening {
        let call_began = self.calls.last().map_or(0, |call| call.events.start);
        let happening = match (happening, &mut self.entry) {
            (Happening::Retyped { text }, Some(entry)) if entry.index < call_began => {
                let mut screen = entry.screen.clone();
                let field = screen.nodes.iter_mut().find(|node| node.uid == entry.event.uid);
                if let Some(control) = field.and_then(|node| node.control.as_mut()) {
                    control.value = entry.event.text.clone().unwrap_or_default();
                }
                Happening::Did { event: Event { text: Some(text), ..entry.event.clone() }, screen }
            }
            (Happening::Retyped { text }, Some(entry)) => {
                entry.event.text = Some(text.clone());
                Happening::Retyped { text }
            }
            (happening, _) => happening,
        };
        if let Happening::Did { event, screen } = &happening {
            if matches!(event.kind, EventKind::Type | EventKind::Select) {
                self.entry = Some(Entry { index: self.events, event: event.clone(), screen: screen.clone() });
            }
            self.events += 1;
        }
        happening
    }

    fn end(&mut self) -> Result<()> {
        let Some((call, earlier)) = self.calls.split_last_mut() else { return Ok(()) };
        call.events.end = self.events;
        let Some((typed, param)) = self.typing.take() else { return Ok(()) };
        let Some(entry) = self.entry.as_ref().filter(|entry| call.events.contains(&entry.index)) else {
            let lost = |name| invalid(format!("typing <{name}> changed no field; click the field first"));
            return param.map(lost).map_or(Ok(()), Err);
        };
        let field = entry.screen.nodes.iter().find(|node| node.uid == entry.event.uid);
        let control = field.and_then(|node| node.control.clone()).unwrap_or_default();
        let (before, after) = (control.value, entry.event.text.clone().unwrap_or_default());
        let is_plain_text = entry.event.kind == EventKind::Type && !entry.event.secret && !control.secret;
        // In a field that happens to be empty, selecting or deleting first still means "replace".
        let cleared = |earlier: &Call| {
            earlier.action == Action::DoubleClick
                || earlier.key.as_ref().is_some_and(|key| !key.ends_with("Tab"))
        };
        let replaces = before.is_empty() && earlier.last().is_some_and(cleared);
        let typed = typed.trim_end_matches(['\n', '\t']);
        call.appends = is_plain_text
            && !replaces
            && entry.index == call.events.start
            && after == format!("{before}{typed}");
        if call.appends {
            self.appended.push((entry.index, before.chars().count()));
        }
        let Some(name) = param else { return Ok(()) };
        if is_plain_text && !call.appends && after != typed && after.contains(typed) && !before.is_empty() {
            return Err(invalid(format!(
                "<{name}> was typed into the middle of a field's text; press End first, or replace the whole text"
            )));
        }
        self.params.push((name, entry.index));
        Ok(())
    }

    /// Works on the finished recording, whose secrets are out already.
    pub(super) fn annotate(self, recording: &mut Recording) -> Result<()> {
        let Recording { meta, events, screens, .. } = recording;
        meta.calls = self.calls;
        for (index, held) in self.appended {
            for text in events.get_mut(index).into_iter().flat_map(|event| &mut event.text) {
                *text = text.chars().skip(held).collect();
            }
        }
        for (name, index) in self.params {
            let Some((event, screen)) = events.get_mut(index).zip(screens.get(index)) else { continue };
            let field = screen.nodes.iter().find(|node| node.uid == event.uid);
            let mut options =
                field.iter().flat_map(|node| &node.control).flat_map(|control| &control.options);
            let label = options.find(|option| Some(&option.value) == event.text.as_ref());
            let label = label.filter(|_| event.kind == EventKind::Select);
            let value = label.map(|option| oaf_engine::text::tidy(&option.label)).or(event.text.clone());
            if let Some(value) = value.filter(|_| !event.secret)
                && meta.params.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value)
            {
                return Err(invalid(format!(
                    "<{name}> was typed with two different values; give each its own name"
                )));
            }
            event.param = Some(name);
        }
        let secrets = events.iter().filter(|event| event.secret).filter_map(|event| event.param.clone());
        meta.secret_params = secrets.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        Ok(())
    }
}

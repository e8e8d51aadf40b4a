//! Teaches the triage app's task with real input and runs it, for the sandbox and the tutorial.

use oaf_clinic::Triage;
use oaf_clinic::triage::{self, Move};
use openadapt_flow::{
    ApprovalMode, CompileOptions, Draft, Hooks, Params, Policy, RecordOptions, Recorder, Result, Run,
    RunOptions, RunResult,
};
use std::path::{Path, PathBuf};

/// In a recording's address, this says that the app is the built-in one, whose port will be gone.
const BUILT_IN: &str = "app=openadapt-triage";

/// A demonstration on the triage app.
pub struct TriageLesson {
    options: RecordOptions,
    signs_in: bool,
    note: String,
}

impl TriageLesson {
    /// The usual one, for the app at `url`: it watches the record source, and `note` is the parameter.
    pub fn new(url: &str, out: &Path, headed: bool) -> Self {
        let origin = url.trim_end_matches('/');
        let mut options = RecordOptions::new(format!("{origin}/?{BUILT_IN}#tasks"), out);
        options.params = vec![triage::PARAM.to_owned()];
        (options.verify, options.headless) = (Some(format!("{origin}/{}", triage::RECORDS_PATH)), !headed);
        Self { options, signs_in: false, note: triage::NOTE.to_owned() }
    }

    /// One that begins at the sign-in screen, and enters `note` as the parameter `param`.
    pub fn from_sign_in(url: &str, out: &Path, headed: bool, param: &str, note: &str) -> Self {
        let mut options = Self::new(url.split(['?', '#']).next().unwrap_or(url), out, headed).options;
        options.url = options.url.trim_end_matches("#tasks").to_owned();
        if param != triage::PARAM {
            options.params = vec![format!("{param}={note}")];
        }
        Self { options, signs_in: true, note: note.to_owned() }
    }

    /// Writes the recording.
    pub fn record(&self) -> Result<()> {
        let mut recorder = Recorder::start(&self.options)?;
        let hand = recorder.hand();
        let mut moves = triage::SIGN_IN.iter().filter(|_| self.signs_in).chain(&triage::DEMONSTRATION);
        let shown = std::thread::scope(|scope| {
            let person = scope.spawn(move || {
                moves.try_for_each(|one| match *one {
                    Move::Click(css) => hand.click(css),
                    Move::Type(css, triage::NOTE) => hand.type_text(css, &self.note),
                    Move::Type(css, text) => hand.type_text(css, text),
                })
            });
            recorder.listen_until(|| person.is_finished());
            person.join()
        });
        shown.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        recorder.finish().map(drop)
    }
}

/// If the run names no app and its bundle was taught on the triage app, starts one and points the run at it.
pub fn start_triage_for(options: &mut RunOptions) -> std::io::Result<Option<Triage>> {
    if options.url.is_some() || options.config.is_some() {
        return Ok(None);
    }
    let deployed = openadapt_flow::read_document(options.bundle.join("deploy.yaml")).unwrap_or_default();
    let query = deployed["backend"]["url"].as_str().and_then(|url| url.split_once('?'));
    let Some((_, query)) = query.filter(|(_, query)| query.starts_with(BUILT_IN)) else { return Ok(None) };
    let app = Triage::start(0)?;
    options.url = Some(format!("{}?{query}", app.url()));
    if !options.replay {
        options.source.base_url.get_or_insert(app.url());
    }
    Ok(Some(app))
}

/// An ungated run of the tutorial's bundle under its policy, on the app at `url`, entered by `query`.
pub fn triage_run(url: &str, query: &str, bundle: &Path, run_dir: &Path, params: Params) -> RunOptions {
    let origin = url.trim_end_matches('/');
    let mut options = RunOptions::new(bundle);
    (options.url, options.source.base_url) = (Some(format!("{origin}/{query}")), Some(origin.to_owned()));
    (options.params, options.run_dir) = (params, Some(run_dir.to_owned()));
    (options.approval_mode, options.policy) = (Some(ApprovalMode::NotGated), Some(triage::POLICY.to_owned()));
    // The app's store is thrown away, so the user's own ledger has nothing to remember.
    (options.ledger, options.screenshot) = (Some(run_dir.join("ledger.db")), true);
    options
}

/// The whole path on a triage app of its own: record, compile, certify, and run.
pub struct Tutorial {
    /// Gets `recording`, `bundle`, `run` and perhaps `run-broken`.
    pub out: PathBuf,
    pub name: String,
    pub headed: bool,
    /// Run once more, on an app that says "saved" and stores nothing.
    pub break_it: bool,
}

/// What a [`Tutorial`] has just done.
pub enum Stage<'a> {
    Recorded(&'a Path),
    Compiled(&'a Draft),
    Certified(&'a str),
    /// A run, and how many records the app's store holds after it.
    Ran {
        broken: bool,
        result: &'a RunResult,
        records: usize,
    },
}

impl Tutorial {
    /// True if the healthy run was verified, and the broken one was not.
    pub fn run(&self, app: &Triage, tell: &mut dyn FnMut(Stage<'_>)) -> Result<bool> {
        let recording = self.out.join("recording");
        TriageLesson::new(&app.url(), &recording, self.headed).record()?;
        tell(Stage::Recorded(&recording));
        let draft = Draft::compile(&CompileOptions::new(&recording, self.out.join("bundle"), &self.name))?;
        tell(Stage::Compiled(&draft));
        let bundle = draft.accept()?;
        tell(Stage::Certified(&Policy::load(triage::POLICY)?.certify(&bundle)?.to_string()));

        let mut as_expected = true;
        let runs = [(false, "run", triage::ENTRY_QUERY), (true, "run-broken", triage::FALSE_BANNER_QUERY)];
        for (broken, folder, query) in runs.into_iter().filter(|(broken, ..)| self.break_it || !broken) {
            app.reset();
            let params = Params::from([(triage::PARAM.to_owned(), "Call back on Friday".to_owned())]);
            let mut options = triage_run(&app.url(), query, &bundle, &self.out.join(folder), params);
            options.headed = self.headed;
            let result = Run::prepare(&options)?.execute(Hooks::default())?;
            let records = app.snapshot()["records"].as_array().map_or(0, Vec::len);
            tell(Stage::Ran { broken, result: &result, records });
            let expected = match broken {
                true => openadapt_flow::Outcome::ReconciliationRequired,
                false => openadapt_flow::Outcome::Verified,
            };
            as_expected &= result.outcome() == expected;
        }
        Ok(as_expected)
    }
}

//! `record`.

use crate::run_flags::window::WindowFlags;
use crate::signals::Signals;
use crate::terminal::shell_word;
use crate::{DONE, Outcome};
use openadapt_flow::{RecordOptions, Recorder, WindowRecorder};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const PROBE_EVERY: Duration = Duration::from_millis(300);
const PROBE_LIMIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The web app's address
    #[arg(long, required_unless_present = "backend", required_if_eq("backend", "web"))]
    url: Option<String>,
    /// The folder to write the recording to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The app's own store: sqlite:PATH, files:PATH (a text file or folder), one or more REST URLs, or a verify.yaml
    #[arg(long, value_name = "SOURCE")]
    verify: Option<String>,
    /// A field, by name or id, whose value each run supplies; or NAME=VALUE for a value you only click on
    #[arg(long, value_name = "FIELD")]
    param: Vec<String>,
    /// A field whose value is never stored; runs take it from OPENADAPT_FLOW_SECRET_<FIELD>
    #[arg(long, value_name = "FIELD")]
    secret: Vec<String>,
    /// Stop recording once this command exits 0; it is tried again and again, with no shell
    #[arg(long, value_name = "CMD")]
    until_cmd: Option<String>,
    /// Begin signed in, with the session that `sign-in` saved
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    /// Launch the browser without a window
    #[arg(long)]
    headless: bool,
    /// Use the running browser at this DevTools address, such as http://127.0.0.1:9222
    #[arg(long, value_name = "URL")]
    browser_cdp_endpoint: Option<String>,
    /// Which of its tabs to use, when several show the app
    #[arg(long, value_name = "URL", requires = "browser_cdp_endpoint")]
    browser_page_url: Option<String>,
    /// Write it unencrypted, though $OPENADAPT_RECORDING_KEY or $OPENADAPT_BUNDLE_KEY is set
    #[arg(long)]
    no_encrypt: bool,
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    unneeded: Unneeded,
}

/// The reference's flags for what always happens here, or is found without being told.
#[derive(clap::Args)]
#[allow(dead_code, reason = "accepted so that existing command lines work")]
struct Unneeded {
    #[arg(long, hide = true, value_parser = ["demo", "standard", "regulated"])]
    profile: Option<String>,
    #[arg(long, hide = true)]
    identifier: Vec<String>,
    #[arg(long, hide = true)]
    task: Option<String>,
    #[arg(long, hide = true)]
    capture_network: bool,
}

pub fn main(args: Args) -> Outcome {
    let mut probe = args.until_cmd.as_deref().map(Probe::new).transpose()?;
    let mut options = RecordOptions::new(args.url.unwrap_or_default(), args.out);
    (options.params, options.secrets, options.verify) = (args.param, args.secret, args.verify);
    (options.browser_cdp_endpoint, options.browser_page_url) =
        (args.browser_cdp_endpoint, args.browser_page_url);
    crate::no_outbound::warn_if_attached(options.browser_cdp_endpoint.is_some());
    (options.headless, options.session) = (args.headless, args.session);
    options.encrypt = !args.no_encrypt;
    let signals = Signals::catch()?;
    options.window = args.window.options();
    let begin = |what: &str, how_to_end: &str| {
        say!("Recording {what}");
        say!("Do the task once, up to and including the save. Then {how_to_end}press Ctrl-C here.");
        if options.verify.is_none() {
            warn!(
                "warning: without --verify the program will have no record check, so it can only be rehearsed."
            );
        }
    };
    let done = || signals.raised() || probe.as_mut().is_some_and(Probe::has_passed);
    let recorded = if options.window.backend.as_ref().is_none_or(|backend| backend == "web") {
        let mut recorder = Recorder::start(&options)?;
        begin(recorder.url(), "close the tab, or ");
        recorder.listen_until(done);
        recorder.finish()?
    } else {
        let mut recorder = WindowRecorder::start(&options)?;
        begin(&format!("the window {:?}", recorder.title()), "");
        recorder.listen_until(done);
        recorder.finish()?
    };
    recorded.warnings.iter().for_each(|warning| warn!("warning: {warning}."));
    let path = shell_word(&recorded.path.to_string_lossy());
    say!(
        "Recorded {} inputs in {path}.\nNext: openadapt-flow compile {path} --out bundle --name NAME",
        recorded.inputs
    );
    Ok(DONE)
}

/// The `--until-cmd`, run without ever blocking the recorder.
pub struct Probe {
    words: Vec<String>,
    running: Option<Child>,
    since: Option<Instant>,
    complained: bool,
}

impl Probe {
    pub fn new(command: &str) -> Result<Self, &'static str> {
        // On Windows a backslash is part of a path.
        let command = if cfg!(windows) { command.replace('\\', r"\\") } else { command.to_owned() };
        let words = shlex::split(&command)
            .filter(|words| !words.is_empty())
            .ok_or("--until-cmd is empty, or has an unclosed quote")?;
        Ok(Self { words, running: None, since: None, complained: false })
    }

    pub fn has_passed(&mut self) -> bool {
        let waited = self.since.map_or(Duration::MAX, |since| since.elapsed());
        match self.running.as_mut().map(Child::try_wait) {
            Some(Ok(Some(status))) if status.success() => return true,
            Some(Ok(None)) if waited < PROBE_LIMIT => {}
            Some(_) => self.end(),
            None if waited >= PROBE_EVERY => self.begin(),
            None => {}
        }
        false
    }

    fn begin(&mut self) {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        self.since = Some(Instant::now());
        match command.spawn() {
            Ok(child) => self.running = Some(child),
            Err(why) if !std::mem::replace(&mut self.complained, true) => {
                warn!("warning: --until-cmd cannot be started: {why}.")
            }
            Err(_) => {}
        }
    }

    fn end(&mut self) {
        if let Some(mut child) = self.running.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
        self.since = Some(Instant::now());
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.end();
    }
}

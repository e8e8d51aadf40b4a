//! `sign-in`.

use crate::record::Probe;
use crate::signals::Signals;
use crate::terminal::shell_word;
use crate::{DONE, Outcome};
use openadapt_flow::{SignIn, SignInOptions};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The app's address
    #[arg(long)]
    url: String,
    /// The file to save the session in, encrypted
    #[arg(long, value_name = "FILE")]
    session: PathBuf,
    /// Save once this command exits 0; it is tried again and again, with no shell
    #[arg(long, value_name = "CMD")]
    until_cmd: Option<String>,
    /// Launch the browser without a window
    #[arg(long)]
    headless: bool,
    /// Take the app's session from the running browser at this DevTools address
    #[arg(long, value_name = "URL")]
    browser_cdp_endpoint: Option<String>,
}

pub fn main(args: Args) -> Outcome {
    let mut probe = args.until_cmd.as_deref().map(Probe::new).transpose()?;
    let mut options = SignInOptions::new(args.url, args.session);
    (options.headless, options.browser_cdp_endpoint) = (args.headless, args.browser_cdp_endpoint);
    crate::no_outbound::warn_if_attached(options.browser_cdp_endpoint.is_some());
    let signals = Signals::catch()?;
    let window = SignIn::start(&options)?;
    say!("Sign in at {}. Then close the tab, or press Ctrl-C here.", options.url);
    window.save_when(|| signals.raised() || probe.as_mut().is_some_and(Probe::has_passed))?;
    let path = shell_word(&options.session.to_string_lossy());
    say!("Saved the session. Give --session {path} to `record` and `run`.");
    Ok(DONE)
}

//! The flags of `serve --authoring`.

use crate::run_flags::window::WindowFlags;
use oaf_agent::Mode;
use openadapt_flow::authoring::Options;
use openadapt_flow::{RunOptions, WindowOptions};
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(skip)]
pub struct Authoring {
    /// Serve only the tools by which an agent shows a new task, at --url or in a --backend window
    #[arg(long, conflicts_with_all = ["mode", "bundles", "guard", "tutorial", "allow_run", "config", "policy", "ledger", "approval_mode"])]
    authoring: bool,
    /// The app's store, from which the draft gets its record check: sqlite:PATH, a URL or a verify.yaml
    #[arg(long, value_name = "SOURCE", requires = "authoring")]
    verify: Option<String>,
    /// A parameter that the agent does not type, such as the id in the row that it is to click
    #[arg(long, value_name = "NAME=VALUE", requires = "authoring")]
    param: Vec<String>,
    /// Begin signed in, with a saved session
    #[arg(long, value_name = "FILE", requires = "authoring")]
    session: Option<PathBuf>,
    /// Work in a browser that is already open, such as http://127.0.0.1:9222
    #[arg(long, value_name = "URL", requires = "authoring")]
    browser_cdp_endpoint: Option<String>,
    /// Which of that browser's tabs, if several show the app
    #[arg(long, value_name = "URL", requires = "browser_cdp_endpoint")]
    browser_page_url: Option<String>,
    #[command(flatten)]
    chosen: WindowFlags,
    /// The reference's name for --backend windows --agent-url URL
    #[arg(long, hide = true, requires = "authoring")]
    windows_agent_url: Option<String>,
    /// And for --backend rdp --window APP
    #[arg(long, hide = true, requires = "authoring")]
    remote_window: Option<String>,
    #[arg(long, hide = true, requires = "authoring")]
    remote_window_title: Option<String>,
    #[arg(long, hide = true, requires = "authoring")]
    citrix: bool,
}

impl Authoring {
    fn window(&self) -> WindowOptions {
        let implied = [
            (self.citrix, "citrix"),
            (self.remote_window.is_some(), "rdp"),
            (self.windows_agent_url.is_some(), "windows"),
        ];
        let implied = implied.into_iter().find(|(is_given, _)| *is_given).map(|(_, name)| name.to_owned());
        let mut window = self.chosen.options();
        window.backend = window.backend.take().or(implied).filter(|name| name != "web");
        window.app = window.app.take().or(self.remote_window.clone());
        window.title = window.title.take().or(self.remote_window_title.clone());
        window.agent_url = window.agent_url.take().or(self.windows_agent_url.clone());
        window
    }

    /// `None` without `--authoring`.
    pub fn mode(self, run: &RunOptions) -> Result<Option<Mode>, &'static str> {
        let window = self.window();
        let is_web = window == WindowOptions::default();
        if !self.authoring {
            return if is_web { Ok(None) } else { Err("a window is chosen only with --authoring") };
        }
        let mut options = Options::default();
        options.key_dir.clone_from(&run.approvals.key_dir);
        let record = &mut options.record;
        if is_web {
            record.url =
                run.url.clone().ok_or("--authoring needs --url for a web app, or --backend for a window")?;
        } else if run.url.is_some() || self.session.is_some() || self.browser_cdp_endpoint.is_some() {
            return Err("a desktop app has no address, session or browser; name its window with --window");
        }
        (record.window, record.encrypt) = (window, true);
        (record.verify, record.session, record.params) = (self.verify, self.session, self.param);
        (record.browser_cdp_endpoint, record.browser_page_url) =
            (self.browser_cdp_endpoint, self.browser_page_url);
        Ok(Some(Mode::Authoring(Box::new(options))))
    }
}

//! The flags of `serve --authoring`.

use oaf_agent::Mode;
use openadapt_flow::RunOptions;
use openadapt_flow::authoring::Options;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(skip)]
pub struct Authoring {
    /// Serve only the tools by which an agent shows a new task in the app at --url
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
}

impl Authoring {
    /// `None` without `--authoring`.
    pub fn mode(self, run: &RunOptions) -> Result<Option<Mode>, &'static str> {
        if !self.authoring {
            return Ok(None);
        }
        let mut options = Options::default();
        options.key_dir.clone_from(&run.approvals.key_dir);
        let record = &mut options.record;
        record.url = run.url.clone().ok_or("--authoring needs --url, the address of a web app")?;
        (record.verify, record.session, record.params) = (self.verify, self.session, self.param);
        (record.browser_cdp_endpoint, record.browser_page_url) =
            (self.browser_cdp_endpoint, self.browser_page_url);
        Ok(Some(Mode::Authoring(Box::new(options))))
    }
}

//! guard.yaml: what the operator fixes before the agent runs.

use super::BrowserGuardOptions;
use crate::error::{Result, invalid};
use crate::guard::Task;
use crate::{VerifyConfig, files};
use oaf_engine::guard::browser::{NotASave, Rules};
use oaf_engine::request::address;
use oaf_model::config::{ApprovalMode, SaveSender};
use oaf_model::guard::{Document, Teach};
use oaf_model::parse;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SCHEMA: &str = "openadapt.agent-guard/v1";
const LONGEST_WAIT_S: f64 = 3600.0;

/// With the command's flags applied.
pub(super) struct Config {
    pub app_url: String,
    pub verify_path: PathBuf,
    pub verify: VerifyConfig,
    pub screen_selector: Option<String>,
    pub approval: ApprovalMode,
    pub observe_only: bool,
    pub response_wait: Duration,
    /// After the read-back the guard stays until the browser has been quiet for this long, for a second submit.
    pub linger: Duration,
    pub allow_text: Vec<String>,
    pub save_sender: SaveSender,
    pub teach: Option<Teach>,
    pub warnings: Vec<String>,
    rules: Rules,
}

impl Config {
    pub fn load(options: &BrowserGuardOptions) -> Result<Self> {
        let document = files::read(&options.config, parse::file::<Document>)?;
        Self::checked(document, options)
            .map_err(|why| invalid(format!("{}: {why}", options.config.display())))
    }

    fn checked(document: Document, options: &BrowserGuardOptions) -> Result<Self> {
        if document.schema_version != SCHEMA {
            return Err(invalid(format!("schema_version must be {SCHEMA}")));
        }
        let app = origin("app_url", &document.app_url)?;
        let origins = |key, listed: Option<Vec<String>>| -> Result<Vec<_>> {
            listed.iter().flatten().map(|url| origin(key, url)).collect()
        };
        let mut rules = Rules {
            app_origins: [vec![app.clone()], origins("save_origins", document.save_origins)?].concat(),
            allow_origins: origins("allow_origins", document.allow_origins)?,
            ..Rules::default()
        };
        for listed in document.not_saves.into_iter().flatten() {
            let at = listed.origin.map_or(Ok(app.clone()), |url| origin("the origin in not_saves", &url))?;
            rules.not_saves.push(NotASave::new(&listed.method, at, &listed.path).map_err(invalid)?);
        }
        let response_wait = seconds("response_wait_s", document.response_wait_s.unwrap_or(30.0))?;
        let linger = seconds("linger_s", document.linger_s.unwrap_or(1.0))?;
        let beside = |path: &Path| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => oaf_store::files::parent(&options.config).join(path),
        };
        let verify_path = beside(&document.verify);
        let unused = "write_adapter is not loaded; every save's body is checked against the task without one";
        Ok(Self {
            app_url: document.app_url,
            verify: VerifyConfig::load(&verify_path)?,
            verify_path,
            screen_selector: document.screen_selector.filter(|selector| !selector.trim().is_empty()),
            approval: options.approval.or(document.approval).unwrap_or(ApprovalMode::NotGated),
            observe_only: options.observe_only || document.observe_only == Some(true),
            response_wait,
            linger,
            allow_text: document.allow_text.iter().flatten().map(oaf_engine::value::display).collect(),
            save_sender: document.save_sender.unwrap_or_default(),
            teach: document.teach.filter(|_| !options.no_teach).map(|mut teach| {
                teach.dir = beside(&teach.dir);
                teach
            }),
            warnings: document.write_adapter.iter().map(|_| unused.to_owned()).collect(),
            rules,
        })
    }

    pub fn app_origin(&self) -> &str {
        &self.rules.app_origins[0]
    }

    pub fn rules(&self, task: &Task) -> Rules {
        Rules { record: task.record.clone(), values: task.values.clone(), ..self.rules.clone() }
            .deleting_if(&self.verify.0.effects, &self.allow_text)
    }
}

fn seconds(key: &str, seconds: f64) -> Result<Duration> {
    let is_usable = seconds > 0.0 && seconds <= LONGEST_WAIT_S;
    let time = is_usable.then(|| Duration::from_secs_f64(seconds));
    time.ok_or_else(|| invalid(format!("{key} must be above 0, and at most {LONGEST_WAIT_S}")))
}

fn origin(key: &str, url: &str) -> Result<String> {
    let origin = Some(address(url.trim()).origin).filter(|origin| origin.starts_with("http"));
    origin.ok_or_else(|| {
        invalid(format!("{key} takes an address that starts with http:// or https://, not {url:?}"))
    })
}

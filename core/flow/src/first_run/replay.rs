//! Runs of a task's program.

use super::compiler::stamp;
use super::{Compiler, ReplayResult};
use crate::error::Result;
use crate::{ApprovalMode, Hooks, Outcome, Run, RunOptions, WarmBrowser};
use oaf_model::Params;
use oaf_store::run_folder;
use serde_json::{Value, json};
use std::time::Instant;

impl Compiler {
    /// Runs the admitted program. One `request_id` gives at most one save. No save waits for a yes,
    /// unless the bundle's deploy file sets an approval mode.
    pub fn run(
        &self,
        params: &Params,
        request_id: Option<&str>,
        browser: Option<&mut WarmBrowser>,
    ) -> Result<ReplayResult> {
        self.check_params(params)?;
        if let Err(why) = self.admission() {
            let (status, detail) = ("not_admitted".to_owned(), Some(why.to_string()));
            return Ok(ReplayResult { status, detail, ..ReplayResult::default() });
        }
        let mut options = self.run_options(params, "run")?;
        options.request_id = request_id.map(str::to_owned);
        self.execute(&options, browser)
    }

    pub(super) fn run_options(&self, params: &Params, kind: &str) -> Result<RunOptions> {
        let mut options = RunOptions::new(&self.bundle);
        (options.params, options.headed) = (params.clone(), !self.task.headless);
        options.run_dir = Some(self.dir.join("runs").join(format!("{kind}-{}", stamp()?)));
        options.approval_mode = self.deployment()?.runtime.approval_mode.or(Some(ApprovalMode::NotGated));
        options.window.clone_from(&self.task.window);
        options.approvals.key_dir.clone_from(&self.task.key_dir);
        Ok(options)
    }

    pub(super) fn execute(
        &self,
        options: &RunOptions,
        browser: Option<&mut WarmBrowser>,
    ) -> Result<ReplayResult> {
        let began = Instant::now();
        self.reset_app()?;
        let hooks = browser.into_iter().fold(Hooks::default().canceled(&*self.cancel), Hooks::browser);
        let result = Run::prepare(options)?.execute(hooks)?;
        let status = json!(result.outcome()).as_str().unwrap_or_default().to_owned();
        let (report, verified) =
            (result.report_json().parse::<Value>(), result.outcome() == Outcome::Verified);
        Ok(ReplayResult {
            receipt_outcome: Some(status.clone()),
            status,
            verified,
            model_calls: report.ok().and_then(|report| report["model_calls"].as_u64()),
            seconds: (began.elapsed().as_secs_f64() * 1000.0).round() / 1000.0,
            run_dir: Some(result.run_dir().to_owned()),
            receipt: Some(result.run_dir().join(run_folder::REPORT_JSON)),
            halt_reason: (!verified).then(|| result.summary().to_owned()),
            detail: (!verified).then(|| result.next_step().to_owned()),
            request_id: Some(result.request_id().to_owned()),
            approval_mode: options.approval_mode,
        })
    }
}

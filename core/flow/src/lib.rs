//! Show a data-entry task once; run it with a checked save.
//!
//! This crate is the public Rust API. It wires the engine to a browser, a record source and a
//! ledger. Calls block, and print nothing.
//!
//! ```no_run
//! use openadapt_flow::{ApprovalMode, Hooks, Outcome, Run, RunOptions};
//!
//! let mut options = RunOptions::new("bundle");
//! options.params.insert("member".into(), "K-3307".into());
//! options.request_id = Some("claim-0001".into());
//! options.approval_mode = Some(ApprovalMode::NotGated);
//! let result = Run::prepare(&options)?.execute(Hooks::default())?;
//! assert_eq!(result.outcome(), Outcome::Verified, "{}", result.summary());
//! # Ok::<(), openadapt_flow::Error>(())
//! ```

mod anchored;
pub mod api;
mod approval;
pub mod attended;
pub mod attention;
#[doc(hidden)]
pub mod authoring;
pub mod backend;
mod bind;
pub mod branches;
pub mod browser_guard;
mod certify;
mod clock;
mod compile;
mod compose;
mod deploy;
mod desktop;
pub mod doctor;
pub mod effects;
pub mod encryption;
mod error;
mod files;
pub mod first_run;
mod gate;
pub mod guard;
mod healed;
#[doc(hidden)]
pub mod host;
pub mod intake;
#[doc(hidden)]
pub mod jobs;
pub mod mend;
pub mod no_outbound;
mod record;
pub mod redact;
pub mod repair;
mod result;
mod run;
mod scaffold;
pub mod service;
mod session;
mod sources;
pub mod trust;
pub mod undo;
pub mod variants;
mod verify;
mod visualize;
mod watcher;
pub mod worklist;

pub use anchored::draft_deployment;
pub use approval::ApprovalOptions;
pub use bind::BoundChecks;
pub use certify::{Certification, Policy};
pub use compile::{CompileOptions, Draft, lint};
pub use compose::Compose;
pub use deploy::{SourceOverride, check_deployment, check_deployment_digest};
pub use desktop::WindowOptions;
pub use error::{Error, ErrorKind, Result};
pub use files::{params_from_json, read_document, read_params};
pub use gate::{Admission, Gate};
pub use oaf_engine::binding::Coverage;
pub use oaf_engine::lint::{Gap, Severity};
pub use oaf_engine::policy::Violation;
pub use oaf_engine::ports::{Approver, Objection, Proposal};
pub use oaf_engine::ports::{Query, Reading, RecordSource, SourceError};
pub use oaf_engine::run::Progress;
pub use oaf_engine::verify::receipt::Attestation;
pub use oaf_model::config::{ApprovalMode, Profile};
pub use oaf_model::records::{Record, Reference, Table};
pub use oaf_model::report::Outcome;
pub use oaf_model::{Params, VERSION};
pub use record::{Hand, RecordOptions, Recorded, Recorder, WindowRecorder};
pub use result::{RunResult, side_by_side};
pub use run::{Hooks, Run, RunOptions, WarmBrowser};
pub use scaffold::{ScaffoldOptions, Scaffolded, scaffold_verifier};
pub use session::{SignIn, SignInOptions};
pub use sources::{HostSource, SourceFactory, register_source_factory};
pub use verify::{
    Baseline, Verdict, Verifier, VerifyConfig, check_receipt, check_receipt_file, evidence_problem,
    write_receipt,
};
pub use visualize::Drawing;

/// The Chrome, Edge or Chromium that would be launched.
pub fn find_browser() -> Result<std::path::PathBuf> {
    oaf_web::find_browser().map_err(error::unavailable)
}

//! An agent does a task once, behind a gate, and that run becomes a program. See `docs/compile-agent.md`.
//!
//! ```no_run
//! use openadapt_flow::first_run::{Admitter, ClaudeAgent, Compiler, TaskOptions};
//! use openadapt_flow::{Params, trust::PersonKey};
//!
//! let note = |text: &str| Params::from([("note".to_owned(), text.to_owned())]);
//! let mut task = TaskOptions::new("Add {note} to chart K-2041", "http://localhost:8080/", "sqlite:app.db");
//! task.expect.insert("patient_id".into(), "7".into());
//! task.on_screen.push("K-2041".into());
//! let compiler = Compiler::new(&task)?;
//! compiler.record(&mut ClaudeAgent::default(), &note("First"), None, None)?;
//! compiler.confirm_checks("dana", &[])?;
//! compiler.admit(Admitter::Key(&PersonKey::load("ci.pem".as_ref())?, None), &[note("Canary")])?;
//! assert!(compiler.run(&note("Second"), Some("note-0002"), None)?.verified);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Harness`] is all that an agent touches. A host whose agent is no single call takes one from
//! [`Compiler::begin`] and gives it back to [`Compiler::finish`].

pub(crate) mod admission;
mod admit;
mod agent;
mod checks;
mod claude;
mod compiler;
mod emit;
pub(crate) mod harness;
pub mod jit;
mod policy;
mod record;
mod replay;
mod results;
mod scripted;
mod session;

pub(crate) use admission::refuse_unadmitted;
pub(crate) use claude::ClaudeGrounder;

pub use admission::{register_principal, whose_key};
pub use admit::{Admitter, Review, Stages};
pub use agent::{Agent, ModelCall, Prices, Request, Usage};
pub use claude::ClaudeAgent;
pub use compiler::{Compiler, TaskOptions};
pub use harness::{Acted, Fault, FaultKind, Harness};
pub use oaf_engine::first_run::{Control, Listing, RecordCheck};
pub use policy::sign_policy;
pub use results::{CompileResult, ReplayResult, Status};
pub use scripted::ScriptedAgent;
pub use session::{GateRequest, Hold};

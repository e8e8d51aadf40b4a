//! What each fuzz target does with one input. A refusal is fine; a panic, a hang or a large allocation is a finding.
//!
//! Nothing here opens a socket, and files are written only in a temporary folder.

mod documents;
mod mutate;
mod programs;
mod sealed;
mod tables;

pub use documents::{document, redact, scan};
pub use mutate::mutate_json;
pub use programs::{bundle, recording};
pub use sealed::sealed;
pub use tables::{export, worklist};

use oaf_engine::guard::browser::NotASave;
use oaf_engine::inputs::Inputs;
use oaf_engine::policy::Policy;
use oaf_model::workflow::Workflow;
use oaf_model::{guard, parse, verify};
use oaf_outbound::allow::AllowList;
use std::sync::LazyLock;

/// The program that lists and policies are read for.
static PROGRAM: LazyLock<Workflow> = LazyLock::new(|| {
    let bytes = include_bytes!("../../tests/stored/format-2/bundle/workflow.json");
    let mut program: Workflow = parse::file(bytes).expect("the stored bundle is whole");
    let seen = serde_json::json!({"name": "seen", "type": "date", "example": "31/01/2026"});
    program.param_specs.insert("seen".into(), parse::typed(seen).expect("it is a parameter"));
    program.params.insert("seen".into(), "31/01/2026".into());
    program
});

/// The first byte says which kind of file the rest is.
pub fn config(data: &[u8]) {
    let Some((kind, bytes)) = data.split_first() else { return };
    match kind {
        b'd' => {
            let Ok((deployment, _)) = parse::deployment(bytes) else { return };
            oaf_records::describe(&deployment.effects);
            parse::deployment_yaml(&deployment);
        }
        b'v' => {
            let Ok(config) = verify::verify_config(bytes, &|name| Some(name.len().to_string())) else {
                return;
            };
            drop(oaf_engine::verify::check(&config, &Inputs::of(PROGRAM.params.clone()), Some("me")));
        }
        b'g' => {
            let Ok(config) = parse::file::<guard::Document>(bytes) else { return };
            let origin = oaf_engine::request::address(&config.app_url).origin;
            for listed in config.not_saves.iter().flatten() {
                drop(NotASave::new(&listed.method, origin.clone(), &listed.path));
            }
        }
        b'n' => {
            let Ok(mut list) = AllowList::parse(bytes) else { return };
            for entry in list.entries.clone() {
                drop(entry.host.as_deref().map(|host| oaf_outbound::Policy::default().find(host)));
                drop(list.remove(&entry.network));
                list.add(entry);
            }
        }
        b'p' => drop(parse::file::<Policy>(bytes).map(|policy| policy.violations(&PROGRAM))),
        _ => drop(parse::params(bytes).map(|params| Inputs::for_program(&PROGRAM, params, &|_| None))),
    }
}

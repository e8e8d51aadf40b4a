//! Bundles and recordings. An input is one JSON object of file names and their contents.

use oaf_engine::anchored::compile::{self as anchored, Overrides, Salt};
use oaf_engine::drawing::Drawing;
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::words;
use oaf_engine::policy::Policy;
use oaf_model::workflow::Workflow;
use oaf_store::view::program;
use oaf_store::{bundle, edit, recording};
use serde_json::Value;
use std::fs;
use std::path::Path;

const FRAME: &[u8] = include_bytes!("../frame.png");
const CHILDREN: [&str; 2] = ["children/a", "children/b"];

pub fn bundle(data: &[u8]) {
    let Ok(Value::Object(mut files)) = serde_json::from_slice(data) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let dir = folder.path();
    for (name, content) in &mut files {
        match name.as_str() {
            "workflow.json" => write_sealed(dir, content),
            child if CHILDREN.contains(&child) => write_sealed(&dir.join(child), content),
            "composition.json" | "continues.json" => write(dir, name, content.to_string()),
            _ => {}
        }
    }
    if let Ok(bundle) = bundle::read(dir) {
        bundle.programs().into_iter().for_each(examine);
    }
}

/// With a right digest, or nothing would get past it.
fn write_sealed(dir: &Path, workflow: &mut Value) {
    edit::seal(dir, workflow).expect("there are no templates to fail");
    write(dir, "workflow.json", workflow.to_string());
}

pub fn recording(data: &[u8]) {
    let Ok(Value::Object(files)) = serde_json::from_slice(data) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let dir = folder.path();
    for (name, content) in &files {
        match (name.as_str(), content) {
            ("events.jsonl" | "screens.jsonl" | "requests.jsonl", Value::Array(lines)) => {
                write(dir, name, lines.iter().map(|line| line.to_string() + "\n").collect());
            }
            ("meta.json" | "store.json", _) => write(dir, name, content.to_string()),
            _ => {}
        }
    }
    if recording::is_anchored(dir) {
        let Ok(mut shown) = recording::read_anchored(dir) else { return };
        shown.frame = Box::new(|_, _| FRAME.to_vec());
        let salt = Salt { key: vec![1], is_stored: true };
        if let Ok(compiled) = anchored::compile(&shown, "task", &Overrides::default(), &salt) {
            examine(&compiled.workflow);
        }
    } else if let Ok(shown) = recording::read(dir)
        && let Ok(workflow) = oaf_engine::compile::compile(&shown, "task", true)
    {
        oaf_engine::direct::propose(&workflow, &shown);
        examine(&workflow);
    }
}

fn write(dir: &Path, name: &str, text: String) {
    fs::create_dir_all(dir).and_then(|()| fs::write(dir.join(name), text)).expect("room for the input");
}

/// What `lint`, `certify` and `visualize` do, and `run` before it opens the app.
fn examine(workflow: &Workflow) {
    oaf_engine::lint::lint(workflow);
    Policy::built_in("clinical-write").expect("it is built in").violations(workflow);
    program::mermaid(&Drawing::of(workflow, &[workflow], false));
    for step in &workflow.steps {
        oaf_engine::graph::words(step);
        step.effects.iter().for_each(|effect| drop(words::claim(effect)));
    }
    if let Ok(mut inputs) = Inputs::for_program(workflow, workflow.params.clone(), &|_| Some("-".into())) {
        let taken = oaf_engine::graph::path(workflow, &mut inputs);
        let values = taken.steps.iter().flat_map(|step| &step.effects).flat_map(|effect| effect.values());
        values.for_each(|value| drop(inputs.resolve(value)));
    }
}

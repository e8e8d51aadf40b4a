//! Writes a bundle out for an agent: as an Agent Skill, or as a server to start.
//!
//! The generated text holds no recorded value and no step. A copy of the bundle holds both.

use crate::card::Card;
use crate::catalog::Entry;
use crate::schema::fits;
use oaf_model::workflow::Workflow;
use oaf_store::{bundle, files};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{fs, io};

const SERVER: &str = include_str!("emit/server.py");

/// How a skill tells an agent to run the workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skill {
    /// With the command, on a copy of the bundle in the skill's folder.
    Command,
    /// Through `run_workflow` on a server that the operator has set up.
    Mcp { include_bundle: bool },
}

/// Writes `OUT/NAME/SKILL.md`, and returns its folder.
pub fn emit_skill(bundle: &Path, out: &Path, skill: Skill) -> io::Result<PathBuf> {
    let entry = Entry::load(bundle);
    let (workflow, card) = (entry.workflow.map_err(invalid)?, entry.card.described(bundle).map_err(invalid)?);
    let name = slug(if skill == Skill::Command { &workflow.name } else { &card.name });
    let dir = out.join(&name);
    let usage = if skill == Skill::Command { by_command(&workflow, &card) } else { by_mcp(&card) };
    if matches!(skill, Skill::Command | Skill::Mcp { include_bundle: true }) {
        copy_bundle(bundle, &workflow, &dir.join("bundle"))?;
    }
    let description = format!("Make one checked entry with the taught workflow {name}. {}", card.purpose);
    let text = format!(
        "---\nname: {}\ndescription: {}\n---\n\n# {name}\n\n{}\n\nDone means: {}\n\n## Inputs\n\n{}\n{usage}",
        // Bare, a name such as `no` or `2024` would not be read as text.
        if fits("^[a-z].*-|^[a-z].{5}", &name) { name.clone() } else { quoted(&name) },
        quoted(&description),
        escaped(&card.purpose),
        escaped(&card.done_means),
        inputs(&card),
    );
    write(&dir.join("SKILL.md"), &text).map(|()| dir)
}

/// Writes a Python file that serves the workflow, with a copy of the bundle beside it.
pub fn emit_mcp(bundle: &Path, out: &Path) -> io::Result<PathBuf> {
    let workflow = Entry::load(bundle).workflow.map_err(invalid)?;
    let stem = out.file_stem().filter(|_| !out.is_dir());
    let stem = stem.ok_or_else(|| in_the_way(out, "is a folder; name a file in it, such as server.py"))?;
    if out.exists() && !fs::read_to_string(out).is_ok_and(|old| old.contains("by openadapt-flow")) {
        return Err(in_the_way(out, "is not a server that this command wrote"));
    }
    let copy =
        if stem == "server" { "bundle".to_owned() } else { format!("{}_bundle", stem.to_string_lossy()) };
    copy_bundle(bundle, &workflow, &files::parent(out).join(copy))?;
    write(out, SERVER).map(|()| out.to_owned())
}

fn by_command(workflow: &Workflow, card: &Card) -> String {
    let variable = |name: &String| format!("`{}`", oaf_engine::inputs::secret_variable(name));
    let secrets: Vec<_> = workflow.secret_params.iter().map(variable).collect();
    let secrets = match secrets.as_slice() {
        [] => String::new(),
        _ => format!(
            "\nThe operator must set {}. Never put a secret in a command or a file.\n",
            secrets.join(", ")
        ),
    };
    let params = if card.inputs.is_empty() { "" } else { " --params-file inputs.json" };
    include_str!("emit/by_command.md").replace("{params}", params) + &secrets
}

fn by_mcp(card: &Card) -> String {
    include_str!("emit/by_mcp.md").replace("{name}", &card.name)
}

fn inputs(card: &Card) -> String {
    if card.inputs.is_empty() {
        return "None.\n".to_owned();
    }
    // Indented JSON, so that no name, description or pattern can end the block or be read as Markdown.
    let lines: Vec<_> =
        format!("{:#}", card.schema(true)).lines().map(|line| format!("    {line}\n")).collect();
    format!("Give every input, and take none from an earlier entry. Their JSON Schema:\n\n{}", lines.concat())
}

fn slug(name: &str) -> String {
    let lower = name.to_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = format!("{:.64}", words.join("-"));
    if slug.is_empty() { "workflow".to_owned() } else { slug.trim_end_matches('-').to_owned() }
}

/// A JSON string is a YAML string too. Some readers end the front matter at any `---`.
fn quoted(text: &str) -> String {
    let printable = text.replace(char::is_control, " ");
    Value::from(printable).to_string().replace("---", r"-\u002d-")
}

fn escaped(text: &str) -> String {
    let is_markup = |c: char| "\\`*_[]<>#|&~+-=!".contains(c);
    text.chars().flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c])).collect()
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    let written = files::create_dir(files::parent(path)).and_then(|()| files::replace(path, text.as_bytes()));
    written.map_err(|why| io::Error::other(format!("cannot write {}: {why}", path.display())))
}

fn invalid(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why)
}

fn in_the_way(path: &Path, why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, format!("{} is there already, and {why}", path.display()))
}

/// Replaces an earlier copy of the same workflow, which is kept beside it if it differs at all.
fn copy_bundle(from: &Path, workflow: &Workflow, to: &Path) -> io::Result<()> {
    let cannot =
        |why: io::Error| io::Error::other(format!("cannot copy the bundle to {}: {why}", to.display()));
    let source = from.canonicalize().map_err(cannot)?;
    if to.canonicalize().is_ok_and(|to| to == source) {
        return Ok(());
    }
    let absolute = std::path::absolute(to).map_err(cannot)?;
    if absolute.ancestors().any(|dir| dir.canonicalize().is_ok_and(|dir| dir == source)) {
        return Err(invalid(format!("{} is inside the bundle; choose a place outside it", to.display())));
    }
    if to.exists() && !bundle::read(to).is_ok_and(|old| old.workflow.name == workflow.name) {
        return Err(in_the_way(to, "is not a copy of this workflow"));
    }
    let wanted = bundle::contents(&source).map_err(cannot)?;
    let encrypted = oaf_store::vault::is_sealed(&source);
    if to.exists()
        && oaf_store::vault::is_sealed(to) == encrypted
        && bundle::contents(to).is_ok_and(|old| old == wanted)
    {
        return Ok(());
    }
    put(&wanted, to, encrypted).map_err(cannot)
}

fn put(contents: &[(PathBuf, Vec<u8>)], to: &Path, encrypted: bool) -> io::Result<()> {
    files::create_dir(files::parent(to))?;
    let staged = oaf_store::scratch_in(files::parent(to))?;
    bundle::write_files(&staged.path().join("copy"), contents, encrypted).map_err(io::Error::other)?;
    let mut aside = (1..).map(|number| PathBuf::from(format!("{}.previous-{number}", to.display())));
    if let Some(aside) = aside.find(|path| !path.exists()).filter(|_| to.exists()) {
        fs::rename(to, aside)?;
    }
    fs::rename(staged.path().join("copy"), to)
}

//! An admitted task as a skill, a one-tool MCP server and a command.

use super::Compiler;
use super::compiler::write;
use crate::error::Result;
use serde_json::{Value, json};

const SERVER: &str = r#""""An MCP server with one tool, for the task in TASK_DIR. Written by openadapt-flow, which it needs."""

import sys

from openadapt_flow.__main__ import main

TASK_DIR = {dir}

if __name__ == "__main__":
    sys.exit(main(["compile-agent", "serve", TASK_DIR]))
"#;

const ADVICE: &str = "Give every parameter, each quoted for the shell. Choose a request id for this one entry, and use the same \
one for every repeat: one id saves at most once.

| `status` | Meaning | What to do |
|---|---|---|
| `VERIFIED` (exit 0) | Saved, and read back | Nothing |
| `RECONCILIATION_REQUIRED` or `COMPLETED_UNVERIFIED` | It may have saved | Never enter it again by another id or another way. Tell a person |
| Any other | Stopped | Follow the printed advice. Do not do the task by hand instead |
";

impl Compiler {
    /// Writes the skill and the server. Returns their paths as `skill` and `mcp_server`, and the command as `cli`.
    pub fn emit(&self) -> Result<Value> {
        let admission = self.admission()?;
        let (out, name, command) =
            (self.dir.join("compiled"), self.tool_name().replace('_', "-"), self.cli_line());
        let (skill, server) = (out.join("skill").join(&name), out.join("mcp/server.py"));
        // A JSON string is a YAML string too. Some readers end the front matter at any `---`.
        let prompt = oaf_engine::text::tidy(self.prompt());
        let description = json!(format!("Make one checked entry, with no model: {prompt:.900}"))
            .to_string()
            .replace("---", r"-\u002d-");
        let command_block = format!("{command} --request-id REQUEST_ID --json").replace('\n', "\n    ");
        let text = format!(
            "---\nname: \"{name}\"\ndescription: {description}\n---\n\n# {name}\n\nThe task:\n\n    {prompt}\n\nTo do it:\n\n    {command_block}\n\n{ADVICE}"
        );
        write(&skill.join("SKILL.md"), text)?;
        write(&server, SERVER.replace("{dir}", &json!(self.folder()).to_string()))?;
        write(&out.join("admission.json"), format!("{admission:#}\n"))?;
        Ok(json!({"skill": skill, "mcp_server": server, "cli": command}))
    }

    /// The command that runs the task, with `<name>` for each value.
    pub fn cli_line(&self) -> String {
        self.command("run", "--param")
    }

    /// The task's id in lowercase letters, digits and underscores.
    pub fn tool_name(&self) -> String {
        let lower = self.task_id.to_lowercase();
        let words: Vec<_> =
            lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let lead = if words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) {
            ""
        } else {
            "task_"
        };
        format!("{:.64}", format!("{lead}{}", words.join("_"))).trim_end_matches('_').to_owned()
    }

    pub(super) fn admit_command(&self) -> String {
        self.command("admit", "--canary-param") + " --admit-as NAME"
    }

    fn command(&self, verb: &str, flag: &str) -> String {
        let folder = self.folder();
        let flags: String = self.params.iter().map(|name| format!(" {flag} {name}=<{name}>")).collect();
        format!(
            "openadapt-flow compile-agent {verb} {}{flags}",
            shlex::try_quote(&folder).unwrap_or_default()
        )
    }

    /// What [`Compiler::load`] takes.
    fn folder(&self) -> String {
        if self.bundle.starts_with(&self.dir) { &self.dir } else { &self.bundle }.display().to_string()
    }
}

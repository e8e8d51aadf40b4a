//! The first page of `--help`: where to start, and the verbs by topic, which clap would list flat.

use clap::Command;
use std::fmt::Write;

const START: &str = "\
Start with `openadapt-flow demo`. On your own app:
  openadapt-flow record --url URL --verify sqlite:app.db --param member --param amount --out rec
  openadapt-flow compile rec --out bundle --name add-claim
  openadapt-flow run bundle --param member=K-3307 --param amount=19.95 --request-id claim-0001";

const END: &str =
    "`openadapt-flow COMMAND --help` lists a command's options. The manual begins in README.md.";

const TOPICS: [(&str, &str); 10] = [
    ("Get started", "demo doctor tutorial demo-record"),
    ("Record, compile and run", "record compile run replay explain sign-in relay"),
    ("Lists, documents and unattended runs", "for-each intake service api"),
    ("Approve saves", "approver console item-approval approver-grant"),
    ("After a stop", "attend resume approve reconcile undo"),
    ("Check a program or a write", "lint certify visualize scaffold-verifier bind-record-checks verify-run"),
    ("Branches and chains", "induce disambiguate teach teach-branch mine compose process variants route"),
    ("When the app changes", "repair probe fleet"),
    ("Agents", "serve guard compile-agent jit emit-skill emit-mcp"),
    (
        "Privacy and signatures",
        "seal unseal no-outbound redact-report sanitize review-sanitized approve-sanitized \
         materialize-approved local-seal",
    ),
];

/// A verb that no topic names is listed last, so none can go missing.
pub fn by_topic(command: Command) -> Command {
    let mut left: Vec<&Command> = command.get_subcommands().filter(|verb| !verb.is_hide_set()).collect();
    let width = left.iter().map(|verb| verb.get_name().len()).max().unwrap_or(0);
    let mut page = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{START}\n");
    let mut list = |topic: &str, verbs: &[&Command]| {
        let _ = writeln!(page, "\n{topic}:");
        for verb in verbs {
            let about = verb.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(page, "  {:width$}  {about}", verb.get_name());
        }
    };
    for (topic, names) in TOPICS {
        let take = |name| left.iter().position(|verb| verb.get_name() == name).map(|at| left.remove(at));
        list(topic, &names.split(' ').filter_map(take).collect::<Vec<_>>());
    }
    if !left.is_empty() {
        list("Other", &left);
    }
    command.help_template(format!("{page}\nOptions:\n{{options}}\n\n{END}\n"))
}

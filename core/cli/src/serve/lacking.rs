//! The reference's flags for what this server does not do.

use clap::{Arg, ArgAction, ArgMatches, Command};

/// By the reason to give.
const LACKING: [(&str, &str); 4] = [
    (
        "--authoring takes its app by --url or --backend, and shows no screenshots",
        "authoring-from-config authoring-screens",
    ),
    (
        "this server has no teaching tools; teach a task with `record` and `compile`",
        "teach teach-browser teach-dir teach-key teach-policy teach-hold teach-screens teach-tasks teach-allow-origin \
         teach-write-adapter tools-dir files-dir",
    ),
    ("this server admits no programs; use `compile` and `certify`", "admissions"),
    ("this server runs workflows in its own process", "flow-cli"),
];

/// The refusal of the first such flag that was given.
pub struct Lacking(pub Option<String>);

impl Lacking {
    fn flags() -> impl Iterator<Item = (&'static str, &'static str)> {
        LACKING.into_iter().flat_map(|(why, flags)| flags.split(' ').map(move |flag| (flag, why)))
    }
}

impl clap::Args for Lacking {
    fn augment_args(command: Command) -> Command {
        let hidden =
            |(flag, _)| Arg::new(flag).long(flag).hide(true).num_args(0..=1).action(ArgAction::Append);
        command.args(Self::flags().map(hidden))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Lacking {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = Self::flags().find(|(flag, _)| matches.contains_id(flag));
        Ok(Self(given.map(|(flag, why)| format!("--{flag} is not supported: {why}"))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

//! `variants` and `route`.

use crate::compose::{pair, pass_over_admissions};
use crate::run_flags::window::WindowFlags;
use crate::{DONE, Outcome, REFUSED, run, terminal};
use openadapt_flow::RunOptions;
use openadapt_flow::variants::{self, Theme, When};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Keep several programs for one task, and say when each is used
    #[command(subcommand)]
    Variants(Variants),
    /// Say which variant an entry would get, and enter nothing
    Route(Box<RouteArgs>),
}

#[derive(clap::Subcommand)]
pub enum Variants {
    /// Write a set from a file of {name, variants: [{name, bundle, when}]}
    Author {
        /// JSON or YAML; its paths lead from its own folder
        #[arg(long, value_name = "FILE")]
        spec: PathBuf,
        /// A new folder for the set
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// In place of the file's
        #[arg(long)]
        name: Option<String>,
    },
    /// Add a variant, to a set or to a new folder
    Add(Box<AddArgs>),
    /// Check a set and print it as JSON
    Show { set: PathBuf },
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The set's folder
    set: PathBuf,
    /// The variant's name, and its bundle
    #[arg(long, value_name = "NAME=BUNDLE", value_parser = pair)]
    variant: (String, String),
    /// The parameter has this value; repeat it for other values
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    when_input: Vec<(String, String)>,
    /// The app's first screen is light, or dark
    #[arg(long, value_parser = ["light", "dark"])]
    when_theme: Option<String>,
    /// That screen shows these words
    #[arg(long, value_name = "TEXT")]
    when_text: Vec<String>,
    /// It does not show these
    #[arg(long, value_name = "TEXT")]
    when_no_text: Vec<String>,
    /// A note of the variant that this one was made from
    #[arg(long, value_name = "NAME")]
    derived_from: Option<String>,
    #[arg(long, hide = true)]
    admission: Vec<String>,
}

#[derive(clap::Args)]
pub struct RouteArgs {
    /// The set's folder
    set: PathBuf,
    /// A parameter's value
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A JSON or YAML file of parameters
    #[arg(long, value_name = "FILE")]
    params_file: Option<PathBuf>,
    /// A picture of the first screen, in place of the app
    #[arg(long, value_name = "PNG", conflicts_with = "url")]
    first_screen: Option<PathBuf>,
    /// The app's address, in place of the deploy file's
    #[arg(long)]
    url: Option<String>,
    /// A deploy file to use in place of each variant's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Begin with the session saved in this file
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    #[command(flatten)]
    window: WindowFlags,
}

pub fn main(verb: Verb) -> Outcome {
    match verb {
        Verb::Variants(Variants::Author { spec, out, name }) => {
            written(&out, &variants::author(spec, &out, name.as_deref())?)
        }
        Verb::Variants(Variants::Add(args)) => add(*args),
        Verb::Variants(Variants::Show { set }) => {
            say!("{}", variants::show(set)?);
            Ok(DONE)
        }
        Verb::Route(args) => route(*args),
    }
}

fn add(args: AddArgs) -> Outcome {
    pass_over_admissions(&args.admission);
    let mut when = When::default();
    args.when_input.into_iter().for_each(|(name, value)| when.inputs.entry(name).or_default().push(value));
    when.theme = args.when_theme.map(|theme| if theme == "dark" { Theme::Dark } else { Theme::Light });
    (when.text_present, when.text_absent) = (args.when_text, args.when_no_text);
    let (name, bundle) = args.variant;
    written(&args.set, &variants::add(&args.set, &name, bundle, when, args.derived_from.as_deref())?)
}

fn written(set: &Path, names: &[String]) -> Outcome {
    let set = terminal::shell_word(&set.to_string_lossy());
    say!("The set has: {}.", names.join(", "));
    say!("Next: openadapt-flow route {set} --param NAME=VALUE, then run {set} like any bundle");
    Ok(DONE)
}

fn route(args: RouteArgs) -> Outcome {
    let mut options = RunOptions::new(args.set);
    options.params = run::params(args.params_file.as_deref(), &args.param)?;
    (options.url, options.config, options.session) = (args.url, args.config, args.session);
    options.window = args.window.options();
    let route = variants::route(&options, args.first_screen.as_deref())?;
    say!("{}", serde_json::to_string_pretty(&route)?);
    Ok(if route.variant.is_some() { DONE } else { REFUSED })
}

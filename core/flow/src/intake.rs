//! Fills a program's parameters from a PDF, a fax or a mail, with no model. See `docs/intake.md`.
//!
//! ```no_run
//! use openadapt_flow::intake::{Document, Intake, IntakeOptions};
//!
//! let intake = Intake::for_bundle("bundle", &IntakeOptions::default())?;
//! let found = intake.extract(&Document::read("referral.pdf")?);
//! if found.held().is_empty() {
//!     found.write("params.json")?;
//! }
//! # Ok::<(), openadapt_flow::Error>(())
//! ```

mod extraction;
mod sources;

pub use extraction::Extraction;
pub use oaf_intake::Field;
pub use sources::Sources;

use crate::error::{Result, invalid, unavailable};
use oaf_engine::worklist::{Kind, Purpose};
use oaf_intake::{DateOrder, Spec};
use oaf_model::Params;
use oaf_model::widget::Widget;
use oaf_model::workflow::{ParamSpec, Workflow};
use serde_json::{Value, json};
use std::path::Path;

const INSTRUCTIONS: &str = "Say where each field stands in the document: the number of its line, and the label that \
    names it, spelt as it is there. Values are hidden, so do not guess them. If a field is not there, its line is \
    null. Reply with JSON: {\"fields\": {\"NAME\": {\"line\": 3, \"label\": \"Date of birth\", \"confidence\": 0.95}}}";

/// The text of a PDF, a picture, a mail or a text file.
#[derive(Clone, Debug)]
pub struct Document(oaf_intake::Document);

impl Document {
    /// The error's kind is `Unavailable` if the document is a scan and this computer has no OCR models.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let about = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.as_ref().display());
        let bytes = oaf_store::files::read(path.as_ref(), oaf_intake::MOST_BYTES)
            .map_err(|why| invalid(about(&why)))?;
        oaf_intake::Document::read(bytes).map(Self).map_err(|why| match why {
            oaf_intake::Error::NoOcr(_) => unavailable(about(&why)),
            _ => invalid(about(&why)),
        })
    }

    /// Text that you have read by other means.
    pub fn of_text(text: &str) -> Self {
        Self(oaf_intake::Document::of_text("text", text))
    }

    /// `pdf`, `image`, `email` or `text`.
    pub fn kind(&self) -> &str {
        self.0.kind()
    }

    /// Of its bytes, as provenance cites it: `sha256:` and 64 hex digits.
    pub fn sha256(&self) -> &str {
        self.0.sha256()
    }

    /// Without the empty ones. Provenance counts them from 1.
    pub fn lines(&self) -> Vec<String> {
        self.0.lines()
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IntakeOptions {
    /// Pairs of a parameter and another label that documents use for it.
    pub aliases: Vec<(String, String)>,
    /// Pairs of a parameter and `MM/DD/YYYY` or `DD/MM/YYYY`. An empty name stands for all the others.
    pub date_formats: Vec<(String, String)>,
    /// A value with less confidence is held: 0.9 unless given. One that is in doubt is held in any case.
    pub threshold: f64,
    /// Parameters that get their values elsewhere.
    pub leave_out: Vec<String>,
}

impl Default for IntakeOptions {
    fn default() -> Self {
        Self { aliases: Vec::new(), date_formats: Vec::new(), threshold: 0.9, leave_out: Vec::new() }
    }
}

/// What one program wants from documents. Its secrets are never among that.
#[derive(Clone, Debug)]
pub struct Intake {
    specs: Vec<Spec>,
    threshold: f64,
}

impl Intake {
    pub fn for_bundle(dir: impl AsRef<Path>, options: &IntakeOptions) -> Result<Self> {
        let bundle = oaf_store::bundle::read(dir.as_ref()).map_err(invalid)?;
        let parts = bundle.composed.as_ref().map_or(&[][..], |it| &it.programs);
        let intake = Self::new(&bundle.workflow, parts, options)?;
        if intake.specs.is_empty() && options.leave_out.is_empty() {
            return Err(invalid(format!("{} has no parameters to fill", dir.as_ref().display())));
        }
        Ok(intake)
    }

    /// From an object like a workflow's `param_specs`.
    pub fn for_specs(specs: Value, options: &IntakeOptions) -> Result<Self> {
        let param_specs = oaf_model::parse::typed(specs).map_err(invalid)?;
        Self::new(&Workflow { param_specs, ..Workflow::default() }, &[], options)
    }

    fn new(program: &Workflow, parts: &[Workflow], options: &IntakeOptions) -> Result<Self> {
        if !(0.0..=1.0).contains(&options.threshold) {
            return Err(invalid("the threshold must be from 0 to 1"));
        }
        let mut whole = program.clone();
        for (name, example) in &program.params {
            let (kind, example) = (Default::default(), Some(example.clone()));
            let spec = ParamSpec { name: name.clone(), kind, example, required: true, choices: Vec::new() };
            whole.param_specs.entry(name.clone()).or_insert(spec);
        }
        for (name, spec) in &program.param_specs {
            whole.params.entry(name.clone()).or_insert_with(|| spec.example.clone().unwrap_or_default());
        }
        whole.param_specs.retain(|name, _| !program.secret_params.contains(name));
        let dated = options.date_formats.iter().map(|(name, _)| name).filter(|name| !name.is_empty());
        let mut named = options.aliases.iter().map(|(name, _)| name).chain(dated);
        if let Some(name) = named.find(|name| !whole.param_specs.contains_key(*name)) {
            let known = Vec::from_iter(whole.param_specs.keys().map(String::as_str)).join(", ");
            return Err(invalid(format!("{name:?} is not among the parameters to fill, which are: {known}")));
        }
        if let Some((_, format)) =
            options.date_formats.iter().find(|(_, format)| DateOrder::named(format).is_none())
        {
            return Err(invalid(format!("a date format is MM/DD/YYYY or DD/MM/YYYY, not {format:?}")));
        }
        let purpose =
            Purpose { whole: &whole, parts, constants: &Params::new(), has_defaults: false, batch: None };
        let spec = |(name, declared): (&String, &ParamSpec)| {
            let mut steps = parts.iter().chain([program]).flat_map(|part| &part.steps);
            let step = steps.find(|step| step.param.as_ref() == Some(name));
            let format = |of: &str| options.date_formats.iter().rfind(|(given, _)| given == of);
            let aliases = options.aliases.iter().filter(|(of, _)| of == name);
            Spec {
                declared: declared.kind,
                kind: Kind::of(&purpose, name),
                example: whole.params.get(name).cloned().unwrap_or_default(),
                choices: declared.choices.clone(),
                required: declared.required,
                aliases: aliases.map(|(_, label)| label.clone()).collect(),
                app_label: step
                    .map(|step| step.field_label.clone().unwrap_or_else(|| step.target.name.clone())),
                date_order: format(name).or(format("")).and_then(|(_, format)| DateOrder::named(format)),
                is_a_file: step.is_some_and(|step| step.widget == Some(Widget::File)),
                ..Spec::new(name)
            }
        };
        let wanted = whole.param_specs.iter().filter(|(name, _)| !options.leave_out.contains(name));
        Ok(Self { specs: wanted.map(spec).collect(), threshold: options.threshold })
    }

    pub fn extract(&self, document: &Document) -> Extraction {
        Extraction::new(self, document, "local", oaf_intake::extract(&document.0, &self.specs))
    }

    /// The fields and the document's numbered lines, with every value hidden, for an agent to point at.
    pub fn agent_request(&self, document: &Document) -> Value {
        let (lines, labels) = oaf_intake::agent::outline(&document.0, &self.specs);
        let own = self
            .specs
            .iter()
            .flat_map(|spec| spec.aliases.iter().cloned().chain([spec.name.replace('_', " ")]));
        let redactor = oaf_redact::Redactor::new().with_labels(labels.into_iter().chain(own));
        let numbered = (1..).zip(lines).map(|(number, line)| format!("{number}: {}", redactor.text(&line)));
        let field = |spec: &Spec| json!({"name": spec.name, "type": spec.declared, "required": spec.required, "choices": spec.choices});
        json!({
            "instructions": INSTRUCTIONS,
            "fields": Vec::from_iter(self.specs.iter().map(field)),
            "document": Vec::from_iter(numbered),
        })
    }

    /// Reads the values, here, from the lines that an agent has named.
    pub fn apply_agent_response(&self, document: &Document, response: &Value) -> Result<Extraction> {
        if !response["fields"].is_object() {
            return Err(invalid("an agent's response needs an object named \"fields\""));
        }
        let fields = oaf_intake::agent::apply(&document.0, &self.specs, &response["fields"]);
        Ok(Extraction::new(self, document, "agent", fields))
    }
}

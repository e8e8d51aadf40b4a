//! Compiles a recording in the reference's layout into a bundle in its format, one step for each event.

use super::identity::{key_hash, short_hash, with_markers};
use super::lower::without_nulls;
use super::picture::{self, Likeness, Picture, Region};
use super::{lower, mine, steps_mut};
use crate::text::quoted;
use oaf_model::check::Risk;
use oaf_model::records::Record;
use oaf_model::workflow::{SCHEMA_VERSION, Workflow};
use oaf_model::{Params, parse};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The smallest crop that is found just once is kept. Wide comes before tall, since a label stands beside its field.
const CROPS: [[i64; 2]; 6] = [[96, 28], [160, 28], [320, 28], [640, 28], [320, 96], [640, 160]];
const ROW_HEIGHT: i64 = 24;
/// A label with one of these may write. Without a record source they are all there is to go by.
const WRITE_WORDS: &str = "accept add apply approve archive cancel checkout confirm continue create delete discard \
    discharge enroll finalize insert next order overwrite pay publish purchase register remove save send sign \
    submit transfer update upload";

/// Gives the PNG of the screen at an event, by the event's number and `before` or `after`.
pub type Frames<'a> = Box<dyn Fn(u64, &str) -> Vec<u8> + 'a>;

/// A recording in the reference's layout.
pub struct Demonstration<'a> {
    pub meta: Value,
    pub events: Vec<Value>,
    pub frame: Frames<'a>,
}

/// What the caller decides, by step id.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub risk: BTreeMap<String, Risk>,
    /// The name of the parameter that a typed constant becomes, and whether it is a secret.
    pub params: BTreeMap<String, (String, bool)>,
    pub no_checks: bool,
}

/// The key of the hashed identities, and whether the bundle may hold it.
pub struct Salt {
    pub key: Vec<u8>,
    pub is_stored: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// `workflow.json`, with no manifest yet.
    pub raw: Value,
    pub templates: BTreeMap<String, Vec<u8>>,
    /// As it will be read.
    pub workflow: Workflow,
}

impl Demonstration<'_> {
    /// All that its addresses and rows said.
    pub fn shown(&self) -> String {
        let keys = ["url_before", "url_after", "structured_identity", "record_key"];
        let texts = self.events.iter().flat_map(|event| keys.map(|key| &event[key]));
        texts.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }
}

pub fn compile(
    demo: &Demonstration,
    name: &str,
    overrides: &Overrides,
    salt: &Salt,
) -> Result<Compiled, String> {
    let id_of = |at: usize| format!("step_{at:03}");
    let mut events: Vec<_> = demo.events.iter().map(without_nulls).collect();
    if events.is_empty() || !events.iter().all(|event| event["kind"].is_string()) {
        return Err("the recording has no events, or one with no `kind`".to_owned());
    }
    super::check_step_count(events.len())?;
    let position = |id: &String| {
        (0..demo.events.len())
            .find(|at| id_of(*at) == *id)
            .ok_or_else(|| format!("there is no step {}", quoted(id)))
    };
    overrides.risk.keys().try_for_each(|id| position(id).map(drop))?;
    for (id, (param, secret)) in &overrides.params {
        let event = &mut events[position(id)?];
        if event["kind"] != "type" {
            return Err(format!("{id} types nothing, so it cannot take a parameter"));
        }
        (event["param"], event["secret"]) = (json!(param), json!(*secret || event["secret"] == true));
    }
    let mut params: Params = parse::typed(demo.meta["params"].clone()).unwrap_or_default();
    let mut secrets: Vec<String> = parse::typed(demo.meta["secret_params"].clone()).unwrap_or_default();
    for event in &mut events {
        let Some(param) = event["param"].as_str().map(str::to_owned) else { continue };
        if event["secret"] == true || secrets.contains(&param) {
            (event["text"], event["secret"]) = (Value::Null, json!(true));
            params.remove(&param);
            secrets.push(param);
        } else if let Some(text) = event["text"].as_str() {
            params.entry(param).or_insert_with(|| text.to_owned());
        }
    }
    secrets.sort();
    secrets.dedup();

    let writes: Vec<_> = (0..events.len()).filter(|at| has_written(&events[*at])).collect();
    let mut compiler = Compiler { demo, events: &events, params: &params, salt, templates: BTreeMap::new() };
    let mut steps = Vec::new();
    for (at, event) in events.iter().enumerate() {
        let may_write = if writes.is_empty() { has_a_write_word(event) } else { writes.contains(&at) };
        let risk = overrides.risk.get(&id_of(at)).copied().unwrap_or(if may_write {
            Risk::Irreversible
        } else {
            Risk::Reversible
        });
        steps.push(compiler.step(at, &id_of(at), risk)?);
    }
    let spec = |(name, example): (&String, &String)| {
        (name.clone(), json!({"name": name, "type": "string", "example": example}))
    };
    let mut raw = json!({
        "schema_version": SCHEMA_VERSION, "name": name, "recording_id": demo.meta["id"], "viewport": demo.meta["viewport"],
        "params": params, "param_specs": params.iter().map(spec).collect::<serde_json::Map<_, _>>(),
        "secret_params": secrets, "steps": steps, "surface": demo.meta["surface"], "surfaces": demo.meta["surfaces"],
    });
    raw = without_nulls(&raw);
    let read = |raw: &Value| {
        lower(raw, &|_| Vec::new(), "").map_err(|why| format!("the recording cannot be compiled: {why}"))
    };
    let unchecked = read(&raw)?;
    if let Some(at) = unchecked
        .steps
        .iter()
        .position(|step| step.saves())
        .filter(|at| !overrides.no_checks && writes.contains(at))
    {
        let (before, after) = (records(&events[at]["sor_before"]), records(&events[at]["sor_after"]));
        let effects = mine::from_a_change(&unchecked, &before, &after, &demo.shown());
        steps_mut(&mut raw).into_iter().skip(at).take(1).for_each(|save| save["effects"] = json!(effects));
    }
    Ok(Compiled { workflow: read(&raw)?, raw, templates: compiler.templates })
}

struct Compiler<'a> {
    demo: &'a Demonstration<'a>,
    events: &'a [Value],
    params: &'a Params,
    salt: &'a Salt,
    templates: BTreeMap<String, Vec<u8>>,
}

impl Compiler<'_> {
    fn step(&mut self, at: usize, id: &str, risk: Risk) -> Result<Value, String> {
        let event = &self.events[at];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let intent = match (event["kind"].as_str().unwrap_or_default(), event["structural"]["name"].as_str())
        {
            ("type", _) if event["param"].is_string() => format!("type <{}>", text(&event["param"])),
            ("type", _) => format!("type '{}'", text(&event["text"])),
            ("key" | "hotkey", _) => format!("press {}", text(&event["key"])),
            (kind, Some(name)) => format!("{} '{name}'", kind.replace('_', "-")),
            (kind, None) => kind.replace('_', "-"),
        };
        let mut step = json!({
            "id": id, "intent": intent, "action": event["kind"], "risk": risk, "scroll_dx": event["dx"], "scroll_dy": event["dy"],
        });
        for key in ["text", "param", "secret", "field_label", "key", "modifiers", "opens", "closes_surface"] {
            step[key] = event[key].clone();
        }
        if let Some(message) = event["dialog"]["message"].as_str() {
            step["dialog"] = json!({"response": event["dialog"]["response"], "message_pattern": self.message_pattern(message)});
        }
        if event["url_before"].is_string()
            && event["url_after"].is_string()
            && event["url_before"] != event["url_after"]
            && event["kind"] == "click"
        {
            step["expect"] = json!([{"kind": "url_changed"}]);
        }
        if let Some((x, y)) = event["x"].as_f64().zip(event["y"].as_f64()) {
            step["anchor"] = self.anchor(at, id, [x as i64, y as i64], risk)?;
        }
        Ok(step)
    }

    /// A dialog may repeat this run's values and numbers.
    fn message_pattern(&self, message: &str) -> String {
        let values = self.params.values().filter(|value| !value.is_empty());
        let gapped =
            values.fold(message.to_owned(), |text, value| crate::text::replace_whole(&text, value, "0"));
        let parts = gapped.split(|c: char| c.is_ascii_digit()).map(regex::escape);
        parts.collect::<Vec<_>>().join(".*")
    }

    fn anchor(&mut self, at: usize, id: &str, point: [i64; 2], risk: Risk) -> Result<Value, String> {
        let event = &self.events[at];
        let (identity, has_a_locator) =
            (event["structured_identity"].as_str(), event["structural"].is_object());
        let screen = self.frame(at, "before").ok_or_else(|| {
            let why = picture::check_size(&self.png(at, "before")).err();
            format!(
                "the picture of the screen before {id} {}",
                why.as_deref().unwrap_or("is missing or damaged")
            )
        })?;
        // Where structure finds the target, its picture is only a fallback, and not worth a search.
        let sizes = if has_a_locator { &CROPS[1..2] } else { &CROPS[..] };
        let crops = sizes.iter().map(|size| screen.around(point, *size));
        let places = |region: Region| {
            screen.crop(region).map_or(0, |crop| screen.places_of(&crop, Likeness::Close).len())
        };
        let mut counted = Vec::new();
        for region in crops {
            counted.push((region, if has_a_locator { 1 } else { places(region) }));
            if counted.last().is_some_and(|(_, places)| *places == 1) {
                break;
            }
        }
        let &(region, _) = (counted
            .iter()
            .find(|(_, places)| *places == 1)
            .or(counted.iter().find(|(_, places)| *places > 1)))
        .or(counted.last().filter(|_| identity.is_some()))
        .ok_or_else(|| format!("nothing is drawn near where {id} clicked, so it could not be found again"))?;
        let template = self.keep(format!("templates/{id}.png"), &screen, region);
        let mut anchor = json!({"template": template, "region": region, "click_point": point, "structural": event["structural"]});
        let is_before_typing = self.events.get(at + 1).is_some_and(|next| next["kind"] == "type");
        let row = screen.around(point, [i64::MAX, ROW_HEIGHT]);
        if let Some(identity) = identity {
            anchor["identity_template"] = self.identity(event, identity);
        } else if !has_a_locator
            && !is_before_typing
            && risk == Risk::Reversible
            && !self.shows_a_param(at, row)
        {
            // With nothing else to say which record this is, its whole line must look the same.
            anchor["identifier_crop"] =
                self.keep(format!("templates/{id}_identifier.png"), &screen, row).into();
            anchor["identifier_region"] = json!(row);
        }
        Ok(anchor)
    }

    /// Whether a parameter was typed on that line of the screen since the last click that was no click into a field.
    fn shows_a_param(&self, at: usize, row: Region) -> bool {
        let is_filling = |other: &usize| {
            self.events[*other]["kind"] != "click" || self.events[*other + 1]["kind"] == "type"
        };
        let line = |other: usize, when| self.frame(other, when)?.crop(row);
        let mut typed =
            (0..at).rev().take_while(is_filling).filter(|other| self.events[*other]["param"].is_string());
        typed.any(|other| {
            line(other, "before")
                .zip(line(other, "after"))
                .is_none_or(|(a, b)| !a.is_like(&b, Likeness::Exact))
        })
    }

    fn identity(&self, event: &Value, identity: &str) -> Value {
        let Salt { key, is_stored } = self.salt;
        let (marked, used) = with_markers(identity, self.params.iter());
        json!({
            "salt": if *is_stored { hex::encode(key) } else { String::new() },
            "structured": short_hash(key, &marked),
            "structured_params": used,
            "structured_row": event["structured_row"],
            "record_key": event["record_key"].as_str().map(|record| key_hash(key, record)),
        })
    }

    fn frame(&self, at: usize, when: &str) -> Option<Picture> {
        Picture::from_png(&self.png(at, when))
    }

    fn png(&self, at: usize, when: &str) -> Vec<u8> {
        (self.demo.frame)(self.events[at]["i"].as_u64().unwrap_or(at as u64), when)
    }

    fn keep(&mut self, path: String, screen: &Picture, region: Region) -> String {
        self.templates.insert(path.clone(), screen.crop(region).unwrap_or_default().to_png());
        path
    }
}

fn records(list: &Value) -> Vec<Record> {
    list.as_array().into_iter().flatten().filter_map(|record| parse::typed(record.clone()).ok()).collect()
}

fn has_written(event: &Value) -> bool {
    let is_a_press = ["click", "double_click", "key", "hotkey"].iter().any(|kind| event["kind"] == *kind);
    is_a_press
        && event["sor_before"].is_array()
        && event["sor_after"].is_array()
        && event["sor_before"] != event["sor_after"]
}

fn has_a_write_word(event: &Value) -> bool {
    // A field's label says nothing of what a click does, and only a field has a group for its identity.
    let is_a_field = event["structured_row"] == false;
    let label =
        event["structural"]["name"].as_str().filter(|_| !is_a_field).unwrap_or_default().to_lowercase();
    label
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| WRITE_WORDS.split(' ').any(|listed| listed == word))
}

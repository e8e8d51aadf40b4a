//! Records from a JSON API, by GET.

use crate::http::{self, Http};
use crate::json::{self, Lists};
use crate::paging::{self, Signs, Trail};
use crate::{Result, config, invalid, off_runtime, unreadable};
use oaf_engine::ports::{Query, Reading, RecordSource};
use oaf_model::Params;
use oaf_model::records::Record;
use oaf_model::source::SourceConfig;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use std::collections::HashSet;
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) struct Rest {
    config: SourceConfig,
    http: Http,
    identity: String,
}

/// The URL with its `{name}` placeholders.
pub(crate) fn template(config: &SourceConfig) -> String {
    let base = config.base_url.as_deref().unwrap_or_default();
    match config.records_path.as_deref().unwrap_or("/api/db") {
        path if path.is_empty() || path.starts_with('?') => format!("{base}{path}"),
        path => format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/')),
    }
}

pub(crate) fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    let names = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)))
}

impl Rest {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let base = config::required(&config.base_url, "base_url", "the address of the app's API")?;
        if http::parse_url(base, "`base_url`")?.query().is_some() || base.contains('#') {
            return Err(invalid("`base_url` cannot hold `?` or `#`; put the query in `records_path`"));
        }
        if config.absent_status.is_some_and(|status| ![404, 410].contains(&status)) {
            return Err(invalid("`absent_status` must be 404 or 410"));
        }
        let template = template(config);
        if let Some(name) = placeholders(&template).find(|name| !config.path_params.contains_key(*name)) {
            return Err(invalid(format!("`records_path` uses {{{name}}}; add `{name}` to `path_params`")));
        }
        if let Some(name) = config.path_params.keys().find(|name| !template.contains(&format!("{{{name}}}")))
        {
            return Err(invalid(format!("`path_params` has `{name}`; put {{{name}}} in `records_path`")));
        }
        let url = http::parse_url(&template, "`base_url` with `records_path`")?;
        Ok(Self {
            http: Http::new(&url, "application/json", config)?,
            identity: http::identity(&url),
            config: config.clone(),
        })
    }

    fn url(&self, params: &Params) -> Result<Url> {
        let mut url = template(&self.config);
        for (name, value) in config::resolve("path_params", &self.config.path_params, params)? {
            let placeholder = format!("{{{name}}}");
            let in_path = url.split('?').next().is_some_and(|path| path.contains(&placeholder));
            if in_path && matches!(value.as_str(), "" | "." | "..") {
                return Err(invalid(format!(
                    "the value for {placeholder} is empty or only dots; pass another"
                )));
            }
            url = url.replace(&placeholder, &utf8_percent_encode(&value, RESERVED).to_string());
        }
        http::parse_url(&url, "`base_url` with `records_path`")
    }

    fn fetch(&mut self, params: &Params) -> Result<Lists> {
        let first = self.url(params)?;
        let config = &self.config;
        let mut session = self.http.session(params)?;
        let (mut all, mut trail, mut ids) = (Lists::default(), Trail::default(), HashSet::new());
        let (mut totals, mut pages) = (Vec::new(), 0);
        let key = config.records_key.as_ref().and_then(Option::as_deref);
        let mut next = Some(first);
        while let Some(url) = next {
            trail.visit(&url)?;
            let is_first = trail.pages() == 1;
            let page = match is_first {
                true => session.get_if_there(&url, config.absent_status)?,
                false => Some(session.get(&url)?),
            };
            let Some(page) = page else { return Lists::none(&Value::Null) };
            let is_null = key.and_then(|key| json::at(&page.body, key)).is_some_and(Value::is_null);
            let lists = match is_first && is_null && config.absent_status.is_some() {
                true => Lists::none(&page.body)?,
                false => Lists::find(&page.body, &config.records_key)?,
            };
            if lists.is_record {
                let moved = page.url.path().trim_end_matches('/') != url.path().trim_end_matches('/');
                if trail.pages() > 1 || (moved && page.body.get("id").is_none()) {
                    return Err(unreadable("a link or redirect led to a reply that holds no records"));
                }
                if page.body.get("id").is_some() {
                    return Ok(lists);
                }
            }
            let signs = Signs::of(&page.body, &lists, key);
            next = paging::next(&page, &signs, config.records_next_path.as_deref())?;
            pages = pages.max(paging::evident_pages(&page, &signs));
            match config.records_total_path.as_deref() {
                None => totals.extend(paging::evident_totals(&page, &signs)),
                Some("") => {}
                Some(path) => totals.extend(json::at(&page.body, path).and_then(paging::whole_number)),
            }
            if let Some(main) = lists.name_for("").and_then(|name| lists.by_name.get(name)) {
                // A row that moves between pages while we read is seen twice, and hides another.
                let page_ids = main.iter().filter_map(|record| record.get("id")).filter(|id| !id.is_null());
                let page_ids: HashSet<Value> = page_ids.cloned().collect();
                if !page_ids.into_iter().all(|id| ids.insert(id)) {
                    return Err(unreadable("the list changed while its pages were read"));
                }
            }
            all.has_own_fields |= lists.has_own_fields;
            for (name, records) in lists.by_name {
                all.by_name.entry(name).or_default().extend(records);
            }
        }
        if pages > trail.pages() {
            return Err(unreadable(format!(
                "the reply has {pages} pages but no link to the next; ask for all"
            )));
        }
        check_totals(&all, &totals, config.records_total_path.as_deref())?;
        Ok(all)
    }
}

fn check_totals(lists: &Lists, totals: &[u64], configured: Option<&str>) -> Result<()> {
    let records: Vec<&Record> = match lists.name_for("").and_then(|name| lists.by_name.get(name)) {
        Some(main) => main.iter().collect(),
        None => lists.by_name.values().flatten().collect(),
    };
    let read = records.len() as u64;
    let wrong = match configured {
        Some(path) if totals.is_empty() && !path.is_empty() => {
            return Err(unreadable(format!("the reply has no whole number at `{path}`")));
        }
        Some(_) => totals.iter().find(|total| **total != read),
        None => totals.iter().find(|total| **total > read),
    };
    match wrong {
        // The number is left out, because it may be an amount of money after all.
        Some(_) => Err(unreadable(format!(
            "the reply's total is not the {read} records that were read; if that total does not count \
             records, set `records_total_path: \"\"`"
        ))),
        None => Ok(()),
    }
}

impl RecordSource for Rest {
    fn substrate(&self) -> &str {
        "rest"
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        let lists = off_runtime(|| self.fetch(params))?;
        let key = self.config.records_key.as_ref().and_then(Option::as_deref);
        lists.also_named(key, queries).into_reading(queries, everything)
    }
}

//! Records from a FHIR R4 search.

mod key;
mod smart;

use crate::config::{self, secret_from_env};
use crate::http::{self, Http};
use crate::paging::Trail;
use crate::{Result, invalid, json, off_runtime, unreadable};
use oaf_engine::ports::{Query, Reading, RecordSource};
use oaf_model::Params;
use oaf_model::records::{Record, Table};
use oaf_model::source::SourceConfig;
use serde_json::Value;
use smart::Smart;
use std::collections::{BTreeMap, HashSet};
use url::Url;

const DEFAULT_FIELDS: [(&str, &str); 4] =
    [("patient", "subject.reference"), ("status", "status"), ("note", "valueString"), ("code", "code.text")];

pub(crate) struct Fhir {
    config: SourceConfig,
    base: Url,
    resource_type: String,
    fields: BTreeMap<String, String>,
    http: Http,
    smart: Option<Smart>,
}

impl Fhir {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        let base = config::required(&config.base_url, "base_url", "the FHIR server's base address")?;
        let base = http::parse_url(&format!("{}/", base.trim_end_matches('/')), "`base_url`")?;
        if base.query().is_some() || base.fragment().is_some() {
            return Err(invalid("`base_url` cannot hold `?` or `#`; put the search in `search_params`"));
        }
        let resource_type = config.resource_type.clone().unwrap_or_else(|| "Observation".to_owned());
        if resource_type.is_empty() || !resource_type.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(invalid("`resource_type` must be the name of a FHIR resource, such as Observation"));
        }
        let mut http = Http::new(&base, "application/fhir+json", config)?;
        let token = match (&config.access_token_env, &config.access_token) {
            (Some(variable), _) => Some(secret_from_env("access_token_env", variable)?),
            (None, token) => token.as_ref().map(|token| token.expose().to_owned()),
        };
        if u8::from(token.is_some())
            + u8::from(config.smart_backend.is_some())
            + u8::from(config.auth.is_some())
            > 1
        {
            return Err(invalid("give only one of an access token, `smart_backend` and `auth`"));
        }
        if let Some(token) = token {
            http.set_bearer(config::kept(&token, "access_token", "access_token_env")?)?;
        }
        let defaults = || DEFAULT_FIELDS.map(|(field, path)| (field.to_owned(), path.to_owned())).into();
        Ok(Self {
            fields: config.field_paths.clone().filter(|fields| !fields.is_empty()).unwrap_or_else(defaults),
            smart: config.smart_backend.as_ref().map(|smart| Smart::new(smart, &base, config)).transpose()?,
            config: config.clone(),
            base,
            resource_type,
            http,
        })
    }

    fn search_url(&self, params: &Params) -> Result<Url> {
        let mut search = self.config.search_params.clone();
        let exprs = &self.config.search_param_exprs;
        for (name, mut value) in config::resolve("search_param_exprs", exprs, params)? {
            if exprs.get(&name).is_some_and(|expr| expr.param.is_some()) {
                // To a server a comma means "or". A bar is left to separate a system from its code.
                value = value.replace('\\', "\\\\").replace(',', "\\,").replace('$', "\\$");
            }
            search.insert(name, value);
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path(), self.resource_type));
        if !search.is_empty() {
            url.query_pairs_mut().extend_pairs(search);
        }
        Ok(url)
    }

    fn signed_in_search(&mut self, params: &Params) -> Result<Vec<Record>> {
        let url = self.search_url(params)?;
        let mut may_renew = true;
        loop {
            if let Some(smart) = &mut self.smart {
                self.http.set_bearer(&smart.token()?)?;
            }
            let records = self.search(url.clone(), params);
            // A token can be revoked before its time.
            let Some(smart) = self.smart.as_mut().filter(|_| self.http.was_unauthorized()) else {
                return records;
            };
            smart.forget();
            if !std::mem::take(&mut may_renew) {
                return records;
            }
        }
    }

    fn search(&mut self, first: Url, params: &Params) -> Result<Vec<Record>> {
        let mut session = self.http.session(params)?;
        let (mut trail, mut seen) = (Trail::default(), HashSet::new());
        let (mut records, mut totals, mut matches) = (Vec::new(), Vec::new(), 0);
        let mut next = Some(first);
        while let Some(url) = next {
            trail.visit(&url)?;
            let page = session.get(&url)?;
            totals.extend(page.body["total"].as_u64());
            for entry in entries(&page.body)? {
                let resource = &entry["resource"];
                let kind = resource["resourceType"].as_str();
                let kind = kind.ok_or_else(|| unreadable("an entry of the FHIR Bundle holds no resource"))?;
                if kind == "OperationOutcome" {
                    check_outcome(resource)?;
                    continue;
                }
                let is_match = kind == self.resource_type && entry["search"]["mode"] != "include";
                let id = match resource["id"].as_str() {
                    Some(id) if kind != self.resource_type => format!("{kind}/{id}").into(),
                    _ => resource["id"].clone(),
                };
                if id.is_null() || seen.insert((id.clone(), is_match)) {
                    matches += u64::from(is_match);
                    if id.is_null() || !seen.contains(&(id.clone(), !is_match)) {
                        records.push(record(resource, id, &self.fields));
                    }
                } else if is_match {
                    return Err(unreadable("the FHIR search changed while its pages were read"));
                }
            }
            let link =
                page.body["link"].as_array().into_iter().flatten().find(|link| link["relation"] == "next");
            let target = link.map(|link| link["url"].as_str().and_then(|url| page.url.join(url).ok()));
            next = target
                .map(|url| url.ok_or_else(|| unreadable("the Bundle's next link is not a URL")))
                .transpose()?;
        }
        match totals.into_iter().find(|total| *total != matches) {
            Some(total) => {
                Err(unreadable(format!("the FHIR search counts {total} matches but gave {matches}")))
            }
            None => Ok(records),
        }
    }
}

fn entries(bundle: &Value) -> Result<&[Value]> {
    let is_search =
        bundle["resourceType"] == "Bundle" && bundle.get("type").is_none_or(|kind| kind == "searchset");
    match &bundle["entry"] {
        Value::Array(entries) if is_search => Ok(entries),
        Value::Null if is_search => Ok(&[]),
        _ => Err(unreadable("the FHIR server did not answer with a search Bundle; check `base_url`")),
    }
}

fn check_outcome(outcome: &Value) -> Result<()> {
    let is_trouble = |issue: &Value| {
        matches!(issue["severity"].as_str(), Some("fatal" | "error"))
            || matches!(issue["code"].as_str(), Some("incomplete" | "too-costly" | "timeout" | "suppressed"))
    };
    match outcome["issue"].as_array().is_some_and(|issues| issues.iter().any(is_trouble)) {
        true => Err(unreadable("the FHIR server says that the search's result is not complete")),
        false => Ok(()),
    }
}

fn record(resource: &Value, id: Value, fields: &BTreeMap<String, String>) -> Record {
    let field = |(name, path): (&String, &String)| (name.clone(), json::first_at(resource, path).clone());
    let mut record: Record = fields.iter().map(field).collect();
    if fields.get("id").is_none_or(|path| path == "id") || record.get("id").is_some_and(Value::is_null) {
        record.insert("id".to_owned(), id);
    }
    record
}

impl RecordSource for Fhir {
    fn substrate(&self) -> &str {
        "fhir"
    }

    fn identity(&self) -> String {
        http::identity(&self.base)
    }

    fn read(&mut self, queries: &[Query], everything: bool, params: &Params) -> Result<Reading> {
        crate::no_tables(queries)?;
        let records = off_runtime(|| self.signed_in_search(params))?;
        Ok(crate::one_list(Table::from_records("", records), queries, everything))
    }
}

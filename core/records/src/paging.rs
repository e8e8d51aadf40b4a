//! Whether a reply is the whole list: links to further pages, totals, and other signs of more.

use crate::http::Page;
use crate::json::{at, is_something};
use crate::{Result, unreadable};
use serde_json::Value;
use std::collections::HashSet;
use url::Url;

const MOST_PAGES: usize = 1000;

/// Where an envelope keeps its paging members, besides its top level.
const HOLDERS: &[&str] =
    &["links", "_links", "meta", "meta.pagination", "pagination", "paging", "page", "pageInfo", "d", "data"];
// These names are compared in lower case and without underscores.
const NEXT: &[&str] =
    &["next", "nexturl", "nextlink", "nextpage", "nextpageurl", "nextrecordsurl", "@odata.nextlink"];
const MORE: &[&str] =
    &["hasmore", "hasnext", "hasnextpage", "more", "truncated", "partial", "incomplete", "incompleteresults"];
const CURSORS: &[&str] = &["nextcursor", "nextpagetoken", "nexttoken", "nextoffset", "continuationtoken"];
const TOTALS: &[&str] = &[
    "count",
    "total",
    "totalcount",
    "totalitems",
    "totalelements",
    "totalrecords",
    "totalresults",
    "totalsize",
    "@odata.count",
];
const PAGE_COUNTS: &[&str] = &["pages", "totalpages", "pagecount", "lastpage", "numpages"];

/// The pages seen so far.
#[derive(Default)]
pub(crate) struct Trail(HashSet<Url>);

impl Trail {
    pub fn visit(&mut self, url: &Url) -> Result<()> {
        if !self.0.insert(url.clone()) {
            return Err(unreadable("the pages of the reply link back to one another"));
        }
        if self.0.len() > MOST_PAGES {
            return Err(unreadable(format!("the reply has over {MOST_PAGES} pages; ask for fewer records")));
        }
        Ok(())
    }

    pub fn pages(&self) -> u64 {
        self.0.len() as u64
    }
}

fn members<'a>(body: &'a Value, names: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let holders =
        HOLDERS.iter().filter_map(|path| at(body, path)).filter(|holder| holder.get("id").is_none());
    let all = std::iter::once(body).chain(holders).filter_map(Value::as_object).flatten();
    all.filter(|(name, _)| names.contains(&name.to_ascii_lowercase().replace('_', "").as_str()))
        .map(|(_, value)| value)
}

/// The link to the next page. An error if there is more, but no link to it.
pub(crate) fn next(page: &Page, configured: Option<&str>) -> Result<Option<Url>> {
    let body = &page.body;
    let no_link = || unreadable("the reply is one page of several and has no link to the next; ask for all");
    if let Some(link) = configured.and_then(|path| at(body, path)).filter(|link| is_something(link)) {
        return link.as_str().and_then(|link| page.url.join(link).ok()).map(Some).ok_or_else(no_link);
    }
    let listed = body["links"].as_array().into_iter().flatten().filter(|link| link["rel"] == "next");
    let marks: Vec<_> = members(body, NEXT).chain(listed).filter(|mark| is_something(mark)).collect();
    let texts = marks.iter().filter_map(|mark| mark.get("href").unwrap_or(mark).as_str());
    let mut links = texts.filter(|text| text.contains(['/', '?']));
    if let Some(link) = links.next().or_else(|| link_header(page)) {
        return page.url.join(link).map(Some).map_err(|_| no_link());
    }
    let more = !marks.is_empty()
        || members(body, MORE).any(|flag| *flag == true)
        || members(body, CURSORS).any(is_something);
    if more { Err(no_link()) } else { Ok(None) }
}

fn link_header(page: &Page) -> Option<&str> {
    let values = page.headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, attributes) = link.split_once('>')?;
        let mut attributes = attributes.split([';', ',']).filter_map(|pair| pair.split_once('='));
        let (_, relations) = attributes.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        relations.split(['"', ' ']).any(|relation| relation.eq_ignore_ascii_case("next")).then_some(target)
    })
}

pub(crate) fn whole_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn header_number(page: &Page, name: &str) -> Option<u64> {
    // `Content-Range: 0-24/319` ends with the total.
    page.headers.get(name)?.to_str().ok()?.rsplit('/').next()?.trim().parse().ok()
}

/// Every number that the page seems to give as the size of the whole list.
pub(crate) fn evident_totals(page: &Page) -> Vec<u64> {
    let headers = ["x-total-count", "x-total", "x-wp-total", "content-range"];
    let in_headers = headers.into_iter().filter_map(|name| header_number(page, name));
    members(&page.body, TOTALS).filter_map(whole_number).chain(in_headers).collect()
}

pub(crate) fn evident_pages(page: &Page) -> u64 {
    let in_body = members(&page.body, PAGE_COUNTS).filter_map(whole_number);
    in_body.chain(header_number(page, "x-total-pages")).max().unwrap_or(0)
}

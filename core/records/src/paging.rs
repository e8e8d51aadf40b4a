//! Whether a reply is the whole list: links to further pages, totals, and other signs of more.

use crate::envelope::{is_among, plain};
use crate::http::Page;
use crate::json::{Lists, at, is_something};
use crate::{Result, unreadable};
use serde_json::Value;
use std::collections::HashSet;
use url::Url;

const MOST_PAGES: usize = 1000;

/// How many objects down from the top of a reply its paging members are looked for.
const DEEPEST: usize = 3;

const HOLDERS: &str = "links meta metadata responsemetadata pagination paging pager page pages pageinfo \
                       pageable info cursor cursors";
const NEXT: &str = "next nexturl nextlink nextpage nextpageurl nextrecordsurl @odata.nextlink";
const MORE: &str = "hasmore hasmorepages hasmoreresults hasnext hasnextpage more moreresults morerecords \
                    truncated istruncated partial incomplete incompleteresults";
const LAST: &str = "islast islastpage last lastpage done isdone complete iscomplete";
const CURSORS: &str = "nextcursor nextpagetoken nexttoken nextoffset continuationtoken";
/// Cursors that some APIs also give on the last page.
const PLACES: &str = "cursor endcursor after offset continuation scrollid";
const TOTALS: &str =
    "count total totalcount totalitems totalelements totalrecords totalresults totalsize @odata.count";
const PAGE_COUNTS: &str = "pages totalpages pagecount lastpage numpages";
const POSITIONS: &str = "limit size pagesize perpage maxresults skip start startat from to number pagenumber \
                         currentpage first prev previous hasprev hasprevious sort order";

pub(crate) fn is_about_pages(name: &str) -> bool {
    let lists = [HOLDERS, NEXT, MORE, LAST, CURSORS, PLACES, TOTALS, PAGE_COUNTS, POSITIONS];
    lists.iter().any(|words| is_among(name, words))
}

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

/// The members of a reply that may tell how it is paged.
pub(crate) struct Signs<'a>(Vec<(&'a str, &'a Value)>);

impl<'a> Signs<'a> {
    /// `key` is the configured path to the records.
    pub fn of(body: &'a Value, lists: &Lists, key: Option<&str>) -> Self {
        let leads_to_records = |path: &str| {
            let mut paths = lists.by_name.keys().map(String::as_str).chain(key);
            paths.any(|list| list.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
        };
        let mut signs = Self(Vec::new());
        let mut open = Vec::from_iter((!lists.is_record).then_some((body, String::new(), 0, true)));
        while let Some((object, prefix, depth, is_envelope)) = open.pop() {
            for (name, value) in object.as_object().into_iter().flatten() {
                // Elsewhere, a `total` or a `done` is the app's own data.
                let is_plain_sign = ["hasmore", "hasnext", "nextcursor", "nextpage", "totalpages"]
                    .iter()
                    .any(|start| plain(name).starts_with(start));
                if is_envelope || is_plain_sign {
                    signs.0.push((name, value));
                }
                let path = format!("{prefix}{name}");
                let is_holder = is_envelope && (is_among(name, HOLDERS) || leads_to_records(&path));
                if depth < DEEPEST && value.is_object() && value.get("id").is_none() && key != Some(&path) {
                    open.push((value, path + ".", depth + 1, is_holder));
                }
            }
        }
        signs
    }

    fn named(&self, words: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |(name, _)| is_among(name, words)).map(|(_, value)| *value)
    }

    fn tell_of_more(&self) -> bool {
        // A number under `last` or `done` is a page or a count.
        let last = self.named(LAST).filter(|value| !value.is_number());
        let not_last = last.chain(self.named("islast islastpage")).filter_map(flag).map(|last| !last);
        let flags: Vec<bool> = self.named(MORE).filter_map(flag).chain(not_last).collect();
        let tells_the_end = !flags.is_empty()
            || self.named(NEXT).chain(self.named(CURSORS)).next().is_some()
            || self.0.iter().any(|(name, value)| plain(name).starts_with("total") && value.is_u64());
        let is_token = |text: &str| !text.is_empty() && text != "0";
        let is_position =
            |name: &str, value: &Value| is_among(name, "offset") && whole_number(value).is_some();
        let has_place = self.0.iter().any(|(name, value)| {
            is_among(name, PLACES) && value.as_str().is_some_and(is_token) && !is_position(name, value)
        });
        flags.contains(&true) || self.named(CURSORS).any(is_something) || (has_place && !tells_the_end)
    }
}

fn flag(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(_) | Value::Number(_) => Some(is_something(value)),
        _ => oaf_engine::value::boolean(value.as_str()?),
    }
}

/// The link to the next page. An error if there is more, but no link to it.
pub(crate) fn next(page: &Page, signs: &Signs, configured: Option<&str>) -> Result<Option<Url>> {
    let body = &page.body;
    let no_link = || unreadable("the reply is one page of several and has no link to the next; ask for all");
    if let Some(link) = configured.and_then(|path| at(body, path)).filter(|link| is_something(link)) {
        return link.as_str().and_then(|link| page.url.join(link).ok()).map(Some).ok_or_else(no_link);
    }
    let listed = body["links"].as_array().into_iter().flatten().filter(|link| link["rel"] == "next");
    let marks: Vec<_> = signs.named(NEXT).chain(listed).filter(|mark| is_something(mark)).collect();
    let texts = marks.iter().filter_map(|mark| mark.get("href").unwrap_or(mark).as_str());
    let mut links = texts.filter(|text| text.contains(['/', '?']));
    if let Some(link) = links.next().or_else(|| link_header(page)) {
        return page.url.join(link).map(Some).map_err(|_| no_link());
    }
    if !marks.is_empty() || signs.tell_of_more() { Err(no_link()) } else { Ok(None) }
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
pub(crate) fn evident_totals(page: &Page, signs: &Signs) -> Vec<u64> {
    let headers = ["x-total-count", "x-total", "x-wp-total", "content-range"];
    let in_headers = headers.into_iter().filter_map(|name| header_number(page, name));
    signs.named(TOTALS).filter_map(whole_number).chain(in_headers).collect()
}

pub(crate) fn evident_pages(page: &Page, signs: &Signs) -> u64 {
    let in_body = signs.named(PAGE_COUNTS).filter_map(whole_number);
    in_body.chain(header_number(page, "x-total-pages")).max().unwrap_or(0)
}

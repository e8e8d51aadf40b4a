//! Which ids and keys are the task's record's, and which are other records', as far as the store says.

use super::entry::{is_called, last_part};
use crate::names::{
    abbreviates, holds_credentials, is_a_bare_key, is_a_counter, is_a_key, is_a_reference, names_a_party,
    only_points, undecorated, words,
};
use crate::request::{WHOLE_BODY, looks_like_an_id, page_address};
use crate::text::{has_digit, is_an_id, mentions, tidy, without_numbers};
use crate::value::{dates, display};
use oaf_model::Params;
use oaf_model::records::Table;
use oaf_model::traffic::Request;
use std::collections::{BTreeMap, BTreeSet};

/// Whose record a request says that it is about.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Naming {
    Own,
    /// With the place that says so.
    Another(String),
    /// A key at this place is only another record's, but may be no record's key at all.
    Doubtful(String),
    /// It has a key that nothing here can place.
    Unresolved,
    Silent,
}

/// The values of one key column.
#[derive(Debug, Default)]
struct Keys {
    /// What a request might call such a key.
    names: Vec<String>,
    own: BTreeSet<String>,
    others: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Directory {
    record: Params,
    /// The values that tell the record from others: its ids, or else all.
    ids: Params,
    /// What the operator says that a save may carry.
    allowed: Vec<String>,
    /// The store's names for those values.
    columns: Vec<String>,
    other_ids: BTreeSet<String>,
    keys: Vec<Keys>,
}

/// The tables that a query reads.
pub fn tables_in(sql: &str) -> Vec<String> {
    let words: Vec<_> = sql.split(|c: char| c.is_whitespace() || "(),;".contains(c)).collect();
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    let named = words.windows(2).filter(|pair| ["from", "join"].contains(&pair[0].to_lowercase().as_str()));
    named.map(|pair| pair[1].replace(['"', '`', '[', ']'], "")).collect()
}

fn fold(text: &str) -> String {
    tidy(text).to_lowercase()
}

fn is_a_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number or a UUID.
fn could_be_a_key(text: &str) -> bool {
    is_a_number(text)
        || (text.len() >= 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
}

impl Directory {
    /// `columns`: those that the checks compare with the record's values.
    pub fn new(record: &Params, allowed: &[String], columns: &[String], tables: &[Table]) -> Self {
        let mut ids = record.clone();
        ids.retain(|_, value| is_an_id(value) || !record.values().any(|other| is_an_id(other)));
        let allowed = allowed.iter().map(|text| fold(text)).collect();
        let columns = ids.keys().chain(columns).cloned().collect();
        let mut directory = Self { record: record.clone(), ids, allowed, columns, ..Self::default() };
        let homes: Vec<_> = tables.iter().filter(|table| directory.learn_ids(table, tables)).collect();
        // A row that belongs to the record, such as one of its visits, has a key of its own.
        for table in tables.iter().filter(|table| homes.iter().all(|home| home.name != table.name)) {
            let link = table.references.iter().find_map(|link| {
                let home = directory.keys.iter().find(|keys| keys.names.first() == Some(&link.table))?;
                Some((table.column(&link.column)?, home.own.clone()))
            });
            if let Some((column, own)) = link {
                directory.learn_keys(table, tables, &|row| own.contains(&fold(&display(&row[column]))));
            }
        }
        directory
    }

    /// False if no column of the table holds such ids.
    fn learn_ids(&mut self, table: &Table, tables: &[Table]) -> bool {
        let cells = |column: usize| table.rows.iter().map(move |row| fold(&display(&row[column])));
        let is_listed = |column: usize| self.columns.iter().any(|name| *name == table.columns[column]);
        let found = self.ids.iter().find_map(|(name, id)| {
            let id = fold(id);
            // A plain number turns up in any column by chance.
            let fits = |&column: &usize| match is_a_number(&id) {
                true => is_listed(column) || (table.columns[column] == "id" && is_called(&table.name, name)),
                false => cells(column).any(|cell| cell == id),
            };
            let mut all = 0..table.columns.len();
            let is_a_list_of_them = |&column: &usize| table.name.is_empty() && is_listed(column);
            let listed = all.clone().filter(fits).find(|&column| is_listed(column));
            Some((listed.or(all.clone().find(is_a_list_of_them)).or(all.find(fits))?, id))
        });
        let Some((column, id)) = found else { return false };
        let is_like_one =
            |cell: &String| *cell != id && !cell.is_empty() && has_digit(cell) == has_digit(&id);
        self.other_ids.extend(cells(column).filter(is_like_one));
        self.learn_keys(table, tables, &|row| fold(&display(&row[column])) == id);
        true
    }

    fn learn_keys(&mut self, table: &Table, tables: &[Table], is_own: &dyn Fn(&[serde_json::Value]) -> bool) {
        for (column, name) in table.columns.iter().enumerate() {
            let is_its_key = table.key == [name.clone()];
            let refers_to_it = is_a_key(name) && self.is_about_the_record(name);
            if !is_its_key && !refers_to_it {
                continue;
            }
            let mut keys =
                Keys { names: vec![if is_its_key { &table.name } else { name }.clone()], ..Keys::default() };
            let links = tables.iter().flat_map(|other| &other.references);
            let links = links.filter(|link| is_its_key && link.table == table.name);
            keys.names.extend(links.map(|link| link.column.clone()));
            for row in &table.rows {
                if is_own(row) { &mut keys.own } else { &mut keys.others }
                    .insert(fold(&display(&row[column])));
            }
            keys.others.retain(|key| !keys.own.contains(key));
            self.keys.push(keys);
        }
    }

    /// Whether a field or label of this name says which record is meant.
    pub(super) fn is_about_the_record(&self, name: &str) -> bool {
        let is_a_party =
            self.columns.iter().flat_map(|own| words(own)).any(|word| names_a_party(&word) || word == "mrn");
        self.columns.iter().any(|own| is_called(name, own)) || (is_a_party && names_a_party(last_part(name)))
    }

    pub(super) fn is_an_id(&self, name: &str) -> bool {
        self.ids.contains_key(name)
    }

    pub(super) fn is_own(&self, text: &str) -> bool {
        self.ids.values().any(|own| fold(own) == fold(text))
    }

    /// Whether this is another record's id: by the store, or by being built like the task's.
    pub(super) fn is_a_rival(&self, text: &str) -> bool {
        const LEAST_DIGITS: usize = 4;
        let text = fold(text);
        if self.record.values().any(|own| fold(own) == text) || self.allowed.contains(&text) {
            return false;
        }
        let is_like = |own: String| match is_a_number(&own) {
            true => is_a_number(&text) && text.len() == own.len() && own.len() > LEAST_DIGITS,
            false => {
                is_an_id(&own)
                    && (without_numbers(&own) == without_numbers(&text)
                        || (text.starts_with(&own) && !text.contains(' ') && !mentions(&text, &own)))
            }
        };
        (self.other_ids.contains(&text) && (!is_a_number(&text) || text.len() >= LEAST_DIGITS))
            || self.ids.values().map(|own| fold(own)).any(is_like)
    }

    /// `entered`: the fields that hold the task's values, which may say anything.
    pub(super) fn naming(&self, request: &Request, entered: &BTreeSet<usize>, page: &str) -> Naming {
        let page = page_address(page);
        let on_the_page: BTreeMap<_, _> =
            slots(&page, &BTreeSet::new()).map(|slot| (slot.name, slot.text)).collect();
        // A plain word in the path is a route, unless the store knows it as a record.
        let is_known = |text: &String| self.other_ids.contains(text) || self.is_own(text);
        let told = slots(request, entered)
            .filter(|slot| !slot.in_path || has_digit(&slot.text) || is_known(&slot.text));
        let namings: Vec<_> = told.map(|slot| self.place(&slot, &on_the_page)).collect();
        let another = namings.iter().find(|naming| matches!(naming, Naming::Another(_))).cloned();
        let doubtful = namings.iter().find_map(|naming| match naming {
            Naming::Doubtful(place) => Some(Naming::Another(place.clone())),
            _ => None,
        });
        let any = |naming| Some(naming).filter(|naming| namings.contains(naming));
        another.or(any(Naming::Own)).or(doubtful).or(any(Naming::Unresolved)).unwrap_or(Naming::Silent)
    }

    /// Whether a field outside `entered` holds the record's key or one from the page's address, whatever its name.
    pub(super) fn may_carry_its_key(&self, request: &Request, entered: &BTreeSet<usize>, page: &str) -> bool {
        let on_the_page: Vec<_> =
            slots(&page_address(page), &BTreeSet::new()).map(|slot| slot.text).collect();
        let is_its =
            |key: &String| on_the_page.contains(key) || self.keys.iter().any(|keys| keys.own.contains(key));
        slots(request, entered)
            .any(|slot| !is_a_counter(&slot.name) && could_be_a_key(&slot.text) && is_its(&slot.text))
    }

    fn place(&self, slot: &Slot, on_the_page: &BTreeMap<String, String>) -> Naming {
        let Slot { name, text, in_path } = slot;
        let place = if *in_path { "the address".to_owned() } else { format!("the field {name}") };
        let another = Naming::Another(place.clone());
        let plain = undecorated(last_part(name));
        let is_a_name_of = |keys: &&Keys| {
            keys.names
                .iter()
                .any(|own| is_called(name, own) || is_called(&plain, own) || abbreviates(&plain, own))
        };
        let is_about_it = self.is_about_the_record(name);
        let points = *in_path || is_about_it || is_a_key(name) || is_a_reference(name);
        let stated = self.record.iter().find(|(own, _)| is_called(name, own)).map(|(_, value)| fold(value));
        if self.allowed.contains(text) {
            return Naming::Silent;
        } else if self.is_own(text) {
            let is_telling = is_about_it || (points && !is_a_number(text));
            return if is_telling { Naming::Own } else { Naming::Silent };
        } else if name == WHOLE_BODY {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
            return if words.any(|word| !is_a_number(word) && self.is_a_rival(word)) {
                another
            } else {
                Naming::Unresolved
            };
        } else if self.is_a_rival(text)
            && (is_about_it || (!is_a_number(text) && (points || has_digit(text))))
        {
            return another;
        }
        // The record's own table has no name that a request must use, so any of the record's will do.
        let is_home = |keys: &&Keys| {
            (is_about_it || self.is_about_the_record(&plain))
                && keys.names.iter().any(|own| self.is_about_the_record(own))
        };
        let named: Vec<_> = self.keys.iter().filter(|keys| is_a_name_of(keys) || is_home(keys)).collect();
        let is_on_the_page = on_the_page.values().any(|own| own == text);
        let is_some_own_key = |text: &String| self.keys.iter().any(|keys| keys.own.contains(text));
        if named.iter().any(|keys| keys.own.contains(text)) {
            return Naming::Own;
        } else if *in_path && !is_about_it && is_on_the_page && is_some_own_key(text) {
            // `/claims/7` may add a claim for patient 7.
            return Naming::Unresolved;
        } else if named.iter().any(|keys| keys.others.contains(text))
            || (is_about_it && self.other_ids.contains(text))
        {
            return another;
        } else if !(could_be_a_key(text) || (*in_path && looks_like_an_id(text))) {
            let is_spelt = |own: &String| {
                mentions(text, own) || dates::spellings(own).any(|(_, one)| dates::same(&one, text))
            };
            let differs = stated.is_some_and(|own| has_digit(&own) == has_digit(text) && !is_spelt(&own));
            return if differs { another } else { Naming::Silent };
        } else if text == "0" || !points {
            return Naming::Silent;
        }
        // Without the store's word, the page's own address says which key is the open record's.
        let is_alike = |own: &&String| {
            *own == name || is_called(name, own) || (is_about_it && self.is_about_the_record(own))
        };
        let expected = on_the_page.keys().filter(is_alike).find(|own| could_be_a_key(&on_the_page[*own]));
        let is_only_theirs = self.keys.iter().any(|keys| keys.others.contains(text))
            && self.keys.iter().any(|keys| !keys.own.is_empty() && !keys.names[0].is_empty())
            && !is_some_own_key(text);
        let has_a_key = on_the_page.values().any(is_some_own_key);
        let is_loose = is_about_it || (is_a_bare_key(name) && !name.contains('.'));
        let is_unknown = is_about_it && has_a_key && !named.is_empty();
        match () {
            () if is_on_the_page => Naming::Unresolved,
            () if expected.is_some() || is_unknown || (is_loose && is_only_theirs) => another,
            () if is_only_theirs && if *in_path { name != "api" } else { only_points(last_part(name)) } => {
                Naming::Doubtful(place)
            }
            () => Naming::Unresolved,
        }
    }
}

/// A field, or a part of the path under the name of the part before it.
struct Slot {
    name: String,
    text: String,
    in_path: bool,
}

fn slots<'r>(request: &'r Request, entered: &'r BTreeSet<usize>) -> impl Iterator<Item = Slot> + 'r {
    let is_a_call = request.fields.iter().any(|(name, _)| name == "jsonrpc");
    let path = request.path.iter().enumerate().map(|(at, part)| Slot {
        name: at.checked_sub(1).map(|before| request.path[before].clone()).unwrap_or_default(),
        text: fold(part.strip_suffix(".json").unwrap_or(part)),
        in_path: true,
    });
    let fields = request.fields.iter().enumerate().filter(move |(at, (name, _))| {
        let is_entered = entered.contains(at) && name != WHOLE_BODY;
        let numbers_the_call = is_a_call && name == "id";
        !(is_entered || numbers_the_call || holds_credentials(name))
    });
    let fields = fields.map(|(_, (name, value))| {
        // `patient.id` is a patient's key, and a reference such as `Patient/7` says whose it is.
        let text = fold(&display(value));
        let owner = name.strip_suffix(".id").map(|owner| format!("{}_id", last_part(owner)));
        match text
            .split_once('/')
            .filter(|(kind, key)| !kind.is_empty() && !has_digit(kind) && could_be_a_key(key))
        {
            Some((kind, key)) => Slot { name: format!("{kind}_id"), text: key.to_owned(), in_path: false },
            None => Slot { name: owner.unwrap_or_else(|| name.clone()), text, in_path: false },
        }
    });
    path.chain(fields).filter(|slot| !slot.text.is_empty())
}

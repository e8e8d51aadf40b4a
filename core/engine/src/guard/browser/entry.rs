//! Does a request carry the task's values? Each is sought in the field of its name, or else in any.

use crate::names::{has_word, holds_credentials, is_a_key, kinship, words};
use crate::request::WHOLE_BODY;
use crate::screen::Tree;
use crate::text::{has_digit, mentions, tidy, without_numbers};
use crate::value::{Decimal, boolean, dates, display, equals, markup, same_number, same_text};
use oaf_model::Params;
use oaf_model::screen::TEXT;
use oaf_model::traffic::Request;
use serde_json::Value;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Entry {
    /// How many of the values it carries, or has a field for.
    pub touched: usize,
    /// The names of those that it does not carry.
    pub unmet: Vec<String>,
    /// The request's fields that hold them, by number.
    pub fields: BTreeSet<usize>,
    /// It is a list that has the whole entry more than once.
    pub is_twice: bool,
}

/// One of the task's values, with what the form on the screen says about it.
#[derive(Default)]
struct Wanted<'a> {
    name: &'a str,
    text: &'a str,
    /// The fields that the form labels with this name, each with its label.
    aliases: Vec<(&'a str, String)>,
    /// The fields that offer it as a choice, each with what is sent for it.
    codes: Vec<(&'a str, String)>,
    /// A text field shows it, as a picker does that sends a key in its place.
    is_shown: bool,
}

pub(super) fn compare(values: &Params, request: &Request, tree: Option<&Tree>) -> Entry {
    let mut entry = Entry { is_twice: values.len() > 1, ..Entry::default() };
    for (name, text) in values {
        let wanted = Wanted::on(tree, name, text);
        let field = |at: usize| request.fields[at].0.as_str();
        let all = 0..request.fields.len();
        let mut named: Vec<_> = all.clone().filter(|&at| wanted.is_named(field(at))).collect();
        if named.iter().any(|&at| wanted.has_its_number(field(at))) {
            named.retain(|&at| wanted.has_its_number(field(at)));
        }
        let is_a_candidate = |&at: &usize| match named.is_empty() {
            true => {
                !(holds_credentials(field(at)) || (is_a_key(field(at)) && Decimal::parse(text).is_some()))
            }
            false => named.contains(&at),
        };
        let holds = |&at: &usize| wanted.is_held_by(field(at), &request.fields[at].1);
        let holders: Vec<_> = all.filter(is_a_candidate).filter(holds).collect();
        // Of two fields with one name, an app may take either. A checkbox follows its own hidden "0".
        let depth = |at| field(at).matches('.').count();
        let rivals =
            |&other: &usize| holders.iter().any(|&at| field(at) == field(other) || depth(other) < depth(at));
        let is_contradicted = boolean(text) != Some(true)
            && named.iter().any(|other| !holders.contains(other) && rivals(other));
        let parts: Vec<_> = named.iter().map(|&at| display(&request.fields[at].1)).collect();
        let is_in_parts =
            parts.len() > 1 && [" ", ",", ", "].iter().any(|gap| same_text(text, &parts.join(gap)));
        let is_blank = text.is_empty() || boolean(text) == Some(false) && Decimal::parse(text).is_none();
        let is_elsewhere = named.is_empty() && (is_blank || request.path.contains(text));
        let is_astray = named.is_empty() && tree.is_some_and(|tree| wanted.is_astray(request, tree));
        let is_carried = is_in_parts || is_elsewhere || (!holders.is_empty() && !is_contradicted);
        if is_astray || !is_carried {
            entry.unmet.push(name.clone());
        }
        let is_carried = !holders.is_empty() || request.path.contains(text);
        entry.touched += usize::from(!named.is_empty() || (is_carried && !is_blank));
        let listed = holders.iter().map(|&at| without_numbers(field(at)));
        entry.is_twice &= listed.collect::<BTreeSet<_>>().len() < holders.len();
        entry.fields.extend(named.into_iter().chain(holders));
    }
    entry
}

/// Whether a field on the screen holds something that the request sends.
pub(super) fn was_made_on(request: &Request, tree: &Tree) -> bool {
    let typed = tree.all().filter(|&at| tree.node(at).role == "textbox").map(|at| tree.says(at));
    typed.filter(|text| !text.is_empty()).any(|text| {
        let wanted = Wanted { text: &text, ..Wanted::default() };
        request.fields.iter().any(|(field, found)| {
            wanted.is_held_by(field, found) || found.as_str().is_some_and(|sent| tidy(sent) == text)
        })
    })
}

/// `claim[amount]` and `variables.input.amount` are called `amount`.
pub(super) fn is_called(field: &str, name: &str) -> bool {
    kinship(field, name) == 2 || kinship(last_part(field), name) == 2
}

pub(super) fn last_part(field: &str) -> &str {
    let mut parts = field.rsplit(['.', '[', ']', '$', ':']);
    parts.find(|part| part.contains(char::is_alphabetic)).unwrap_or(field)
}

impl<'a> Wanted<'a> {
    fn on(tree: Option<&Tree<'a>>, name: &'a str, text: &'a str) -> Self {
        let mut wanted = Self { name, text, ..Self::default() };
        let Some(tree) = tree else { return wanted };
        for at in tree.all().filter(|&at| tree.is_field(at)) {
            let Some(control) = tree.control(at) else { continue };
            if !control.field.is_empty() && kinship(&tree.name(at), name) == 2 {
                wanted.aliases.push((control.field.as_str(), tree.name(at)));
            }
            let offers = tree.choices(at).into_iter().filter(|(_, choice)| choice.label == tidy(text));
            wanted.codes.extend(offers.map(|(_, choice)| (control.field.as_str(), choice.value)));
            wanted.is_shown |= tree.node(at).role == "textbox" && tree.says(at) == tidy(text);
        }
        wanted
    }

    fn is_named(&self, field: &str) -> bool {
        let in_cents = format!("{} cents", self.name);
        is_called(field, self.name)
            || is_called(field, &in_cents)
            || self.aliases.iter().any(|(own, _)| *own == field)
    }

    /// `dx1` and `dx2` have one name, and are two fields.
    fn has_its_number(&self, field: &str) -> bool {
        let number = |name: &str| name.chars().rev().take_while(char::is_ascii_digit).collect::<String>();
        let labels = self.aliases.iter().filter(|(own, _)| *own == field).map(|(_, label)| label.as_str());
        labels.chain([last_part(field)]).any(|name| number(name) == number(self.name))
    }

    /// Where the request has no field of this name: does the form show that a match there is not this entry?
    fn is_astray(&self, request: &Request, tree: &Tree) -> bool {
        /// Such a number is also a key, a version or a button's value.
        const CHANCE_LENGTH: usize = 3;
        let holds = |&at: &usize| {
            let Some(control) = tree.control(at) else { return false };
            (control.checked || !["radio", "checkbox"].contains(&control.kind.as_str()))
                && self.is_held_by(&control.field, &Value::from(control.value.as_str()))
        };
        let fields = tree.all().filter(|&at| tree.is_field(at) && !tree.node(at).hidden);
        let own = words(self.name);
        let (meant, others): (Vec<_>, Vec<_>) =
            fields.clone().filter(|&at| tree.node(at).role == "textbox").partition(|&at| {
                let label = words(&tree.name(at));
                !own.is_empty() && own.iter().all(|word| label.contains(word))
            });
        let is_in_another_box = !self.text.is_empty()
            && !meant.is_empty()
            && !meant.iter().any(holds)
            && others.iter().any(holds);
        let is_drawn = |at: usize| {
            let node = tree.node(at);
            node.tag == TEXT && node.text.trim() == self.text && tree.closest(at, &["link"]).is_none()
        };
        let is_by_chance = self.text.len() <= CHANCE_LENGTH
            && has_digit(self.text)
            && !fields.clone().any(|at| holds(&at))
            && !tree.all().any(is_drawn)
            && !request.path.windows(2).any(|pair| is_called(&pair[0], self.name) && pair[1] == self.text)
            && was_made_on(request, tree);
        is_in_another_box || is_by_chance
    }

    fn is_held_by(&self, field: &str, found: &Value) -> bool {
        let (text, sent) = (self.text, display(found));
        if field == WHOLE_BODY {
            let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            return mentions(&sent, text) || mentions(&sent, &escaped);
        }
        let is_named = self.is_named(field);
        let is_its_code = |(own, code): &(&str, String)| *code == sent && (is_named || *own == field);
        let is_picked = is_named && is_a_key(field) && self.is_shown && !has_digit(text) && !sent.is_empty();
        let cents = Decimal::parse(text).and_then(|number| number.hundredths());
        equals(text, found)
            || same_text(text.trim(), sent.trim())
            || self.codes.iter().any(is_its_code)
            || is_picked
            || (is_named && boolean(text).is_some() && !has_digit(text) && boolean(text) == boolean(&sent))
            || is_the_amount(text, &sent)
            || (has_word(field, &["cent", "minor", "pence"]) && cents.is_some_and(|cents| cents == sent))
            || dates::spellings(text).any(|(_, spelt)| dates::same(&spelt, &sent))
            || (sent.starts_with(['<', '{']) && !text.is_empty() && markup::plain(found) == tidy(text))
    }
}

/// `1250.5` as `1,250.50`, `$1250.50` or `1250,50`. A code such as `071` is no amount.
fn is_the_amount(text: &str, sent: &str) -> bool {
    let is_a_code = |text: &str| text.len() > 1 && text.starts_with('0') && !text.contains(['.', ',']);
    let bare = sent.trim_matches(|c: char| c.is_whitespace() || "$€£".contains(c));
    let whole = bare.split('.').next().unwrap_or_default();
    let is_grouped = whole.split(',').skip(1).all(|group| group.len() == 3);
    let plain = if is_grouped { bare.replace(',', "") } else { bare.replace(',', ".") };
    !is_a_code(text) && !is_a_code(bare) && same_number(text, &plain)
}

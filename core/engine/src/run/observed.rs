//! Keeps the screens of a run that stops or heals, so that a repair can be tried on them.

use super::Runner;
use crate::inputs::Inputs;
use crate::request::looks_like_an_id;
use crate::text::has_digit;
use oaf_model::observation::{OBSERVATION_FORMAT, Observation, View};
use oaf_model::report::{Outcome, Report};
use oaf_model::screen::Screen;

const MOST_VIEWS: usize = 200;
/// A longer number may be a token.
const MOST_KEY_DIGITS: usize = 9;
const LEAST_TOKEN_CHARS: usize = 16;

impl<'a> Runner<'a> {
    /// After the run, `into` is set if it stopped on a screen or healed.
    pub fn keeping(self, into: &'a mut Option<Observation>) -> Self {
        Self { observed: Some(into), ..self }
    }

    pub(super) fn note_view(&mut self, step_id: &str, intent: &str) {
        self.add_view(step_id, intent, false);
    }

    /// The intent tells the task's steps from those of a program that signs in.
    fn add_view(&mut self, step_id: &str, intent: &str, is_a_stop: bool) {
        let is_own = self.whole.steps.iter().any(|step| step.id == step_id && step.intent == intent);
        let into = self.observed.as_deref_mut().filter(|_| is_own && !self.screen.nodes.is_empty());
        let Some(Observation { views, stopped, .. }) = into.map(Option::get_or_insert_default) else {
            return;
        };
        // A step may find its control, and stop at what the page does next.
        views.pop_if(|last| last.step_id == step_id && (!is_a_stop || last.screen == self.screen));
        if views.len() >= MOST_VIEWS {
            views.remove(0);
        }
        views.push(View { step_id: step_id.to_owned(), screen: self.screen.clone() });
        *stopped = is_a_stop;
    }

    pub(super) fn note_stop(&mut self) {
        let failed = self.results.last().filter(|last| !last.ok);
        if let Some((id, intent)) = failed.map(|last| (last.step_id.clone(), last.intent.clone())) {
            self.add_view(&id, &intent, true);
        }
    }

    pub(super) fn finish_views(&mut self, report: &Report) {
        let Some(into) = self.observed.as_deref_mut() else { return };
        *into = into.take().filter(|it| it.stopped || report.heal_count > 0).map(|mut it| {
            it.views.iter_mut().for_each(|view| conceal(&mut view.screen, &self.inputs));
            Observation {
                observation_format: OBSERVATION_FORMAT,
                bundle_digest: self.whole.digest().to_owned(),
                params: self.inputs.params.clone(),
                verified: report.transaction_outcome == Outcome::Verified,
                ..it
            }
        });
    }
}

/// Takes out the run's secrets, and whatever could be a token: the values of hidden fields and in addresses.
pub fn conceal(screen: &mut Screen, inputs: &Inputs) {
    let is_plain = |value: &str| {
        (value.len() <= MOST_KEY_DIGITS && value.bytes().all(|byte| byte.is_ascii_digit()))
            || inputs.params.values().any(|param| param == value)
    };
    let address = |url: &str| {
        let piece = |piece: &str| {
            let bare = piece.trim_end_matches(['?', '&', ';', '#']);
            match bare.split_once('=') {
                Some((key, value)) if !is_plain(value) => format!("{key}={}", &piece[bare.len()..]),
                _ => piece.to_owned(),
            }
        };
        let bare: String = url.split_inclusive(['?', '&', ';', '#']).map(piece).collect();
        let decoded = percent_encoding::percent_decode_str(&bare).decode_utf8_lossy();
        let has_a_login = bare.split('/').nth(2).is_some_and(|host| host.contains('@'));
        if has_a_login || inputs.conceal(&decoded) != decoded {
            return String::new();
        }
        let (origin, rest) = bare.split_at(bare.match_indices('/').nth(2).map_or(0, |(at, _)| at));
        inputs.conceal(&format!("{origin}{}", without_tokens(rest, &is_plain)))
    };
    (screen.url, screen.title) = (address(&screen.url), inputs.conceal(&screen.title));
    for node in &mut screen.nodes {
        node.href = address(&node.href);
        let mut texts = vec![&mut node.name, &mut node.text, &mut node.id, &mut node.test_id];
        if let Some(control) = node.control.as_deref_mut() {
            if control.secret || ((node.hidden || control.kind == "hidden") && !is_plain(&control.value)) {
                control.value.clear();
            }
            texts.extend([&mut control.value, &mut control.label, &mut control.invalid]);
            texts.extend(control.options.iter_mut().flat_map(|one| [&mut one.value, &mut one.label]));
        }
        texts.into_iter().for_each(|text| *text = inputs.conceal(text));
    }
}

/// Each long word that may be a token gives way to its hash, so that equal links stay equal and an id stays an id.
fn without_tokens(path: &str, is_plain: &dyn Fn(&str) -> bool) -> String {
    let ends_a_word = |c: char| "/?&;#=()".contains(c);
    let piece = |piece: &str| {
        let word = piece.trim_end_matches(ends_a_word);
        let unbroken = word.split(|c: char| !c.is_ascii_alphanumeric()).map(str::len).max().unwrap_or(0);
        let is_random = looks_like_an_id(word) || unbroken >= if has_digit(word) { 12 } else { 24 };
        match word.len() >= LEAST_TOKEN_CHARS && is_random && !is_plain(word) {
            true => format!("000{:.8}{}", oaf_model::canon::sha256(word), &piece[word.len()..]),
            false => piece.to_owned(),
        }
    };
    path.split_inclusive(ends_a_word).map(piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use oaf_model::screen::{Control, Node};

    #[test]
    fn no_secret_or_token_is_kept() {
        let field = |kind: &str, value: &str, secret| Node {
            control: Some(Box::new(Control {
                kind: kind.into(),
                value: value.into(),
                secret,
                ..Control::default()
            })),
            ..Node::default()
        };
        let nodes = vec![
            Node {
                text: "Hello, open sesame".into(),
                href: "http://a/open%20sesame".into(),
                ..Node::default()
            },
            field("password", "typed-by-a-person", true),
            field("hidden", "csrf0123456789", false),
            field("hidden", "7", false),
            Node {
                href: "http://a/(S(csrfq2w3e4r5t6y7u8i9))/x?csrfAbCdEfGhIjKlMnOpQrStUv".into(),
                ..Node::default()
            },
        ];
        let mut screen =
            Screen { url: "http://a/p?id=7&sid=abc#token=def".into(), nodes, ..Screen::default() };
        let secrets = [("password".to_owned(), "open sesame".to_owned())].into();
        conceal(&mut screen, &Inputs { secrets, ..Inputs::default() });
        let kept = serde_json::json!(screen).to_string();
        assert!(["sesame", "typed-by", "csrf"].iter().all(|secret| !kept.contains(secret)), "{kept}");
        assert_eq!(screen.url, "http://a/p?id=7&sid=#token=");
        assert!(kept.contains(r#""value":"7""#));
    }
}

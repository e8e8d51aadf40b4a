//! A window's title, which changes with the open record and with unsaved edits.

use oaf_engine::text::{fits, replace_whole, tidy, without_numbers};

const MARKS: [&str; 8] = ["[*]", "*", "•", "●", "[modified]", "(modified)", "[Modified]", "— Edited"];

/// Whether it says that the app holds an unsaved change.
pub fn is_marked(title: &str) -> bool {
    // A bullet between words only parts them.
    let is_a_mark = |mark: &&str| match *mark {
        "•" | "●" => title.starts_with(mark) || title.ends_with(mark),
        _ => title.contains(mark),
    };
    MARKS.iter().any(is_a_mark)
}

pub fn unmarked(title: &str) -> String {
    tidy(&MARKS.iter().fold(title.to_owned(), |title, mark| title.replace(mark, "")))
}

pub fn matches(pattern: &str, title: &str) -> bool {
    let pattern = pattern.to_lowercase();
    pattern.is_empty() || [title, &unmarked(title)].iter().any(|title| fits(&pattern, &title.to_lowercase()))
}

/// What all of a demonstration's titles share, without its values, numbers and folders.
pub fn pattern(titles: &[String], values: &[String]) -> String {
    let blank = |title: &String| {
        values.iter().fold(unmarked(title), |title, value| replace_whole(&title, value, "*"))
    };
    let titles: Vec<_> = titles.iter().map(blank).collect();
    let words = |title: &str| title.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let mut shared = words(titles.first().map_or("", String::as_str));
    shared.retain(|word| titles.iter().all(|title| words(title).contains(word)));
    let plain = |word: &String| without_numbers(word.rsplit(['/', '\\']).next().unwrap_or(word));
    let parts = shared.iter().map(plain).collect::<Vec<_>>().join("*").replace('#', "*");
    let parts: Vec<_> = parts.split('*').filter(|part| part.chars().any(char::is_alphabetic)).collect();
    if parts.is_empty() { String::new() } else { format!("*{}*", parts.join("*")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_learned_title_fits_other_records_but_no_other_file() {
        let seen =
            ["Ledger - /srv/a/clinic.db - Ada K-1".to_owned(), "*Ledger - /srv/a/clinic.db - Bo".into()];
        let learned = pattern(&seen, &["K-1".to_owned()]);
        assert!(matches(&learned, "Ledger - /home/clinic.db - Cy K-9"), "{learned}");
        assert!(!matches(&learned, "Ledger - /srv/a/payroll.db - Ada K-1"), "{learned}");
    }

    #[test]
    fn a_whole_title_may_gain_only_a_mark() {
        assert!(matches("clinic.xhb - HomeBank", "*clinic.xhb - HomeBank"));
        assert!(!matches("clinic.xhb - HomeBank", "old clinic.xhb - HomeBank"));
    }
}

//! The controls beside a list that show more of its rows.

use super::Tree;
use super::signals::name;

/// How far above a list's rows its pager may be.
const MOST_LEVELS: usize = 8;
const NEXT: &str =
    "next older weiter nächste suivant suivante siguiente successiva volgende próxima 次へ 下一页";
const PREVIOUS: &str =
    "previous prev newer vorherige précédent précédente anterior precedente vorige 前へ 上一页";
const MORE: &str = "more mehr weitere plus más altri meer";
const SHOW: &str =
    "load show see view fetch laden anzeigen afficher charger voir cargar mostrar ver mostra toon";
const FILLERS: &str = "go to the page seite página pagina results records rows items entries";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Next,
    More,
    Page(u32),
    /// `»`, which in some pagers goes to the last page.
    Onward,
    Previous,
}

/// What a control would do to a list, going by what it is called.
pub fn turn_of(tree: &Tree, at: usize) -> Option<Turn> {
    let (node, name) = (tree.node(at), name(tree, at).to_lowercase());
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let mut words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    words.retain(|word| !word.is_empty() && !is_in(FILLERS, word));
    let number = words.first().and_then(|word| word.parse().ok()).filter(|_| words.len() == 1);
    words.retain(|word| !crate::text::has_digit(word));
    let has = |list: &str| words.iter().any(|word| is_in(list, word));
    let is_marked = |marks: &str| {
        let classes = tree.lineage(at).take(2).map(|up| &tree.node(up).class).filter(|_| words.is_empty());
        let mut own = classes.chain([&node.rel]).flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
        own.any(|word| is_in(marks, word))
    };
    Some(match (name.as_str(), number) {
        (_, Some(number)) => Turn::Page(number),
        ("›" | ">" | "→" | "❯" | "▶", _) => Turn::Next,
        ("‹" | "<" | "←" | "❮" | "◀", _) => Turn::Previous,
        _ if (words.len() == 1 && has(NEXT)) || is_marked("next") => Turn::Next,
        _ if (words.len() == 1 && has(PREVIOUS)) || is_marked("prev previous") => Turn::Previous,
        ("»" | ">>", _) => Turn::Onward,
        _ if has(MORE) && words.len() <= 3 && (has(SHOW) || name.ends_with("results")) => Turn::More,
        _ => return None,
    })
}

/// The usable controls of the pager that is nearest to `rows`.
pub fn beside(tree: &Tree, rows: &[usize]) -> Vec<(Turn, usize)> {
    let (Some(&first), Some(&last)) = (rows.first(), rows.last()) else { return Vec::new() };
    let in_rows = first..tree.subtree(last).end;
    let is_disabled = |at: usize| {
        let marked = |up: usize| tree.node(up).class.split([' ', '-']).any(|class| class == "disabled");
        tree.node(at).disabled || tree.lineage(at).take(2).any(marked)
    };
    for scope in tree.lineage(last).skip(1).take(MOST_LEVELS) {
        let scope = tree.subtree(scope);
        // Below the list first: what is above may be another list's.
        let outside = (in_rows.end..scope.end).chain(scope.start..in_rows.start);
        let controls = outside.filter(|&at| tree.is_pressable(at) && !tree.is_field(at));
        let mut turns: Vec<_> = controls.filter_map(|at| Some((turn_of(tree, at)?, at))).collect();
        if !turns.is_empty() {
            turns.retain(|(_, at)| !is_disabled(*at));
            turns.sort_by_key(|(turn, _)| *turn);
            return turns;
        }
    }
    Vec::new()
}

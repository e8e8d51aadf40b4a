//! Whether a control with another name is the same control renamed, or another in its place.
//!
//! "Submit claim" can be yesterday's "Save"; "Delete" cannot, whatever its id. A verb that is not
//! listed here is in doubt, and so is a stop.

/// Each line is one act. A word may stand for several.
const ACTS: [&str; 6] = [
    "save submit send store apply confirm commit update finish complete done ok okay yes record file post \
     book register create add enter log continue speichern absenden senden übernehmen enregistrer valider \
     envoyer guardar enviar salva salvar invia opslaan",
    "search find go lookup look filter query suchen rechercher chercher buscar cerca zoeken",
    "open view show details detail select choose pick edit change modify amend update manage review \
     öffnen anzeigen bearbeiten ouvrir voir modifier abrir ver editar apri modifica openen bewerken",
    "next continue proceed forward review weiter suivant continuer siguiente continuar avanti volgende",
    "new add create start neu hinzufügen nouveau ajouter nuevo añadir nuovo aggiungi nieuw toevoegen",
    "login signin sign log anmelden connexion",
];

/// Words that make a control do something else, wherever they stand in its name.
const CONTRARY: &str = "delete remove erase trash bin destroy purge cancel discard abort abandon reset clear \
    undo revert archive void reject deny decline refuse refund reverse withdraw revoke discharge deactivate \
    disable suspend terminate merge duplicate copy clone draft preview print export logout out not no don \
    never without all löschen entfernen abbrechen verwerfen supprimer annuler eliminar borrar cancelar \
    elimina annulla verwijderen annuleren";
/// These do so only as the first word: "Save and close" still saves.
const CONTRARY_FIRST: &str = "close back previous skip exit";
const FILLERS: &str = "a an the this my your to up in now it changes change form entry";

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The acts that a name's first verb may stand for, one bit each, and its other words.
fn parse(name: &str) -> (u8, Vec<String>) {
    let acts = |word: &str| ACTS.iter().fold(0, |bits, act| bits << 1 | u8::from(is_in(act, word)));
    let mut words = words(name);
    // The verb comes first, or last as in German.
    let verb = [0, words.len().saturating_sub(1)]
        .into_iter()
        .find(|&at| words.get(at).is_some_and(|word| acts(word) != 0));
    let bits = verb.map_or(0, |at| acts(&words.remove(at)));
    words.retain(|word| !is_in(FILLERS, word));
    (bits, words)
}

pub fn names_an_act(name: &str) -> bool {
    parse(name).0 != 0 || is_contrary("", name)
}

/// Whether it begins with a verb that is never a record's status, as "Done" or "Open" may be.
pub fn is_a_save(name: &str) -> bool {
    words(name).first().is_some_and(|word| is_in("save submit send apply", word))
}

/// Whether `new` has a word such as "delete" that `old` lacks.
pub fn is_contrary(old: &str, new: &str) -> bool {
    let (old, new) = (words(old), words(new));
    let is_new = |word: &&String| !old.contains(word);
    new.iter().filter(is_new).any(|word| is_in(CONTRARY, word))
        || new.first().filter(is_new).is_some_and(|word| is_in(CONTRARY_FIRST, word))
}

/// Enough for a control that kept its id: the same act, or the old name with words added or dropped.
pub fn is_same_act(old: &str, new: &str) -> bool {
    let (first, second) = (words(old), words(new));
    let same_start = first.first().is_some_and(|word| second.first() == Some(word));
    (same_start || parse(old).0 & parse(new).0 != 0) && !is_contrary(old, new) && !is_contrary(new, old)
}

/// Enough with nothing else to go by: the same act, on the same thing or on one left unsaid.
pub fn is_reworded(old: &str, new: &str) -> bool {
    let ((old_acts, old_rest), (new_acts, new_rest)) = (parse(old), parse(new));
    let (short, long) =
        if old_rest.len() < new_rest.len() { (old_rest, new_rest) } else { (new_rest, old_rest) };
    let says_more = |word: &String| is_in("and as", word) || crate::text::has_digit(word);
    old_acts & new_acts != 0
        && is_same_act(old, new)
        && (short == long || (short.is_empty() && long.len() <= 2 && !long.iter().any(says_more)))
}

pub fn shares_a_word(old: &str, new: &str) -> bool {
    let stems = |name| {
        let words = words(name).into_iter().filter(|word| !is_in(FILLERS, word) && word != "of");
        words.map(|word| word.trim_end_matches('s').to_owned()).collect::<Vec<_>>()
    };
    let old = stems(old);
    stems(new).iter().any(|word| old.contains(word))
}

/// Whether two icons' classes differ only in their state or their icon set, as `fa-save` and `bi-save`.
pub fn is_same_picture(old: &str, new: &str) -> bool {
    let pictures = |classes: &str| -> Vec<String> {
        let pictures = classes
            .split(' ')
            .filter_map(|class| class.split_once('-'))
            .map(|(_, picture)| picture.to_owned());
        pictures.filter(|picture| !is_in("solid regular light lg sm fw icon", picture)).collect()
    };
    let (old, new) = (pictures(old), pictures(new));
    old.is_empty() || new.is_empty() || old.iter().any(|picture| new.contains(picture))
}

/// "Amount" and "Amount (USD)".
pub fn is_same_label(old: &str, new: &str) -> bool {
    let has_a_hint = |long: &str, short: &str| {
        long.ends_with(')') && long.split_once('(').is_some_and(|(label, _)| words(label) == words(short))
    };
    !words(old).is_empty() && (words(old) == words(new) || has_a_hint(old, new) || has_a_hint(new, old))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_keeps_the_act_and_its_object() {
        for (old, new) in [("Save", "Submit claim"), ("Save claim", "Submit claim"), ("Open", "View")] {
            assert!(is_reworded(old, new), "{old} to {new}");
        }
        for new in ["Delete", "Save draft", "Don't save", "Save and add another", "Escalate", "Close"] {
            assert!(!is_reworded("Save", new), "{new}");
        }
        assert!(!is_reworded("Add claim", "Add note"));
        assert!(is_same_act("Save", "Save and close") && !is_same_act("Save claim", "Void claim"));
        assert!(!is_same_act("Save draft", "Save"));
    }
}

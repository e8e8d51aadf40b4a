//! Which step of a repaired program stands for which of the prior one. A new recording numbers them anew.

use serde_json::Value;

/// For each of `new`, its counterpart in `old`. Order is kept, so a step that moved is one removed and one added.
pub(super) fn counterparts(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut best = vec![vec![0u32; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let paired = likeness(&old[i], &new[j]).map_or(0, |score| score + best[i + 1][j + 1]);
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut pairs, mut i, mut j) = (vec![None; new.len()], 0, 0);
    while i < old.len() && j < new.len() {
        if likeness(&old[i], &new[j]).is_some_and(|score| best[i][j] == score + best[i + 1][j + 1]) {
            pairs[j] = Some(i);
            (i, j) = (i + 1, j + 1);
        } else if best[i][j] == best[i + 1][j] {
            i += 1;
        } else {
            j += 1;
        }
    }
    pairs
}

fn likeness(old: &Value, new: &Value) -> Option<u32> {
    if ["action", "param", "risk"].iter().any(|key| old[key] != new[key]) {
        return None;
    }
    let (was, is) = (&old["target"], &new["target"]);
    let shared = |key: &&&str| !was[**key].is_null() && was[**key] == is[**key];
    let signals =
        ["name", "id", "test_id", "field", "link", "row"].iter().filter(shared).map(|_| 3).sum::<u32>();
    let is_as_listed = was["row"].is_null() == is["row"].is_null();
    Some(
        1 + signals
            + u32::from(old["id"] == new["id"])
            + 2 * u32::from(is_as_listed)
            + 8 * u32::from(was == is),
    )
}

//! Whether a statement is one query, for a connection that we cannot make read-only.
//!
//! It guards against slips in a dialect that we do not know, so whatever dialects read differently is
//! refused. A query can still call a function that writes: only the account's rights stop that.

/// Outside quotes, each of these writes, or runs something that may.
const WRITING: &str = "insert update delete merge upsert replace into returning drop alter create truncate grant \
    revoke attach detach pragma vacuum exec execute call commit set nextval";
/// Functions with effects that a rollback does not undo.
const ACTING: &str =
    "nextval setval lo_import lo_export load_extension pg_sleep sleep benchmark openquery openrowset";

/// The query without its closing semicolon.
pub fn single_query(sql: &str) -> Result<&str, String> {
    let sql = sql.trim().trim_end_matches(|c: char| c == ';' || c.is_whitespace());
    let refuse =
        |what: &str| Err(format!("the statement must be one SELECT that only reads, but it has {what}"));
    let is_wordy = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let listed = |list: &str, word: &str| list.split_whitespace().any(|one| one == word);
    let (mut rest, mut first, mut before) = (sql, true, ' ');
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '\'' | '"' | '`' => rest[1..].find(c).map(|end| end + 2),
            _ if is_wordy(c) => Some(rest.find(|c| !is_wordy(c)).unwrap_or(rest.len())),
            _ => Some(c.len_utf8()),
        };
        let Some((token, after)) = length.map(|length| rest.split_at(length)) else {
            return refuse("a quote that is never closed");
        };
        let word = token.trim_matches(['"', '`']).to_lowercase();
        let is_called = after.trim_start().starts_with('(');
        let bracket_holds_a_quote =
            || after.split(']').next().is_some_and(|inner| inner.contains(['\'', '"', '`']));
        match c {
            ';' => return refuse("a second statement"),
            _ if c == '#' || rest.starts_with("--") || rest.starts_with("/*") || rest.starts_with("//") => {
                return refuse("a comment; remove it");
            }
            _ if token.contains('\\')
                || (c == '$' && token[1..].contains('$'))
                || (c == '\'' && matches!(before, 'q' | 'Q'))
                || (c == '[' && bracket_holds_a_quote()) =>
            {
                return refuse("quoting that databases read differently; pass that text as a parameter");
            }
            _ if c == '(' || c.is_whitespace() => {}
            _ if std::mem::take(&mut first) && !matches!(word.as_str(), "select" | "with") => {
                return refuse("another beginning than SELECT or WITH");
            }
            _ if is_called && (listed(ACTING, &word) || word.starts_with("dblink")) => {
                return refuse(&format!("a call of {word}"));
            }
            // REPLACE(...) is a function, and :name a parameter.
            _ if (is_called && word == "replace") || before == ':' => {}
            _ if is_wordy(c) && listed(WRITING, word.trim_start_matches(|c: char| c.is_ascii_digit())) => {
                return refuse(&format!(
                    "the word {}; if that is a name, put it in quotes",
                    word.to_uppercase()
                ));
            }
            _ => {}
        }
        (rest, before) = (after, token.chars().next_back().unwrap_or(' '));
    }
    if first { refuse("no text") } else { Ok(sql) }
}

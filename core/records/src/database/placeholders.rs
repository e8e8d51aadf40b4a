//! Turning the `%(name)s` and `:name` of a `sql_query` into the server's own placeholders.

use crate::sql::{Driver, not_a_select};
use crate::{Result, invalid};
use oaf_model::Params;

/// The statement, and the value for each of its placeholders. Quoted text and comments are left alone.
pub(super) fn bind(sql: &str, params: &Params, driver: Driver) -> Result<(String, Vec<String>)> {
    // Python's drivers read `%%` as `%`, even inside quotes, in a query that has such parameters.
    let is_python_style = params.keys().any(|name| sql.contains(&format!("%({name})s")));
    let (mut out, mut names) = (String::new(), Vec::<&str>::new());
    let (mut rest, mut started, mut ended) = (sql, false, false);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest, driver).unwrap_or(rest.len()));
        rest = after;
        if piece.trim().is_empty() || is_comment(piece, driver) {
            out += piece;
            continue;
        }
        let opens = ["select", "with", "("].iter().any(|word| piece.eq_ignore_ascii_case(word));
        if (ended && piece != ";") || !(started || opens) {
            return Err(not_a_select());
        }
        (started, ended) = (true, piece == ";");
        let python = piece.strip_prefix("%(").and_then(|name| name.strip_suffix(")s"));
        match python.or(piece.strip_prefix(':').filter(|name| params.contains_key(*name))) {
            Some(name) if driver == Driver::Postgres => {
                if !names.contains(&name) {
                    names.push(name);
                }
                out += &format!("${}", names.iter().take_while(|known| **known != name).count() + 1);
            }
            Some(name) => {
                names.push(name);
                out.push('?');
            }
            None if ended => {}
            None if is_python_style => out += &piece.replace("%%", "%"),
            None => out += piece,
        }
    }
    let value = |name: &str| {
        params.get(name).cloned().ok_or_else(|| invalid(format!("add `{name}` to `sql_query_params`")))
    };
    Ok((out, names.into_iter().map(value).collect::<Result<_>>()?))
}

fn is_comment(text: &str, driver: Driver) -> bool {
    if driver == Driver::Postgres {
        return text.starts_with("--") || text.starts_with("/*");
    }
    let dashes = text.strip_prefix("--").is_some_and(|rest| rest.starts_with(char::is_whitespace));
    // MySQL runs what is inside `/*! ... */`.
    let runs = text.starts_with("/*!") || text.starts_with("/*M!");
    dashes || text.starts_with('#') || (text.starts_with("/*") && !runs)
}

/// The length of the word, placeholder, comment or quoted text at the start. `None`: it runs to the end.
fn piece_length(text: &str, driver: Driver) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let through = |from: usize, end: &str| Some(from + text[from..].find(end)? + end.len());
    let word_from = |from: usize| Some(from + text[from..].find(|c| !is_word(c))?);
    let first = text.chars().next()?;
    match first {
        _ if is_comment(text, driver) && first == '/' => through(2, "*/"),
        _ if is_comment(text, driver) => through(1, "\n"),
        '\'' | '"' if driver == Driver::Mysql => escaped_end(text, 1, first),
        'e' | 'E' if driver == Driver::Postgres && text[1..].starts_with('\'') => escaped_end(text, 2, '\''),
        '\'' | '"' | '`' => through(1, &text[..1]),
        '$' if driver == Driver::Postgres && text[word_from(1)?..].starts_with('$') => {
            let tag = word_from(1)? + 1;
            through(tag, &text[..tag])
        }
        _ if text.starts_with("::") || text.starts_with("%%") => Some(2),
        '%' if text.starts_with("%(") && word_from(2).is_some_and(|at| text[at..].starts_with(")s")) => {
            through(2, ")s")
        }
        ':' => word_from(1),
        _ if is_word(first) => word_from(0),
        _ => Some(first.len_utf8()),
    }
}

fn escaped_end(text: &str, from: usize, quote: char) -> Option<usize> {
    let mut ends = text[from..].match_indices(quote).map(|(at, _)| from + at);
    ends.find(|at| (at - text[..*at].trim_end_matches('\\').len()).is_multiple_of(2)).map(|at| at + 1)
}

//! Shell patterns, as Python's `fnmatch` has them: `*` crosses slashes and nothing escapes.

pub fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Where to carry on if what follows the latest `*` does not match here.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            (pattern, retry) = (rest, Some((rest, text)));
            continue;
        }
        let Some((c, rest)) = split_first(text) else {
            return pattern.is_empty();
        };
        if let Some(after) = match_one(pattern, c) {
            (pattern, text) = (after, rest);
            continue;
        }
        retry = retry.and_then(|(pattern, text)| Some((pattern, split_first(text)?.1)));
        match retry {
            Some(place) => (pattern, text) = place,
            None => return false,
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

/// The rest of the pattern, if its first element matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((is_negated, members, rest)) = split_set(rest)
    {
        return (set_holds(members, c) != is_negated).then_some(rest);
    }
    (first == '?' || first == c).then_some(rest)
}

/// Nothing if the set is never closed, which makes its `[` an ordinary character.
fn split_set(pattern: &str) -> Option<(bool, &str, &str)> {
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let (end, _) = body.char_indices().skip(1).find(|(_, c)| *c == ']')?;
    Some((body.len() < pattern.len(), &body[..end], &body[end + 1..]))
}

fn set_holds(mut members: &str, c: char) -> bool {
    while let Some((low, rest)) = split_first(members) {
        let range_end = rest.strip_prefix('-').and_then(split_first);
        let (high, rest) = range_end.unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
        members = rest;
    }
    false
}

/// Whether `text` holds any of the characters that make a pattern.
pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

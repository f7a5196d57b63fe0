//! Secrets that are known by their shape, wherever they come from: private keys and URLs' passwords.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::SHORTEST;

/// How the first and the last line of a private key end, in PEM and in PGP's armour.
const KEY_MARKS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
/// Beside a single mark, as in a diff that shows a part of a key, a shorter run may be a word.
const SHORTEST_LOOSE_RUN: usize = 32;

/// The places in `text` to mask.
pub fn places(text: &str) -> Vec<Range<usize>> {
    [key_material(text), url_passwords(text)].concat()
}

/// The secrets in a value, to be masked wherever else they turn up.
pub fn secrets_in(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for password in url_passwords(text).into_iter().map(|place| &text[place]) {
        found.push(percent_decode_str(password).decode_utf8_lossy().into());
    }
    let runs = key_material(text).into_iter().map(|place| &text[place]);
    found.extend(
        runs.filter(|run| run.len() >= SHORTEST_LOOSE_RUN / 2)
            .map(String::from),
    );
    found.retain(|secret: &String| secret.chars().count() >= SHORTEST);
    found
}

fn url_passwords(text: &str) -> Vec<Range<usize>> {
    let password = |(at, separator): (usize, &str)| {
        let start = at + separator.len();
        let ends_authority = |c: char| c.is_whitespace() || "/\"<>".contains(c);
        let authority = text[start..].split(ends_authority).next()?;
        let (login, _) = authority.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        // `http://host:80?to=a@b` has no login.
        let (port, _) = password.split_once(['?', '#', ',']).unwrap_or_default();
        let is_password = !password.is_empty() && port.parse::<u16>().is_err();
        is_password.then(|| start + user.len() + 1..start + login.len())
    };
    // Most texts have no login, and one byte is quicker to look for.
    if !text.contains('@') {
        return Vec::new();
    }
    text.match_indices("://").filter_map(password).collect()
}

/// The runs of base64 after a key's first line, or before its last.
fn key_material(text: &str) -> Vec<Range<usize>> {
    if !text.contains("PRIVATE KEY") {
        return Vec::new();
    }
    let (mut places, mut start, mut is_open) = (Vec::new(), 0, false);
    for (line, opens) in marks(text) {
        let shortest = match (is_open, opens) {
            (false, true) => usize::MAX,
            (true, false) => 1,
            _ => SHORTEST_LOOSE_RUN,
        };
        places.extend(base64_runs(text, start..line.start, shortest));
        (start, is_open) = (line.end, opens);
    }
    if is_open {
        places.extend(base64_runs(text, start..text.len(), SHORTEST_LOOSE_RUN));
    }
    places
}

/// The first and last lines of keys, in order, each with whether it is a first.
fn marks(text: &str) -> Vec<(Range<usize>, bool)> {
    let mut marks = Vec::new();
    for (opening, opens) in [("-----BEGIN ", true), ("-----END ", false)] {
        for (start, _) in text.match_indices(opening) {
            let in_label = |c: char| c.is_ascii_alphanumeric() || c == ' ';
            let rest = text[start + opening.len()..].trim_start_matches(in_label);
            let line = start..text.len() - rest.len() + "-----".len();
            let is_of_key = |line: &str| KEY_MARKS.iter().any(|mark| line.ends_with(mark));
            if text.get(line.clone()).is_some_and(is_of_key) {
                marks.push((line, opens));
            }
        }
    }
    marks.sort_by_key(|(line, _)| line.start);
    marks
}

fn base64_runs(text: &str, within: Range<usize>, shortest: usize) -> Vec<Range<usize>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (mut runs, mut end) = (Vec::new(), within.start);
    let bytes = text.as_bytes().get(within).unwrap_or_default();
    for run in bytes.chunk_by(|a, b| is_digit(a) == is_digit(b)) {
        // Neither a diff's plus sign nor the letter of `\n` is a part of the key.
        let skipped = match (&text.as_bytes()[..end], run) {
            ([.., b'\n'], [b'+', ..]) | ([.., b'\\'], [b'n', ..]) => 1,
            _ => 0,
        };
        let start = end + skipped;
        end += run.len();
        if run.iter().all(is_digit) && end - start >= shortest {
            runs.push(start..end);
        }
    }
    runs
}

//! Secrets that are ordinary words, such as `password: root`, and turn up by chance.

use std::ops::Range;

const LONGEST_WORD: usize = 12;
/// A longer word is hardly ever a part of a name by chance.
const LONGEST_PART: usize = 8;
const LONGEST_NUMBER: usize = 5;
/// How far back the start of a path is looked for.
const LONGEST_PATH: usize = 256;

/// Letters in lower case, perhaps after a capital; or a small number.
fn is_word(text: &str) -> bool {
    let rest = text.strip_prefix(|c: char| c.is_ascii_uppercase());
    let is_letters = rest.unwrap_or(text).bytes().all(|c| c.is_ascii_lowercase());
    let is_digits = text.bytes().all(|c| c.is_ascii_digit());
    (is_letters && text.len() <= LONGEST_WORD) || (is_digits && text.len() <= LONGEST_NUMBER)
}

/// Whether this is a name such as `diff` or `old_version`, which gives a result its structure.
pub fn is_name(text: &str) -> bool {
    text.split('_').all(is_word)
}

/// Whether what stands at `place` is an ordinary word, and only a part of a longer name or a path.
pub fn is_coincidence(text: &str, place: &Range<usize>) -> bool {
    if !text.get(place.clone()).is_some_and(is_word) {
        return false;
    }
    let (before, after) = (
        &text.as_bytes()[..place.start],
        &text.as_bytes()[place.end..],
    );
    let continues = match after {
        [b'-' | b'_' | b'.', next, ..] | [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    let is_continuation = match before {
        // After an escape, or as the value of a short option: `mysql -proot`.
        [.., b'\\', _] | [.., b'%', _, _] | [.., b' ' | b'\'' | b'"', b'-', _] => false,
        [.., last, b'-' | b'_' | b'.'] | [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    };
    (place.len() <= LONGEST_PART && (continues || is_continuation)) || ends_in_path(before)
}

/// A URL's path does not count, since tokens are written there.
fn ends_in_path(before: &[u8]) -> bool {
    let in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/._-~".contains(byte);
    let backwards = before.iter().rev().take(LONGEST_PATH);
    let (earlier, path) = before.split_at(before.len() - backwards.take_while(in_path).count());
    let starts_word = earlier
        .last()
        .is_none_or(|last| b" \t\n'\"`=:,+>([".contains(last));
    let path = match path {
        [b'-' | b'~' | b'.', rest @ ..] | rest => rest,
    };
    starts_word && path.starts_with(b"/") && !path.starts_with(b"//")
}

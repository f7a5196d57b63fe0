//! The expected values are Python 3.11's.

use proptest::prelude::*;

use super::*;
use crate::value::arbitrary::{seeded, text_of};

fn sub(pattern: &str, template: &str, text: &str) -> Result<String, Error> {
    Ok(Regex::new(pattern, Flags::default())?
        .sub(template, text, 0)?
        .0)
}

#[test]
fn globs_cross_slashes_and_escape_nothing() {
    for (pattern, text) in [
        ("*.c?", "a/b.cé"),
        ("[!a-c]", "d"),
        ("[]-]", "]"),
        ("a[", "a["),
        (r"\*", r"\x"),
    ] {
        assert!(glob(pattern, text), "{pattern} on {text}");
    }
    for (pattern, text) in [
        ("a", "ab"),
        ("A*", "a"),
        ("[^a]", "b"),
        ("[c-a]", "b"),
        ("?", ""),
    ] {
        assert!(!glob(pattern, text), "{pattern} on {text}");
    }
}

#[test]
fn substitutes_as_python_does() {
    for (pattern, template, text, expected) in [
        ("a$", "X", "a\na\n", "a\nX\n"),
        (r"(?m)^#\s*", "", "# a\n# b", "a\nb"),
        (r"a\Z", "X", "a\n", "a\n"),
        ("x*", "-", "axb", "-a--b-"),
        ("|a", "-", "a", "---"),
        (r"(?P<n>a)(b)?", r"\g<n>\2\1\n\.", "a", "aa\n\\."),
        (r"[[&&]{,2}{\<", "X", "&[{<", "X"),
        ("(?x) a [ ] b  # comment", "X", "a b", "X"),
        (r"(?i:a)(?<!b)(.)\1", "X", "Abb aBb", "X aBb"),
    ] {
        assert_eq!(sub(pattern, template, text).unwrap(), expected, "{pattern}");
    }
}

#[test]
fn refuses_what_python_refuses() {
    for (pattern, template) in [
        ("(a", ""),
        ("a)", ""),
        (r"\h", ""),
        ("[b-a]", ""),
        ("a", r"\1"),
        ("a", r"\d"),
    ] {
        assert!(
            sub(pattern, template, "").is_err(),
            "{pattern} to {template}"
        );
    }
}

const SPECIAL: &[&str] = &[
    "a", "é", "\\", "[", "]", "^", "-", "(", ")", "?", "P<", ">", "{", "}", "1", "0", ",", "*",
    "|", "$", "x", "g<", " ", "#", "\n",
];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn escaped_text_matches_itself_and_no_pattern_panics(text in text_of(SPECIAL, "", 8)) {
        let _ = (sub(&text, "", &text), sub("(a)", &text, "a"), glob(&text, &text));
        prop_assert_eq!(sub(&format!(r"(?x)\A{}\Z", escape(&text)), "X", &text), Ok("X".into()));
    }
}

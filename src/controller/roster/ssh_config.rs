//! The syntax of ssh_config: its lines, its `Include` and its patterns.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::config::{expand_glob, text};
use crate::diagnostic::Diagnostic;
use crate::system::passwd::expand_home;
use crate::value::pattern::glob;

pub const SYSTEM_FOLDER: &str = "/etc/ssh";
const DEEPEST_INCLUDE: usize = 16;

/// The options that can only take trust away, and so are never lost when options are combined.
const LIMITS_ON_TRUST: [&str; 6] = [
    "CASignatureAlgorithms",
    "KnownHostsCommand",
    "RefuseConnection",
    "RequiredRSASize",
    "RevokedHostKeys",
    "RSAMinSize",
];

#[derive(Clone, Debug)]
pub struct Line {
    /// As the user spelled it. Compare with [`Line::is`].
    pub keyword: String,
    /// The rest of the line, unsplit.
    pub value: String,
    pub origin: Origin,
    /// For an `Include`, the lines of each file that it names.
    pub included: Vec<Vec<Line>>,
    /// Whether the system's file holds it or includes it, as Red Hat's does its crypto policy.
    is_from_system: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// The roster or the command line.
    Given,
    /// With the number of the line.
    File(PathBuf, usize),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Given => out.write_str("the SSH options"),
            Self::File(path, line) => write!(out, "{}, line {line}", path.display()),
        }
    }
}

impl Line {
    /// An option as `ssh -o` takes it. Nothing for a blank line or a comment.
    pub fn given(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('#') {
            return None;
        }
        let end = text.find([' ', '\t', '=']).unwrap_or(text.len());
        let (keyword, rest) = text.split_at(end);
        let rest = rest.trim_start();
        Some(Self {
            keyword: keyword.into(),
            value: rest.strip_prefix('=').unwrap_or(rest).trim_start().into(),
            origin: Origin::Given,
            included: Vec::new(),
            is_from_system: false,
        })
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.keyword.eq_ignore_ascii_case(keyword)
    }

    pub fn is_from_system(&self) -> bool {
        self.is_from_system
    }

    pub fn limits_trust(&self) -> bool {
        LIMITS_ON_TRUST.iter().any(|keyword| self.is(keyword))
    }

    /// The value's words, without their quotes or a closing comment.
    pub fn words(&self) -> Vec<String> {
        let unquoted = || self.value.split_whitespace().map(String::from).collect();
        shlex::split(&self.value).unwrap_or_else(unquoted)
    }

    pub fn word(&self) -> String {
        self.words().into_iter().next().unwrap_or_default()
    }

    /// Only a comment may hold bytes that are not UTF-8: a path would name another file.
    pub fn check_encoding(&self) -> Result<(), Diagnostic> {
        if self.words().concat().contains(char::REPLACEMENT_CHARACTER) {
            let fault = self.fault("its value is not UTF-8");
            return Err(fault.hint("save the file as UTF-8".to_owned()));
        }
        Ok(())
    }

    pub fn fault(&self, cause: impl fmt::Display) -> Diagnostic {
        Diagnostic::new(
            format!("cannot use `{}` in {}", self.keyword, self.origin),
            cause,
        )
    }
}

/// The lines of a file, none if it does not exist. A relative `Include` starts from `base`.
pub fn read(path: &Path, base: &Path) -> Result<Vec<Line>, Diagnostic> {
    read_nested(path, base, 0, false)
}

fn read_nested(
    path: &Path,
    base: &Path,
    depth: usize,
    is_from_system: bool,
) -> Result<Vec<Line>, Diagnostic> {
    let is_from_system = is_from_system || path.starts_with(SYSTEM_FOLDER);
    let bytes = super::read_optional(path)?;
    let mut lines = Vec::new();
    let whole = text::decode_loosely(&bytes, &path.display().to_string())?;
    for (text, number) in whole.lines().zip(1..) {
        let Some(mut line) = Line::given(text) else {
            continue;
        };
        line.origin = Origin::File(path.into(), number);
        line.is_from_system = is_from_system;
        if line.is("Include") {
            line.check_encoding()?;
            if depth == DEEPEST_INCLUDE {
                return Err(line.fault("the files include each other without end"));
            }
            for pattern in line.words() {
                let files = expand_glob(&base.join(expand_home(&pattern)));
                for file in files.into_iter().filter(|file| file.is_file()) {
                    line.included
                        .push(read_nested(&file, base, depth + 1, is_from_system)?);
                }
            }
        }
        lines.push(line);
    }
    Ok(lines)
}

/// Splits `host`, `host:port` or `[address]:port`.
pub fn split_port(address: &str) -> (&str, Option<&str>) {
    match address
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        Some((host, rest)) => (host, rest.strip_prefix(':')),
        None => match address.split_once(':') {
            Some((host, port)) if !port.contains(':') => (host, Some(port)),
            _ => (address, None),
        },
    }
}

/// Whether `text` matches one of OpenSSH's `patterns`, and none of those that start with `!`.
pub fn matches_list<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>, text: &str) -> bool {
    let mut matched = false;
    for pattern in patterns {
        match pattern.as_ref().strip_prefix('!') {
            Some(refused) if matches(refused, text) => return false,
            Some(_) => {}
            None => matched |= matches(pattern.as_ref(), text),
        }
    }
    matched
}

/// Only `*` and `?` are special: brackets are part of names such as `[host]:2222`.
fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(text);
    }
    let pattern = pattern.to_ascii_lowercase().replace('[', "[[]");
    glob(&pattern, &text.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::value::arbitrary::seeded(500))]

        #[test]
        fn a_line_gives_back_the_words_that_were_quoted_in_it(
            keyword in "[A-Za-z]{1,8}",
            gap in "[ \t]{1,2}| ?= ?",
            words in prop::collection::vec("[a-c%~*=#' é]{0,6}", 1..4),
            comment in "( #[a-c\"' ]{0,5})?",
        ) {
            let quoted = Vec::from_iter(words.iter().map(|word| format!("\"{word}\"")));
            let line = Line::given(&format!(" {keyword}{gap}{}{comment}", quoted.join(" "))).unwrap();
            prop_assert!(line.is(&keyword.to_uppercase()));
            prop_assert_eq!(line.words(), words);
        }
    }

    #[test]
    fn a_line_takes_spaces_or_an_equals_sign() {
        for text in ["Port 22", "port=22", "  PORT = \"22\" # usual"] {
            let line = Line::given(text).unwrap();
            assert!(line.is("Port"));
            assert_eq!(line.words(), ["22"]);
        }
        assert!(Line::given(" # Port 22").is_none());
    }

    #[test]
    fn a_negated_pattern_wins() {
        assert!(matches_list(["*.lan", "!db?.lan"], "WEB1.lan"));
        assert!(!matches_list(["*.lan", "!db?.lan"], "db1.lan"));
        assert!(!matches_list(["!db1"], "web1"));
        assert!(matches_list(["[*.lan]:2222"], "[web1.lan]:2222"));
    }

    #[test]
    fn a_file_that_includes_itself_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        std::fs::write(&file, "Include conf*\n").unwrap();
        let error = read(&file, folder.path()).unwrap_err();
        assert!(error.cause().contains("without end"));
    }
}

//! Shell patterns and regular expressions, as Python has them.

mod glob;
mod template;
#[cfg(test)]
mod tests;
mod translate;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fancy_regex::{RegexBuilder, RegexInput};

pub use glob::{glob, is_glob};

/// Enough to search a file of many megabytes, and still an end to a pattern that would never finish.
const MOST_BACKTRACKING: usize = 50_000_000;
const MOST_KEPT: usize = 64;
const LONGEST_KEPT: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

impl Flags {
    /// From the sum of Python's constants, such as 8 for `re.MULTILINE`.
    pub fn from_bits(bits: i128) -> Self {
        Self {
            ignore_case: bits & 2 != 0,
            multiline: bits & 8 != 0,
            dot_all: bits & 16 != 0,
            verbose: bits & 64 != 0,
            ascii: bits & 256 != 0,
        }
    }

    /// The value of Python's constant with this name, in either case.
    pub fn bit_named(name: &str) -> Option<i128> {
        Some(match name.to_ascii_uppercase().as_str() {
            "NOFLAG" => 0,
            "I" | "IGNORECASE" => 2,
            "L" | "LOCALE" => 4,
            "M" | "MULTILINE" => 8,
            "S" | "DOTALL" => 16,
            "U" | "UNICODE" => 32,
            "X" | "VERBOSE" => 64,
            "A" | "ASCII" => 256,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("`{pattern}` is not a valid regular expression: {cause}")]
    Syntax { pattern: String, cause: String },
    #[error("`{template}` is not a valid replacement: {cause}")]
    Template { template: String, cause: String },
    #[error("the regular expression `{0}` backtracks too much on this text")]
    TooSlow(String),
}

impl Error {
    fn syntax(pattern: &str, cause: impl ToString) -> Self {
        let (pattern, cause) = (pattern.into(), cause.to_string());
        Self::Syntax { pattern, cause }
    }
}

#[derive(Clone, Debug)]
pub struct Regex {
    pattern: String,
    compiled: Arc<fancy_regex::Regex>,
    /// The same without its empty matches, or nothing if it has no others.
    never_empty: OnceLock<Option<fancy_regex::Regex>>,
}

#[derive(Clone, Debug)]
pub struct Match<'t> {
    text: &'t str,
    /// The whole match, then each group.
    spans: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    /// In bytes.
    pub fn range(&self) -> Range<usize> {
        self.spans.first().cloned().flatten().unwrap_or_default()
    }

    pub fn as_str(&self) -> &'t str {
        self.group(0).unwrap_or_default()
    }

    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.text.get(self.spans.get(index)?.clone()?)
    }

    /// Python's `groups()`: from the first on.
    pub fn groups(&self) -> Vec<Option<&'t str>> {
        (1..self.spans.len())
            .map(|index| self.group(index))
            .collect()
    }
}

impl Regex {
    /// The latest patterns are kept: each host of a run has the same ones, and compiling is slow.
    pub fn new(pattern: &str, flags: Flags) -> Result<Self, Error> {
        static KEPT: Mutex<Vec<(Flags, Regex)>> = Mutex::new(Vec::new());
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it = |(own, regex): &&(Flags, Self)| *own == flags && regex.pattern == pattern;
        if let Some((_, regex)) = kept().iter().find(is_it) {
            return Ok(regex.clone());
        }
        let regex = Self::compile(pattern, flags)?;
        // A counted repeat can make a short pattern take megabytes.
        if pattern.len() <= LONGEST_KEPT && !pattern.contains('{') {
            let mut kept = kept();
            kept.truncate(MOST_KEPT - 1);
            kept.insert(0, (flags, regex.clone()));
        }
        Ok(regex)
    }

    fn compile(pattern: &str, flags: Flags) -> Result<Self, Error> {
        let compiled = builder(&translate::translate(pattern, flags)?).build();
        let compiled = compiled.map_err(|error| match error {
            // Its position would be one in the translation.
            fancy_regex::Error::ParseError(_, cause) => Error::syntax(pattern, cause),
            other => Error::syntax(pattern, other),
        })?;
        Ok(Self {
            pattern: pattern.into(),
            compiled: compiled.into(),
            never_empty: OnceLock::new(),
        })
    }

    pub fn group_count(&self) -> usize {
        self.compiled.captures_len().saturating_sub(1)
    }

    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.compiled
            .capture_names()
            .position(|known| known == Some(name))
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.compiled, RegexInput::new(text))
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.compiled, RegexInput::new(text).anchored(true))
    }

    /// `re.subn`: the new text and the number of replacements. A `count` of 0 means all.
    pub fn sub(&self, template: &str, text: &str, count: usize) -> Result<(String, usize), Error> {
        let pieces = template::parse(template, self)?;
        let matches = self.find_up_to(text, if count == 0 { usize::MAX } else { count })?;
        let (mut out, mut copied) = (String::new(), 0);
        for found in &matches {
            out.extend(text.get(copied..found.range().start));
            template::expand(&pieces, found, &mut out);
            copied = found.range().end;
        }
        out.extend(text.get(copied..));
        Ok((out, matches.len()))
    }

    fn find_up_to<'t>(&self, text: &'t str, most: usize) -> Result<Vec<Match<'t>>, Error> {
        let mut matches: Vec<Match> = Vec::new();
        while matches.len() < most {
            let found = match matches.last().map(Match::range) {
                None => self.search(text)?,
                Some(last) if last.is_empty() => self.after_empty_match(text, last.end)?,
                Some(last) => self.run(&self.compiled, RegexInput::new(text).from_pos(last.end))?,
            };
            match found {
                Some(found) => matches.push(found),
                None => break,
            }
        }
        Ok(matches)
    }

    /// Python looks for a longer match in the same place before it moves on.
    fn after_empty_match<'t>(&self, text: &'t str, at: usize) -> Result<Option<Match<'t>>, Error> {
        let Some(next) = text.get(at..).and_then(|rest| rest.chars().next()) else {
            return Ok(None);
        };
        let build = || {
            builder(self.compiled.as_str())
                .find_not_empty(true)
                .build()
                .ok()
        };
        let input = RegexInput::new(text);
        if let Some(never_empty) = self.never_empty.get_or_init(build)
            && let Some(found) = self.run(never_empty, input.clone().from_pos(at).anchored(true))?
        {
            return Ok(Some(found));
        }
        self.run(&self.compiled, input.from_pos(at + next.len_utf8()))
    }

    fn run<'t>(
        &self,
        compiled: &fancy_regex::Regex,
        input: RegexInput<'t, str>,
    ) -> Result<Option<Match<'t>>, Error> {
        let text = input.haystack();
        let captures = compiled.captures_input(input);
        let captures = captures.map_err(|_| Error::TooSlow(self.pattern.clone()))?;
        Ok(captures.map(|captures| Match {
            text,
            spans: captures.iter().map(|group| Some(group?.range())).collect(),
        }))
    }
}

fn builder(translated: &str) -> RegexBuilder {
    let mut builder = RegexBuilder::new(translated);
    builder.backtrack_limit(MOST_BACKTRACKING);
    builder
}

/// How Salt reads an entry of a blacklist or a whitelist: it may be the name itself, a shell
/// pattern, or a regular expression for the whole name.
pub fn is_listed_as(entry: &str, name: &str) -> bool {
    let fits = |regex: Regex| matches!(regex.match_start(name), Ok(Some(_)));
    let regex = || Regex::new(&format!("(?:{entry})$"), Flags::default());
    entry == name || glob(entry, name) || regex().is_ok_and(fits)
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let is_special = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\u{b}\u{c}".contains(c);
    let escaped = text
        .chars()
        .flat_map(|c| [is_special(c).then_some('\\'), Some(c)]);
    escaped.flatten().collect()
}

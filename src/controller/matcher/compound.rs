//! Expressions into tests: the words of a compound expression, and the nodegroups behind them.

use std::iter::Peekable;

use super::lookup::{Comparison, Lookup};
use super::{DELIMITER, Error, Kind, Test};
use crate::config::Config;
use crate::value::Value;
use crate::value::pattern::is_glob;

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];
const DEEPEST: usize = 100;
/// Nodegroups that name each other twice would double the work at each level.
const MOST_WORDS: usize = 100_000;

type Words = Peekable<std::vec::IntoIter<String>>;

pub struct Builder<'a> {
    config: &'a Config,
    /// The nodegroups being expanded, outermost first.
    nodegroups: Vec<String>,
    depth: usize,
    words_read: usize,
    /// What was malformed, and matches nothing.
    pub faults: Vec<Error>,
    pub named_ids: Vec<String>,
    pub has_empty_pattern: bool,
}

impl<'a> Builder<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            nodegroups: Vec::new(),
            depth: 0,
            words_read: 0,
            faults: Vec::new(),
            named_ids: Vec::new(),
            has_empty_pattern: false,
        }
    }

    pub fn test(&mut self, kind: Kind, expression: &str, delimiter: &str) -> Result<Test, Error> {
        let lookup = |comparison| Lookup::new(expression, delimiter, comparison);
        self.has_empty_pattern |= match kind {
            _ if expression.trim().is_empty() => true,
            // An empty alternative matches every ID.
            Kind::Pcre => expression.starts_with('|') || expression.ends_with('|'),
            Kind::Grain | Kind::GrainPcre | Kind::Pillar | Kind::PillarPcre => expression
                .split_once(delimiter)
                .is_some_and(|(_, rest)| rest.is_empty()),
            _ => false,
        };
        Ok(match kind {
            Kind::Glob => {
                self.named_ids
                    .extend((!is_glob(expression)).then(|| expression.into()));
                Test::Glob(expression.into())
            }
            Kind::Pcre => Test::pcre(expression)?,
            Kind::List => {
                let ids: Vec<String> = expression.split(',').map(|id| id.trim().into()).collect();
                self.named_ids.extend_from_slice(&ids);
                Test::List(ids.into_iter().collect())
            }
            Kind::Grain => Test::Grain(lookup(Comparison::Glob)?),
            Kind::GrainPcre => Test::Grain(lookup(Comparison::Regex)?),
            Kind::Pillar => Test::Pillar(lookup(Comparison::Glob)?),
            Kind::PillarPcre => Test::Pillar(lookup(Comparison::Regex)?),
            Kind::PillarExact => Test::Pillar(lookup(Comparison::Exact)?),
            Kind::Ipcidr => Test::network(expression)?,
            Kind::Nodegroup => {
                let (named, has_empty_pattern) = (self.named_ids.len(), self.has_empty_pattern);
                let test = self.nodegroup(expression);
                self.named_ids.truncate(named);
                self.has_empty_pattern = has_empty_pattern;
                test?
            }
            Kind::Data => return Err(Error::NoDataStore),
            Kind::Compound => self.whole(split_words(expression))?,
        })
    }

    pub fn or_nothing(&mut self, test: Result<Test, Error>) -> Test {
        test.unwrap_or_else(|fault| {
            self.faults.push(fault);
            Test::Malformed
        })
    }

    fn whole(&mut self, words: Vec<String>) -> Result<Test, Error> {
        let mut words = words.into_iter().peekable();
        let test = self.alternatives(&mut words)?;
        words
            .next()
            .map_or(Ok(test), |word| Err(out_of_place(&word)))
    }

    fn alternatives(&mut self, words: &mut Words) -> Result<Test, Error> {
        let mut tests = vec![self.conjunction(words)?];
        while words.next_if_eq("or").is_some() {
            tests.push(self.conjunction(words)?);
        }
        Ok(Test::Any(tests))
    }

    /// `a not b` is short for `a and not b`.
    fn conjunction(&mut self, words: &mut Words) -> Result<Test, Error> {
        let mut tests = vec![self.operand(words)?];
        while words.next_if_eq("and").is_some() || words.peek().is_some_and(|word| word == "not") {
            tests.push(self.operand(words)?);
        }
        Ok(Test::All(tests))
    }

    fn operand(&mut self, words: &mut Words) -> Result<Test, Error> {
        let missing = |what| Error::Syntax(format!("the expression ends where {what} is expected"));
        let word = words.next().ok_or_else(|| missing("a target"))?;
        (self.depth, self.words_read) = (self.depth + 1, self.words_read + 1);
        if self.depth > DEEPEST || self.words_read > MOST_WORDS {
            return Err(Error::TooComplex);
        }
        let test = match word.as_str() {
            // Salt refuses `not not`, and a top file must not start to match more hosts.
            "not" if words.peek().is_some_and(|word| word == "not") => {
                return Err(out_of_place("not"));
            }
            "not" => Test::Not(self.operand(words)?.into()),
            "(" => {
                let inner = self.alternatives(words)?;
                match words.next() {
                    Some(word) if word == ")" => inner,
                    Some(word) => return Err(out_of_place(&word)),
                    None => return Err(missing("`)`")),
                }
            }
            "and" | "or" | ")" => return Err(out_of_place(&word)),
            _ => self.word(&word)?,
        };
        self.depth -= 1;
        Ok(test)
    }

    fn word(&mut self, word: &str) -> Result<Test, Error> {
        let Some((letter, delimiter, pattern)) = split_prefix(word) else {
            return self.test(Kind::Glob, word, DELIMITER);
        };
        let kind = match letter {
            "G" => Kind::Grain,
            "P" => Kind::GrainPcre,
            "I" => Kind::Pillar,
            "J" => Kind::PillarPcre,
            "L" => Kind::List,
            "S" => Kind::Ipcidr,
            "E" => return self.test(Kind::Pcre, pattern, delimiter),
            "N" => return self.test(Kind::Nodegroup, pattern, delimiter),
            _ => return Err(Error::UnsupportedPrefix(word.into())),
        };
        let test = self.test(kind, pattern, delimiter);
        Ok(self.or_nothing(test))
    }

    fn nodegroup(&mut self, name: &str) -> Result<Test, Error> {
        if self.nodegroups.iter().any(|outer| outer == name) {
            return Err(Error::NodegroupCycle(name.into()));
        }
        let listed = || self.config.opts.get("ssh_list_nodegroups")?.get(name);
        let words: Vec<String> = match (self.config.nodegroups.get(name), listed()) {
            (Some(Value::Str(text)), _) => split_words(text),
            (None, Some(Value::Str(ids))) => return self.test(Kind::List, ids, DELIMITER),
            (Some(words), _) | (None, Some(words)) => {
                words.as_items().iter().map(Value::to_string).collect()
            }
            (None, None) => return Err(Error::UnknownNodegroup(name.into())),
        };
        let is_bare = |word: &String| {
            !OPERATORS.contains(&word.as_str())
                && !word.contains('*')
                && split_prefix(word).is_none()
        };
        if !words.iter().all(is_bare) {
            self.nodegroups.push(name.into());
            let test = self.whole(words);
            self.nodegroups.pop();
            return test;
        }
        // Bare words are IDs, or regular expressions if any of them looks like one.
        if words
            .iter()
            .any(|word| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']))
        {
            let tests = words.iter().map(|word| Test::pcre(word));
            return tests.collect::<Result<_, _>>().map(Test::Any);
        }
        self.test(Kind::List, &words.join(","), DELIMITER)
    }
}

fn split_words(expression: &str) -> Vec<String> {
    expression.split_whitespace().map(Into::into).collect()
}

/// The letter, delimiter and pattern of `G@os:Debian` or `G|@os|Debian`.
fn split_prefix(word: &str) -> Option<(&str, &str, &str)> {
    let (letter, rest) = word.split_at_checked(1)?;
    let own_delimiter = || {
        let (delimiter, rest) = rest.split_at(rest.chars().next()?.len_utf8());
        Some((delimiter, rest.strip_prefix('@')?)).filter(|_| "GPIJ".contains(letter))
    };
    let (delimiter, pattern) = own_delimiter().or(Some(DELIMITER).zip(rest.strip_prefix('@')))?;
    ("GPIJLNSERTM".contains(letter) && !pattern.is_empty()).then_some((letter, delimiter, pattern))
}

fn out_of_place(word: &str) -> Error {
    let advice = "join targets with `and` or `or`, and put spaces around brackets";
    Error::Syntax(format!("`{word}` is out of place: {advice}"))
}

//! Python's version numbers and the conditions on them (PEP 440).

use std::cmp::Ordering;

/// The fields are in the order in which they compare.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    epoch: u64,
    /// Without trailing zeros.
    release: Vec<u64>,
    stage: Stage,
    post: Option<u64>,
    /// The greatest number stands for none, since a development release comes before its own.
    dev: u64,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Development,
    Alpha(u64),
    Beta(u64),
    Candidate(u64),
    Final,
}

fn numbers(release: &str) -> Option<Vec<u64>> {
    release.split('.').map(|part| part.parse().ok()).collect()
}

/// Splits the run of characters that pass a test from the front of a text.
fn take<'a>(text: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    taken
}

fn take_release<'a>(text: &mut &'a str) -> &'a str {
    take(text, |c| c.is_ascii_digit() || c == '.').trim_end_matches('.')
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text
            .split('+')
            .next()?
            .trim_start_matches('v')
            .to_lowercase();
        let (epoch, mut rest) = text.split_once('!').unwrap_or(("0", &text));
        let mut version = Self {
            epoch: epoch.parse().ok()?,
            release: numbers(take_release(&mut rest))?,
            stage: Stage::Final,
            post: None,
            dev: u64::MAX,
        };
        while version.release.pop_if(|part| *part == 0).is_some() {}
        while !rest.is_empty() {
            take(&mut rest, |c| "._-".contains(c));
            let label = take(&mut rest, char::is_alphabetic);
            take(&mut rest, |c| "._-".contains(c));
            let digits = take(&mut rest, |c| c.is_ascii_digit());
            let number = digits.parse().unwrap_or(0);
            match label {
                "a" | "alpha" => version.stage = Stage::Alpha(number),
                "b" | "beta" => version.stage = Stage::Beta(number),
                "c" | "rc" | "pre" | "preview" => version.stage = Stage::Candidate(number),
                "post" | "rev" | "r" => version.post = Some(number),
                "" if !digits.is_empty() => version.post = Some(number),
                "dev" => version.dev = number,
                _ => return None,
            }
        }
        if version.dev != u64::MAX && version.stage == Stage::Final && version.post.is_none() {
            version.stage = Stage::Development;
        }
        Some(version)
    }

    fn starts_with(&self, prefix: &[u64]) -> bool {
        let padded = self.release.iter().chain(std::iter::repeat(&0));
        padded.zip(prefix).all(|(own, wanted)| own == wanted)
    }
}

/// Whether a version meets one condition such as `>=1.2`. `None` if either makes no sense.
pub fn meets(installed: &str, condition: &str) -> Option<bool> {
    let mut wanted = condition.trim();
    let operator = take(&mut wanted, |c| "<>=!~".contains(c));
    let mut wanted = wanted.trim();
    if operator == "===" || (operator == "==" && wanted.contains('+')) {
        return Some(installed.eq_ignore_ascii_case(wanted));
    }
    let version = Version::parse(installed)?;
    if let (Some(prefix), "==" | "!=") = (wanted.strip_suffix(".*"), operator) {
        return Some(version.starts_with(&numbers(prefix)?) == (operator == "=="));
    }
    let order = version.cmp(&Version::parse(wanted)?);
    Some(match operator {
        "==" => order == Ordering::Equal,
        "!=" => order != Ordering::Equal,
        "<" => order == Ordering::Less,
        "<=" => order != Ordering::Greater,
        ">" => order == Ordering::Greater,
        ">=" => order != Ordering::Less,
        "~=" => {
            let release = numbers(take_release(&mut wanted))?;
            order != Ordering::Less && version.starts_with(release.split_last()?.1)
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_pep_440_does() {
        let ascending = [
            "0.9",
            "1.0.dev1",
            "1.0a2",
            "1.0rc1",
            "1",
            "1.0.post1",
            "1.10",
            "1!0.1",
        ];
        for pair in ascending.windows(2) {
            assert!(Version::parse(pair[0]).unwrap() < Version::parse(pair[1]).unwrap());
        }
    }

    #[test]
    fn judges_each_kind_of_condition() {
        for condition in [
            "==1.4.2.0",
            "== 1.4.*",
            "~=1.3",
            "~=1.4.0",
            "!=1.5.*",
            "<1.10",
        ] {
            assert_eq!(meets("1.4.2+local", condition), Some(true), "{condition}");
        }
        for condition in ["==1.4", "~=1.3.0", ">1.4.2", "===1.4.2.0"] {
            assert_eq!(meets("1.4.2", condition), Some(false), "{condition}");
        }
        assert_eq!(meets("1.4.2", "=1.4.2"), None);
        assert_eq!(meets("1.4.2", "==1?"), None);
    }
}

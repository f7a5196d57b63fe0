//! Ordering versions as each package manager does.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    Debian,
    Rpm,
    Pacman,
    Apk,
}

/// apk's suffixes, respelled so that Debian's rules put them in the same order.
const APK_SUFFIXES: [(&str, &str); 9] = [
    ("_alpha", "~A"),
    ("_beta", "~B"),
    ("_pre", "~C"),
    ("_rc", "~D"),
    ("_cvs", "A"),
    ("_svn", "B"),
    ("_git", "C"),
    ("_hg", "D"),
    ("_p", "E"),
];

/// `epoch:upstream-release`
struct Parts<'a> {
    epoch: &'a str,
    upstream: &'a str,
    release: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(version: &'a str) -> Self {
        let (epoch, rest) = version.split_once(':').unwrap_or(("0", version));
        let split = rest.rsplit_once('-');
        Self {
            epoch,
            upstream: split.map_or(rest, |(upstream, _)| upstream),
            release: split.map(|(_, release)| release),
        }
    }
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

impl Scheme {
    pub fn compare(self, left: &str, right: &str) -> Ordering {
        if self == Self::Apk {
            let respell = |version: &str| {
                let suffixes = APK_SUFFIXES.iter();
                suffixes.fold(version.to_owned(), |text, (old, new)| {
                    text.replace(old, new)
                })
            };
            return Self::Debian.compare(&respell(left), &respell(right));
        }
        let (left, right) = (Parts::of(left), Parts::of(right));
        let part = |left: &str, right: &str| match self {
            Self::Debian => debian(left.as_bytes(), right.as_bytes()),
            _ => self.segments(left.as_bytes(), right.as_bytes()),
        };
        let release = match (left.release, right.release) {
            // Outside Debian, a version without a release stands for all of its releases.
            (None, _) | (_, None) if self != Self::Debian => Ordering::Equal,
            (left, right) => part(left.unwrap_or_default(), right.unwrap_or_default()),
        };
        numbers(left.epoch.as_bytes(), right.epoch.as_bytes())
            .then_with(|| part(left.upstream, right.upstream))
            .then(release)
    }

    fn segments(self, left: &[u8], right: &[u8]) -> Ordering {
        self.split(left).cmp(&self.split(right))
    }

    fn split(self, mut text: &[u8]) -> Vec<Segment<'_>> {
        let mut segments = Vec::new();
        let mut follows_separator = false;
        while let Some((&first, rest)) = text.split_first() {
            if first.is_ascii_digit() {
                let digits = significant(take(&mut text, u8::is_ascii_digit));
                segments.push(Segment::Number(digits.len(), digits));
            } else if first.is_ascii_alphabetic() {
                let letters = take(&mut text, u8::is_ascii_alphabetic);
                segments.push(match self {
                    Self::Pacman if !follows_separator => Segment::PreRelease(letters),
                    _ => Segment::Word(letters),
                });
            } else {
                text = rest;
                match (self, first) {
                    (Self::Rpm, b'~') => segments.push(Segment::PreRelease(&[])),
                    (Self::Rpm, b'^') => segments.push(Segment::Snapshot),
                    _ => {}
                }
            }
            follows_separator = !first.is_ascii_alphanumeric();
        }
        segments.push(Segment::End);
        segments
    }
}

/// A piece of an RPM or pacman version. The variants stand in their order of age.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    PreRelease(&'a [u8]),
    End,
    Snapshot,
    Word(&'a [u8]),
    Number(usize, &'a [u8]),
}

fn debian(mut left: &[u8], mut right: &[u8]) -> Ordering {
    let weights = |text: &mut &[u8]| -> Vec<i32> {
        let weight = |&byte: &u8| match byte {
            b'~' => -1,
            letter if letter.is_ascii_alphabetic() => letter.into(),
            other => i32::from(other) + 256,
        };
        let run = take(text, |byte| !byte.is_ascii_digit());
        run.iter().map(weight).chain([0]).collect()
    };
    while !left.is_empty() || !right.is_empty() {
        let order = weights(&mut left).cmp(&weights(&mut right)).then(numbers(
            take(&mut left, u8::is_ascii_digit),
            take(&mut right, u8::is_ascii_digit),
        ));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Compares digits by value, however many there are.
fn numbers(left: &[u8], right: &[u8]) -> Ordering {
    let (left, right) = (significant(left), significant(right));
    (left.len(), left).cmp(&(right.len(), right))
}

fn significant(mut digits: &[u8]) -> &[u8] {
    take(&mut digits, |digit| *digit == b'0');
    digits
}

/// Removes and returns the leading bytes that pass the test.
fn take<'a>(text: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (run, rest) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    *text = rest;
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(scheme: Scheme, versions: &str) {
        let versions: Vec<_> = versions.split(' ').enumerate().collect();
        for (i, left) in &versions {
            for (j, right) in &versions {
                assert_eq!(scheme.compare(left, right), i.cmp(j), "{left} {right}");
            }
        }
    }

    #[test]
    fn orders_as_each_manager_does() {
        let debian = "1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0a 1.0+dfsg 1.0.1 1.9 1.10 1:0.1";
        assert_ascending(Scheme::Debian, debian);
        let rpm = "1.0~rc1 1.0-1.el9 1.0-2.el9 1.0^git1 1.0a 1.0.1 1.10 99999999999999999999 1:0";
        assert_ascending(Scheme::Rpm, rpm);
        assert_ascending(Scheme::Pacman, "1.0a 1.0b 1.0rc 1.0 1.0.a 1.0.1 1:0.1-1");
        let apk = "1.0_alpha2 1.0_pre1 1.0_rc1 1.0-r2 1.0-r10 1.0_p1 1.0a 1.0.1";
        assert_ascending(Scheme::Apk, apk);
    }

    #[test]
    fn only_debian_tells_a_missing_release_from_any_release() {
        assert!(Scheme::Rpm.compare("1.2", "0:1.02-3.el9").is_eq());
        assert!(Scheme::Debian.compare("1.2", "0:1.02-3").is_lt());
    }
}

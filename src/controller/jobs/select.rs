//! Which of the roster's hosts a target expression means.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::Rerun;
use super::schedule::Entry;
use crate::diagnostic::{Diagnostic, counted};
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::roster::{Roster, Target};
use crate::value::pattern::is_glob;
use crate::value::suggest::did_you_mean;
use crate::visit::{self, Aim, Condition, Trees};

/// Which hosts a job is for, as it was asked. It holds no host: the roster and the hosts themselves
/// settle that when the job runs. The command line or a schedule entry fills it.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub target: Expression<'a>,
    /// Each is [written](Expression::written) with no kind.
    pub exclusions: &'a [String],
    pub shard: Option<Shard>,
    pub origin: Origin<'a>,
}

/// What asks for the job. A rerun and a schedule entry narrow the target to their own hosts.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Command,
    Rerun(&'a Rerun),
    Schedule(&'a Entry),
    /// `salina undo`, with the hosts that the job ran on.
    Among(&'a [String]),
}

impl Selection<'_> {
    pub(super) fn matches_none(&self) -> Diagnostic {
        let text = self.target.text;
        let headline = format!("no host matches `{text}`, or --exclude leaves none of them");
        Diagnostic::new(headline, "")
    }
}

/// A target expression.
#[derive(Clone, Copy)]
pub struct Expression<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// What separates keys in a grain or pillar target.
    pub delimiter: &'a str,
}

impl<'a> Expression<'a> {
    /// With no flag to give its kind, it is a compound expression, or a list if it has commas.
    pub fn written(text: &'a str) -> Self {
        let is_list = text.contains(',') && !text.contains(['@', ' ']);
        Self {
            kind: if is_list { Kind::List } else { Kind::Compound },
            text,
            delimiter: DELIMITER,
        }
    }

    pub(super) fn recorded(condition: &'a Condition) -> Result<Self, Diagnostic> {
        let kind = Kind::named(&condition.kind);
        Ok(Self {
            kind: kind.map_err(|error| Diagnostic::new("cannot use a recorded target", error))?,
            text: &condition.expression,
            delimiter: &condition.delimiter,
        })
    }

    pub fn matcher(&self, trees: &Trees, roster: &Roster) -> Result<Matcher, Diagnostic> {
        let mut config = (*trees.config).clone();
        config.nodegroups.extend(&roster.nodegroups);
        let headline = || format!("cannot use the target `{}`", self.text);
        let matcher = Matcher::with_delimiter(self.kind, self.text, self.delimiter, &config);
        let matcher = matcher.map_err(|error| Diagnostic::new(headline(), error))?;
        if matcher.has_empty_pattern {
            let hint = "an unset variable leaves it so; write `*` for anything".to_owned();
            return Err(Diagnostic::new(headline(), "a pattern in it is empty").hint(hint));
        }
        Ok(matcher)
    }

    fn condition(&self, is_exclusion: bool) -> Condition {
        Condition {
            kind: self.kind.name().into(),
            expression: self.text.into(),
            delimiter: self.delimiter.into(),
            is_exclusion,
        }
    }
}

/// One of `count` even parts of the hosts, counted from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(k, n)| k.parse().ok().zip(n.parse().ok()));
        let valid = numbers.filter(|(number, count)| (1..=*count).contains(number));
        valid
            .map(|(number, count)| Self { number, count })
            .ok_or("give K/N, with K from 1 to N")
    }
}

impl Shard {
    /// The IDs in this shard. They are dealt in sorted order, so the roster's does not matter.
    pub(super) fn deal(self, targets: &[Target]) -> BTreeSet<String> {
        let ids = BTreeSet::from_iter(targets.iter().map(|target| &target.id)).into_iter();
        let own = ids.skip(self.number - 1).step_by(self.count);
        own.cloned().collect()
    }
}

/// What a host has to meet, and the hosts that the roster does not rule out. Some may yet have to
/// be asked whether they match.
pub(super) fn candidates(
    trees: &Trees,
    roster: &Roster,
    selection: &Selection,
) -> Result<(Aim, Vec<Target>), Diagnostic> {
    let wanted = selection.target;
    let (kind, expression) = (wanted.kind, wanted.text);
    let matcher = wanted.matcher(trees, roster)?;
    let mut aim = Aim::default();
    aim.conditions
        .push((wanted.condition(false), matcher.clone()));
    let may_match = |aim: &Aim, target: &Target| aim.judge_by_roster(target) != Some(false);
    let mut chosen = roster.targets().to_vec();
    chosen.retain(|target| may_match(&aim, target));

    let ids = || roster.targets().iter().map(|target| &target.id);
    let no_such_host = |name: &str, place: &str| {
        let cause = format!("`{name}` is not in the roster");
        Diagnostic::cannot("use", place, cause).hint(did_you_mean(name, ids()))
    };
    // A glob or a list is settled here, since it may name an unlisted host as `user@host`.
    let is_by_name = matches!(kind, Kind::Glob | Kind::List);
    if is_by_name {
        aim.conditions.clear();
    }
    let names = match kind {
        Kind::Glob if chosen.is_empty() => vec![expression.to_owned()],
        _ => matcher.named_ids,
    };
    for name in names {
        if (name.is_empty() && is_by_name) || ids().any(|id| *id == name) {
            continue;
        }
        match is_by_name.then(|| roster.unlisted(&name)).flatten() {
            Some(target) => chosen.push(target),
            None if kind == Kind::Glob => {}
            None => return Err(no_such_host(&name, &format!("the target `{expression}`"))),
        }
    }
    if chosen.is_empty() {
        let cause = format!("the roster has {}", counted(roster.targets().len(), "host"));
        let fault = Diagnostic::new(format!("no host matches `{expression}`"), cause);
        return Err(fault.hint(did_you_mean(expression, ids())));
    }

    for exclusion in selection.exclusions {
        for part in parts_of(exclusion) {
            let excluded = Expression::written(part);
            let matcher = excluded.matcher(trees, roster)?;
            let known = || ids().chain(chosen.iter().map(|target| &target.id));
            let mut named = matcher.named_ids.iter();
            if let Some(name) = named.find(|name| !known().any(|id| id == *name)) {
                return Err(no_such_host(name, &format!("--exclude `{exclusion}`")));
            }
            let mut all = roster.targets().iter().chain(&chosen);
            if all.all(|target| visit::judge_by_roster(&matcher, target) == Some(false)) {
                log::warn!("--exclude `{part}` matches no host");
            }
            aim.conditions.push((excluded.condition(true), matcher));
        }
    }
    chosen.retain(|target| may_match(&aim, target));
    if chosen.is_empty() {
        let headline = format!("--exclude leaves none of the hosts that match `{expression}`");
        return Err(Diagnostic::new(headline, ""));
    }
    Ok((aim, chosen))
}

/// A list may hold globs, as in `web1,db*`.
fn parts_of(exclusion: &str) -> Vec<&str> {
    if Expression::written(exclusion).kind == Kind::List && is_glob(exclusion) {
        return exclusion.split(',').collect();
    }
    vec![exclusion]
}

//! Which of the roster's hosts a target expression means.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::diagnostic::Diagnostic;
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::roster::{Roster, Target};
use crate::value::pattern::is_glob;
use crate::value::suggest::did_you_mean;
use crate::visit::{self, Aim, Condition, Trees};

pub struct Selection<'a> {
    pub kind: Kind,
    pub expression: &'a str,
    /// What separates keys in a grain or pillar target.
    pub delimiter: &'a str,
}

impl Selection<'_> {
    /// A target with no flag to give its kind is a compound one, or a list if it has commas.
    pub fn written(expression: &str) -> Selection<'_> {
        let is_list = expression.contains(',') && !expression.contains(['@', ' ']);
        let kind = if is_list { Kind::List } else { Kind::Compound };
        Selection {
            kind,
            expression,
            delimiter: DELIMITER,
        }
    }

    pub fn matcher(&self, trees: &Trees, roster: &Roster) -> Result<Matcher, Diagnostic> {
        let Self {
            kind,
            expression,
            delimiter,
        } = *self;
        let mut config = (*trees.config).clone();
        config.nodegroups.extend(&roster.nodegroups);
        let unusable =
            |cause: String| Diagnostic::new(format!("cannot use the target `{expression}`"), cause);
        let matcher = Matcher::with_delimiter(kind, expression, delimiter, &config);
        let matcher = matcher.map_err(|error| unusable(error.to_string()))?;
        if matcher.has_empty_pattern {
            let hint = "an unset variable leaves it so; write `*` for anything".to_owned();
            return Err(unusable("a pattern in it is empty".into()).hint(hint));
        }
        Ok(matcher)
    }

    fn condition(&self, is_exclusion: bool) -> Condition {
        Condition {
            kind: self.kind.name().into(),
            expression: self.expression.into(),
            delimiter: self.delimiter.into(),
            is_exclusion,
        }
    }
}

pub fn matcher_of(
    condition: &Condition,
    trees: &Trees,
    roster: &Roster,
) -> Result<Matcher, Diagnostic> {
    let kind = Kind::named(&condition.kind);
    let selection = Selection {
        kind: kind.map_err(|error| Diagnostic::new("cannot use a recorded target", error))?,
        expression: &condition.expression,
        delimiter: &condition.delimiter,
    };
    selection.matcher(trees, roster)
}

/// One of `count` even parts of a fleet, counted from 1.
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
    /// Deals the hosts out by their sorted IDs, so that the roster's order does not matter.
    pub fn keep(self, targets: &mut Vec<Target>) {
        let ids: BTreeSet<_> = targets.iter().map(|target| target.id.clone()).collect();
        let own: BTreeSet<_> = ids
            .iter()
            .skip(self.number - 1)
            .step_by(self.count)
            .collect();
        targets.retain(|target| own.contains(&target.id));
    }
}

/// What a job aims at, and the hosts that the roster does not rule out. Some may yet have to be
/// asked whether they match.
pub fn select(
    trees: &Trees,
    roster: &Roster,
    wanted: &Selection,
    exclusions: &[String],
) -> Result<(Aim, Vec<Target>), Diagnostic> {
    let Selection {
        kind, expression, ..
    } = *wanted;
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
        Diagnostic::new(format!("cannot use {place}"), cause).hint(did_you_mean(name, ids()))
    };
    // These go by the ID alone, and can name a host as `user@host`.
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
        let cause = format!("the roster has {} hosts", roster.targets().len());
        let fault = Diagnostic::new(format!("no host matches `{expression}`"), cause);
        return Err(fault.hint(did_you_mean(expression, ids())));
    }

    for exclusion in exclusions {
        for part in parts_of(exclusion) {
            let selection = Selection::written(part);
            let matcher = selection.matcher(trees, roster)?;
            let known = || ids().chain(chosen.iter().map(|target| &target.id));
            let mut named = matcher.named_ids.iter();
            if let Some(name) = named.find(|name| !known().any(|id| id == *name)) {
                return Err(no_such_host(name, &format!("--exclude `{exclusion}`")));
            }
            let mut all = roster.targets().iter().chain(&chosen);
            if all.all(|target| visit::judge_by_roster(&matcher, target) == Some(false)) {
                log::warn!("--exclude `{part}` matches no host");
            }
            aim.conditions.push((selection.condition(true), matcher));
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
    if Selection::written(exclusion).kind == Kind::List && is_glob(exclusion) {
        return exclusion.split(',').collect();
    }
    vec![exclusion]
}

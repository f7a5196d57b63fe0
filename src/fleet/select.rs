//! Which of the roster's hosts a target expression means.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::diagnostic::Diagnostic;
use crate::host::{Offline, Trees};
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::roster::{Roster, Target};
use crate::value::suggest::did_you_mean;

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

    pub(super) fn matcher(&self, trees: &Trees, roster: &Roster) -> Result<Matcher, Diagnostic> {
        let Self {
            kind,
            expression,
            delimiter,
        } = *self;
        let mut config = (*trees.config).clone();
        config.nodegroups.extend(&roster.nodegroups);
        let matcher = Matcher::with_delimiter(kind, expression, delimiter, &config);
        matcher.map_err(|e| Diagnostic::new(format!("cannot use the target `{expression}`"), e))
    }
}

/// A host that cannot be judged is left out too: touching it is the greater risk.
pub fn exclude(
    trees: &Trees,
    roster: &Roster,
    targets: &mut Vec<Target>,
    expression: &str,
) -> Result<(), Diagnostic> {
    let matcher = Selection::written(expression).matcher(trees, roster)?;
    let judge = |target: &Target| matcher.judge(&Offline::new(trees, target));
    if roster
        .targets()
        .iter()
        .chain(&*targets)
        .all(|target| judge(target) == Some(false))
    {
        log::warn!("--exclude `{expression}` matches no host");
    }
    targets.retain(|target| {
        let verdict = judge(target);
        if verdict.is_none() {
            log::warn!(
                "{} is left out: whether it matches --exclude `{expression}` is not known",
                target.id
            );
        }
        verdict == Some(false)
    });
    Ok(())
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

pub fn select(
    trees: &Trees,
    roster: &Roster,
    wanted: &Selection,
) -> Result<Vec<Target>, Diagnostic> {
    let Selection {
        kind, expression, ..
    } = *wanted;
    let matcher = wanted.matcher(trees, roster)?;
    let (mut chosen, mut unjudged) = (Vec::new(), Vec::new());
    for target in roster.targets() {
        match matcher.judge(&Offline::new(trees, target)) {
            Some(true) => chosen.push(target.clone()),
            Some(false) => {}
            None => unjudged.push(target.id.as_str()),
        }
    }
    if !unjudged.is_empty() {
        log::warn!(
            "left out, because their grains or pillar are not known without reaching them: {}\n  \
             hint: any function run on a host, such as test.ping, caches its grains",
            unjudged.join(", ")
        );
    }

    let ids = || roster.targets().iter().map(|target| &target.id);
    let named: Vec<_> = match kind {
        Kind::List => expression.split(',').map(str::trim).collect(),
        Kind::Glob if chosen.is_empty() => vec![expression],
        _ => Vec::new(),
    };
    for name in named
        .into_iter()
        .filter(|name| !name.is_empty() && !ids().any(|id| id == name))
    {
        match roster.unlisted(name) {
            Some(target) => chosen.push(target),
            None if kind == Kind::List => log::warn!("`{name}` is not in the roster"),
            None => {}
        }
    }
    if chosen.is_empty() {
        let cause = format!("the roster has {} hosts", roster.targets().len());
        let fault = Diagnostic::new(format!("no host matches `{expression}`"), cause);
        return Err(fault.hint(did_you_mean(expression, ids())));
    }
    Ok(chosen)
}

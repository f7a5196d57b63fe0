//! Which of the roster's hosts a target expression means.

use crate::diagnostic::Diagnostic;
use crate::host::{Offline, Trees};
use crate::matcher::{Kind, Matcher};
use crate::roster::{Roster, Target};
use crate::value::suggest::did_you_mean;

pub struct Selection<'a> {
    pub kind: Kind,
    pub expression: &'a str,
    /// What separates keys in a grain or pillar target.
    pub delimiter: &'a str,
}

pub fn select(
    trees: &Trees,
    roster: &Roster,
    wanted: &Selection,
) -> Result<Vec<Target>, Diagnostic> {
    let Selection {
        kind,
        expression,
        delimiter,
    } = *wanted;
    let mut config = (*trees.config).clone();
    config.nodegroups.extend(&roster.nodegroups);
    let matcher = Matcher::with_delimiter(kind, expression, delimiter, &config);
    let matcher =
        matcher.map_err(|e| Diagnostic::new(format!("cannot use the target `{expression}`"), e))?;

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

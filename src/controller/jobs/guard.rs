//! `publisher_acl` and `publisher_acl_blacklist`. They prevent mistakes, but whoever holds the SSH
//! keys can get round them.

use std::sync::Arc;

use super::hosts::{self, Host};
use crate::config::Config;
use crate::config::acl::{self, Acl};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::system::passwd::User;
use crate::value::Value;
use crate::value::pattern::is_listed_as;
use crate::visit::{Aim, Condition, Job, Run, Settings};

const SETTING: &str = "publisher_acl_blacklist";
/// What shell text counts as.
const SHELL: &str = "cmd.run";

pub fn admit(config: &Config, job: &Job) -> Result<(), Diagnostic> {
    let (functions, users) = match config.opts.get(SETTING) {
        None => return Ok(()),
        Some(Value::Map(lists)) => (lists.get("modules"), lists.get("users")),
        functions => (functions, None),
    };
    let function = function_of(job);
    let module = function.split('.').next().unwrap_or(function);
    let user = User::current_name();
    let cause = if is_listed(functions, function) || is_listed(functions, module) {
        format!("`{function}` is blacklisted")
    } else if is_listed(users, &user) {
        format!("the user `{user}` is blacklisted")
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(
        format!("refused by `{SETTING}` in the master file"),
        cause,
    ))
}

/// Refuses the whole job if the user may not run it on one of its hosts. An orchestration has no
/// hosts of its own: each of its steps comes here.
pub fn admit_on(run: &Arc<Run>, job: &Job, hosts: &[Host]) -> Result<(), Diagnostic> {
    if matches!(job, Job::Orchestration(_)) {
        return Ok(());
    }
    let check = run.settings.health_check.iter();
    let check = check.map(|check| {
        (
            SHELL,
            Call::positional([&check.command]),
            ", for the health check,",
        )
    });
    let calls = Vec::from_iter(
        [(function_of(job), job.call(), "")]
            .into_iter()
            .chain(check),
    );
    for acl in Acl::all(&run.trees.config)? {
        for (function, call, purpose) in &calls {
            let barred = barred(run, &acl, function, call, hosts)?.join(", ");
            if !barred.is_empty() {
                return Err(Diagnostic::new(
                    format!("refused by `{}` in {}", acl::SETTING, acl.file),
                    format!(
                        "{} may not make this call of `{function}`{purpose} on {barred}",
                        acl.user
                    ),
                ));
            }
        }
    }
    Ok(())
}

/// The IDs of the hosts on which no rule allows this call. One that cannot be asked whether a
/// rule's target means it is among them, unless the job is sure to fail there anyway.
fn barred(
    run: &Arc<Run>,
    acl: &Acl,
    function: &str,
    call: &Call,
    hosts: &[Host],
) -> Result<Vec<String>, Diagnostic> {
    let reachable = hosts.iter().filter(|host| host.fault.is_none());
    let mut left = Vec::from_iter(reachable.map(|host| host.target.clone()));
    let mut config = Config::default();
    config.nodegroups.clone_from(&acl.nodegroups);
    for rule in acl.rules.iter().filter(|rule| rule.allows(function, call)) {
        let Some(expression) = &rule.target else {
            return Ok(Vec::new());
        };
        let matcher = Matcher::new(Kind::Compound, expression, &config).map_err(|why| {
            let what = format!(
                "the target `{expression}` of `{}` in {}",
                acl::SETTING,
                acl.file
            );
            Diagnostic::cannot("use", what, why)
        })?;
        let condition = Condition {
            kind: Kind::Compound.name().into(),
            expression: expression.clone(),
            delimiter: DELIMITER.into(),
            is_exclusion: false,
        };
        let asking = run.for_step(Settings {
            aim: Aim {
                conditions: vec![(condition, matcher)],
                scheduled: None,
            },
            ..run.settings.clone()
        });
        let meant = hosts::settle(&asking, &left, None, |_| false);
        let allowed = hosts::ids(meant.iter().filter(|host| host.fault.is_none()));
        left.retain(|target| !allowed.contains(&target.id));
    }
    Ok(left.into_iter().map(|target| target.id).collect())
}

fn function_of(job: &Job) -> &str {
    match job {
        Job::Raw(_) => SHELL,
        _ => job.name(),
    }
}

fn is_listed(entries: Option<&Value>, name: &str) -> bool {
    let mut entries = entries.into_iter().flat_map(Value::as_items);
    entries.any(|entry| is_listed_as(&entry.to_string(), name))
}

//! `publisher_acl` and `publisher_acl_blacklist`. They prevent mistakes, but whoever holds the SSH
//! keys can get round them.

use std::sync::Arc;

use super::hosts::{self, Host};
use crate::config::Config;
use crate::config::acl::{self, Acl};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::matcher::{DELIMITER, Kind, Matcher};
use crate::roster::Target;
use crate::system::passwd::User;
use crate::value::Value;
use crate::value::pattern::is_listed_as;
use crate::visit::{Aim, Condition, Job, Run, Settings, judge_by_roster};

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
    let mut calls = vec![(function_of(job), job.call(), "")];
    calls.extend(run.settings.health_check.as_ref().map(|check| {
        (
            SHELL,
            Call::positional([&check.command]),
            ", for the health check,",
        )
    }));
    // The job is sure to fail on the others anyway.
    let reachable = hosts.iter().filter(|host| host.fault.is_none());
    let targets = Vec::from_iter(reachable.map(|host| host.target.clone()));
    require(run, &calls, &targets, true)
}

/// For `--key-deploy` and `--pre-flight`, which act at the first login. So no host can be asked
/// whether a rule means it.
pub fn admit_changing_login(run: &Arc<Run>, targets: &[Target]) -> Result<(), Diagnostic> {
    let call = (
        SHELL,
        Call::default(),
        ", for --key-deploy or --pre-flight,",
    );
    require(run, &[call], targets, false)
}

/// Each call has words that say what it is for.
fn require(
    run: &Arc<Run>,
    calls: &[(&str, Call, &str)],
    targets: &[Target],
    may_log_in: bool,
) -> Result<(), Diagnostic> {
    for acl in Acl::all(&run.trees.config)? {
        for (function, call, purpose) in calls {
            let barred = barred(run, &acl, function, call, targets, may_log_in)?.join(", ");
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
/// rule's target means it is among them.
fn barred(
    run: &Arc<Run>,
    acl: &Acl,
    function: &str,
    call: &Call,
    targets: &[Target],
    may_log_in: bool,
) -> Result<Vec<String>, Diagnostic> {
    let mut left = targets.to_vec();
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
        if !may_log_in {
            left.retain(|target| judge_by_roster(&matcher, target) != Some(true));
            continue;
        }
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

//! `publisher_acl_blacklist`: it prevents mistakes, but whoever holds the SSH keys can get round it.

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::system::passwd::User;
use crate::value::Value;
use crate::value::pattern::is_listed_as;
use crate::visit::Job;

const SETTING: &str = "publisher_acl_blacklist";

pub fn admit(config: &Config, job: &Job) -> Result<(), Diagnostic> {
    let (functions, users) = match config.opts.get(SETTING) {
        None => return Ok(()),
        Some(Value::Map(lists)) => (lists.get("modules"), lists.get("users")),
        functions => (functions, None),
    };
    let function = match job {
        Job::Raw(_) => "cmd.run",
        _ => job.name(),
    };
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

fn is_listed(entries: Option<&Value>, name: &str) -> bool {
    let mut entries = entries.into_iter().flat_map(Value::as_items);
    entries.any(|entry| is_listed_as(&entry.to_string(), name))
}

//! `publisher_acl_blacklist`: it prevents mistakes, but whoever holds the SSH keys can get round it.

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::system::passwd::User;
use crate::value::Value;
use crate::value::pattern::{Flags, Regex, glob};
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
        Job::Function { name, .. } => name,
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

/// As in Salt, an entry is a glob or a regular expression.
fn is_listed(entries: Option<&Value>, name: &str) -> bool {
    entries
        .map_or(&[][..], Value::as_items)
        .iter()
        .any(|entry| {
            let whole = Regex::new(&format!("(?:{entry})$"), Flags::default());
            glob(&entry.to_string(), name)
                || whole.is_ok_and(|regex| matches!(regex.match_start(name), Ok(Some(_))))
        })
}

//! Settings of one repository or of one user.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::modules::Plan;
use crate::modules::git::Git;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::{Commas, Limit, Operand};
use crate::system::{Act, Observe, Result, files};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Whose settings.
    struct Scope {
        /// The repository, unless `global` is set.
        repo: Option<PathBuf>,
        /// The user to run git as.
        user: Option<String>,
        /// Changes the user's own settings.
        global: bool = false,
    }
    ignores ["password", "output_encoding"]
}

struct Config {
    git: Git,
    scope: &'static str,
}

impl Config {
    fn new(machine: &Observe, Scope { repo, user, global }: Scope) -> Result<Self> {
        let (folder, scope) = match repo {
            _ if global => (None, "--global"),
            Some(repo) if !repo.as_os_str().is_empty() => (Some(repo), "--local"),
            _ => refuse!("Non-global config options require the 'repo' argument to be set"),
        };
        let git = Git::new(folder.as_deref(), user);
        git.check_folder(machine)?;
        Ok(Self { git, scope })
    }

    /// The items that a query prints. Exit code 1 means that there are none.
    fn query(&self, machine: &Observe, query: &str, patterns: &[&str]) -> Result<Vec<String>> {
        let arguments = ["config", self.scope, "--null", query, "--"];
        let config = self.git.command(machine, &arguments);
        let output = config.args(patterns).output()?;
        if !output.succeeded() && (output.code != 1 || !output.stderr.is_empty()) {
            refuse!("{}", output.complaint());
        }
        let listing = files::text_of(&output.stdout);
        Ok(listing.split_terminator('\0').map(Into::into).collect())
    }

    fn change(&self, machine: &Act, action: &str, operands: &[&str]) -> Result<()> {
        let arguments = [&["config", self.scope, action, "--"], operands].concat();
        self.git.run(machine, &arguments).map(drop)
    }
}

arguments! {
    /// Gives a git setting one value, or several.
    ///
    /// ```yaml
    /// user.name:
    ///   git.config_set:
    ///     - value: Release Bot
    ///     - user: deploy
    ///     - global: True
    /// ```
    pub struct Set {
        /// The setting.
        name: Operand,
        /// Its value.
        value: Option<String>,
        /// Its values, in place of `value`.
        multivar: Commas,
        scope: Scope as Included,
    }
}

pub fn set(machine: &Observe, state: Set) -> Result<Plan> {
    let (values, shown) = match (state.value, state.multivar.0) {
        (Some(value), many) if many.is_empty() => (vec![value.clone()], format!("'{value}'")),
        (None, many) if !many.is_empty() => (many.clone(), Value::from(many).to_string()),
        _ => refuse!("Exactly one of 'value' and 'multivar' is required"),
    };
    let name = state.name;
    let kind = if state.scope.global {
        "Global key "
    } else {
        ""
    };
    let subject = format!("{kind}'{name}'");
    let config = Config::new(machine, state.scope)?;
    let old = observed!(
        config.query(machine, "--get-all", &[&name]),
        "{subject} would be added as {shown}"
    );
    if old == values {
        return Ok(Plan::unchanged(format!(
            "{subject} is already set to {shown}"
        )));
    }
    let verb = if old.is_empty() { "added as" } else { "set to" };
    let change = map! {"old" => Some(old).filter(|old| !old.is_empty()), "new" => values.clone()};
    let preview = Outcome::pending(format!("{subject} would be {verb} {shown}"));
    let preview = preview.with_changes(change.clone());
    Ok(Plan::change(preview, move |machine| {
        for (index, value) in values.iter().enumerate() {
            let action = if index == 0 { "--replace-all" } else { "--add" };
            config.change(machine, action, &[&name, value])?;
        }
        let done = Outcome::succeeded(format!("{subject} was {verb} {shown}"));
        Ok(done.with_changes(map! {&name => change}))
    }))
}

arguments! {
    /// Removes git settings.
    ///
    /// ```yaml
    /// http.proxy:
    ///   git.config_unset:
    ///     - repo: /srv/app
    /// ```
    pub struct Unset {
        /// The setting, or a regular expression for whole names.
        name: String,
        /// Removes only the values that match this.
        value_regex: Limit<String> = None,
        scope: Scope as Included,
        /// Allows the removal of several values of one setting.
        all: bool = false,
    }
}

pub fn unset(machine: &Observe, state: Unset) -> Result<Plan> {
    let config = Config::new(machine, state.scope)?;
    let names = state.name.trim_start_matches('^').trim_end_matches('$');
    let (names, value_regex) = (format!("^{names}$"), state.value_regex);
    let patterns = Vec::from_iter([&*names].into_iter().chain(value_regex.text()));
    let mut matches = IndexMap::<String, Vec<String>>::new();
    let items = config.query(machine, "--get-regexp", &patterns);
    for item in observed!(items, "Matching keys would be unset") {
        let (name, value) = item.split_once('\n').unwrap_or((&item, ""));
        matches.entry(name.into()).or_default().push(value.into());
    }
    if matches.is_empty() {
        return Ok(Plan::unchanged("No matching keys are set"));
    }
    let several = matches.iter().find(|(_, values)| values.len() > 1);
    if let Some((name, values)) = several.filter(|_| !state.all) {
        refuse!(
            "Several values of {name} match (set 'all' to True to force removal): {}",
            values.join(", ")
        );
    }
    value_regex.forbid_blank("value_regex", "every value would be removed")?;
    let changes: Map = matches.clone().into_iter().collect();
    let preview = format!("{} key(s) would have value(s) unset", matches.len());
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        for name in matches.keys() {
            let operands = Vec::from_iter([&**name].into_iter().chain(value_regex.text()));
            config.change(machine, "--unset-all", &operands)?;
        }
        Ok(Outcome::succeeded("Value(s) successfully unset").with_changes(changes))
    }))
}

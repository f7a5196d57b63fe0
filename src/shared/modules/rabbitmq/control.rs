//! Asking `rabbitmqctl`.

use std::path::Path;

use nix::unistd::geteuid;

use crate::refuse;
use crate::system::process::{Command, which};
use crate::system::{Observe, Result};
use crate::value::{Value, json};

/// Where the Debian and RPM packages keep the program that their wrapper starts.
const PACKAGED: &str = "/usr/lib/rabbitmq/bin/rabbitmqctl";

pub fn command<'a>(machine: &'a Observe, words: &[&str]) -> Command<'a> {
    // Started by root, the wrapper hands its arguments to a shell, which expands `$` in them.
    let own = (geteuid().is_root() && Path::new(PACKAGED).exists()).then_some("rabbitmq");
    let runas = machine
        .default_user
        .borrow()
        .clone()
        .filter(|user| user != "root");
    // That user's own `PATH` has no sbin.
    let program = which("rabbitmqctl").unwrap_or("rabbitmqctl".into());
    let command = machine.command(program).user(runas.as_deref().or(own));
    // Erlang takes names for Latin-1 under any other locale.
    command.env("LC_ALL", "C.UTF-8").args(words)
}

/// The rows of a `list_` command.
pub fn list(machine: &Observe, words: &[&str]) -> Result<Vec<Value>> {
    let listing = command(machine, words);
    match json::load(&listing.args(["-q", "--formatter", "json"]).read()?) {
        Ok(Value::List(rows)) => Ok(rows),
        _ => refuse!("rabbitmqctl did not answer with a list in JSON"),
    }
}

/// The row of a `list_` command that has `name` in `column`.
pub fn find(machine: &Observe, words: &[&str], column: &str, name: &str) -> Result<Option<Value>> {
    let mut rows = list(machine, words)?.into_iter();
    Ok(rows.find(|row| row.get(column).and_then(Value::as_str) == Some(name)))
}

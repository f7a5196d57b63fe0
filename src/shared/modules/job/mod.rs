//! Undoing a job on one host.

pub mod states;

use std::cell::RefCell;

use super::{Context, Plan};
use crate::protocol::{Outcome, Restored};
use crate::system::undo::Undo;
use crate::system::undo::kept::Shelf;
use crate::system::{Act, Result};
use crate::value::Map;

/// Where this host keeps its undo material, as the runner has found.
#[derive(Default)]
pub struct KeptIn(pub RefCell<Option<Shelf>>);

/// Puts back all that can be, and says how each part went.
pub fn put_back(machine: &Act, undo: &Undo) -> Vec<Restored> {
    let react = || {
        let mut names = Vec::new();
        let watchers = undo.watchers.iter().filter_map(|(function, arguments)| {
            let name = arguments.get_str("name")?;
            let is_due = !names.contains(&name) && undo.should_run(machine, name);
            names.push(name);
            let what = format!("the service {name}, which watches what came back");
            is_due.then(|| match restart(machine, function, arguments) {
                Ok(outcome) if outcome.is_failure() => {
                    Restored::of(what, Err::<(), _>(outcome.comment))
                }
                other => Restored::of(what, other),
            })
        });
        watchers.collect()
    };
    undo.restore(machine, react)
}

fn restart(machine: &Act, function: &str, arguments: &Map) -> Result<Outcome> {
    let react = super::states::find(function).and_then(|state| state.on_watch);
    let context = Context {
        changed_watches: &["the undo".into()],
        ..Context::alone(machine, arguments)
    };
    react
        .map_or(Ok(Plan::unchanged("")), |react| {
            react(&context, arguments.clone())
        })?
        .apply(machine)
}

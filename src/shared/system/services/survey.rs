//! Asking systemd about the units of many states at once.
//!
//! The first question covers all that are to come. Once the answers have been dropped, a question
//! covers as many units as were used of the last answers, or twice as many as so far of these. So a
//! run that changes one service after another asks for each alone.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use indexmap::IndexSet;

use super::systemd::{self, STATUS_PROPERTIES, systemctl, unit};
use super::{Activity, Boot, Status, sysv};
use crate::system::{Observe, Result};
use crate::value::Map;

/// systemd takes a millisecond or two for each, and the first answer ages meanwhile.
const MOST_UNITS: usize = 200;

/// A service that a later state will ask about.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    pub name: &'a str,
    pub asks_boot: bool,
}

/// By unit.
#[derive(Default)]
struct Answers {
    statuses: RefCell<HashMap<String, Option<Status>>>,
    /// What `is-enabled` printed.
    words: RefCell<HashMap<String, String>>,
    are_used: Cell<bool>,
}

#[derive(Default)]
struct Pace {
    /// How many states have used the present answers, and how many used those before them.
    uses: Cell<(usize, usize)>,
    /// A joint question has failed, and would only fail again.
    asks_singly: Cell<bool>,
}

impl Pace {
    /// Counts a state, and gives the number of units that are worth asking for.
    fn reach(&self, answers: &Answers) -> usize {
        let (now, before) = match (self.uses.get(), answers.are_used.replace(true)) {
            ((0, _), _) => (1, MOST_UNITS),
            ((now, before), true) => (now + 1, before),
            ((now, _), false) => (1, now),
        };
        self.uses.set((now, before));
        self.window()
    }

    fn window(&self) -> usize {
        let (now, before) = self.uses.get();
        now.max(before).min(MOST_UNITS)
    }
}

/// One name that systemctl refuses, such as a template's, would cost all the others their answers.
fn is_ordinary(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":_.@-".contains(c);
    let unit = unit(name);
    unit.len() < 256
        && unit.starts_with(|c: char| c.is_ascii_alphanumeric())
        && unit.chars().all(is_allowed)
        && !unit.contains("@.")
}

pub(super) fn status<'a>(
    machine: &Observe,
    name: &str,
    later: impl Iterator<Item = Upcoming<'a>>,
) -> Result<Option<Status>> {
    let (answers, pace) = (machine.recent::<Answers>(), machine.note::<Pace>());
    let reach = pace.reach(&answers);
    let mut known = answers.statuses.borrow_mut();
    if let Some(status) = known.get(&unit(name)) {
        return Ok(*status);
    }
    if !is_ordinary(name) || pace.asks_singly.get() {
        return systemd::status(machine, name);
    }
    let mut names = IndexSet::from([name]);
    let later = later.take(reach - 1).map(|service| service.name);
    names.extend(later.filter(|name| is_ordinary(name) && !known.contains_key(&unit(name))));
    let Some(shown) = show(machine, &names) else {
        pace.asks_singly.set(true);
        return systemd::status(machine, name);
    };
    for (name, found) in names.iter().zip(&shown) {
        let status = systemd::status_in(name, found);
        let is_changing = found.get_str("Job").is_some_and(|job| !job.is_empty())
            || status.is_some_and(|status| status.activity == Activity::Unsettled);
        if !is_changing {
            known.insert(unit(name), status);
        }
    }
    Ok(systemd::status_in(name, &shown[0]))
}

/// The properties of each, if each got an answer that bears its name.
fn show(machine: &Observe, names: &IndexSet<&str>) -> Option<Vec<Map>> {
    let units = Vec::from_iter(names.iter().map(|name| unit(name)));
    let only = format!("--property=Names,Job,{STATUS_PROPERTIES}");
    let command = systemctl(machine, "show").arg(only).args(&units);
    let text = command.read().ok()?;
    let shown = Vec::from_iter(text.split("\n\n").map(systemd::properties_in));
    let is_for = |(unit, found): (&String, &Map)| {
        let names = found.get_str("Names").unwrap_or_default();
        names.split(' ').any(|name| name == unit)
    };
    (shown.len() == units.len() && units.iter().zip(&shown).all(is_for)).then_some(shown)
}

pub(super) fn boot<'a>(
    machine: &Observe,
    name: &str,
    later: impl Iterator<Item = Upcoming<'a>>,
) -> Result<Boot> {
    if systemd::has_usual_link(name) {
        return Ok(Boot::Enabled);
    }
    let (answers, pace) = (machine.recent::<Answers>(), machine.note::<Pace>());
    let (statuses, mut words) = (answers.statuses.borrow(), answers.words.borrow_mut());
    // systemctl stops at a unit without a file, and answers for an init script out of turn.
    let is_unasked = |name: &str| {
        matches!(statuses.get(&unit(name)), Some(Some(_)))
            && !words.contains_key(&unit(name))
            && !systemd::has_usual_link(name)
            && (systemd::has_unit_file(name)
                || (name.contains('@') && sysv::script(name).is_none()))
    };
    if is_unasked(name) && !pace.asks_singly.get() {
        let later = later.take(pace.window());
        let later = later.filter(|service| service.asks_boot && is_unasked(service.name));
        let mut units = IndexSet::from([unit(name)]);
        units.extend(later.map(|service| unit(service.name)));
        let text = systemctl(machine, "is-enabled")
            .args(&units)
            .output()?
            .text();
        match text.lines().count() == units.len() {
            true => words.extend(units.into_iter().zip(text.lines().map(String::from))),
            false => pace.asks_singly.set(true),
        }
    }
    let word = words.get(&unit(name));
    match word.and_then(|word| systemd::boot_by_word(name, word)) {
        Some(boot) => Ok(boot),
        None => systemd::boot(machine, name),
    }
}

//! Bringing apt's files in line with one entry, without harm to what else they say.

use std::ops::Range;

use crate::modules::pkgrepo::apt_file::fits_stanza;
use crate::modules::pkgrepo::{AptEntry, AptFile};
use crate::system::Result;
use crate::value::Map;
use crate::{map, refuse};

pub struct Edit {
    pub wanted: AptEntry,
    /// The first is the home: the one for a new entry.
    pub files: Vec<AptFile>,
    /// Whether the state names that file.
    pub is_home_named: bool,
    /// Whether its line says all about an entry there. Any other entry, such as the
    /// distribution's, keeps the components and options that the line leaves out.
    pub owns_home: bool,
    /// `trusted: False`, which takes that option from any entry.
    pub distrusts: bool,
}

/// An entry that a file already has, and what it is to become.
struct Found {
    file: usize,
    place: Range<usize>,
    entry: AptEntry,
    goal: AptEntry,
}

fn difference(old: &AptEntry, new: &AptEntry) -> Map {
    let pairs = old.describe().into_iter().zip(new.describe());
    let changed = pairs.filter(|(old, new)| old != new);
    changed
        .map(|((key, old), (_, new))| (key, map! {"new" => new, "old" => old}))
        .collect()
}

impl Edit {
    fn overlapping(&self) -> impl Iterator<Item = (usize, Range<usize>, AptEntry)> {
        let files = self.files.iter().enumerate();
        let all =
            files.flat_map(|(n, file)| file.entries().into_iter().map(move |(at, it)| (n, at, it)));
        all.filter(|(.., entry)| entry.overlaps(&self.wanted))
    }

    /// `None` for an entry that is none of this state's business.
    fn goal(&self, file: usize, entry: &AptEntry) -> Option<AptEntry> {
        let mut goal = self.wanted.clone();
        let is_own = file == 0 && self.owns_home;
        let mut others = entry.components.clone();
        let means_all = is_own || goal.components.is_empty();
        others.retain(|component| !means_all && !goal.components.contains(component));
        let names_processors = [entry, &goal]
            .iter()
            .all(|it| !it.architectures().is_empty());
        if !is_own && names_processors && !entry.has_same_architectures(&goal) {
            return None;
        }
        if entry.is_disabled
            && !goal.is_disabled
            && (!others.is_empty() || file > 0 && self.is_home_named)
        {
            return None;
        }
        if goal.is_disabled && !entry.is_disabled && !others.is_empty() {
            return Some(AptEntry {
                components: others,
                ..entry.clone()
            });
        }
        let has_stanzas = self.files[file].has_stanzas();
        for (name, value) in &entry.options {
            // A stanza may hold its key, which no line can.
            let is_kept = !is_own || (has_stanzas && name == "signed-by");
            if is_kept && !(self.distrusts && name == "trusted") {
                goal.options.entry(name.clone()).or_insert(value.clone());
            }
        }
        if !is_own {
            let in_use = Vec::from_iter(
                self.overlapping()
                    .filter(|(.., it)| !it.is_disabled && it.has_same_architectures(&goal)),
            );
            let is_new = |component: &String| {
                !entry.components.contains(component)
                    && in_use
                        .iter()
                        .all(|(.., it)| !it.components.contains(component))
            };
            goal.components.retain(is_new);
            goal.components.splice(..0, entry.components.clone());
            goal.comment = goal.comment.or(entry.comment.clone());
        }
        goal.comment.take_if(|_| has_stanzas);
        Some(goal)
    }

    /// Whether an entry is in use, and the state wants it not to be.
    fn must_go(&self, entry: &AptEntry) -> bool {
        self.wanted.is_disabled && !entry.is_disabled && entry.has_same_architectures(&self.wanted)
    }

    /// The entry that comes closest: one that is as wanted, or else one that is in use.
    fn closest(&self) -> Option<Found> {
        let found = self.overlapping().filter_map(|(file, place, entry)| {
            let goal = self.goal(file, &entry)?;
            Some(Found {
                file,
                place,
                entry,
                goal,
            })
        });
        found.min_by_key(|Found { entry, goal, .. }| {
            let is_other_architecture = !entry.has_same_architectures(&self.wanted);
            (
                !self.must_go(entry),
                !entry.fulfils(goal),
                entry.is_disabled,
                is_other_architecture,
            )
        })
    }

    fn check_fit(&self, file: usize) -> Result<()> {
        let file = &self.files[file];
        match self.wanted.options.keys().find(|name| !fits_stanza(name)) {
            Some(name) if file.has_stanzas() => {
                refuse!("{} has no field for the option {name}", file.path.display())
            }
            _ => Ok(()),
        }
    }

    /// Edits the files in memory. Gives the changes, with `name` standing for a new entry.
    pub fn make(&mut self, name: &str) -> Result<Map> {
        let mut changes = Map::new();
        while let Some(Found {
            file,
            place,
            entry,
            goal,
        }) = self.closest()
        {
            self.check_fit(file)?;
            if !entry.fulfils(&goal) {
                changes.extend(difference(&entry, &goal));
                self.files[file].replace(place, &goal);
            }
            if !self.must_go(&entry) {
                return Ok(changes);
            }
        }
        self.check_fit(0)?;
        self.files[0].append(&self.wanted);
        changes.insert("repo", name);
        Ok(changes)
    }

    /// The entry as the files have it after [`Self::make`].
    pub fn result(&self) -> AptEntry {
        self.closest()
            .map_or(self.wanted.clone(), |found| found.entry)
    }

    /// Leaves nothing else in the home, if it has another entry in use or the state changes anyway.
    pub fn clean(&mut self, changes_anyway: bool) {
        let own = self.closest().filter(|found| found.file == 0);
        let entries = self.files[0].entries();
        let in_use = entries.iter().filter(|(_, entry)| !entry.is_disabled);
        if changes_anyway || in_use.count() > usize::from(own.is_some() && !self.wanted.is_disabled)
        {
            self.files[0].clear();
            if let Some(Found { mut goal, .. }) = own {
                goal.comment.clone_from(&self.wanted.comment);
                self.files[0].append(&goal);
            }
        }
    }
}

//! Holding and releasing packages, with Salt's report on each.

use super::{Packages, old_and_new};
use crate::system::{Act, Result};
use crate::value::Map;
use crate::{map, refuse};

/// One package's hold, as it is and as it should be.
#[derive(Clone, Debug)]
pub struct Hold {
    pub name: String,
    pub was_held: bool,
    pub is_wanted: bool,
    /// What the package manager calls a package that is not held.
    free: &'static str,
}

impl Hold {
    pub fn differs(&self) -> bool {
        self.was_held != self.is_wanted
    }

    pub fn preview(&self) -> String {
        match (self.differs(), self.is_wanted) {
            (true, true) => format!("Package {} is set to be held.", self.name),
            (true, false) => format!("Package {} is set not to be held.", self.name),
            (false, _) => self.comment(),
        }
    }

    pub fn comment(&self) -> String {
        let news = match (self.was_held, self.is_wanted) {
            (false, true) => "is now being held",
            (true, false) => "is no longer being held",
            (true, true) => "is already set to be held",
            (false, false) => "is already set not to be held",
        };
        format!("Package {} {news}.", self.name)
    }

    /// The words for the old and the new state.
    pub fn transition(&self) -> [&'static str; 2] {
        [self.was_held, self.is_wanted].map(|held| if held { "hold" } else { self.free })
    }

    pub fn changes(&self) -> Map {
        match self.transition() {
            [old, new] if old != new => old_and_new(old, new),
            _ => Map::new(),
        }
    }

    /// What `pkg.hold` and `pkg.unhold` return for the package.
    pub fn report(&self) -> Map {
        map! {
            "name" => &self.name,
            "changes" => self.changes(),
            "result" => true,
            "comment" => self.comment(),
        }
    }
}

impl Packages<'_> {
    /// Compares the packages' holds with what is wanted, and changes nothing.
    pub fn survey_holds<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        is_wanted: bool,
    ) -> Result<Vec<Hold>> {
        let Some(held) = self.holds()? else {
            refuse!("{} cannot hold packages", self.manager());
        };
        let is_apt = self.manager() == "apt";
        let hold = |name: &str| Hold {
            name: name.into(),
            was_held: held.contains(self.listed_name(name)),
            is_wanted,
            free: if is_apt { "install" } else { "" },
        };
        Ok(names.into_iter().map(hold).collect())
    }

    pub fn settle_holds(&self, machine: &Act, holds: &[Hold]) -> Result<()> {
        for held in [true, false] {
            let is_due = |hold: &&Hold| hold.differs() && hold.is_wanted == held;
            let names = Vec::from_iter(holds.iter().filter(is_due).map(|hold| &*hold.name));
            self.set_held(machine, &names, held)?;
        }
        Ok(())
    }
}

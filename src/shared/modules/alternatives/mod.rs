//! The system's choices among programs that do one job.

pub mod functions;
pub mod states;

use std::fs;
use std::path::Path;

use crate::system::process::{Command, which};
use crate::system::text::Operand;
use crate::system::{Observe, Result};

/// Red Hat's program, or Debian's.
pub fn command(machine: &Observe) -> Command<'_> {
    machine.command(which("alternatives").unwrap_or("update-alternatives".into()))
}

pub fn current(name: &str) -> Option<String> {
    let target = fs::read_link(Path::new("/etc/alternatives").join(name)).ok()?;
    Some(target.to_string_lossy().into_owned())
}

/// What `--display` says of a group: nothing, if there is no such group.
pub struct Group(String);

impl Group {
    pub fn read(machine: &Observe, name: &Operand) -> Result<Self> {
        Ok(Self(
            command(machine).arg("--display").arg(name).output()?.text(),
        ))
    }

    /// `None` if the path is not in the group.
    pub fn priority(&self, path: &str) -> Option<i64> {
        self.0.lines().find_map(|line| {
            let details = line.strip_prefix(path)?.strip_prefix(" - ")?;
            details.rsplit_once("priority ")?.1.trim().parse().ok()
        })
    }

    pub fn is_automatic(&self) -> bool {
        let status = self.0.lines().next().unwrap_or_default();
        status.ends_with(" auto mode") || status.ends_with(" status is auto.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_red_hat_listing() {
        let listing = "java - status is auto.\n/jvm/11/java - family java-11 priority 1100\n";
        let group = Group(listing.into());
        assert!(group.is_automatic());
        assert_eq!(group.priority("/jvm/11/java"), Some(1100));
        assert_eq!(group.priority("/jvm/11"), None);
    }
}

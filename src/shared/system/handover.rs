//! Files from the controller, for a program that runs as another user and wants a path.

use std::io::Write;
use std::os::unix::fs::fchown;
use std::path::PathBuf;

use nix::unistd::geteuid;
use tempfile::NamedTempFile;

use super::passwd::{Entry, User, expand_home};
use super::{IoContext, Observe, Result, source};

/// The runner's own user, for a helper program that must not follow the state's `runas`.
pub fn own_user(machine: &Observe) -> Option<String> {
    let has_runas = machine.default_user.borrow().is_some();
    has_runas.then(|| User::name_of(geteuid().as_raw()))
}

/// The copies last as long as this does, and only their user can read them.
#[derive(Default)]
pub struct Handover(Vec<NamedTempFile>);

impl Handover {
    /// The path of a copy of a `salt://` file. Any other source is a path already.
    pub fn path(&mut self, machine: &Observe, source: &str, user: Option<&str>) -> Result<PathBuf> {
        if !source.starts_with("salt://") {
            return Ok(expand_home(source));
        }
        let content = source::fetch(machine, source, None)?;
        let mut copy = NamedTempFile::with_prefix("salina-").doing("copy", source)?;
        copy.write_all(&content).doing("copy", source)?;
        let default_user = machine.default_user.borrow();
        if let Some(uid) = user.or(default_user.as_deref()).and_then(User::id_of) {
            fchown(copy.as_file(), Some(uid), None).doing("hand over", source)?;
        }
        let path = copy.path().into();
        self.0.push(copy);
        Ok(path)
    }
}

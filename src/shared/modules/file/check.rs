//! `check_cmd`: commands that must accept new content before it replaces the old.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use crate::protocol::Effect;
use crate::system::files::{self, Attributes};
use crate::system::passwd::{Entry, User};
use crate::system::source::Content;
use crate::system::{Act, IoContext, Result};
use crate::{arguments, refuse};

arguments! {
    #[derive(Clone, Default)]
    pub struct Check {
        /// A command that must succeed, given the path of a private copy of the new content.
        pub check_cmd: Vec<String>,
        /// The directory for that copy.
        tmp_dir: Option<PathBuf>,
        /// The end of that copy's name.
        tmp_ext: String = "",
    }
}

impl Check {
    /// The commands may do anything.
    pub fn effect(&self) -> Option<Effect> {
        (!self.check_cmd.is_empty()).then_some(Effect::OPAQUE)
    }

    /// An empty command would leave the copy itself to be run.
    pub fn validate(&self) -> Result<()> {
        if self.check_cmd.iter().any(|text| text.trim().is_empty()) {
            refuse!("`check_cmd` is empty. Give it a command, or leave it out");
        }
        Ok(())
    }

    /// Only the user who runs the commands can reach the copy.
    pub fn run(&self, machine: &Act, content: &Content, attributes: Attributes) -> Result<()> {
        let checker = Attributes {
            uid: (machine.default_user.borrow().as_deref()).and_then(User::id_of),
            ..Attributes::default()
        };
        let folder = self.tmp_dir.as_ref().filter(|f| !f.as_os_str().is_empty());
        let attributes = match folder {
            // There, the folder may be open or be swapped, so the copy has to be private itself.
            Some(_) => Attributes {
                mode: Some((attributes.mode.unwrap_or_default() & 0o100) | 0o600),
                ..checker
            },
            None => attributes,
        };
        let above = files::follow(&folder.cloned().unwrap_or_else(std::env::temp_dir))?;
        // A configuration in `tmp_dir` itself finds the files that it includes beside it.
        let is_closed = |found: std::fs::Metadata| {
            found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0
        };
        let private = match folder.is_some() && above.metadata().is_ok_and(is_closed) {
            true => None,
            false => Some(files::private_folder_in(&above).doing("write in", &above)?),
        };
        let folder = private.as_ref().map_or(&*above, |private| private.path());
        let name = format!("salina-{:08x}{}", fastrand::u32(..), self.tmp_ext);
        let copy = machine.entry(&folder.join(name))?;
        let mut file = copy.create(0o600).doing("write in", folder)?;
        let written = content.copy_to(machine, &mut file);
        drop(file);
        let checked = written.and_then(|()| {
            attributes.apply_at(&copy)?;
            if private.is_some() {
                checker.apply(machine, folder)?;
            }
            self.run_commands(machine, copy.path())
        });
        checked.and(machine.remove(copy.path()).map(drop))
    }

    fn run_commands(&self, machine: &Act, copy: &Path) -> Result<()> {
        for command in &self.check_cmd {
            let script = format!("{} \"$1\"", command.trim_end());
            let check = machine.shell(&script).arg("sh").arg(copy);
            let output = check.attempt(machine)?;
            if !output.succeeded() {
                let headline = "check_cmd execution failed".into();
                let mut lines = vec![headline, output.text(), output.error_text()];
                lines.retain(|line| !line.is_empty());
                refuse!("{}", lines.join("\n"));
            }
        }
        Ok(())
    }
}

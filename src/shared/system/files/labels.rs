//! SELinux labels.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::refuse;
use crate::system::handover::own_user;
use crate::system::{Act, Result};

/// How many paths one `restorecon` gets.
const BATCH: usize = 200;

#[derive(Default)]
struct IsEnabled(OnceCell<bool>);

impl Act {
    /// Gives files the labels that the policy has for their paths.
    pub fn label(&self, paths: &[PathBuf]) -> Result<()> {
        if let Err(error) = self.restore_labels(paths) {
            refuse!("cannot set the SELinux label: {error}");
        }
        Ok(())
    }

    /// The same for what has just been made under another name, and so has its folder's label.
    /// What gets no label is removed, since the next run would take it for finished.
    pub fn label_new(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        let Err(error) = self.label(&paths) else {
            return Ok(());
        };
        for path in &paths {
            self.remove(path)?;
        }
        refuse!("{error}\nNo new file was kept without its label")
    }

    fn restore_labels(&self, paths: &[PathBuf]) -> Result<()> {
        let command = |program| self.command(program).user(own_user(self).as_deref());
        let ask = || command("selinuxenabled").succeeds().unwrap_or(false);
        if paths.is_empty() || !self.note::<IsEnabled>().0.get_or_init(ask) {
            return Ok(());
        }
        let restore = |batch| command("restorecon").args(batch).run(self).map(drop);
        paths.chunks(BATCH).try_for_each(restore)
    }
}

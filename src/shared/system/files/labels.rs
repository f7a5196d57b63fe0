//! SELinux labels.

use std::cell::OnceCell;
use std::path::Path;

use crate::system::Act;

/// How many paths one `restorecon` gets.
const BATCH: usize = 200;

#[derive(Default)]
struct IsEnabled(OnceCell<bool>);

impl Act {
    /// Gives new files the labels that the policy has for their paths. Having been made under
    /// another name, they have that of their folder. The files are in place by now, so a failure
    /// gives no more than a warning.
    pub fn label(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<String> {
        let ask = || self.command("selinuxenabled").succeeds().unwrap_or(false);
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        if paths.is_empty() || !self.note::<IsEnabled>().0.get_or_init(ask) {
            return None;
        }
        let restore = |batch| self.command("restorecon").args(batch).run(self).map(drop);
        let error = paths.chunks(BATCH).try_for_each(restore).err()?;
        Some(format!("the SELinux label may be wrong: {error}"))
    }
}

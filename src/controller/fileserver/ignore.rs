//! The files that the settings hide.

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::protocol::TreeEntry;
use crate::value::pattern::{Flags, Regex, glob};

#[derive(Default)]
pub struct Ignored {
    globs: Vec<String>,
    regexes: Vec<Regex>,
    symlinks: bool,
}

impl Ignored {
    pub fn new(config: &Config) -> Result<Self, Diagnostic> {
        let name = "file_ignore_regex";
        let compile = |pattern: String| {
            Regex::new(&pattern, Flags::default()).map_err(|error| config.complaint(name, error))
        };
        let regexes = config
            .setting::<Vec<String>>(name)?
            .into_iter()
            .map(compile);
        Ok(Self {
            globs: config.setting("file_ignore_glob")?,
            regexes: regexes.collect::<Result<_, _>>()?,
            symlinks: config.setting("fileserver_ignoresymlinks")?,
        })
    }

    /// Patterns such as `*/.git/*` are written for whole paths, so a leading slash is tried too.
    pub fn hides(&self, path: &str) -> bool {
        let matches = |path: &str| {
            self.globs.iter().any(|pattern| glob(pattern, path))
                || self
                    .regexes
                    .iter()
                    .any(|regex| matches!(regex.search(path), Ok(Some(_))))
        };
        matches(path) || matches(&format!("/{path}"))
    }

    pub fn hides_entry(&self, entry: &TreeEntry) -> bool {
        (self.symlinks && entry.link.is_some()) || self.hides(&entry.path)
    }
}

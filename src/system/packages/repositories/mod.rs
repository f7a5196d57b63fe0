//! The files that tell the package manager where its packages come from.

mod apt_entry;
mod apt_file;
pub mod apt_keys;
mod rpm_file;

use std::fs;
use std::path::Path;

use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::{IoContext, Result};

pub use apt_entry::AptEntry;
pub use apt_file::{AptFile, MAIN_LIST};
pub use rpm_file::RpmFile;

fn read_lines(path: &Path) -> Result<Vec<String>> {
    match String::from_utf8(files::read_optional(path)?.unwrap_or_default()) {
        Ok(text) => Ok(text.lines().map(Into::into).collect()),
        Err(_) => refuse!("{} is not UTF-8 text", path.display()),
    }
}

/// A new file is readable by all whatever the umask, since apt reads it as another user.
fn write_public(path: &Path, content: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).doing("create", folder)?;
    }
    let attributes = Attributes {
        mode: (!path.exists()).then_some(0o644),
        ..Attributes::default()
    };
    files::write(path, content, attributes)
}

fn write_lines(path: &Path, lines: &[String]) -> Result<()> {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    write_public(path, text.as_bytes())
}

//! The files that tell the package manager where its packages come from.

mod apt_entry;
mod apt_file;
pub mod apt_keys;
mod keyring;
mod rpm_file;
pub mod states;

use std::path::Path;

use crate::system::files::{bytes_of, text_of};
use crate::system::{Act, Result, files};

pub use apt_entry::AptEntry;
pub use apt_file::{AptFile, MAIN_LIST};
pub use rpm_file::RpmFile;

fn read_lines(path: &Path) -> Result<Vec<String>> {
    let text = text_of(&files::read_optional(path)?.unwrap_or_default());
    Ok(text.split_terminator('\n').map(Into::into).collect())
}

fn write_lines(machine: &Act, path: &Path, lines: &[String]) -> Result<()> {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    machine.write_public(path, &bytes_of(&text))
}

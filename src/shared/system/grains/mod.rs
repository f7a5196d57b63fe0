//! Facts about this machine, under Salt's names.
//!
//! They are gathered on every run, so they come from files and system calls. Those that would need
//! DNS are left for [`resolve_deferred`].

mod addressing;
pub mod custom;
mod distribution;
mod hardware;
mod software;
mod systemd;
mod virtualization;

use std::fs;
use std::io::Read;
use std::path::Path;

use crate::value::Map;

pub use distribution::{Distribution, OsFamily};
pub use software::SALT_VERSION;

pub struct Collected {
    pub grains: Map,
    /// The grains that only [`resolve_deferred`] can give.
    pub deferred: Vec<String>,
    /// Why the host's own grains file was left out, if it was.
    pub warning: Option<String>,
}

/// The grains that every host has, with this machine's values.
pub fn usual() -> Map {
    let root = Path::new("/");
    let mut grains = software::grains();
    grains.extend(Distribution::read(root).grains());
    grains.extend(hardware::grains());
    grains.extend(virtualization::grains(root));
    grains.extend(addressing::grains());
    grains
}

pub fn collect() -> Collected {
    let mut grains = usual();
    let warning = match custom::read() {
        Ok(custom) => {
            grains.extend(custom);
            None
        }
        Err(error) => Some(error.to_string()),
    };
    let resolved = addressing::RESOLVED.into_iter();
    let missing = resolved.filter(|name| !grains.contains_key(*name));
    Collected {
        deferred: missing.map(String::from).collect(),
        grains,
        warning,
    }
}

/// The grains that [`collect`] named as deferred. May wait for DNS.
pub fn resolve_deferred() -> Map {
    let known = collect().grains;
    let mut grains = addressing::resolve();
    grains.retain(|name, _| !known.contains_key(name));
    grains
}

/// A small file's text without the white space around it. Empty where it cannot be read.
fn text_of(path: impl AsRef<Path>) -> String {
    // The kernel's files have no size, and would be read in many small steps.
    let mut bytes = Vec::with_capacity(4096);
    if fs::File::open(path)
        .and_then(|mut file| file.read_to_end(&mut bytes))
        .is_err()
    {
        return String::new();
    }
    String::from_utf8_lossy(&bytes).trim().into()
}

/// A scratch root folder that holds these files.
#[cfg(test)]
fn root_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

//! `salina init`: a small project folder to start from.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::diagnostic::Diagnostic;

macro_rules! starter {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("starter/", $name)))),+] };
}

const FILES: [(&str, &str); 7] = starter!(
    "roster",
    "master",
    "states/top.sls",
    "states/hello/init.sls",
    "states/hello/hello.txt.jinja",
    "pillar/top.sls",
    "pillar/hello.sls"
);

/// Overwrites nothing. Gives what to tell the user.
pub fn create(folder: &Path) -> Result<String, Diagnostic> {
    let existing: Vec<_> = FILES
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| folder.join(name).symlink_metadata().is_ok())
        .collect();
    if !existing.is_empty() {
        let fault = Diagnostic::cannot(
            "start a project in",
            folder.display(),
            format!("it already has {}", existing.join(", ")),
        );
        return Err(fault.hint("name a new folder: `salina init FOLDER`".to_owned()));
    }
    let mut told = String::new();
    for (name, text) in FILES {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(|error| Diagnostic::cannot("write", path.display(), error))?;
        told += &format!(
            "created {}\n",
            path.strip_prefix(".").unwrap_or(&path).display()
        );
    }
    Ok(
        told + "\nIn that folder, try `salina local state.apply test=True`. Then add a host to `roster`."
    )
}

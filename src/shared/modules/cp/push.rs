//! Sending files to the controller.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::system::files;
use crate::system::{Act, Error, IoContext, Observe, Result};
use crate::value::pattern::glob;
use crate::{arguments, refuse};

arguments! {
    /// Copies a file from the host into that host's folder on the controller.
    ///
    /// ```sh
    /// salina '*' cp.push /var/log/auth.log
    /// ```
    pub struct Push {
        /// The file's absolute path.
        path: PathBuf,
        /// Stores it under `path`, and not under the path that its symlinks lead to.
        keep_symlinks: bool = false,
        /// Where it goes within the host's folder.
        upload_path: Option<PathBuf>,
        /// Removes the file once the controller has it on disk, unless it has changed meanwhile.
        remove_source: bool = false,
    }
}

fn real_path(path: &Path) -> Result<PathBuf> {
    if !path.is_absolute() {
        refuse!("{} is not an absolute path", path.display());
    }
    files::follow(path)
}

/// The name within the host's folder.
fn stored_as(path: &Path) -> Result<PathBuf> {
    if path.components().any(|part| part == Component::ParentDir) {
        refuse!("a pushed path may not hold `..`: {}", path.display());
    }
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    Ok(path.components().filter(is_name).collect())
}

/// Gives what the file was like before it was read.
fn send(machine: &Observe, source: &Path, name: &Path) -> Result<Metadata> {
    let (name, mut file) = (stored_as(name)?, files::open(source)?);
    let before = file.metadata().doing("read", source)?;
    machine.controller()?.push(source, &mut file, &name)?;
    Ok(before)
}

pub fn push(machine: &Act, call: Push) -> Result<bool> {
    let real = real_path(&call.path)?;
    let own = if call.keep_symlinks {
        &call.path
    } else {
        &real
    };
    let upload_path = call.upload_path.filter(|path| path != Path::new(""));
    let before = send(machine, &real, upload_path.as_ref().unwrap_or(own))?;
    if call.remove_source {
        let version = |it: &Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
        if version(&real.metadata().doing("read", &real)?) != version(&before) {
            refuse!(
                "{} changed while it was pushed, so it is not removed",
                own.display()
            );
        }
        machine.entry(own)?.remove_file().doing("remove", own)?;
    }
    Ok(true)
}

arguments! {
    /// Copies the files below a folder into the host's folder on the controller. A file that cannot
    /// be sent fails the call, after the others have been sent.
    ///
    /// ```sh
    /// salina '*' cp.push_dir /etc/nginx glob='*.conf'
    /// ```
    pub struct PushDir {
        /// The folder's absolute path.
        path: PathBuf,
        /// Takes only the files whose own name matches.
        glob: Option<String>,
        /// Where the folder goes within the host's folder.
        upload_path: Option<PathBuf>,
    }
}

pub fn push_dir(machine: &Act, call: PushDir) -> Result<bool> {
    let top = real_path(&call.path)?;
    let upload_path = call.upload_path.filter(|path| path != Path::new(""));
    if !top.is_dir() {
        return send(machine, &top, upload_path.as_ref().unwrap_or(&top)).map(|_| true);
    }
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.is_file()
            && call
                .glob
                .as_ref()
                .is_none_or(|pattern| glob(pattern, &name))
    };
    let send_member = |path: PathBuf| {
        let real = files::follow(&path)?;
        let name = match &upload_path {
            Some(folder) => folder.join(path.strip_prefix(&top).unwrap_or(&path)),
            None => real.clone(),
        };
        send(machine, &real, &name)
    };
    let paths = files::walk(&top, None).map(|found| found.map(|(path, _)| path));
    let (mut sent, mut failed, mut first_fault) = (0_u64, 0_u64, None);
    for path in paths.filter(|path| path.as_ref().map_or(true, is_wanted)) {
        match path.and_then(send_member) {
            Ok(_) => sent += 1,
            Err(Error::Unlinked) => return Err(Error::Unlinked),
            Err(fault) => {
                failed += 1;
                first_fault.get_or_insert(fault);
            }
        }
    }
    match first_fault {
        Some(fault) => refuse!("{sent} pushed and {failed} not. The first fault: {fault}"),
        None if sent == 0 => refuse!("{} holds no file to push", top.display()),
        None => Ok(true),
    }
}

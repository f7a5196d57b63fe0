//! Making, copying, moving and removing.

use std::path::{Path, PathBuf};

use super::owner::attributes;
use crate::modules::file::prune::Pruning;
use crate::system::files::{self, FilePath, Mode, Place};
use crate::system::text::Limit;
use crate::system::{Act, IoContext, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// What new directories get.
    struct NewFolders {
        /// The owner of each new directory.
        user: Option<String>,
        /// Its group.
        group: Option<String>,
        /// Its mode.
        mode: Option<Mode>,
    }
}

impl NewFolders {
    fn make(&self, machine: &Act, folder: &Path) -> Result<()> {
        let mut attributes = attributes(self.user.as_deref(), self.group.as_deref())?;
        attributes.mode = self.mode.map(|mode| mode.0);
        machine.make_folders(folder, attributes)
    }
}

arguments! {
    /// Makes a directory and any missing ones above it.
    ///
    /// ```sh
    /// salina '*' file.mkdir /srv/app/cache user=deploy mode=750
    /// ```
    pub struct Mkdir {
        /// The directory.
        dir_path: FilePath,
        folders: NewFolders as Included,
    }
}

pub fn mkdir(machine: &Act, wanted: Mkdir) -> Result<bool> {
    wanted.folders.make(machine, &wanted.dir_path)?;
    Ok(true)
}

arguments! {
    /// Makes the directories above a path. With a final slash, that includes the path itself.
    ///
    /// ```sh
    /// salina '*' file.makedirs /srv/app/logs/app.log
    /// ```
    pub struct Makedirs {
        /// The path.
        path: FilePath,
        folders: NewFolders as Included,
    }
}

pub fn makedirs(machine: &Act, wanted: Makedirs) -> Result<Option<String>> {
    let folder = match wanted.path.to_string().ends_with('/') {
        true => wanted.path.trimmed(),
        false => FilePath(files::folder_of(&wanted.path).into()),
    };
    if folder.is_dir() {
        return Ok(Some(format!("Directory '{folder}' already exists")));
    }
    wanted.folders.make(machine, &folder).map(|()| None)
}

arguments! {
    /// Creates an empty file if there is none, and sets its times.
    ///
    /// ```sh
    /// salina '*' file.touch /var/lib/app/restart.txt
    /// ```
    pub struct Touch {
        /// The path.
        name: FilePath,
        /// The time of last access, in seconds since 1970. By default, now.
        atime: Option<i64>,
        /// The time of last change. By default, now.
        mtime: Option<i64>,
    }
}

pub fn touch(machine: &Act, wanted: Touch) -> Result<bool> {
    machine.touch(&wanted.name, wanted.atime, wanted.mtime)?;
    Ok(true)
}

arguments! {
    /// Removes a file, a symlink or a whole directory, and says whether there was one.
    ///
    /// ```sh
    /// salina '*' file.remove /tmp/build
    /// ```
    pub struct Remove {
        /// The path.
        path: FilePath,
    }
    ignores ["force"]
}

pub fn remove(machine: &Act, Remove { path }: Remove) -> Result<bool> {
    path.require_absolute()?;
    machine.remove(&path)
}

arguments! {
    /// Removes a directory if it is empty, and says whether it was.
    ///
    /// ```sh
    /// salina '*' file.rmdir /srv/app/old
    /// ```
    pub struct Rmdir {
        /// The directory.
        path: FilePath,
        /// Removes the empty directories below it first.
        recurse: bool = false,
        /// Returns `deleted`, `errors` and `result`.
        verbose: bool = false,
        /// Spares directories that have changed within this many days.
        older_than: Limit<u32> = None,
    }
}

pub fn rmdir(machine: &Act, wanted: Rmdir) -> Result<Value> {
    let mut pruning = Pruning::find(&wanted.path, wanted.recurse, &wanted.older_than)?;
    pruning.remove(machine);
    let result = pruning.errors.is_empty() && (wanted.recurse || !pruning.empty.is_empty());
    let mut report = pruning.report();
    report.insert("result", result);
    Ok(if wanted.verbose {
        report.into()
    } else {
        result.into()
    })
}

arguments! {
    /// Copies a file or a directory, with its owner and mode.
    ///
    /// ```sh
    /// salina '*' file.copy /etc/app.conf /etc/app.conf.old
    /// ```
    pub struct Copy {
        /// The original.
        src: FilePath,
        /// The copy.
        dst: FilePath,
        /// Must be set to copy a directory.
        recurse: bool = false,
        /// Replaces an existing directory, and does not add to it.
        remove_existing: bool = false,
    }
}

pub fn copy(machine: &Act, wanted: Copy) -> Result<bool> {
    let (from, to) = (&wanted.src, &files::follow(&wanted.dst)?);
    from.require_absolute()?;
    if !from.exists() {
        refuse!("No such file or directory '{from}'");
    }
    if (from.is_dir() || to.is_dir()) && !wanted.recurse {
        refuse!("Cannot copy overwriting a directory without recurse flag set to true!");
    }
    if to.is_dir() && files::resolve(from).starts_with(to) {
        refuse!("{from} is inside {}", to.display());
    }
    let may_give_away = nix::unistd::geteuid().is_root();
    let kept = |original: files::Attributes| files::Attributes {
        mode: original.mode,
        ..Some(original).filter(|_| may_give_away).unwrap_or_default()
    };
    match wanted.remove_existing {
        true => machine.replace_entry(to, |new| machine.copy(from, new.path(), &kept))?,
        false => machine.copy(from, to, &kept)?,
    }
    Ok(true)
}

arguments! {
    /// Gives a file or directory a new name on the same file system.
    ///
    /// ```sh
    /// salina '*' file.rename /etc/motd /etc/motd.old
    /// ```
    pub struct Rename {
        /// The old path.
        src: FilePath,
        /// The new path.
        dst: FilePath,
    }
}

pub fn rename(machine: &Act, Rename { src, dst }: Rename) -> Result<bool> {
    src.require_absolute()?;
    files::check_distinct(&dst, &src)?;
    let renamed = machine.entry(&src)?.rename(&machine.entry(&dst)?);
    renamed.map(|()| true).doing("rename", src)
}

arguments! {
    /// Moves a file or directory, to another file system too.
    ///
    /// ```sh
    /// salina '*' file.move /tmp/dump.sql /srv/backups
    /// ```
    pub struct Move {
        /// The old path.
        src: FilePath,
        /// The new path, or a directory to move it into.
        dst: FilePath,
    }
    lacks ["disallow_copy_and_unlink"]
}

pub fn relocate(machine: &Act, Move { src, dst }: Move) -> Result<Map> {
    src.require_absolute()?;
    dst.require_absolute()?;
    let to = match dst.is_dir() {
        true => dst.join(src.file_name().unwrap_or_default()),
        false => dst.0.clone(),
    };
    if to.is_dir() || (to.exists() && src.is_dir()) {
        refuse!("Unable to move '{src}' to '{dst}': {} exists", to.display());
    }
    machine.relocate(&src.trimmed(), &to)?;
    Ok(map! {"result" => true, "comment" => format!("'{src}' moved to '{dst}'")})
}

arguments! {
    /// Makes a symlink.
    ///
    /// ```sh
    /// salina '*' file.symlink /srv/releases/42 /srv/current force=True
    /// ```
    pub struct Symlink {
        /// What the link points to.
        src: PathBuf,
        /// The link.
        path: FilePath,
        /// Replaces a file or another link, in one step.
        force | "atomic": bool = false,
    }
    ignores ["follow_symlinks"]
}

pub fn symlink(machine: &Act, Symlink { src, path, force }: Symlink) -> Result<bool> {
    if !path.is_absolute() {
        refuse!("Link path must be absolute: {path}");
    }
    match path.entry() {
        Some(_) if path.read_link().is_ok_and(|target| target == src) => return Ok(true),
        Some(found) if found.is_symlink() && !force => refuse!("Found existing symlink: {path}"),
        Some(found) if found.is_dir() || !force => {
            refuse!("Existing path is not a symlink: {path}")
        }
        _ => {}
    }
    files::check_distinct(&path, &files::folder_of(&path).join(&src))?;
    machine.replace_entry(&path, |new| new.make_symlink(&src).doing("create", &path))?;
    Ok(true)
}

arguments! {
    /// Makes a hard link.
    ///
    /// ```sh
    /// salina '*' file.link /srv/app/data.db /srv/app/data.keep
    /// ```
    pub struct Link {
        /// The file.
        src: FilePath,
        /// Its new name.
        path: FilePath,
    }
}

pub fn link(machine: &Act, Link { src, path }: Link) -> Result<bool> {
    src.require_absolute()?;
    let linked = machine.entry(&path)?.make_hard_link(&Place::entry(&src)?);
    linked.map(|()| true).doing("link", path)
}

//! Questions about what is at a path.

use std::collections::HashSet;
use std::fs::{self, FileType, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use nix::unistd::AccessFlags;

use super::owner::account_name;
use crate::system::files::{self, Algorithm, FilePath, Mode};
use crate::system::passwd::{Group, User};
use crate::system::{IoContext, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

arguments! {
    /// Whether a path is a regular file, or a link to one.
    ///
    /// ```jinja
    /// {% if salt['file.file_exists']('/etc/app.conf') %}
    /// ```
    pub struct FileExists {
        /// The path.
        path: FilePath,
    }
}

arguments! {
    /// Whether a path is a directory, or a link to one.
    ///
    /// ```jinja
    /// {% if salt['file.directory_exists']('/srv/app') %}
    /// ```
    pub struct DirectoryExists {
        /// The path.
        path: FilePath,
    }
}

arguments! {
    /// Whether a path is a symlink.
    ///
    /// ```sh
    /// salina '*' file.is_link /etc/localtime
    /// ```
    pub struct IsLink {
        /// The path.
        path: FilePath,
        /// Looks only at its folder's listing, since a mount that is down may hang a look at the path.
        nostat: bool = false,
    }
}

arguments! {
    /// Whether any path matches a shell pattern.
    ///
    /// ```sh
    /// salina '*' file.path_exists_glob '/etc/nginx/conf.d/*.conf'
    /// ```
    pub struct PathExistsGlob {
        /// The path.
        path: FilePath,
    }
}

arguments! {
    /// Lists a directory: `.`, `..` and then the names in it, sorted.
    ///
    /// ```sh
    /// salina '*' file.readdir /etc/cron.d
    /// ```
    pub struct Readdir {
        /// The path.
        path: FilePath,
    }
}

arguments! {
    /// Returns the size in bytes of a file, or of all the files below a directory.
    ///
    /// ```sh
    /// salina '*' file.diskusage /var/log
    /// ```
    pub struct Diskusage {
        /// The path.
        path: FilePath,
    }
}

pub fn file_exists(_: &Observe, FileExists { path }: FileExists) -> Result<bool> {
    Ok(path.is_file())
}

pub fn directory_exists(_: &Observe, DirectoryExists { path }: DirectoryExists) -> Result<bool> {
    Ok(path.is_dir())
}

pub fn is_link(_: &Observe, IsLink { path, nostat }: IsLink) -> Result<bool> {
    if nostat {
        let listing = fs::read_dir(files::folder_of(&path)).doing("list", &path)?;
        let entry = listing.flatten().find(|entry| entry.path() == path.0);
        return Ok(entry.is_some_and(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())));
    }
    Ok(path.is_symlink())
}

pub fn path_exists_glob(_: &Observe, PathExistsGlob { path }: PathExistsGlob) -> Result<bool> {
    Ok(!files::glob(&path).is_empty())
}

pub fn readdir(_: &Observe, Readdir { path }: Readdir) -> Result<Vec<String>> {
    path.require_absolute()?;
    let mut names = vec![".".to_owned(), "..".to_owned()];
    for entry in fs::read_dir(&path).doing("list", &path)? {
        let name = entry.doing("list", &path)?.file_name();
        names.push(name.to_string_lossy().into());
    }
    names[2..].sort();
    Ok(names)
}

pub fn diskusage(_: &Observe, Diskusage { path }: Diskusage) -> Result<u64> {
    let below = files::walk(&path, None).flatten().map(|(path, _)| path);
    let found = below.chain([path.0.clone()]).flat_map(fs::metadata);
    let mut seen = HashSet::new();
    let once = found.filter(|file| !file.is_dir() && seen.insert((file.dev(), file.ino())));
    Ok(once.fold(0, |total, file| file.len().saturating_add(total)))
}

arguments! {
    /// Returns what a symlink points to.
    ///
    /// ```sh
    /// salina '*' file.readlink /etc/localtime
    /// ```
    pub struct Readlink {
        /// The link.
        path: FilePath,
        /// Follows all links, and returns an absolute path.
        canonicalize: bool = false,
    }
}

pub fn readlink(_: &Observe, Readlink { path, canonicalize }: Readlink) -> Result<Value> {
    if !path.is_absolute() {
        refuse!("Path to link must be absolute: {path}");
    }
    match path.read_link() {
        Ok(_) if canonicalize => Ok(files::resolve(&path).as_path().into()),
        Ok(target) => Ok(target.as_path().into()),
        Err(_) => refuse!("A valid link was not specified: {path}"),
    }
}

arguments! {
    /// Whether the user that salina runs as may use a path in some way.
    ///
    /// ```sh
    /// salina '*' file.access /usr/local/bin/tool x
    /// ```
    pub struct Access {
        /// The path.
        path: FilePath,
        /// `f` for its existence, or `r`, `w` or `x`.
        mode: String,
    }
}

pub fn access(_: &Observe, Access { path, mode }: Access) -> Result<bool> {
    path.require_absolute()?;
    let wanted = match mode.as_str() {
        "f" => AccessFlags::F_OK,
        "r" => AccessFlags::R_OK,
        "w" => AccessFlags::W_OK,
        "x" => AccessFlags::X_OK,
        other => refuse!("`mode` must be f, r, w or x, not {other}"),
    };
    Ok(nix::unistd::access(&path.0, wanted).is_ok())
}

arguments! {
    /// Returns a path's type, size, owner, mode and times.
    ///
    /// ```sh
    /// salina '*' file.stats /etc/passwd hash_type=sha256
    /// ```
    pub struct Stats {
        /// The path.
        path: FilePath,
        /// Adds a checksum of this kind, as `sum`.
        hash_type: Option<Algorithm>,
        /// Whether to describe what a symlink points to.
        follow_symlinks: bool = true,
    }
}

pub fn stats(_: &Observe, wanted: Stats) -> Result<Map> {
    let path = &wanted.path;
    let found = status(path, wanted.follow_symlinks)?;
    let time = |seconds: i64, nanoseconds: i64| seconds as f64 + nanoseconds as f64 * 1e-9;
    let target = match wanted.follow_symlinks {
        true => files::resolve(path),
        false => files::normalize(&std::path::absolute(path).doing("read", path)?),
    };
    let mut stats = map! {
        "inode" => found.ino(),
        "uid" => found.uid(),
        "gid" => found.gid(),
        "group" => account_name::<Group>(found.gid()),
        "user" => account_name::<User>(found.uid()),
        "atime" => time(found.atime(), found.atime_nsec()),
        "mtime" => time(found.mtime(), found.mtime_nsec()),
        "ctime" => time(found.ctime(), found.ctime_nsec()),
        "size" => found.len(),
        "mode" => Mode::of(&found).to_string(),
        "type" => kind(found.file_type()).0,
        "target" => target.as_path(),
    };
    if let Some(algorithm) = wanted.hash_type {
        stats.insert("sum", algorithm.of_file(path)?.digits);
    }
    Ok(stats)
}

/// A broken link describes itself.
pub fn status(path: &FilePath, follow_symlinks: bool) -> Result<Metadata> {
    let target = follow_symlinks.then(|| path.metadata().ok()).flatten();
    match target.or_else(|| path.entry()) {
        Some(found) => Ok(found),
        None => refuse!("Path not found: {path}"),
    }
}

/// A type of file as a word, and as the letter that `find` has for it.
pub fn kind(kind: FileType) -> (&'static str, &'static str) {
    let kinds = [
        (kind.is_dir(), ("dir", "d")),
        (kind.is_symlink(), ("link", "l")),
        (kind.is_char_device(), ("char", "c")),
        (kind.is_block_device(), ("block", "b")),
        (kind.is_fifo(), ("pipe", "p")),
        (kind.is_socket(), ("socket", "s")),
    ];
    let found = kinds.into_iter().find(|(is_so, _)| *is_so);
    found.map_or(("file", "f"), |(_, names)| names)
}

//! Tar and zip archives.

mod options;
mod read;
mod record;
mod space;
mod sparse;
pub mod states;
mod unpack;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::declare::FromValue;
use crate::refuse;
use crate::system::files::normalize;
use crate::system::{IoContext, Result};
use crate::value::Value;

pub use unpack::{Unpacking, check_folders};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Plain, or compressed with gzip, bzip2, xz or zstd.
    Tar,
    Zip,
}

impl Format {
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        match name.rsplit_once('.')? {
            (_, "zip") => Some(Self::Zip),
            (_, "tar" | "tgz" | "tbz" | "tbz2" | "txz" | "tzst") => Some(Self::Tar),
            (stem, _) => stem.ends_with(".tar").then_some(Self::Tar),
        }
    }
}

impl FromValue for Format {
    fn from_value(value: Value) -> Result<Self, String> {
        match value.to_string().to_lowercase().as_str() {
            "tar" => Ok(Self::Tar),
            "zip" => Ok(Self::Zip),
            _ => Err(format!("must be tar or zip, not {value}")),
        }
    }
}

pub struct Archive {
    pub file: File,
    pub format: Format,
    pub password: Option<String>,
    /// How many leading folders to take off each name.
    pub strip: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Symlink,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// As the archive spells it.
    pub name: String,
    /// Relative, and free of `..`. It starts with `.` if the archive's names do.
    path: OsString,
    pub kind: Kind,
    /// The bytes that it takes on a disk. A record does not hold this.
    #[serde(skip)]
    size: u64,
}

impl Member {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }
}

impl Archive {
    /// Reads the whole archive, so that one that is damaged or hostile fails before any of it is
    /// unpacked.
    pub fn list(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        let mut links = HashSet::new();
        let mut link_targets = Vec::new();
        self.read(&mut |header, content| {
            let length = io::copy(content, &mut io::sink()).doing("read", "the archive")?;
            let Some(path) = self.place(&header.name)? else {
                return Ok(());
            };
            if let read::Body::Hardlink(target) = &header.body {
                link_targets.extend(self.place(target)?);
            }
            let kind = match header.body {
                read::Body::Folder => Kind::Folder,
                read::Body::Symlink(_) => Kind::Symlink,
                _ => Kind::File,
            };
            let normal = normalize(&path);
            if kind != Kind::Folder && normal.as_os_str().is_empty() {
                refuse!("the archive has a member that would replace its own folder");
            }
            if kind == Kind::Symlink {
                links.insert(normal);
            }
            members.push(Member {
                name: header.name.to_string_lossy().into(),
                path: path.into(),
                kind,
                size: header.sparse_size.unwrap_or(length),
            });
            Ok(())
        })?;

        let paths = members.iter().map(Member::path);
        for path in paths.chain(link_targets.iter().map(PathBuf::as_path)) {
            let normal = normalize(path);
            let is_link = |above| links.contains(above);
            if normal.ancestors().skip(1).any(is_link) {
                let path = path.display();
                refuse!("the archive member {path} lies behind a symlink");
            }
        }
        Ok(members)
    }

    /// Where a name goes below the destination, unless all of it is stripped. As with `tar`, an
    /// absolute name loses its first slash.
    fn place(&self, name: &Path) -> Result<Option<PathBuf>> {
        let parts = name.as_os_str().as_bytes().split(|&byte| byte == b'/');
        let parts = parts.filter(|part| !part.is_empty()).map(OsStr::from_bytes);
        if parts.clone().any(|part| part == "..") {
            let name = name.display();
            refuse!("the archive member {name} would escape its folder");
        }
        let path: PathBuf = parts.skip(self.strip).collect();
        Ok(Some(path).filter(|path| !path.as_os_str().is_empty()))
    }
}

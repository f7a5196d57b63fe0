//! The files that one host pushes. It chooses their names, and is not trusted.
//!
//! They go to `FOLDER/ID/PATH`. Below `FOLDER`, each part is opened by itself and no link is followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, fstatvfs, mkdirat, openat, renameat, unlinkat};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use crate::config::{Config, store};
use crate::diagnostic::Diagnostic;
use crate::protocol::Pushed;
use crate::system::{IoContext, Result};

/// What a host must leave free on the controller's disk.
const SPARE_BYTES: u64 = 100 << 20;
const LONGEST_PATH: usize = 4096;
const MAX_SIZE: &str = "file_recv_max_size";

pub struct Inbox {
    /// That of all hosts.
    root: PathBuf,
    own_name: String,
    most_bytes: Option<u64>,
    arriving: Option<Arriving>,
}

/// A file under a temporary name, which is removed if it is dropped unfinished.
struct Arriving {
    folder: File,
    temporary: String,
    name: OsString,
    shown: PathBuf,
    file: File,
    hash: Sha256,
    size: u64,
}

impl Inbox {
    pub fn new(config: &Config, id: &str) -> Result<Self, Diagnostic> {
        if config.setting::<Option<bool>>("file_recv")? == Some(false) {
            return Err(config.complaint("file_recv", "it is False, so no host may push files"));
        }
        // Two projects may each have a host of this ID.
        let of_project = || {
            let project = store::name_for(&config.config_dir.to_string_lossy());
            config.state_dir.join("pushed").join(&project[..8])
        };
        let chosen = config.setting::<Option<String>>("file_recv_dir")?;
        let megabytes = config.setting::<Option<u32>>(MAX_SIZE)?;
        Ok(Self {
            root: chosen.map_or_else(of_project, |path| config.resolve(&path)),
            own_name: folder_name(id),
            most_bytes: megabytes.map(|megabytes| u64::from(megabytes) << 20),
            arriving: None,
        })
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join(&self.own_name)
    }

    /// After an error, the rest of that file is refused too.
    pub fn take(&mut self, piece: Pushed) -> Result<()> {
        match (piece, self.arriving.take()) {
            (Pushed::Start(path), _) => {
                let path = Path::new(OsStr::from_bytes(&path));
                store::make_private_folder(&self.root)?;
                self.arriving = Some(self.start(path).doing("store", self.folder().join(path))?);
            }
            (Pushed::Bytes(bytes), Some(mut file)) => {
                file.append(&bytes, self.most_bytes)
                    .doing("store", &file.shown)?;
                self.arriving = Some(file);
            }
            (Pushed::End(sha256), Some(file)) => file.finish(sha256).doing("store", &file.shown)?,
            (_, None) => crate::refuse!("no file is being pushed"),
        }
        Ok(())
    }

    fn start(&self, path: &Path) -> io::Result<Arriving> {
        let is_plain = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let name = path
            .file_name()
            .filter(|_| is_plain && path.as_os_str().len() <= LONGEST_PATH);
        let name =
            name.ok_or_else(|| io::Error::other("it names no file within the host's folder"))?;
        let mut folder = File::open(&self.root)?;
        require_room(&folder, 0)?;
        let above = path.parent().into_iter().flatten();
        for part in [OsStr::new(&self.own_name)].into_iter().chain(above) {
            folder = enter(&folder, part)?;
        }
        let temporary = format!(".salina-partial-{:016x}", fastrand::u64(..));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(Arriving {
            file: openat(&folder, &temporary, flags, Mode::RUSR | Mode::WUSR)?.into(),
            folder,
            temporary,
            name: name.into(),
            shown: self.folder().join(path),
            hash: Sha256::new(),
            size: 0,
        })
    }
}

/// One plain name, which no other ID gets.
fn folder_name(id: &str) -> String {
    // A Mac's disk takes `A` and `a` for one name.
    let is_folded = |byte: u8| cfg!(target_os = "macos") && byte.is_ascii_uppercase();
    let spell = |(at, byte): (usize, u8)| {
        let is_plain = byte.is_ascii_alphanumeric() || (at > 0 && b".-_@".contains(&byte));
        match is_plain && !is_folded(byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        }
    };
    id.bytes().enumerate().map(spell).collect()
}

fn enter(above: &File, name: &OsStr) -> io::Result<File> {
    match mkdirat(above, name, Mode::RWXU) {
        Ok(()) => above.sync_all()?,
        Err(Errno::EXIST) => {}
        Err(other) => return Err(other.into()),
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match openat(above, name, flags, Mode::empty()) {
        Err(Errno::LOOP | Errno::NOTDIR) => Err(io::Error::other(format!(
            "{} is a symlink or a file",
            name.display()
        ))),
        opened => Ok(opened?.into()),
    }
}

fn require_room(on: &File, bytes: u64) -> io::Result<()> {
    let disk = fstatvfs(on)?;
    // Some file systems report no size at all.
    if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < SPARE_BYTES + bytes {
        let spare = SPARE_BYTES >> 20;
        return Err(io::Error::other(format!(
            "the controller would have under {spare} MB free"
        )));
    }
    Ok(())
}

impl Arriving {
    fn append(&mut self, bytes: &[u8], most_bytes: Option<u64>) -> io::Result<()> {
        self.size += bytes.len() as u64;
        if most_bytes.is_some_and(|most| self.size > most) {
            return Err(io::Error::other(format!(
                "it is larger than `{MAX_SIZE}` allows"
            )));
        }
        require_room(&self.file, bytes.len() as u64)?;
        self.hash.update(bytes);
        self.file.write_all(bytes)
    }

    /// Synced, since the host may remove its own copy on hearing of this.
    fn finish(&self, sha256: [u8; 32]) -> io::Result<()> {
        if <[u8; 32]>::from(self.hash.clone().finalize()) != sha256 {
            return Err(io::Error::other("what arrived is not what the host read"));
        }
        self.file.sync_all()?;
        renameat(&self.folder, &self.temporary, &self.folder, &self.name)?;
        self.folder.sync_all()
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        let _ = unlinkat(&self.folder, &self.temporary, AtFlags::empty());
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn inbox(root: &Path, id: &str) -> Inbox {
        Inbox {
            root: root.into(),
            own_name: folder_name(id),
            most_bytes: None,
            arriving: None,
        }
    }

    fn begin(inbox: &mut Inbox, path: &str, content: &str) -> Result<()> {
        inbox.take(Pushed::Start(path.as_bytes().to_vec().into()))?;
        inbox.take(Pushed::Bytes(content.as_bytes().to_vec().into()))
    }

    fn push(inbox: &mut Inbox, path: &str, content: &str) -> Result<()> {
        begin(inbox, path, content)?;
        inbox.take(Pushed::End(Sha256::digest(content).into()))
    }

    fn files_below(top: &Path) -> Vec<String> {
        let entries = walkdir::WalkDir::new(top)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files
            .map(|file| file.path().strip_prefix(top).unwrap().display().to_string())
            .collect()
    }

    #[test]
    fn no_name_link_or_id_leads_out() {
        let scratch = tempfile::tempdir().unwrap();
        let (top, root) = (scratch.path(), scratch.path().join("in"));
        let mut web = inbox(&root, "web");
        push(&mut web, "a", "1").unwrap();
        symlink(top, root.join("web/up")).unwrap();
        symlink(top.join("outside"), root.join("web/link")).unwrap();
        symlink(top, root.join("linked")).unwrap();
        let absolute = top.join("x").display().to_string();
        for path in [
            "../x",
            "b/../../x",
            &absolute,
            "",
            ".",
            "..",
            "up/x",
            "a/x",
            "x\0",
        ] {
            assert!(push(&mut web, path, "2").is_err(), "{path}");
        }
        push(&mut web, "link", "2").unwrap();
        for id in ["linked", ""] {
            assert!(push(&mut inbox(&root, id), "x", "2").is_err(), "{id}");
        }
        for id in ["..", "a/b", "a%2fb"] {
            push(&mut inbox(&root, id), "x", "2").unwrap();
        }
        let wanted = [
            "in/%2E./x",
            "in/a%252fb/x",
            "in/a%2Fb/x",
            "in/web/a",
            "in/web/link",
        ];
        assert_eq!(files_below(top), wanted);
    }

    #[test]
    fn a_damaged_or_unfinished_file_leaves_the_old_one() {
        let scratch = tempfile::tempdir().unwrap();
        let mut web = inbox(scratch.path(), "web");
        push(&mut web, "a", "old").unwrap();
        begin(&mut web, "a", "new").unwrap();
        assert!(web.take(Pushed::End([0; 32])).is_err());
        assert!(web.take(Pushed::End(Sha256::digest("new").into())).is_err());
        begin(&mut web, "a", "new").unwrap();
        drop(web);
        assert_eq!(files_below(scratch.path()), ["web/a"]);
        assert_eq!(
            fs::read_to_string(scratch.path().join("web/a")).unwrap(),
            "old"
        );
    }
}

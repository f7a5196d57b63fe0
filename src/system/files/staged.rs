//! Replacing a file by write, sync and rename.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use xattr::FileExt;

use crate::system::{IoContext, Result};

/// What a file is to have. `None` keeps what it has, or gives a new file the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

/// A file's next content. Until [`Staged::commit`], the file itself is untouched.
pub struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
    attributes: Attributes,
}

impl Staged {
    pub fn create(destination: &Path, attributes: Attributes) -> Result<Self> {
        let old = fs::metadata(destination).ok().filter(Metadata::is_file);
        let attributes = Attributes {
            uid: attributes.uid.or(old.as_ref().map(Metadata::uid)),
            gid: attributes.gid.or(old.as_ref().map(Metadata::gid)),
            mode: attributes.mode.or(old.map(|old| old.mode() & 0o7777)),
        };
        // With no mode to aim for, the umask and any default ACL decide, as for any new file.
        let initial = attributes.mode.map_or(0o666, |_| 0o600);
        let file = tempfile::Builder::new()
            .prefix(".salina-")
            .permissions(Permissions::from_mode(initial))
            .tempfile_in(folder_of(destination))
            .doing("write", destination)?;
        Ok(Self {
            file,
            destination: destination.into(),
            attributes,
        })
    }

    /// Where the content waits, for a command that checks it.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn commit(self) -> Result<()> {
        let destination = self.destination.clone();
        self.replace().doing("write", destination)
    }

    fn replace(self) -> io::Result<()> {
        let file = self.file.as_file();
        set_owner(file, self.attributes)?;
        copy_extended_attributes(&self.destination, file);
        set_mode(file, self.attributes)?;
        file.sync_all()?;
        match self.file.persist(&self.destination) {
            Ok(_) => File::open(folder_of(&self.destination))?.sync_all(),
            // A bind-mounted file, such as a container's /etc/hosts, cannot be renamed over.
            Err(mut refusal) if refusal.error.kind() == io::ErrorKind::ResourceBusy => {
                let mut in_place = File::create(&self.destination)?;
                set_owner(&in_place, self.attributes)?;
                set_mode(&in_place, self.attributes)?;
                refusal.file.rewind()?;
                io::copy(&mut refusal.file, &mut in_place)?;
                in_place.sync_all()
            }
            Err(refusal) => Err(refusal.error),
        }
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|p| !p.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn set_owner(file: &File, attributes: Attributes) -> io::Result<()> {
    let now = file.metadata()?;
    let uid = attributes.uid.filter(|&uid| uid != now.uid());
    let gid = attributes.gid.filter(|&gid| gid != now.gid());
    if uid.or(gid).is_some() {
        fchown(file, uid, gid)?;
    }
    Ok(())
}

fn set_mode(file: &File, attributes: Attributes) -> io::Result<()> {
    let permissions = attributes.mode.map(Permissions::from_mode);
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))
}

/// Carries over ACLs and SELinux labels. One that this user may not set is no reason to fail.
fn copy_extended_attributes(from: &Path, to: &File) {
    for name in xattr::list(from).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(from, &name) {
            let _ = to.set_xattr(&name, &value);
        }
    }
}

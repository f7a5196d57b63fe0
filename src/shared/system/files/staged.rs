//! Replacing a file by write, sync and rename.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use nix::fcntl::OFlag;
use sha2::{Digest, Sha256};
use xattr::FileExt;

use super::{Attributes, Place, Writable};
use crate::refuse;
use crate::system::undo::Touch;
use crate::system::{Act, IoContext, Result};

/// A file's next content. Until [`Staged::commit`], the file itself is untouched.
pub struct Staged {
    file: File,
    /// The content's name, until it has the destination's.
    temporary: Option<Writable>,
    destination: Writable,
    attributes: Attributes,
}

impl Act {
    /// A symlink at the path is replaced.
    pub fn stage(&self, path: &Path, attributes: Attributes) -> Result<Staged> {
        let destination = self.entry(path)?;
        let old = match destination.metadata().doing("write", path)? {
            Some(old) if old.is_symlink() => {
                let target = Place::find(path).ok();
                let found = target.and_then(|target| target.metadata().ok().flatten());
                found.filter(Metadata::is_file)
            }
            // A link to /dev/null, such as a masked unit, must not get the device replaced.
            Some(old) if !old.is_file() => refuse!("{} is not a regular file", path.display()),
            old => old,
        };
        destination.before(Touch::Content);
        let attributes = Attributes {
            uid: attributes.uid.or(old.as_ref().map(Metadata::uid)),
            gid: attributes.gid.or(old.as_ref().map(Metadata::gid)),
            mode: attributes.mode.or(old.map(|old| old.mode() & 0o7777)),
        };
        // With no mode to aim for, the umask and any default ACL decide, as for any new file.
        let initial = attributes.mode.map_or(0o666, |_| 0o600);
        let (file, temporary) = stage_beside(&destination, initial).doing("write", path)?;
        Ok(Staged {
            file,
            temporary: Some(temporary),
            destination,
            attributes,
        })
    }
}

impl Staged {
    pub fn commit(mut self) -> Result<()> {
        let synced = self.finish().and_then(|()| self.file.sync_all());
        let renamed = synced.and_then(|()| self.rename());
        let committed = renamed.and_then(|()| self.destination.sync_name());
        committed.doing("write", self.destination.path())
    }

    /// For one of many new files: there is nothing old to lose, and syncing each would take long.
    pub fn commit_unsynced(mut self) -> Result<()> {
        let renamed = self.finish().and_then(|()| self.rename());
        renamed.doing("write", self.destination.path())
    }

    /// Keeps the file's inode, and so its other names. The content is known to fit by now.
    pub fn commit_in_place(mut self) -> Result<()> {
        self.overwrite().doing("write", self.destination.path())
    }

    fn finish(&self) -> io::Result<()> {
        set_owner(&self.file, self.attributes)?;
        if let Ok(old) = self.destination.open_to_read() {
            copy_extended_attributes(&old, &self.file)?;
        }
        set_mode(&self.file, self.attributes)
    }

    fn rename(&mut self) -> io::Result<()> {
        let temporary = self.temporary.as_ref();
        match temporary.map_or(Ok(()), |temporary| temporary.rename(&self.destination)) {
            // A bind-mounted file, such as a container's /etc/hosts, cannot be renamed over.
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => self.overwrite(),
            renamed => renamed.map(|()| self.temporary = None),
        }
    }

    fn overwrite(&mut self) -> io::Result<()> {
        let mut file = self.destination.open(OFlag::O_WRONLY | OFlag::O_NONBLOCK)?;
        set_owner(&file, self.attributes)?;
        set_mode(&file, self.attributes)?;
        self.file.rewind()?;
        let size = io::copy(&mut self.file, &mut file)?;
        file.set_len(size)?;
        file.sync_all()
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            // The next write clears what is left.
            let _ = temporary.remove_file();
        }
    }
}

/// The name follows from the destination's, so the next run clears what a killed one left. A file
/// that is locked belongs to a run that is still at work, and this one takes a random name.
fn stage_beside(destination: &Place, mode: u32) -> io::Result<(File, Writable)> {
    let name = Sha256::digest(destination.name.as_encoded_bytes());
    let name = format!(".salina-{}", hex::encode(&name[..6]));
    let create = |name: &str| {
        let place = Writable(destination.sibling(name));
        let file = place.create(mode)?;
        // Not every file system has locks.
        let _ = file.try_lock();
        Ok((file, place))
    };
    create(&name).or_else(|_: io::Error| {
        let leftover = Writable(destination.sibling(&name));
        let opened = leftover.open_to_read();
        if opened.is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = leftover.remove_file();
        }
        create(&name).or_else(|_| create(&format!("{name}{:016x}", fastrand::u64(..))))
    })
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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

/// Carries over ACLs and SELinux labels. A label that this user may not set is no reason to fail,
/// but without its ACL a file would be open to its whole group.
fn copy_extended_attributes(from: &File, to: &File) -> io::Result<()> {
    for name in from.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = from.get_xattr(&name)
            && let Err(error) = to.set_xattr(&name, &value)
            && name == "system.posix_acl_access"
        {
            return Err(error);
        }
    }
    Ok(())
}

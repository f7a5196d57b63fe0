//! Replacing a file by write, sync and rename.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use xattr::FileExt;

use super::{Attributes, folder_of};
use crate::refuse;
use crate::system::{IoContext, Result, undo};

/// A file's next content. Until [`Staged::commit`], the file itself is untouched.
pub struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
    attributes: Attributes,
}

impl Staged {
    pub fn create(destination: &Path, attributes: Attributes) -> Result<Self> {
        // A link to /dev/null, such as a masked unit, must not get the device replaced.
        if fs::symlink_metadata(destination).is_ok_and(|old| !old.is_file() && !old.is_symlink()) {
            refuse!("{} is not a regular file", destination.display());
        }
        undo::remember(destination);
        let old = fs::metadata(destination).ok().filter(Metadata::is_file);
        let attributes = Attributes {
            uid: attributes.uid.or(old.as_ref().map(Metadata::uid)),
            gid: attributes.gid.or(old.as_ref().map(Metadata::gid)),
            mode: attributes.mode.or(old.map(|old| old.mode() & 0o7777)),
        };
        // With no mode to aim for, the umask and any default ACL decide, as for any new file.
        let initial = attributes.mode.map_or(0o666, |_| 0o600);
        let file = stage_beside(destination, initial).doing("write", destination)?;
        Ok(Self {
            file,
            destination: destination.into(),
            attributes,
        })
    }

    pub fn commit(self) -> Result<()> {
        let destination = self.destination.clone();
        let synced = self.finish().and_then(|file| file.sync_all());
        let renamed = synced.and_then(|()| self.rename());
        let folder = renamed.and_then(|()| File::open(folder_of(&destination)));
        folder
            .and_then(|folder| folder.sync_all())
            .doing("write", destination)
    }

    /// For one of many new files: there is nothing old to lose, and syncing each would take long.
    pub fn commit_unsynced(self) -> Result<()> {
        let destination = self.destination.clone();
        let finished = self.finish().map(drop);
        finished
            .and_then(|()| self.rename())
            .doing("write", destination)
    }

    /// Keeps the file's inode, and so its other names. The content is known to fit by now.
    pub fn commit_in_place(mut self) -> Result<()> {
        overwrite(&self.destination, &mut self.file, self.attributes)
            .doing("write", &self.destination)
    }

    fn finish(&self) -> io::Result<&File> {
        let file = self.file.as_file();
        set_owner(file, self.attributes)?;
        copy_extended_attributes(&self.destination, file);
        set_mode(file, self.attributes)?;
        Ok(file)
    }

    fn rename(self) -> io::Result<()> {
        match self.file.persist(&self.destination) {
            Ok(_) => Ok(()),
            // A bind-mounted file, such as a container's /etc/hosts, cannot be renamed over.
            Err(mut refusal) if refusal.error.kind() == io::ErrorKind::ResourceBusy => {
                overwrite(&self.destination, &mut refusal.file, self.attributes)
            }
            Err(refusal) => Err(refusal.error),
        }
    }
}

/// The name follows from the destination's, so the next run clears what a killed one left. A file
/// that is locked belongs to a run that is still at work, and this one takes a random name.
fn stage_beside(destination: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let name = Sha256::digest(
        destination
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes(),
    );
    let name = format!(".salina-{}", hex::encode(&name[..6]));
    let folder = folder_of(destination);
    let create = |random_letters| {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(&name)
            .rand_bytes(random_letters)
            .permissions(Permissions::from_mode(mode));
        let file = builder.tempfile_in(folder)?;
        // Not every file system has locks.
        let _ = file.as_file().try_lock();
        Ok(file)
    };
    create(0).or_else(|_: io::Error| {
        let leftover = folder.join(&name);
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        if options
            .open(&leftover)
            .is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(leftover);
        }
        create(0).or_else(|_| create(6))
    })
}

fn overwrite(path: &Path, content: &mut NamedTempFile, attributes: Attributes) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    set_owner(&file, attributes)?;
    set_mode(&file, attributes)?;
    content.rewind()?;
    let size = io::copy(content, &mut file)?;
    file.set_len(size)?;
    file.sync_all()
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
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

/// Carries over ACLs and SELinux labels. One that this user may not set is no reason to fail.
fn copy_extended_attributes(from: &Path, to: &File) {
    for name in xattr::list(from).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(from, &name) {
            let _ = to.set_xattr(&name, &value);
        }
    }
}

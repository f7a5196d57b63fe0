//! Writing an archive's members below a folder, and nowhere else.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::SFlag;

use super::read::{Account, Body, Header};
use super::{Archive, Member};
use crate::refuse;
use crate::system::files::{self, Attributes, Place};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Act, IoContext, Result};

#[derive(Clone, Copy)]
pub struct Unpacking {
    /// Only root can.
    pub keeps_owners: bool,
    pub keeps_modes: bool,
    pub keeps_times: bool,
    /// Whether a member `./` gives the destination its owner and mode.
    pub sets_destination: bool,
}

impl Archive {
    /// Each file takes the place of the old one in one step, so a running program can be replaced.
    pub fn unpack(&self, machine: &Act, destination: &Path, settings: Unpacking) -> Result<()> {
        let mut unpacker = Unpacker {
            archive: self,
            destination: files::follow(destination)?,
            settings,
            ids: HashMap::new(),
            folders: Vec::new(),
        };
        self.read(&mut |header, content| unpacker.add(machine, header, content))?;
        // Last and deepest first, since a folder's mode may forbid changes in it.
        unpacker.folders.sort_by(|a, b| b.0.cmp(&a.0));
        let mut folders = unpacker.folders.iter();
        folders.try_for_each(|(path, attributes, mtime)| {
            finish(&machine.entry(path)?, *attributes, *mtime)
        })
    }
}

/// Fails if a symlink that is in the destination already would lead a member out of it.
pub fn check_folders(destination: &Path, members: &[Member]) -> Result<()> {
    let destination = files::follow(destination)?;
    let folders: BTreeSet<_> = members.iter().filter_map(|m| m.path().parent()).collect();
    let mut folders = folders.into_iter();
    folders.try_for_each(|folder| confined(&destination, folder).map(drop))
}

fn confined(destination: &Path, folder: &Path) -> Result<PathBuf> {
    let real = files::follow(&destination.join(folder))?;
    if !real.starts_with(destination) {
        let (folder, destination) = (folder.display(), destination.display());
        refuse!("a symlink would lead the archive's {folder} out of {destination}");
    }
    Ok(real)
}

struct Unpacker<'a> {
    archive: &'a Archive,
    destination: PathBuf,
    settings: Unpacking,
    /// By database and name, so that each is looked up once.
    ids: HashMap<(&'static str, String), Option<u32>>,
    folders: Vec<(PathBuf, Attributes, Option<i64>)>,
}

impl Unpacker<'_> {
    fn add(&mut self, machine: &Act, header: Header, content: &mut dyn Read) -> Result<()> {
        let Some(path) = self.locate(&header.name)? else {
            return Ok(());
        };
        let mtime = header.mtime.filter(|_| self.settings.keeps_times);
        let attributes = Attributes {
            uid: self.id::<User>(header.user),
            gid: self.id::<Group>(header.group),
            mode: (header.mode.filter(|_| self.settings.keeps_modes)).map(|mode| mode & 0o7777),
        };
        if let Body::Folder = header.body {
            machine.make_folders(&path, Attributes::default())?;
            if self.settings.sets_destination || path != self.destination {
                self.folders.push((path, attributes, mtime));
            }
            return Ok(());
        }
        if path.is_dir() && !path.is_symlink() {
            let path = path.display();
            refuse!("{path} is a directory, and a file in the archive");
        }
        machine.make_folders(files::folder_of(&path), Attributes::default())?;
        machine.replace_entry(&path, |new| {
            match &header.body {
                Body::Symlink(target) => new.make_symlink(target),
                Body::Hardlink(target) => {
                    let target = self.locate(target)?.unwrap_or_default();
                    return new
                        .make_hard_link(&Place::entry(&target)?)
                        .doing("link", &path);
                }
                Body::Pipe => new.make_node(SFlag::S_IFIFO, 0),
                Body::Device(kind, major, minor) => {
                    new.make_node(*kind, libc::makedev(*major as _, *minor as _))
                }
                Body::File | Body::Folder => write(
                    new,
                    content,
                    attributes.mode.is_some(),
                    header.sparse_size.is_some(),
                ),
            }
            .doing("write", &path)?;
            finish(new, attributes, mtime)
        })
    }

    /// Where a member goes, with the links above it followed and found harmless.
    fn locate(&self, name: &Path) -> Result<Option<PathBuf>> {
        let Some(path) = self.archive.place(name)? else {
            return Ok(None);
        };
        let mut real = confined(&self.destination, path.parent().unwrap_or(&path))?;
        real.extend(path.file_name());
        Ok(Some(real))
    }

    fn id<T: Entry>(&mut self, account: Option<Account>) -> Option<u32> {
        let (name, id) = account.filter(|_| self.settings.keeps_owners)?;
        let known = self.ids.entry((T::DATABASE, name));
        let known = known.or_insert_with_key(|(_, name)| T::by_name(name).map(|found| found.id()));
        known.or(Some(id))
    }
}

fn write(
    place: &files::Writable,
    content: &mut dyn Read,
    has_mode: bool,
    is_sparse: bool,
) -> io::Result<()> {
    let mut file = place.create(if has_mode { 0o600 } else { 0o666 })?;
    if !is_sparse {
        return io::copy(content, &mut file).map(drop);
    }
    const HOLE: [u8; 4096] = [0; 4096];
    let (mut block, mut length) = (Vec::new(), 0);
    while content.take(HOLE.len() as u64).read_to_end(&mut block)? > 0 {
        if !HOLE.starts_with(&block) {
            file.write_all_at(&block, length)?;
        }
        length += block.len() as u64;
        block.clear();
    }
    file.set_len(length)
}

fn finish(place: &files::Writable, attributes: Attributes, mtime: Option<i64>) -> Result<()> {
    attributes.apply_at(place)?;
    mtime.map_or(Ok(()), |_| place.set_times(mtime, mtime))
}

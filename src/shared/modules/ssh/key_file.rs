//! A file of keys in a folder that a user controls, edited by root.

use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::lines::Lines;
use crate::system::passwd::User;
use crate::system::{Act, IoContext, Result};

pub struct KeyFile {
    pub lines: Lines,
    path: PathBuf,
    real: PathBuf,
    /// `None` for a system-wide file.
    owner: Option<User>,
    existing: Option<Attributes>,
}

impl KeyFile {
    pub fn read(path: PathBuf, owner: Option<User>) -> Result<Self> {
        let real = files::follow(&path)?;
        let (mut content, mut existing) = (Vec::new(), None);
        if real.try_exists().doing("read", &path)? {
            let mut file = files::open(&real)?;
            existing = Some(Attributes::of(&file.metadata().doing("read", &path)?));
            file.read_to_end(&mut content).doing("read", &path)?;
        }
        Ok(Self {
            lines: Lines::new(&path, &content),
            path,
            real,
            owner,
            existing,
        })
    }

    /// With symlinks followed.
    pub fn real_path(&self) -> &Path {
        &self.real
    }

    pub fn save(self, machine: &Act) -> Result<()> {
        let owner = self.owner.as_ref();
        let at_home = owner.filter(|user| self.path.starts_with(&user.home));
        if let Some(user) = at_home.filter(|user| !user.home.is_dir()) {
            refuse!(
                "the home directory of {}, {}, does not exist",
                user.name,
                user.home.display()
            );
        }
        let folder = files::folder_of(&self.real);
        let is_new_folder = !folder.is_dir();
        // A new folder outside the home may come to hold other users' files too.
        let folder_mode = if at_home.is_some() { 0o700 } else { 0o755 };
        machine.make_folders(folder, belonging_to(at_home, folder_mode))?;
        // Under SELinux, sshd reads only what has the right label.
        machine.label_new(is_new_folder.then_some(folder))?;
        let new = belonging_to(owner, if owner.is_some() { 0o600 } else { 0o644 });
        machine.write(
            &self.real,
            &self.lines.content(),
            self.existing.unwrap_or(new),
        )?;
        // A new file has its label by now.
        machine.label(self.existing.map(|_| self.real).as_slice())
    }
}

fn belonging_to(user: Option<&User>, mode: u32) -> Attributes {
    let user = user.filter(|_| geteuid().is_root());
    Attributes {
        uid: user.map(|user| user.uid),
        gid: user.map(|user| user.gid),
        mode: Some(mode),
    }
}

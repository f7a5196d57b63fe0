//! Content of any size, wherever it is held.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::protocol::Blob;
use crate::system::files::{self, Algorithm, Checksum, Encoding};
use crate::system::{IoContext, Observe, Result};
use crate::value::text::MARK;

const SOURCE: &str = "the source";

pub enum Content {
    Memory(Vec<u8>),
    /// Still on the controller, which is asked for it only when it is read.
    Served(Blob),
    File(File),
}

impl Content {
    pub fn open(path: &Path) -> Result<Self> {
        files::open(path).map(Self::File)
    }

    pub fn size(&self) -> Result<u64> {
        Ok(match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Served(blob) => blob.size,
            Self::File(file) => file.metadata().doing("read", SOURCE)?.len(),
        })
    }

    /// The permission bits of the file that it comes from.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::Memory(_) => None,
            Self::Served(blob) => Some(blob.mode & 0o7777),
            Self::File(file) => file.metadata().ok().map(|found| found.mode() & 0o7777),
        }
    }

    pub fn copy_to(&self, machine: &Observe, into: &mut dyn Write) -> Result<()> {
        match self {
            Self::Memory(bytes) => into.write_all(bytes).doing("copy", SOURCE),
            Self::Served(blob) => machine.controller()?.read(blob, into),
            Self::File(file) => {
                let copied = rewound(file).and_then(|mut file| io::copy(&mut file, into));
                copied.map(drop).doing("copy", SOURCE)
            }
        }
    }

    pub fn bytes(&self, machine: &Observe) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(machine, &mut bytes)?;
        Ok(bytes)
    }

    /// As an editor shows it: by its byte order mark, and without that.
    pub fn text(&self, machine: &Observe) -> Result<String> {
        let bytes = self.bytes(machine)?;
        let text = Encoding::Utf8.as_marked_in(&bytes).decode(&bytes)?;
        Ok(text.trim_start_matches(MARK).into())
    }

    /// The content in an open file, at its start. Any copy that this takes is made `near` a path.
    pub fn into_file(self, machine: &Observe, near: &Path) -> Result<File> {
        let file = match self {
            Self::File(file) => file,
            elsewhere => elsewhere.spool(machine, near)?,
        };
        rewound(&file).doing("read", SOURCE)?;
        Ok(file)
    }

    fn spool(&self, machine: &Observe, near: &Path) -> Result<File> {
        let mut file = scratch_file(near)?;
        self.copy_to(machine, &mut file)?;
        Ok(file)
    }

    /// Content that has to travel for this is kept, so that it travels once.
    pub fn checksum(
        &mut self,
        machine: &Observe,
        algorithm: Algorithm,
        near: &Path,
    ) -> Result<Checksum> {
        match self {
            Self::Memory(bytes) => algorithm.of(bytes.as_slice()),
            Self::File(file) => rewound(file).and_then(|file| algorithm.of(file)),
            Self::Served(blob) if algorithm == Algorithm::Sha256 => {
                Ok(Checksum::sha256(&blob.sha256))
            }
            Self::Served(_) => {
                *self = Self::File(self.spool(machine, near)?);
                return self.checksum(machine, algorithm, near);
            }
        }
        .doing("read", SOURCE)
    }

    /// Whether a file holds exactly this. Nothing travels to find out.
    pub fn is_in(&mut self, machine: &Observe, path: &Path) -> Result<bool> {
        // Files under /proc and /sys have no true size.
        let sizes = [self.size()?, path.metadata().doing("read", path)?.len()];
        if sizes[0] != sizes[1] && sizes.iter().all(|size| ![0, 4096].contains(size)) {
            return Ok(false);
        }
        self.checksum(machine, Algorithm::Sha256, path)?
            .matches_file(path)
    }
}

fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind()?;
    Ok(file)
}

/// A file with no name, on the file system of `near` if that can be written.
pub(super) fn scratch_file(near: &Path) -> Result<File> {
    let folder = near.ancestors().find(|folder| folder.is_dir());
    let beside = folder.and_then(|folder| tempfile::tempfile_in(folder).ok());
    let made = beside.map_or_else(tempfile::tempfile, Ok);
    made.doing("write in", std::env::temp_dir())
}

//! The executable that `salina bundle` writes: the runner, the content, a [`Manifest`] in postcard,
//! its SHA-256, its length as eight bytes, and [`MARK`]. Only the runner in it ever reads it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::protocol::{Bundle, RunOptions};

const MARK: &[u8; 16] = b"salina-bundle-v1";
const TRAILER: usize = 32 + 8 + MARK.len();

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub id: String,
    pub bundle: Bundle,
    pub options: RunOptions,
    /// Where in the file each blob starts, and its size.
    pub places: BTreeMap<[u8; 32], (u64, u64)>,
    /// The secrets that stand in the bundle, for masking its results.
    pub secrets: Vec<String>,
}

impl Manifest {
    pub fn append_to(&self, file: &mut impl Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let length = (bytes.len() as u64).to_be_bytes();
        file.write_all(&[&bytes[..], &Sha256::digest(&bytes), &length, MARK].concat())
    }

    /// Fails for a file that was cut short or changed on its way.
    pub fn read(file: &File) -> io::Result<Self> {
        let damaged = || io::Error::other("it is damaged, or holds no states");
        let start = file
            .metadata()?
            .len()
            .checked_sub(TRAILER as u64)
            .ok_or_else(damaged)?;
        let mut trailer = [0; TRAILER];
        file.read_exact_at(&mut trailer, start)?;
        let (hash, rest) = trailer.split_at(32);
        let length = rest
            .strip_suffix(MARK)
            .and_then(|length| length.try_into().ok())
            .map(u64::from_be_bytes);
        let length = length
            .filter(|length| *length <= start)
            .ok_or_else(damaged)?;
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start - length)?;
        let is_sound = Sha256::digest(&bytes)[..] == *hash;
        let manifest: Self = is_sound
            .then(|| postcard::from_bytes(&bytes).ok())
            .flatten()
            .ok_or_else(damaged)?;
        for (hash, (start, size)) in &manifest.places {
            let mut digest = Sha256::new();
            for chunk in chunks(*start, *size) {
                digest.update(read_chunk(file, chunk)?);
            }
            (digest.finalize()[..] == *hash)
                .then_some(())
                .ok_or_else(damaged)?;
        }
        Ok(manifest)
    }
}

/// Each with its start and size.
pub fn chunks(start: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    const CHUNK: u64 = 256 << 10;
    (0..size)
        .step_by(CHUNK as usize)
        .map(move |at| (start + at, CHUNK.min(size - at)))
}

pub fn read_chunk(file: &File, (start, size): (u64, u64)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}

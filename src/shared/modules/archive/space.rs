//! Whether an archive fits, which is known before any of it is unpacked.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Member;
use crate::refuse;
use crate::system::{IoContext, Result, files};

/// The bytes that one file system has to give.
#[derive(Default)]
struct Demand {
    folder: PathBuf,
    written: u64,
    freed: u64,
    /// The most that one old file takes while its successor is written beside it.
    overlap: u64,
}

/// `doomed` is what will be removed first.
pub fn check(destination: &Path, members: &[Member], doomed: &BTreeSet<PathBuf>) -> Result<()> {
    let mut demands = HashMap::<u64, Demand>::new();
    for member in members.iter().filter(|member| member.size > 0) {
        let path = destination.join(member.path());
        let mut above = path.ancestors().skip(1);
        let Some((folder, found)) = above.find_map(|at| Some((at, at.metadata().ok()?))) else {
            continue;
        };
        let demand = demands.entry(found.dev()).or_default();
        demand.folder = folder.into();
        demand.written = demand.written.saturating_add(member.size);
        if !path.ancestors().any(|above| doomed.contains(above)) {
            let old = path.symlink_metadata().map_or(0, |old| old.blocks() * 512);
            demand.freed += old;
            demand.overlap = demand.overlap.max(old.min(member.size));
        }
    }
    for top in doomed {
        let below = files::walk(top, top.is_symlink().then_some(0)).flatten();
        for found in below.map(|(_, found)| found).chain(top.symlink_metadata()) {
            demands
                .entry(found.dev())
                .and_modify(|demand| demand.freed += found.blocks() * 512);
        }
    }
    for demand in demands.values() {
        let folder = &demand.folder;
        let disk = rustix::fs::statvfs(folder).doing("measure", folder)?;
        let is_root = nix::unistd::geteuid().is_root();
        let free = if is_root { disk.f_bfree } else { disk.f_bavail }.saturating_mul(disk.f_frsize);
        let needed = demand
            .written
            .saturating_add(demand.overlap)
            .saturating_sub(demand.freed);
        // Some file systems state no size at all.
        if needed > free && disk.f_blocks > 0 {
            let (needed, free, folder) = (needed.div_ceil(1024), free / 1024, folder.display());
            refuse!(
                "No space for the archive: it needs {needed} KiB in {folder}, where {free} KiB are free"
            );
        }
    }
    Ok(())
}

//! What the file states touch, in the form that `--confirm` compares.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::access::Access;
use crate::protocol::{Effect, Fingerprint, Resource};
use crate::system::files;

fn effect(path: &Path, before: Fingerprint, after: Fingerprint) -> Effect {
    Effect::new(Resource::Path(path.to_string_lossy().into()), before, after)
}

/// Times stand for content, so that a large tree is not read only to be removed. Any write moves
/// the time of the last status change, which no user can set.
fn stamp(path: &Path, found: &Metadata) -> Fingerprint {
    let content = (!found.is_dir()).then(|| (found.len(), found.ctime(), found.ctime_nsec()));
    let access = (found.uid(), found.gid(), found.mode());
    Fingerprint::of(&(path.as_os_str(), access, content))
}

fn stamp_at(path: &Path) -> Fingerprint {
    let found = path.symlink_metadata();
    found.map_or(Fingerprint::Absent, |found| stamp(path, &found))
}

/// Of what is at a path itself, and all that is below it.
pub fn condition(path: &Path) -> Fingerprint {
    if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return stamp_at(path);
    }
    let below = files::walk(path, None).flatten();
    let below: Vec<_> = below.map(|(path, found)| stamp(&path, &found)).collect();
    Fingerprint::of(&(stamp_at(path), below))
}

/// What is at a path gives way to what `after` describes.
pub fn replacing(path: &Path, after: &impl Serialize) -> Effect {
    effect(path, condition(path), Fingerprint::of(after))
}

pub fn removing(path: &Path) -> Effect {
    effect(path, condition(path), Fingerprint::Absent)
}

/// Just these paths go from a folder.
pub fn cleaning(folder: &Path, strays: &[PathBuf]) -> Effect {
    let stamps: Vec<_> = strays.iter().map(|path| stamp_at(path)).collect();
    effect(folder, Fingerprint::of(&stamps), Fingerprint::Absent)
}

/// The content stays, and so may change meanwhile, as that of a log does.
pub fn owning(path: &Path, access: &Access) -> Effect {
    let found = path.symlink_metadata().ok();
    let before = found.map(|found| (found.uid(), found.gid(), found.mode()));
    effect(path, Fingerprint::of(&before), access.fingerprint())
}

/// As with [`owning`], the content may change meanwhile.
pub fn touching(path: &Path, times: impl Serialize) -> Effect {
    let before = Fingerprint::of(&path.exists());
    effect(path, before, Fingerprint::of(&times))
}

/// The effects on a whole tree as one, which keeps a preview small.
pub fn within(folder: &Path, effects: impl IntoIterator<Item = Effect>) -> Effect {
    let sides = |one: Effect| ((one.resource, one.before), one.after);
    let (before, after): (Vec<_>, Vec<_>) = effects.into_iter().map(sides).unzip();
    effect(folder, Fingerprint::of(&before), Fingerprint::of(&after))
}

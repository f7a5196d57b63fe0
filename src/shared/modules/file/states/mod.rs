//! The `file` states.

mod append;
mod block;
mod comment;
mod copy;
mod directory;
mod edit;
mod hardlink;
mod keyvalue;
mod managed;
mod node;
mod patch;
mod presence;
mod recurse;
mod serialize;
mod symlink;

use super::line::Line;
use super::replace::Replace;
use crate::modules::{State, Traits};
use crate::state;

const TRAITS: Traits = Traits {
    names_path: true,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("file.absent", presence::absent: presence::Absent, validate = presence::validate_absent),
    state!("file.accumulated", block::accumulated: block::Accumulated),
    state!("file.append", append::append: append::Append, validate = |state: &append::Append| state.adding.validate()),
    state!("file.blockreplace", block::blockreplace: block::Blockreplace, validate = block::validate),
    state!("file.comment", comment::comment: comment::Comment, validate = |state: &comment::Comment| state.lines.validate()),
    state!("file.copy", copy::copy: copy::Copy),
    state!("file.directory", directory::directory: directory::Directory, validate = directory::validate),
    state!("file.exists", presence::exists: presence::Exists),
    state!("file.hardlink", hardlink::hardlink: hardlink::Hardlink),
    state!("file.keyvalue", keyvalue::keyvalue: keyvalue::Keyvalue, validate = keyvalue::validate),
    state!("file.line", edit::line: Line, validate = edit::validate_line),
    state!("file.managed", managed::managed: managed::Managed, validate = managed::validate),
    state!("file.missing", presence::missing: presence::Missing),
    state!("file.mknod", node::mknod: node::Mknod),
    state!("file.patch", patch::patch: patch::Patch),
    state!("file.prepend", append::prepend: append::Prepend, validate = |state: &append::Prepend| state.adding.validate()),
    state!("file.pruned", presence::pruned: presence::Pruned),
    state!("file.recurse", recurse::recurse: recurse::Recurse, validate = recurse::validate),
    state!("file.rename", copy::rename: copy::Rename),
    state!("file.replace", edit::replace: Replace, validate = edit::validate_replace),
    state!("file.serialize", serialize::serialize: serialize::Serialize, validate = serialize::validate),
    state!("file.symlink", symlink::symlink: symlink::Symlink, validate = symlink::validate),
    state!("file.touch", presence::touch: presence::Touch),
    state!("file.uncomment", comment::uncomment: comment::Uncomment, validate = |state: &comment::Uncomment| state.lines.validate()),
]);

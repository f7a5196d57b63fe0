//! The `file` and `temp` functions.

mod change;
mod content;
mod find;
mod inspect;
mod names;
mod owner;
mod temp;

use super::{line, replace};
use crate::function;
use crate::modules::Function;

pub use content::report;

pub const FUNCTIONS: &[Function] = &[
    function!("file.access", inspect::access: inspect::Access),
    function!("file.append", content::append: content::Append),
    function!(pure "file.basename", names::basename: names::Basename),
    function!("file.check_hash", content::check_hash: content::CheckHash),
    function!("file.chgrp", owner::chgrp: owner::Chgrp),
    function!("file.chown", owner::chown: owner::Chown),
    function!("file.contains", content::contains: content::Contains),
    function!("file.contains_regex", content::contains_regex: content::ContainsRegex),
    function!("file.copy", change::copy: change::Copy),
    function!("file.directory_exists", inspect::directory_exists: inspect::DirectoryExists),
    function!(pure "file.dirname", names::dirname: names::Dirname),
    function!("file.diskusage", inspect::diskusage: inspect::Diskusage),
    function!("file.file_exists", inspect::file_exists: inspect::FileExists),
    function!("file.find", find::find: find::Find),
    function!("file.get_gid", owner::get_gid: owner::Attribute),
    function!("file.get_group", owner::get_group: owner::Attribute),
    function!("file.get_hash", content::get_hash: content::GetHash),
    function!("file.get_mode", owner::get_mode: owner::Attribute),
    function!("file.get_sum", content::get_hash: content::GetHash),
    function!("file.get_uid", owner::get_uid: owner::Attribute),
    function!("file.get_user", owner::get_user: owner::Attribute),
    function!("file.gid_to_group", owner::gid_to_group: owner::Id),
    function!("file.grep", content::grep: content::Grep),
    function!("file.group_to_gid", owner::group_to_gid: owner::Name),
    function!("file.is_link", inspect::is_link: inspect::IsLink),
    function!(pure "file.join", names::join: names::Join),
    function!("file.line", line::line: line::Line),
    function!("file.link", change::link: change::Link),
    function!("file.makedirs", change::makedirs: change::Makedirs),
    function!("file.mkdir", change::mkdir: change::Mkdir),
    function!("file.move", change::relocate: change::Move),
    function!(pure "file.normpath", names::normpath: names::Normpath),
    function!("file.path_exists_glob", inspect::path_exists_glob: inspect::PathExistsGlob),
    function!("file.read", content::read: content::Read),
    function!("file.readdir", inspect::readdir: inspect::Readdir),
    function!("file.readlink", inspect::readlink: inspect::Readlink),
    function!("file.remove", change::remove: change::Remove),
    function!("file.rename", change::rename: change::Rename),
    function!("file.replace", replace::replace: replace::Replace),
    function!("file.rmdir", change::rmdir: change::Rmdir),
    function!("file.search", replace::search: replace::Search),
    function!("file.set_mode", owner::set_mode: owner::SetMode),
    function!("file.stats", inspect::stats: inspect::Stats),
    function!("file.symlink", change::symlink: change::Symlink),
    function!("file.touch", change::touch: change::Touch),
    function!("file.uid_to_user", owner::uid_to_user: owner::Id),
    function!("file.user_to_uid", owner::user_to_uid: owner::Name),
    function!("file.write", content::write: content::Write),
    function!("temp.dir", temp::folder: temp::Temporary),
    function!("temp.file", temp::file: temp::Temporary),
];

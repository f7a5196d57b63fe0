//! Editing `/etc/passwd` and its kin directly.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};

use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::files::{bytes_of, text_of};
use crate::system::{Act, IoContext, Result};

/// What `lckpwdf` locks, and so the shadow tools and PAM.
const LOCK: &str = "/etc/.pwd.lock";

pub type Row = Vec<String>;

pub fn check_field(what: &str, text: &str) -> Result<()> {
    if text.contains(|c: char| c == ':' || c.is_control()) {
        refuse!("a {what} cannot hold a colon or a line break");
    }
    Ok(())
}

pub fn is_for(row: &Row, name: &str) -> bool {
    row.first().is_some_and(|first| first == name)
}

pub fn row(line: &str) -> Row {
    line.split(':').map(Into::into).collect()
}

pub fn read(path: &str) -> Result<Vec<Row>> {
    let bytes = files::read_optional(path)?.unwrap_or_default();
    Ok(text_of(&bytes).split_terminator('\n').map(row).collect())
}

/// Rewrites a file's rows under the system's lock. A file that has to be made is private.
pub fn edit(machine: &Act, path: &str, change: impl FnOnce(&mut Vec<Row>)) -> Result<()> {
    let mut options = OpenOptions::new();
    let options = options.create(true).append(true).mode(0o600);
    let lock = options.open(LOCK).doing("open", LOCK)?;
    let whole_file = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    fcntl(&lock, FcntlArg::F_SETLKW(&whole_file)).doing("lock", LOCK)?;

    let old = read(path)?;
    let mut rows = old.clone();
    change(&mut rows);
    if rows == old {
        return Ok(());
    }
    let text: String = rows.iter().map(|row| row.join(":") + "\n").collect();
    let attributes = Attributes {
        mode: (!Path::new(path).exists()).then_some(0o600),
        ..Attributes::default()
    };
    machine.write(path, &bytes_of(&text), attributes)
}

/// Sets a row's fields, each given by its index. `None` keeps one.
pub fn set(row: &mut Row, fields: impl IntoIterator<Item = (usize, Option<String>)>) {
    for (index, value) in fields {
        if let Some(value) = value {
            row.resize(row.len().max(index + 1), String::new());
            row[index] = value;
        }
    }
}

//! Opening the file that results or a report go to.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::config::store::paths_in;
use crate::diagnostic::Diagnostic;

/// Results can hold secrets, so a new file is for its owner alone. A file that salina was handed
/// open, as by `>>log` with `/dev/stdout`, is never emptied.
pub fn open(path: &Path, append: bool) -> Result<File, Diagnostic> {
    let existing = fs::metadata(path).ok();
    let is_this = |other: io::Result<Metadata>| {
        let both = existing.as_ref().zip(other.ok());
        both.is_some_and(|(this, other)| (this.dev(), this.ino()) == (other.dev(), other.ino()))
    };
    // A standard stream is shared: opened again, it would get its own offset and be overwritten.
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let copies = [stdout.as_fd(), stderr.as_fd()].map(|stream| stream.try_clone_to_owned());
    let mut streams = copies.into_iter().flatten().map(File::from);
    if let Some(stream) = streams.find(|stream| is_this(stream.metadata())) {
        return Ok(stream);
    }
    let mut descriptors = paths_in(Path::new("/dev/fd"));
    let append = append || descriptors.any(|open| is_this(fs::metadata(open)));
    let mut options = File::options();
    options.create(true).write(true).mode(0o600);
    let file = options.append(append).truncate(!append).open(path);
    file.map_err(|error| Diagnostic::cannot("write", path.display(), error))
}

/// A reader that has left, as `head` does, is no fault.
pub(super) fn fault_of(written: io::Result<()>, what: impl Display) -> Option<Diagnostic> {
    let error = written
        .err()
        .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)?;
    Some(Diagnostic::cannot("write", &what, error))
}

//! The runner's side of being started: tidying its folder, and the greeting before the first frame.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use crate::modules::plug_in;
use crate::protocol::Edition;

/// The word after the marker that says that frames follow. The edition comes after it.
pub const READY: &str = "ready";
/// The flag before the path at which the runner was uploaded, and stays.
pub const CACHED_AT: &str = "--cached-at";
/// The flag before the path at which the runner was uploaded, and must not stay.
pub const WIPE_AT: &str = "--wipe-at";
/// How the names of runners and of unfinished uploads begin.
pub const FILE_PREFIX: &str = "salina-runner-";

/// The folder beside the runner that holds Salt's source.
const PYTHON_CACHE: &str = "salina-python";

/// Other versions are spared this long, so that two controllers do not keep evicting each other.
const SPARED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// What a runner with this hash is called on a host.
pub fn file_name(sha256: &str) -> String {
    format!("{FILE_PREFIX}{sha256:.32}")
}

/// Prints the line that tells the controller that frames follow.
pub fn greet(arguments: &[String], edition: Edition) -> io::Result<()> {
    if let [_, flag, path] = arguments {
        tidy(Path::new(path), flag == WIPE_AT);
        if flag == CACHED_AT {
            plug_in::CACHE.get_or_init(|| Path::new(path).with_file_name(PYTHON_CACHE));
        }
    }
    let marker = arguments.first().map_or("", String::as_str);
    let mut output = io::stdout();
    writeln!(output, "{marker} {READY} {}", edition.name())?;
    output.flush()
}

/// A running program can be unlinked, so wiping comes first, where no later crash can skip it.
/// Failures are ignored: another run may be tidying too, and leftovers do no harm.
fn tidy(own: &Path, wipe: bool) {
    let Some(folder) = own.parent() else { return };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_old = || {
            let written = entry.metadata().and_then(|status| status.modified());
            written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SPARED_FOR))
        };
        // An upload in progress has an extension, and belongs to another run.
        let unwanted = if wipe && path.extension().is_none() {
            true
        } else {
            path != own && is_old()
        };
        if unwanted && entry.file_name().to_string_lossy().starts_with(FILE_PREFIX) {
            let _ = fs::remove_file(path);
        }
    }
    if wipe {
        let _ = fs::remove_dir_all(folder.join(PYTHON_CACHE));
    }
    if wipe && fs::remove_dir(folder).is_ok() {
        // The start-up text makes `~/.cache` where there is none.
        let cache = folder.parent().filter(|parent| parent.ends_with(".cache"));
        let _ = cache.map(fs::remove_dir);
    }
}

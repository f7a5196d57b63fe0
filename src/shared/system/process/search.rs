//! Finding programs.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

/// Searched after `PATH`, which for a command over SSH often lacks the `sbin` folders.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/sbin",
    "/bin",
    "/usr/sbin",
    "/usr/bin",
    "/usr/local/sbin",
    "/usr/local/bin",
];

pub(super) fn search_path() -> String {
    let inherited = std::env::var("PATH").unwrap_or_default();
    let mut folders: Vec<&str> = inherited.split(':').filter(|f| !f.is_empty()).collect();
    for folder in SYSTEM_FOLDERS {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders.join(":")
}

fn is_program(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Where a program is, on `PATH` or in the system's usual folders.
pub fn which(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return is_program(program.as_ref()).then(|| program.into());
    }
    let folders = search_path();
    let mut candidates = folders.split(':').map(|f| Path::new(f).join(program));
    candidates.find(|path| is_program(path))
}

/// What a search of these folders would start, unless that depends on the folder that it starts in.
pub(super) fn first_on(folders: &str, program: &Path) -> Option<PathBuf> {
    if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        return (program.is_absolute() && is_program(program)).then(|| program.into());
    }
    let candidates = folders.split(':').map(|f| Path::new(f).join(program));
    let mut candidates = candidates.take_while(|path| path.is_absolute());
    candidates.find(|path| is_program(path) && access(path, AccessFlags::X_OK).is_ok())
}

pub(super) fn is_compiled(program: &Path) -> bool {
    let mut start = [0; 4];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}

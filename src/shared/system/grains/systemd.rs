//! The `systemd` grain: its version and features.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::map;
use crate::system::Observe;
use crate::system::files::names_in;
use crate::system::process::which;
use crate::value::Map;

/// Starting `systemctl` costs more than all other grains together, so it is the second choice.
pub fn grain() -> Option<Map> {
    let systemctl = which("systemctl")?;
    let (version, features) = from_library().unwrap_or_else(|| {
        let answer = Observe::default()
            .command(systemctl)
            .arg("--version")
            .read()
            .unwrap_or_default();
        let mut lines = answer.lines();
        let version = lines.next().and_then(|line| line.split(' ').nth(1));
        (
            version.unwrap_or("UNDEFINED").into(),
            lines.next().unwrap_or_default().into(),
        )
    });
    Some(map! {"version" => version, "features" => features})
}

/// systemd's private library has the version in its name, and the features among its texts.
fn from_library() -> Option<(String, String)> {
    let by_processor = format!("/usr/lib/{}-linux-gnu/systemd", std::env::consts::ARCH);
    [&*by_processor, "/usr/lib64/systemd", "/usr/lib/systemd"]
        .into_iter()
        .find_map(|folder| {
            let mut names = names_in(folder);
            names.retain(|name| name.starts_with("libsystemd-shared-"));
            let [name] = &names[..] else { return None };
            let version = name.split(['-', '.']).nth(2)?.parse::<u32>().ok()?;
            Some((
                version.to_string(),
                features_in(File::open(format!("{folder}/{name}")).ok()?)?,
            ))
        })
}

/// The texts come after the code, so this reads from the end.
fn features_in(library: File) -> Option<String> {
    const STEP: usize = 1 << 16;
    let finder = memchr::memmem::Finder::new(b"\0+PAM ");
    // Reads overlap by more than the text's length.
    let mut buffer = vec![0; STEP + 2048];
    let size = usize::try_from(library.metadata().ok()?.len()).ok()?;
    (0..size).step_by(STEP).rev().find_map(|offset| {
        let count = library.read_at(&mut buffer, offset as u64).ok()?;
        let start = finder.find(&buffer[..count])?;
        let text = std::ffi::CStr::from_bytes_until_nul(&buffer[start + 1..count]).ok()?;
        text.to_str().ok().map(String::from)
    })
}

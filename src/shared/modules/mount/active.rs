//! What is mounted now, and whether it is what an fstab entry asks for.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::fstab::{Entry, unescape};
use crate::system::files::text_of;
use crate::system::{IoContext, Observe, Result};

pub struct Mounted {
    pub place: String,
    pub device: String,
    pub kind: String,
    /// Those of the mount, then those of its file system.
    pub options: Vec<String>,
    /// `major:minor`.
    number: String,
}

fn parse(line: &str) -> Option<Mounted> {
    let (own, shared) = line.split_once(" - ")?;
    let own: Vec<_> = own.split(' ').collect();
    let (&[_, _, number, _, place, options, ..], &[kind, device, more, ..]) = (
        own.as_slice(),
        shared.split(' ').collect::<Vec<_>>().as_slice(),
    ) else {
        return None;
    };
    let more = more
        .split(',')
        .filter(|option| !["rw", "ro"].contains(option));
    Some(Mounted {
        place: unescape(place),
        device: unescape(device),
        kind: kind.into(),
        options: options.split(',').chain(more).map(unescape).collect(),
        number: number.into(),
    })
}

pub fn all() -> Result<Vec<Mounted>> {
    let path = "/proc/self/mountinfo";
    let listing = fs::read(path).doing("read", path)?;
    Ok(text_of(&listing).lines().filter_map(parse).collect())
}

pub fn real(path: &str) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The uppermost mount at a path.
pub fn at(place: &str) -> Result<Option<Mounted>> {
    let place = real(place);
    Ok(all()?
        .into_iter()
        .rfind(|mounted| Path::new(&mounted.place) == place))
}

/// The device that a tag such as `UUID=...` names. Anything else is given back.
pub fn resolve(machine: &Observe, device: &str) -> Result<String> {
    let tags = ["UUID", "LABEL", "PARTUUID", "PARTLABEL"];
    match device.split_once('=').filter(|(tag, _)| tags.contains(tag)) {
        Some(_) => machine
            .command("findfs")
            .arg(device.replace('"', ""))
            .read(),
        None => Ok(device.into()),
    }
}

impl Mounted {
    pub fn is_of(&self, machine: &Observe, entry: &Entry) -> Result<bool> {
        if entry.is_bind() {
            let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
            return Ok(identity(&entry.device) == identity(&self.place));
        }
        let device = resolve(machine, &entry.device)?;
        // FUSE's old form is `program#source`.
        let device = device
            .split_once('#')
            .map_or(&*device, |(_, source)| source);
        if device.trim_end_matches('/') == self.device.trim_end_matches('/') {
            return Ok(true);
        }
        if !device.starts_with('/') {
            // A name such as `none` or `shm` is only a label.
            return Ok(!device.contains(':') && entry.kind == self.kind);
        }
        let block = Path::new("/sys/dev/block").join(&self.number);
        let image = fs::read_to_string(block.join("loop/backing_file")).unwrap_or_default();
        // The root file system may be listed as `/dev/root`, which need not exist.
        let holds_it = fs::metadata(device).is_ok_and(|found| {
            let place = fs::metadata(&self.place);
            found.file_type().is_block_device()
                && place.is_ok_and(|place| place.dev() == found.rdev())
        });
        Ok(holds_it
            || [&self.device, image.trim_end()]
                .map(real)
                .contains(&real(device)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compares_options_as_the_kernel_lists_them() {
        let line = r"9 1 0:5 / /mnt/a\040b rw,nodev shared:1 - tmpfs none rw,size=8192k,mode=755";
        let mounted = parse(line).unwrap();
        assert_eq!(mounted.place, "/mnt/a b");
        for option in [
            "rw",
            "nodev",
            "exec",
            "size=8M",
            "mode=0755",
            "uid=root",
            "strictatime",
            "huge=never",
        ] {
            assert_eq!(mounted.has_option(option), Some(true), "{option}");
        }
        for option in ["ro", "dev", "size=1g", "mode=1777"] {
            assert_eq!(mounted.has_option(option), Some(false), "{option}");
        }
        for option in ["nofail", "X-mount.mkdir", "x-systemd.automount"] {
            assert_eq!(mounted.has_option(option), None, "{option}");
        }
    }
}

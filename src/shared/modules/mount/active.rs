//! What is mounted now, and whether it is what an fstab entry asks for.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::fstab::{Entry, unescape};
use crate::system::lines::to_text;
use crate::system::passwd::{Entry as _, Group, User};
use crate::system::{IoContext, Observe, Result};

/// Options that `mount` or a helper acts on, and that the kernel does not list.
const UNLISTED: [&str; 34] = [
    "_netdev",
    "actimeo",
    "auto",
    "backup-volfile-servers",
    "bg",
    "bind",
    "comment",
    "credentials",
    "defaults",
    "delay_connect",
    "direct-io-mode",
    "fg",
    "group",
    "intr",
    "loop",
    "noauto",
    "nobootwait",
    "nofail",
    "nointr",
    "nonempty",
    "nouser",
    "owner",
    "password",
    "port",
    "rbind",
    "reconnect",
    "remount",
    "retry",
    "secretfile",
    "soft",
    "transform_symlinks",
    "user",
    "users",
    "async",
];

/// The kernel lists only the opposites of these.
const IMPLIED: [&str; 5] = ["atime", "dev", "diratime", "exec", "suid"];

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
    Ok(to_text(&listing).lines().filter_map(parse).collect())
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

/// An option as the kernel would list it, or `None` if there is no telling.
fn as_listed(option: &str) -> Option<String> {
    let (key, value) = option.split_once('=').unwrap_or((option, ""));
    Some(match key {
        _ if UNLISTED.contains(&key) || key.starts_with("x-") => return None,
        "tcp" | "udp" => format!("proto={key}"),
        "nfsvers" => format!("vers={value}"),
        "size" => {
            let unit = value.trim_start_matches(|c: char| c.is_ascii_digit());
            let power = ["", "k", "m", "g", "t"]
                .iter()
                .position(|u| u.eq_ignore_ascii_case(unit))?;
            let bytes = u128::from(value.strip_suffix(unit)?.parse::<u64>().ok()?) << (10 * power);
            format!("size={}k", bytes / 1024)
        }
        "mode" => format!("mode={}", value.trim_start_matches('0')),
        "uid" => format!("uid={}", User::id_of(value)?),
        "gid" => format!("gid={}", Group::id_of(value)?),
        _ => option.into(),
    })
}

impl Mounted {
    /// `None` where the kernel's list cannot tell.
    pub fn has_option(&self, option: &str) -> Option<bool> {
        let lists = |wanted: &str| {
            self.options
                .iter()
                .any(|own| as_listed(own).as_deref() == Some(wanted))
        };
        let lists_key = |key: &str| self.options.iter().any(|own| own.starts_with(key));
        let option = as_listed(option)?;
        Some(match option.as_str() {
            _ if lists(&option) => true,
            implied if IMPLIED.contains(&implied) => !lists(&format!("no{implied}")),
            // A value is left out where it is the default.
            "mode=1777" | "uid=0" | "gid=0" => {
                !lists_key(option.trim_end_matches(char::is_numeric))
            }
            version if version.starts_with("vers=") => lists_key(&format!("{version}.")),
            size => size.starts_with("size=") && self.kind == "ramfs",
        })
    }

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
        for option in ["rw", "nodev", "exec", "size=8M", "mode=0755", "uid=root"] {
            assert_eq!(mounted.has_option(option), Some(true), "{option}");
        }
        for option in ["ro", "dev", "size=1g", "mode=1777"] {
            assert_eq!(mounted.has_option(option), Some(false), "{option}");
        }
        for option in ["nofail", "size=50%", "x-systemd.automount"] {
            assert_eq!(mounted.has_option(option), None, "{option}");
        }
    }
}

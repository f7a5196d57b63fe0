//! Whether a mount has an option, which the kernel may list in another form or not at all.

use std::fs;

use nix::unistd::{SysconfVar, sysconf};

use super::active::Mounted;
use crate::system::passwd::{Entry, Group, User};

/// Options that `mount` or a helper acts on, and that the kernel does not list.
const UNLISTED: &str = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials \
    defaults delay_connect direct-io-mode fg group intr iversion loop loud noauto nobootwait nofail \
    nointr noiversion nonempty nouser offset owner password port private rbind reconnect remount \
    retry rprivate rshared rslave runbindable secretfile shared silent sizelimit slave soft \
    transform_symlinks unbindable user users";

/// Options that hold unless the kernel lists one of their opposites.
const IMPLIED: [(&str, &[&str]); 17] = [
    ("acl", &["noacl"]),
    ("async", &["sync"]),
    ("atime", &["noatime"]),
    ("barrier", &["nobarrier"]),
    ("delalloc", &["nodelalloc"]),
    ("dev", &["nodev"]),
    ("diratime", &["nodiratime"]),
    ("exec", &["noexec"]),
    ("inode32", &["inode64"]),
    ("nodiscard", &["discard"]),
    ("nolazytime", &["lazytime"]),
    ("nomand", &["mand"]),
    ("noquota", &["quota", "usrquota", "grpquota", "prjquota"]),
    ("strictatime", &["relatime", "noatime"]),
    ("suid", &["nosuid"]),
    ("symfollow", &["nosymfollow"]),
    ("user_xattr", &["nouser_xattr"]),
];

/// Values that the kernel leaves out, being the default.
const DEFAULTS: &str =
    "barrier=1 commit=5 data=ordered errors=continue gid=0 hidepid=0 huge=never mode=1777 uid=0";

/// The flags that every kind of file system lists.
const COMMON: &str = "ro rw nodev noexec nosuid noatime nodiratime relatime sync";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// A number with perhaps a binary unit, as in `8m`.
fn amount(text: &str) -> Option<u128> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let mut units = ["", "k", "m", "g", "t", "p"].into_iter();
    let power = units.position(|known| known.eq_ignore_ascii_case(unit))?;
    Some(u128::from(text.strip_suffix(unit)?.parse::<u64>().ok()?) << (10 * power))
}

/// The size of a tmpfs in bytes, which may be given as a share of the memory.
fn size(text: &str) -> Option<u128> {
    let Some(percent) = text.strip_suffix('%') else {
        return amount(text);
    };
    let memory = fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes = memory
        .strip_prefix("MemTotal:")?
        .split_whitespace()
        .next()?;
    Some(amount(kilobytes)? * 1024 * amount(percent)? / 100)
}

/// One spelling of an option, or `None` if there is no telling.
fn normal(option: &str) -> Option<String> {
    let (key, value) = option.split_once('=').unwrap_or((option, ""));
    Some(match (key, value) {
        _ if is_among(UNLISTED, key) || key.starts_with("x-") || key.starts_with("X-") => {
            return None;
        }
        ("umask" | "nr_blocks" | "norelatime" | "nostrictatime", _) => return None,
        ("tcp" | "udp", _) => format!("proto={key}"),
        ("nfsvers", _) => format!("vers={value}"),
        ("uid", _) => format!("uid={}", User::id_of(value)?),
        ("gid", _) => format!("gid={}", Group::id_of(value)?),
        ("hidepid", "noaccess") => "hidepid=1".into(),
        ("hidepid", "invisible") => "hidepid=2".into(),
        ("subvol", _) => format!("subvol={}", value.trim_matches('/')),
        _ => amount(value).map_or(option.into(), |number| format!("{key}={number}")),
    })
}

/// Whether the kernel's word on an option is final, on any file system.
pub fn is_common(option: &str) -> bool {
    is_among(COMMON, option) || IMPLIED.iter().any(|(implied, _)| *implied == option)
}

impl Mounted {
    /// `None` where the kernel's list cannot tell.
    pub fn has_option(&self, option: &str) -> Option<bool> {
        let listed = Vec::from_iter(self.options.iter().filter_map(|own| normal(own)));
        let lists = |wanted: &str| listed.iter().any(|own| own == wanted);
        let option = normal(option)?;
        let Some((key, value)) = option.split_once('=') else {
            let opposites = IMPLIED.iter().find(|(implied, _)| *implied == option);
            let is_implied = opposites.is_some_and(|(_, all)| !all.iter().any(|it| lists(it)));
            return Some(lists(&option) || is_implied);
        };
        let own = listed
            .iter()
            .find_map(|own| own.strip_prefix(key)?.strip_prefix('='));
        Some(match (key, own) {
            ("size", _) if self.kind == "ramfs" => true,
            // The kernel rounds to whole pages.
            ("size", _) => {
                let page = u128::try_from(sysconf(SysconfVar::PAGE_SIZE).ok()??).ok()?;
                size(value)?.abs_diff(size(own.unwrap_or("50%"))?) < page
            }
            // It adds a minor version, or a level of compression.
            (_, Some(own)) => own
                .strip_prefix(value)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':'])),
            (_, None) => is_among(DEFAULTS, &option),
        })
    }
}

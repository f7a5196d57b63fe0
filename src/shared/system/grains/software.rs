//! Grains about the kernel, the init system and the process that gathers them.

use std::ffi::OsStr;
use std::path::Path;
use std::{env, fs};

use nix::sys::utsname::uname;
use nix::unistd::{getegid, geteuid};

use super::text_of;
use crate::map;

use crate::system::passwd::{Entry, Group, User};
use crate::system::process::which;
use crate::value::{Map, Value};

/// The release of Salt whose behaviour salina has. Formulas choose their syntax by it.
pub const SALT_VERSION: [u32; 2] = [3008, 4];

/// salt-ssh names a copy of Salt that it throws away, so a state that patches `saltpath` leaves an
/// installed Salt alone. Nothing is at this path, to the same end.
const SALT_PATH: &str = "/var/cache/salina/salt";

pub fn grains() -> Map {
    let [major, minor] = SALT_VERSION;
    let mut grains = map! {
        "saltversion" => format!("{major}.{minor}"),
        "saltversioninfo" => vec![major, minor],
        "saltpath" => SALT_PATH,
        "master" => "salt",
        "machine_id" => text_of("/etc/machine-id"),
        "init" => init_system(),
        "ps" => "ps -efHww",
        "locale_info" => locale(),
    };
    for group in [kernel(), process(), python()] {
        grains.extend(group);
    }
    grains.extend(super::systemd::grain().map(|systemd| ("systemd", systemd)));
    grains.extend(selinux().map(|selinux| ("selinux", selinux)));
    grains
}

fn kernel() -> Map {
    let Ok(names) = uname() else {
        return Map::new();
    };
    let text = |name: &OsStr| name.to_string_lossy().into_owned();
    let parameter = |word: &String| match word.split_once('=') {
        Some((name, value)) => vec![Some(name), Some(value)].into(),
        None => Value::from(vec![Some(word.as_str()), None]),
    };
    let words = shlex::split(&text_of("/proc/cmdline")).unwrap_or_default();
    map! {
        "kernel" => text(names.sysname()),
        "nodename" => text(names.nodename()),
        "kernelrelease" => text(names.release()),
        "kernelversion" => text(names.version()),
        "cpuarch" => text(names.machine()),
        "kernelparams" => words.iter().map(parameter).collect::<Value>(),
    }
}

fn process() -> Map {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let path = env::var("PATH").unwrap_or_default();
    map! {
        "uid" => uid,
        "gid" => gid,
        "username" => User::name_of(uid),
        "groupname" => Group::name_of(gid),
        "pid" => std::process::id(),
        "cwd" => env::current_dir().ok().as_deref(),
        "shell" => env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into()),
        "systempath" => path.split(':').collect::<Vec<_>>(),
        "path" => &path,
    }
}

/// Formulas pick package names by these, so a host without Python gets a likely version.
fn python() -> Map {
    let program = which("python3").unwrap_or_else(|| "/usr/bin/python3".into());
    let target = fs::canonicalize(&program).unwrap_or_default();
    let minor = target.extension().and_then(|e| e.to_str()?.parse().ok());
    let minor: u32 = minor.unwrap_or(10);
    let version: Vec<Value> = vec![3.into(), minor.into(), 0.into(), "final".into(), 0.into()];
    let prefix = target.ancestors().nth(2).unwrap_or(Path::new("/usr"));
    let folders = [
        format!("lib64/python3.{minor}"),
        format!("lib/python3.{minor}"),
        format!("lib64/python3.{minor}/site-packages"),
        format!("lib/python3.{minor}/site-packages"),
        "lib/python3/dist-packages".into(),
    ];
    let folders = folders.map(|folder| prefix.join(folder));
    let folders = folders.iter().filter(|folder| folder.is_dir());
    map! {
        "pythonexecutable" => program.as_path(),
        "pythonversion" => version,
        "pythonpath" => Value::from_iter(folders.map(|folder| folder.as_path())),
    }
}

fn locale() -> Map {
    let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
    let locale = locale.unwrap_or_default();
    // Python reads the C locale as American English in UTF-8.
    let (language, encoding) = match locale.split_once('.').unwrap_or((&locale, "UTF-8")) {
        ("" | "C" | "POSIX", _) => ("en_US", "UTF-8"),
        named => named,
    };
    let zone = crate::system::clock::machine_zone();
    map! {
        "defaultlanguage" => language,
        "defaultencoding" => encoding,
        "detectedencoding" => "utf-8",
        "timezone" => zone.to_offset_info(jiff::Timestamp::now()).abbreviation(),
    }
}

fn init_system() -> &'static str {
    if Path::new("/run/systemd/system").exists() {
        return "systemd";
    }
    let command_line = text_of("/proc/1/cmdline");
    let program = command_line.split(['\0', ' ']).next().unwrap_or_default();
    match program.rsplit('/').next().unwrap_or_default() {
        "init" => {
            let code = which(program).map(text_of).unwrap_or_default();
            let code = code.to_ascii_lowercase();
            let mut known = ["upstart", "sysvinit", "systemd"].into_iter();
            known.find(|name| code.contains(name)).unwrap_or("unknown")
        }
        "supervisord" => "supervisord",
        "dumb-init" => "dumb-init",
        "tini" => "tini",
        "runit" | "my_init" => "runit",
        _ => "unknown",
    }
}

fn selinux() -> Option<Map> {
    which("selinuxenabled")?;
    let mode = match text_of("/sys/fs/selinux/enforce").as_str() {
        "1" => "Enforcing",
        "0" => "Permissive",
        _ => "Disabled",
    };
    Some(map! {"enabled" => mode != "Disabled", "enforced" => mode})
}

//! Running a program as another user.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, geteuid, setgid, setsid, setuid};

use crate::refuse;
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Observe, Result};

type Variables = Vec<(OsString, OsString)>;

#[derive(Default)]
struct LoginEnvironments(RefCell<HashMap<u32, Variables>>);

pub(super) struct Identity {
    user: Option<User>,
    gid: Option<u32>,
}

impl Identity {
    pub fn find(user: Option<&str>, group: Option<&str>) -> Result<Self> {
        let mut identity = Self {
            user: None,
            gid: None,
        };
        if let Some(name) = user {
            let found = User::by_name(name).or_else(|| User::by_id(name.parse().ok()?));
            let Some(found) = found else {
                refuse!("User '{name}' is not available");
            };
            if !geteuid().is_root() && found.uid != geteuid().as_raw() {
                refuse!("only root can run a command as '{name}': set `sudo: True` in the roster");
            }
            identity.user = Some(found);
        }
        if let Some(name) = group {
            let Some(gid) = Group::id_of(name) else {
                refuse!("Group '{name}' is not available");
            };
            identity.gid = Some(gid);
        }
        Ok(identity)
    }

    pub fn home(&self) -> PathBuf {
        let home = self.user.as_ref().map(|user| user.home.clone());
        let home = home.or_else(std::env::home_dir);
        home.filter(|home| home.is_dir()).unwrap_or("/".into())
    }

    /// What the user's profile sets, since trees rely on it for `PATH` and the like.
    pub fn login_environment(&self, machine: &Observe) -> Result<Variables> {
        let Some(user) = &self.user else {
            return Ok(Vec::new());
        };
        let known = machine.observe(|| Ok(LoginEnvironments::default()))?;
        let mut known = known.0.borrow_mut();
        let profile = known.entry(user.uid).or_insert_with(|| read_profile(user));
        let mut variables = profile.clone();
        variables.extend([
            ("HOME".into(), user.home.clone().into()),
            ("USER".into(), user.name.clone().into()),
            ("LOGNAME".into(), user.name.clone().into()),
        ]);
        Ok(variables)
    }

    #[allow(unsafe_code)]
    pub fn assume_in(&self, command: &mut Command, mask: Option<u32>) {
        let other = self.user.as_ref().filter(|_| geteuid().is_root());
        let groups = other.map(User::group_ids);
        let gid = self.gid.or(other.map(|user| user.gid)).map(Gid::from_raw);
        let uid = other.map(|user| Uid::from_raw(user.uid));
        // With nothing to do between fork and exec, the cheaper posix_spawn serves.
        static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
        if mask.is_none() && gid.is_none() && uid.is_none() && !*HAS_TERMINAL {
            command.process_group(0);
            return;
        }
        let switch = move || {
            // Its own session has no terminal to prompt on, and can be killed as one group.
            setsid()?;
            if let Some(mask) = mask {
                umask(Mode::from_bits_truncate(mask as _));
            }
            if let Some(groups) = &groups {
                // SAFETY: the pointer and the length describe one live slice.
                if unsafe { libc::setgroups(groups.len() as _, groups.as_ptr()) } != 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            gid.map_or(Ok(()), setgid)?;
            Ok(uid.map_or(Ok(()), setuid)?)
        };
        // SAFETY: the closure makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(switch) };
    }
}

/// An account that cannot log in simply has no profile.
fn read_profile(user: &User) -> Variables {
    if !geteuid().is_root() {
        return Vec::new();
    }
    let shell = super::which("bash").unwrap_or("/bin/sh".into());
    let plain = Observe::default();
    let su = plain.command("su").arg("-s").arg(shell);
    // The first NUL ends whatever the profile printed.
    let su = su.args([
        "-c",
        r"printf '\0'; cat /proc/self/environ",
        "-",
        &user.name,
    ]);
    let output = su.timeout(Some(Duration::from_secs(30))).output();
    let listing = output.map(|output| output.stdout).unwrap_or_default();
    let parse = |entry: &[u8]| {
        let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
        let (name, value) = (OsStr::from_bytes(name), OsStr::from_bytes(&value[1..]));
        (name != "PWD" && name != "_").then(|| (name.into(), value.into()))
    };
    let entries = listing.split(|&byte| byte == 0).skip(1);
    entries.filter_map(parse).collect()
}

//! Whether installed updates wait for a reboot.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::refuse;
use crate::system::grains::{Distribution, OsFamily};
use crate::system::{IoContext, Observe, Result};

/// What packages leave on Debian and on SUSE. A boot empties `/run`.
const FLAGS: [&str; 2] = ["/run/reboot-required", "/run/reboot-needed"];

/// The RPMs that no restart of a service renews.
const CORE_RPMS: &str = "kernel kernel-core kernel-rt glibc systemd dbus dbus-broker dbus-daemon \
    linux-firmware microcode_ctl";

/// The unit of a process's times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Each goes away with a reboot, even one into a kernel that is not the newest.
pub fn reasons(machine: &Observe) -> Result<Vec<String>> {
    let flags = FLAGS.iter().filter(|flag| Path::new(flag).exists());
    let mut reasons = Vec::from_iter(flags.map(|flag| format!("{flag} exists")));
    let mut installed = kernels()?;
    let family = Distribution::read(Path::new("/")).family();
    if matches!(family, Some(OsFamily::RedHat | OsFamily::Suse)) {
        installed.extend(core_rpms(machine)?);
    }
    if !installed.is_empty() {
        let booted = boot_time()?;
        let newer = installed.iter().filter(|(_, time)| *time as f64 > booted);
        reasons.extend(newer.map(|(name, _)| format!("{name} was installed since the boot")));
    }
    reasons.sort();
    Ok(reasons)
}

/// With the time at which each was put there. Its time of modification is the package's.
fn kernels() -> Result<Vec<(String, i64)>> {
    let entries = match fs::read_dir("/boot") {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.doing("list", "/boot")?,
    };
    let kernel = |entry: fs::DirEntry| {
        let path = entry.path().display().to_string();
        let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        path.starts_with("/boot/vmlinu")
            .then(|| (path, found.ctime()))
    };
    Ok(entries.flatten().filter_map(kernel).collect())
}

fn core_rpms(machine: &Observe) -> Result<Vec<(String, i64)>> {
    let query = machine.command("rpm");
    let query = query.args(["-qa", "--qf", "%{NAME} %{INSTALLTIME}\\n"]);
    let listing = query.args(CORE_RPMS.split(' ')).read()?;
    let row = |line: &str| {
        let (name, time) = line.split_once(' ')?;
        Some((name.to_owned(), time.parse().ok()?))
    };
    Ok(listing.lines().filter_map(row).collect())
}

/// When the first process started, which in a container is later than when the kernel did.
fn boot_time() -> Result<f64> {
    let read = |path| fs::read_to_string(path).doing("read", path);
    let (uptime, init) = (read("/proc/uptime")?, read("/proc/1/stat")?);
    let number = |text: &str, at| text.split_whitespace().nth(at)?.parse::<f64>().ok();
    let after_name = init.rsplit(')').next().unwrap_or_default();
    let Some((uptime, ticks)) = number(&uptime, 0).zip(number(after_name, 19)) else {
        refuse!("cannot tell from /proc when this host started");
    };
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    Ok(now.unwrap_or_default().as_secs_f64() - uptime + ticks / TICKS_PER_SECOND)
}

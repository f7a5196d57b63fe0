//! Which services still run code that an upgrade has replaced.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use nix::unistd::geteuid;

use crate::system::{IoContext, Observe, Result};
use crate::{arguments, refuse};

/// Where packages put programs and libraries. Code from elsewhere is a JIT compiler's, say.
const PACKAGED: [&str; 5] = ["/usr/", "/lib", "/bin/", "/sbin/", "/opt/"];

arguments! {
    /// Returns the systemd services that run a program or library which has since been replaced.
    ///
    /// ```sh
    /// salina '*' pkg.services_need_restart
    /// ```
    pub struct ServicesNeedRestart {}
}

pub fn services_need_restart(_: &Observe, _: ServicesNeedRestart) -> Result<Vec<String>> {
    if !Path::new("/run/systemd/system").exists() {
        refuse!("only systemd tells which service a process belongs to, and it is not running");
    }
    if !geteuid().is_root() {
        refuse!("only root can see what other users' processes have loaded");
    }
    let mut services = BTreeSet::new();
    for process in fs::read_dir("/proc").doing("list", "/proc")?.flatten() {
        // A process may end meanwhile, and not every entry is one.
        let read = |name| fs::read(process.path().join(name)).unwrap_or_default();
        if let Some(service) = service_of(&String::from_utf8_lossy(&read("cgroup")))
            && (String::from_utf8_lossy(&read("maps")).lines()).any(is_replaced_code)
        {
            services.insert(service.to_owned());
        }
    }
    Ok(services.into_iter().collect())
}

fn service_of(control_groups: &str) -> Option<&str> {
    control_groups.lines().find_map(|line| {
        let (_, below) = line.split_once(":/system.slice/")?;
        let unit = below.split('/').find(|part| !part.ends_with(".slice"))?;
        unit.strip_suffix(".service")
    })
}

fn is_replaced_code(mapping: &str) -> bool {
    let mut fields = mapping.split_whitespace();
    mapping.ends_with(" (deleted)")
        && fields.nth(1).is_some_and(|access| access.contains('x'))
        && (fields.nth(3)).is_some_and(|path| PACKAGED.iter().any(|top| path.starts_with(top)))
}

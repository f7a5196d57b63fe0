//! Kernel settings, read and written through `/proc/sys`.

pub mod functions;
pub mod states;

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use nix::fcntl::OFlag;

use crate::refuse;
use crate::system::{Act, IoContext, Result};

/// With dots as separators, a slash stands for a dot in a name, as in `eth0/100`.
fn path(name: &str) -> Result<PathBuf> {
    let swap = |c| match c {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    let below: String = match name.chars().find(|c| matches!(c, '.' | '/')) {
        Some('/') => name.into(),
        _ => name.chars().map(swap).collect(),
    };
    if below.split('/').any(|part| part == "..") || name.contains('=') {
        refuse!("{name} cannot be the name of a kernel setting");
    }
    Ok(format!("/proc/sys/{below}").into())
}

pub fn read(name: &str) -> Result<String> {
    let path = path(name)?;
    Ok(fs::read_to_string(&path)
        .doing("read", path)?
        .trim_end()
        .into())
}

pub fn write(machine: &Act, name: &str, value: &str) -> Result<()> {
    let path = path(name)?;
    if !path.is_file() {
        refuse!("sysctl {name} does not exist");
    }
    let setting = machine.find(&path)?.open_to_write(OFlag::O_WRONLY);
    let written = setting.and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()));
    written.doing("write", path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_below_proc_sys() {
        let vlan = PathBuf::from("/proc/sys/net/ipv4/conf/eth0.100/forwarding");
        assert_eq!(path("net.ipv4.conf.eth0/100.forwarding").unwrap(), vlan);
        assert_eq!(path("net/ipv4/conf/eth0.100/forwarding").unwrap(), vlan);
        assert!(path("net.//.//.uptime").is_err());
        assert!(path("net/../../uptime").is_err());
    }
}

//! Kernel settings, read and written through `/proc/sys`.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use super::Function;
use crate::system::text::{Line, Word};
use crate::system::{IoContext, Machine, Result};
use crate::value::Map;
use crate::{arguments, function, map, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("sysctl.get", get: Get),
    function!("sysctl.assign", assign: Assign),
];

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

pub fn write(name: &str, value: &str) -> Result<()> {
    let path = path(name)?;
    if !path.is_file() {
        refuse!("sysctl {name} does not exist");
    }
    let mut setting = OpenOptions::new()
        .write(true)
        .open(&path)
        .doing("write", &path)?;
    setting
        .write_all(format!("{value}\n").as_bytes())
        .doing("write", path)
}

arguments! {
    /// Returns the value of a kernel setting, or empty text if the kernel has no such setting.
    ///
    /// ```sh
    /// salina '*' sysctl.get net.ipv4.ip_forward
    /// ```
    struct Get {
        /// The setting.
        name: Word,
    }
}

fn get(_: &Machine, call: Get) -> Result<String> {
    match path(&call.name)?.exists() {
        true => read(&call.name),
        false => Ok(String::new()),
    }
}

arguments! {
    /// Changes a kernel setting until the next boot.
    ///
    /// ```sh
    /// salina '*' sysctl.assign net.ipv4.ip_forward 1
    /// ```
    struct Assign {
        /// The setting.
        name: Word,
        /// Its value.
        value: Line,
    }
}

fn assign(_: &Machine, Assign { name, value }: Assign) -> Result<Map> {
    write(&name, &value)?;
    Ok(map! {&name => &value})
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

//! SELinux: its mode, booleans and local policy.

pub mod functions;
mod policy;
pub mod states;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use crate::system::lines::{Lines, assignment};
use crate::system::{Observe, Result, files};

const CONFIG: &str = "/etc/selinux/config";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Enforcing,
    Permissive,
    Disabled,
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Enforcing => "Enforcing",
            Self::Permissive => "Permissive",
            Self::Disabled => "Disabled",
        })
    }
}

impl Mode {
    /// Trees also use IDs such as `disable_selinux` for a mode.
    fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "1" | "on" => Some(Self::Enforcing),
            "0" | "off" => Some(Self::Permissive),
            name if name.starts_with("enforc") || name.starts_with("enable") => {
                Some(Self::Enforcing)
            }
            name if name.starts_with("permissive") => Some(Self::Permissive),
            name if name.starts_with("disable") => Some(Self::Disabled),
            _ => None,
        }
    }

    fn running() -> Result<Self> {
        let switch = Path::new("/sys/fs/selinux/enforce");
        if !switch.exists() {
            return Ok(Self::Disabled);
        }
        Ok(match files::read(switch)?.trim_ascii() {
            b"0" => Self::Permissive,
            _ => Self::Enforcing,
        })
    }

    /// The mode of the next boot.
    fn configured(config: &Lines) -> Option<Self> {
        config.iter().find_map(|line| match assignment(&line)? {
            ("SELINUX", name) => Self::named(name),
            _ => None,
        })
    }
}

struct Boolean {
    is_on: bool,
    is_on_at_boot: bool,
    description: String,
}

struct Booleans(BTreeMap<String, Boolean>);

impl Booleans {
    fn read(machine: &Observe) -> Result<Rc<Self>> {
        // Such as `httpd_use_nfs   (off  ,   on)  Allow httpd to use nfs`.
        let parse = |line: &str| {
            let (name, rest) = line.split_once('(')?;
            let (values, description) = rest.split_once(')')?;
            let (now, at_boot) = values.split_once(',')?;
            let boolean = Boolean {
                is_on: now.trim() == "on",
                is_on_at_boot: at_boot.trim() == "on",
                description: Vec::from_iter(description.split_whitespace()).join(" "),
            };
            Some((name.trim().to_owned(), boolean))
        };
        machine.observe(|| {
            let listing = semanage(machine, &["boolean", "--list", "--noheading"])?;
            Ok(Self(listing.lines().filter_map(parse).collect()))
        })
    }
}

fn semanage(machine: &Observe, arguments: &[&str]) -> Result<String> {
    machine.command("semanage").args(arguments).read()
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

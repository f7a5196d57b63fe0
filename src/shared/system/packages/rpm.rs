//! The RPM database, which dnf, yum and zypper share.

use std::path::Path;

use nix::sys::utsname::uname;

use super::provider::{self, Inventory, Shell};
use crate::system::Result;
use crate::value::Map;

const VERSION_FORMAT: &str = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";

const DESCRIPTION_FORMAT: &str = "name:%{NAME}\nepoch:%{EPOCH}\nversion:%{VERSION}\n\
    release:%{RELEASE}\narch:%{ARCH}\nvendor:%{VENDOR}\ngroup:%{GROUP}\nlicense:%{LICENSE}\n\
    source:%{SOURCERPM}\npackager:%{PACKAGER}\nurl:%{URL}\nsummary:%{SUMMARY}\n\
    description:%{DESCRIPTION}";

/// What the kernel calls a processor, with RPM's other names for it.
const PROCESSORS: [(&str, &[&str]); 8] = [
    ("x86_64", &["x86_64_v2", "x86_64_v3", "x86_64_v4"]),
    ("i686", &["i386", "i486", "i586"]),
    ("armv6l", &["armv6hl"]),
    ("armv7l", &["armv7hl", "armv7hnl"]),
    ("aarch64", &[]),
    ("ppc64le", &[]),
    ("s390x", &[]),
    ("riscv64", &[]),
];

/// The kernel's name for the processor that an architecture is for.
fn processor(architecture: &str) -> Option<&'static str> {
    let is_it =
        |(own, others): &(&str, &[&str])| *own == architecture || others.contains(&architecture);
    PROCESSORS.into_iter().find(is_it).map(|(own, _)| own)
}

pub fn inventory(shell: Shell) -> Result<Inventory> {
    let format = format!("%{{NAME}}.%{{ARCH}} {VERSION_FORMAT}\n");
    let query = ["-qa", "--nodigest", "--nosignature", "--qf", &format];
    let listing = shell.invoke("rpm", &query).text()?;
    let rows = listing.lines().filter_map(|row| row.split_once(' '));
    // Imported keys are listed like packages, without an architecture.
    let packages = rows.filter(|(name, _)| !name.ends_with(".(none)"));
    let packages = packages.map(|(name, version)| (listed_name(name), listed_version(version)));
    Ok(Inventory {
        installed: provider::versions(packages),
        ..Inventory::default()
    })
}

/// A name and the architecture that follows it, with its dot, if one does.
pub fn split_architecture(name: &str) -> (&str, &str) {
    match name.rsplit_once('.') {
        Some((short, ending)) if ending == "noarch" || processor(ending).is_some() => {
            name.split_at(short.len())
        }
        _ => (name, ""),
    }
}

/// Only a package for another processor keeps its architecture in its name.
pub fn listed_name(name: &str) -> &str {
    let is_native = |ending: &str| {
        uname().is_ok_and(|names| names.machine() == processor(ending).unwrap_or(ending))
    };
    match name.rsplit_once('.') {
        Some((short, ending)) if ending == "noarch" || is_native(ending) => short,
        _ => name,
    }
}

pub fn listed_version(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

pub fn describe(shell: Shell, name: &str) -> Result<Map> {
    let query = shell.invoke("rpm", &["-q", "--qf", DESCRIPTION_FORMAT, "--", name]);
    Ok(provider::description(&query.text()?))
}

/// The installed package that `selector`, such as `--file`, finds for a subject.
pub fn find(shell: Shell, selector: &str, subject: &str) -> Result<Option<String>> {
    let query = ["-q", "--qf", "%{NAME}\n", selector, "--", subject];
    shell.invoke("rpm", &query).answer()
}

pub fn version_in(shell: Shell, file: &Path) -> Result<String> {
    let query = shell.invoke("rpm", &["-qp", "--nosignature", "--qf", VERSION_FORMAT]);
    let version = query.args([file.to_string_lossy()]).text()?;
    Ok(listed_version(&version).into())
}

/// The methods of `Provider` that only need the RPM database.
macro_rules! database_methods {
    () => {
        fn scheme(&self) -> super::Scheme {
            super::Scheme::Rpm
        }

        fn file_ending(&self) -> &'static str {
            "rpm"
        }

        fn inventory(&self, shell: Shell) -> Result<Inventory> {
            rpm::inventory(shell)
        }

        fn listed_name<'a>(&self, name: &'a str) -> &'a str {
            rpm::listed_name(name)
        }

        fn provider_of(&self, shell: Shell, capability: &str) -> Result<Option<String>> {
            rpm::find(shell, "--whatprovides", capability)
        }

        fn describe(&self, shell: Shell, name: &str) -> Result<crate::value::Map> {
            rpm::describe(shell, name)
        }

        fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
            rpm::find(shell, "--file", path)
        }

        fn version_in(&self, shell: Shell, file: &std::path::Path) -> Result<String> {
            rpm::version_in(shell, file)
        }
    };
}

pub(super) use database_methods;

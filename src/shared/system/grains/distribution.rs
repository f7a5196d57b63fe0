//! Which Linux distribution this is, from `os-release` and the older release files.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use nix::sys::utsname::uname;

use super::text_of;
use crate::map;
use crate::value::{Map, Value};

/// The distributions whose `os` grain is not simply their name without the word "Linux".
const SHORT_NAMES: [(&str, &str); 13] = [
    ("Red Hat Enterprise", "RedHat"),
    ("Oracle", "OEL"),
    ("Amazon", "Amazon"),
    ("AlmaLinux", "AlmaLinux"),
    ("CloudLinux", "CloudLinux"),
    ("Scientific", "ScientificLinux"),
    ("Alibaba Cloud", "Alinux"),
    ("VMware Photon", "VMware Photon OS"),
    ("Linux Mint", "Mint"),
    ("Pop!_OS", "Pop"),
    ("SLES", "SUSE"),
    ("SLED", "SUSE"),
    ("openSUSE", "SUSE"),
];

/// Distributions that share a package manager and a layout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OsFamily {
    Debian,
    RedHat,
    Suse,
    Arch,
    Alpine,
}

/// The `NAME=value` lines of a release file.
#[derive(Default)]
struct Fields(HashMap<String, String>);

impl Fields {
    fn read(path: PathBuf) -> Option<Self> {
        let field = |line: &str| {
            let (name, value) = line.trim().split_once('=')?;
            Some((name.to_owned(), shlex::split(value)?.join(" ")))
        };
        let fields: HashMap<_, _> = text_of(path).lines().filter_map(field).collect();
        (!fields.is_empty()).then_some(Self(fields))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

pub struct Distribution {
    root: PathBuf,
    os_release: Fields,
    lsb_release: Fields,
}

impl Distribution {
    pub fn read(root: &Path) -> Self {
        let read = |path| Fields::read(root.join(path));
        let os_release = read("etc/os-release").or_else(|| read("usr/lib/os-release"));
        let lsb_release = read("etc/lsb-release").filter(|lsb| lsb.get("DISTRIB_ID").is_some());
        Self {
            root: root.into(),
            os_release: os_release.unwrap_or_default(),
            lsb_release: lsb_release.unwrap_or_default(),
        }
    }

    pub fn family(&self) -> Option<OsFamily> {
        let ids = ["ID", "ID_LIKE"].map(|name| self.os_release.get(name).unwrap_or_default());
        let mut ids = ids.iter().flat_map(|ids| ids.split_whitespace());
        ids.find_map(|id| match id {
            "debian" | "ubuntu" | "raspbian" => Some(OsFamily::Debian),
            "rhel" | "fedora" | "centos" | "rocky" | "almalinux" | "ol" | "amzn" | "photon"
            | "openEuler" => Some(OsFamily::RedHat),
            "suse" | "opensuse" | "opensuse-leap" | "opensuse-tumbleweed" | "sles" => {
                Some(OsFamily::Suse)
            }
            "arch" | "archarm" => Some(OsFamily::Arch),
            "alpine" => Some(OsFamily::Alpine),
            _ => None,
        })
    }

    /// The release's short name, such as `bookworm`. Where it has none, its full title.
    pub fn codename(&self) -> &str {
        let field = |name| self.os_release.get(name);
        let stated = self.lsb_release.get("DISTRIB_CODENAME");
        if let Some(codename) = stated.or(field("VERSION_CODENAME")) {
            return codename;
        }
        let title = field("PRETTY_NAME").unwrap_or_default();
        let in_brackets = title.split(['(', ')']).nth(1);
        match field("ID") {
            Some("rhel" | "rocky" | "almalinux") => in_brackets.unwrap_or(title),
            _ => title,
        }
    }

    pub fn grains(&self) -> Map {
        let (os, full_name, release) = (self.short_name(), self.full_name(), self.release());
        let parts: Vec<Value> = release
            .split('.')
            .map(|part| {
                part.parse::<u64>()
                    .map_or_else(|_| part.into(), Value::from)
            })
            .collect();
        let major = parts.first().cloned().unwrap_or_default();
        let finger = match os.as_str() {
            "Ubuntu" | "Pop" | "NixOS" => format!("{full_name}-{release}"),
            "Debian" | "Raspbian" | "AlmaLinux" => format!("{os}-{major}"),
            _ => format!("{full_name}-{major}"),
        };
        let mut grains = map! {
            "os" => &os,
            "os_family" => self.family().map_or(os, |family| format!("{family:?}")),
            "osfullname" => full_name,
            "osrelease" => &release,
            "osrelease_info" => parts,
            "oscodename" => self.codename(),
            "osfinger" => finger,
            "osarch" => self.architecture(),
        };
        grains.extend(major.as_int().map(|major| ("osmajorrelease", major)));
        grains.extend(self.lsb_grains());
        grains
    }

    fn lsb_grains(&self) -> impl Iterator<Item = (&str, &str)> {
        let lsb = |name| self.lsb_release.get(name);
        let release = lsb("DISTRIB_RELEASE").or(self.os_release.get("VERSION_ID"));
        let grains = [
            ("lsb_distrib_id", lsb("DISTRIB_ID").or(Some(self.name()))),
            ("lsb_distrib_release", release),
            ("lsb_distrib_codename", Some(self.codename())),
            ("lsb_distrib_description", lsb("DISTRIB_DESCRIPTION")),
        ];
        let known = |(grain, value)| Some((grain, value?));
        grains.into_iter().filter_map(known)
    }

    fn name(&self) -> &str {
        let lsb = self.lsb_release.get("DISTRIB_ID");
        self.os_release
            .get("NAME")
            .or(lsb)
            .unwrap_or("Linux")
            .trim()
    }

    fn full_name(&self) -> &str {
        match self.name() {
            "openSUSE Leap" => "Leap",
            name => name,
        }
    }

    fn short_name(&self) -> String {
        let name = self.name();
        let mut known = SHORT_NAMES.into_iter();
        match known.find(|(start, _)| name.starts_with(start)) {
            Some((_, short)) => short.into(),
            None => name.replace(" GNU/Linux", "").replace(" Linux", ""),
        }
    }

    fn release(&self) -> String {
        let file = |path| text_of(self.root.join(path));
        // Only the older file has CentOS Linux's minor release.
        if self.name() == "CentOS Linux"
            && let Some(release) = file("etc/centos-release").split(' ').nth(3)
        {
            return release.into();
        }
        let stated =
            (self.lsb_release.get("DISTRIB_RELEASE")).or(self.os_release.get("VERSION_ID"));
        stated.map_or_else(|| file("etc/debian_version"), String::from)
    }

    /// The package manager's name for the processor.
    pub fn architecture(&self) -> String {
        let is_debian = self.family() == Some(OsFamily::Debian);
        let named = is_debian.then(|| self.architecture_of_dpkg()).flatten();
        let machine = || Some(uname().ok()?.machine().to_str()?.to_owned());
        named.or_else(machine).unwrap_or_default()
    }

    /// What `dpkg --print-architecture` gives: the one that dpkg itself was built for.
    fn architecture_of_dpkg(&self) -> Option<String> {
        // The entry comes early in a file of megabytes.
        let status = fs::File::open(self.root.join("var/lib/dpkg/status")).ok()?;
        let lines = BufReader::new(status).split(b'\n').map_while(Result::ok);
        let mut entry = lines.skip_while(|line| line != b"Package: dpkg");
        let name = entry.find_map(|line| Some(line.strip_prefix(b"Architecture: ")?.to_vec()))?;
        String::from_utf8(name).ok()
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::value::json;

    /// Each folder is a distribution's root, with the grains that Salt derives from it.
    #[test]
    fn agrees_with_salt_on_each_distribution() {
        let roots = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/distributions");
        let roots: Vec<_> = fs::read_dir(roots).unwrap().flatten().collect();
        assert!(roots.len() > 10);
        let mut differences = Vec::new();
        for root in roots.iter().map(fs::DirEntry::path) {
            let grains = Distribution::read(&root).grains();
            let expected = json::load(&text_of(root.join("grains.json"))).unwrap();
            for (name, value) in expected.as_map().unwrap() {
                let found = grains.get(name);
                differences.extend(
                    (found != Some(value))
                        .then(|| format!("{root:?}: {name} is {found:?}, not {value}")),
                );
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}

//! apk, for Alpine Linux.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::Scheme;
use super::provider::{
    self, Inventory, Invocation, Offers, Provider, Refresh, Shell, Step, Target,
};
use crate::refuse;
use crate::system::files::text_of;
use crate::system::{IoContext, Result, files};
use crate::value::Map;

const DATABASE: &str = "/lib/apk/db/installed";

/// The packages that were asked for, each with any condition on its version.
const WORLD: &str = "/etc/apk/world";

/// How apk 2 and 3 begin a warning about a list that they go on without.
const MISSED: [&str; 4] = [
    "WARNING: opening",
    "WARNING: updating",
    "WARNING: fetching",
    "WARNING: Ignoring",
];

/// Salt's key for each field of the database.
const DESCRIPTION_KEYS: [(&str, &str); 7] = [
    ("P", "name"),
    ("V", "version"),
    ("T", "description"),
    ("A", "architecture"),
    ("U", "url"),
    ("L", "license"),
    ("m", "packager"),
];

pub struct Apk;

fn apk<'a>(shell: Shell<'a>, arguments: &[&str]) -> Invocation<'a> {
    shell
        .invoke("apk", arguments)
        .option("--repository", shell.options.repository())
        .flag("--allow-untrusted", shell.options.skip_verify)
}

/// Each package's fields that `keys` names.
fn installed(keys: &[(&str, &str)]) -> Result<Vec<Map>> {
    let database = text_of(&fs::read(DATABASE).doing("read", DATABASE)?);
    let describe = |entry: &str| {
        let fields = entry.lines().filter_map(|line| line.split_once(':'));
        super::rename_fields(fields, keys)
    };
    Ok(database.split("\n\n").map(describe).collect())
}

impl Provider for Apk {
    fn name(&self) -> &'static str {
        "apk"
    }

    fn scheme(&self) -> Scheme {
        Scheme::Apk
    }

    fn file_ending(&self) -> &'static str {
        "apk"
    }

    fn inventory(&self, _: Shell) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for package in installed(&[("P", "name"), ("V", "version"), ("p", "provides")])? {
            let Some((name, version)) = package.get_str("name").zip(package.get_str("version"))
            else {
                continue;
            };
            inventory
                .installed
                .insert(name.into(), vec![version.into()]);
            for other in package
                .get_str("provides")
                .unwrap_or_default()
                .split_whitespace()
            {
                let other = other.split_once('=').map_or(other, |(other, _)| other);
                inventory.provided.insert(other.into(), name.into());
            }
        }
        Ok(inventory)
    }

    fn describe(&self, _: Shell, name: &str) -> Result<Map> {
        let mut packages = installed(&DESCRIPTION_KEYS)?.into_iter();
        Ok(packages
            .find(|p| p.get_str("name") == Some(name))
            .unwrap_or_default())
    }

    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
        shell
            .invoke("apk", &["info", "--quiet", "--who-owns", "--", path])
            .answer()
    }

    fn version_in(&self, shell: Shell, file: &Path) -> Result<String> {
        let mut magic = [0; 3];
        let open = || File::open(file).doing("read", file);
        open()?.read_exact(&mut magic).doing("read", file)?;
        let (about, label) = if magic == *b"ADB" {
            // apk 3's own format. Its signature is checked when it is installed.
            let dump = shell.invoke("apk", &["adbdump", "--allow-untrusted"]);
            (dump.args([file.to_string_lossy()]).text()?, "  version: ")
        } else {
            // The signature and then `.PKGINFO`, each in a small tar stream.
            let (mut start, mut bytes) = (MultiGzDecoder::new(open()?).take(1 << 16), Vec::new());
            start.read_to_end(&mut bytes).doing("read", file)?;
            (text_of(&bytes), "pkgver = ")
        };
        match about.lines().find_map(|line| line.strip_prefix(label)) {
            Some(version) => Ok(version.trim_matches('\'').into()),
            None => refuse!("{} is not an apk package", file.display()),
        }
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        apk(shell, &["update"]).refresh(&MISSED, |_| true.into())
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let policy = apk(shell, &["policy"]).args(names).text()?;
        let mut name = "";
        let mut pairs = Vec::new();
        for line in policy.lines() {
            if let Some(package) = line.strip_suffix(" policy:") {
                name = package;
            } else if let Some(version) = line.strip_suffix(':') {
                pairs.push((name, version.trim()));
            }
        }
        Ok(provider::offers(pairs))
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let listing = apk(shell, &["version", "-l", "<"]).text()?;
        let world = text_of(&files::read_optional(WORLD)?.unwrap_or_default());
        let pins = world
            .lines()
            .filter_map(|line| line.split_once("><").or(line.split_once('=')));
        let pinned = Vec::from_iter(pins.map(|(name, _)| name));
        let upgrade = |line: &str| {
            let (installed, available) = line.split_once(" < ")?;
            let (name, _) = super::split_versioned(installed.trim())?;
            let version = available.split_whitespace().next()?;
            (!pinned.contains(&name)).then(|| (name.into(), version.into()))
        };
        Ok(listing.lines().filter_map(upgrade).collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        if shell.options.downloadonly {
            refuse!("apk cannot download a package without installing it");
        }
        let with = |step| targets.iter().filter(move |target| target.step == step);
        apk(shell, &["add"])
            .flag(
                "--upgrade",
                with(Step::Upgrade).any(|t| t.version.is_none()),
            )
            .args(targets.iter().map(|target| target.spelled("=")))
            .run()?;
        // apk keeps a package at the version that it was given, until it is named without one.
        let is_loose = |t: &&Target| t.version.is_some() && t.file.is_none() && !t.is_exact;
        let loose = Vec::from_iter(targets.iter().filter(is_loose).map(|t| &t.name));
        if !loose.is_empty() {
            apk(shell, &["add"]).args(loose).run()?;
        }
        let again: Vec<_> = with(Step::Reinstall).map(|target| &target.name).collect();
        if again.is_empty() {
            return Ok(());
        }
        apk(shell, &["fix", "--reinstall"]).args(again).run()
    }

    fn remove(&self, shell: Shell, names: &[&str], purge: bool) -> Result<()> {
        apk(shell, &["del"])
            .flag("--purge", purge)
            .args(names)
            .run()
    }

    fn upgrade(&self, shell: Shell, whole_release: bool) -> Result<()> {
        if shell.options.downloadonly {
            refuse!("apk cannot download an upgrade without installing it");
        }
        apk(shell, &["upgrade"])
            .flag("--available", whole_release)
            .run()
    }
}

//! apk, for Alpine Linux.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::Scheme;
use super::provider::{self, Inventory, Invocation, Offers, Provider, Shell, Step, Target};
use crate::refuse;
use crate::system::lines::to_text;
use crate::system::{IoContext, Result};
use crate::value::{Map, Value};

const DATABASE: &str = "/lib/apk/db/installed";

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

fn installed() -> Result<Vec<Map>> {
    let database = fs::read(DATABASE).doing("read", DATABASE)?;
    let describe = |entry: &str| {
        let fields = entry.lines().filter_map(|line| line.split_once(':'));
        super::rename_fields(fields, &DESCRIPTION_KEYS)
    };
    Ok(to_text(&database).split("\n\n").map(describe).collect())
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
        let packages = installed()?;
        let pairs = packages
            .iter()
            .filter_map(|p| p.get_str("name").zip(p.get_str("version")));
        Ok(Inventory {
            installed: provider::versions(pairs),
            ..Inventory::default()
        })
    }

    fn describe(&self, _: Shell, name: &str) -> Result<Map> {
        let mut packages = installed()?.into_iter();
        Ok(packages
            .find(|p| p.get_str("name") == Some(name))
            .unwrap_or_default())
    }

    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
        shell
            .invoke("apk", &["info", "--quiet", "--who-owns", "--", path])
            .answer()
    }

    /// A package starts with its signature and then its `.PKGINFO`, each in a small tar stream.
    fn version_in(&self, _: Shell, file: &Path) -> Result<String> {
        let mut start = Vec::new();
        let content = MultiGzDecoder::new(File::open(file).doing("read", file)?);
        content
            .take(1 << 16)
            .read_to_end(&mut start)
            .doing("read", file)?;
        let start = to_text(&start);
        let mut lines = start.lines();
        match lines.find_map(|line| line.strip_prefix("pkgver = ")) {
            Some(version) => Ok(version.into()),
            None => refuse!("{} is not an apk package", file.display()),
        }
    }

    fn refresh(&self, shell: Shell) -> Result<Value> {
        apk(shell, &["update"]).run().map(|()| true.into())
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
        let upgrade = |line: &str| {
            let (installed, available) = line.split_once(" < ")?;
            let (name, _) = super::split_versioned(installed.trim())?;
            Some((name.into(), available.split_whitespace().next()?.into()))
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

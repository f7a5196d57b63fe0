//! opkg, for OpenWrt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;

use super::provider::{self, Inventory, Offers, Provider, Refresh, Shell, Step, Target};
use super::{Scheme, dpkg};
use crate::refuse;
use crate::system::files::text_of;
use crate::system::{IoContext, Result};
use crate::value::Map;

/// Salt's key for each line of `opkg status`.
const DESCRIPTION_KEYS: [(&str, &str); 3] = [
    ("Package", "name"),
    ("Version", "version"),
    ("Architecture", "architecture"),
];

pub struct Opkg;

/// The rows of a listing, such as `name - version - description`. Indented lines continue one.
fn rows(listing: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = listing.lines().filter(|line| !line.starts_with(' '));
    let rows = lines.map(|line| Vec::from_iter(line.split(" - ")));
    rows.filter(|row| row.len() > 1)
}

/// A file at the top of a gzipped tar archive.
fn member(archive: impl Read, name: &str) -> io::Result<Vec<u8>> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        if entry.path()?.ends_with(name) {
            return entry.read_to_end(&mut content).map(|_| content);
        }
    }
    Err(io::Error::other(format!("the package has no {name}")))
}

fn check_options(shell: Shell) -> Result<()> {
    if shell.options.downloadonly || shell.options.repository().is_some() {
        refuse!("`downloadonly` and `fromrepo` do not work with opkg");
    }
    Ok(())
}

impl Provider for Opkg {
    fn name(&self) -> &'static str {
        "opkg"
    }

    fn scheme(&self) -> Scheme {
        Scheme::Debian
    }

    fn file_ending(&self) -> &'static str {
        "ipk"
    }

    fn inventory(&self, shell: Shell) -> Result<Inventory> {
        let status = shell.invoke("opkg", &["status"]).text()?;
        Ok(dpkg::parse(status.as_bytes(), None))
    }

    fn describe(&self, shell: Shell, name: &str) -> Result<Map> {
        let status = shell.invoke("opkg", &["status", name]).text()?;
        let fields = status.lines().filter_map(|line| line.split_once(':'));
        Ok(super::rename_fields(fields, &DESCRIPTION_KEYS))
    }

    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
        let listing = shell.invoke("opkg", &["search", "--", path]).text()?;
        Ok(rows(&listing).next().map(|row| row[0].into()))
    }

    fn version_in(&self, _: Shell, file: &Path) -> Result<String> {
        let inner = File::open(file).and_then(|outer| member(outer, "control.tar.gz"));
        let control = inner.and_then(|inner| member(inner.as_slice(), "control"));
        let control = text_of(&control.doing("read", file)?);
        let mut lines = control.lines();
        match lines.find_map(|line| line.strip_prefix("Version:")) {
            Some(version) => Ok(version.trim().into()),
            None => refuse!("{} names no version", file.display()),
        }
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        shell.invoke("opkg", &["update"]).run()?;
        Ok(Refresh::whole(true))
    }

    /// opkg cannot be asked for a version, so only the highest is on offer.
    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        // It takes one name at most.
        let only = names.first().filter(|_| names.len() == 1);
        let listing = shell.invoke("opkg", &["list"]).args(only).text()?;
        let asked = rows(&listing).filter(|row| names.contains(&row[0]));
        let mut offers = provider::offers(asked.map(|row| (row[0], row[1])));
        for offer in offers.values_mut() {
            offer.versions.sort_by(|a, b| self.scheme().compare(b, a));
            offer.versions.truncate(1);
        }
        Ok(offers)
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let held = self.inventory(shell)?.held;
        let listing = shell.invoke("opkg", &["list-upgradable"]).text()?;
        let free = rows(&listing).filter(|row| !held.contains(row[0]));
        let upgrade = |row: Vec<&str>| Some((row[0].into(), (*row.get(2)?).into()));
        Ok(free.filter_map(upgrade).collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        check_options(shell)?;
        let any = |step| targets.iter().any(|target| target.step == step);
        let spelled = |target: &Target| match target.file {
            Some(_) => target.spelled(""),
            None => target.name.clone(),
        };
        shell
            .invoke("opkg", &["install"])
            .flag("--force-downgrade", any(Step::Downgrade))
            .flag("--force-reinstall", any(Step::Reinstall))
            .args(targets.iter().map(spelled))
            .run()
    }

    /// opkg refuses a package that a later one in the list needs, so each pass gets further.
    fn remove(&self, shell: Shell, names: &[&str], _: bool) -> Result<()> {
        let remove = shell.invoke("opkg", &["remove"]).args(names);
        (1..names.len()).fold(remove.run(), |done, _| done.or_else(|_| remove.run()))
    }

    fn upgrade(&self, shell: Shell, _: bool) -> Result<()> {
        check_options(shell)?;
        match self.upgrades(shell, false)? {
            due if due.is_empty() => Ok(()),
            due => shell.invoke("opkg", &["upgrade"]).args(due.keys()).run(),
        }
    }

    fn holds(&self, _: Shell, inventory: &Inventory) -> Result<Option<BTreeSet<String>>> {
        Ok(Some(inventory.held.clone()))
    }

    /// `user` is the flag of a package that was asked for by name.
    fn set_held(&self, shell: Shell, names: &[&str], held: bool) -> Result<()> {
        let flag = if held { "hold" } else { "user" };
        shell.invoke("opkg", &["flag", flag]).args(names).run()
    }
}

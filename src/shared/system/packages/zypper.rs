//! zypper, for SUSE.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::provider::{
    self, Inventory, Invocation, Offers, Operation, Provider, Refresh, Shell, Step, Target,
};
use super::rpm;
use crate::system::Result;
use crate::value::Map;

/// Exit codes that only advise, such as "reboot needed" or "a repository was skipped".
const ADVICE: &[i32] = &[100, 101, 102, 103, 106];
const NOTHING_FOUND: &[i32] = &[104, 106];

pub struct Zypper;

fn zypper<'a>(shell: Shell<'a>, arguments: &[&str]) -> Invocation<'a> {
    shell
        .invoke("zypper", &["--non-interactive", "--no-refresh"])
        .flag("--no-gpg-checks", shell.options.skip_verify)
        .args(arguments)
        .allowing(ADVICE)
}

fn transaction<'a>(shell: Shell<'a>, verb: &str) -> Invocation<'a> {
    let recommends = shell.options.recommends();
    zypper(shell, &[verb, "--auto-agree-with-licenses"])
        .flag("--recommends", recommends == Some(true))
        .flag("--no-recommends", recommends == Some(false))
        .flag("--download-only", shell.options.downloadonly)
}

impl Provider for Zypper {
    rpm::database_methods!();

    fn name(&self) -> &'static str {
        "zypper"
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        let zypper = shell.invoke("zypper", &["--non-interactive"]);
        let zypper = zypper.flag("--no-gpg-checks", shell.options.skip_verify);
        let progress = zypper.args(["refresh"]).text()?;
        let outcome = |line: &str| {
            let repository = line.split('\'').nth(1)?.to_owned();
            Some((repository, !line.ends_with("is up to date.")))
        };
        let report = Map::from_iter(progress.lines().filter_map(outcome));
        Ok(Refresh::whole(report))
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let search = zypper(
            shell,
            &["search", "--details", "--match-exact", "--type=package"],
        );
        let search = search
            .option("--repo", shell.options.repository())
            .args(names);
        let table = search.allowing(NOTHING_FOUND).text()?;
        let mut offers = provider::offers(rows(&table, "Version"));
        // The search takes no notice of priorities.
        if offers.values().any(|offer| offer.versions.len() > 1) {
            let info = zypper(shell, &["info"]).option("--repo", shell.options.repository());
            let info = info.args(names).allowing(NOTHING_FOUND).text()?;
            provider::prefer(&mut offers, self.scheme(), described(&info));
        }
        Ok(offers)
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let list = zypper(shell, &["list-updates"]).option("--repo", shell.options.repository());
        Ok(rows(&list.text()?, "Available Version")
            .into_iter()
            .collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        let any = |step| targets.iter().any(|target| target.step == step);
        transaction(shell, "install")
            .flag("--oldpackage", any(Step::Downgrade))
            .flag("--force", any(Step::Reinstall))
            .option("--from", shell.options.repository())
            .args(targets.iter().map(|target| target.spelled("=")))
            .run()
    }

    fn remove(&self, shell: Shell, names: &[&str], _: bool) -> Result<()> {
        zypper(shell, &["remove"]).args(names).run()
    }

    fn upgrade(&self, shell: Shell, whole_release: bool) -> Result<()> {
        let verb = if whole_release {
            "dist-upgrade"
        } else {
            "update"
        };
        transaction(shell, verb)
            .option("--repo", shell.options.repository())
            .run()
    }

    fn removals(&self, shell: Shell, operation: &Operation) -> Result<Vec<String>> {
        let Operation::Remove { names, .. } = operation else {
            return Ok(Vec::new());
        };
        let summary = zypper(shell, &["remove", "--dry-run"]).args(names).text()?;
        let lines = summary
            .lines()
            .skip_while(|line| !line.ends_with("REMOVED:"));
        let listed = lines.skip(1).take_while(|line| line.starts_with(' '));
        Ok(listed
            .flat_map(str::split_whitespace)
            .map(Into::into)
            .collect())
    }

    fn holds(&self, _: Shell, _: &Inventory) -> Result<Option<BTreeSet<String>>> {
        let locks = fs::read_to_string("/etc/zypp/locks").unwrap_or_default();
        let names = locks
            .lines()
            .filter_map(|line| line.strip_prefix("solvable_name:"));
        Ok(Some(names.map(|name| name.trim().into()).collect()))
    }

    fn set_held(&self, shell: Shell, names: &[&str], held: bool) -> Result<()> {
        let verb = if held { "addlock" } else { "removelock" };
        zypper(shell, &[verb]).args(names).run()
    }
}

/// The version of each package that `zypper info` describes.
fn described(info: &str) -> provider::Versions {
    let package = |text: &str| {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        let keys = ["Name", "Arch", "Version"].map(|key| (key, key));
        let fields = super::rename_fields(
            fields.take_while(|(key, _)| key.trim() != "Description"),
            &keys,
        );
        let name = format!("{}.{}", fields.get_str("Name")?, fields.get_str("Arch")?);
        let version = rpm::listed_version(fields.get_str("Version")?);
        Some((rpm::listed_name(&name).to_owned(), version.to_owned()))
    };
    provider::versions(info.split("Information for package ").filter_map(package))
}

/// Each row's package, with the version in the named column.
fn rows(table: &str, version_column: &str) -> Vec<(String, String)> {
    let lines = table.lines().filter(|line| line.contains('|'));
    let mut lines = lines.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let header = lines.next().unwrap_or_default();
    let row = |cells: Vec<&str>| {
        let cell = |title| cells.get(header.iter().position(|found| *found == title)?);
        let name = format!("{}.{}", cell("Name")?, cell("Arch")?);
        let version = rpm::listed_version(cell(version_column)?);
        Some((rpm::listed_name(&name).into(), version.into()))
    };
    lines.filter_map(row).collect()
}

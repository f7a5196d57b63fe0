//! pacman, for Arch Linux.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::Scheme;
use super::provider::{
    self, Inventory, Invocation, Offers, Operation, Provider, Refresh, Shell, Step, Target,
};
use crate::system::{IoContext, Result};
use crate::value::Map;

/// Holds a folder named `name-version-release` for each installed package.
const DATABASE: &str = "/var/lib/pacman/local";

/// Salt's key for each line of `pacman -Qi`.
const DESCRIPTION_KEYS: [(&str, &str); 7] = [
    ("Name", "name"),
    ("Version", "version"),
    ("Description", "description"),
    ("Architecture", "architecture"),
    ("URL", "url"),
    ("Licenses", "license"),
    ("Packager", "packager"),
];

pub struct Pacman;

fn pacman<'a>(shell: Shell<'a>, operation: &str) -> Invocation<'a> {
    shell.invoke("pacman", &[operation, "--noconfirm", "--noprogressbar"])
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

impl Provider for Pacman {
    fn name(&self) -> &'static str {
        "pacman"
    }

    fn scheme(&self) -> Scheme {
        Scheme::Pacman
    }

    fn file_ending(&self) -> &'static str {
        "pkg.tar"
    }

    fn inventory(&self, _: Shell) -> Result<Inventory> {
        let package = |entry: fs::DirEntry| {
            let folder = entry.file_name().into_string().ok()?;
            let (name, version) = super::split_versioned(&folder)?;
            Some((name.to_owned(), version.to_owned()))
        };
        let entries = fs::read_dir(DATABASE).doing("read", DATABASE)?.flatten();
        Ok(Inventory {
            installed: provider::versions(entries.filter_map(package)),
            ..Inventory::default()
        })
    }

    fn provider_of(&self, shell: Shell, capability: &str) -> Result<Option<String>> {
        shell.invoke("pacman", &["-Qq", "--", capability]).answer()
    }

    fn describe(&self, shell: Shell, name: &str) -> Result<Map> {
        let text = shell.invoke("pacman", &["-Qi", "--", name]).text()?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(super::rename_fields(fields, &DESCRIPTION_KEYS))
    }

    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
        shell.invoke("pacman", &["-Qqo", "--", path]).answer()
    }

    fn version_in(&self, shell: Shell, file: &Path) -> Result<String> {
        let line = shell
            .invoke("pacman", &["-Qp", &file.to_string_lossy()])
            .text()?;
        Ok(line.rsplit(' ').next().unwrap_or_default().into())
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        let progress = pacman(shell, "-Sy").text()?;
        let outcome = |line| match words(line)[..] {
            [repository, "is", "up", "to", "date"] => Some((repository, false)),
            [repository, "downloading..."] => Some((repository, true)),
            _ => None,
        };
        let report = Map::from_iter(progress.lines().filter_map(outcome));
        Ok(Refresh::whole(report))
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let list = shell
            .invoke("pacman", &["-Sl", "--"])
            .args(shell.options.repository());
        let listing = list.text()?;
        let package = |line| match words(line)[..] {
            [_, name, version, ..] if names.contains(&name) => Some((name, version)),
            _ => None,
        };
        let mut offers = provider::offers(listing.lines().filter_map(package));
        // The first repository that has a package wins, whatever its version.
        offers
            .values_mut()
            .for_each(|offer| offer.versions.truncate(1));
        Ok(offers)
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let listing = shell.invoke("pacman", &["-Qu"]).allowing(&[1]).text()?;
        let upgrade = |line| match words(line)[..] {
            [name, _, "->", version] => Some((name.into(), version.into())),
            _ => None,
        };
        Ok(listing.lines().filter_map(upgrade).collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        let are_files = targets.iter().any(|target| target.file.is_some());
        let repository = shell.options.repository().filter(|_| !are_files);
        let prefix = repository
            .map(|name| format!("{name}/"))
            .unwrap_or_default();
        pacman(shell, if are_files { "-U" } else { "-S" })
            .flag(
                "--needed",
                targets.iter().all(|t| t.step != Step::Reinstall),
            )
            .flag("--downloadonly", shell.options.downloadonly)
            .args(["--"])
            .args(
                targets
                    .iter()
                    .map(|t| format!("{prefix}{}", t.spelled("="))),
            )
            .run()
    }

    fn remove(&self, shell: Shell, names: &[&str], purge: bool) -> Result<()> {
        pacman(shell, if purge { "-Rs" } else { "-R" })
            .args(names)
            .run()
    }

    /// pacman removes no dependant. A purge takes the dependencies that nothing else needs.
    fn removals(&self, shell: Shell, operation: &Operation) -> Result<Vec<String>> {
        let Operation::Remove { names, purge } = operation else {
            return Ok(Vec::new());
        };
        let flags = [
            if *purge { "-Rs" } else { "-R" },
            "--print-format",
            "%n",
            "--",
        ];
        let listing = shell.invoke("pacman", &flags).args(names).text()?;
        Ok(listing.lines().map(Into::into).collect())
    }

    fn upgrade(&self, shell: Shell, _: bool) -> Result<()> {
        let upgrade = pacman(shell, "-Su");
        upgrade
            .flag("--downloadonly", shell.options.downloadonly)
            .run()
    }
}

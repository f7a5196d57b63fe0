//! dnf and yum, for Red Hat and its relatives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::provider::{
    self, Inventory, Invocation, Offers, Operation, Provider, Shell, Step, Target,
};
use super::rpm;
use crate::system::Result;
use crate::system::process::which;
use crate::value::Value;

/// What `check-update` exits with when there are some.
const HAS_UPDATES: i32 = 100;

/// Where the versionlock plug-in of dnf 4 or yum keeps its list, and where dnf 5 does.
const LOCK_FILES: [&str; 3] = [
    "/etc/dnf/plugins/versionlock.list",
    "/etc/yum/pluginconf.d/versionlock.list",
    "/etc/dnf/versionlock.toml",
];

pub struct Dnf;

fn dnf<'a>(shell: Shell<'a>, arguments: &[&str]) -> Invocation<'a> {
    let options = shell.options;
    let dnf = shell.invoke(Dnf.name(), &["-q", "-y"]);
    let dnf = match options.repository() {
        Some(only) => dnf.args(["--disablerepo=*"]).option("--enablerepo", [only]),
        None => dnf
            .option("--disablerepo", &options.disablerepo)
            .option("--enablerepo", &options.enablerepo),
    };
    let weak = options.recommends().map(|wanted| wanted.to_string());
    dnf.option("--disableexcludes", &options.disableexcludes)
        .option("--exclude", &options.exclude)
        .option("--setopt", &options.setopt)
        .option("--setopt=install_weak_deps", weak)
        .flag("--nogpgcheck", options.skip_verify)
        .args(arguments)
}

fn transaction<'a>(shell: Shell<'a>, verb: &str) -> Invocation<'a> {
    dnf(shell, &[verb])
        .flag("--allowerasing", shell.options.allowerasing)
        .flag("--downloadonly", shell.options.downloadonly)
}

impl Provider for Dnf {
    rpm::database_methods!();

    fn name(&self) -> &'static str {
        let mut programs = ["dnf", "dnf5"].into_iter();
        programs.find(|name| which(name).is_some()).unwrap_or("yum")
    }

    fn refresh(&self, shell: Shell) -> Result<Value> {
        dnf(shell, &["clean", "expire-cache"]).run()?;
        let updates = self.upgrades(shell, true)?;
        Ok((!updates.is_empty()).then_some(true).into())
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let list = dnf(shell, &["list", "--showduplicates"]).args(names);
        let listing = list.or_nothing_if("no matching").text()?;
        Ok(provider::offers(rows(&listing)))
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let listing = dnf(shell, &["check-update"])
            .allowing(&[HAS_UPDATES])
            .text()?;
        let rows = rows(&listing).into_iter();
        Ok(rows
            .map(|(name, version)| (name.into(), version.into()))
            .collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        let mut by_verb: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for target in targets {
            let verb = match target.step {
                Step::Reinstall => "reinstall",
                Step::Upgrade if target.version.is_none() => "upgrade",
                Step::Downgrade if self.name() == "yum" => "downgrade",
                _ => "install",
            };
            let (name, architecture) = rpm::split_architecture(&target.name);
            by_verb
                .entry(verb)
                .or_default()
                .push(match &target.version {
                    Some(version) if target.file.is_none() => {
                        format!("{name}-{version}{architecture}")
                    }
                    _ => target.spelled(""),
                });
        }
        let mut commands = by_verb.into_iter();
        commands.try_for_each(|(verb, packages)| transaction(shell, verb).args(packages).run())
    }

    fn remove(&self, shell: Shell, names: &[&str], _: bool) -> Result<()> {
        dnf(shell, &["remove"]).args(names).run()
    }

    fn upgrade(&self, shell: Shell, _: bool) -> Result<()> {
        transaction(shell, "upgrade").run()
    }

    fn removals(&self, shell: Shell, operation: &Operation) -> Result<Vec<String>> {
        let Operation::Remove { names, .. } = operation else {
            return Ok(Vec::new());
        };
        // Declining the transaction counts as a failure, so only the table tells how it went.
        let rehearsal = shell.invoke(self.name(), &["--assumeno", "remove"]);
        let output = rehearsal.args(names).output()?;
        let text = output.text();
        let table = text
            .lines()
            .skip_while(|line| !line.starts_with("Removing"));
        let rows = table.take_while(|line| !line.starts_with("Transaction Summary"));
        let rows = rows.filter(|line| line.starts_with(' '));
        let removed = Vec::from_iter(rows.filter_map(|row| row.split_whitespace().next()));
        if removed.is_empty() {
            crate::refuse!("{}", output.complaint());
        }
        Ok(removed.into_iter().map(Into::into).collect())
    }

    fn autoremove(&self, shell: Shell, _: bool) -> Result<()> {
        dnf(shell, &["autoremove"]).run()
    }

    fn holds(&self, _: Shell, _: &Inventory) -> Result<Option<BTreeSet<String>>> {
        let locks = LOCK_FILES.map(|path| fs::read_to_string(path).unwrap_or_default());
        let lines = locks.iter().flat_map(|text| text.lines());
        Ok(Some(
            lines.filter_map(locked_name).map(Into::into).collect(),
        ))
    }

    fn set_held(&self, shell: Shell, names: &[&str], held: bool) -> Result<()> {
        // yum matches what is to be deleted against whole entries.
        let spelled = |name: &&str| match self.name() {
            "yum" if !held => format!("*:{name}-[0-9]*"),
            _ => (*name).to_owned(),
        };
        let verb = if held { "add" } else { "delete" };
        dnf(shell, &["versionlock", verb])
            .args(names.iter().map(spelled))
            .run()
    }
}

/// The name and version in each row of a listing. yum breaks long rows over several lines.
fn rows(listing: &str) -> Vec<(&str, &str)> {
    let lines = listing
        .lines()
        .take_while(|line| !line.starts_with("Obsoleting"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let row = |pair: &[&'_ str]| matches!(pair, [name, version] if !rpm::split_architecture(name).1.is_empty() && version.contains('-'));
    let pairs = words.windows(2).filter(|pair| row(pair));
    pairs
        .map(|pair| (rpm::listed_name(pair[0]), rpm::listed_version(pair[1])))
        .collect()
}

/// The package in `name-0:1.2-3.*`, in yum's `0:name-1.2-3.*` or in dnf 5's `name = "name"`.
fn locked_name(line: &str) -> Option<&str> {
    if let Some(quoted) = line.strip_prefix("name = ") {
        return Some(quoted.trim_matches('"'));
    }
    let name = line.strip_suffix(".*")?.rsplitn(3, '-').nth(2)?;
    name.rsplit(':')
        .next()
        .filter(|_| !line.starts_with(['#', '!']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_rows_that_yum_wraps() {
        let listing = "Available Packages\na-very-long-name.noarch\n    1:2.0-1.el7   base\n\
            glibc.i686  2.17-326.el7  updates\nObsoleting Packages\nnew.noarch 1-1 base";
        let expected = [
            ("a-very-long-name", "1:2.0-1.el7"),
            ("glibc.i686", "2.17-326.el7"),
        ];
        assert_eq!(rows(listing), expected);
    }

    #[test]
    fn reads_each_generation_of_lock() {
        for line in [
            "my-app-0:1.2-3.el9.*",
            "0:my-app-1.2-3.el7.*",
            "name = \"my-app\"",
        ] {
            assert_eq!(locked_name(line), Some("my-app"));
        }
        assert_eq!(locked_name("!my-app-0:1.2-3.el9.*"), None);
    }
}

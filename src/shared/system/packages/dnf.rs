//! dnf and yum, for Red Hat and its relatives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::provider::{
    self, Inventory, Invocation, Offers, Operation, Provider, Refresh, Shell, Step, Target,
};
use super::rpm;
use crate::system::Result;
use crate::system::process::which;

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
    with_options(shell.invoke(Dnf.name(), &["-q", "-y"]), shell).args(arguments)
}

/// dnf 5 refuses to turn off a repository that it does not know, where the others go on.
fn is_unknown(shell: Shell, repository: &str) -> bool {
    let trial = shell
        .invoke(Dnf.name(), &[])
        .option("--disablerepo", [repository]);
    let answer = trial.args(["repolist"]).output();
    answer.is_ok_and(|it| !it.succeeded() && it.complaint().contains("No matching repositories"))
}

fn with_options<'a>(dnf: Invocation<'a>, shell: Shell) -> Invocation<'a> {
    let options = shell.options;
    let disabled = options.disablerepo.iter().flat_map(|ids| ids.split(','));
    let dnf = match options.repository() {
        Some(only) => dnf.args(["--disablerepo=*"]).option("--enablerepo", [only]),
        None => dnf
            .option(
                "--disablerepo",
                disabled.filter(|id| !is_unknown(shell, id)),
            )
            .option("--enablerepo", &options.enablerepo),
    };
    // dnf 5 has only the setting, in which it spells `all` as `*`.
    let dnf = match (Dnf.name(), options.disableexcludes.as_deref()) {
        ("yum", whose) => dnf.option("--disableexcludes", whose),
        (_, Some("all")) => dnf.args(["--setopt=disable_excludes=all,*"]),
        (_, whose) => dnf.option("--setopt=disable_excludes", whose),
    };
    let weak = options.recommends().map(|wanted| wanted.to_string());
    dnf.option("--exclude", &options.exclude)
        .option("--setopt", &options.setopt)
        .option("--setopt=install_weak_deps", weak)
        .flag("--nogpgcheck", options.skip_verify)
}

/// Not with `-q`, under which dnf 5 fails without a word if it finds nothing.
fn list(shell: Shell, flag: Option<&str>, names: &[&str]) -> Result<String> {
    let list = with_options(shell.invoke(Dnf.name(), &["-y"]), shell);
    let list = list.args(["list"]).args(flag).args(names);
    let output = list.output()?;
    let complaint = output.complaint().to_lowercase();
    let is_empty = ["no matching packages", "no matches found"].map(|it| complaint.contains(it));
    if !output.succeeded() && is_empty.contains(&true) {
        return Ok(String::new());
    }
    Ok(list.checked(output)?.text())
}

fn transaction<'a>(shell: Shell<'a>, verb: &str) -> Invocation<'a> {
    dnf(shell, &[verb])
        .flag("--allowerasing", shell.options.allowerasing)
        .flag("--downloadonly", shell.options.downloadonly)
}

fn updates(check: Invocation) -> Result<BTreeMap<String, String>> {
    let listing = check.allowing(&[HAS_UPDATES]).text()?;
    let rows = rows(&listing).into_iter();
    Ok(rows
        .map(|(name, version)| (name.into(), version.into()))
        .collect())
}

impl Provider for Dnf {
    rpm::database_methods!();

    fn name(&self) -> &'static str {
        let mut programs = ["dnf", "dnf5"].into_iter();
        programs.find(|name| which(name).is_some()).unwrap_or("yum")
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        dnf(shell, &["clean", "expire-cache"]).run()?;
        let updates = self.upgrades(shell, true)?;
        Ok(Refresh::whole((!updates.is_empty()).then_some(true)))
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let mut offers = provider::offers(rows(&list(shell, Some("--showduplicates"), names)?));
        // Only the short listing follows the repositories' priorities.
        if offers.values().any(|offer| offer.versions.len() > 1) {
            let chosen = provider::versions(rows(&list(shell, None, names)?));
            provider::prefer(&mut offers, self.scheme(), chosen);
        }
        Ok(offers)
    }

    fn upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        updates(dnf(shell, &["check-update"]))
    }

    fn security_upgrades(&self, shell: Shell, _: bool) -> Result<BTreeMap<String, String>> {
        let due = updates(dnf(shell, &["check-update", "--security"]))?;
        let all = if self.name() == "yum" { "all" } else { "--all" };
        if due.is_empty()
            && dnf(shell, &["updateinfo", "list", all])
                .text()?
                .trim()
                .is_empty()
        {
            crate::refuse!(
                "no repository has advisories for this host's packages, so no update can be told \
                 to be a security update\n  hint: leave out `security` to install all updates"
            );
        }
        Ok(due)
    }

    fn upgrade_for_security(&self, shell: Shell, _: &[&str], _: bool) -> Result<()> {
        transaction(shell, "upgrade").args(["--security"]).run()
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

//! apt, for Debian and its derivatives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::provider::{
    self, Inventory, Invocation, Offers, Operation, Provider, Refresh, Shell, Step, Target,
};
use super::{Scheme, apt_security, dpkg};
use crate::refuse;
use crate::system::Result;
use crate::value::Map;

const LISTS: &str = "/var/lib/apt/lists";

const DESCRIPTION_FORMAT: &str = "name:${Package}\\narchitecture:${Architecture}\\n\
    packager:${Maintainer}\\nsource:${source:Package}\\nversion:${Version}\\ngroup:${Section}\\n\
    vendor:${Origin}\\nurl:${Homepage}\\ndescription:${Description}";

/// Without it, apt takes an unknown name that has a dot or a plus for a regular expression.
const NO_GUESSING: &str = "-oAPT::Cmd::Pattern-Only=true";

pub struct Apt;

/// `apt-get` for a change, with an answer to every question that it could ask.
fn apt_get(shell: Shell<'_>) -> Invocation<'_> {
    let options = shell.options;
    let on_conflict: &[&str] = match options.force_conf_new {
        true => &["--force-confnew"],
        false => &["--force-confold", "--force-confdef"],
    };
    let recommends = options.recommends().map(|wanted| wanted.to_string());
    let apt_get = shell.invoke("apt-get", &["-q", "-y", NO_GUESSING]);
    with_release(apt_get, shell)
        .option("-oDPkg::Options::", on_conflict)
        .option("-oAPT::Install-Recommends", recommends)
        .flag("--allow-unauthenticated", options.skip_verify)
        .flag("--force-yes", options.force_yes)
        .flag("--download-only", options.downloadonly)
}

fn with_release<'a>(invocation: Invocation<'a>, shell: Shell) -> Invocation<'a> {
    invocation.option("-oAPT::Default-Release", shell.options.repository())
}

fn upgrade_verb(whole_release: bool) -> [&'static str; 1] {
    [if whole_release {
        "dist-upgrade"
    } else {
        "upgrade"
    }]
}

/// The version that each package would get.
fn rehearse(shell: Shell, command: &[&str]) -> Result<BTreeMap<String, String>> {
    let rehearsal = with_release(shell.invoke("apt-get", &["--just-print"]), shell);
    let steps = rehearsal.args(command).text()?;
    let configured = |step: &str| {
        let (name, rest) = step.strip_prefix("Conf ")?.split_once(" (")?;
        Some((name.into(), rest.split(' ').next()?.into()))
    };
    Ok(steps.lines().filter_map(configured).collect())
}

/// Those of these installed packages for which a security archive has a newer version.
fn with_security_fix(shell: Shell, names: Vec<&String>) -> Result<BTreeSet<String>> {
    let policy =
        || with_release(shell.invoke("apt-cache", &["-q", NO_GUESSING]), shell).args(["policy"]);
    let all_lists = policy().text()?;
    let lists = apt_security::lists(&all_lists);
    if lists.is_empty() {
        refuse!(
            "apt has no package list of a security archive, so no update can be told to be one\n  \
             hint: add the release's `-security` suite to the sources, and refresh the lists"
        );
    }
    if names.is_empty() {
        return Ok(BTreeSet::new());
    }
    let versions = policy().args(names).text()?;
    let fixed = apt_security::fixed(&versions, &lists);
    Ok(fixed.into_iter().map(String::from).collect())
}

impl Provider for Apt {
    fn name(&self) -> &'static str {
        "apt"
    }

    fn scheme(&self) -> Scheme {
        Scheme::Debian
    }

    fn file_ending(&self) -> &'static str {
        "deb"
    }

    fn inventory(&self, _: Shell) -> Result<Inventory> {
        dpkg::inventory()
    }

    fn listed_name<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once(':') {
            Some((short, "all" | "any")) => short,
            Some((short, architecture)) if architecture == dpkg::native_architecture() => short,
            _ => name,
        }
    }

    fn describe(&self, shell: Shell, name: &str) -> Result<Map> {
        let query = shell.invoke("dpkg-query", &["-W", "-f", DESCRIPTION_FORMAT, "--", name]);
        Ok(provider::description(&query.text()?))
    }

    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>> {
        let found = shell
            .invoke("dpkg-query", &["-S", "--", path])
            .output()?
            .text();
        let mut owners = found.lines().filter(|line| !line.contains("diversion "));
        Ok(owners.find_map(|line| Some(line.split_once(':')?.0.into())))
    }

    fn version_in(&self, shell: Shell, file: &Path) -> Result<String> {
        let file = file.to_string_lossy();
        shell.invoke("dpkg-deb", &["-f", &file, "Version"]).text()
    }

    fn refresh(&self, shell: Shell) -> Result<Refresh> {
        let age = fs::metadata(LISTS)
            .ok()
            .and_then(|lists| lists.modified().ok()?.elapsed().ok());
        if age
            .zip(shell.options.cache_valid_time)
            .is_some_and(|(age, limit)| age < limit)
        {
            return Ok(Refresh::whole(Map::new()));
        }
        let update = shell.invoke("apt-get", &["-q", "update"]);
        update.refresh(&["W: Failed to fetch"], |progress| {
            Map::from_iter(progress.lines().filter_map(fetched)).into()
        })
    }

    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers> {
        let policy = with_release(shell.invoke("apt-cache", &["-q", NO_GUESSING]), shell);
        Ok(parse_policy(&policy.args(["policy"]).args(names).text()?))
    }

    fn upgrades(&self, shell: Shell, whole_release: bool) -> Result<BTreeMap<String, String>> {
        rehearse(shell, &upgrade_verb(whole_release))
    }

    fn security_upgrades(
        &self,
        shell: Shell,
        whole_release: bool,
    ) -> Result<BTreeMap<String, String>> {
        // A kernel's fix comes as a package with a new name, which a plain upgrade holds back.
        let mut due = match whole_release {
            true => rehearse(shell, &["dist-upgrade"])?,
            false => rehearse(shell, &["upgrade", "--with-new-pkgs"])?,
        };
        let installed = dpkg::inventory()?.installed;
        due.retain(|name, _| installed.contains_key(name));
        let fixed = with_security_fix(shell, Vec::from_iter(due.keys()))?;
        due.retain(|name, _| fixed.contains(name));
        Ok(due)
    }

    fn unfixed(&self, shell: Shell) -> Result<BTreeSet<String>> {
        let held = shell.invoke("apt-mark", &["showhold"]).text()?;
        let installed = dpkg::inventory()?.installed;
        let is_free = |name: &&String| !held.lines().any(|held| held == *name);
        with_security_fix(shell, Vec::from_iter(installed.keys().filter(is_free)))
    }

    fn upgrade_for_security(
        &self,
        shell: Shell,
        names: &[&str],
        whole_release: bool,
    ) -> Result<()> {
        // Naming a package marks it as wanted, and `autoremove` would then keep it for ever.
        let mark = |verb| shell.invoke("apt-mark", &[NO_GUESSING, verb]);
        let automatic = mark("showauto").args(names).text()?;
        let upgraded = apt_get(shell)
            .flag("--no-remove", !whole_release)
            .args(["install", "--only-upgrade"])
            .args(names)
            .run();
        if automatic.trim().is_empty() {
            return upgraded;
        }
        upgraded.and(mark("auto").args(automatic.split_whitespace()).run())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()> {
        // An unknown name that ends in a plus would install the package without it.
        let named = targets.iter().filter(|target| target.file.is_none());
        for Target { name, .. } in named.filter(|target| target.name.ends_with('+')) {
            if !self.offers(shell, &[name])?.contains_key(name) {
                refuse!("Unable to locate package {name}");
            }
        }
        let any = |step| targets.iter().any(|target| target.step == step);
        apt_get(shell)
            .flag("--only-upgrade", shell.options.only_upgrade)
            .flag("--allow-downgrades", any(Step::Downgrade))
            .flag("--reinstall", any(Step::Reinstall))
            .args(["install"])
            .args(targets.iter().map(|target| target.spelled("=")))
            .run()
    }

    fn remove(&self, shell: Shell, names: &[&str], purge: bool) -> Result<()> {
        let verb = if purge { "purge" } else { "remove" };
        apt_get(shell).args([verb]).args(names).run()
    }

    fn upgrade(&self, shell: Shell, whole_release: bool) -> Result<()> {
        apt_get(shell).args(upgrade_verb(whole_release)).run()
    }

    fn removals(&self, shell: Shell, operation: &Operation) -> Result<Vec<String>> {
        let rehearsal = apt_get(shell).args(["--just-print"]);
        let rehearsal = match operation {
            Operation::Install(names) => rehearsal.args(["install"]).args(names),
            Operation::Remove { names, .. } => rehearsal.args(["remove"]).args(names),
            Operation::Upgrade { whole_release } => rehearsal.args(upgrade_verb(*whole_release)),
        };
        let removed = |step: &str| {
            let rest = step.strip_prefix("Remv ").or(step.strip_prefix("Purg "))?;
            rest.split(' ').next().map(String::from)
        };
        Ok(rehearsal.text()?.lines().filter_map(removed).collect())
    }

    fn autoremove(&self, shell: Shell, purge: bool) -> Result<()> {
        apt_get(shell)
            .flag("--purge", purge)
            .args(["autoremove"])
            .run()
    }

    fn holds(&self, _: Shell, inventory: &Inventory) -> Result<Option<BTreeSet<String>>> {
        Ok(Some(inventory.held.clone()))
    }

    /// Through apt and not dpkg: apt's cache can miss a change that dpkg makes within a second.
    fn set_held(&self, shell: Shell, names: &[&str], held: bool) -> Result<()> {
        let verb = if held { "hold" } else { "unhold" };
        let mark = shell.invoke("apt-mark", &[NO_GUESSING, verb]);
        mark.args(names).run()
    }
}

/// A list's name from `apt-get update`, with whether it came; nothing if it was current.
fn fetched(line: &str) -> Option<(&str, Option<bool>)> {
    let (event, list) = line.split_once(' ')?;
    match event.split(':').next()? {
        "Get" => {
            let sized = list.rsplit_once(" [").filter(|_| list.ends_with("B]"));
            Some((sized.map_or(list, |(list, _)| list), Some(true)))
        }
        "Ign" | "Err" => Some((list, Some(false))),
        "Hit" => Some((list, None)),
        _ => None,
    }
}

fn parse_policy(policy: &str) -> Offers {
    let mut offers = Offers::new();
    let mut name = "";
    for line in policy.lines() {
        // A version's line has five columns before it; the lines about its sources have more.
        let row = line.strip_prefix(" *** ").or(line.strip_prefix("     "));
        if !line.starts_with(' ') {
            name = line.trim_end_matches(':');
        } else if let Some(candidate) = line.strip_prefix("  Candidate: ") {
            if candidate != "(none)" {
                offers.entry(name.into()).or_default().preferred = Some(candidate.into());
            }
        } else if let Some((version, _)) = row.and_then(|row| row.split_once(' '))
            && !version.is_empty()
            && let Some(offer) = offers.get_mut(name)
        {
            offer.versions.push(version.into());
        }
    }
    offers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_decides_the_candidate() {
        let policy = "app:\n  Installed: 1.0\n  Candidate: 1.0\n  Version table:\n     2.0 100\n        \
            100 file:/opt/repo ./ Packages\n *** 1.0 1001\n       1001 /var/lib/dpkg/status\n\
            awk:\n  Installed: (none)\n  Candidate: (none)\n  Version table:";
        let offers = parse_policy(policy);
        assert!(offers.keys().eq(["app"]));
        assert_eq!(offers["app"].preferred.as_deref(), Some("1.0"));
        assert_eq!(offers["app"].versions, ["2.0", "1.0"]);
    }
}

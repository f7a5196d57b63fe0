//! `pkg.installed`

use super::{NOTHING_LISTED, effects, following, listing, problem};
use crate::modules::debconf;
use crate::modules::{Context, Plan};
use crate::protocol::{Fingerprint, Outcome, Verdict};
use crate::system::packages::{
    Hold, Leniency, Operation, Options, PackageFile, PackageList, PackageSource, Packages, Request,
    Transaction, old_and_new, requests,
};
use crate::system::{Act, Result};
use crate::value::pattern::glob;
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Installs packages that are missing or at the wrong version.
    ///
    /// ```yaml
    /// web-server:
    ///   pkg.installed:
    ///     - pkgs: [curl, nginx: '1.22*']
    /// ```
    pub struct Installed {
        /// The package, unless `pkgs` or `sources` is given.
        name: String,
        /// Its version: exact, with `*`, conditions such as `>=1.2,<2`, or `latest`.
        version: Option<String>,
        /// Several packages, each a name or `name: version`.
        pkgs: Option<PackageList> as Members,
        /// Package files, each as `name: path or URL`.
        sources: Option<PackageList> as FileUrl,
        /// Whether to fetch the package lists before installing. By default, once in a run.
        refresh: Option<bool>,
        /// Holds the packages at their version, or releases them.
        hold: Option<bool>,
        /// Accepts a version newer than the one asked for.
        allow_updates: bool = false,
        /// Compares versions without their epochs. By default, only with a version that has none.
        ignore_epoch: Option<bool>,
        /// Installs the packages again even if they are there.
        reinstall: bool = false,
        /// Lets a package that provides the name stand for it, even if one of that name can be had.
        resolve_capabilities: bool = false,
        /// A file of debconf answers to load before installing.
        debconf: Option<String> as FileUrl,
        /// Checks the certificate of an `https://` source.
        verify_ssl: bool = true,
        options: Options as Included,
    }
    ignores ["normalize", "skip_suggestions", "saltenv", "batch", "diff_attr", "split_arch"]
    lacks ["pkg_verify", "root"]
}

/// What the state found out about its packages.
#[derive(Default)]
struct Survey {
    /// Missing, or at the wrong version.
    due: Vec<Request>,
    /// In order, and to be installed again.
    again: Vec<Request>,
    fine: Vec<Request>,
    /// Whether a version was compared.
    compared: bool,
    /// Those of the `sources` that had to be fetched to know their version.
    files: Vec<PackageFile>,
    sources: Vec<PackageSource>,
}

impl Survey {
    fn add(&mut self, request: Request, is_met: bool, reinstall: bool) {
        match (is_met, reinstall) {
            (false, _) => self.due.push(request),
            (true, true) => self.again.push(request),
            (true, false) => self.fine.push(request),
        }
    }

    fn to_install(&self) -> Vec<Request> {
        [self.due.as_slice(), &self.again].concat()
    }
}

pub fn validate(state: &Installed) -> Result<()> {
    let has_members = |list: &Option<PackageList>| list.as_ref().is_some_and(|l| !l.0.is_empty());
    if !has_members(&state.sources) {
        return requests(&state.name, state.version.as_deref(), state.pkgs.as_ref()).map(drop);
    }
    if has_members(&state.pkgs) {
        refuse!("Only one of \"pkgs\" and \"sources\" is permitted.");
    }
    Ok(())
}

pub fn installed(context: &Context, mut state: Installed) -> Result<Plan> {
    state.sources.take_if(|sources| sources.0.is_empty());
    let has_no_pkgs = state.pkgs.as_ref().is_some_and(|pkgs| pkgs.0.is_empty());
    if has_no_pkgs || context.lists_nothing(&["pkgs", "sources"]) {
        return Ok(Plan::unchanged(NOTHING_LISTED));
    }
    let packages = Packages::with(context, state.options.clone())?;
    let survey = match &state.sources {
        Some(sources) => state.survey_files(&packages, sources)?,
        None => state.survey_repositories(&packages)?,
    };
    let holds = state.survey_holds(&packages, &survey)?;

    if survey.to_install().is_empty() {
        let at_version = if survey.compared {
            " and are at the desired version"
        } else {
            ""
        };
        let comment = format!("All specified packages are already installed{at_version}");
        return Ok(only_holds(comment, holds, state));
    }
    let preview = preview(&packages, &survey, state.leniency())?;
    let (mut touched, mut names) = (effects::holds(&holds), Vec::new());
    for Request { name, version, .. } in survey.to_install() {
        let after = Fingerprint::of(&version);
        touched.push(effects::change(&packages, &name, after)?);
        names.push(name);
    }
    let conflicts = effects::removals(state.options.clone(), Operation::Install(names));
    let plan = Plan::change(preview, move |machine| {
        let packages = Packages::with(machine, state.options.clone())?;
        if let Some(answers) = &state.debconf {
            debconf::load_file(machine, answers)?;
        }
        // An exact version is checked afterwards. Any other could be an old one from an old list.
        let is_exact = state.sources.is_some() || survey.to_install().iter().all(Request::is_exact);
        let refreshed = match is_exact {
            true => packages.try_refresh_if(state.refresh),
            false => packages.refresh_if(state.refresh).map(|()| None),
        };
        let missed = match refreshed {
            Ok(missed) => missed,
            Err(error) => refuse!("An error was encountered while installing package(s): {error}"),
        };
        let outcome = state.apply(machine, &packages, survey, &holds)?;
        Ok(missed.into_iter().fold(outcome, Outcome::with_warning))
    });
    Ok(plan.touching(touched).foreseeing(conflicts))
}

impl Installed {
    fn leniency(&self) -> Leniency {
        Leniency {
            ignore_epoch: self.ignore_epoch,
            allow_updates: self.allow_updates,
        }
    }

    fn is_met(&self, packages: &Packages, request: &Request) -> Result<bool> {
        if packages.has(request, self.leniency())? {
            return Ok(true);
        }
        let others = if request.name.contains('*') {
            let installed = &packages.inventory()?.installed;
            Vec::from_iter(
                installed
                    .keys()
                    .filter(|it| glob(&request.name, it))
                    .cloned(),
            )
        } else if self.resolve_capabilities {
            Vec::from_iter(packages.provider_of(&request.name)?)
        } else {
            Vec::from_iter(packages.stand_in(&request.name, self.refresh)?)
        };
        let mut other = request.clone();
        for name in others {
            other.name = name;
            if packages.has(&other, self.leniency())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn survey_repositories(&self, packages: &Packages) -> Result<Survey> {
        let mut wanted = requests(&self.name, self.version.as_deref(), self.pkgs.as_ref())?;
        if wanted.iter().any(Request::wants_latest) {
            packages.refresh_if(self.refresh)?;
            let latest = wanted.iter().filter(|request| request.wants_latest());
            let newer = packages.newer_versions(latest.map(|request| request.name.as_str()))?;
            for request in wanted.iter_mut().filter(|request| request.wants_latest()) {
                let newer = newer.get(packages.listed_name(&request.name)).cloned();
                request.is_resolved = true;
                request.version = newer.or(packages.versions(&request.name)?.pop());
            }
        }
        let mut survey = Survey::default();
        for request in wanted {
            survey.compared |= request.version.is_some();
            let is_met = self.is_met(packages, &request)?;
            survey.add(request, is_met, self.reinstall);
        }
        Ok(survey)
    }

    /// A missing package's file is left for later, since an earlier state may yet provide it.
    fn survey_files(&self, packages: &Packages, sources: &PackageList) -> Result<Survey> {
        let mut survey = Survey::default();
        for source in PackageSource::all(sources, self.verify_ssl)? {
            let request = Request::new(&source.name, None)?;
            if packages.versions(&source.name)?.is_empty() {
                survey.due.push(request);
                survey.sources.push(source);
                continue;
            }
            let file = source.fetch(packages)?;
            let exact = Request::new(&source.name, Some(&file.version))?;
            let is_met = packages.has(&exact, Leniency::default())?;
            survey.add(request, is_met, self.reinstall);
            if !is_met || self.reinstall {
                survey.files.push(file);
            }
        }
        Ok(survey)
    }

    fn survey_holds(&self, packages: &Packages, survey: &Survey) -> Result<Vec<Hold>> {
        let Some(is_wanted) = self.hold else {
            return Ok(Vec::new());
        };
        if packages.holds()?.is_none() {
            if is_wanted {
                refuse!(
                    "{} cannot hold packages: leave `hold` out on this host",
                    packages.manager()
                );
            }
            return Ok(Vec::new());
        }
        let all = survey.due.iter().chain(&survey.again).chain(&survey.fine);
        packages.survey_holds(all.map(|r| r.name.as_str()), is_wanted)
    }

    fn install(
        &self,
        machine: &Act,
        packages: &Packages,
        survey: &mut Survey,
    ) -> Result<Transaction> {
        if self.sources.is_none() {
            let due = survey.to_install();
            return packages.install(machine, &due, self.leniency(), self.reinstall);
        }
        for source in &survey.sources {
            survey.files.push(source.fetch(packages)?);
        }
        packages.install_files(machine, &survey.files, self.reinstall)
    }

    fn apply(
        &self,
        machine: &Act,
        packages: &Packages,
        mut survey: Survey,
        holds: &[Hold],
    ) -> Result<Outcome> {
        let Transaction {
            mut changes,
            failure,
        } = self.install(machine, packages, &mut survey)?;
        if let Some(error) = failure {
            return Ok(problem("installing", &error, changes));
        }

        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for request in &survey.due {
            match self.is_met(packages, request)? {
                true => done.push(request),
                false => failed.push(request),
            }
        }
        if !failed.is_empty() {
            let lines = following("failed to install/update", failed).into_iter();
            let lines = Vec::from_iter(lines.chain(installed_line(&done)));
            return Ok(Outcome::failed(lines.join("\n")).with_changes(changes));
        }
        if let Err(error) = packages.settle_holds(machine, holds) {
            return Ok(problem("holding", &error, changes));
        }

        let (moved, kept): (Vec<_>, Vec<_>) = holds.iter().partition(|hold| hold.differs());
        moved.iter().for_each(|hold| note_hold(&mut changes, hold));
        let mut lines: Vec<_> = installed_line(&done).into_iter().collect();
        lines.extend(moved.iter().map(|hold| hold.comment()));
        lines.extend(match survey.fine.len() {
            ..=20 => following("were already installed", &survey.fine),
            count => Some(format!("{count} targeted packages were already installed")),
        });
        lines.extend(kept.iter().map(|hold| hold.comment()));
        for request in &survey.again {
            lines.push(format!("Package {request} was reinstalled."));
        }
        Ok(Outcome::succeeded(lines.join("\n")).with_changes(changes))
    }
}

/// The packages are there, and at most their holds need to change.
fn only_holds(comment: String, holds: Vec<Hold>, state: Installed) -> Plan {
    let (moved, kept): (Vec<_>, Vec<_>) = holds.into_iter().partition(Hold::differs);
    let outcome = |verdict, line: fn(&Hold) -> String| {
        let lines = [comment.clone()]
            .into_iter()
            .chain(moved.iter().chain(&kept).map(line));
        Outcome::new(verdict, lines.collect::<Vec<_>>().join(".\n"))
    };
    let changes = moved
        .iter()
        .map(|hold| (&hold.name, hold.changes()))
        .collect();
    let done = outcome(Verdict::Succeeded, Hold::comment).with_changes(changes);
    if moved.is_empty() {
        return Plan::Settled(done);
    }
    let touched = effects::holds(&moved);
    Plan::change(outcome(Verdict::Pending, Hold::preview), move |machine| {
        Packages::with(machine, state.options.clone())?.settle_holds(machine, &moved)?;
        Ok(done)
    })
    .touching(touched)
}

fn preview(packages: &Packages, survey: &Survey, mut leniency: Leniency) -> Result<Outcome> {
    let from_files = !survey.files.is_empty() || !survey.sources.is_empty();
    let due = survey.due.iter().filter(|_| !from_files);
    let (pinned, open): (Vec<_>, _) = due.partition(|r| r.conditions().is_some());
    // Lists that cannot be read yet are no reason to fail: the real run refreshes them first.
    let newer = packages
        .newer_versions(open.iter().map(|r| r.name.as_str()))
        .unwrap_or_default();
    let offers = packages.offers(pinned.iter().map(|r| r.name.as_str()));
    let offers = offers.unwrap_or_default();
    leniency.allow_updates = false;
    let change = |request: &Request| {
        let fits = |version: &&String| request.accepts(version, packages.scheme(), leniency);
        let offer = offers.get(&request.name);
        let pin = offer.and_then(|offer| offer.versions.iter().find(fits));
        let new = pin.or(newer.get(&request.name));
        let new = new.map_or("installed", String::as_str);
        (request.name.clone(), old_and_new("", new))
    };
    let names = survey.due.iter().map(|request| &request.name);
    let mut lines = Vec::from_iter(following("would be installed/updated", names));
    lines.extend(following("would be reinstalled", &survey.again));
    let changes = survey.to_install().iter().map(change).collect();
    Ok(Outcome::pending(lines.join("\n")).with_changes(changes))
}

/// Salt names the packages only while the list is short.
fn installed_line(done: &[&Request]) -> Option<String> {
    match done.len() {
        _ if listing(done).len() < 20 => following("were installed/updated", done),
        1 => Some("1 targeted package was installed/updated.".into()),
        count => Some(format!("{count} targeted packages were installed/updated.")),
    }
}

/// Salt puts a hold's old and new state on a line below the versions.
fn note_hold(changes: &mut Map, hold: &Hold) {
    let [old, new] = hold.transition();
    let versions = changes.get(&hold.name);
    let below = |key, word| {
        let version = versions
            .and_then(|versions| versions.get(key))
            .and_then(Value::as_str);
        format!("{}\n{word}", version.unwrap_or_default())
            .trim_start()
            .to_owned()
    };
    let noted = old_and_new(&below("old", old), &below("new", new));
    changes.insert(&hold.name, noted);
}

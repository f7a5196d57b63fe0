//! `salina diff`: what the working tree changes for each host since a git revision.
//!
//! Each host is compiled on both sides, as `check` would. Where that shows a difference and the tree
//! has plain secrets, it is compiled once more with tokens in their place, and that is what is shown.

mod change;
mod host;
mod secrets;
mod states;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::GivenGrains;
use super::host::{Depth, check};
use crate::config::{Config, shown};
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Severity};
use crate::fileserver::git::history::Export;
use crate::jobs::{Project, Selection};
use crate::pool;
use crate::protocol::python::Kind;
use crate::roster::Target;
use crate::secrets::Masker;
use crate::secrets::veil::Veil;
use crate::value::Map;
use crate::visit::Trees;
use host::Version;

pub use change::{Argument, Change, StateChange, Verdict};

type Result<T> = std::result::Result<T, Vec<Diagnostic>>;

/// The hosts whose compiled states are held at once.
const BATCH: usize = 32;

pub struct Asked<'a> {
    pub revision: &'a str,
    pub selection: &'a Selection<'a>,
    /// To assume, as for `check`.
    pub grains: &'a Map,
    /// The arguments of `state.apply`.
    pub call: &'a Call,
    /// Lays the flags over a side's settings.
    pub project: &'a dyn Fn(&Arc<Config>) -> std::result::Result<Project, Diagnostic>,
}

/// All of it is masked.
pub struct Differences {
    pub revision: String,
    pub commit: String,
    pub hosts: Vec<String>,
    pub groups: Vec<Group>,
}

/// The changes that just these hosts have.
pub struct Group {
    pub hosts: Vec<String>,
    pub changes: Vec<Change>,
}

impl Differences {
    pub fn hosts_with(&self, test: impl Fn(&Change) -> bool) -> usize {
        let groups = self.groups.iter().filter(|it| it.changes.iter().any(&test));
        BTreeSet::from_iter(groups.flat_map(|group| &group.hosts)).len()
    }
}

struct Side {
    trees: Trees,
    grains: GivenGrains,
    targets: HashMap<String, Target>,
    /// The IDs that the target means on this side, or why it means none.
    selected: Result<Vec<String>>,
}

impl Side {
    fn load(config: &Arc<Config>, asked: &Asked) -> Result<Self> {
        let project = (asked.project)(config)?;
        let (trees, roster, chosen) = match project.select_by_cache(asked.selection) {
            Ok(selected) => (selected.trees, selected.roster, Ok(selected.targets)),
            // The target may name a host that only the other side has.
            Err(faults) => project
                .load()
                .map(|(trees, roster)| (trees, roster, Err(faults)))?,
        };
        let all = roster.targets().iter().chain(chosen.iter().flatten());
        Ok(Self {
            targets: all.map(|it| (it.id.clone(), it.clone())).collect(),
            selected: chosen.map(|chosen| chosen.into_iter().map(|it| it.id).collect()),
            trees,
            grains: GivenGrains::new(asked.grains, &roster),
        })
    }

    fn compile(&self, id: &str, call: &Call, keys: &[String], is_veiled: bool) -> Option<Version> {
        let (target, veil) = (self.targets.get(id)?, Veil::new(keys));
        let depth = match is_veiled {
            true => Depth::VeiledContents(&veil),
            false => Depth::Contents(&veil),
        };
        let mut checked = check(&self.trees, target, &self.grains.of(id), call, depth);
        let fault = target.access.as_ref().err().cloned();
        (checked.findings).extend(fault.map(|fault| Severity::Error.of(fault)));
        if let (Some(revision), Some(compiled)) =
            (&self.trees.config.revision, &mut checked.compiled)
        {
            let mut rewrite = |text: &mut String| revision.point_at_repository(text);
            compiled
                .states
                .iter_mut()
                .for_each(|it| it.rewrite(&mut rewrite));
        }
        let access = target.access.as_ref().ok();
        let user = access
            .and_then(|it| it.user.as_ref())
            .map(|user| format!("{user}@"));
        let port = access.and_then(|it| it.port).map(|port| format!(":{port}"));
        Some(Version {
            address: [user, Some(target.host.clone()), port]
                .into_iter()
                .flatten()
                .collect(),
            checked,
            has_plain_secrets: veil.has_found_any(),
        })
    }

    /// The plug-ins that run on hosts, each with its text.
    fn python(&self) -> HashMap<String, Vec<u8>> {
        let plugins = self.trees.plugins();
        let kinds = Kind::ALL
            .into_iter()
            .filter(|(kind, _)| kind.runs_on_hosts());
        let mut files = HashMap::new();
        for (kind, _) in kinds {
            let index = plugins.of_tree(&plugins.usual_view(false), kind);
            let each = index.files.iter();
            files.extend(each.map(|(name, file)| (format!("_{name}"), file.bytes.clone())));
        }
        files
    }
}

/// `config` is that of the working tree, and is keyless.
pub fn diff(config: &Arc<Config>, asked: &Asked) -> Result<Differences> {
    let export = Export::of(config, asked.revision)?;
    let new = Side::load(config, asked)?;
    let load = || match Config::of_revision(export.revision.clone())? {
        Some(config) => Side::load(&config.into(), asked).map(Some),
        None => Ok(None),
    };
    let at_revision = |fault: Diagnostic| fault.note(format!("as it was at {}", asked.revision));
    let old = export.inside(load)?;
    let old = old.map_err(|faults| Vec::from_iter(faults.into_iter().map(at_revision)))?;

    let selections = [Some(&new), old.as_ref()].into_iter().flatten();
    let hosts = BTreeSet::from_iter(selections.flat_map(|it| it.selected.iter().flatten()));
    let hosts = Vec::from_iter(hosts.into_iter().cloned());
    if hosts.is_empty() {
        new.selected.clone()?;
    }
    let mut keys = new.trees.pillars.secret_keys.clone();
    keys.extend(
        old.iter()
            .flat_map(|old| old.trees.pillars.secret_keys.clone()),
    );
    let comparison = Comparison {
        export: &export,
        old: old.as_ref(),
        new: &new,
        call: asked.call,
        keys: IndexSet::<_>::from_iter(keys).into_iter().collect(),
    };

    let mut found = IndexMap::<Change, Vec<&String>>::new();
    for batch in hosts.chunks(BATCH) {
        for (id, changes) in batch
            .iter()
            .zip(comparison.of_batch(batch, asked.revision)?)
        {
            for change in changes {
                found.entry(change).or_default().push(id);
            }
        }
    }
    let general = comparison.general_remarks()?.into_iter();
    found.extend(general.map(|remark| (remark, hosts.iter().collect())));
    Ok(Differences {
        revision: asked.revision.into(),
        commit: export.commit.clone(),
        groups: group(found, &export),
        hosts: hosts.clone(),
    })
}

struct Comparison<'a> {
    export: &'a Export,
    old: Option<&'a Side>,
    new: &'a Side,
    call: &'a Call,
    /// The keys of secrets, by either side's settings.
    keys: Vec<String>,
}

impl Comparison<'_> {
    fn compare<T: Send + Sync>(
        &self,
        hosts: &[&String],
        is_veiled: bool,
        compare: impl Fn(host::Versions, &Veil) -> T + Sync,
    ) -> Result<Vec<T>> {
        let compile = |side: &Side, id: &str| side.compile(id, self.call, &self.keys, is_veiled);
        let old = || pool::map(hosts, |id| (*id, self.old.and_then(|old| compile(old, id))));
        Ok(pool::map(&self.export.inside(old)?, |(id, old)| {
            let new = compile(self.new, id);
            compare([old.as_ref(), new.as_ref()], &Veil::new(&self.keys))
        }))
    }

    fn of_batch(&self, hosts: &[String], revision: &str) -> Result<Vec<Vec<Change>>> {
        let real = self.compare(&Vec::from_iter(hosts), false, |versions, veil| {
            let differences = host::differences(versions, veil);
            let has_plain_secrets = versions.iter().flatten().any(|it| it.has_plain_secrets);
            let needs_veil = has_plain_secrets && !differences.is_empty();
            (differences, host::remarks(versions, revision), needs_veil)
        })?;
        let again = hosts
            .iter()
            .zip(&real)
            .filter(|(_, (.., needs_veil))| *needs_veil);
        let again = Vec::from_iter(again.map(|(id, _)| id));
        let mut veiled = self.compare(&again, true, host::differences)?.into_iter();
        let shown = |(mut differences, remarks, needs_veil): (Vec<_>, Vec<_>, bool)| {
            if needs_veil {
                differences = host::showable(&differences, veiled.next().unwrap_or_default());
            }
            [differences, remarks].concat()
        };
        Ok(real.into_iter().map(shown).collect())
    }

    fn general_remarks(&self) -> Result<Vec<Change>> {
        let mut remarks = Vec::new();
        if let Some(old) = self.old {
            let (before, after) = (self.export.inside(|| old.python())?, self.new.python());
            let names = BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter();
            for name in names.filter(|name| before.get(*name) != after.get(*name)) {
                let what = format!("what {name} does on a host\n  its Python differs");
                remarks.push(Change::Unchecked(what));
            }
        }
        let (config, revision) = (&self.new.trees.config, &self.export.revision);
        let roots = config
            .file_roots
            .values()
            .chain(config.pillar_roots.values());
        let outside = roots
            .flatten()
            .filter(|root| root.exists() && revision.place(root) == **root);
        let has_remotes = config.opts.is_set("gitfs_remotes");
        let outside = outside
            .map(|root| shown(root))
            .chain(has_remotes.then(|| "gitfs".into()));
        remarks.extend(outside.map(|what| {
            Change::Unread(format!(
                "{what}\n  it is outside the repository, so both sides have it as it is now"
            ))
        }));
        Ok(remarks)
    }
}

/// Masks only now, since one host's files may hold what only another's pillar shows to be a secret.
fn group(found: IndexMap<Change, Vec<&String>>, export: &Export) -> Vec<Group> {
    let (masker, mut masked) = (Masker::new(), IndexMap::<Change, BTreeSet<&String>>::new());
    for (mut change, hosts) in found {
        change.rewrite(&mut |text| export.revision.point_at_repository(text));
        change.mask(&masker);
        masked.entry(change).or_default().extend(hosts);
    }
    let mut groups = IndexMap::<BTreeSet<&String>, Vec<Change>>::new();
    for (change, hosts) in masked {
        groups.entry(hosts).or_default().push(change);
    }
    groups
        .values_mut()
        .for_each(|changes| changes.sort_by_key(Change::rank));
    groups.sort_by_cached_key(|hosts, changes| {
        let has_difference = changes.iter().any(Change::is_difference);
        (
            !has_difference,
            std::cmp::Reverse(hosts.len()),
            hosts.clone(),
        )
    });
    let group = |(hosts, changes): (BTreeSet<&String>, _)| Group {
        hosts: hosts.into_iter().cloned().collect(),
        changes,
    };
    groups.into_iter().map(group).collect()
}

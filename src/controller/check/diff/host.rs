//! All that differs for one host, and all that cannot be told.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Change, Verdict};
use super::secrets::Held;
use super::states;
use crate::check::host::{Checked, Compiled, unread};
use crate::diagnostic::{Finding, Severity};
use crate::secrets::veil::Veil;

/// A host as one side compiles it.
pub struct Version {
    pub address: String,
    pub checked: Checked,
    pub has_plain_secrets: bool,
}

/// The old side and the new. One is `None` where the roster lacks the host.
pub type Versions<'a> = [Option<&'a Version>; 2];

/// Nothing if a side has the host and not its pillar.
fn compiled<'a>(versions: Versions<'a>) -> Option<[Option<&'a Compiled>; 2]> {
    let sides = versions.map(|side| side.map(|it| it.checked.compiled.as_ref()));
    let is_known = sides.iter().flatten().all(Option::is_some);
    is_known.then(|| sides.map(Option::flatten))
}

/// The secrets and states that differ. They may hold plain secrets unless the versions are veiled.
pub fn differences(versions: Versions, veil: &Veil) -> Vec<Change> {
    let Some([old, new]) = compiled(versions) else {
        return Vec::new();
    };
    let (before, after) = (Held::of(old), Held::of(new));
    let mut changes = before.changes_to(&after);
    // The new side may still have a secret in a state that it could not work out.
    if new.is_some_and(|it| !it.failed.is_empty() || !it.general_faults.is_empty()) {
        changes.retain(|change| match change {
            Change::Secret(Verdict::Removed, place) => !before.is_of_state(place),
            _ => true,
        });
    }
    changes.extend(states::compare(old, new, veil));
    for change in &mut changes {
        change.rewrite(&mut |text| Held::label([&after, &before], text));
    }
    changes
}

/// What may be shown of the `real` differences, given those between the veiled versions. A template
/// may branch on a secret, so the veiled ones can be fewer, or more.
pub fn showable(real: &[Change], mut veiled: Vec<Change>) -> Vec<Change> {
    let sizes = |changes: &[Change]| {
        let mut sizes = BTreeMap::<String, usize>::new();
        for change in changes {
            match change {
                Change::State(_, state) => {
                    *sizes.entry(state.file.clone()).or_default() += state.size()
                }
                Change::Order(_) => *sizes.entry("the tree".into()).or_default() += 1,
                _ => {}
            }
        }
        sizes
    };
    let true_sizes = sizes(real);
    veiled.retain(|change| match change {
        Change::State(_, state) => true_sizes.contains_key(&state.file),
        Change::Order(_) => real.iter().any(|it| matches!(it, Change::Order(_))),
        _ => true,
    });
    let shown_sizes = sizes(&veiled);
    let withheld = true_sizes
        .into_iter()
        .filter(|(file, size)| shown_sizes.get(file) != Some(size));
    veiled.extend(withheld.map(|(file, _)| Change::Withheld(file)));
    veiled
}

/// The roster's changes, the faults, and what is not known. `revision` is the old side's name.
pub fn remarks(versions: Versions, revision: &str) -> Vec<Change> {
    let mut remarks = Vec::new();
    match versions {
        [None, _] => remarks.push(Change::Host(Verdict::Added)),
        [_, None] => remarks.push(Change::Host(Verdict::Removed)),
        [Some(old), Some(new)] if old.address != new.address => remarks.push(Change::Address {
            old: old.address.clone(),
            new: new.address.clone(),
        }),
        _ => {}
    }

    let [old, new] = versions.map(|side| {
        let findings = side.iter().flat_map(|it| &it.checked.findings);
        Vec::from_iter(findings.filter(|finding| finding.severity != Severity::Warning))
    });
    remarks.extend(new.iter().map(|finding| match finding.severity {
        Severity::Error => Change::Error(finding.diagnostic.to_string()),
        _ => Change::Unchecked(finding.diagnostic.to_string()),
    }));
    let is_gone = |finding: &&Finding| {
        !(new.iter()).any(|it| it.diagnostic.cause() == finding.diagnostic.cause())
    };
    let of_old = old.into_iter().filter(is_gone);
    remarks.extend(of_old.map(|it| Change::Unchecked(format!("at {revision}: {}", it.diagnostic))));

    let sides = versions.map(|side| side?.checked.compiled.as_ref());
    let assumed = sides.iter().flatten().flat_map(|it| &it.assumed_grains);
    let assumed = Vec::from_iter(BTreeSet::from_iter(assumed.map(String::as_str)));
    if !assumed.is_empty() {
        remarks.push(Change::Unchecked(format!(
            "what depends on the grains `{}`\n  they are not in the roster, the cache or --grains",
            assumed.join("`, `")
        )));
    }
    if let [Some(old), Some(new)] = sides
        && old.pillar != new.pillar
        && new.states.iter().any(|state| state.uses_python)
    {
        let what = "the states in Python\n  they can read the pillar, which differs";
        remarks.push(Change::Unchecked(what.into()));
    }
    let stores = sides.map(|side| Vec::from_iter(Held::of(side).stores()));
    let asked = versions
        .iter()
        .flatten()
        .flat_map(|it| it.checked.unread.clone());
    let stores = BTreeSet::from_iter(stores.concat().into_iter().chain(asked)).into_iter();
    remarks.extend(stores.map(|store| Change::Unread(unread(&store).to_string())));
    remarks
}

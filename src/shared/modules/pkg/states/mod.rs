//! The `pkg` states.

mod effects;
mod held;
mod installed;
mod latest;
mod removed;

use crate::modules::State;
use crate::protocol::Outcome;
use crate::state;
use crate::system::Error;
use crate::value::Map;

pub const STATES: &[State] = &[
    state!("pkg.installed", installed::installed: installed::Installed, validate = installed::validate),
    state!("pkg.latest", latest::latest: latest::Latest, validate = latest::validate),
    state!("pkg.uptodate", latest::uptodate: latest::Uptodate),
    state!("pkg.removed", removed::removed: removed::Removed, validate = removed::validate),
    state!("pkg.purged", removed::purged: removed::Removed, validate = removed::validate),
    state!("pkg.held", held::held: held::Held),
    state!("pkg.unheld", held::unheld: held::Unheld),
];

const NOTHING_LISTED: &str = "No packages to install provided";

/// The package manager failed, perhaps after changing something.
fn problem(activity: &str, error: &Error, changes: Map) -> Outcome {
    Outcome::failed(format!(
        "Problem encountered {activity} package(s): {error}"
    ))
    .with_changes(changes)
}

/// A sentence that names the packages, if there are any.
fn following(predicate: &str, packages: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let names = listing(packages);
    (!names.is_empty()).then(|| format!("The following packages {predicate}: {names}"))
}

fn listing(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items = items.into_iter().map(|item| item.to_string());
    items.collect::<Vec<_>>().join(", ")
}

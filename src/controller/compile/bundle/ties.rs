//! The requisites of a bundle's states, as numbers of its groups.

use indexmap::IndexSet;

use crate::compile::group::{Group, Lists, Member};
use crate::compile::requisites::Need;
use crate::protocol::{BundledState, Requisite};

/// Gives the `used` states their requisites. Returns `groups` with those that they name.
pub fn tie(
    states: &mut [BundledState],
    used: &IndexSet<usize>,
    needs: &[Vec<Need>],
    mut groups: IndexSet<Group>,
) -> Vec<Vec<usize>> {
    let mut lists = Lists::new();
    for &at in used {
        for need in &needs[at] {
            lists.give(at, need.clone());
            if need.kind == Requisite::Prereq {
                lists.give_all(&need.targets, need.targets.states(), Member::direct(at));
            }
        }
    }
    let other_side = |holders| Need {
        kind: Requisite::Prerequired,
        targets: Group::from_iter(holders),
    };
    for (at, needs) in lists.finish(other_side) {
        let number = |need: Need| (need.kind, groups.insert_full(need.targets).0);
        states[at].requisites = needs.into_iter().map(number).collect();
    }
    groups.iter().map(|it| it.states().collect()).collect()
}

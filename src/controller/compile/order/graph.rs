//! Which runs and previews have to come before which.

use std::collections::{HashMap, HashSet};

use crate::compile::group::Group;
use crate::compile::requisites::Need;
use crate::protocol::Requisite::{self, Prereq, Prerequired};

/// Node `2n` runs state `n`, and node `2n + 1` previews it. After those come the hubs. Each stands
/// for the members of a group, so that many states can need many without a link for each pair.
pub struct Graph {
    /// For each node, those that come after it.
    pub followers: Vec<Vec<Link>>,
    /// For each node that is no hub.
    pub is_used: Vec<bool>,
}

pub struct Link {
    pub then: usize,
    pub kind: Requisite,
    /// Links count from 1 as they are made. One between a hub and a member of its group has 0.
    pub time: usize,
}

/// Where a hub stands to the members of its group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    AfterRuns,
    AfterPreviews,
    BeforeRuns,
}

struct Builder<'a> {
    graph: Graph,
    hubs: HashMap<(&'a Group, Side), usize>,
    time: usize,
    /// Whether a state that has been read so far names this one in a `prereq`.
    is_known_target: Vec<bool>,
    /// Each state that is linked pair by pair, with each that it names in a `prereq`.
    prereqs: HashSet<(usize, usize)>,
}

impl Graph {
    pub fn new(needs: &[Vec<Need>], sequence: &[usize], is_second_sort: bool) -> Self {
        let nodes = 0..needs.len() * 2;
        let mut graph = Self {
            followers: nodes.clone().map(|_| Vec::new()).collect(),
            is_used: nodes.map(|node| node % 2 == 0).collect(),
        };
        let previewed = HashSet::<_>::from_iter(needs.iter().flat_map(|it| prereqs(it)));
        for target in previewed.into_iter().flat_map(Group::states) {
            graph.is_used[target * 2 + 1] = true;
        }
        let is_tangled = tangled(needs, &graph.is_used);
        let mut builder = Builder {
            graph,
            hubs: HashMap::new(),
            time: 0,
            is_known_target: vec![is_second_sort; needs.len()],
            prereqs: HashSet::new(),
        };
        for state in (0..needs.len()).filter(|state| is_tangled[*state]) {
            let targets = prereqs(&needs[state]).flat_map(Group::states);
            (builder.prereqs).extend(targets.map(|target| (state, target)));
        }
        for &state in sequence {
            for Need { kind, targets } in &needs[state] {
                if is_tangled[state] || targets.len() < 2 {
                    (targets.states()).for_each(|target| builder.add_pair(state, *kind, target));
                } else {
                    builder.add_group(state, *kind, targets);
                }
            }
        }
        builder.graph
    }

    pub fn first_hub(&self) -> usize {
        self.is_used.len()
    }
}

fn prereqs(needs: &[Need]) -> impl Iterator<Item = &Group> {
    let prereqs = needs.iter().filter(|need| need.kind == Prereq);
    prereqs.map(|need| &need.targets)
}

/// Which states may be on either side of a `prereq` whose target also needs its holder. Such a pair
/// is linked in a way of its own, which no hub can stand for.
fn tangled(needs: &[Vec<Need>], is_used: &[bool]) -> Vec<bool> {
    let is_holder = Vec::from_iter(needs.iter().map(|it| prereqs(it).next().is_some()));
    let (mut has_holder, mut has_target) = (HashMap::new(), HashMap::new());
    let is_target = Vec::from_iter(needs.iter().enumerate().map(|(state, needs)| {
        is_used[state * 2 + 1]
            && needs.iter().any(|Need { targets, .. }| {
                let search = || targets.states().any(|it| is_holder[it]);
                *has_holder.entry(targets).or_insert_with(search)
            })
    }));
    let is_tangled = |(state, needs): (usize, _)| {
        is_target[state]
            || prereqs(needs).any(|targets| {
                let search = || targets.states().any(|it| is_target[it]);
                *has_target.entry(targets).or_insert_with(search)
            })
    };
    (needs.iter().map(Vec::as_slice).enumerate().map(is_tangled)).collect()
}

impl<'a> Builder<'a> {
    fn add_pair(&mut self, state: usize, kind: Requisite, target: usize) {
        let first = target * 2 + usize::from(kind == Prereq);
        // A state that both requires another and is its `prereq` is previewed without it.
        if !self.prereqs.contains(&(target, state)) {
            self.link_preview(first, state, kind);
        }
        self.link(first, state * 2, kind);
        if kind == Prereq {
            self.is_known_target[target] = true;
            self.link(state * 2, target * 2, Prerequired);
        }
    }

    fn add_group(&mut self, state: usize, kind: Requisite, targets: &'a Group) {
        let first = match kind {
            Prereq => self.hub(targets, Side::AfterPreviews),
            _ => self.hub(targets, Side::AfterRuns),
        };
        self.link_preview(first, state, kind);
        self.link(first, state * 2, kind);
        if kind == Prereq {
            let then = self.hub(targets, Side::BeforeRuns);
            self.link(state * 2, then, Prerequired);
        }
    }

    fn link_preview(&mut self, first: usize, state: usize, kind: Requisite) {
        if self.graph.is_used[state * 2 + 1] && (kind != Prereq || self.is_known_target[state]) {
            self.link(first, state * 2 + 1, kind);
        }
    }

    fn link(&mut self, first: usize, then: usize, kind: Requisite) {
        self.time += 1;
        let time = self.time;
        self.graph.followers[first].push(Link { then, kind, time });
    }

    fn hub(&mut self, group: &'a Group, side: Side) -> usize {
        let followers = &mut self.graph.followers;
        *self.hubs.entry((group, side)).or_insert_with(|| {
            let (hub, time) = (followers.len(), 0);
            followers.push(Vec::new());
            for state in group.states() {
                let (first, then, kind) = match side {
                    Side::AfterRuns => (state * 2, hub, Requisite::Require),
                    Side::AfterPreviews => (state * 2 + 1, hub, Prereq),
                    Side::BeforeRuns => (hub, state * 2, Prerequired),
                };
                followers[first].push(Link { then, kind, time });
                self.is_known_target[state] |= side == Side::BeforeRuns;
            }
            hub
        })
    }
}

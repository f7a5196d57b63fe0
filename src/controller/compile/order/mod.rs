//! The order of a run.
//!
//! Salt takes, of the states whose requisites are met, the one that comes first by its `order` or
//! by that of a state that needs it. Trees depend on the outcome, so its details are kept.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use indexmap::IndexMap;

use super::group::Member;
use super::requisites::Need;
use crate::protocol::{Requisite, Step};
use graph::{Graph, Link};

mod graph;
#[cfg(test)]
mod tests;

/// What a state is sorted by.
#[derive(Clone, Debug)]
pub struct Rank {
    pub order: f64,
    /// The `order` as written, before the place in `names` is added and a negative one is wrapped.
    pub written: f64,
    /// Breaks ties.
    pub label: String,
}

/// Each state needs the next, and the last the first.
#[derive(Debug, PartialEq)]
pub struct Cycle(pub Vec<(usize, Requisite)>);

/// Drops from `needs` the indirect ones that would close a cycle.
pub fn sort(ranks: &[Rank], needs: &mut [Vec<Need>]) -> Result<Vec<Step>, Cycle> {
    let declared: Vec<_> = (0..ranks.len()).collect();
    loop {
        let graph = Graph::new(needs, &declared, false);
        let cycle = match Sorter::new(&graph, ranks, |rank| rank.written).sort() {
            Ok(steps) => return Ok(steps),
            Err(cycle) => cycle,
        };
        let mut has_dropped = false;
        let following = cycle.0.iter().cycle().skip(1);
        for (&(state, kind), &(next, _)) in cycle.0.iter().zip(following) {
            let is_link = |member: &Member| member.is_indirect && member.state == next;
            for need in needs[state].iter_mut().filter(|need| need.kind == kind) {
                if need.targets.iter().any(is_link) {
                    (need.targets, has_dropped) = (need.targets.without(is_link), true);
                }
            }
        }
        if !has_dropped {
            return Err(cycle);
        }
        (needs.iter_mut()).for_each(|needs| needs.retain(|need| !need.targets.is_empty()));
    }
}

/// salt-ssh sorts the lowstate once more on the host, and that can move a state.
pub fn sort_again(ranks: &[Rank], needs: &[Vec<Need>], steps: Vec<Step>) -> Vec<Step> {
    let mut is_listed = vec![false; ranks.len()];
    let mut sequence: Vec<_> = steps.iter().map(Step::state).collect();
    sequence.retain(|&state| !std::mem::replace(&mut is_listed[state], true));
    let graph = Graph::new(needs, &sequence, true);
    let sorted = Sorter::new(&graph, ranks, |rank| rank.order).sort();
    sorted.unwrap_or(steps)
}

/// What a follower does for the urgency of a node.
#[derive(Clone, Copy)]
struct Pull {
    /// When it was linked.
    time: usize,
    weight: Requisite,
    order: f64,
}

struct Sorter<'a> {
    graph: &'a Graph,
    ranks: &'a [Rank],
    order_of: fn(&Rank) -> f64,
    /// For each hub, the pulls of those of its followers that can make a difference.
    pulls: Vec<Vec<Pull>>,
}

impl<'a> Sorter<'a> {
    fn new(graph: &'a Graph, ranks: &'a [Rank], order_of: fn(&Rank) -> f64) -> Self {
        let mut sorter = Self {
            graph,
            ranks,
            order_of,
            pulls: Vec::new(),
        };
        for links in &graph.followers[graph.first_hub()..] {
            let mut pulls = Vec::from_iter(links.iter().map(|link| sorter.pull(link)));
            // One counts only if each earlier one of its weight does, so it has to beat those.
            let mut lowest = [None; Requisite::Prerequired as usize];
            pulls.retain(|pull| {
                let lowest = &mut lowest[pull.weight as usize];
                let is_lower = lowest.is_none_or(|order: f64| pull.order < order || order.is_nan());
                *lowest = if is_lower { Some(pull.order) } else { *lowest };
                is_lower
            });
            sorter.pulls.push(pulls);
        }
        sorter
    }

    fn pull(&self, link: &Link) -> Pull {
        Pull {
            time: link.time,
            weight: match link.kind {
                Requisite::Prerequired => Requisite::Require,
                kind => kind,
            },
            order: (self.order_of)(&self.ranks[link.then / 2]),
        }
    }

    /// A node is as urgent as the most urgent of its followers. Salt passes over a follower whose
    /// requisite weighs less than one that it has already seen.
    fn urgency(&self, node: usize) -> f64 {
        let (links, mut pulls) = (&self.graph.followers[node], Vec::new());
        // All links to one follower count from the first. Only `prereq` puts others between them.
        let has_prereq = links.iter().any(|it| it.kind == Requisite::Prerequired);
        let mut first_times = HashMap::new();
        for link in links {
            if let Some(hub) = link.then.checked_sub(self.graph.first_hub()) {
                let timed = |pull: &Pull| Pull {
                    time: pull.time.max(link.time),
                    ..*pull
                };
                pulls.extend(self.pulls[hub].iter().map(timed));
                continue;
            }
            let mut pull = self.pull(link);
            if has_prereq {
                pull.time = *first_times.entry(link.then).or_insert(link.time);
            }
            pulls.push(pull);
        }
        pulls.sort_by_key(|pull| pull.time);
        let (mut urgency, mut heaviest) = (self.ranks[node / 2].order, Requisite::Onfail);
        for pull in pulls {
            if pull.weight >= heaviest {
                (urgency, heaviest) = (urgency.min(pull.order), pull.weight);
            }
        }
        urgency
    }

    fn sort(&self) -> Result<Vec<Step>, Cycle> {
        let (graph, first_hub) = (self.graph, self.graph.first_hub());
        let mut waiting = vec![0_usize; graph.followers.len()];
        for link in graph.followers.iter().flatten() {
            waiting[link.then] += 1;
        }
        // Places in `names` are steps of a ten-thousandth, so this loses nothing.
        let exact = |order: f64| (order * 1e6).round() as i128;
        let entry = |node: usize| {
            let (rank, urgency) = (&self.ranks[node / 2], self.urgency(node));
            Reverse((exact(urgency), exact(rank.order), &rank.label, node))
        };
        let free = (0..first_hub).filter(|&node| graph.is_used[node] && waiting[node] == 0);
        let mut ready: BinaryHeap<_> = free.map(entry).collect();
        let (mut steps, mut passed) = (Vec::new(), Vec::new());
        while let Some(Reverse((.., node))) = ready.pop() {
            steps.push([Step::Run, Step::Preview][node % 2](node / 2));
            passed.push(node);
            while let Some(node) = passed.pop() {
                for &Link { then, .. } in &graph.followers[node] {
                    waiting[then] -= 1;
                    match waiting[then] {
                        0 if then < first_hub => ready.push(entry(then)),
                        0 => passed.push(then),
                        _ => {}
                    }
                }
            }
        }
        match waiting.iter().position(|&count| count > 0) {
            None => Ok(steps),
            Some(stuck) => Err(cycle_before(graph, stuck, &waiting)),
        }
    }
}

/// A stuck node waits for another stuck one, so going back from it must come round. It goes back to
/// the last of those that it waits for, by the first link to it.
fn cycle_before(graph: &Graph, stuck: usize, waiting: &[usize]) -> Cycle {
    let mut awaited = vec![None; waiting.len()];
    for node in (0..waiting.len()).filter(|&node| waiting[node] > 0) {
        let (first, Reverse(since), _) = match awaited[node] {
            Some(before) if node >= graph.first_hub() => before,
            _ => (node, Reverse(0), Requisite::Require),
        };
        for link in &graph.followers[node] {
            let way = Some((first, Reverse(link.time.max(since)), link.kind));
            awaited[link.then] = awaited[link.then].max(way);
        }
    }
    let mut path = IndexMap::new();
    let mut node = stuck;
    while !path.contains_key(&node) {
        let (first, _, kind) = awaited[node].unwrap_or((stuck, Reverse(0), Requisite::Require));
        path.insert(node, kind);
        node = first;
    }
    let round = path.into_iter().skip_while(|(earlier, _)| *earlier != node);
    Cycle(round.map(|(node, kind)| (node / 2, kind)).collect())
}

//! The order of a run.
//!
//! Salt takes, of the states whose requisites are met, the one that comes first by its `order` or
//! by that of a state that needs it. Trees depend on the outcome, so its details are kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;

use super::requisites::Need;
use crate::protocol::{Requisite, Step};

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
        let cycle = match graph.sort(ranks, |rank| rank.written) {
            Ok(steps) => return Ok(steps),
            Err(cycle) => cycle,
        };
        let count = |needs: &[Vec<Need>]| needs.iter().map(Vec::len).sum::<usize>();
        let before = count(needs);
        let following = cycle.0.iter().cycle().skip(1);
        for (&(state, kind), &(next, _)) in cycle.0.iter().zip(following) {
            let is_link = |need: &Need| need.target == next && need.kind == kind;
            needs[state].retain(|need| !(need.is_indirect && is_link(need)));
        }
        if count(needs) == before {
            return Err(cycle);
        }
    }
}

/// salt-ssh sorts the lowstate once more on the host, and that can move a state.
pub fn sort_again(ranks: &[Rank], needs: &[Vec<Need>], steps: Vec<Step>) -> Vec<Step> {
    let mut is_listed = vec![false; ranks.len()];
    let mut sequence: Vec<_> = steps.iter().map(Step::state).collect();
    sequence.retain(|&state| !std::mem::replace(&mut is_listed[state], true));
    let sorted = Graph::new(needs, &sequence, true).sort(ranks, |rank| rank.order);
    sorted.unwrap_or(steps)
}

/// Node `2n` runs state `n`, and node `2n + 1` previews it.
struct Graph {
    /// For each node, the nodes that come after it, and why.
    followers: Vec<IndexMap<usize, Vec<Requisite>>>,
    is_used: Vec<bool>,
}

impl Graph {
    fn new(needs: &[Vec<Need>], sequence: &[usize], is_second_sort: bool) -> Self {
        let mut graph = Self {
            followers: vec![IndexMap::new(); needs.len() * 2],
            is_used: (0..needs.len() * 2).map(|node| node % 2 == 0).collect(),
        };
        let prereqs = |state: usize| needs[state].iter().filter(|n| n.kind == Requisite::Prereq);
        for need in (0..needs.len()).flat_map(prereqs) {
            graph.is_used[need.target * 2 + 1] = true;
        }
        // Whether a state that has been read so far names this one in a `prereq`.
        let mut is_known_target = vec![is_second_sort; needs.len()];
        for &state in sequence {
            for &Need { kind, target, .. } in &needs[state] {
                let first = target * 2 + usize::from(kind == Requisite::Prereq);
                // A state that both requires another and is its `prereq` is previewed without it.
                if graph.is_used[state * 2 + 1]
                    && !prereqs(target).any(|n| n.target == state)
                    && (kind != Requisite::Prereq || is_known_target[state])
                {
                    graph.link(first, state * 2 + 1, kind);
                }
                graph.link(first, state * 2, kind);
                if kind == Requisite::Prereq {
                    is_known_target[target] = true;
                    graph.link(state * 2, target * 2, Requisite::Prerequired);
                }
            }
        }
        graph
    }

    fn link(&mut self, first: usize, then: usize, kind: Requisite) {
        self.followers[first].entry(then).or_default().push(kind);
    }

    /// A node is as urgent as the most urgent of its followers. Salt passes over a follower whose
    /// requisite weighs less than one that it has already seen.
    fn urgency(&self, node: usize, ranks: &[Rank], order_of: fn(&Rank) -> f64) -> f64 {
        let mut urgency = ranks[node / 2].order;
        let mut heaviest = Requisite::Onfail;
        for (follower, kinds) in &self.followers[node] {
            for &kind in kinds {
                let weight = if kind == Requisite::Prerequired {
                    Requisite::Require
                } else {
                    kind
                };
                if weight >= heaviest {
                    heaviest = weight;
                    urgency = urgency.min(order_of(&ranks[follower / 2]));
                }
            }
        }
        urgency
    }

    fn sort(&self, ranks: &[Rank], order_of: fn(&Rank) -> f64) -> Result<Vec<Step>, Cycle> {
        let mut waiting = vec![0_usize; self.followers.len()];
        for &follower in self.followers.iter().flat_map(IndexMap::keys) {
            waiting[follower] += 1;
        }
        // Places in `names` are steps of a ten-thousandth, so this loses nothing.
        let exact = |order: f64| (order * 1e6).round() as i128;
        let entry = |node: usize| {
            let (rank, urgency) = (&ranks[node / 2], self.urgency(node, ranks, order_of));
            Reverse((exact(urgency), exact(rank.order), &rank.label, node))
        };
        let free = (0..waiting.len()).filter(|&node| self.is_used[node] && waiting[node] == 0);
        let mut ready: BinaryHeap<_> = free.map(entry).collect();
        let mut steps = Vec::new();
        while let Some(Reverse((.., node))) = ready.pop() {
            steps.push([Step::Run, Step::Preview][node % 2](node / 2));
            for &follower in self.followers[node].keys() {
                waiting[follower] -= 1;
                if waiting[follower] == 0 {
                    ready.push(entry(follower));
                }
            }
        }
        match waiting.iter().position(|&count| count > 0) {
            None => Ok(steps),
            Some(stuck) => Err(self.cycle_before(stuck, &waiting)),
        }
    }

    /// A stuck node waits for another stuck one, so going back from it must come round.
    fn cycle_before(&self, stuck: usize, waiting: &[usize]) -> Cycle {
        let mut awaited = vec![(stuck, Requisite::Require); waiting.len()];
        for node in (0..waiting.len()).filter(|&node| waiting[node] > 0) {
            for (&follower, kinds) in &self.followers[node] {
                awaited[follower] = (node, kinds[0]);
            }
        }
        let mut path = IndexMap::new();
        let mut node = stuck;
        while !path.contains_key(&node) {
            path.insert(node, awaited[node].1);
            node = awaited[node].0;
        }
        let round = path.into_iter().skip_while(|(earlier, _)| *earlier != node);
        Cycle(round.map(|(node, kind)| (node / 2, kind)).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::compile::requisites::KINDS;

    /// States with any orders, and needs between any two of them.
    fn states() -> impl Strategy<Value = (Vec<Rank>, Vec<Vec<Need>>)> {
        (1..25_usize).prop_flat_map(|count| {
            let rank = (0..6_u8, "[a-c]").prop_map(|(order, label)| Rank {
                order: order.into(),
                written: order.into(),
                label,
            });
            let need = (0..KINDS.len(), 0..count).prop_map(|(kind, target)| Need {
                kind: KINDS[kind].1,
                target,
                is_indirect: false,
            });
            let needs = prop::collection::vec(prop::collection::vec(need, 0..3), count);
            (prop::collection::vec(rank, count), needs)
        })
    }

    fn assert_sound(steps: &[Step], needs: &[Vec<Need>]) {
        let place = |step: Step| steps.iter().position(|other| *other == step).unwrap();
        for (state, needs) in needs.iter().enumerate() {
            assert_eq!(steps.iter().filter(|s| **s == Step::Run(state)).count(), 1);
            let own = place(Step::Run(state));
            for need in needs {
                if need.kind == Requisite::Prereq {
                    assert!(place(Step::Preview(need.target)) < own);
                    assert!(own < place(Step::Run(need.target)));
                } else {
                    assert!(place(Step::Run(need.target)) < own);
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000, rng_seed: RngSeed::Fixed(11), ..Default::default()
        })]

        #[test]
        fn each_state_runs_once_and_after_its_requisites((ranks, mut needs) in states()) {
            // Keeps only needs that point one way, so that no cycle can form.
            for (state, needs) in needs.iter_mut().enumerate() {
                needs.retain(|need| need.kind != Requisite::Prereq && need.target < state);
            }
            let steps = sort(&ranks, &mut needs).unwrap();
            assert_sound(&steps, &needs);
            assert_sound(&sort_again(&ranks, &needs, steps), &needs);
        }

        #[test]
        fn any_needs_give_a_sound_order_or_a_real_cycle((ranks, mut needs) in states()) {
            match sort(&ranks, &mut needs) {
                Ok(steps) => assert_sound(&sort_again(&ranks, &needs, steps), &needs),
                Err(Cycle(links)) => {
                    let following = links.iter().cycle().skip(1);
                    for (&(state, kind), &(next, _)) in links.iter().zip(following) {
                        let (holder, kind, target) = match kind {
                            Requisite::Prerequired => (next, Requisite::Prereq, state),
                            kind => (state, kind, next),
                        };
                        assert!(needs[holder].iter().any(|n| (n.kind, n.target) == (kind, target)));
                    }
                }
            }
        }
    }
}

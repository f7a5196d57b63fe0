use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::compile::group::Group;
use crate::compile::requisites::KINDS;
use crate::value::arbitrary::seeded;

/// States with any orders, which need any of a few groups. With `is_acyclic`, only earlier states.
fn states(is_acyclic: bool) -> impl Strategy<Value = (Vec<Rank>, Vec<Vec<Need>>)> {
    (1..20_usize).prop_flat_map(move |count| {
        let rank = (0..6_u8, "[a-c]").prop_map(|(order, label)| Rank {
            order: order.into(),
            written: order.into(),
            label,
        });
        let groups = vec(vec((0..count, any::<bool>()), 1..4), 8);
        // The last two kinds stand for `prereq`.
        let needs = vec(vec((0..KINDS.len() + 2, 0..8_usize), 0..3), count);
        (vec(rank, count), groups, needs).prop_map(move |(ranks, groups, needs)| {
            let member = |(state, is_indirect)| Member { state, is_indirect };
            let groups = groups
                .into_iter()
                .map(|it| it.into_iter().map(member).collect());
            let groups: Vec<Group> = groups.collect();
            let need = |(kind, group): (usize, usize)| Need {
                kind: KINDS.get(kind).map_or(Requisite::Prereq, |it| it.1),
                targets: groups[group].clone(),
            };
            let of_state = |(state, mut needs): (usize, Vec<_>)| {
                needs.sort();
                let points_on = |need: &Need| match need.kind {
                    Requisite::Prereq => need.targets.states().all(|it| it > state),
                    _ => need.targets.states().all(|it| it < state),
                };
                let needs = needs.into_iter().map(need);
                needs.filter(|it| !is_acyclic || points_on(it)).collect()
            };
            (ranks, needs.into_iter().enumerate().map(of_state).collect())
        })
    })
}

fn pairs(needs: &[Need]) -> Vec<(Requisite, Member)> {
    let each = |need: &Need| Vec::from_iter(need.targets.iter().map(|it| (need.kind, *it)));
    needs.iter().flat_map(each).collect()
}

fn assert_sound(steps: &[Step], needs: &[Vec<Need>]) {
    let place = |step: Step| steps.iter().position(|other| *other == step).unwrap();
    for (state, needs) in needs.iter().enumerate() {
        assert_eq!(steps.iter().filter(|s| **s == Step::Run(state)).count(), 1);
        let own = place(Step::Run(state));
        for (kind, Member { state: target, .. }) in pairs(needs) {
            if kind == Requisite::Prereq {
                assert!(place(Step::Preview(target)) < own);
                assert!(own < place(Step::Run(target)));
            } else {
                assert!(place(Step::Run(target)) < own);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn each_state_runs_once_and_after_its_requisites((ranks, mut needs) in states(true)) {
        needs.iter_mut().for_each(|needs| needs.retain(|it| it.kind != Requisite::Prereq));
        let steps = sort(&ranks, &mut needs).unwrap();
        assert_sound(&steps, &needs);
        assert_sound(&sort_again(&ranks, &needs, steps), &needs);
    }

    #[test]
    fn any_needs_give_a_sound_order_or_a_real_cycle((ranks, mut needs) in states(false)) {
        match sort(&ranks, &mut needs) {
            Ok(steps) => assert_sound(&sort_again(&ranks, &needs, steps), &needs),
            Err(Cycle(links)) => {
                let following = links.iter().cycle().skip(1);
                for (&(state, kind), &(next, _)) in links.iter().zip(following) {
                    let (holder, kind, target) = match kind {
                        Requisite::Prerequired => (next, Requisite::Prereq, state),
                        kind => (state, kind, next),
                    };
                    assert!(needs[holder].iter().any(|n| n.kind == kind && n.targets.has(target)));
                }
            }
        }
    }

    #[test]
    fn a_group_orders_as_its_members_would(
        (ranks, grouped) in prop_oneof![states(true), states(false)]
    ) {
        let alone = |(kind, member)| Need { kind, targets: Group::from_iter([member]) };
        let singly = grouped.iter().map(|needs| pairs(needs).into_iter().map(alone).collect());
        let [singly, grouped] = [singly.collect(), grouped].map(|mut needs: Vec<Vec<Need>>| {
            let sorted = sort(&ranks, &mut needs);
            let both = sorted.map(|steps| (steps.clone(), sort_again(&ranks, &needs, steps)));
            (both, Vec::from_iter(needs.iter().map(|needs| pairs(needs))))
        });
        prop_assert_eq!(grouped, singly);
    }
}

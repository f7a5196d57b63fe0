//! The engine against a scripted peer, with `test` states, which touch nothing.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use crate::map;
use crate::protocol::{
    Answer, Bundle, BundledState, CallError, FromRunner, Requisite, RunOptions, Step, ToRunner,
    Verdict,
};
use crate::runner::Peer;
use crate::system::Act;
use crate::value::Map;
use Verdict::{Failed, Pending, Succeeded};

type Reply = fn(u32) -> Vec<ToRunner>;

#[derive(Default)]
struct Scripted {
    /// What it says to a request with this ID. Without it, the peer is lost by then.
    reply: Option<Reply>,
    stops_after: Option<usize>,
    waiting: Mutex<VecDeque<ToRunner>>,
    reports: Mutex<Vec<(usize, Verdict, String)>>,
}

impl Peer for Scripted {
    fn send(&self, message: &FromRunner) -> bool {
        match message {
            FromRunner::Report(report) => {
                let outcome = report.outcome.clone();
                let seen = (report.step, outcome.verdict, outcome.comment);
                self.reports.lock().unwrap().push(seen);
            }
            FromRunner::Request { id, .. } => {
                let replies = self.reply.into_iter().flat_map(|reply| reply(*id));
                self.waiting.lock().unwrap().extend(replies);
            }
            _ => {}
        }
        true
    }

    fn receive(&self) -> Option<ToRunner> {
        self.waiting.lock().unwrap().pop_front()
    }

    fn must_stop(&self) -> bool {
        self.stops_after == Some(self.reports.lock().unwrap().len())
    }

    fn is_lost(&self) -> bool {
        self.reply.is_none()
    }
}

fn state(function: &str, requisites: &[(Requisite, usize)]) -> BundledState {
    BundledState {
        module: "test".into(),
        function: function.into(),
        id: function.into(),
        arguments: map! {"name" => function},
        requisites: requisites.into(),
        ..BundledState::default()
    }
}

/// A state that has to ask the peer for its `comment`.
fn asking() -> BundledState {
    BundledState {
        has_late_arguments: true,
        ..state("configurable_test_state", &[])
    }
}

fn comment(id: u32, text: &str) -> ToRunner {
    let arguments: Map = map! {"comment" => text, "changes" => false};
    let answer = Ok(Answer::Value(arguments.into()));
    ToRunner::Answer { id, answer }
}

fn run(
    peer: Scripted,
    options: RunOptions,
    states: Vec<BundledState>,
) -> Vec<(usize, Verdict, String)> {
    let bundle = Arc::new(Bundle {
        version: Bundle::VERSION,
        python: None,
        groups: (0..states.len()).map(|state| vec![state]).collect(),
        steps: (0..states.len()).map(Step::Run).collect(),
        states,
        blobs: Default::default(),
    });
    let scripted = Arc::new(peer);
    let (peer, machine): (Arc<dyn Peer>, _) = (scripted.clone(), Rc::new(Act::grant()));
    super::run(&peer, &machine, &bundle, &options, None, None, None);
    scripted.reports.lock().unwrap().clone()
}

fn verdicts(options: RunOptions, states: Vec<BundledState>) -> Vec<Verdict> {
    let reports = run(Scripted::default(), options, states);
    reports.into_iter().map(|(_, verdict, _)| verdict).collect()
}

#[test]
fn a_failure_fails_what_requires_it_and_fires_onfail() {
    let states = vec![
        state("fail_without_changes", &[]),
        state("succeed_without_changes", &[(Requisite::Require, 0)]),
        state("succeed_without_changes", &[]),
        state("fail_without_changes", &[(Requisite::Onchanges, 2)]),
        state("fail_without_changes", &[(Requisite::Onfail, 0)]),
    ];
    let seen = verdicts(RunOptions::default(), states);
    assert_eq!(seen, [Failed, Failed, Succeeded, Succeeded, Failed]);
}

#[test]
fn one_bundle_runs_under_any_options() {
    let states = || {
        vec![
            state("succeed_with_changes", &[]),
            state("fail_without_changes", &[]),
            state("nop", &[]),
        ]
    };
    let with = |is_preview, failhard| RunOptions {
        is_preview,
        failhard,
        ..RunOptions::default()
    };
    assert_eq!(
        verdicts(with(false, false), states()),
        [Succeeded, Failed, Succeeded]
    );
    assert_eq!(verdicts(with(false, true), states()), [Succeeded, Failed]);
    assert_eq!(
        verdicts(with(true, true), states()),
        [Pending, Failed, Succeeded]
    );
}

#[test]
fn no_state_starts_after_a_stop() {
    let peer = Scripted {
        stops_after: Some(1),
        ..Scripted::default()
    };
    assert_eq!(
        run(peer, RunOptions::default(), vec![state("nop", &[]); 3]).len(),
        1
    );
}

#[test]
fn without_its_peer_a_run_goes_on_until_a_state_needs_it() {
    let states = vec![state("nop", &[]), asking(), state("nop", &[])];
    assert_eq!(verdicts(RunOptions::default(), states), [Succeeded]);
}

#[test]
fn a_state_takes_only_the_answer_to_its_own_request() {
    let reply: Reply = |id| vec![comment(id.wrapping_sub(1), "stale"), comment(id, "fresh")];
    let peer = Scripted {
        reply: Some(reply),
        ..Scripted::default()
    };
    let reports = run(peer, RunOptions::default(), vec![asking()]);
    assert_eq!(reports, [(0, Succeeded, "fresh".into())]);
}

#[test]
fn a_request_that_fails_fails_its_state_alone() {
    let reply: Reply = |id| {
        vec![ToRunner::Answer {
            id,
            answer: Err(CallError::failed("no such key")),
        }]
    };
    let peer = Scripted {
        reply: Some(reply),
        ..Scripted::default()
    };
    let reports = run(
        peer,
        RunOptions::default(),
        vec![asking(), state("nop", &[])],
    );
    assert_eq!(reports[0], (0, Failed, "no such key".into()));
    assert_eq!(reports[1].1, Succeeded);
}

//! Rollouts on scripted hosts. A host's ID is its script: see [`Scripted`].

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::visits::Visits;
use super::*;
use crate::jobs::{Event, Interrupt, Listener, NotStarted, Outcome};
use crate::protocol::Returned;
use crate::roster::Target;
use crate::value::Map;
use crate::visit::{Activity, Answer, Job, Note, Observer, Status};

/// A host succeeds unless its ID holds one of these words:
///
/// - `fails`, `skips` or `panics`, when it is visited or applied to;
/// - `signals`: Ctrl-C comes during its visit or preview;
/// - `dry`: its pillar makes a preview of the job, and `test`: the job itself is one;
/// - `unmasked`: its secrets are not known;
/// - `broken`: its preview fails, and `converged`: its preview changes nothing;
/// - `silent`: it could not be asked whether it matches;
/// - `stuck-before` or `stuck-after`: that orchestration around its batch fails.
///
/// What follows an `@` is its group.
#[derive(Default)]
struct Scripted {
    interrupt: Interrupt,
    /// Such as `visit a`.
    calls: Mutex<Vec<String>>,
}

fn returning(retcode: i32) -> Answer {
    let value = "output".into();
    Answer::Value(Returned { value, retcode })
}

impl Scripted {
    fn enter(&self, call: &str, id: &str) {
        self.calls.lock().unwrap().push(format!("{call} {id}"));
        if id.contains("signals") {
            self.interrupt.flag.store(true, Ordering::Relaxed);
        }
    }

    fn act(&self, call: &str, id: &str, observer: Observer) -> Answer {
        self.enter(call, id);
        observer(Activity::Doing(call.into()));
        assert!(!id.contains("panics"));
        if id.contains("skips") {
            return Answer::Skipped("it has changed".into());
        }
        returning(id.contains("fails").into())
    }
}

impl Visits for Scripted {
    /// The ID of the host that was previewed.
    type Previewed = String;

    fn visit(&self, target: &Target, observer: Observer) -> Answer {
        self.act("visit", &target.id, observer)
    }

    fn preview(&self, Target { id, .. }: &Target, _: Observer) -> (Answer, Option<String>) {
        self.enter("preview", id);
        let is_broken = id.contains("broken");
        (
            returning(is_broken.into()),
            (!is_broken).then(|| id.clone()),
        )
    }

    fn may_change(id: &String) -> bool {
        !id.contains("converged")
    }

    fn apply(&self, target: &Target, previewed: String, observer: Observer) -> Answer {
        assert_eq!(previewed, target.id);
        self.act("apply", &previewed, observer)
    }

    fn applies_states(&self, target: &Target) -> bool {
        !target.id.contains("test")
    }

    fn has_note(&self, Target { id, .. }: &Target, note: Note) -> bool {
        match note {
            Note::OnlyPreviewed => id.contains("dry") || id.contains("test"),
            Note::SecretsUnknown => id.contains("unmasked"),
        }
    }

    fn around(&self, when: When, batch: &[String], _: &mut dyn FnMut(Activity)) -> Option<Answer> {
        let batch = batch.join("+");
        self.enter(&when.to_string(), &batch);
        Some(returning(batch.contains(&format!("stuck-{when}")).into()))
    }
}

/// What a rollout did.
#[derive(Default)]
struct Transcript {
    /// What the user will say. `None` is no terminal.
    consent: Option<bool>,
    /// For each question, the number of hosts that it named.
    questions: Vec<usize>,
    batches: Vec<String>,
    halts: Vec<Halt>,
    /// Of the last pass, such as `a ok`.
    results: Vec<String>,
    /// The signs and the ends of visits, as they were heard.
    heard: Vec<String>,
    calls: String,
    stored: Vec<String>,
}

impl Listener for Transcript {
    fn begin(&mut self, _: &str, _: &Job, _: Vec<String>) -> Result<(), Diagnostic> {
        unreachable!("only the launcher begins a job")
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Running(_) => self.results.clear(),
            Event::Batch { number, hosts, .. } => {
                self.batches.push(hosts.join(" "));
                self.heard.push(format!("batch {number}"));
            }
            Event::Halted(why) => self.halts.push(why),
            Event::Activity(host, _) => self.heard.push(format!("{host} works")),
            Event::Finished { host, answer, .. } => {
                self.heard.push(format!("{host} ends"));
                self.results.push(match answer {
                    Answer::Skipped(why) => format!("{host} skipped: {why}"),
                    _ => format!("{host} {}", answer.status().name()),
                });
            }
            Event::Previewing(_) | Event::Previewed | Event::Tick => {}
        }
    }

    fn can_confirm(&self) -> bool {
        self.consent.is_some()
    }

    fn confirm(&mut self, hosts: usize) -> bool {
        self.questions.push(hosts);
        self.consent.unwrap()
    }
}

fn hosts(ids: &str) -> Vec<Host> {
    let host = |word: &str| Host {
        target: Target {
            id: word.split('@').next().unwrap().into(),
            host: String::new(),
            grains: Map::new(),
            mine_functions: Map::new(),
            minion_opts: Map::new(),
            cmd_umask: None,
            set_path: None,
            python: Default::default(),
            access: Err(Diagnostic::new("it is scripted", "")),
        },
        group: word.split_once('@').map(|(_, group)| group.into()),
        fault: (word.contains("silent")).then(|| Diagnostic::new("no answer", "")),
    };
    ids.split(' ').map(host).collect()
}

/// From words such as `canary=1`. By default one host is at work, so the order is fixed.
fn rollout(words: &str) -> Rollout {
    let mut rollout = Rollout::default();
    for word in format!("max-procs=1 {words}").split_whitespace() {
        match word.split_once('=').unwrap() {
            ("max-procs", count) => rollout.max_procs = count.parse().unwrap(),
            ("canary", amount) => rollout.canary = Some(amount.parse().unwrap()),
            ("batch", amount) => rollout.batch = Some(amount.parse().unwrap()),
            ("max-fail", amount) => rollout.max_fail = Some(amount.parse().unwrap()),
            ("batch-by", grain) => rollout.by = Some(grain.into()),
            ("batch-wait", "forever") => rollout.wait = Some(Duration::MAX),
            ("health-check", command) => {
                let (command, patience) = (command.into(), Duration::from_secs(30));
                rollout.health_check = Some(HealthCheck { command, patience });
            }
            ("around", sls) => {
                (rollout.before_batch, rollout.after_batch) = (Some(sls.into()), Some(sls.into()));
            }
            other => panic!("{other:?}"),
        }
    }
    rollout
}

fn play(
    ids: &str,
    rollout: Rollout,
    consent: Option<bool>,
) -> (Result<Outcome, NotStarted>, Transcript) {
    let (visits, hosts, stored) = (Scripted::default(), hosts(ids), Mutex::new(Vec::new()));
    let mut seen = Transcript {
        consent,
        ..Transcript::default()
    };
    let store = |host: &str, answer: &Answer, recording: &crate::jobs::history::Recording| {
        let line = format!("{host}: {}", recording.of(answer).to_value());
        stored.lock().unwrap().push(line);
    };
    let driver = Driver::new(&visits, &hosts, &rollout, &visits.interrupt);
    let confirmed = rollout.confirms.then(|| driver.confirm(&mut seen));
    let outcome = confirmed.transpose().map(|_| driver.run(&store, &mut seen));
    seen.calls = visits.calls.lock().unwrap().join(", ");
    seen.stored = stored.into_inner().unwrap();
    (outcome, seen)
}

fn run(ids: &str, words: &str) -> (Outcome, Transcript) {
    let (outcome, seen) = play(ids, rollout(words), None);
    (outcome.unwrap(), seen)
}

fn confirm(
    ids: &str,
    words: &str,
    consent: Option<bool>,
) -> (Result<Outcome, NotStarted>, Transcript) {
    let mut rollout = rollout(words);
    rollout.confirms = true;
    play(ids, rollout, consent)
}

#[test]
fn with_no_guard_every_host_is_visited_whatever_becomes_of_the_others() {
    let (outcome, seen) = run("fails panics silent a", "");
    assert_eq!(outcome, Outcome::Finished(Status::Failed));
    assert_eq!(seen.calls, "visit fails, visit panics, visit a");
    let results = ["fails failed", "panics failed", "silent failed", "a ok"];
    assert_eq!(seen.results, results);
    assert!(seen.batches.is_empty() && seen.halts.is_empty());
}

#[test]
fn a_batch_starts_when_the_one_before_it_has_ended() {
    let (outcome, seen) = run("a b c d e", "batch=2 max-procs=25");
    assert_eq!(outcome, Outcome::Finished(Status::Ok));
    assert_eq!(seen.batches, ["a b", "c d", "e"]);
    let during = seen.heard.split(|line| line.starts_with("batch")).skip(1);
    let sorted = |lines: &[String]| {
        let mut lines = lines.to_vec();
        lines.sort();
        lines.join(", ")
    };
    let expected = [
        "a ends, a works, b ends, b works",
        "c ends, c works, d ends, d works",
        "e ends, e works",
    ];
    assert_eq!(Vec::from_iter(during.map(sorted)), expected);
}

#[test]
fn a_share_is_rounded_down_but_never_to_no_host() {
    assert_eq!(run("a b c d e", "batch=59%").1.batches, ["a b", "c d", "e"]);
    assert_eq!(run("a b c", "canary=1%").1.batches, ["a", "b c"]);
}

#[test]
fn canaries_go_first_and_no_batch_spans_two_groups() {
    let ids = "x a1@a b1@b a2@a a3@a b2@b a4@a b3@b y";
    let (_, seen) = run(ids, "canary=1 batch=25% batch-by=rack");
    assert_eq!(seen.batches, ["a1", "a2 a3", "a4", "b1 b2", "b3", "x", "y"]);
}

#[test]
fn batches_cannot_go_by_a_grain_that_no_host_has() {
    let is_refused = |ids| {
        rollout("batch-by=rack")
            .require_groups(&hosts(ids))
            .is_err()
    };
    assert!(is_refused("a b") && is_refused("a silent"));
    assert!(!is_refused("a b@1") && !is_refused("silent"));
}

#[test]
fn a_canary_that_proves_nothing_stops_the_rest() {
    for (canary, halt, status) in [
        ("fails", Halt::CanaryFailed, Status::Failed),
        ("panics", Halt::CanaryFailed, Status::Failed),
        ("skips", Halt::CanarySkipped, Status::Skipped),
        ("dry", Halt::CanariesOnlyPreviewed, Status::Skipped),
    ] {
        let (outcome, seen) = run(&format!("{canary} a b"), "canary=1 batch=1 max-fail=100%");
        assert_eq!(outcome, Outcome::Finished(status));
        assert_eq!(seen.calls, format!("visit {canary}"));
        assert_eq!(seen.halts, [halt]);
        assert_eq!(seen.batches, [canary]);
        let skipped = ["a", "b"].map(|id| format!("{id} skipped: {halt}"));
        assert_eq!(seen.results[1..], skipped);
    }
}

#[test]
fn one_real_canary_is_enough_and_a_preview_needs_none() {
    for ids in ["dry a b", "test1 test2 test3"] {
        let (outcome, seen) = run(ids, "canary=2");
        assert_eq!(outcome, Outcome::Finished(Status::Ok), "{ids}");
        assert_eq!(seen.batches.len(), 2);
    }
}

#[test]
fn after_the_canaries_only_the_failure_limit_counts() {
    let (_, seen) = run("a fails skips b", "canary=1 batch=1");
    assert_eq!(seen.calls, "visit a, visit fails, visit skips, visit b");
}

#[test]
fn the_rollout_stops_when_more_hosts_have_failed_than_may() {
    let halt = Halt::TooManyFailures {
        failed: 2,
        hosts: 6,
        allowed: 1,
    };
    for limit in ["max-fail=1", "max-fail=30%"] {
        let (_, seen) = run("fails1 skips a fails2 b c", &format!("batch=2 {limit}"));
        assert_eq!(seen.batches, ["fails1 skips", "a fails2"]);
        assert_eq!(seen.halts, [halt]);
        let last = "c skipped: 2 of 6 hosts failed, and at most 1 may";
        assert_eq!(seen.results[5], last);
    }
}

#[test]
fn within_a_batch_the_limit_stops_only_hosts_that_had_to_wait() {
    assert_eq!(run("fails a b", "max-fail=0").1.calls, "visit fails");
    let (_, seen) = run("fails1 fails2 fails3 a", "max-fail=0 max-procs=3");
    assert_eq!(seen.calls.matches("visit fails").count(), 3);
    assert!(!seen.calls.contains("visit a"));
}

#[test]
fn a_health_check_allows_no_failure_unless_a_limit_is_given() {
    let calls = |words| run("fails a", words).1.calls;
    assert_eq!(calls("batch=1 health-check=true"), "visit fails");
    assert_eq!(
        calls("batch=1 health-check=true max-fail=1"),
        "visit fails, visit a"
    );
}

#[test]
fn an_interrupt_starts_no_more_hosts_and_ends_the_pause() {
    let (outcome, seen) = run("a signals b c", "batch=3 batch-wait=forever");
    assert_eq!(outcome, Outcome::Interrupted);
    assert_eq!(seen.calls, "visit a, visit signals");
    let skipped = ["b", "c"].map(|id| format!("{id} skipped: the run was interrupted"));
    assert_eq!(seen.results[2..], skipped);
}

#[test]
fn every_host_is_stored_once_and_without_output_that_cannot_be_masked() {
    let stored = [
        "unmasked: not recorded: the secrets of this host's pillar were not known",
        "fails: output",
        "a: skipped: a canary failed",
    ];
    assert_eq!(run("unmasked fails a", "canary=2").1.stored, stored);
}

#[test]
fn confirm_previews_every_host_asks_once_and_applies_what_it_showed() {
    let (outcome, seen) = confirm("a converged broken dry b", "batch=2", Some(true));
    assert_eq!(outcome, Ok(Outcome::Finished(Status::Failed)));
    assert_eq!(seen.questions, [2]);
    let calls = "preview a, preview converged, preview broken, preview dry, preview b, \
                 apply a, apply converged, apply b";
    assert_eq!(seen.calls, calls);
    let results = ["a ok", "converged ok", "broken failed", "dry ok", "b ok"];
    assert_eq!(seen.results, results);
    assert_eq!(seen.stored.len(), 5);
}

#[test]
fn a_confirmed_rollout_keeps_its_guards() {
    let (_, seen) = confirm("fails a", "canary=1", Some(true));
    assert_eq!(seen.calls, "preview fails, preview a, apply fails");
    let (_, seen) = confirm("broken a", "canary=1", Some(true));
    assert_eq!(seen.calls, "preview broken, preview a");
    assert_eq!(seen.halts, [Halt::CanaryFailed]);
}

#[test]
fn confirm_asks_nothing_if_nothing_would_change() {
    let (outcome, seen) = confirm("converged", "", Some(false));
    assert_eq!(outcome, Ok(Outcome::Finished(Status::Ok)));
    assert!(seen.questions.is_empty());
}

#[test]
fn without_consent_nothing_is_applied_or_stored() {
    let (outcome, seen) = confirm("a b", "", Some(false));
    assert_eq!(outcome, Err(NotStarted::Declined));
    assert_eq!(seen.calls, "preview a, preview b");
    assert!(seen.stored.is_empty());

    let (outcome, seen) = confirm("signals a", "", Some(true));
    assert_eq!(outcome, Err(NotStarted::Interrupted));
    assert_eq!(seen.calls, "preview signals");
    assert!(seen.questions.is_empty());
}

#[test]
fn confirm_needs_a_terminal_and_a_job_that_applies_states() {
    let (outcome, seen) = confirm("a", "", None);
    assert!(matches!(outcome, Err(NotStarted::Faults(_))) && seen.calls.is_empty());
    let (outcome, seen) = confirm("a test", "", Some(true));
    assert!(matches!(outcome, Err(NotStarted::Usage(_))) && seen.calls.is_empty());
}

#[test]
fn the_history_stores_only_the_flags_that_were_given() {
    let flags = rollout("canary=10% batch-by=rack health-check=true").as_flags();
    let expected = "--canary=10% --batch-by=rack --health-timeout=30 --max-procs=1";
    assert_eq!(flags.join(" "), expected);
}

#[test]
fn orchestrations_go_around_each_batch_until_something_fails() {
    let calls = |ids, words| run(ids, &format!("batch=1 around=lb {words}")).1.calls;
    assert_eq!(
        calls("a b", ""),
        "before a, visit a, after a, before b, visit b, after b"
    );
    assert_eq!(calls("fails b", ""), "before fails, visit fails");
    assert_eq!(calls("stuck-before b", "max-fail=9"), "before stuck-before");
    assert_eq!(calls("silent b", ""), "before b, visit b, after b");
    assert_eq!(calls("silent b", "batch=2"), "before b, visit b, after b");

    let (outcome, _) = run("stuck-after", "around=lb");
    assert_eq!(outcome, Outcome::Finished(Status::Failed));
}

//! From a `salt` state to a rollout, and from its hosts' answers to the state's outcome.

use std::fmt::Display;

use super::{Conductor, Gathered, Mode, Part};
use crate::calls::console::Command;
use crate::calls::{self, Caller};
use crate::declare::{Arguments, Call};
use crate::diagnostic::Diagnostic;
use crate::jobs::{Amount, Expression, Halt, Origin, Rollout, Selection, guard, hosts, select};
use crate::map;
use crate::matcher::{DELIMITER, Kind};
use crate::modules::salt::states::{Function, Hook, Hosts, Runner, States};
use crate::modules::slots;
use crate::protocol::{Conducted, HealthCheck, Outcome, StepKind, Verdict};
use crate::transport;
use crate::value::{Map, Value, yaml};
use crate::visit::{Activity, Answer, Conducts, Failure, Job, Settings, Status, console};

type Tell<'a> = &'a mut dyn FnMut(Activity);
type Result<T> = std::result::Result<T, Diagnostic>;

impl Conducts for Conductor {
    fn conduct(&self, number: usize, step: Conducted, tell: Tell) -> Outcome {
        let mut own = Self {
            path: format!("{}/{number}", self.path),
            step: step.id,
            ..self.clone()
        };
        if step.is_preview && matches!(own.mode, Mode::Held(_)) {
            own.mode = Mode::Free;
        }
        // The tree's own slots are filled by now. On its way to other hosts this would become one.
        let mut has_slot = false;
        Value::from(step.arguments.clone())
            .each_text(&mut |text| has_slot |= text.starts_with(slots::PREFIX));
        if has_slot {
            return Outcome::failed(
                "text from a host looks like a slot, and is not passed on to other hosts",
            );
        }
        let (call, is_preview) = (Call::named(step.arguments), step.is_preview);
        let outcome = match step.kind {
            StepKind::States => read(call).and_then(|step| own.states(step, is_preview, tell)),
            StepKind::Function => read(call).and_then(|step| own.function(step, is_preview, tell)),
            StepKind::Runner => read(call).and_then(|step| own.runner(step, is_preview, tell)),
        };
        outcome.unwrap_or_else(|fault| Outcome::failed(fault.to_string()))
    }

    fn is_rehearsing(&self) -> bool {
        matches!(self.mode, Mode::Rehearsing(_))
    }
}

fn unusable(what: &str, why: impl Display) -> Diagnostic {
    Diagnostic::cannot("use", what, why)
}

fn read<A: Arguments>(call: Call) -> Result<A> {
    A::parse(call).map_err(|why| unusable("the step", why))
}

/// As on a command line, `cwd=/srv` among the arguments names one that the function has.
fn call_of(function: &str, arguments: Vec<Value>, named: Map) -> Call {
    let signature = calls::resolve(function, Caller::Job).map(|found| found.signature);
    let mut call = Call::named(named);
    for argument in arguments {
        match argument.as_str().and_then(|text| text.split_once('=')) {
            Some((name, text)) if signature.as_ref().is_ok_and(|known| known.declares(name)) => {
                call.named.insert(name, yaml::load_argument(text));
            }
            _ => call.positional.push(argument),
        }
    }
    call
}

fn amount(name: &str, given: Option<&String>) -> Result<Option<Amount>> {
    match given.map(|text| text.parse()).transpose() {
        Ok(Some(Amount::Hosts(0) | Amount::Percent(0.0))) if name != "`max_fail`" => {
            Err(unusable(name, "it must be more than 0"))
        }
        parsed => parsed.map_err(|why| unusable(name, why)),
    }
}

impl Conductor {
    /// What `test` has to be for the states of a step. A rehearsal compiles them as for the run.
    fn test(&self, is_preview: bool) -> Option<(&str, bool)> {
        let previews = is_preview && !self.is_rehearsing();
        (previews || self.is_forced).then_some(("test", previews))
    }

    fn states(&self, step: States, is_preview: bool, tell: Tell) -> Result<Outcome> {
        let mut named = map! {
            "mods" => step.sls.join(","),
            "topfn" => step.top.clone(),
            "saltenv" => step.saltenv.clone(),
            "pillar" => step.pillar.clone(),
            "pillarenv" => step.pillarenv.clone(),
            "exclude" => step.exclude.clone(),
            "queue" => step.queue,
            "concurrent" => step.concurrent,
        };
        named.retain(|_, value| value.is_truthy());
        named.extend(
            self.test(is_preview)
                .into_iter()
                .chain(step.test.then_some(("test", true))),
        );
        let name = if step.top.is_some() {
            "state.top"
        } else {
            "state.apply"
        };
        let job = Job::Function {
            name: name.into(),
            call: Call::named(named),
        };

        let part = self.part(
            job,
            &step.hosts,
            step.roster.as_deref(),
            self.rollout_of(&step)?,
        )?;
        let gathered = self.gather(part, tell);
        let failures = self.failures(&step.hosts, &gathered, |answer| !answer.is_success());
        Ok(of_states(&gathered, failures))
    }

    fn rollout_of(&self, step: &States) -> Result<Rollout> {
        let given = self.rollout.clone();
        let command = step
            .health_check
            .clone()
            .or(given.health_check.map(|check| check.command));
        if command
            .as_ref()
            .is_some_and(|command| command.trim().is_empty())
        {
            return Err(unusable("`health_check`", "it is empty"));
        }
        let patience = step.health_timeout.unwrap_or(given.health_timeout);
        Ok(Rollout {
            canary: amount("`canary`", step.canary.as_ref())?.or(given.canary),
            max_fail: amount("`max_fail`", step.max_fail.as_ref())?.or(given.max_fail),
            wait: step.batch_wait.or(given.wait),
            health_check: command.map(|command| HealthCheck { command, patience }),
            undoes_on_failure: step.undo_on_failure.unwrap_or(given.undoes_on_failure),
            ..given
        })
    }

    fn function(&self, step: Function, is_preview: bool, tell: Tell) -> Result<Outcome> {
        let name = &step.name;
        let positional = match step.arg {
            Some(Value::Str(words)) => words.split_whitespace().map(Value::from).collect(),
            other => other
                .map(|given| given.as_items().to_vec())
                .unwrap_or_default(),
        };
        let mut call = call_of(name, positional, step.kwarg);
        let job = |call: &Call| Job::Function {
            name: name.clone(),
            call: call.clone(),
        };
        let applies_states = job(&call).may_apply_states();
        call.named
            .extend(self.test(is_preview).filter(|_| applies_states));
        let part = self.part(
            job(&call),
            &step.hosts,
            step.roster.as_deref(),
            Rollout::plain(self.rollout.max_procs),
        )?;

        let only_names = is_preview && !applies_states;
        let hosts = hosts::ids(&self.settle(part.clone()).hosts).join(", ");
        let mut given = map! {"arg" => call.positional, "kwarg" => call.named};
        given.retain(|_, value| value.is_truthy());
        let pending = Outcome::pending(format!("Function {name} would be executed on {hosts}"))
            .with_changes(given);
        if only_names && !self.is_rehearsing() {
            return Ok(pending);
        }
        let gathered = self.gather(part, tell);
        let says_no = |answer: &Answer| matches!(answer, Answer::Value(returned) if returned.value == Value::Bool(false));
        let failures = self.failures(&step.hosts, &gathered, |answer| {
            !answer.is_success() || says_no(answer)
        });
        let mut changes = map! {"ret" => Map::from_iter(gathered.answers.iter().map(|(host, answer)| (host, answer.to_value())))};
        changes.extend(applies_states.then_some(("out", "highstate")));
        Ok(match failures {
            Some(failed) => Outcome::failed(format!(
                "Running function {name} failed on minions: {failed}"
            ))
            .with_changes(changes),
            None if only_names => pending,
            None if is_preview => pending.with_changes(changes),
            None => Outcome::succeeded(format!(
                "Function ran successfully. Function {name} ran on {hosts}."
            ))
            .with_changes(changes),
        })
    }

    fn runner(&self, step: Runner, is_preview: bool, tell: Tell) -> Result<Outcome> {
        let (name, call) = (
            &step.name,
            Call {
                positional: step.arg,
                named: step.arguments.0,
            },
        );
        let plugins = self.run.trees.plugins();
        let is_of_tree = plugins
            .find(
                &plugins.usual_view(true),
                crate::protocol::python::Kind::Runners,
                name,
                false,
            )
            .is_some();
        let answer = match console::parse(name, call.clone()) {
            Ok(Command::Orchestrate(asked)) => {
                let mut call = asked.into_call();
                let is_own_preview = call.named.is_set("test");
                call.named
                    .extend(self.test(is_preview).filter(|_| !is_own_preview));
                let answers = vec![(self.step.clone(), self.orchestrate(call, None, tell))];
                let failures = (!answers[0].1.is_success()).then(String::new);
                let outcome = of_states(
                    &Gathered {
                        answers,
                        halt: None,
                    },
                    failures,
                );
                let end = if outcome.is_failure() {
                    "failed"
                } else {
                    "executed"
                };
                return Ok(Outcome {
                    comment: format!("Runner function '{name}' {end}."),
                    ..outcome
                });
            }
            Err(fault) if !is_of_tree => return Err(fault),
            _ if is_preview => {
                return Ok(Outcome::pending(format!(
                    "Runner function '{name}' would be executed."
                )));
            }
            _ => self.call_runner(name, call, tell),
        };
        let outcome = match answer.is_success() {
            true => Outcome::succeeded(format!("Runner function '{name}' executed.")),
            false => Outcome::failed(format!("Runner function '{name}' failed.")),
        };
        Ok(outcome.with_changes(map! {"return" => answer.to_value()}))
    }

    fn part(
        &self,
        job: Job,
        wanted: &Hosts,
        roster: Option<&str>,
        mut rollout: Rollout,
    ) -> Result<Part> {
        let (trees, config) = (&self.run.trees, &self.run.trees.config);
        if roster.is_some_and(|kind| kind != config.opts.get_str("roster").unwrap_or("flat")) {
            return Err(unusable(
                "`roster`",
                "all steps use the roster of the run; choose it with --roster",
            ));
        }
        guard::admit(config, &job)?;
        job.check(trees)
            .map_err(|why| Diagnostic::new(why.to_string(), ""))?;
        job.remember_secrets(&trees.pillars.secret_keys);
        rollout.batch = amount("`batch`", wanted.batch.as_ref())?.or(rollout.batch);
        let hook = |own: &Option<Hook>, given: &Option<String>| {
            own.as_ref().map_or(given, |own| &own.0).clone()
        };
        rollout.before_batch = hook(&wanted.before_batch, &self.rollout.before_batch);
        rollout.after_batch = hook(&wanted.after_batch, &self.rollout.after_batch);
        self.require_hooks(&job, &rollout)?;
        let tolerated = wanted.allow_fail + wanted.fail_minions.len();
        let stops = wanted.failhard || (tolerated > 0 && rollout.stops_at_a_failure());
        rollout.max_fail = rollout
            .max_fail
            .or(stops.then_some(Amount::Hosts(tolerated)));

        let mut kind = Kind::named(&wanted.tgt_type).map_err(|why| unusable("`tgt_type`", why))?;
        if kind == Kind::Glob && wanted.tgt.as_list().is_some() {
            kind = Kind::List;
        }
        let text = &Vec::from_iter(wanted.tgt.as_items().iter().map(Value::to_string)).join(",");
        let target = Expression {
            kind,
            text,
            delimiter: DELIMITER,
        };
        let selection = Selection {
            target,
            exclusions: &self.exclusions,
            shard: None,
            origin: Origin::Command,
        };
        target.matcher(trees, &self.run.roster)?;
        let (aim, candidates) = match select::candidates(trees, &self.run.roster, &selection) {
            Err(fault) if !wanted.expect_minions && kind != Kind::List => {
                log::warn!("{}: {fault}", self.step);
                Default::default()
            }
            found => found?,
        };
        let run = self.run.for_step(Settings {
            aim,
            health_check: rollout.health_check.clone(),
            undo: rollout.undo(),
            console: None,
            ..self.run.settings.clone()
        });
        let mut hosts = hosts::settle(&run, &candidates, rollout.by.as_deref(), |_| false);
        if hosts.is_empty() && wanted.expect_minions && !matches!(self.mode, Mode::Held(_)) {
            return Err(selection.matches_none());
        }
        hosts.truncate(wanted.subset.unwrap_or(usize::MAX));
        guard::admit_on(&run, &job, &hosts)?;
        rollout.require_groups(&hosts)?;
        if matches!(self.mode, Mode::Held(_)) && wanted.expect_minions {
            let part = self.settle(Part {
                run,
                hosts,
                job,
                rollout,
            });
            let unplanned = || Diagnostic::new("this step was not among what was previewed", "");
            return (!part.hosts.is_empty())
                .then_some(part)
                .ok_or_else(unplanned);
        }
        Ok(Part {
            run,
            hosts,
            job,
            rollout,
        })
    }

    /// The names of the hosts that fail the step, if there are too many.
    fn failures(
        &self,
        wanted: &Hosts,
        gathered: &Gathered,
        has_failed: impl Fn(&Answer) -> bool,
    ) -> Option<String> {
        let mut failed = Vec::new();
        for (host, answer) in gathered
            .answers
            .iter()
            .filter(|(_, answer)| has_failed(answer))
        {
            let is_down = matches!(
                answer,
                Answer::Failed(Failure::Access(transport::Error::Unreachable { .. }))
            );
            if is_down && !wanted.expect_minions {
                if let Mode::Rehearsing(ledger) = &self.mode {
                    ledger.forget(&self.path, host);
                }
            } else if !wanted
                .fail_minions
                .iter()
                .flat_map(|names| names.split(','))
                .any(|name| name.trim() == host)
            {
                let is_skipped = matches!(answer, Answer::Skipped(_));
                failed.push(format!(
                    "{host}{}",
                    if is_skipped { " (skipped)" } else { "" }
                ));
            }
        }
        let has_failed_around = matches!(gathered.halt, Some(Halt::Around(_)));
        (failed.len() > wanted.allow_fail || has_failed_around).then(|| failed.join(", "))
    }
}

fn of_states(gathered: &Gathered, failures: Option<String>) -> Outcome {
    let (idle, others): (Vec<_>, Vec<_>) = gathered
        .answers
        .iter()
        .partition(|(_, answer)| answer.status() == Status::Ok);
    let sentence = |start: &str, hosts: &[&(String, Answer)]| {
        let names = Vec::from_iter(hosts.iter().map(|(host, _)| host.as_str())).join(", ");
        if hosts.is_empty() {
            String::new()
        } else {
            format!(" {start} {names}.")
        }
    };
    let would_change = others
        .iter()
        .any(|(_, answer)| answer.status() == Status::WouldChange);
    let mut outcome = match failures {
        Some(failed) => Outcome::failed(format!("Run failed on minions: {failed}")),
        None => Outcome::new(
            if would_change {
                Verdict::Pending
            } else {
                Verdict::Succeeded
            },
            format!(
                "States ran successfully.{}{}",
                sentence("Updating", &others),
                sentence("No changes made to", &idle)
            ),
        ),
    };
    if !others.is_empty() {
        let results = Map::from_iter(
            others
                .iter()
                .map(|(host, answer)| (host, answer.to_value())),
        );
        outcome.changes = map! {"out" => "highstate", "ret" => results};
    }
    for (host, answer) in idle {
        if let Answer::States(states) = answer {
            let warnings = states
                .iter()
                .flat_map(|state| state.outcome.warnings.iter().map(move |text| (state, text)));
            outcome.warnings.extend(
                warnings.map(|(state, text)| format!("{host}: {}: {text}", state.shown_id())),
            );
        }
    }
    outcome
}

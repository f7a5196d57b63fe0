//! What the `schedule:` blocks ask for, and when each entry is due.

mod clock;

use std::time::Duration;

use croner::Cron;
use jiff::{Timestamp, ZonedDateTime};

use super::{Launcher, NotStarted, Origin, Rollout, Selected, Selection};
use crate::arguments;
use crate::calls::{self, Caller, Site};
use crate::declare::{Arguments, Call, FromValue};
use crate::diagnostic::Diagnostic;
use crate::pool;
use crate::value::{Map, Value};
use crate::visit::{self, Job};

pub use clock::serve;

arguments! {
    /// One entry of a `schedule:` block.
    struct Written {
        /// The function to run.
        function: String,
        /// Its arguments by position.
        args | "job_args": Vec<Value>,
        /// Its arguments by name.
        kwargs | "job_kwargs": Map,
        /// With `minutes`, `hours` and `days`, the time between two runs.
        seconds: u32 = 0,
        /// See `seconds`.
        minutes: u32 = 0,
        /// See `seconds`.
        hours: u32 = 0,
        /// See `seconds`.
        days: u32 = 0,
        /// A cron expression in the controller's time zone.
        cron: Option<String>,
        /// The most seconds of random delay, or a mapping of `start` and `end`.
        splay: Option<Value>,
        /// How many runs of the entry may overlap.
        maxrunning: usize = 1,
        /// `False` leaves the entry out.
        enabled: bool = true,
        /// Whether it runs at once. By default an interval does, and a cron expression does not.
        run_on_start: Option<bool>,
    }
    ignores ["name", "jid_include", "return_job", "metadata"]
    lacks ["when", "once", "once_fmt", "range", "until", "after", "returner", "skip_during_range", "run_after_skip_range"]
}

enum Timing {
    Every(Duration),
    Cron(Box<Cron>),
}

/// One entry, with all the hosts that have it in the same words.
pub struct Entry {
    pub name: String,
    written: Value,
    pub(super) hosts: Vec<String>,
    pub job: Job,
    most_running: usize,
    timing: Timing,
    splay: (Duration, Duration),
    runs_on_start: bool,
}

impl Entry {
    fn parse(trees: &visit::Trees, name: &str, written: &Value) -> Result<Option<Self>, String> {
        let named = Map::from_value(written.clone()).map_err(|problem| format!("it {problem}"))?;
        let mut entry = Written::parse(Call::named(named)).map_err(|error| error.to_string())?;
        let hours = u64::from(entry.days) * 24 + u64::from(entry.hours);
        let seconds = (hours * 60 + u64::from(entry.minutes)) * 60 + u64::from(entry.seconds);
        let timing = match (&entry.cron, seconds) {
            (None, 1..) => Timing::Every(Duration::from_secs(seconds)),
            (Some(cron), 0) => Timing::Cron(Box::new(
                cron.parse()
                    .map_err(|why| format!("`cron` is not valid: {why}"))?,
            )),
            _ => {
                return Err(
                    "it needs either `cron`, or `seconds`, `minutes`, `hours` or `days`".into(),
                );
            }
        };
        let length = |value: Option<&Value>| {
            value.map_or(Ok(Duration::ZERO), |value| {
                Duration::from_value(value.clone()).map_err(|problem| format!("`splay` {problem}"))
            })
        };
        let splay = match &entry.splay {
            Some(Value::Map(range)) => (length(range.get("start"))?, length(range.get("end"))?),
            most => (Duration::ZERO, length(most.as_ref())?),
        };
        // Two state runs that fall due together take turns at the host's lock.
        let function = calls::resolve(&entry.function, Caller::Job);
        let runs_states = function.is_ok_and(|function| matches!(function.site, Site::States(_)));
        if runs_states && !entry.kwargs.contains_key("concurrent") {
            entry.kwargs.entry("queue").or_insert(true.into());
        }
        let job = Job::Function {
            name: entry.function,
            call: Call {
                positional: entry.args,
                named: entry.kwargs,
            },
        };
        job.check(trees).map_err(|failure| failure.to_string())?;
        Ok(entry.enabled.then(|| Self {
            name: name.into(),
            written: written.clone(),
            hosts: Vec::new(),
            job,
            most_running: entry.maxrunning,
            runs_on_start: entry.run_on_start.unwrap_or(entry.cron.is_none()),
            timing,
            splay,
        }))
    }

    /// For one run of the entry, given the schedule's own. The shard was dealt at loading.
    pub fn selection<'a>(&'a self, of_schedule: &Selection<'a>) -> Selection<'a> {
        Selection {
            shard: None,
            origin: Origin::Schedule(self),
            ..*of_schedule
        }
    }

    /// Keeps the entry's hosts, each of which must still have the entry when it is visited.
    pub(super) fn narrow(&self, selected: &mut Selected) {
        selected.targets.retain(|one| self.hosts.contains(&one.id));
        selected.aim.scheduled = Some((self.name.clone(), self.job.name().into()));
    }

    fn time_after(&self, last: Timestamp) -> Option<Timestamp> {
        match &self.timing {
            Timing::Every(interval) => last.checked_add(*interval).ok(),
            Timing::Cron(cron) => {
                let last = ZonedDateTime::new(last, jiff::tz::TimeZone::system());
                Some(cron.find_next_occurrence(&last, false).ok()?.timestamp())
            }
        }
    }

    fn random_delay(&self) -> Duration {
        let (least, most) = self.splay;
        least.saturating_add(most.saturating_sub(least).mul_f64(fastrand::f64()))
    }
}

/// A faulty entry or pillar takes nothing away from the others.
pub struct Schedule {
    entries: Vec<Entry>,
    faults: Vec<Diagnostic>,
}

pub fn load(
    launcher: &Launcher,
    selection: &Selection,
    rollout: &Rollout,
) -> Result<Schedule, NotStarted> {
    let (run, targets) = launcher.prepare(launcher.project.select(selection)?, None, rollout)?;
    // A host's entries depend on its grains, which a login caches. Whether the host matches, or
    // can be reached, is found out when an entry falls due.
    pool::map_at_once(rollout.max_procs, &targets, |target| {
        if !run.is_interrupted() {
            drop(visit::greet(&run, target));
        }
    });
    let trees = &run.trees;
    let pillars = pool::map(&targets, |target| {
        visit::absent::pillar(trees, target, &Map::new())
    });
    let (mut entries, mut faults) = (Vec::<Entry>::new(), Vec::new());
    for (target, pillar) in targets.iter().zip(pillars) {
        let pillar = pillar.unwrap_or_else(|errors| {
            let headline = format!("{}: cannot read the schedule in its pillar", target.id);
            faults.extend(errors.first().map(|error| Diagnostic::new(headline, error)));
            Map::new()
        });
        let mut own = calls::minion::schedule(&trees.config.opts, &pillar);
        let enabled = own.remove("enabled");
        if enabled.is_some_and(|enabled| !enabled.is_truthy()) {
            continue;
        }
        for (name, written) in own {
            let name = name.to_string();
            let is_same = |known: &&mut Entry| known.name == name && known.written == written;
            if let Some(known) = entries.iter_mut().find(is_same) {
                known.hosts.push(target.id.clone());
                continue;
            }
            let in_pillar = pillar.get("schedule").and_then(|block| block.get(&name));
            match Entry::parse(trees, &name, &written) {
                Ok(entry) => entries.extend(entry.map(|entry| Entry {
                    hosts: vec![target.id.clone()],
                    ..entry
                })),
                Err(cause) if in_pillar.is_some() => {
                    let headline =
                        format!("{}: cannot schedule `{name}` from its pillar", target.id);
                    faults.push(Diagnostic::new(headline, cause));
                }
                Err(cause) => {
                    let cause = format!("`{name}`: {cause}");
                    faults.push(trees.config.complaint("schedule", cause));
                }
            }
        }
    }
    faults.dedup();
    Ok(Schedule { entries, faults })
}

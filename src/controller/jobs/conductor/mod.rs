//! The parts of one job: the steps of an orchestration, and the orchestrations around a batch.
//!
//! An orchestration is an ordinary state run whose host is the controller. Its runner hands each
//! `salt` state back, and that becomes a rollout of its own under the same job ID.

mod gather;
mod ledger;
mod step;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use super::history::Record;
use super::hosts::Host;
use super::rollout::{Driver, Logins, When};
use super::{Amount, Interrupt, Rollout};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::memo::{Memo, lock};
use crate::protocol::{Locking, UndoOptions};
use crate::roster::Target;
use crate::secrets::Masker;
use crate::value::Map;
use crate::visit::{self, Activity, Aim, Answer, Console, Job, Observer, Run, Settings};

pub use gather::Gathered;
pub use ledger::{Entry, Ledger};

/// An orchestration that calls itself has to end.
const DEEPEST: usize = 8;

#[derive(Clone)]
pub enum Mode {
    Free,
    /// Each host is only previewed, and that is noted.
    Rehearsing(Arc<Ledger>),
    /// Only what was noted is run.
    Held(Arc<Ledger>),
}

#[derive(Clone)]
pub struct Conductor {
    run: Arc<Run>,
    /// That of the command line, on which each step builds.
    rollout: Rollout,
    exclusions: Vec<String>,
    mode: Mode,
    /// The numbers of the steps that led here, such as `/3/1`. It is empty for the job itself.
    path: String,
    /// The ID of the last of them.
    step: String,
    /// Whether the orchestration was given `test=False`, which beats the settings.
    is_forced: bool,
    whole: Arc<Whole>,
}

#[derive(Default)]
struct Whole {
    record: OnceLock<Record>,
    touched: Mutex<HashSet<String>>,
    /// Parallel steps take turns on a host, whose lock would refuse the second.
    turns: Memo<String, Arc<Mutex<()>>>,
}

/// One rollout.
#[derive(Clone)]
pub struct Part {
    pub run: Arc<Run>,
    pub hosts: Vec<Host>,
    pub job: Job,
    pub rollout: Rollout,
}

impl Conductor {
    pub fn new(run: &Arc<Run>, rollout: &Rollout, exclusions: &[String]) -> Self {
        Self {
            run: run.clone(),
            rollout: rollout.clone(),
            exclusions: exclusions.to_vec(),
            mode: Mode::Free,
            path: String::new(),
            step: String::new(),
            is_forced: false,
            whole: Arc::default(),
        }
    }

    pub fn in_mode(&self, mode: Mode) -> Self {
        Self {
            mode,
            ..self.clone()
        }
    }

    pub fn keep(&self, record: Record) -> &Record {
        self.whole.record.get_or_init(|| record)
    }

    /// A job whose one host is the controller. Salt gives that the ID `NAME_master`.
    pub fn on_controller(&self, job: Job, batch: Option<Vec<String>>) -> Part {
        let config = &self.run.trees.config;
        let name = config
            .opts
            .get_str("id")
            .map(String::from)
            .unwrap_or_else(|| {
                nix::unistd::gethostname()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into()
            });
        let id = format!("{}_master", name.trim_end_matches("_master"));
        let is_forced = job.call().named.get("test") == Some(&false.into());
        let conductor = Arc::new(Self {
            is_forced,
            ..self.clone()
        });
        let run = self.run.for_step(Settings {
            aim: Aim::default(),
            health_check: None,
            undo: UndoOptions::default(),
            console: Some(Console {
                id: id.clone(),
                conductor,
                batch,
            }),
            ..self.run.settings.clone()
        });
        let target = Target::controller(
            id,
            map! {"cachedir" => config.state_dir.join("controller").as_path()},
        );
        let hosts = vec![Host {
            target,
            group: None,
            fault: None,
        }];
        Part {
            run,
            hosts,
            job,
            rollout: Rollout::plain(1),
        }
    }

    /// Holds a part to the hosts that were previewed, or keeps a rehearsal from stopping early.
    pub fn settle(&self, mut part: Part) -> Part {
        let is_console = part.run.settings.console.is_some();
        match &self.mode {
            Mode::Rehearsing(ledger) if !is_console => {
                part.rollout = Rollout {
                    canary: None,
                    wait: None,
                    max_fail: Some(Amount::Percent(100.0)),
                    ..part.rollout
                };
                ledger.keep_planned(&self.path, &mut part.hosts);
            }
            Mode::Held(ledger) if !is_console => {
                ledger.hold(&self.path, &part.run.roster, &mut part.hosts)
            }
            _ => {}
        }
        part
    }

    pub fn gather(&self, part: Part, tell: &mut dyn FnMut(Activity)) -> Gathered {
        let part = self.settle(part);
        let (logins, interrupt) = (
            Logins {
                conductor: self,
                part: &part,
            },
            Interrupt::of(&part.run),
        );
        Gathered::from(&part, tell, |listener| {
            Driver::new(&logins, &part.hosts, &part.rollout, &interrupt)
                .run(&|_, _, _| (), listener)
        })
    }

    pub(super) fn visit(
        &self,
        Part { run, job, .. }: &Part,
        target: &Target,
        observer: Observer,
    ) -> Answer {
        let is_console = run.console_of(target).is_some();
        let locks = job
            .of_states()
            .is_some_and(|job| job.options.locking() != Locking::Concurrent);
        let turn = self.whole.turns.get(target.id.clone(), Arc::default);
        let _turn = (locks && !is_console).then(|| lock(&turn));
        let acts = !is_console && job.previews_states(&run.trees.config, target) != Some(true);
        match &self.mode {
            Mode::Rehearsing(ledger) => ledger.rehearse(&self.path, run, target, job, observer),
            Mode::Held(ledger) => {
                // Once this job has changed a host, its later previews are bound to differ.
                let is_untouched = acts && self.touch(run, target);
                ledger.apply(&self.path, run, target, job, is_untouched, observer)
            }
            Mode::Free => {
                if acts {
                    self.touch(run, target);
                }
                visit::visit(run, target, job, observer)
            }
        }
    }

    /// Whether it is the first time.
    fn touch(&self, run: &Run, target: &Target) -> bool {
        if let Some(record) = self.whole.record.get().filter(|_| !self.path.is_empty()) {
            record.note_step(
                &Masker::new().name(&self.step),
                &target.id,
                run.settings.undo.is_kept,
            );
        }
        lock(&self.whole.touched).insert(target.id.clone())
    }

    /// A misspelt `--after-batch` must not show only once a batch has been drained.
    pub fn require_hooks(&self, job: &Job, rollout: &Rollout) -> Result<(), Diagnostic> {
        let (trees, call) = (&self.run.trees, job.call());
        let saltenv = call
            .named
            .get_str("saltenv")
            .or(trees.config.saltenv.as_deref())
            .unwrap_or("base");
        let names = [When::Before, When::After]
            .into_iter()
            .filter_map(|when| rollout.hook(when));
        match names
            .flat_map(|names| names.split(','))
            .find(|sls| trees.states.find_sls(saltenv, sls.trim()).is_none())
        {
            Some(sls) => Err(Diagnostic::cannot(
                "find the orchestration",
                sls,
                trees.states.describe_roots(saltenv),
            )),
            None => Ok(()),
        }
    }

    /// It is compiled when its batch comes, and so is not held to a preview.
    pub(super) fn around(
        &self,
        part: &Part,
        when: When,
        batch: &[String],
        tell: &mut dyn FnMut(Activity),
    ) -> Option<Answer> {
        let sls = part.rollout.hook(when)?;
        let ledger = match &self.mode {
            Mode::Rehearsing(ledger) if ledger.is_for_saved_plan() => return None,
            Mode::Rehearsing(ledger) => Some(ledger),
            _ => None,
        };
        let mut named = Map::new();
        if part.job.of_states().is_some() {
            named = part.job.call().named;
            named.retain(|name, _| {
                ["saltenv", "pillar", "pillarenv", "test"]
                    .iter()
                    .any(|known| name == *known)
            });
        }
        let previews = |host: &Host| {
            part.job
                .previews_states(&self.run.trees.config, &host.target)
                == Some(true)
        };
        let is_preview = ledger.is_some() || part.hosts.iter().all(previews);
        named.extend(is_preview.then_some(("test", true)));
        named.insert("mods", sls);
        let own = Self {
            rollout: Rollout::plain(self.rollout.max_procs),
            exclusions: Vec::new(),
            mode: Mode::Free,
            path: format!("{}/{sls}", self.path),
            ..self.clone()
        };
        let answer = own.orchestrate(Call::named(named), Some(batch.to_vec()), tell);
        if let Some(ledger) = ledger {
            ledger.note_hook(when.label(sls, batch), &answer);
        }
        Some(answer)
    }

    fn orchestrate(
        &self,
        call: Call,
        batch: Option<Vec<String>>,
        tell: &mut dyn FnMut(Activity),
    ) -> Answer {
        if self.path.matches('/').count() > DEEPEST {
            let cause = format!("orchestrations call one another more than {DEEPEST} deep");
            return Answer::Failed(Diagnostic::new("cannot run the orchestration", cause).into());
        }
        self.gather(self.on_controller(Job::Orchestration(call), batch), tell)
            .only()
    }

    /// Through `saltutil.runner`, so that it has all that a template's call has.
    pub fn call_runner(&self, name: &str, call: Call, tell: &mut dyn FnMut(Activity)) -> Answer {
        let call =
            Call::named(map! {"name" => name, "arg" => call.positional, "kwarg" => call.named});
        let part = self.on_controller(
            Job::Function {
                name: "saltutil.runner".into(),
                call,
            },
            None,
        );
        self.in_mode(Mode::Free).gather(part, tell).only()
    }
}

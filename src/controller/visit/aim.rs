//! Whether a job is meant for a host. Only the roster and the host itself can say: no cache does.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Answer, Failure, Host, Run, with_roster_grains};
use crate::calls::minion::schedule;
use crate::diagnostic::Diagnostic;
use crate::matcher::{DELIMITER, Known, Matcher, Subject};
use crate::roster::Target;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};
use crate::{map, pillar};

/// A target or an exclusion as it was written, which the history keeps.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub kind: String,
    pub expression: String,
    pub delimiter: String,
    pub is_exclusion: bool,
}

/// All that a host has to meet for a job to run on it.
#[derive(Clone, Default)]
pub struct Aim {
    pub conditions: Vec<(Condition, Matcher)>,
    /// The name and function of the `schedule:` entry that the host must still have.
    pub scheduled: Option<(String, String)>,
}

/// What a host comes to before the job starts.
pub struct Standing {
    pub is_meant: bool,
    /// Its value of the grain that batches go by.
    pub group: Option<Value>,
}

impl Aim {
    /// One failed condition settles it, even beside those that cannot be judged.
    pub fn judge(&self, subject: &dyn Subject) -> Option<bool> {
        let mut verdict = Some(true);
        for (condition, matcher) in &self.conditions {
            match matcher.judge(subject) {
                Some(matches) if matches == condition.is_exclusion => return Some(false),
                Some(_) => {}
                None => verdict = None,
            }
        }
        verdict
    }

    /// Nothing if the host has to be asked.
    pub fn judge_by_roster(&self, target: &Target) -> Option<bool> {
        self.judge(&Listed(target))
    }

    /// Whether [`standing`] logs in.
    pub fn has_to_ask(&self, target: &Target, batch_by: Option<&str>) -> bool {
        self.judge_by_roster(target).is_none()
            || batch_by.is_some_and(|path| grain_at(&Listed(target), path).is_none())
    }
}

/// Nothing if the host has to be asked.
pub fn judge_by_roster(matcher: &Matcher, target: &Target) -> Option<bool> {
    matcher.judge(&Listed(target))
}

/// Logs in only where the roster does not say enough.
pub fn standing(
    run: &Arc<Run>,
    target: &Target,
    batch_by: Option<&str>,
) -> Result<Standing, Failure> {
    let aim = &run.settings.aim;
    let standing_of = |subject: &dyn Subject| {
        let is_meant = aim.judge(subject)?;
        let group = match batch_by.filter(|_| is_meant) {
            Some(path) => grain_at(subject, path)?,
            None => None,
        };
        Some(Standing { is_meant, group })
    };
    if let Some(standing) = standing_of(&Listed(target)) {
        return Ok(standing);
    }
    let host = Host::reach(run, target, Rc::new(|_| ()), false)?;
    Reached::new(&host).settle(standing_of)
}

/// The outer `None` is a grain that is not known, and the inner one a grain that is not there.
fn grain_at(subject: &dyn Subject, path: &str) -> Option<Option<Value>> {
    let top_key = path.split(DELIMITER).next().unwrap_or(path);
    match subject.grain(top_key) {
        Known::Is(value) => {
            let grains = Value::from(map! {top_key => value});
            Some(traverse(&grains, path, DELIMITER).cloned())
        }
        Known::Absent => Some(None),
        Known::Unknown => None,
    }
}

/// The answer of a host that has changed since it was chosen, as one in a late batch may have.
pub(super) fn objection(host: &Rc<Host>) -> Result<Option<Answer>, Failure> {
    let aim = &host.run.settings.aim;
    let reached = Reached::new(host);
    if !reached.settle(|subject| aim.judge(subject))? {
        let why = "it no longer matches the target, or now matches --exclude";
        return Ok(Some(Answer::Skipped(why.into())));
    }
    let Some((name, function)) = &aim.scheduled else {
        return Ok(None);
    };
    let pillar = reached.settle(|_| reached.whole_pillar())?;
    let entries = schedule(&host.run.trees.config.opts, pillar);
    let is_on = |enabled: Option<&Value>| enabled.is_none_or(Value::is_truthy);
    let is_same = |(key, entry): (&Value, &Value)| {
        key.to_string() == *name
            && is_on(entry.get("enabled"))
            && entry.get("function").and_then(Value::as_str) == Some(function)
    };
    let is_scheduled = is_on(entries.get("enabled")) && entries.iter().any(is_same);
    Ok((!is_scheduled).then(|| Answer::Skipped(format!("`{name}` is no longer in its schedule"))))
}

/// The same over a login of its own, for work that brings no grains.
pub fn objection_at_login(run: &Arc<Run>, target: &Target) -> Option<Answer> {
    let aim = &run.settings.aim;
    if aim.scheduled.is_none() && aim.judge_by_roster(target) == Some(true) {
        return None;
    }
    Host::reach(run, target, Rc::new(|_| ()), false)
        .and_then(|host| objection(&host))
        .unwrap_or_else(|failure| Some(Answer::Failed(failure)))
}

/// A host as far as the roster fixes it.
pub(super) struct Listed<'a>(pub &'a Target);

impl Subject for Listed<'_> {
    fn id(&self) -> String {
        self.0.id.clone()
    }

    fn grain(&self, top_key: &str) -> Known {
        let fixed = with_roster_grains(Map::new(), self.0).remove(top_key);
        fixed.map_or(Known::Unknown, Known::Is)
    }

    fn pillar(&self, _: &str) -> Known {
        Known::Unknown
    }
}

/// A host as its login shows it.
pub(super) struct Reached<'a> {
    host: &'a Rc<Host>,
    pillar: OnceCell<Option<Map>>,
    /// Why something was unknown.
    fault: RefCell<Option<Failure>>,
}

impl<'a> Reached<'a> {
    pub fn new(host: &'a Rc<Host>) -> Self {
        Self {
            host,
            pillar: OnceCell::new(),
            fault: RefCell::default(),
        }
    }

    pub fn with_pillar(host: &'a Rc<Host>, pillar: Map) -> Self {
        Self {
            pillar: Some(pillar).into(),
            ..Self::new(host)
        }
    }

    /// The answer to a question about the host, or why there is none.
    pub fn settle<T>(&self, ask: impl FnOnce(&dyn Subject) -> Option<T>) -> Result<T, Failure> {
        let undecided = || Failure::Other(Diagnostic::new("the target cannot be evaluated", ""));
        ask(self).ok_or_else(|| self.fault.take().unwrap_or_else(undecided))
    }

    pub fn whole_pillar(&self) -> Option<&Map> {
        let compile = || {
            self.host.require_whole_grains()?;
            let _turn = self.host.run.gate.enter();
            // The pillar cache may date from other grains.
            self.host.pillar(&Map::new(), &pillar::Request::offline())
        };
        self.pillar.get_or_init(|| self.noting(compile())).as_ref()
    }

    fn reported_grain(&self, top_key: &str) -> Result<Known, Failure> {
        let host = self.host;
        host.require_whole_grains()?;
        if !host.grains.borrow().known.contains_key(top_key) {
            host.require_known_plug_ins()?;
        }
        let is_wanted = |name: &String| top_key == "*" || name == top_key;
        let is_deferred = host.grains.borrow().deferred.iter().any(is_wanted);
        if is_deferred {
            let resolved = host.all_grains();
            resolved.map_err(|why| Diagnostic::new("cannot get its grains", why))?;
        }
        Ok(Known::within(&host.grains.borrow().known, top_key))
    }

    fn noting<T>(&self, result: Result<T, Failure>) -> Option<T> {
        result.map_err(|why| self.fault.replace(Some(why))).ok()
    }
}

impl Subject for Reached<'_> {
    fn id(&self) -> String {
        self.host.target.id.clone()
    }

    fn grain(&self, top_key: &str) -> Known {
        match Listed(&self.host.target).grain(top_key) {
            Known::Unknown => self
                .noting(self.reported_grain(top_key))
                .unwrap_or(Known::Unknown),
            fixed => fixed,
        }
    }

    fn pillar(&self, top_key: &str) -> Known {
        self.whole_pillar()
            .map_or(Known::Unknown, |pillar| Known::within(pillar, top_key))
    }
}

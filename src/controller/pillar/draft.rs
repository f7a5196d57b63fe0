//! A pillar that no host has been given yet, and what other grains would have made of it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Pillars, Request};
use crate::declare::Call;
use crate::protocol::CallError;
use crate::render::{Callee, Facts, HostText, Outside, PythonOutside, Session};
use crate::secrets;
use crate::value::{Map, Value};

pub struct Draft<'a> {
    pub(super) pillars: &'a Pillars,
    pub(super) request: &'a Request,
    pub(super) facts: Facts,
    pub(super) outside: Rc<Recorder>,
    /// What each source gave that no grain can have affected, by the source's key.
    pub(super) settled: HashMap<String, Map>,
    /// The layers that wait for the cache, which must not hold what a host was refused.
    pub(super) uncached: Vec<(String, Map)>,
    pub(super) pillar: Map,
    /// The grains of the host's own that the pillar depends on.
    pub grains_read: BTreeSet<String>,
}

impl Draft<'_> {
    pub fn secrets(&self) -> BTreeSet<String> {
        secrets::found_in(&self.pillar, &self.pillars.secret_keys)
    }

    /// The secrets that the host would get if it had these grains.
    pub fn secrets_with(&self, grains: Map) -> BTreeSet<String> {
        let facts = Facts {
            grains,
            deferred_grains: Vec::new(),
            host_text: HostText::new([]),
            is_trial: true,
            ..self.facts.clone()
        };
        self.outside.is_replaying.set(true);
        let (trial, _) = (self.pillars).draft(
            facts,
            self.request,
            self.outside.clone(),
            &self.settled,
            None,
        );
        trial.secrets()
    }

    pub fn release(self) -> Map {
        if let Some(cache) = &self.pillars.cache {
            for (key, data) in &self.uncached {
                cache.store(&self.facts.id, key, data);
            }
        }
        self.pillar
    }
}

/// Keeps the answers to a pillar's calls, so that a trial runs no command a second time.
pub(super) struct Recorder {
    outside: Rc<dyn Outside>,
    answers: RefCell<Vec<(String, Call, Value)>>,
    is_replaying: Cell<bool>,
}

impl Recorder {
    pub fn over(outside: Rc<dyn Outside>) -> Rc<Self> {
        Rc::new(Self {
            outside,
            answers: RefCell::default(),
            is_replaying: Cell::new(false),
        })
    }
}

impl Outside for Recorder {
    fn resolve(&self, function: &str) -> Option<Callee> {
        self.outside.resolve(function)
    }

    fn suggest(&self, function: &str) -> Option<String> {
        self.outside.suggest(function)
    }

    fn call(&self, session: &Session, function: &str, mut call: Call) -> Result<Value, CallError> {
        if let Some(revision) = &session.config().revision {
            for value in call.positional.iter_mut().chain(call.named.values_mut()) {
                secrets::rewrite_texts(value, &mut |text| revision.point_at_copy(text));
            }
        }
        if let Some(Callee::Outside {
            may_run_ahead,
            asks_host,
        }) = self.resolve(function)
            && may_run_ahead
            && !asks_host
        {
            return self.outside.call(session, function, call);
        }
        if self.is_replaying.get() {
            let answers = self.answers.borrow();
            let same = answers
                .iter()
                .find(|(name, made, _)| name == function && *made == call);
            let answer = same.map(|(.., answer)| answer.clone());
            return answer.ok_or_else(|| CallError::failed("a trial makes no new call"));
        }
        let answer = self.outside.call(session, function, call.clone())?;
        (self.answers.borrow_mut()).push((function.into(), call, answer.clone()));
        Ok(answer)
    }

    fn deferred_grains(&self) -> Result<Map, CallError> {
        self.outside.deferred_grains()
    }

    fn python(&self) -> Option<&dyn PythonOutside> {
        self.outside.python()
    }
}

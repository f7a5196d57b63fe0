//! What one run knows about the machine, and the way to everything else on it.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::ops::Deref;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::controller::{Accumulators, Controller};
use super::process::Command;
use super::undo::{self, Undo};
use super::{Error, Result};

type ByType = RefCell<HashMap<TypeId, Rc<dyn Any>>>;

/// How long a tool's answer is trusted while the run changes nothing.
const RECENT: Duration = Duration::from_secs(2);

/// Takes whole lines of a command's output as they come.
pub type Echo = Rc<dyn Fn(&[u8])>;

/// The machine for code that only looks at it, such as a planner. Whatever changes a file, a
/// package, a service or an account asks for an [`Act`].
#[derive(Default)]
pub struct Observe {
    pub(super) echo: RefCell<Option<Echo>>,
    observations: ByType,
    /// With the time at which the first of them was begun.
    recent: RefCell<Option<(Instant, ByType)>>,
    notes: ByType,
    controller: RefCell<Option<Rc<dyn Controller>>>,
    /// Variables that every later command gets; `None` removes one.
    pub environment: RefCell<BTreeMap<String, Option<String>>>,
    /// The running state's `runas`, which applies to every command that names no user.
    pub default_user: RefCell<Option<String>>,
    pub accumulators: RefCell<Accumulators>,
}

/// The right to change the machine. The engine lends it to actions and to the user's own commands
/// and calls. A module cannot make one: clippy.toml bans [`Act::grant`] there.
pub struct Act {
    machine: Observe,
}

impl Act {
    pub fn grant() -> Self {
        Self {
            machine: Observe::default(),
        }
    }

    /// Does nothing in a run that cannot be undone.
    pub fn keep_for_undo(&self, keep: impl FnOnce(&mut Undo)) {
        undo::current().as_mut().map(keep);
    }
}

impl Deref for Act {
    type Target = Observe;

    fn deref(&self) -> &Observe {
        &self.machine
    }
}

impl Observe {
    /// Something read from the machine, such as its package list. It is read once, and again only
    /// after a state has acted or a function has run. Each observation needs a type of its own.
    pub fn observe<T: 'static>(&self, read: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        remembered(&self.observations, read)
    }

    /// A store for answers about what may also change by itself, such as whether a service runs.
    /// It is emptied along with the observations, and when it has grown old.
    pub fn recent<T: Default + 'static>(&self) -> Rc<T> {
        let mut recent = self.recent.borrow_mut();
        // Under `runas` a tool answers for another user.
        if self.default_user.borrow().is_some() {
            *recent = None;
            return Rc::default();
        }
        recent.take_if(|(since, _)| since.elapsed() > RECENT);
        default_in(
            &recent
                .get_or_insert_with(|| (Instant::now(), ByType::default()))
                .1,
        )
    }

    /// Keeps the recent answers through `work`, which is known to change nothing. If it takes long,
    /// it may have waited for another program's change, and all observations are dropped.
    pub fn only_asking<T>(&self, work: impl FnOnce() -> T) -> T {
        let (kept, started) = (self.recent.take(), Instant::now());
        let result = work();
        self.recent.replace(kept);
        if started.elapsed() > RECENT {
            self.changed();
        }
        result
    }

    /// Drops all observations, for code that changes the machine and then looks again.
    pub fn changed(&self) {
        self.observations.borrow_mut().clear();
        self.drop_recent();
    }

    pub fn drop_recent(&self) {
        self.recent.take();
    }

    /// A value that lasts for the whole run, such as "the package lists are fresh".
    pub fn note<T: Default + 'static>(&self) -> Rc<T> {
        default_in(&self.notes)
    }

    pub fn controller(&self) -> Result<Rc<dyn Controller>> {
        let missing = || Error::Refused("the file server cannot be reached from here".into());
        self.controller.borrow().clone().ok_or_else(missing)
    }

    /// Returns the one that was set before.
    pub fn set_controller(&self, new: Option<Rc<dyn Controller>>) -> Option<Rc<dyn Controller>> {
        self.controller.replace(new)
    }

    /// Has the user's own commands within `work` pass their output to `echo`.
    pub fn echoing<T>(&self, echo: Option<Echo>, work: impl FnOnce() -> T) -> T {
        let outer = self.echo.replace(echo);
        let result = work();
        self.echo.replace(outer);
        result
    }

    /// The environment that commands get.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let inherited = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let mut variables: BTreeMap<_, _> = inherited.collect();
        for (name, value) in self.environment.borrow().iter() {
            match value {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
        variables
    }

    /// A program to run directly, so that its arguments never become shell syntax.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command<'_> {
        Command::new(self, program.as_ref())
    }

    /// Shell text that the user wrote as such, run by `/bin/sh`.
    pub fn shell(&self, script: &str) -> Command<'_> {
        self.command("/bin/sh").args(["-c", script])
    }
}

fn default_in<T: Default + 'static>(store: &ByType) -> Rc<T> {
    let Ok(value) = remembered(store, || Ok::<_, std::convert::Infallible>(T::default()));
    value
}

fn remembered<T: 'static, E>(
    store: &ByType,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<Rc<T>, E> {
    let known = store.borrow().get(&TypeId::of::<T>()).cloned();
    if let Some(known) = known.and_then(|known| known.downcast().ok()) {
        return Ok(known);
    }
    let made = Rc::new(make()?);
    store.borrow_mut().insert(TypeId::of::<T>(), made.clone());
    Ok(made)
}

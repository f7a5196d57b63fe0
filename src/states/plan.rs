//! What a state function returns, and what it works with.

use std::ops::Deref;

use crate::protocol::Outcome;
use crate::system::{Error, Machine, Result};

type Action = Box<dyn FnOnce(&Context) -> Result<Outcome>>;

/// A state function only reads the host. Whatever changes the host goes in the plan's action,
/// which the engine runs unless this is a preview.
pub enum Plan {
    /// Nothing to do; a preview and a real run say the same.
    Settled(Outcome),
    Change {
        preview: Outcome,
        action: Action,
    },
}

impl Plan {
    /// The host is as it should be.
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::Settled(Outcome::succeeded(comment))
    }

    pub fn change(
        preview: Outcome,
        action: impl FnOnce(&Context) -> Result<Outcome> + 'static,
    ) -> Self {
        let action = Box::new(action);
        Self::Change { preview, action }
    }

    /// Something is missing that an earlier state may yet provide, such as the file's owner. A
    /// preview stays hopeful, and a real run fails.
    pub fn waiting_for(preview: Outcome, failure: impl Into<String>) -> Self {
        let failure = Error::Refused(failure.into());
        Self::change(preview, |_| Err(failure))
    }

    pub fn preview(self) -> Outcome {
        match self {
            Self::Settled(preview) | Self::Change { preview, .. } => preview,
        }
    }

    pub fn apply(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Settled(outcome) => Ok(outcome),
            Self::Change { action, .. } => {
                let outcome = action(context);
                context.changed();
                outcome
            }
        }
    }
}

/// The running state, and through `Deref` the machine.
pub struct Context<'a> {
    pub machine: &'a Machine,
    pub id: &'a str,
    pub sls: &'a str,
    /// The IDs of the states that require or watch this one.
    pub dependants: &'a [String],
    /// The `name` of each file state that this one requires or watches, which `clean` spares.
    pub required_paths: &'a [String],
    /// Each watched state that changed, as `module: ID`.
    pub changed_watches: &'a [String],
}

impl Deref for Context<'_> {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        self.machine
    }
}

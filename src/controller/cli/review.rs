//! The commands that review a tree, and contact no host.

use super::{Exit, Invocation, Stop};
use crate::calls::explain::Question;
use crate::declare::Call;
use crate::jobs::Selection;

impl Invocation<'_> {
    pub(super) fn diff(&self, _: &Selection, _revision: &str, _: &Call) -> Result<Exit, Stop> {
        Err(Stop::usage("`salina diff` is not built yet"))
    }

    pub(super) fn explain(&self, question: Question) -> Result<Exit, Stop> {
        match question {}
    }
}

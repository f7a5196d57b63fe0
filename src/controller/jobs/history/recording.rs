//! What may be kept of a host's answer, in the history and in reports.

use crate::diagnostic::Diagnostic;
use crate::protocol::Returned;
use crate::secrets::Masker;
use crate::visit::{Answer, Failure};

const WITHHELD: &str = "not recorded: the secrets of this host's pillar were not known";

/// It goes with an answer, and spares a masked copy of it until someone needs one.
pub struct Recording {
    pub(super) masker: Masker,
    /// Takes the place of an answer that cannot be masked.
    stand_in: Option<Box<Answer>>,
}

impl Recording {
    /// With the secrets that are known now.
    pub fn new() -> Self {
        Self {
            masker: Masker::new(),
            stand_in: None,
        }
    }

    /// For the answer of a host whose secrets are not known.
    pub fn withholding(answer: &Answer) -> Self {
        let stand_in = match answer {
            Answer::Value(returned) => Some(Answer::Value(Returned {
                value: WITHHELD.into(),
                retcode: returned.retcode,
            })),
            // An error can quote the command and its output.
            Answer::Failed(Failure::Other(_)) => {
                Some(Answer::Failed(Diagnostic::new(WITHHELD, "").into()))
            }
            _ => None,
        };
        Self {
            stand_in: stand_in.map(Box::new),
            ..Self::new()
        }
    }

    pub fn of(&self, answer: &Answer) -> Answer {
        self.source(answer).masked(&self.masker)
    }

    /// What is to be masked.
    pub(super) fn source<'a>(&'a self, answer: &'a Answer) -> &'a Answer {
        self.stand_in.as_deref().unwrap_or(answer)
    }
}

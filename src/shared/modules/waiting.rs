//! Planning while a program, an account or a server that the state needs is not there yet.

use super::Plan;
use crate::protocol::Outcome;
use crate::system::Error;

/// Unwraps an observation, or returns a plan whose real run fails with its error. The preview is
/// the formatted comment, since an earlier state may provide what is missing, with the error as
/// a warning.
macro_rules! observed {
    ($observation:expr, $($preview:tt)+) => {
        match $observation {
            Ok(found) => found,
            Err(error) => return Ok($crate::modules::waiting::plan(format!($($preview)+), &error)),
        }
    };
}

pub(super) use observed;

pub(super) fn plan(preview: String, error: &Error) -> Plan {
    let warning = format!("This fails unless an earlier state mends it: {error}");
    let preview = Outcome::pending(preview).with_warning(warning);
    Plan::waiting_for(preview, error.to_string())
}

//! Running commands and scripts.

pub mod functions;
pub mod launch;
pub mod states;

use crate::declare::{Arguments, Call};
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use launch::{Finished, Launch};

/// Runs the command of an `onlyif`, `unless` or `check_cmd`.
pub fn run_guard(machine: &Act, command: &Value, options: Map) -> Result<Finished> {
    let finished = Launch::parse(Call::named(options))?.command(machine, command, true);
    machine.changed();
    finished
}

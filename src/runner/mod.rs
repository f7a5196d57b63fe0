//! The runner's main loop, the engine, the lock and the journal.

pub mod startup;

use std::process::ExitCode;

pub fn main(arguments: &[String]) -> ExitCode {
    match startup::greet(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

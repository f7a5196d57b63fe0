//! The controller: the program that users run.

mod controller;
mod shared;

use std::process::ExitCode;

// A stage's name is its path, such as `crate::render`, whichever half it is in.
use controller::*;
use shared::*;

fn main() -> ExitCode {
    system::heap::grow_in_large_steps();
    let arguments: Vec<_> = std::env::args_os().collect();
    // `transport: local` runs this same program as the runner.
    if arguments.get(1).is_some_and(|first| first == "__runner") {
        let own = arguments[2..]
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        return runner::main(&own.collect::<Vec<_>>(), protocol::Edition::Full);
    }
    // Rosters and `salina run` render templates on this thread.
    let thread = std::thread::Builder::new().stack_size(pool::STACK_SIZE);
    let controller = thread.spawn(|| cli::main(arguments));
    controller.map_or(ExitCode::FAILURE, |running| {
        running.join().unwrap_or(ExitCode::FAILURE)
    })
}

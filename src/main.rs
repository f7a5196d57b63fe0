//! The controller. Each folder is a stage, and imports point down this list, never up.

mod cli;

mod report;

mod fleet;

mod host;

mod transport;

mod roster;

mod compile;

mod pillar;

mod render;

mod config;
mod fileserver;
mod matcher;

mod diagnostic;
mod memo;
mod secrets;

// From here down, the code is in the runner too.
mod runner;

mod states;

mod functions;

mod system;

mod protocol;
mod value;

use std::process::ExitCode;

fn main() -> ExitCode {
    system::heap::grow_in_large_steps();
    let arguments: Vec<_> = std::env::args_os().collect();
    // `transport: local` runs this same program as the runner.
    if arguments.get(1).is_some_and(|first| first == "__runner") {
        let own = arguments[2..]
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        return runner::main(&own.collect::<Vec<_>>());
    }
    // Rosters and `salina run` render templates on this thread.
    let thread = std::thread::Builder::new().stack_size(host::STACK_SIZE);
    let controller = thread.spawn(|| cli::main(arguments));
    controller.map_or(ExitCode::FAILURE, |running| {
        running.join().unwrap_or(ExitCode::FAILURE)
    })
}

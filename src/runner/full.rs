//! The full edition of the runner.

fn main() -> std::process::ExitCode {
    salina_runner::full()
}

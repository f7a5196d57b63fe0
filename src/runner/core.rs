//! The core edition of the runner.

fn main() -> std::process::ExitCode {
    salina_runner::core()
}

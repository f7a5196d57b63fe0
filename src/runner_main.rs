//! The runner: the program that the controller uploads. `build.rs` builds and embeds it.

// The controller's build holds all of this code and does check it; here, the parts that only the
// controller calls would count as unused.
#![allow(dead_code, unused_imports)]

mod shared;

use shared::*;

fn main() -> std::process::ExitCode {
    system::heap::grow_in_large_steps();
    runner::main(&std::env::args().skip(1).collect::<Vec<_>>())
}

//! The runner: the program that the controller uploads. `build.rs` builds and embeds it.

// The controller's build holds all of this code and does check it; here, the parts that only the
// controller calls would count as unused.
#![allow(dead_code, unused_imports)]

mod shared;

use shared::runner::startup::{CACHED_AT, WIPE_AT};
use shared::*;

fn main() -> std::process::ExitCode {
    system::heap::grow_in_large_steps();
    let words = std::env::args_os().skip(1);
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    match &words[..] {
        [_, flag, _] if flag == CACHED_AT || flag == WIPE_AT => runner::main(&words),
        // No controller has started it, so it is a bundle.
        _ => runner::offline::main(&words),
    }
}

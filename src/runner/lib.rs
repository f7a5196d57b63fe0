//! The runner: the program that the controller uploads. `build.rs` builds and embeds its editions.
//!
//! It is a library only so that they share one compilation, and is empty in the controller's build.

#![cfg(feature = "runner")]
// The controller's build holds all of this code and does check it; here, the parts that only the
// controller calls would count as unused.
#![allow(dead_code, unused_imports)]

#[path = "../shared/mod.rs"]
mod shared;

use std::process::ExitCode;

use shared::protocol::Edition;
use shared::runner::startup::{CACHED_AT, WIPE_AT};
use shared::*;

pub fn light() -> ExitCode {
    growing_or(runner::light::main)
}

pub fn core() -> ExitCode {
    growing_or(|words| runner::main(words, Edition::Core))
}

pub fn full() -> ExitCode {
    modules::editions::include_rare();
    match &start()[..] {
        words @ [_, flag, _] if flag == CACHED_AT || flag == WIPE_AT => {
            runner::main(words, Edition::Full)
        }
        // No controller has started it, so it is a bundle.
        words => runner::offline::main(words),
    }
}

fn growing_or(serve: fn(&[String]) -> ExitCode) -> ExitCode {
    match &start()[..] {
        [flag, own, name, size] if flag == runner::grow::FLAG => {
            runner::grow::main(own, name, size)
        }
        words => serve(words),
    }
}

fn start() -> Vec<String> {
    system::heap::grow_in_large_steps();
    let words = std::env::args_os().skip(1);
    Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()))
}

//! Which states and functions each edition of the runner holds.
//!
//! All editions are linked from one library. What an edition's `main` does not reach is left out,
//! so only [`include_rare`] may name the rare modules in a runner.

use std::sync::OnceLock;

use super::{Function, State, functions, states};
use crate::protocol::Edition;

pub struct Rare {
    pub states: &'static [&'static [State]],
    pub functions: &'static [&'static [Function]],
}

const ALL_RARE: Rare = Rare {
    states: states::RARE,
    functions: functions::RARE,
};

static INCLUDED: OnceLock<Rare> = OnceLock::new();

#[cfg_attr(feature = "controller", allow(dead_code))]
pub fn include_rare() {
    INCLUDED.get_or_init(|| ALL_RARE);
}

/// Those that this program has.
pub fn rare() -> &'static Rare {
    if cfg!(feature = "controller") {
        return &ALL_RARE;
    }
    INCLUDED.get().unwrap_or(&Rare {
        states: &[],
        functions: &[],
    })
}

/// None of these may need the controller, which the light runner cannot ask for anything.
pub const LIGHT: &[Function] = &[
    common("cmd.has_exec"),
    common("cmd.retcode"),
    common("cmd.run"),
    common("cmd.run_all"),
    common("cmd.run_stderr"),
    common("cmd.run_stdout"),
    common("cmd.shell"),
    common("cmd.which"),
    common("test.echo"),
    common("test.ping"),
    common("test.version"),
];

/// Runs while compiling, so that the others of the function's module are not linked.
const fn common(name: &str) -> Function {
    let mut modules = functions::COMMON;
    while let [module, later @ ..] = modules {
        let mut module = *module;
        while let [function, rest @ ..] = module {
            if function.name.eq_ignore_ascii_case(name) {
                return *function;
            }
            module = rest;
        }
        modules = later;
    }
    panic!("no common function has this name");
}

/// The smallest edition that answers a call as the full one does.
pub fn of_function(name: &str) -> Edition {
    let has = |module: &[Function]| module.iter().any(|function| function.name == name);
    if has(LIGHT) {
        Edition::Light
    } else if rare().functions.iter().copied().any(has) {
        Edition::Full
    } else {
        Edition::Core
    }
}

pub fn of_state(name: &str) -> Edition {
    let mut rare = rare().states.iter().copied().flatten();
    match rare.any(|state| state.name == name) {
        true => Edition::Full,
        false => Edition::Core,
    }
}

//! Git checkouts and settings.

mod checkout;
mod clone;
mod cloned;
mod config;
mod fetch;
mod latest;
mod present;
mod remote;
mod update;

use crate::modules::State;
use crate::state;

pub const STATES: &[State] = &[
    state!("git.latest", latest::plan: latest::Latest, validate = latest::validate),
    state!("git.cloned", cloned::plan: cloned::Cloned),
    state!("git.present", present::plan: present::Present, validate = present::validate),
    state!("git.config_set", config::set: config::Set),
    state!("git.config_unset", config::unset: config::Unset),
];

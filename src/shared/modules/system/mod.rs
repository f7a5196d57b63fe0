//! Restarting the machine.

pub mod functions;

/// Only the controller can wait, and it does not take a state run up again afterwards.
pub const CANNOT_WAIT: &str = "`system.reboot` cannot `wait` inside a state run or a template, \
    and what follows it would run on the old boot";

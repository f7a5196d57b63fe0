//! How a run is carried across a reboot.
//!
//! No runner reboots for a state. It ends its run with a [`Pause`], and the controller reboots the
//! host and hands that to a new runner. So a run with no controller cannot reboot.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The reboot that a state asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wish {
    pub reasons: Vec<String>,
    pub timeout_seconds: u32,
}

/// A run that has stopped for a reboot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    /// That of the state which asks. It has no result yet.
    pub step: usize,
    pub wish: Wish,
    /// What the engine has to remember, which only it reads.
    pub memory: ByteBuf,
}

/// Whether a run may reboot its host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Leave {
    #[default]
    NotGiven,
    Given,
    /// The host is the machine that the controller runs on.
    Withheld,
    /// The host has been rebooted, and the run goes on from here.
    Used(Box<Pause>),
}

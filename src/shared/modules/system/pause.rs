//! How a run is carried across a reboot.
//!
//! No runner reboots for a state. It ends its run with a [`Pause`], and the controller reboots the
//! host and hands that to a new runner. So a run with no controller cannot reboot.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::protocol::{Bundle, Returned};

/// Where a [`Leave`] lies among a bundle's blobs. No content has this hash.
const LEAVE: [u8; 32] = [0; 32];

/// The reboot that a state asks for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wish {
    pub reasons: Vec<String>,
    pub timeout_seconds: u32,
}

/// A run that has stopped for a reboot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pause {
    /// That of the state which asks. It has no result yet.
    pub step: usize,
    pub wish: Wish,
    /// What the engine has to remember, which only it reads.
    pub memory: ByteBuf,
}

/// What the controller tells a run that has a state which may reboot.
#[derive(Serialize, Deserialize)]
pub enum Leave {
    Given,
    /// With the reason.
    Refused(String),
    /// The host has been rebooted, and the run goes on from here.
    Used(Pause),
}

impl Pause {
    pub fn to_returned(&self) -> Returned {
        hex::encode(postcard::to_stdvec(self).unwrap_or_default()).into()
    }

    pub fn from_returned(returned: &Returned) -> Option<Self> {
        postcard::from_bytes(&hex::decode(returned.value.as_str()?).ok()?).ok()
    }
}

impl Leave {
    pub fn added_to(&self, bundle: &Bundle) -> Bundle {
        let (mut bundle, bytes) = (bundle.clone(), postcard::to_stdvec(self));
        bundle.blobs.insert(LEAVE, bytes.unwrap_or_default().into());
        bundle
    }

    pub fn of(bundle: &Bundle) -> Self {
        let found = bundle.blobs.get(&LEAVE);
        let found = found.and_then(|bytes| postcard::from_bytes(bytes).ok());
        found.unwrap_or_else(|| Self::Refused("no controller is there to wait for it".into()))
    }
}

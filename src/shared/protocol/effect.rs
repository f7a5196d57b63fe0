//! What a change touches, so that two previews can be compared without showing a secret.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// One thing on a host that a plan would change. Only a plan that acts has effects, so a
/// converged run takes no fingerprints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Effect {
    pub resource: Resource,
    pub before: Fingerprint,
    pub after: Fingerprint,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Resource {
    Path(String),
    Package(String),
    Service(String),
    /// A user or a group.
    Account(String),
    /// A rule set, a zone or a firewall's service.
    Firewall(String),
    /// A container, an image, a network or a volume, such as `image alpine:3`.
    Docker(String),
    /// The mode, a boolean, or an entry of the local policy.
    Selinux(String),
    /// Whatever a command does, or a plan that does not say what it touches.
    Opaque,
}

/// Stands for the condition of a resource. It is compared, and never shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fingerprint {
    Absent,
    /// It cannot be told ahead, like the content of a download.
    Unknown,
    Hash([u8; 16]),
}

impl fmt::Display for Resource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => write!(out, "path {path:?}"),
            Self::Package(name) => write!(out, "package {name:?}"),
            Self::Service(name) => write!(out, "service {name:?}"),
            Self::Account(name) => write!(out, "account {name:?}"),
            Self::Firewall(name) => write!(out, "firewall {name:?}"),
            Self::Docker(name) => write!(out, "docker {name:?}"),
            Self::Selinux(name) => write!(out, "selinux {name:?}"),
            Self::Opaque => out.write_str("anything"),
        }
    }
}

impl Effect {
    pub const OPAQUE: Self =
        Self::new(Resource::Opaque, Fingerprint::Unknown, Fingerprint::Unknown);

    pub const fn new(resource: Resource, before: Fingerprint, after: Fingerprint) -> Self {
        Self {
            resource,
            before,
            after,
        }
    }
}

impl Fingerprint {
    /// Of whatever describes the condition, such as `(checksum, owner, mode)`. Its order must be
    /// the same in each run, which that of a `HashMap` is not.
    pub fn of(condition: &(impl Serialize + ?Sized)) -> Self {
        let Ok(bytes) = postcard::to_stdvec(condition) else {
            return Self::Unknown;
        };
        let mut hash = [0; 16];
        hash.copy_from_slice(&Sha256::digest(bytes)[..16]);
        Self::Hash(hash)
    }
}

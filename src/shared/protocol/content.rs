//! File content, named by its hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::python::Grant;
use crate::value::Map;

/// Content that the controller holds. It travels only if the runner reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: [u8; 32],
    pub size: u64,
    /// The permission bits of the file that it came from, for `mode: keep`.
    pub mode: u32,
}

impl Blob {
    pub fn of(bytes: &[u8], mode: u32) -> Self {
        Self {
            sha256: Sha256::digest(bytes).into(),
            size: bytes.len() as u64,
            mode,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeEntry {
    /// Relative to the folder that was asked for, with no leading slash.
    pub path: String,
    pub kind: TreeKind,
    /// Where it points, if it is a symlink. What it points to is listed as well, under its name.
    pub link: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TreeKind {
    File,
    Folder,
    /// A symlink that leads nowhere, or out of the file server's root.
    Dangling,
    /// A folder that the controller may not list.
    Unreadable,
}

/// What one state or call may ask of the controller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attachments {
    /// Names these attachments in a request.
    pub scope: usize,
    /// That of a URL which names none.
    pub environment: String,
    /// By [`Attachments::key`]. A URL that is not here does not exist on the file server.
    pub sources: BTreeMap<String, Attachment>,
    /// Those of the state's calls that the controller answers.
    pub functions: Vec<String>,
    /// The settings that the other calls need, by name.
    pub settings: Map,
    pub python: Option<Box<Grant>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Attachment {
    File(Blob),
    /// A template to be rendered when its state runs.
    Late,
    /// A file that could not be read or rendered, and why.
    Broken(String),
    Folder(Vec<TreeEntry>),
}

impl Attachments {
    /// One spelling for all those of a `salt://` URL.
    pub fn key(url: &str) -> String {
        let url = url.strip_prefix("salt://").unwrap_or(url);
        let (path, environment) = url.split_at(url.rfind("?saltenv=").unwrap_or(url.len()));
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        parts.join("/") + environment
    }
}

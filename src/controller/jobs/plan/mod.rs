//! A saved plan: a job, what it was shown to do, and seals that tell whether it still would.
//!
//! The file is JSON: `{"version": 1, "checksum": SHA256, "plan": {"head": ..., "hosts": ...}}`. It
//! holds no state and no content but the masked preview, so the job is compiled again from the tree.

mod seals;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::history;
use crate::config::text;
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value, json as salt_json};
use crate::visit::{Answer, Job};

pub(super) use seals::Draft;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub head: Head,
    hosts: BTreeMap<String, seals::Seals>,
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub jid: String,
    pub saved: String,
    pub user: String,
    pub git_revision: Option<String>,
    pub git_dirty: bool,
    pub function: String,
    /// As JSON text.
    pub arguments: String,
    /// Those of the rollout.
    pub flags: Vec<String>,
    /// Whether `flags` lacks the health check, since that holds a secret.
    pub lacks_health_check: bool,
    /// By step, its hosts.
    steps: BTreeMap<String, Vec<String>>,
    /// The environment and the path of each file that was read, of the states and of the pillar.
    files: [Vec<(String, String)>; 2],
    /// Each result as the history has it, in JSON text.
    preview: Vec<String>,
}

fn checksum(plan: &Json) -> String {
    hex::encode(Sha256::digest(plan.to_string()))
}

fn as_text(value: impl Into<Value>) -> String {
    salt_json::dump(&value.into(), &salt_json::Style::default())
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let shown = path.display().to_string();
        let damaged = |why: &dyn Display| {
            Diagnostic::cannot(
                "use the plan",
                &shown,
                format!("it is damaged, or no plan: {why}"),
            )
        };
        let file: Json =
            serde_json::from_str(&text::read(path, &shown)?).map_err(|why| damaged(&why))?;
        match file["version"].as_u64() {
            Some(VERSION) => {}
            Some(other) => {
                return Err(Diagnostic::cannot(
                    "use the plan",
                    &shown,
                    format!("it has version {other}, and this salina reads {VERSION}"),
                ));
            }
            None => return Err(damaged(&"it has no version")),
        }
        if file["checksum"] != checksum(&file["plan"]) {
            return Err(damaged(&"its checksum does not match"));
        }
        let plan = Self::deserialize(&file["plan"]).map_err(|why| damaged(&why))?;
        plan.job().map(|_| plan).map_err(|why| damaged(&why))
    }

    fn write(&self, file: &mut impl Write) -> std::io::Result<()> {
        let plan = serde_json::to_value(self)?;
        writeln!(
            file,
            "{:#}",
            json!({"version": VERSION, "checksum": checksum(&plan), "plan": plan})
        )
    }

    pub fn job(&self) -> Result<Job, Diagnostic> {
        let call = salt_json::load(&self.head.arguments)
            .ok()
            .map(|arguments| history::call_of(&arguments));
        let job = call.and_then(|call| Job::named(&self.head.function, call));
        job.filter(Job::may_apply_states)
            .ok_or_else(|| Diagnostic::new("its job applies no states", ""))
    }

    pub fn hosts(&self) -> Vec<String> {
        self.hosts.keys().cloned().collect()
    }

    pub fn preview(&self) -> Vec<(String, Answer)> {
        let read = |text: &String| {
            let result = salt_json::load(text).ok()?;
            Some((
                result.get("id")?.to_string(),
                history::answer_of(Some(result)),
            ))
        };
        self.head.preview.iter().filter_map(read).collect()
    }

    pub fn summary(&self) -> Map {
        let head = &self.head;
        crate::map! {
            "function" => &head.function,
            "arguments" => salt_json::load(&head.arguments).ok(),
            "flags" => head.flags.clone(),
            "hosts" => self.hosts(),
            "jid" => &head.jid,
            "saved" => &head.saved,
            "user" => &head.user,
            "git_revision" => head.git_revision.clone(),
            "git_dirty" => head.git_dirty,
        }
    }
}

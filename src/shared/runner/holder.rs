//! What the lock's file says of the run that holds it, and how a run that finds it held words that.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::protocol::{Bundle, RunOptions};

/// A build may have hundreds of processes, and the first few tell what it is.
const MOST_PROCESSES: usize = 6;

/// Like the journal, it holds no state's ID or name: either may be a command with a secret in it.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    jid: String,
    started: String,
    pid: u32,
    /// More than one only where states run in parallel.
    pub working: Vec<Working>,
}

#[derive(Serialize, Deserialize)]
pub struct Working {
    pub step: usize,
    key: String,
    function: String,
    sls: String,
}

impl Working {
    pub fn new(bundle: &Bundle, step: usize) -> Self {
        let state = &bundle.states[bundle.steps[step].state()];
        Self {
            step,
            key: bundle.step_key(&bundle.steps[step]),
            function: state.full_function(),
            sls: state.sls.clone(),
        }
    }

    /// With the state's ID, if the waiting run has that state too.
    fn describe(&self, own: &Bundle) -> String {
        let found = own.steps.iter().find(|step| own.step_key(step) == self.key);
        let mut text = match found {
            Some(step) => format!("{} `{}`", self.function, own.step_identity(step).0),
            None => format!("its state number {}, a {}", self.step + 1, self.function),
        };
        if !self.sls.is_empty() {
            text += &format!(" in the SLS {}", self.sls);
        }
        text
    }
}

impl Holder {
    pub fn new(options: &RunOptions) -> Self {
        Self {
            jid: options.jid.clone(),
            started: options.started.clone(),
            pid: std::process::id(),
            working: Vec::new(),
        }
    }

    /// `written` is the content of the lock's file, and `own` the bundle that has to wait.
    pub fn describe(written: &[u8], own: &Bundle) -> String {
        // A description that has just become shorter still has the end of the last one after it.
        let mut values = serde_json::Deserializer::from_slice(written).into_iter();
        let Some(Ok(Self {
            jid,
            started,
            pid,
            working,
        })) = values.next()
        else {
            return "a job that has left no description".into();
        };
        let mut text = format!("job {jid}, started {started}, as process {pid}");
        for state in working {
            text += &format!("\n  it is at {}", state.describe(own));
        }
        let below = descendants(pid);
        if !below.is_empty() {
            text += &format!("\n  it has started {}", below.join(", "));
        }
        text
    }
}

/// Each as `process 12 (sleep)`, parents first. Arguments are left out, since they may be secret.
fn descendants(ancestor: u32) -> Vec<String> {
    let process = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (pid, rest) = status.split_once(" (")?;
        let (program, rest) = rest.rsplit_once(") ")?;
        let parent = rest.split(' ').nth(1)?.parse::<u32>().ok()?;
        Some((pid.parse::<u32>().ok()?, parent, program.to_owned()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others = Vec::from_iter(entries.filter_map(process));
    let (mut family, mut found) = (vec![ancestor], Vec::new());
    while found.len() < MOST_PROCESSES
        && let Some(at) = others
            .iter()
            .position(|(_, parent, _)| family.contains(parent))
    {
        let (pid, _, program) = others.remove(at);
        family.push(pid);
        found.push(format!("process {pid} ({program})"));
    }
    found
}

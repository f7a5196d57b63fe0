//! Disposable hosts, started by `tests/lab` and stopped when dropped.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::project::Project;

const LAB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab");

#[track_caller]
fn lab(arguments: &[&str]) -> String {
    let mut command = Command::new(LAB);
    let output = command
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "lab {arguments:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// The private key that logs in as root, and on Debian hosts as `deploy`.
pub fn key() -> PathBuf {
    PathBuf::from(std::env::var("LAB").unwrap_or("/var/lib/lab".into())).join("key")
}

/// An empty project whose salina can reach the hosts.
pub fn project() -> Project {
    Project::under(vec![LAB.into(), "run".into()])
}

pub struct Host {
    pub name: String,
    pub address: String,
    is_debian_13: bool,
}

impl Host {
    /// `kind` is one of those that `tests/lab help` lists.
    pub fn start(kind: &str) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let name = format!("t{}-{number}", std::process::id());
        let address = lab(&["up", &name, kind]).trim().into();
        Self {
            name,
            address,
            is_debian_13: kind.ends_with("-13"),
        }
    }

    /// Waits for the host to shut down, and starts it again, as its hardware would.
    pub fn boot_again(&self) {
        lab(&["boot", &self.name]);
    }

    /// Runs shell text inside the host, not over SSH, and gives its output. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        lab(&["sh", &self.name, "sh", "-ec", script])
    }

    /// Makes these Debian packages installable.
    pub fn stock(&self, packages: &[&str]) {
        let command = if self.is_debian_13 {
            "stock-13"
        } else {
            "stock"
        };
        lab(&[&[command], packages].concat());
    }

    pub fn install(&self, packages: &[&str]) {
        self.stock(packages);
        let packages = packages.join(" ");
        self.sh(&format!(
            "apt-get update -qq; apt-get install -y -qq --no-install-recommends {packages}"
        ));
    }

    /// A roster entry that logs in as root and takes any host key.
    pub fn entry(&self) -> Value {
        json!({
            "host": self.address,
            "user": "root",
            "priv": key(),
            "ssh_options": ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"],
        })
    }

    /// A project whose roster calls this host `web1`, with `extra` added to its entry.
    pub fn project(&self, extra: Value) -> Project {
        let mut entry = self.entry();
        let fields = entry.as_object_mut().unwrap();
        fields.extend(extra.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        let project = project();
        project.write("roster", &json!({"web1": entry}).to_string());
        project
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = Command::new(LAB).args(["down", &self.name]).status();
    }
}

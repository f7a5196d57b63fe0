//! Which commit the trees on this machine are at.

use std::collections::HashSet;
use std::time::Duration;

use crate::config::Config;
use crate::system::Observe;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Revision {
    /// That of the first root which is in a repository.
    pub commit: Option<String>,
    /// Whether any root has changed or untracked files.
    pub is_dirty: bool,
}

impl Revision {
    pub fn of(config: &Config) -> Self {
        let (mut revision, mut seen, machine) =
            (Self::default(), HashSet::new(), Observe::default());
        let roots = config
            .file_roots
            .values()
            .chain(config.pillar_roots.values())
            .flatten();
        for root in roots.filter(|root| {
            seen.insert(*root) && root.ancestors().any(|above| above.join(".git").exists())
        }) {
            let git = machine
                .command("git")
                .cwd(Some(root))
                .timeout(Some(PATIENCE));
            let git = git.args([
                "--no-optional-locks",
                "-c",
                "core.fsmonitor=false",
                "status",
            ]);
            let status = git
                .args([
                    "--porcelain=v2",
                    "--branch",
                    "--untracked-files=normal",
                    "--",
                    ".",
                ])
                .read();
            for line in status.unwrap_or_default().lines() {
                let commit = line
                    .strip_prefix("# branch.oid ")
                    .filter(|commit| *commit != "(initial)");
                revision.commit = revision.commit.or(commit.map(String::from));
                revision.is_dirty |= !line.starts_with('#');
            }
        }
        revision
    }
}

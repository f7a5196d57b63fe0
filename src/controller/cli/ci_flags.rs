//! The flags for a CI job.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::diagnostic::Diagnostic;
use crate::report::ci::{Destination, Kind, Reports};
use crate::report::destination;
use crate::roster::Target;

#[derive(Args)]
pub struct CiFlags {
    /// Exit with 2 if something changed or would, and with 0 only if nothing did
    #[arg(long)]
    pub detailed_exit_code: bool,
    /// Write a report, as junit=FILE or markdown=FILE; may be repeated
    #[arg(long, value_name = "KIND=FILE", value_parser = report)]
    report: Vec<(Kind, PathBuf)>,
    /// Write a line of JSON for each thing that happens
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// For `check`: a YAML file of grains to assume
    #[arg(long = "grains", id = "grains_file", value_name = "FILE")]
    pub grains: Option<PathBuf>,
    /// For `check`: fail on warnings too
    #[arg(long)]
    pub strict: bool,
}

fn report(text: &str) -> Result<(Kind, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, path)| !path.is_empty());
    let parsed =
        parts.and_then(|(kind, path)| Some((Kind::from_str(kind, true).ok()?, path.into())));
    parsed.ok_or("give junit=FILE or markdown=FILE")
}

impl CiFlags {
    /// Before any host is contacted, so that a wrong path costs no run its report.
    pub fn open(
        &self,
        jid: &str,
        function: &str,
        targets: &[Target],
    ) -> Result<Reports, Diagnostic> {
        let open = |path: &Path| {
            destination::open(path, false).map(|file| Destination {
                file,
                shown: path.display().to_string(),
            })
        };
        let documents = self
            .report
            .iter()
            .map(|(kind, path)| Ok((*kind, open(path)?)));
        let documents = documents.collect::<Result<_, Diagnostic>>()?;
        let events = self.events.as_deref().map(open).transpose()?;
        let hosts = targets.iter().map(|target| target.id.clone()).collect();
        Ok(Reports::new(documents, events, jid, function, hosts))
    }
}

//! The flags for a CI job.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::report::ci::{Kind, Paths};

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
    /// For `check`, `diff` and `bundle`: a YAML file of grains to assume
    #[arg(long = "grains", id = "grains_file", value_name = "FILE")]
    pub grains: Option<PathBuf>,
    /// For `bundle`: the file to write
    #[arg(short = 'o', value_name = "FILE")]
    pub bundle_file: Option<PathBuf>,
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
    pub fn paths(&self) -> Paths<'_> {
        Paths {
            documents: &self.report,
            fails_on_drift: self.detailed_exit_code,
            events: self.events.as_deref(),
        }
    }
}

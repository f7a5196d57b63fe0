//! The flags that make a run a rollout.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::Stop;
use crate::jobs::{Amount, Rollout};
use crate::protocol::HealthCheck;

#[derive(Args)]
pub struct RolloutFlags {
    /// Preview, show the changes, ask once, and then apply just those
    #[arg(long)]
    pub confirm: bool,
    /// Do these hosts first, and stop if one of them fails
    #[arg(long, value_name = "N|N%", value_parser = some_hosts)]
    canary: Option<Amount>,
    /// Do this many hosts at a time, each batch after the one before it
    #[arg(short, long, alias = "batch-size", value_name = "N|N%", value_parser = some_hosts)]
    batch: Option<Amount>,
    /// Do one value of this grain at a time, such as one rack
    #[arg(long, value_name = "GRAIN", value_parser = some_text)]
    batch_by: Option<String>,
    /// Pause between batches
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    batch_wait: Option<Duration>,
    /// Start no more hosts once more than this many have failed
    #[arg(long, value_name = "N|N%")]
    max_fail: Option<Amount>,
    /// A command that must succeed on each host afterwards; sets --max-fail 0 by default
    #[arg(long, value_name = "COMMAND", value_parser = some_text)]
    pub health_check: Option<String>,
    /// How long to keep trying that command
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    health_timeout: Duration,
    /// Log in again afterwards; a host that hears of no such login undoes the run
    #[arg(long)]
    verify_login: bool,
    /// Run this orchestration before each batch, with its hosts as `batch`
    #[arg(long, value_name = "SLS", value_parser = some_text)]
    before_batch: Option<String>,
    /// Run this orchestration after each batch that succeeded
    #[arg(long, value_name = "SLS", value_parser = some_text)]
    after_batch: Option<String>,
    /// Put back what the run changed on a host whose states or health check fail
    #[arg(long)]
    undo_on_failure: bool,
    /// Keep what `salina undo` needs on each host
    #[arg(long)]
    keep_undo: bool,
    /// Only preview, and save that for `salina plan apply`
    #[arg(long, value_name = "FILE")]
    pub save_plan: Option<PathBuf>,
}

fn some_hosts(text: &str) -> Result<Amount, &'static str> {
    match text.parse()? {
        Amount::Hosts(0) | Amount::Percent(0.0) => Err("it must be more than 0"),
        amount => Ok(amount),
    }
}

fn some_text(text: &str) -> Result<String, &'static str> {
    let text = Some(text).filter(|text| !text.trim().is_empty());
    text.map(String::from).ok_or("it is empty")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const A_YEAR: f64 = 365.0 * 86_400.0;
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..=A_YEAR).contains(number));
    number
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds")
}

impl RolloutFlags {
    pub(super) fn rollout(&self, max_procs: usize) -> Result<Rollout, Stop> {
        let has_batches = self.canary.or(self.batch).is_some() || self.batch_by.is_some();
        if self.batch_wait.is_some() && !has_batches {
            return Err(Stop::usage(
                "--batch-wait needs --batch, --batch-by or --canary: all hosts would go at once",
            ));
        }
        let (command, patience) = (self.health_check.clone(), self.health_timeout);
        Ok(Rollout {
            max_procs,
            canary: self.canary,
            batch: self.batch,
            by: self.batch_by.clone(),
            wait: self.batch_wait,
            max_fail: self.max_fail,
            health_check: command.map(|command| HealthCheck { command, patience }),
            health_timeout: patience,
            verifies_login: self.verify_login,
            undoes_on_failure: self.undo_on_failure,
            keeps_undo: self.keep_undo,
            before_batch: self.before_batch.clone(),
            after_batch: self.after_batch.clone(),
            confirms: self.confirm,
        })
    }
}

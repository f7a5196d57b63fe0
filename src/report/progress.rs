//! Progress on standard error: how many hosts are done, and what the others are doing.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::paint::defuse;
use super::terminal::{BARS, is_watched};

/// More would scroll a small terminal.
const MOST_LINES: usize = 12;

pub struct Progress {
    /// `None` without a terminal.
    total: Option<ProgressBar>,
    lines: HashMap<String, ProgressBar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

impl Progress {
    pub fn new(hosts: usize) -> Self {
        let total = is_watched().then(|| {
            let bar = BARS.add(ProgressBar::new(hosts as u64));
            bar.set_style(style("{bar:30} {pos}/{len} hosts done, {elapsed}"));
            bar.enable_steady_tick(Duration::from_millis(250));
            bar
        });
        let lines = HashMap::new();
        Self { total, lines }
    }

    pub fn doing(&mut self, host: &str, what: &str) {
        if self.total.is_some() && self.lines.len() < MOST_LINES && !self.lines.contains_key(host) {
            let line = BARS.add(ProgressBar::no_length());
            line.set_style(style("  {prefix}: {wide_msg}"));
            self.lines
                .insert(host.into(), line.with_prefix(defuse(host)));
        }
        if let Some(line) = self.lines.get(host) {
            line.set_message(defuse(what.lines().next().unwrap_or_default()));
        }
    }

    pub fn done(&mut self, host: &str) {
        if let Some(line) = self.lines.remove(host) {
            line.finish_and_clear();
            BARS.remove(&line);
        }
        self.total.iter().for_each(|total| total.inc(1));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.total.iter().for_each(ProgressBar::finish_and_clear);
    }
}

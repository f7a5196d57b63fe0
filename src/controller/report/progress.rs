//! Progress on standard error: how many hosts are done, and what the others are doing.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::{BARS, is_watched, printable, say};
use crate::jobs::Event;
use crate::visit::Activity;

/// More would scroll a small terminal.
const MOST_LINES: usize = 12;

/// Without a terminal, the time between two lines. It grows with the length of the run.
const SHORTEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Progress {
    hosts: usize,
    finished: usize,
    busy: BTreeMap<String, String>,
    started: Instant,
    next_line: Duration,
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
        Self {
            hosts,
            finished: 0,
            busy: BTreeMap::new(),
            started: Instant::now(),
            next_line: SHORTEST_SILENCE,
            total,
            lines: HashMap::new(),
        }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Activity(host, Activity::Doing(what)) => self.doing(host, what),
            Event::Activity(label, Activity::Around(..)) => self.forget(label),
            Event::Finished { host, .. } => self.done(host),
            _ => {}
        }
        self.tick();
    }

    /// Keeps a CI log from looking hung.
    fn tick(&mut self) {
        let elapsed = self.started.elapsed();
        if self.total.is_some() || elapsed < self.next_line || self.finished == self.hosts {
            return;
        }
        self.next_line = elapsed + (elapsed / 6).clamp(SHORTEST_SILENCE, LONGEST_SILENCE);
        let busy = String::from_iter(
            self.busy
                .iter()
                .take(3)
                .map(|(host, what)| format!("; {host}: {what}")),
        );
        say(&format!(
            "{}/{} hosts done after {} s{busy}",
            self.finished,
            self.hosts,
            elapsed.as_secs()
        ));
    }

    fn doing(&mut self, host: &str, what: &str) {
        let what = what.lines().next().unwrap_or_default();
        self.busy.insert(host.into(), what.into());
        if self.total.is_some() && self.lines.len() < MOST_LINES && !self.lines.contains_key(host) {
            let line = BARS.add(ProgressBar::no_length());
            line.set_style(style("  {prefix}: {wide_msg}"));
            self.lines
                .insert(host.into(), line.with_prefix(printable(host)));
        }
        if let Some(line) = self.lines.get(host) {
            line.set_message(printable(what));
        }
    }

    fn done(&mut self, host: &str) {
        self.finished += 1;
        self.forget(host);
        self.total.iter().for_each(|total| total.inc(1));
    }

    fn forget(&mut self, host: &str) {
        self.busy.remove(host);
        if let Some(line) = self.lines.remove(host) {
            line.finish_and_clear();
            BARS.remove(&line);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.total.iter().for_each(ProgressBar::finish_and_clear);
    }
}

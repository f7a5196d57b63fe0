//! Standard error: messages, the log and questions, none of which tears the progress display.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::paint::defuse;
use crate::memo::lock;
use crate::secrets::Masker;
use crate::transport::Prompter;

pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static SHOWS_SECRETS: AtomicBool = AtomicBool::new(false);

/// Whether a person is likely to be reading standard error as it comes.
pub fn is_watched() -> bool {
    io::stderr().is_terminal()
}

/// Hides the progress bars meanwhile. No two threads print or ask at once.
pub(super) fn above_progress<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

/// `--show-secrets`.
pub fn show_secrets() {
    SHOWS_SECRETS.store(true, Ordering::Relaxed);
}

pub(super) fn printable(text: &str) -> String {
    if SHOWS_SECRETS.load(Ordering::Relaxed) {
        return defuse(text);
    }
    defuse(&Masker::new().text(text))
}

pub fn say(message: &str) {
    say_painted(&printable(message));
}

/// A line of the schedule's log, about the entry of this name.
pub fn announce(entry: &str, what: &str) {
    say(&format!("{:.0} `{entry}` {what}", jiff::Timestamp::now()));
}

/// For text that has been masked and defused, and has colours of our own.
pub(super) fn say_painted(text: &str) {
    let _ = above_progress(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
}

struct Logger {
    level: LevelFilter,
    file: Option<(Mutex<File>, LevelFilter)>,
    said: Mutex<std::collections::HashSet<String>>,
}

pub fn start_log(level: LevelFilter, file: Option<(File, LevelFilter)>) {
    log::set_max_level(file.as_ref().map_or(level, |(_, own)| level.max(*own)));
    let file = file.map(|(file, level)| (Mutex::new(file), level));
    let said = Mutex::default();
    let _ = log::set_boxed_logger(Box::new(Logger { level, file, said }));
}

impl Log for Logger {
    /// Libraries log packets, and with them secrets.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let label = match record.level() {
            Level::Warn => "warning".into(),
            other => other.as_str().to_lowercase(),
        };
        let line = format!("{label}: {}", record.args());
        // A fault in a shared file would otherwise be named once for each host.
        if record.level() == Level::Warn && !lock(&self.said).insert(line.clone()) {
            return;
        }
        if record.level() <= self.level {
            say(&line);
        }
        if let Some((file, _)) = self.file.as_ref().filter(|(_, own)| record.level() <= *own) {
            let line = defuse(&Masker::new().text(&line));
            let _ = writeln!(lock(file), "{:.3} {line}", jiff::Timestamp::now());
        }
    }

    fn flush(&self) {}
}

/// Asks on the terminal, even where standard input is a pipe.
pub struct Questions;

impl Questions {
    pub fn can_be_asked() -> bool {
        Self::ask(|_| Ok(())).is_some()
    }

    fn ask<T>(question: impl FnOnce(File) -> io::Result<T>) -> Option<T> {
        let terminal = File::options().read(true).write(true).open("/dev/tty");
        let terminal = terminal
            .ok()
            .filter(|_| is_watched() || io::stdin().is_terminal())?;
        above_progress(|| question(terminal)).ok()
    }
}

impl Prompter for Questions {
    fn confirm(&self, question: &str) -> Option<bool> {
        Self::ask(|mut terminal| {
            write!(terminal, "{} [y/N] ", defuse(question.trim_end()))?;
            let mut answer = String::new();
            BufReader::new(terminal).read_line(&mut answer)?;
            Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
        })
    }

    fn secret(&self, prompt: &str) -> Option<String> {
        Self::ask(|_| rpassword::prompt_password(defuse(prompt)))
    }
}

/// On standard output, before any setting has been read.
pub fn show_help(text: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{}", text.trim_end())
}

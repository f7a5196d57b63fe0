//! Ctrl-C and SIGTERM. The first asks the job to stop, and the second ends the program.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::diagnostic::Diagnostic;
use crate::visit::Run;

/// One for the whole program.
#[derive(Default)]
pub struct Interrupt {
    pub(super) flag: Arc<AtomicBool>,
    caught: OnceLock<Result<(), Diagnostic>>,
}

impl Interrupt {
    /// As shells report Ctrl-C.
    pub const EXIT_CODE: i32 = 128 + SIGINT;

    /// For a part of a job that is under way.
    pub(super) fn of(run: &Run) -> Self {
        Self {
            flag: run.settings.interrupted.clone(),
            ..Self::default()
        }
    }

    /// Until this is called, the first signal ends the program.
    pub(super) fn catch_signals(&self) -> Result<(), Diagnostic> {
        let catch = |signal| {
            flag::register_conditional_shutdown(signal, Self::EXIT_CODE, self.flag.clone())
                .and_then(|_| flag::register(signal, self.flag.clone()).map(drop))
                .map_err(|error| Diagnostic::new("cannot listen for Ctrl-C", error))
        };
        let catch_both = || catch(SIGINT).and_then(|()| catch(SIGTERM));
        self.caught.get_or_init(catch_both).clone()
    }

    pub(super) fn is_set(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    /// Ends early at a signal, and calls `tick` now and then.
    pub(super) fn sleep(&self, length: Duration, mut tick: impl FnMut()) {
        let started = Instant::now();
        while started.elapsed() < length && !self.is_set() {
            thread::sleep(Duration::from_millis(50));
            tick();
        }
    }

    /// For a wait with no host at work, during which one signal is enough to end the program.
    pub(super) fn while_idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.flag.store(true, Ordering::Relaxed);
        let result = wait();
        self.flag.store(false, Ordering::Relaxed);
        result
    }
}

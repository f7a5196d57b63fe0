//! Bounds rendering by the number of cores, so that the first hosts finish early, and a thousand
//! half-compiled trees are never in memory at once.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

pub struct Gate {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            // A render also waits on things that do not step aside, such as an external pillar.
            free: Mutex::new(2 * thread::available_parallelism().map_or(1, NonZero::get)),
            freed: Condvar::new(),
        }
    }
}

/// Leaves the gate when dropped.
pub struct Turn<'a>(Option<&'a Gate>);

impl Gate {
    pub fn enter(&self) -> Turn<'_> {
        let is_new = !IS_INSIDE.get();
        if is_new {
            self.take();
        }
        Turn(is_new.then_some(self))
    }

    /// Lets another host render while this one waits for the network.
    pub fn aside<T>(&self, wait: impl FnOnce() -> T) -> T {
        if !IS_INSIDE.get() {
            return wait();
        }
        self.give();
        let result = wait();
        self.take();
        result
    }

    fn take(&self) {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_while(free, |free| *free == 0);
        *waited.unwrap_or_else(PoisonError::into_inner) -= 1;
        IS_INSIDE.set(true);
    }

    fn give(&self) {
        IS_INSIDE.set(false);
        *self.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.freed.notify_one();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(gate) = self.0.filter(|_| IS_INSIDE.get()) {
            gate.give();
        }
    }
}

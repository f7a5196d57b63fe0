//! One state run per host and user at a time.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::Peer;
use super::holder::{Holder, Working};
use crate::protocol::{Bundle, FromRunner, Locking, Refusal, RunOptions};

const RETRY: Duration = Duration::from_millis(100);

/// The kernel releases it when the runner ends, however that happens. Its file is closed on exec,
/// so no daemon that a state starts keeps it.
pub struct Lock {
    file: File,
    holder: RefCell<Holder>,
    length: Cell<usize>,
}

impl Lock {
    /// `folder` is closed to other users, so none of them can take the lock.
    pub fn take(
        folder: &Path,
        bundle: &Bundle,
        options: &RunOptions,
        peer: &dyn Peer,
    ) -> Result<Option<Self>, Refusal> {
        if options.locking == Locking::Concurrent {
            return Ok(None);
        }
        let path = folder.join("lock");
        let failed = |error: io::Error| Refusal::CannotLock {
            path: path.display().to_string(),
            cause: error.to_string(),
        };
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path);
        let file = file.map_err(failed)?;

        let mut is_queued = false;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(failed(error)),
                Err(TryLockError::WouldBlock) => thread::sleep(RETRY),
            }
            let holder = || Holder::describe(&fs::read(&path).unwrap_or_default(), bundle);
            if options.locking == Locking::Refuse {
                return Err(Refusal::Held(holder()));
            }
            if peer.must_stop() || peer.is_lost() {
                return Err(Refusal::Stopped);
            }
            if !std::mem::replace(&mut is_queued, true) {
                peer.send(&FromRunner::Queued(holder()));
            }
        }
        let holder = RefCell::new(Holder::new(options));
        let _ = file.set_len(0);
        let lock = Self {
            file,
            holder,
            length: Cell::new(0),
        };
        lock.describe();
        Ok(Some(lock))
    }

    pub fn note_start(&self, bundle: &Bundle, step: usize) {
        self.holder
            .borrow_mut()
            .working
            .push(Working::new(bundle, step));
        self.describe();
    }

    pub fn note_end(&self, step: usize) {
        self.holder
            .borrow_mut()
            .working
            .retain(|working| working.step != step);
        // Else the next state, or the end of the run, is about to write it.
        if !self.holder.borrow().working.is_empty() {
            self.describe();
        }
    }

    /// On a full disk the lock still holds, and only its description is missing.
    pub fn describe(&self) {
        let mut text = serde_json::to_vec(&*self.holder.borrow()).unwrap_or_default();
        // Spaces cover the end of a longer one. Cutting the file twice for each state is slow.
        self.length.update(|longest| longest.max(text.len()));
        text.resize(self.length.get(), b' ');
        let _ = self.file.write_all_at(&text, 0);
    }
}

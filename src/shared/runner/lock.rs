//! One state run per host and user at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::Peer;
use crate::protocol::{FromRunner, Locking, Refusal, RunOptions};

const RETRY: Duration = Duration::from_millis(100);

/// The kernel releases it when the runner ends, however that happens. Its file is closed on exec,
/// so no daemon that a state starts keeps it.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// `folder` is closed to other users, so none of them can take the lock.
    pub fn take(
        folder: &Path,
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
        let file = File::options().create(true).append(true).open(&path);
        let mut file = file.map_err(failed)?;

        let mut is_queued = false;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(failed(error)),
                Err(TryLockError::WouldBlock) => thread::sleep(RETRY),
            }
            let holder = fs::read_to_string(&path).unwrap_or_default();
            if options.locking == Locking::Refuse {
                return Err(Refusal::Held(holder));
            }
            if peer.must_stop() || peer.is_lost() {
                return Err(Refusal::Stopped);
            }
            if !std::mem::replace(&mut is_queued, true) {
                peer.send(&FromRunner::Queued(holder));
            }
        }
        // On a full disk the lock still holds, and only its description is missing.
        let description = format!("job {}, started {}", options.jid, options.started);
        let _ = file.set_len(0);
        let _ = file.write_all(description.as_bytes());
        Ok(Some(Self { _file: file }))
    }
}

//! One state run per host and user at a time.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::link::Link;
use crate::protocol::{FromRunner, Locking, Package};

const RETRY: Duration = Duration::from_millis(100);

/// The kernel releases it when the runner ends, however that happens. Its file is closed on exec,
/// so no daemon that a state starts keeps it.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// `folder` is closed to other users, so none of them can take the lock.
    pub fn take(folder: &Path, package: &Package, link: &Link) -> Result<Option<Self>, String> {
        if package.locking == Locking::Concurrent {
            return Ok(None);
        }
        let path = folder.join("lock");
        let failed = |error| format!("cannot lock {}: {error}", path.display());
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
            if package.locking == Locking::Refuse {
                return Err(format!(
                    "another state run holds this host: {holder}\n  \
                     hint: add queue=True to wait for it, or concurrent=True to run beside it"
                ));
            }
            if link.must_stop() || link.is_lost() {
                return Err("stopped while waiting for another state run".into());
            }
            if !std::mem::replace(&mut is_queued, true) {
                link.send(&FromRunner::Queued(holder));
            }
        }
        // On a full disk the lock still holds, and only its description is missing.
        let description = format!("job {}, started {}", package.jid, package.started);
        let _ = file.set_len(0);
        let _ = file.write_all(description.as_bytes());
        Ok(Some(Self { _file: file }))
    }
}

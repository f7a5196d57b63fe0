//! Keeping a token alive. A thread does it, since a rollout may ask for nothing for longer than a
//! token lasts.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::client::answer;
use crate::memo::lock;
use crate::system::http::Request;
use crate::value::Value;

/// With less than this left, a token could expire on its way to the server.
const MARGIN: Duration = Duration::from_millis(500);

pub struct Lease {
    end: Arc<Mutex<Instant>>,
    /// Dropping it ends the renewals.
    _alive: Sender<()>,
}

impl Lease {
    /// `terms` is what a login or a lookup says of the token.
    pub fn keep(terms: &Value, renewal: Request) -> Option<Self> {
        let end = Arc::new(Mutex::new(end_of(terms)?));
        let (_alive, dropped) = channel();
        if terms.get("renewable").is_some_and(Value::is_truthy) {
            let end = end.clone();
            let started =
                std::thread::Builder::new().spawn(move || renew(&end, &renewal, &dropped));
            if let Err(error) = started {
                log::warn!("the Vault token will not be renewed: {error}");
            }
        }
        Some(Self { end, _alive })
    }

    pub fn is_over(&self) -> bool {
        left(&self.end) < MARGIN
    }
}

fn left(end: &Mutex<Instant>) -> Duration {
    lock(end).saturating_duration_since(Instant::now())
}

fn end_of(terms: &Value) -> Option<Instant> {
    let seconds = terms.get("lease_duration").or(terms.get("ttl"))?.as_int()?;
    let seconds = u64::try_from(seconds).ok().filter(|seconds| *seconds > 0)?;
    Instant::now().checked_add(Duration::from_secs(seconds))
}

/// Each time that half of what is left has passed, so a renewal that fails is tried again.
fn renew(end: &Mutex<Instant>, renewal: &Request, dropped: &Receiver<()>) {
    while left(end) >= MARGIN
        && dropped.recv_timeout(left(end) / 2) == Err(RecvTimeoutError::Timeout)
    {
        match answer(renewal) {
            Ok(granted) => match granted.and_then(|granted| end_of(granted.get("auth")?)) {
                Some(later) => *lock(end) = later,
                None => return,
            },
            Err(error) => log::info!("cannot renew the Vault token: {error}"),
        }
    }
}

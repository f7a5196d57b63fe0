//! Who answers the engine.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::protocol::{FromRunner, ToRunner};
use crate::system::Echo;

/// The other side of a run: the controller over the link, or a test. It carries messages, and knows
/// nothing of states. Parallel states share one, and none of this may block on a dead connection.
pub trait Peer: Send + Sync {
    /// False if the message is too large to send.
    fn send(&self, message: &FromRunner) -> bool;

    /// The next message, or `None` once the peer is lost.
    fn receive(&self) -> Option<ToRunner>;

    /// The same if one is waiting.
    fn try_receive(&self) -> Option<ToRunner> {
        None
    }

    /// Whether it has asked that no further state be started.
    fn must_stop(&self) -> bool;

    fn is_lost(&self) -> bool;
}

impl dyn Peer {
    /// Passes a command's output on, if that is wanted.
    pub fn echo(self: &Arc<Self>, is_wanted: bool) -> Option<Echo> {
        let peer = self.clone();
        let send = move |lines: &[u8]| {
            peer.send(&FromRunner::Output(String::from_utf8_lossy(lines).into()));
        };
        is_wanted.then(|| Rc::new(send) as Echo)
    }
}

pub fn new_request_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Lets one parallel state at a time wait for the peer, since a call that comes meanwhile has to
/// run on that state's thread. One conversation may hold another.
pub fn converse<T>(conversation: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    thread_local!(static HAS_TURN: Cell<bool> = const { Cell::new(false) });
    if HAS_TURN.replace(true) {
        return conversation();
    }
    let _turn = TURN.lock();
    let result = conversation();
    HAS_TURN.set(false);
    result
}

//! The runner's end of the link. Nothing here ever blocks a state on a dead connection.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Peer;
use crate::protocol::{FromRunner, HEARTBEAT, ToRunner, VERSION, frame};

/// How long the controller may be silent before the link counts as lost.
const SILENCE: Duration = Duration::from_secs(30);
/// Bounds the memory that streamed content takes.
const QUEUED_MESSAGES: usize = 8;

/// How long a result waits for others to share its packet. Most states take far less than this.
const GATHERING: Duration = Duration::from_millis(25);

#[derive(Default)]
struct Signs {
    heard: AtomicBool,
    is_lost: AtomicBool,
    must_stop: AtomicBool,
}

struct Outgoing {
    frame: Vec<u8>,
    may_wait: bool,
}

pub struct Link {
    outgoing: Sender<Outgoing>,
    writer: thread::Thread,
    incoming: Mutex<Receiver<ToRunner>>,
    signs: Arc<Signs>,
}

impl Link {
    /// Takes over standard input and output.
    pub fn open() -> io::Result<Arc<dyn Peer>> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        frame::write(&mut output, &VERSION).map_err(io::Error::other)?;

        let (outgoing, frames) = mpsc::channel();
        let (messages, incoming) = mpsc::sync_channel(QUEUED_MESSAGES);
        let signs = Arc::new(Signs::default());
        let shared = signs.clone();
        let reader = thread::Builder::new().stack_size(super::STACK_SIZE);
        reader.spawn(move || read(input, &messages, &shared))?;
        let writer = thread::Builder::new().spawn(move || write(output, &frames))?;
        Ok(Arc::new(Self {
            outgoing,
            writer: writer.thread().clone(),
            incoming: Mutex::new(incoming),
            signs,
        }))
    }
}

impl Peer for Link {
    fn send(&self, message: &FromRunner) -> bool {
        let may_wait = matches!(message, FromRunner::Report(_) | FromRunner::Idle { .. });
        let Ok(frame) = frame::encode(message) else {
            return false;
        };
        let _ = self.outgoing.send(Outgoing { frame, may_wait });
        if !may_wait {
            self.writer.unpark();
        }
        true
    }

    fn receive(&self) -> Option<ToRunner> {
        let incoming = self.incoming.lock().unwrap_or_else(PoisonError::into_inner);
        if self.signs.is_lost.load(Relaxed) {
            return incoming.try_recv().ok();
        }
        loop {
            self.signs.heard.store(false, Relaxed);
            match incoming.recv_timeout(SILENCE) {
                Ok(message) => return Some(message),
                Err(RecvTimeoutError::Timeout) if self.signs.heard.load(Relaxed) => {}
                Err(_) => {
                    self.signs.is_lost.store(true, Relaxed);
                    return None;
                }
            }
        }
    }

    fn try_receive(&self) -> Option<ToRunner> {
        self.incoming.lock().ok()?.try_recv().ok()
    }

    fn must_stop(&self) -> bool {
        self.signs.must_stop.load(Relaxed)
    }

    fn is_lost(&self) -> bool {
        self.signs.is_lost.load(Relaxed)
    }
}

fn read(input: File, messages: &SyncSender<ToRunner>, signs: &Signs) {
    let mut input = BufReader::with_capacity(1 << 16, Noticing { input, signs });
    while let Ok(message) = frame::read(&mut input) {
        match message {
            ToRunner::Heartbeat => {}
            ToRunner::Stop => signs.must_stop.store(true, Relaxed),
            message => drop(messages.send(message)),
        }
    }
    signs.is_lost.store(true, Relaxed);
}

/// Counts any byte as a sign of life, since one large frame can take long on a slow link.
struct Noticing<'a> {
    input: File,
    signs: &'a Signs,
}

impl io::Read for Noticing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.signs.heard.store(true, Relaxed);
        Ok(count)
    }
}

fn write(mut output: File, frames: &Receiver<Outgoing>) {
    let heartbeat = frame::encode(&FromRunner::Heartbeat).unwrap_or_default();
    loop {
        let (mut bytes, mut may_wait) = match frames.recv_timeout(HEARTBEAT) {
            Ok(first) => (first.frame, first.may_wait),
            Err(RecvTimeoutError::Timeout) => (heartbeat.clone(), false),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let deadline = Instant::now() + GATHERING;
        while may_wait && let Some(left) = deadline.checked_duration_since(Instant::now()) {
            for next in frames.try_iter() {
                bytes.extend(next.frame);
                may_wait &= next.may_wait;
            }
            // Waiting on the channel would wake this thread for each result.
            if may_wait {
                thread::park_timeout(left);
            }
        }
        // One write for all that is waiting, and so one SSH packet.
        bytes.extend(frames.try_iter().flat_map(|next| next.frame));
        if output.write_all(&bytes).is_err() {
            return;
        }
    }
}

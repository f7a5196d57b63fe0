//! The byte pipe to a runner that has greeted.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::channel::{Channel, Deadline, Event, Hold, OnClose, Output};
use super::connection::Connection;
use crate::memo::lock;
use crate::protocol::Edition;

/// Reads and writes fail with `TimedOut` when the host has been silent for too long.
pub struct Pipe {
    pub reader: Box<dyn Read + Send>,
    pub writer: Box<dyn Write + Send>,
    pub link: Link,
}

/// Dropping this closes the pipe. What was written is sent, but no answer is waited for.
pub struct Link {
    errors: Arc<Mutex<Tail>>,
    _hold: Hold,
    pub(super) started: Started,
}

/// Which runner is at the other end, and by what way.
pub(super) struct Started {
    pub connection: Connection,
    pub edition: Edition,
    pub is_wiped: bool,
}

impl Link {
    /// The end of what the far side wrote to its standard error.
    pub fn last_errors(&self) -> String {
        lock(&self.errors).text()
    }

    /// Whether the user asked that this run leave nothing on the host.
    pub fn is_wiped(&self) -> bool {
        self.started.is_wiped
    }

    pub fn edition(&self) -> Edition {
        self.started.edition
    }
}

impl Pipe {
    /// `unread` is what arrived together with the greeting.
    pub(super) fn new(
        mut channel: Channel,
        unread: Vec<u8>,
        silence: Duration,
        started: Started,
    ) -> Self {
        let errors = Arc::default();
        channel.input.bound = silence;
        channel.hold.on_close = OnClose::LetFinish;
        let reader = Reader {
            output: channel.output,
            unread: Cursor::new(unread),
            errors: Arc::clone(&errors),
            silence,
        };
        Self {
            reader: Box::new(reader),
            writer: Box::new(channel.input),
            link: Link {
                errors,
                started,
                _hold: channel.hold,
            },
        }
    }
}

struct Reader {
    output: Output,
    unread: Cursor<Vec<u8>>,
    errors: Arc<Mutex<Tail>>,
    silence: Duration,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let deadline = Deadline::after(self.silence);
        loop {
            let count = self.unread.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.output.next(Some(deadline))? {
                Some(Event::Stdout(bytes)) => self.unread = Cursor::new(bytes),
                Some(Event::Stderr(bytes)) => lock(&self.errors).push(&bytes),
                Some(Event::Exit(_)) => {}
                None => return Ok(0),
            }
        }
    }
}

/// The last of a stream, kept to explain a failure.
#[derive(Default)]
pub(super) struct Tail(VecDeque<u8>);

impl Tail {
    const LENGTH: usize = 2000;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::LENGTH));
    }

    pub fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.0.make_contiguous());
        super::error::printable(text.trim())
    }
}

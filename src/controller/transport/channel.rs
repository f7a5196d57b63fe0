//! The input and output of a running command, as blocking calls that each have a time limit.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

/// How many pieces of output wait for a slow reader before the far side is held back.
const QUEUED_EVENTS: usize = 32;
/// Only a link that is stuck takes this long to let go.
const LONGEST_CLOSE: Duration = Duration::from_millis(250);

/// The threads that move bytes. Every end of a channel holds them, so that they outlive it.
pub struct Runtime {
    handle: Handle,
    owned: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub fn start() -> io::Result<Arc<Self>> {
        let owned = Builder::new_multi_thread().enable_all().build()?;
        Ok(Arc::new(Self {
            handle: owned.handle().clone(),
            owned: Some(owned),
        }))
    }

    /// The future runs on the calling host's own thread, so it may block to ask the user.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.handle.block_on(future)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // An ordinary drop would wait for name look-ups that have already been given up on.
        if let Some(owned) = self.owned.take() {
            owned.shutdown_background();
        }
    }
}

pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(i32),
}

pub struct Channel {
    pub input: Input,
    pub output: Output,
    pub hold: Hold,
}

/// Dropping this ends the channel, once what was written to it has left this process.
pub struct Hold {
    runtime: Arc<Runtime>,
    release: Option<oneshot::Sender<OnClose>>,
    served: watch::Receiver<()>,
    pub on_close: OnClose,
}

/// What becomes of a program that is still running when its channel ends.
#[derive(Clone, Copy, PartialEq)]
pub enum OnClose {
    Kill,
    LetFinish,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(release) = self.release.take() {
            let _ = release.send(self.on_close);
        }
        let _ = self
            .runtime
            .block_on(async { timeout(LONGEST_CLOSE, self.served.changed()).await });
    }
}

impl Channel {
    /// Spawns `serve`, which sends on the command's output until that ends or its second argument
    /// says that the [`Hold`] was dropped.
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        runtime: &Arc<Runtime>,
        sink: impl AsyncWrite + Send + 'static,
        bound: Duration,
        serve: impl FnOnce(mpsc::Sender<Event>, oneshot::Receiver<OnClose>) -> F,
    ) -> Self {
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let (release, released) = oneshot::channel();
        let (serving, served) = watch::channel(());
        let task = serve(sender, released);
        runtime.handle.spawn(async move {
            task.await;
            drop(serving);
        });
        Self {
            input: Input {
                runtime: runtime.clone(),
                sink: Some(Box::pin(sink)),
                served: served.clone(),
                bound,
            },
            output: Output {
                runtime: runtime.clone(),
                events,
            },
            hold: Hold {
                runtime: runtime.clone(),
                release: Some(release),
                served,
                on_close: OnClose::Kill,
            },
        }
    }
}

/// The command's standard input, which is closed by dropping this.
pub struct Input {
    runtime: Arc<Runtime>,
    sink: Option<std::pin::Pin<Box<dyn AsyncWrite + Send>>>,
    served: watch::Receiver<()>,
    /// How long a write may make no progress.
    pub bound: Duration,
}

impl Write for Input {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sink = self.sink.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = self.served.changed() => Err(io::ErrorKind::BrokenPipe.into()),
                written = timeout(self.bound, sink.write(bytes)) => written.map_err(|_| silent(self.bound))?,
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let Some(mut sink) = self.sink.take() {
            self.runtime
                .handle
                .spawn(async move { sink.shutdown().await });
        }
    }
}

pub struct Output {
    runtime: Arc<Runtime>,
    events: mpsc::Receiver<Event>,
}

/// A bound that starts now and holds over several waits.
#[derive(Clone, Copy)]
pub struct Deadline {
    at: Instant,
    bound: Duration,
}

impl Deadline {
    pub fn after(bound: Duration) -> Self {
        Self {
            at: Instant::now() + bound,
            bound,
        }
    }
}

impl Output {
    /// Gives `None` once the command has ended or the link has closed.
    /// Without a deadline it waits for ever, and leaves a dead host to the keepalives.
    pub fn next(&mut self, deadline: Option<Deadline>) -> io::Result<Option<Event>> {
        let Some(deadline) = deadline else {
            return Ok(self.events.blocking_recv());
        };
        // A timeout alone never fires on a command that prints without pause.
        if Instant::now() > deadline.at {
            return Err(silent(deadline.bound));
        }
        let event = self
            .runtime
            .block_on(async { timeout_at(deadline.at, self.events.recv()).await });
        event.map_err(|_| silent(deadline.bound))
    }
}

pub fn silent(bound: Duration) -> io::Error {
    let message = format!("timed out: no answer for {} seconds", bound.as_secs_f32());
    io::Error::new(io::ErrorKind::TimedOut, message)
}

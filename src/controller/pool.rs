//! The worker threads on which hosts are visited and rendered.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// A host's thread renders templates, whose limits on recursion count on this much stack. It is
/// address space, and takes memory only as far as it is used.
pub const STACK_SIZE: usize = 256 << 20;

const TICK: Duration = Duration::from_secs(1);

/// Works on up to `most` items at once, in their order, and shows events on the calling thread.
/// A second without an event is shown as `None`.
pub fn each<T: Sync, E: Send>(
    most: usize,
    items: &[T],
    work: impl Fn(usize, &T, &Sender<E>) + Sync,
    mut show: impl FnMut(Option<E>),
) {
    raise_descriptor_limit();
    let next = AtomicUsize::new(0);
    let work_through = |sender: Sender<E>| {
        let take =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|place| *place < items.len());
        while let Some(place) = take() {
            work(place, &items[place], &sender);
        }
    };
    let (sender, events) = mpsc::channel();
    thread::scope(|threads| {
        for started in 0..most.min(items.len()) {
            let own = sender.clone();
            let worker = thread::Builder::new().stack_size(STACK_SIZE);
            if let Err(error) = worker.spawn_scoped(threads, || work_through(own)) {
                log::warn!("working on fewer hosts at once than asked: {error}");
                if started == 0 {
                    work_through(sender.clone());
                }
                break;
            }
        }
        drop(sender);
        loop {
            match events.recv_timeout(TICK) {
                Ok(event) => show(Some(event)),
                Err(RecvTimeoutError::Timeout) => show(None),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
}

/// The same for work that only computes, on every core. The results keep the items' order.
pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    map_at_once(cores, items, work)
}

pub fn map_at_once<T: Sync, R: Send + Sync>(
    most: usize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| std::sync::OnceLock::new()).collect();
    each(
        most,
        items,
        |place, item, _: &Sender<()>| drop(results[place].set(work(item))),
        drop,
    );
    results
        .into_iter()
        .filter_map(|result| result.into_inner())
        .collect()
}

/// The usual soft limit, 256 on macOS, is too low for a few hundred hosts at once.
fn raise_descriptor_limit() {
    const WANTED: u64 = 10_240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < WANTED
    {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(WANTED), hard);
    }
}

//! The runner's main loop, the engine, the lock and the journal.

mod engine;
#[cfg_attr(feature = "controller", allow(dead_code))]
pub mod grow;
mod holder;
#[allow(clippy::disallowed_methods)]
mod journal;
#[cfg_attr(feature = "controller", allow(dead_code))]
pub mod light;
mod link;
#[allow(clippy::disallowed_methods)]
mod lock;
#[cfg_attr(feature = "controller", allow(dead_code))]
pub mod offline;
mod peer;
mod remote;
#[allow(clippy::disallowed_methods)]
pub mod startup;
mod syslog;
#[allow(clippy::disallowed_methods)]
mod word;

use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::stat::{Mode, umask};

use crate::modules::file::SHOWS_NEW_FILES;
use crate::modules::job::KeptIn;
use crate::modules::{functions, plug_in};
use crate::protocol::{
    Bundle, CallError, Edition, FromRunner, Grains, Locking, Refusal, Returned, RunOptions,
    ToRunner, Word,
};
use crate::system::undo::kept::Shelf;
use crate::system::{Act, grains};
use journal::{Journal, Record};
use link::Link;
use lock::Lock;
use peer::Peer;
use remote::Remote;

/// Enough for the deepest value that a message may hold.
const STACK_SIZE: usize = 8 << 20;

pub fn main(arguments: &[String], edition: Edition) -> ExitCode {
    link_up(arguments, edition, serve)
}

fn link_up(arguments: &[String], edition: Edition, serve: fn(&Arc<dyn Peer>)) -> ExitCode {
    outlive_the_terminal();
    let Ok(peer) = startup::greet(arguments, edition).and_then(|()| Link::open()) else {
        return ExitCode::FAILURE;
    };
    serve(&peer);
    ExitCode::SUCCESS
}

/// A handler, unlike ignoring the signal, is not inherited by the commands that states run.
#[allow(unsafe_code)]
fn outlive_the_terminal() {
    extern "C" fn carry_on(_: libc::c_int) {}
    let handler = SigHandler::Handler(carry_on);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGHUP, Signal::SIGINT] {
        // SAFETY: the handler does nothing.
        let _ = unsafe { sigaction(signal, &action) };
    }
}

fn serve(peer: &Arc<dyn Peer>) {
    #[allow(clippy::disallowed_methods)]
    let machine = Rc::new(Act::grant());
    let mut journal = None;
    let mut unacknowledged = Vec::new();
    send_grains(peer);
    while let Some(message) = peer.receive() {
        match message {
            ToRunner::Configure { path, umask } => configure(&machine, path, umask),
            ToRunner::Apply(bundle, options) => {
                // What a preview gathered before it does not count.
                machine.accumulators.take();
                machine.changed();
                journal = Journal::open(options.journal_folder.as_deref());
                let shelf = journal
                    .as_ref()
                    .map(|journal| Shelf::beside(journal.folder()));
                shelf.iter().for_each(Shelf::tidy);
                machine.note::<KeptIn>().0.replace(shelf);
                SHOWS_NEW_FILES.store(
                    options.shows_new_files && options.is_preview,
                    Ordering::Relaxed,
                );
                let applied = apply(peer, &machine, &bundle, &options, journal.as_ref());
                let ended = applied.map(|record| unacknowledged.extend(record));
                peer.send(&FromRunner::Ended(ended));
            }
            ToRunner::Recall { jid, folder } => {
                journal = Journal::open(folder.as_deref());
                let record = journal.as_ref().and_then(|journal| journal.wait_for(&jid));
                peer.send(&FromRunner::Recalled(record.as_ref().map(Record::read)));
                unacknowledged.extend(record);
            }
            ToRunner::Announce(line) => syslog::write(&line),
            ToRunner::Confirm { name, folder } => {
                let word =
                    Journal::open(folder.as_deref()).map(|journal| journal.bring_word(&name));
                peer.send(&FromRunner::Confirmed(word.unwrap_or(Word::NotAwaited)));
            }
            ToRunner::Close { wipe } => {
                unacknowledged.into_iter().for_each(Record::discard);
                if let Some(journal) = journal.filter(|_| wipe) {
                    journal.wipe();
                }
                return;
            }
            question => answer(peer, &machine, question),
        }
    }
    unacknowledged.iter().for_each(Record::sync);
}

fn configure(machine: &Act, path: Option<String>, mask: Option<u32>) {
    if let Some(path) = path {
        let old = std::env::var("PATH").unwrap_or_default();
        let path = path.replace("${PATH}", &old).replace("$PATH", &old);
        let mut environment = machine.environment.borrow_mut();
        environment.insert("PATH".into(), Some(path));
    }
    if let Some(mask) = mask {
        umask(Mode::from_bits_truncate(mask as _));
    }
}

fn send_grains(peer: &Arc<dyn Peer>) {
    let collected = grains::collect();
    peer.send(&FromRunner::Grains(Grains {
        known: collected.grains,
        deferred: collected.deferred,
        warning: collected.warning,
    }));
}

/// Deals with what the controller may ask at any time, also while it renders for the runner.
fn answer(peer: &Arc<dyn Peer>, machine: &Rc<Act>, question: ToRunner) {
    let returned = match question {
        ToRunner::Call {
            function,
            call,
            attachments,
            is_streamed,
        } => {
            let remote = Remote::for_call(peer, machine, attachments);
            let outer = machine.set_controller(Some(Rc::new(remote)));
            let work = || functions::call(machine, &function, call);
            let returned = machine.echoing(peer.echo(is_streamed), work);
            machine.set_controller(outer);
            if functions::changes_grains(&function) {
                send_grains(peer);
            }
            returned.map_err(CallError::from)
        }
        ToRunner::Python { task, attachments } => {
            let remote = Remote::for_call(peer, machine, attachments);
            let outer = machine.set_controller(Some(Rc::new(remote)));
            let returned = plug_in::run(machine, &task, None);
            machine.set_controller(outer);
            returned.map_err(CallError::from)
        }
        ToRunner::ResolveGrains => Ok(Returned::from(grains::resolve_deferred())),
        ToRunner::PlanKey { folder } => match Journal::open(folder.as_deref()) {
            Some(journal) => journal
                .plan_key()
                .map(Returned::from)
                .map_err(CallError::from),
            None => Err(CallError::failed(Refusal::NoJournal)),
        },
        _ => return,
    };
    send_returned(peer, returned);
}

fn send_returned(peer: &Arc<dyn Peer>, returned: Result<Returned, CallError>) {
    if !peer.send(&FromRunner::Returned(returned)) {
        peer.send(&FromRunner::Returned(Err(CallError::failed(
            "the answer is too large",
        ))));
    }
}

/// Gives the records to discard once the controller has confirmed that it has their results.
fn apply(
    peer: &Arc<dyn Peer>,
    machine: &Rc<Act>,
    bundle: &Arc<Bundle>,
    options: &RunOptions,
    journal: Option<&Journal>,
) -> Result<Vec<Record>, Refusal> {
    if bundle.version != Bundle::VERSION {
        return Err(Refusal::Version(bundle.version));
    }
    if let Some((file, grant)) = &bundle.python {
        let refusal = |why: CallError| Refusal::NoPython {
            needed_by: file.clone(),
            cause: why.to_string(),
        };
        plug_in::worker(machine, grant).map_err(refusal)?;
    }
    let mut records = Vec::new();
    let Some(journal) = journal else {
        if !options.is_preview && options.locking != Locking::Concurrent {
            return Err(Refusal::NoJournal);
        }
        engine::run(peer, machine, bundle, options, None, None, None);
        return Ok(records);
    };

    let lock = Lock::take(journal.folder(), bundle, options, &**peer)?;
    for record in journal.abandoned() {
        peer.send(&FromRunner::Undelivered(record.read()));
        records.extend((!options.is_preview).then_some(record));
    }
    let record = match options.is_preview {
        true => None,
        false => journal.begin(&options.record_name()),
    };
    engine::run(
        peer,
        machine,
        bundle,
        options,
        Some(journal),
        record.as_ref(),
        lock.as_ref(),
    );
    if options.is_wiped && !journal.markers().is_empty() {
        peer.send(&FromRunner::Notice(
            "a restart is still owed, or another reaction, so the wipe leaves its marker".into(),
        ));
    }
    records.extend(record);
    Ok(records)
}

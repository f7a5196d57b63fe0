//! The runner's main loop, the engine, the lock and the journal.

pub mod engine;
mod journal;
mod link;
mod lock;
mod remote;
pub mod startup;

use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::stat::{Mode, umask};

use crate::protocol::{FromRunner, Grains, Locking, Package, Returned, ToRunner};
use crate::system::{Machine, grains};
use journal::{Journal, Record};
use link::Link;
use lock::Lock;
use remote::Remote;

/// Enough for the deepest value that a message may hold.
const STACK_SIZE: usize = 8 << 20;

pub fn main(arguments: &[String]) -> ExitCode {
    outlive_the_terminal();
    let Ok(link) = startup::greet(arguments).and_then(|()| Link::open()) else {
        return ExitCode::FAILURE;
    };
    serve(&link);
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

fn serve(link: &Arc<Link>) {
    let machine = Rc::new(Machine::default());
    let mut journal = None;
    let mut unacknowledged = Vec::new();
    send_grains(link);
    while let Some(message) = link.receive() {
        match message {
            ToRunner::Configure { path, umask: mask } => {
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
            ToRunner::Apply(package) => {
                // What a preview gathered before it does not count.
                machine.accumulators.take();
                machine.changed();
                journal = Journal::open(package.journal_folder.as_deref());
                let applied = apply(link, &machine, &package, journal.as_ref());
                let ended = applied.map(|record| unacknowledged.extend(record));
                link.send(&FromRunner::Ended(ended));
            }
            ToRunner::Recall { jid, folder } => {
                journal = Journal::open(folder.as_deref());
                let record = journal.as_ref().and_then(|journal| journal.wait_for(&jid));
                link.send(&FromRunner::Recalled(record.as_ref().map(Record::read)));
                unacknowledged.extend(record);
            }
            ToRunner::Close { wipe } => {
                unacknowledged.into_iter().for_each(Record::discard);
                if let Some(journal) = journal.filter(|_| wipe) {
                    journal.wipe();
                }
                return;
            }
            question => answer(link, &machine, question),
        }
    }
    unacknowledged.iter().for_each(Record::sync);
}

fn send_grains(link: &Link) {
    let collected = grains::collect();
    link.send(&FromRunner::Grains(Grains {
        known: collected.grains,
        deferred: collected.deferred,
        warning: collected.warning,
    }));
}

/// Deals with what the controller may ask at any time, also while it renders for the runner.
fn answer(link: &Arc<Link>, machine: &Rc<Machine>, question: ToRunner) {
    let returned = match question {
        ToRunner::Call {
            function,
            call,
            attachments,
            is_streamed,
        } => {
            let remote = Remote::for_call(link, machine, attachments);
            let outer = machine.set_controller(Some(Rc::new(remote)));
            let work = || crate::modules::functions::call(machine, &function, call);
            let returned = machine.echoing(link.echo(is_streamed), work);
            machine.set_controller(outer);
            if function.starts_with("grains.") {
                send_grains(link);
            }
            returned.map_err(|error| error.to_string())
        }
        ToRunner::ResolveGrains => Ok(Returned::from(grains::resolve_deferred())),
        _ => return,
    };
    if !link.send(&FromRunner::Returned(returned)) {
        link.send(&FromRunner::Returned(Err("the answer is too large".into())));
    }
}

/// Gives the records to discard once the controller has confirmed that it has their results.
fn apply(
    link: &Arc<Link>,
    machine: &Rc<Machine>,
    package: &Package,
    journal: Option<&Journal>,
) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    let Some(journal) = journal else {
        if !package.is_preview && package.locking != Locking::Concurrent {
            return Err("no folder is writable for the lock and the journal\n  \
                 hint: name one as `cachedir` in the host's `minion_opts`, \
                 or add concurrent=True to run without them"
                .into());
        }
        engine::run(link, machine, package, None, None);
        return Ok(records);
    };

    let _lock = Lock::take(journal.folder(), package, link)?;
    for record in journal.abandoned() {
        link.send(&FromRunner::Undelivered(record.read()));
        records.extend((!package.is_preview).then_some(record));
    }
    let record = match package.is_preview {
        true => None,
        false => journal.begin(&package.jid),
    };
    engine::run(link, machine, package, Some(journal), record.as_ref());
    if package.is_wiped && !journal.markers().is_empty() {
        link.send(&FromRunner::Notice(
            "a restart is still owed, or another reaction, so the wipe leaves its marker".into(),
        ));
    }
    records.extend(record);
    Ok(records)
}

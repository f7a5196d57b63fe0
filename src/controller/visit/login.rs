//! `--verify-login`: getting in a second time, which alone keeps a runner from undoing its run.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::{Failure, Host, Run, greet};
use crate::diagnostic::Diagnostic;
use crate::protocol::{Edition, FromRunner, RunOptions, ToRunner, WORD_DUE_WITHIN, Word};
use crate::render::Session;
use crate::roster::Target;

pub const CHECK: &str = "verify_login";

/// Few enough that a host which bans failed logins does not ban this one.
const TRIES: usize = 3;
/// A server that was told to reload may answer with its old settings for a moment, or not at all.
const SETTLING: Duration = Duration::from_secs(1);
const LONGEST_TRY: Duration = Duration::from_secs(10);
/// By then, a host that is cut off has let us back in.
pub const LONGEST_LOCK_OUT: Duration = WORD_DUE_WITHIN.saturating_add(Duration::from_secs(30));
pub const BETWEEN_KNOCKS: Duration = Duration::from_secs(5);

const UNDID_ITSELF: &str =
    "no fresh login reached the host in time, so it has undone the run by itself";

fn afresh(target: &Target) -> Target {
    let mut target = target.afresh();
    if let Ok(access) = &mut target.access {
        access.timeout.get_or_insert(LONGEST_TRY);
    }
    target
}

fn with_tries<T>(once: impl Fn() -> Result<T, Failure>) -> Result<T, Diagnostic> {
    let once = || {
        thread::sleep(SETTLING);
        once()
    };
    let tried = (1..TRIES).fold(once(), |tried, _| tried.or_else(|_| once()));
    tried.map_err(|failure| Diagnostic::new("a second login failed", failure))
}

pub fn verify(run: &Arc<Run>, target: &Target, starts_runner: bool) -> Result<(), Diagnostic> {
    let target = &afresh(target);
    with_tries(|| match starts_runner {
        true => greet(run, target),
        false => Ok(run
            .transport
            .run_raw(target, "exit", None, &|_| ())
            .map(drop)?),
    })
}

fn bring_word(host: &Host, options: &RunOptions) -> Result<Word, Failure> {
    let target = &afresh(&host.target);
    let pipe = host
        .run
        .transport
        .start_runner(target, Edition::Core, &|_| ())?;
    let (connection, _) = Connection::open(pipe, &host.run, target, Rc::new(|_| ()))?;
    connection.send(&ToRunner::Confirm {
        name: options.record_name(),
        folder: options.journal_folder.clone(),
    })?;
    match connection.receive(None, &|| ())? {
        FromRunner::Confirmed(word) => Ok(word),
        _ => Err(connection.misbehaved("it spoke out of turn").into()),
    }
}

/// Answers the runner, which is waiting. Gives the host's failure, if the login does not work.
pub fn verify_or_undo(
    host: &Rc<Host>,
    session: &Session,
    options: &RunOptions,
) -> Option<Diagnostic> {
    host.doing("verifying the login");
    let started = Instant::now();
    let brought = with_tries(|| bring_word(host, options));
    let works = matches!(brought, Ok(Word::InTime | Word::NotAwaited));
    let sent = host.connection.send(&ToRunner::LoginWorks(works));
    let fault = match brought {
        Ok(Word::TooLate) => Diagnostic::new("a second login came too late", ""),
        other => other.err()?,
    };

    host.doing("undoing the run");
    Some(
        match sent.and_then(|()| host.connection.receive(Some(session), &|| ())) {
            Ok(FromRunner::Undone(undone)) => {
                let fault = undone.lines().into_iter().fold(fault, Diagnostic::note);
                fault.note(match verify(&host.run, &host.target, true) {
                    Ok(()) => "the login works again",
                    Err(_) => "THE LOGIN STILL FAILS",
                })
            }
            _ => await_undo(host, options, started, fault),
        },
    )
}

/// With the link gone too, the host has to let us back in by itself.
fn await_undo(
    host: &Host,
    options: &RunOptions,
    started: Instant,
    fault: Diagnostic,
) -> Diagnostic {
    while started.elapsed() < LONGEST_LOCK_OUT && !host.run.is_interrupted() {
        thread::sleep(BETWEEN_KNOCKS);
        match bring_word(host, options) {
            Ok(Word::TooLate) => return fault.note(UNDID_ITSELF).note("the login works again"),
            Ok(Word::InTime) => {
                return fault.note("a later login worked in time, so the run stands");
            }
            Ok(Word::NotAwaited) => {
                return fault.note("a later login worked; whether the run was undone is unknown");
            }
            Err(_) => {}
        }
    }
    fault.note(still_locked_out())
}

fn still_locked_out() -> String {
    let seconds = WORD_DUE_WITHIN.as_secs();
    format!(
        "THE LOGIN STILL FAILS. The host undoes the run by itself {seconds} s after its last state"
    )
}

/// For a run whose runner did not get to ask, since its link was cut.
pub fn verify_unasked(host: &Host, options: &RunOptions, was_undone: bool) -> Option<Diagnostic> {
    match with_tries(|| bring_word(host, options)) {
        Ok(Word::TooLate) => Some(Diagnostic::new(UNDID_ITSELF, "").note("the login works again")),
        Ok(_) => None,
        Err(fault) if was_undone => Some(fault),
        Err(fault) => Some(fault.note(still_locked_out())),
    }
}

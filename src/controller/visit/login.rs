//! `--verify-login`: getting in a second time while the first connection can still undo the run.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::{Failure, Host, Run, greet};
use crate::diagnostic::Diagnostic;
use crate::protocol::{FromRunner, ToRunner};
use crate::render::Session;
use crate::roster::Target;

pub const CHECK: &str = "verify_login";

/// Few enough that a host which bans failed logins does not ban this one.
const TRIES: usize = 3;
/// A server that was told to reload may answer with its old settings for a moment, or not at all.
const SETTLING: Duration = Duration::from_secs(1);
const LONGEST_TRY: Duration = Duration::from_secs(10);

pub fn verify(run: &Arc<Run>, target: &Target, starts_runner: bool) -> Result<(), Diagnostic> {
    let mut target = target.clone();
    if let Ok(access) = &mut target.access {
        access.timeout.get_or_insert(LONGEST_TRY);
        // The ssh program would otherwise pass through the connection that is already open.
        access.ssh_options.insert(0, "ControlPath none".into());
    }
    let once = || {
        thread::sleep(SETTLING);
        match starts_runner {
            true => greet(run, &target),
            false => run
                .transport
                .run_raw(&target, "exit", None, &|_| ())
                .map(drop)
                .map_err(Failure::from),
        }
    };
    let tried = (1..TRIES).fold(once(), |tried, _| tried.or_else(|_| once()));
    tried.map_err(|failure| Diagnostic::new("a second login failed", failure))
}

/// Answers the runner, which is waiting. Gives the host's failure, if the login does not work.
pub fn verify_or_undo(host: &Rc<Host>, session: &Session) -> Option<Diagnostic> {
    host.doing("verifying the login");
    let check = || verify(&host.run, &host.target, true);
    let verified = check();
    let sent = host
        .connection
        .send(&ToRunner::LoginWorks(verified.is_ok()));
    let fault = verified.err()?;

    host.doing("undoing the run");
    let undone = sent.and_then(|()| {
        loop {
            match host.connection.receive(Some(session), &|| ())? {
                FromRunner::Undone(lines) => return Ok(lines),
                FromRunner::Busy { .. } => {}
                _ => return Err(host.connection.misbehaved("it spoke out of turn")),
            }
        }
    });
    let fault = match undone {
        Ok(lines) if lines.is_empty() => {
            fault.note("the run changed no file that could be put back")
        }
        Ok(lines) => lines.into_iter().fold(fault, Diagnostic::note),
        Err(why) => fault.note(format!("whether the run was undone is unknown: {why}")),
    };
    Some(fault.note(match check() {
        Ok(()) => "the login works again",
        Err(_) => "THE LOGIN STILL FAILS",
    }))
}

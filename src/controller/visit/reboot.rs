//! Rebooting a host, where the controller sees how it goes.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use super::{Failure, Host};
use crate::declare::{Call, FromValue};
use crate::diagnostic::Diagnostic;
use crate::protocol::Returned;

const USUAL_PATIENCE: Duration = Duration::from_secs(600);
const TO_GO_DOWN: Duration = Duration::from_secs(60);
const BETWEEN_TRIES: Duration = Duration::from_secs(1);
const LONGEST_TRY: Duration = Duration::from_secs(10);

/// Gives the runner no grace, so that a refusal is heard. A link that drops is what was asked for.
fn begin(host: &Rc<Host>, mut call: Call) -> Result<Returned, Failure> {
    call.named.entry("grace").or_insert(0.into());
    // A link that was dead before the call must not pass for a host that is going down.
    host.call("test.ping", Call::default())?;
    match host.call("system.reboot", call) {
        Err(_) if host.connection.is_broken() => Ok("".into()),
        answer => answer,
    }
}

/// With `wait`, returns once the host answers with another boot ID.
pub fn perform(host: &Rc<Host>, mut call: Call) -> Result<Returned, Failure> {
    if !call
        .named
        .remove("wait")
        .is_some_and(|wait| wait.is_truthy())
    {
        return host.call("system.reboot", call);
    }
    let patience = call
        .named
        .remove("timeout")
        .map(Duration::from_value)
        .transpose();
    let patience = patience.map_err(|why| failed(format!("`timeout` {why}")))?;
    restart(host, call, patience.unwrap_or(USUAL_PATIENCE))?;
    Ok(true.into())
}

fn failed(why: String) -> Failure {
    Failure::Other(Diagnostic::new("system.reboot failed", why))
}

/// Returns once the host answers with another boot ID.
pub fn restart(host: &Rc<Host>, call: Call, patience: Duration) -> Result<(), Failure> {
    let boot_id = |host: &Rc<Host>| host.call("system.boot_id", Call::default());

    let minutes = call.named.get("at_time").or(call.positional.first());
    let minutes = minutes.and_then(|minutes| u32::from_value(minutes.clone()).ok());
    let delay = Duration::from_secs(u64::from(minutes.unwrap_or(0)) * 60);

    let old = boot_id(host)?;
    begin(host, call)?;
    host.doing("waiting for the host to come back");
    let due = Instant::now() + delay;
    let target = host.target.afresh().with_timeout(LONGEST_TRY);
    let mut last = String::from("it has not gone down");
    while Instant::now() < due + patience && !host.run.is_interrupted() {
        thread::sleep(BETWEEN_TRIES);
        let again = Host::reach(&host.run, &target, Rc::new(|_| ()), false);
        match again.and_then(|again| boot_id(&again)) {
            Ok(new) if new != old => return Ok(()),
            Ok(_) if Instant::now() > due + TO_GO_DOWN => {
                let seconds = TO_GO_DOWN.as_secs();
                return Err(failed(format!(
                    "the host has not gone down within {seconds} s"
                )));
            }
            Ok(_) => {}
            Err(failure) => last = failure.to_string(),
        }
    }
    Err(failed(format!(
        "the host is not back with a new boot ID: {last}"
    )))
}

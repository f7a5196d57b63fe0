//! The controller's part of `system.rebooted`: allowing it, rebooting, and taking the run up again.

use std::fs;
use std::rc::Rc;
use std::time::Duration;

use super::results::{Results, bare_report};
use super::{Work, send_and_collect};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::modules::system::functions::BOOT_ID;
use crate::modules::system::states::is_reboot;
use crate::protocol::{Leave, Locking, Outcome, Pause, RunOptions, ToRunner};
use crate::render::Session;
use crate::visit::{Failure, Host, reboot};

/// These would act on the old boot, or a second time.
const UNFIT_CONTROLS: [&str; 3] = ["parallel", "retry", "check_cmd"];

/// An error comes before any state has run.
pub fn leave(host: &Rc<Host>, work: &Work) -> Result<Leave, Failure> {
    let (bundle, mut has_any) = (&work.bundle, false);
    let states = bundle.steps.iter().map(|step| &bundle.states[step.state()]);
    for state in states.filter(|state| is_reboot(state)) {
        has_any = true;
        let mut unfit = UNFIT_CONTROLS.iter();
        let cause = match unfit.find(|name| state.controls.is_set(name)) {
            Some(name) => format!("`system.rebooted` cannot have `{name}`"),
            None if work.options.undo.is_any() => "it may reboot the host, and --undo-on-failure, \
                --keep-undo and --verify-login cannot undo a run across a reboot"
                .into(),
            None => continue,
        };
        let what = format!("`{}` of {}", state.id, state.sls);
        return Err(Failure::Compile(
            Diagnostic::cannot("apply", what, cause).into(),
        ));
    }
    Ok(if !has_any {
        Leave::NotGiven
    } else if is_controller(host)? {
        Leave::Withheld
    } else {
        Leave::Given
    })
}

/// The roster may reach this machine over SSH too, by any of its names.
fn is_controller(host: &Rc<Host>) -> Result<bool, Failure> {
    if host.target.is_local() {
        return Ok(true);
    }
    let its = host.call("system.boot_id", Call::default())?.value;
    Ok(fs::read_to_string(BOOT_ID).is_ok_and(|own| its.as_str() == Some(own.trim())))
}

/// Leaves no state without a result, unless `failhard` does.
pub fn go_on(host: &Rc<Host>, session: &Session, work: &Work, pause: Pause, results: &mut Results) {
    let step = pause.step;
    let patience = Duration::from_secs(pause.wish.timeout_seconds.into());
    let resumed = restart(host, patience).and_then(|again| {
        let mut facts = again.facts(&work.opts);
        facts.pillar = session.pillar();
        let session = again.session_over(facts);
        let options = RunOptions {
            // Half a run must not be dropped because another has got in first.
            locking: match work.options.locking {
                Locking::Concurrent => Locking::Concurrent,
                _ => Locking::Queue,
            },
            reboot: Leave::Used(pause.into()),
            ..work.options.clone()
        };
        let supplies = &host.connection.supplies;
        supplies.swap(&again.connection.supplies);
        let sent = ToRunner::Apply(work.bundle.clone(), options);
        let collected = send_and_collect(&again, &session, work, &sent, results);
        supplies.swap(&again.connection.supplies);
        collected
    });
    if let Err(failure) = resumed {
        results.add(bare_report(
            step,
            Outcome::failed(failure.to_string()),
            true,
        ));
        results.fill_in("Not run: the run did not get past the reboot");
    }
}

fn restart(host: &Rc<Host>, patience: Duration) -> Result<Rc<Host>, Failure> {
    // Once it has ended, the old runner has struck the results that arrived from its journal.
    host.connection.send(&ToRunner::Close { wipe: false })?;
    if host.connection.receive(None, &|| ()).is_ok() {
        return Err(host.connection.misbehaved("it spoke out of turn").into());
    }
    // A host that no longer takes a new login is better left running.
    let target = host.target.afresh();
    let reach = || Host::reach(&host.run, &target, host.observer.clone(), false);
    let before = reach()?;
    if host.run.is_interrupted() {
        return Err(Diagnostic::new("interrupted", "the host was not rebooted").into());
    }
    reboot::restart(&before, Call::default(), patience)?;
    drop(before);
    let again = reach()?;
    again.require_whole_grains()?;
    Ok(again)
}

//! `--health-check`: a command that has to succeed on a host before it counts as good.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::{Activity, Answer, Failure, Host, Observer, Run};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::roster::Target;
use crate::value::Value;

const BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// `host` is the open connection, which a raw command does not have.
pub(super) fn follow_up(
    run: &Arc<Run>,
    target: &Target,
    mut host: Option<Rc<Host>>,
    observer: &Observer,
    answer: Answer,
) -> Answer {
    // A runner that may have to undo its run has checked already.
    let is_checked = run.settings.undo.on_failure && matches!(answer, Answer::States(_));
    let Some(check) = run
        .settings
        .health_check
        .as_ref()
        .filter(|_| answer.is_success() && !is_checked)
    else {
        return answer;
    };
    observer(Activity::Doing("checking health".into()));
    let deadline = Instant::now() + check.patience;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let complaint = match try_once(
            run,
            target,
            &mut host,
            &check.command,
            left.max(BETWEEN_TRIES),
        ) {
            Ok(result) if result.get("retcode") == Some(&0.into()) => return answer,
            Ok(result) => {
                let [code, stdout, stderr] = ["retcode", "stdout", "stderr"]
                    .map(|key| result.get(key).cloned().unwrap_or_default());
                format!(
                    "`{}` ended with exit code {code}\n{stdout}\n{stderr}",
                    check.command
                )
            }
            Err(failure) => failure.to_string(),
        };
        if Instant::now() + BETWEEN_TRIES > deadline || run.is_interrupted() {
            return failing(answer, complaint.trim());
        }
        thread::sleep(BETWEEN_TRIES);
    }
}

pub(super) fn failing(answer: Answer, complaint: &str) -> Answer {
    answer.failing(
        "health_check",
        Diagnostic::new("the health check failed", complaint),
    )
}

fn try_once(
    run: &Arc<Run>,
    target: &Target,
    host: &mut Option<Rc<Host>>,
    command: &str,
    limit: Duration,
) -> Result<Value, Failure> {
    let Some(host) = host else {
        let output = run
            .transport
            .run_raw(target, command, Some(limit), &|_| ())?;
        return Ok(Answer::from(output).to_value());
    };
    // The job may have restarted the network, or the host.
    if host.connection.is_broken() {
        *host = Host::reach(run, target, Rc::new(|_| ()), false)?;
    }
    let call = Call::named(map! {"cmd" => command, "timeout" => limit.as_secs_f64()});
    let session = host.session(&map! {}, None)?;
    let returned = host.call_runner(&session, "cmd.run_all", call, false);
    returned
        .map(|returned| returned.value)
        .map_err(|why| Failure::Other(why.into()))
}

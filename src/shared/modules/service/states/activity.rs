//! `service.running` and `service.dead`

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread::sleep;
use std::time::Duration;

use super::{boot, effect, not_available, not_present_yet, upcoming};
use crate::modules::{Context, Plan};
use crate::protocol::Outcome;
use crate::system::services::{Action, Activity, Manager, Service};
use crate::system::text::Switch;
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

const OFFLINE: &str = "Running in OFFLINE mode. Nothing to do";

arguments! {
    /// `service.running` starts a service, and restarts it when a watched state changes.
    /// `service.dead` stops it.
    ///
    /// ```yaml
    /// nginx:
    ///   service.running:
    ///     - enable: True
    ///     - reload: True
    ///     - watch:
    ///       - file: /etc/nginx/nginx.conf
    /// ```
    pub struct Arguments {
        /// The service.
        name: String,
        /// Whether it starts at boot. By default that stays as it is.
        enable: Option<Switch>,
        /// A pattern for its command line, for an init script that cannot give its status.
        sig: Option<String>,
        /// Seconds to wait after starting or stopping it.
        init_delay: Option<Duration>,
        /// Answers a watched change with a reload instead of a restart.
        reload: bool = false,
        /// Makes that a `force-reload`.
        force: bool = false,
        /// Answers a watched change with a stop and a start, where init scripts are in use.
        full_restart: bool = false,
        /// Lifts a mask before starting it.
        unmask: bool = false,
        /// Lifts a runtime mask before starting it.
        unmask_runtime: bool = false,
        /// Does not wait for systemd to finish the job.
        no_block: bool = false,
        /// Chooses the service manager by the name of Salt's module, such as `debian_service`.
        provider: Option<String>,
        /// A common slip for `enable`, which fails the state.
        enabled: Option<Value>,
    }
    ignores ["timeout"]
    lacks ["runlevels", "root"]
}

pub fn running(context: &Context, state: Arguments) -> Result<Plan> {
    plan(context, state, Activity::Running)
}

pub fn dead(context: &Context, state: Arguments) -> Result<Plan> {
    plan(context, state, Activity::Stopped)
}

fn plan(context: &Context, state: Arguments, goal: Activity) -> Result<Plan> {
    let service = state.service()?;
    let name = &service.name;
    let should_run = goal == Activity::Running;
    if service.manager == Manager::Offline {
        return offline(context, &service, should_run, state.enable);
    }
    let Some(status) = service.recent_status(context, upcoming(context))? else {
        let absent = not_available(name);
        return Ok(match should_run {
            true => Plan::waiting_for(not_present_yet(name, "started"), absent),
            false => Plan::change(not_present_yet(name, "stopped"), |_| {
                Ok(Outcome::succeeded(absent))
            }),
        });
    };
    let masks = service.masks(
        should_run && state.unmask,
        should_run && state.unmask_runtime,
    );
    let is_stale = status.is_stale;
    let must_unmask = !masks.is_empty();
    let prepare = move |machine: &Act, service: &Service| {
        service.lift_masks(machine, &masks)?;
        if is_stale {
            service.reload_definition(machine)
        } else {
            Ok(())
        }
    };

    let mut touched = Vec::from_iter(must_unmask.then(|| effect(name, "masked", "unmasked")));
    let switch_at_boot = match state.enable {
        Some(Switch(wanted))
            if !service
                .recent_boot(context, upcoming(context))?
                .suits(wanted) =>
        {
            Some(wanted)
        }
        _ => None,
    };
    touched.extend(switch_at_boot.map(|wanted| boot::effect(name, wanted)));

    if status.activity != goal {
        touched.push(effect(name, condition(!should_run), condition(should_run)));
        let verb = if should_run { "start" } else { "be killed" };
        let preview = Outcome::pending(format!("Service {name} is set to {verb}"));
        return Ok(Plan::change(preview, move |machine| {
            prepare(machine, &service)?;
            state.switch(machine, &service, goal, must_unmask)
        })
        .touching(touched));
    }
    if let Some(wanted) = switch_at_boot {
        let must_restart = should_run && !context.changed_watches.is_empty();
        return Ok(Plan::change(boot::preview(name, wanted), move |machine| {
            prepare(machine, &service)?;
            let outcome = boot::settle_alone(machine, &service, wanted)?;
            // This change would keep the engine from calling `restart`.
            if must_restart && !outcome.changes.is_empty() {
                let restarted = restart(machine, state)?.apply(machine)?;
                let comment = format!("{}\n{}", outcome.comment, restarted.comment);
                return Ok(Outcome::new(restarted.verdict, comment).with_changes(outcome.changes));
            }
            Ok(outcome)
        })
        .touching(touched));
    }

    let mut comment = format!("The service {name} is already {}", condition(should_run));
    if should_run && state.unmask {
        comment = format!("{comment}\n{}", state.unmask_note(must_unmask));
    }
    let outcome = Outcome::succeeded(comment);
    if !is_stale && !must_unmask {
        return Ok(Plan::Settled(outcome));
    }
    let preview = match must_unmask {
        true => Outcome::pending(format!("Service {name} would be unmasked")),
        false => outcome.clone(),
    };
    Ok(Plan::change(preview, move |machine| {
        prepare(machine, &service).map(|()| outcome)
    })
    .touching(touched))
}

/// systemd is installed and not running. That is as meant only while an image is built.
fn offline(
    machine: &Observe,
    service: &Service,
    should_run: bool,
    enable: Option<Switch>,
) -> Result<Plan> {
    let name = &service.name;
    let is_met = || -> Result<bool> {
        Ok(match enable {
            Some(Switch(wanted)) if service.status(machine)?.is_some() => {
                service.boot(machine)?.suits(wanted)
            }
            _ => true,
        })
    };
    if !is_image_build(machine) && (should_run || !is_met()?) {
        refuse!(
            "systemd is not running, so {name} cannot be managed\n  \
             hint: while building an image, set SYSTEMD_OFFLINE=1 with `environ.setenv`"
        );
    }
    let warning = format!("systemd is not running, so {name} was left as it is");
    Ok(Plan::Settled(
        Outcome::succeeded(OFFLINE).with_warning(warning),
    ))
}

/// As systemd tells it: by its own variable, or by a root folder other than that of process 1.
fn is_image_build(machine: &Observe) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    machine.variables().remove("SYSTEMD_OFFLINE").as_deref() == Some("1")
        || identity("/proc/1/root").is_some_and(|root| Some(root) != identity("/"))
}

fn condition(is_running: bool) -> &'static str {
    if is_running { "running" } else { "dead" }
}

impl Arguments {
    pub fn validate(&self) -> Result<()> {
        if self.enabled.is_some() {
            refuse!(
                "Service {} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?",
                self.name
            );
        }
        Service::check_name(&self.name)
    }

    fn service(&self) -> Result<Service> {
        Ok(Service {
            signature: self.sig.clone().filter(|pattern| !pattern.is_empty()),
            no_block: self.no_block,
            ..Service::new(&self.name, self.provider.as_deref())?
        })
    }

    fn unmask_note(&self, was_masked: bool) -> String {
        let already = if was_masked { "" } else { "already " };
        let scope = if self.unmask_runtime { "runtime " } else { "" };
        format!("Service {} was {already}{scope}unmasked", self.name)
    }

    /// Starts or stops the service, and sees whether it did.
    fn switch(
        &self,
        machine: &Act,
        service: &Service,
        goal: Activity,
        was_masked: bool,
    ) -> Result<Outcome> {
        let name = &service.name;
        let should_run = goal == Activity::Running;
        match should_run {
            true => service.perform(machine, Action::Start)?,
            false => service.perform(machine, Action::Stop)?,
        }
        sleep(self.init_delay.unwrap_or_default());
        let activity = service.activity(machine)?;
        let is_there = activity == goal || (self.no_block && activity == Activity::Unsettled);
        let mut outcome = match (is_there, should_run) {
            (true, true) => Outcome::succeeded(format!("Started service {name}")),
            (true, false) => Outcome::succeeded(format!("Service {name} was killed")),
            (false, true) => Outcome::failed(format!("Service {name} failed to start")),
            (false, false) => Outcome::failed(format!("Service {name} failed to die")),
        };
        if is_there {
            outcome.changes = map! {name => should_run};
        }
        if let Some(Switch(wanted)) = self.enable {
            let condition = condition(is_there == should_run);
            outcome = boot::settle(machine, service, wanted, condition, outcome)?;
        }
        if should_run && let Some(delay) = self.init_delay.filter(|delay| !delay.is_zero()) {
            outcome.comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        if should_run && self.unmask {
            outcome.comment += &format!("\n{}", self.unmask_note(was_masked));
        }
        Ok(outcome)
    }

    /// The answer to a watched change.
    fn respond(
        self,
        service: Service,
        actions: &'static [Action],
        participle: &'static str,
    ) -> Plan {
        let preview = Outcome::pending(format!("Service is set to be {participle}"));
        let was_running = !matches!(actions, [Action::Start]);
        let touched = effect(&service.name, condition(was_running), participle);
        Plan::change(preview, move |machine| {
            service.reload_definition(machine)?;
            actions
                .iter()
                .try_for_each(|&action| service.perform(machine, action))?;
            sleep(self.init_delay.unwrap_or_default());
            // A one-shot service is started, and rightly stops again.
            let was_running = !matches!(actions, [Action::Start] | [Action::Stop]);
            let outcome = match was_running && service.activity(machine)? == Activity::Stopped {
                true => Outcome::failed(format!(
                    "Service {} was {participle}, and is no longer running",
                    service.name
                )),
                false => Outcome::succeeded(format!("Service {participle}")),
            };
            Ok(outcome.with_changes(map! {service.name => true}))
        })
        .touching([touched])
    }
}

pub fn restart(machine: &Observe, state: Arguments) -> Result<Plan> {
    let service = state.service()?;
    let (actions, participle): (&[_], _) = match service.manager {
        Manager::Offline => return Ok(Plan::unchanged(OFFLINE)),
        _ if service.activity(machine)? != Activity::Running => (&[Action::Start], "started"),
        _ if state.reload && state.force => (&[Action::ForceReload], "forcefully reloaded"),
        _ if state.reload => (&[Action::Reload], "reloaded"),
        Manager::SysV | Manager::OpenRc | Manager::OpenWrt if state.full_restart => {
            (&[Action::Stop, Action::Start], "fully restarted")
        }
        _ => (&[Action::Restart], "restarted"),
    };
    Ok(state.respond(service, actions, participle))
}

pub fn stop(machine: &Observe, state: Arguments) -> Result<Plan> {
    let service = state.service()?;
    Ok(match service.activity(machine)? {
        Activity::Stopped => Plan::unchanged("Service is already stopped"),
        _ => state.respond(service, &[Action::Stop], "stopped"),
    })
}

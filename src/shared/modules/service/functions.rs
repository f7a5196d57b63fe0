//! The `service` functions.

use crate::modules::Function;
use crate::system::services::{Action, Activity, Manager, Service, systemd};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value, pattern};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("service.start", start: Control),
    function!("service.stop", stop: Control),
    function!("service.restart", restart: Control),
    function!("service.reload", reload: Control),
    function!("service.force_reload", force_reload: Control),
    function!("service.enable", enable: Control),
    function!("service.disable", disable: Control),
    function!("service.status", status: Status),
    function!("service.available", available: Question),
    function!("service.missing", missing: Question),
    function!("service.enabled", enabled: Question),
    function!("service.disabled", disabled: Question),
    function!("service.show", show: Show),
    function!("service.mask", mask: Mask),
    function!("service.unmask", unmask: Mask),
    function!("service.masked", masked: Mask),
    function!("service.get_all", get_all: List),
    function!("service.get_running", get_running: List),
    function!("service.get_enabled", get_enabled: List),
    function!("service.get_disabled", get_disabled: List),
    function!("service.systemctl_reload", systemctl_reload: SystemctlReload),
];

arguments! {
    /// Starts, stops, restarts, reloads, enables or disables a service, as the function's name
    /// says, and returns `True`.
    ///
    /// ```sh
    /// salina '*' service.restart nginx
    /// ```
    struct Control {
        /// The service.
        name: String,
        /// Does not wait for systemd to finish the job.
        no_block: bool = false,
        /// Lifts a mask first.
        unmask: bool = false,
        /// Lifts a runtime mask first.
        unmask_runtime: bool = false,
    }
    lacks ["root"]
}

impl Control {
    fn prepare(self, machine: &Act) -> Result<Service> {
        let service = Service {
            no_block: self.no_block,
            ..Service::new(&self.name, None)?
        };
        service.lift_masks(machine, &service.masks(self.unmask, self.unmask_runtime))?;
        service.reload_definition(machine)?;
        Ok(service)
    }

    fn perform(self, machine: &Act, action: Action) -> Result<bool> {
        self.prepare(machine)?
            .perform(machine, action)
            .map(|()| true)
    }
}

fn start(machine: &Act, call: Control) -> Result<bool> {
    call.perform(machine, Action::Start)
}

fn stop(machine: &Act, call: Control) -> Result<bool> {
    call.perform(machine, Action::Stop)
}

fn restart(machine: &Act, call: Control) -> Result<bool> {
    call.perform(machine, Action::Restart)
}

fn reload(machine: &Act, call: Control) -> Result<bool> {
    call.perform(machine, Action::Reload)
}

fn force_reload(machine: &Act, call: Control) -> Result<bool> {
    call.perform(machine, Action::ForceReload)
}

fn enable(machine: &Act, call: Control) -> Result<bool> {
    call.prepare(machine)?
        .set_enabled(machine, true)
        .map(|()| true)
}

fn disable(machine: &Act, call: Control) -> Result<bool> {
    call.prepare(machine)?
        .set_enabled(machine, false)
        .map(|()| true)
}

arguments! {
    /// Returns whether a service runs. For a pattern, returns a mapping.
    ///
    /// ```sh
    /// salina '*' service.status nginx
    /// ```
    struct Status {
        /// The service, or a pattern.
        name: String,
        /// A pattern for its command line, for an init script that cannot give its status.
        sig: Option<String>,
    }
}

fn status(machine: &Observe, call: Status) -> Result<Value> {
    let runs = |name: &str| {
        let service = Service {
            signature: call.sig.clone(),
            ..Service::new(name, None)?
        };
        Ok(service.activity(machine)? == Activity::Running)
    };
    if !call.name.contains(['*', '?', '[']) {
        return runs(&call.name).map(Value::Bool);
    }
    let names = concrete_services().filter(|name| pattern::glob(&call.name, name));
    let answers = names.map(|name| Ok((name.clone(), runs(&name)?)));
    answers.collect::<Result<Map>>().map(Value::Map)
}

arguments! {
    /// Returns whether a service is available, missing, enabled or disabled, as the function's name
    /// says.
    ///
    /// ```sh
    /// salina '*' service.enabled nginx
    /// ```
    struct Question {
        /// The service.
        name: String,
    }
    lacks ["root"]
}

fn available(machine: &Observe, call: Question) -> Result<bool> {
    Service::new(&call.name, None)?.exists(machine)
}

fn missing(machine: &Observe, call: Question) -> Result<bool> {
    available(machine, call).map(|is| !is)
}

fn enabled(machine: &Observe, call: Question) -> Result<bool> {
    Service::new(&call.name, None)?.is_enabled(machine)
}

fn disabled(machine: &Observe, call: Question) -> Result<bool> {
    enabled(machine, call).map(|is| !is)
}

arguments! {
    /// Returns the properties of a systemd unit, as text.
    ///
    /// ```sh
    /// salina '*' service.show nginx
    /// ```
    struct Show {
        /// The unit.
        name: String,
    }
}

fn show(machine: &Observe, call: Show) -> Result<Map> {
    systemd::properties(machine, &Service::new(&call.name, None)?.name, None)
}

arguments! {
    /// Masks or unmasks a systemd unit. `service.masked` returns whether it is masked.
    ///
    /// ```sh
    /// salina '*' service.mask apt-daily.timer
    /// ```
    struct Mask {
        /// The unit.
        name: String,
        /// Concerns the mask that lasts until the next boot.
        runtime: bool = false,
    }
    lacks ["root"]
}

fn mask(machine: &Act, call: Mask) -> Result<bool> {
    Service::new(&call.name, None)?
        .set_masked(machine, call.runtime, true)
        .map(|()| true)
}

fn unmask(machine: &Act, call: Mask) -> Result<bool> {
    Service::new(&call.name, None)?
        .set_masked(machine, call.runtime, false)
        .map(|()| true)
}

fn masked(_: &Observe, call: Mask) -> Result<bool> {
    Service::new(&call.name, None)?.is_masked(call.runtime)
}

arguments! {
    /// Returns the names of all, the running, the enabled or the disabled services, as the
    /// function's name says.
    ///
    /// ```sh
    /// salina '*' service.get_enabled
    /// ```
    struct List {}
    lacks ["root"]
}

fn get_all(_: &Observe, _: List) -> Result<Vec<String>> {
    Ok(Manager::detect().all())
}

fn get_running(machine: &Observe, _: List) -> Result<Vec<String>> {
    match Manager::detect() {
        Manager::Systemd => systemd::list(machine, "list-units", "running"),
        // Many of its scripts only act at boot, and have no status.
        Manager::OpenWrt => select(|it| Ok(matches!(it.activity(machine), Ok(Activity::Running)))),
        _ => select(|service| Ok(service.activity(machine)? == Activity::Running)),
    }
}

fn get_enabled(machine: &Observe, _: List) -> Result<Vec<String>> {
    by_boot_setting(machine, true)
}

fn get_disabled(machine: &Observe, _: List) -> Result<Vec<String>> {
    by_boot_setting(machine, false)
}

fn by_boot_setting(machine: &Observe, enabled: bool) -> Result<Vec<String>> {
    match Manager::detect() {
        Manager::Systemd | Manager::Offline => systemd::list(
            machine,
            "list-unit-files",
            if enabled { "enabled" } else { "disabled" },
        ),
        _ => select(|service| Ok(service.is_enabled(machine)? == enabled)),
    }
}

/// Leaves out templates such as `getty@`, and the root mount `-.mount`.
fn concrete_services() -> impl Iterator<Item = String> {
    let all = Manager::detect().all().into_iter();
    all.filter(|name| !name.ends_with('@') && !name.contains("@.") && !name.starts_with('-'))
}

fn select(test: impl Fn(&Service) -> Result<bool>) -> Result<Vec<String>> {
    let mut selected = Vec::new();
    for name in concrete_services() {
        selected.extend(test(&Service::new(&name, None)?)?.then_some(name));
    }
    Ok(selected)
}

arguments! {
    /// Has systemd read its unit files again.
    ///
    /// ```sh
    /// salina '*' service.systemctl_reload
    /// ```
    struct SystemctlReload {}
}

fn systemctl_reload(machine: &Act, _: SystemctlReload) -> Result<bool> {
    systemd::daemon_reload(machine).map(|()| true)
}

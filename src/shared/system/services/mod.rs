//! The machine's service manager, whichever it is.

mod openrc;
mod openwrt;
mod survey;
pub mod systemd;
mod sysv;

use std::fs;
use std::path::Path;

use super::files::names_in;
use super::files::text_of;
use super::process::which;
use super::{Act, Error, Observe, Result};
use crate::refuse;
use crate::value::Value;
use crate::value::pattern::{Flags, Regex};

pub use survey::Upcoming;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Running,
    Stopped,
    /// Starting, stopping, or waiting to be restarted after a crash.
    Unsettled,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub activity: Activity,
    /// Whether the manager has yet to read the service's definition as it is on disk.
    pub is_stale: bool,
}

/// Whether a service starts at boot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boot {
    Enabled,
    Disabled,
    /// Enabled in a way that the next boot forgets.
    UntilReboot,
    /// It has no such setting: other units start it, or none does.
    Fixed,
}

impl Boot {
    fn of(is_enabled: bool) -> Self {
        if is_enabled {
            Self::Enabled
        } else {
            Self::Disabled
        }
    }

    /// Whether enabling or disabling it would change nothing.
    pub fn suits(self, enabled: bool) -> bool {
        self == Self::of(enabled) || self == Self::Fixed
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
}

impl Action {
    fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Systemd,
    OpenRc,
    OpenWrt,
    SysV,
    /// systemd is installed and not running, as while an image is built.
    Offline,
}

impl Manager {
    pub fn detect() -> Self {
        if Path::new("/run/systemd/system").exists() {
            Self::Systemd
        } else if which("rc-service").is_some() {
            Self::OpenRc
        } else if Path::new("/etc/rc.common").exists() {
            Self::OpenWrt
        } else if which("systemctl").is_some() {
            Self::Offline
        } else {
            Self::SysV
        }
    }

    /// The one behind a module's name in Salt's `provider` argument.
    fn named(provider: &str) -> Option<Self> {
        match provider {
            "systemd_service" => Some(Self::Systemd),
            "gentoo_service" => Some(Self::OpenRc),
            "debian_service" | "rh_service" | "linux_service" => Some(Self::SysV),
            _ => None,
        }
    }

    /// Every service's name, sorted.
    pub fn all(self) -> Vec<String> {
        let mut names = sysv::scripts();
        if matches!(self, Self::Systemd | Self::Offline) {
            names.extend(systemd::units());
        }
        names.sort();
        names.dedup();
        names
    }
}

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    pub manager: Manager,
    /// A pattern for the service's command line, where its script cannot tell whether it runs.
    pub signature: Option<String>,
    /// Has systemd queue the job without waiting for it.
    pub no_block: bool,
}

impl Service {
    pub fn check_name(name: &str) -> Result<()> {
        let is_odd = |c: char| c.is_control() || matches!(c, '/' | '*' | '?' | '[');
        if name.is_empty() || name.starts_with('-') || name.contains(is_odd) {
            refuse!(
                "{} cannot be the name of a service",
                Value::from(name).repr()
            );
        }
        Ok(())
    }

    pub fn new(name: &str, provider: Option<&str>) -> Result<Self> {
        Self::check_name(name)?;
        let named = provider.and_then(Manager::named);
        let manager = match named.unwrap_or_else(Manager::detect) {
            Manager::Offline if sysv::script(name).is_some() => Manager::SysV,
            manager => manager,
        };
        Ok(Self {
            name: name.into(),
            manager,
            signature: None,
            no_block: false,
        })
    }

    /// `None` if there is no such service.
    pub fn status(&self, machine: &Observe) -> Result<Option<Status>> {
        let is_running = match (self.manager, &self.signature) {
            (Manager::Systemd, _) => return systemd::status(machine, &self.name),
            (Manager::Offline, _) if systemd::has_unit_file(&self.name) => false,
            _ if sysv::script(&self.name).is_none() => return Ok(None),
            (_, Some(pattern)) => has_process(pattern)?,
            (Manager::OpenRc, None) => openrc::is_running(machine, &self.name)?,
            (Manager::OpenWrt, None) => openwrt::is_running(machine, &self.name)?,
            (_, None) => sysv::is_running(machine, &self.name)?,
        };
        let activity = match is_running {
            true => Activity::Running,
            false => Activity::Stopped,
        };
        let is_stale = false;
        Ok(Some(Status { activity, is_stale }))
    }

    /// The same for a planner, which may get a recent answer, and asks for later states too.
    pub fn recent_status<'a>(
        &self,
        machine: &Observe,
        later: impl Iterator<Item = Upcoming<'a>>,
    ) -> Result<Option<Status>> {
        match self.manager {
            Manager::Systemd => survey::status(machine, &self.name, later),
            _ => self.status(machine),
        }
    }

    /// [`Self::boot`] in the same way.
    pub fn recent_boot<'a>(
        &self,
        machine: &Observe,
        later: impl Iterator<Item = Upcoming<'a>>,
    ) -> Result<Boot> {
        match self.manager {
            Manager::Systemd => survey::boot(machine, &self.name, later),
            _ => self.boot(machine),
        }
    }

    pub fn exists(&self, machine: &Observe) -> Result<bool> {
        match self.manager {
            Manager::Systemd | Manager::Offline => Ok(self.status(machine)?.is_some()),
            _ => Ok(sysv::script(&self.name).is_some()),
        }
    }

    pub fn activity(&self, machine: &Observe) -> Result<Activity> {
        Ok(self
            .status(machine)?
            .map_or(Activity::Stopped, |status| status.activity))
    }

    pub fn boot(&self, machine: &Observe) -> Result<Boot> {
        Ok(Boot::of(match self.manager {
            Manager::Systemd | Manager::Offline => return systemd::boot(machine, &self.name),
            Manager::OpenRc => openrc::is_enabled(&self.name),
            Manager::OpenWrt => openwrt::is_enabled(machine, &self.name)?,
            Manager::SysV => sysv::is_enabled(&self.name),
        }))
    }

    pub fn is_enabled(&self, machine: &Observe) -> Result<bool> {
        Ok(self.boot(machine)?.suits(true))
    }

    pub fn set_enabled(&self, machine: &Act, enabled: bool) -> Result<()> {
        match self.manager {
            Manager::Systemd | Manager::Offline => {
                systemd::set_enabled(machine, &self.name, enabled)
            }
            Manager::OpenRc => openrc::set_enabled(machine, &self.name, enabled),
            Manager::OpenWrt => openwrt::set_enabled(machine, &self.name, enabled),
            Manager::SysV => sysv::set_enabled(machine, &self.name, enabled),
        }
    }

    /// Has systemd read the unit files again, if this service's changed.
    pub fn reload_definition(&self, machine: &Act) -> Result<()> {
        if self.manager == Manager::Systemd && self.status(machine)?.is_some_and(|s| s.is_stale) {
            systemd::daemon_reload(machine)?;
        }
        Ok(())
    }

    pub fn perform(&self, machine: &Act, action: Action) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemd::perform(machine, &self.name, action, self.no_block),
            Manager::OpenRc => openrc::perform(machine, &self.name, action),
            // Its scripts answer a word that they do not know with their usage, and exit with 0.
            Manager::OpenWrt if action == Action::ForceReload => {
                self.perform(machine, Action::Reload)
            }
            Manager::SysV | Manager::OpenWrt => sysv::perform(machine, &self.name, action),
            Manager::Offline => refuse!(
                "cannot {} {}: systemd is not running",
                action.word(),
                self.name
            ),
        }
    }

    /// A runtime mask lasts until the next boot.
    pub fn is_masked(&self, runtime: bool) -> Result<bool> {
        if !matches!(self.manager, Manager::Systemd | Manager::Offline) {
            refuse!("Service masking not available on this minion");
        }
        Ok(systemd::is_masked(&self.name, runtime))
    }

    /// Those of the lasting and the runtime mask that are asked about and in place.
    pub fn masks(&self, lasting: bool, runtime: bool) -> Vec<bool> {
        let asked = [lasting.then_some(false), runtime.then_some(true)];
        let is_in_place = |&runtime: &bool| systemd::is_masked(&self.name, runtime);
        asked.into_iter().flatten().filter(is_in_place).collect()
    }

    pub fn lift_masks(&self, machine: &Act, masks: &[bool]) -> Result<()> {
        masks
            .iter()
            .try_for_each(|&runtime| self.set_masked(machine, runtime, false))
    }

    pub fn set_masked(&self, machine: &Act, runtime: bool, masked: bool) -> Result<()> {
        if self.is_masked(runtime)? != masked {
            systemd::set_masked(machine, &self.name, runtime, masked)?;
        }
        if self.is_masked(runtime)? != masked {
            let verb = if masked { "mask" } else { "unmask" };
            refuse!("Failed to {verb} service {}", self.name);
        }
        Ok(())
    }
}

/// Whether another process's command line matches.
fn has_process(pattern: &str) -> Result<bool> {
    let invalid = |error| Error::Refused(format!("`sig` is no usable pattern: {error}"));
    let regex = Regex::new(pattern, Flags::default()).map_err(invalid)?;
    let is_other = |name: &String| name.parse().is_ok_and(|pid: u32| pid != std::process::id());
    for pid in names_in("/proc").into_iter().filter(is_other) {
        let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let line = text_of(&words).replace('\0', " ");
        if regex.search(line.trim_end()).map_err(invalid)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

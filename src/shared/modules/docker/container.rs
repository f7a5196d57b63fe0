//! One container, and what can be done to it.

use std::thread;
use std::time::Duration;

use super::compare::{self, Field, is_anonymous};
use super::daemon::{Daemon, escaped, filter, parsed};
use super::endpoints::Networks;
use super::image::Image;
use super::{Document, effect, put};
use crate::protocol::{Effect, Fingerprint};
use crate::refuse;
use crate::system::{Act, Result};
use crate::value::{Map, Value};

const LABELS: &str = "Config.Labels";
/// A container has started once it has stayed up for this long.
const PROBATION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Running,
    Paused,
    Stopped,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
        }
    }
}

/// The daemon's report of a container, from when it was looked up.
pub struct Container(pub Value);

impl Container {
    /// By its exact name: asked for `db`, a daemon also answers with a container whose ID starts so.
    pub fn find(daemon: &Daemon, name: &str) -> Result<Option<Self>> {
        let near = daemon.get(&format!("/containers/json?all=1&{}", filter("name", name)))?;
        let name = Value::from(format!("/{name}"));
        let mut near = near.as_items().iter();
        let found = near.find(|it| it.at("Names").as_items().contains(&name));
        found.map(|it| Self::get(daemon, it.text("Id"))).transpose()
    }

    pub fn get(daemon: &Daemon, id: &str) -> Result<Self> {
        let path = format!("/containers/{}/json", escaped(id));
        daemon.get(&path).map(Self)
    }

    pub fn id(&self) -> &str {
        self.0.text("Id")
    }

    pub fn short_id(&self) -> &str {
        self.id().get(..12).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0.text("Name").trim_start_matches('/')
    }

    /// Whether a daemon gives it this alias unasked.
    pub fn goes_by(&self, alias: &str) -> bool {
        [self.short_id(), self.name(), self.0.text("Config.Hostname")].contains(&alias)
    }

    pub fn status(&self) -> Status {
        if self.0.at("State.Paused").is_truthy() {
            Status::Paused
        } else if self.0.at("State.Running").is_truthy() {
            Status::Running
        } else {
            Status::Stopped
        }
    }

    pub fn is_restarting(&self) -> bool {
        self.0.at("State.Restarting").is_truthy()
    }

    pub fn effect(name: &str, before: Option<&Self>, after: Fingerprint) -> Effect {
        let condition = |it: &Self| Fingerprint::of(&(it.id(), it.status().word()));
        effect(
            "container",
            name,
            before.map_or(Fingerprint::Absent, condition),
            after,
        )
    }

    pub fn differences(&self, daemon: &Daemon, fields: &[Field]) -> Result<Map> {
        let inherited = self.inherited(daemon, fields)?.into();
        Ok(compare::differences(fields, LABELS, &self.0, &inherited))
    }

    /// What it has from its image and its daemon.
    fn inherited(&self, daemon: &Daemon, fields: &[Field]) -> Result<Map> {
        let path = format!("/images/{}/json", self.0.text("Image"));
        let image = daemon.get_optional(&path)?.unwrap_or_default();
        let mut config = image.at("Config").as_map().cloned().unwrap_or_default();
        let own = self.0.at("Config");
        if (fields.iter()).any(|it| it.path == "Config.Entrypoint" && it.value.is_truthy()) {
            config.remove("Cmd");
        }
        let mode = self.0.text("HostConfig.NetworkMode");
        let is_shared = mode == "host" || mode.starts_with("container:");
        let hostname = if is_shared {
            own.text("Hostname")
        } else {
            self.short_id()
        };
        config.insert("Hostname", hostname);
        if daemon.is_podman {
            let names = ["container=", "HOME=", "HOSTNAME=", "PATH=", "TERM="];
            let is_added = |line: &&Value| names.iter().any(|it| line.to_string().starts_with(it));
            let added = own.at("Env").as_items().iter().filter(is_added);
            let lines = added.chain(image.at("Config.Env").as_items());
            config.insert("Env", Value::from_iter(lines));
            config.insert("StopSignal", own.at("StopSignal"));
            config.insert("StopTimeout", 10);
            if !config.is_set("WorkingDir") {
                config.insert("WorkingDir", "/");
            }
            for path in [
                "Healthcheck.Interval",
                "Healthcheck.Timeout",
                "Healthcheck.Retries",
            ] {
                put(&mut config, path, own.at(path));
            }
        }
        Ok(Map::from_iter([("Config", config)]))
    }

    /// What the daemon needs to create a container. It takes over the unnamed volumes of `old`,
    /// whose data would otherwise seem lost.
    pub fn request(fields: &[Field], image: &Image, old: Option<&Self>) -> Map {
        let declared = Value::from(compare::request(fields, LABELS));
        let mut binds = declared.at("HostConfig.Binds").as_items().to_vec();
        let is_same = |one: &str, other: &str| one.trim_end_matches('/') == other;
        for mount in old.map_or(&[][..], |old| old.0.at("Mounts").as_items()) {
            let (volume, target) = (mount.text("Name"), mount.text("Destination"));
            let lists = |document: &Value, path| {
                (document.entries(path)).any(|(it, _)| is_same(&it.to_string(), target))
            };
            let is_bound = |bind: &Value| {
                (bind.to_string().split(':').nth(1)).is_some_and(|it| is_same(it, target))
            };
            let is_wanted =
                lists(&declared, "Config.Volumes") || lists(&image.details, "Config.Volumes");
            let is_taken = lists(&declared, "HostConfig.Tmpfs") || binds.iter().any(is_bound);
            if is_anonymous(volume) && is_wanted && !is_taken {
                binds.push(format!("{volume}:{target}").into());
            }
        }
        let mut request = declared.at("Config").as_map().cloned().unwrap_or_default();
        request.insert("Image", &image.name);
        request.insert("HostConfig", declared.at("HostConfig"));
        put(&mut request, "HostConfig.Binds", binds);
        request
    }

    /// Returns a container that is in its networks and not started, and the daemon's warnings.
    pub fn create(
        machine: &Act,
        daemon: &Daemon,
        name: &str,
        request: Map,
        networks: Option<&Networks>,
    ) -> Result<(Self, Vec<String>)> {
        let path = format!("/containers/create?name={}", escaped(name));
        let created = daemon.create(machine, &path, request)?;
        let new = Self::get(daemon, created.text("Id"))?;
        for step in networks.map_or(Vec::new(), |it| it.moves(daemon, &new)) {
            if let Err(error) = step.make(machine, daemon, new.id()) {
                new.remove(machine, daemon, true)?;
                return Err(error);
            }
        }
        let warnings = created.at("Warnings").as_items().iter();
        Ok((new, warnings.map(Value::to_string).collect()))
    }

    /// Creates its successor under a passing name, which a run that was cut off may have left taken.
    pub fn create_successor(
        &self,
        machine: &Act,
        daemon: &Daemon,
        request: Map,
        networks: Option<&Networks>,
    ) -> Result<(Self, Vec<String>)> {
        let name = format!("{}-new-{}", self.name(), self.short_id());
        if let Some(left) = Self::find(daemon, &name)? {
            left.remove(machine, daemon, false)?;
        }
        Self::create(machine, daemon, &name, request, networks)
    }

    fn path(&self, rest: &str) -> String {
        format!("/containers/{}{rest}", escaped(self.id()))
    }

    /// Such as `start` or `pause`.
    pub fn order(&self, machine: &Act, daemon: &Daemon, verb: &str) -> Result<()> {
        let path = self.path(&format!("/{verb}"));
        daemon.post(machine, &path, None).map(drop)
    }

    pub fn rename(&self, machine: &Act, daemon: &Daemon, name: &str) -> Result<()> {
        self.order(machine, daemon, &format!("rename?name={}", escaped(name)))
    }

    pub fn start_for_good(&self, machine: &Act, daemon: &Daemon) -> Result<()> {
        self.order(machine, daemon, "start")?;
        self.stays_up(daemon)
    }

    /// For the daemon, a start has succeeded once the program has been found.
    pub fn stays_up(&self, daemon: &Daemon) -> Result<()> {
        thread::sleep(PROBATION);
        let now = Self::get(daemon, self.id())?;
        let has_restarted = now.is_restarting() || now.0.at("RestartCount").is_truthy();
        if now.status() == Status::Running && !has_restarted {
            return Ok(());
        }
        // Not every log driver can be read.
        let output = self.output(daemon, "10").unwrap_or_default();
        let (code, output) = (now.0.at("State.ExitCode"), output.trim());
        let ending = if has_restarted {
            "keeps restarting".into()
        } else {
            format!("exited with code {code}")
        };
        refuse!(
            "it {ending}{}{output}",
            if output.is_empty() { "" } else { ": " }
        )
    }

    pub fn stop(&self, machine: &Act, daemon: &Daemon, seconds: Option<u32>) -> Result<()> {
        if self.status() == Status::Paused {
            self.order(machine, daemon, "unpause")?;
        }
        let query = seconds.map_or(String::new(), |seconds| format!("?t={seconds}"));
        let own = self.0.at("Config.StopTimeout").as_int();
        let grace = seconds.or_else(|| own?.try_into().ok()).unwrap_or(10);
        let patience = daemon.patience + Duration::from_secs(grace.into());
        let path = self.path(&format!("/stop{query}"));
        daemon
            .post_patiently(machine, &path, None, Some(patience))
            .map(drop)
    }

    /// Returns its exit code.
    pub fn wait(&self, machine: &Act, daemon: &Daemon) -> Result<Value> {
        let answer = daemon.post_patiently(machine, &self.path("/wait"), None, None)?;
        Ok(parsed(&answer)?.at("StatusCode").clone())
    }

    /// Its volumes stay.
    pub fn remove(&self, machine: &Act, daemon: &Daemon, force: bool) -> Result<()> {
        daemon
            .delete(machine, &self.path(&format!("?force={force}")))
            .map(drop)
    }

    /// The last `lines` that it printed, or `all`.
    pub fn output(&self, daemon: &Daemon, lines: &str) -> Result<String> {
        let path = self.path(&format!("/logs?stdout=1&stderr=1&tail={lines}"));
        let stream = daemon.get_bytes(&path)?;
        let (mut rest, mut text) = (&stream[..], Vec::new());
        // Without a terminal, each piece follows the number of its stream and its length.
        while let Some((&[0..=2, 0, 0, 0, a, b, c, d], after)) = rest.split_first_chunk() {
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            let (piece, after) = after.split_at(length.min(after.len()));
            text.extend_from_slice(piece);
            rest = after;
        }
        text.extend_from_slice(rest);
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

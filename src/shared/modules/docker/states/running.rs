//! A container that runs as the state describes it.

use super::failed_to;
use super::replace::replace;
use crate::modules::docker::compare::{self, Field};
use crate::modules::docker::container::{Container, Status};
use crate::modules::docker::daemon::{Connection, Daemon, escaped};
use crate::modules::docker::endpoints::Move;
use crate::modules::docker::image::Image;
use crate::modules::docker::settings::Settings;
use crate::modules::docker::spelling::Name;
use crate::modules::docker::{Document, old_and_new, put};
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan};
use crate::protocol::{Fingerprint, Outcome, Verdict};
use crate::system::text::Word;
use crate::system::{Act, Result};
use crate::value::Map;
use crate::{arguments, map, refuse};

arguments! {
    /// Keeps a container running, and replaces it when its image or a setting differs. If the new
    /// one does not start, the old one is put back. Networks are joined and left without that.
    ///
    /// ```yaml
    /// web:
    ///   docker_container.running:
    ///     - image: nginx:1.27
    ///     - port_bindings: ['127.0.0.1:8080:80']
    ///     - binds: /srv/www:/usr/share/nginx/html:ro
    ///     - restart_policy: always
    /// ```
    pub struct Running {
        /// The container.
        name: Name,
        settings: Settings as Included,
        /// Replaces it in each run.
        force: bool = false,
        /// What a watched change does: `force` replaces it, and a signal such as `SIGHUP` is sent.
        watch_action: Word = "force",
        /// If false, it is started only when it is first created, and need not stay up.
        start: bool = true,
        /// Seconds that the old container has to stop, in place of its `stop_timeout`.
        shutdown_timeout: Option<u32>,
        connection: Connection as Included,
    }
    lacks ["auto_remove", "rm", "send_signal"]
}

impl Running {
    pub fn validate(&self) -> Result<()> {
        self.settings.validate()
    }
}

pub fn running(context: &Context, state: Running) -> Result<Plan> {
    plan(context, state, Watch::of(context))
}

pub fn react(context: &Context, state: Running) -> Result<Plan> {
    plan(context, state, Watch::Due)
}

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    Quiet,
    /// The engine asks for the reaction only if this state changes nothing, and a change of
    /// networks is no substitute for it.
    DueIfMoved,
    Due,
}

impl Watch {
    fn of(context: &Context) -> Self {
        match context.changed_watches {
            [] => Self::Quiet,
            _ => Self::DueIfMoved,
        }
    }
}

fn plan(context: &Context, state: Running, watch: Watch) -> Result<Plan> {
    Settings::refuse_repeats(context.arguments)?;
    let (name, warnings) = (&state.name.0, state.settings.warnings());
    let daemon = observed!(
        state.connection.open(context),
        "Container '{name}' would be created"
    );
    let networks = state.settings.networks();
    let has_networks = networks.map_or(Ok(()), |networks| networks.require(&daemon));
    observed!(
        has_networks,
        "Container '{name}' would be created or updated"
    );
    Ok(Job::new(daemon, state, watch)?
        .plan()?
        .with_warnings(warnings))
}

/// What was found, and what follows from it.
struct Job {
    daemon: Daemon,
    state: Running,
    watch: Watch,
    fields: Vec<Field>,
    image: Option<Image>,
    old: Option<Container>,
    differences: Map,
    moves: Vec<Move>,
}

impl Job {
    fn new(daemon: Daemon, state: Running, watch: Watch) -> Result<Self> {
        let fields = state.settings.fields(&daemon)?;
        let old = Container::find(&daemon, &state.name.0)?;
        let differences = old.as_ref().map(|old| old.differences(&daemon, &fields));
        let both = old.as_ref().zip(state.settings.networks());
        Ok(Self {
            moves: both.map_or(Vec::new(), |(old, networks)| networks.moves(&daemon, old)),
            differences: differences.transpose()?.unwrap_or_default(),
            image: Image::find(&daemon, &state.settings.image)?,
            daemon,
            state,
            watch,
            fields,
            old,
        })
    }

    fn reacts(&self) -> bool {
        self.watch == Watch::Due || self.watch == Watch::DueIfMoved && !self.moves.is_empty()
    }

    fn is_forced(&self) -> bool {
        self.state.force || self.reacts() && &*self.state.watch_action == "force"
    }

    /// The signal to send. A container that is started reads its files anyway.
    fn signal(&self) -> Option<&str> {
        let is_up = self.status() == Some(Status::Running);
        (self.reacts() && is_up).then_some(&*self.state.watch_action)
    }

    fn status(&self) -> Option<Status> {
        self.old.as_ref().map(Container::status)
    }

    fn must_start(&self) -> bool {
        self.state.start && self.status() != Some(Status::Running)
    }

    fn image_change(&self) -> Option<Map> {
        let old = self.old.as_ref().map(|old| old.0.text("Image"));
        match &self.image {
            Some(image) if old == Some(image.id()) => None,
            Some(image) => Some(old_and_new(old, image.id())),
            None => Some(old_and_new(old, false)),
        }
    }

    fn needs_new(&self) -> bool {
        self.is_forced() || self.image_change().is_some() || !self.differences.is_empty()
    }

    /// What differs, for the report.
    fn changes(&self) -> Map {
        let mut container = self.differences.clone();
        if !self.moves.is_empty() {
            container.insert(
                "Networks",
                Map::from_iter(self.moves.iter().map(Move::change)),
            );
        }
        let mut changes = Map::new();
        changes.extend((!container.is_empty()).then_some(("container", container)));
        changes.extend(self.image_change().map(|change| ("image", change)));
        changes
    }

    fn preview(&self) -> Outcome {
        let (name, mut changes) = (&self.state.name.0, self.changes());
        if self.needs_new() {
            changes.extend(self.is_forced().then_some(("forced_update", true)));
            let verb = if self.old.is_some() {
                "replaced"
            } else {
                "created"
            };
            let comment = format!("Container '{name}' would be {verb}");
            return Outcome::pending(comment).with_changes(changes);
        }
        let mut comments = vec![match self.signal() {
            Some(signal) => format!("Signal {signal} would be sent to container"),
            None => self.as_specified(),
        }];
        if !self.moves.is_empty() {
            comments.push("Network configuration would be updated".into());
        }
        if self.must_start() {
            comments.push("Container would be started".into());
            let status = self.status().map(Status::word);
            changes.insert("state", old_and_new(status, "running"));
        }
        changes.extend(self.signal().map(|signal| ("signal", signal)));
        Outcome::pending(sentences(&comments)).with_changes(changes)
    }

    fn as_specified(&self) -> String {
        format!(
            "Container '{}' is already configured as specified",
            self.state.name.0
        )
    }

    fn plan(self) -> Result<Plan> {
        let (name, settings) = (&self.state.name.0, &self.state.settings);
        let old = self.old.as_ref();
        let is_idle = self.moves.is_empty() && self.signal().is_none() && !self.must_start();
        if is_idle && !self.needs_new() {
            if self.state.start && old.is_some_and(Container::is_restarting) {
                refuse!("{}, but it keeps restarting", self.as_specified());
            }
            return Ok(Plan::unchanged(self.as_specified()));
        }
        if self.needs_new() && old.is_some_and(|it| it.0.at("HostConfig.AutoRemove").is_truthy()) {
            refuse!(
                "Container '{name}' is removed when it stops, so it could not be put back if its \
                 replacement failed: stop it first"
            );
        }
        let preview = self.preview();
        let wanted = compare::request(&self.fields, "Config.Labels");
        let after = Fingerprint::of(&(wanted, settings.image.full(), &preview.changes));
        let mut effects = vec![Container::effect(name, old, after)];
        if self.image.is_none() {
            effects.push(settings.image.effect(None, Fingerprint::Unknown));
        }
        Ok(Plan::change(preview, |machine| self.apply(machine)).touching(effects))
    }

    fn apply(self, machine: &Act) -> Result<Outcome> {
        let Some(image) = &self.image else {
            return self.pull_and_apply(machine);
        };
        let mut report = Report::default();
        let done = match &self.old {
            None => self.create(machine, image, &mut report),
            Some(old) if self.needs_new() => self.replace(machine, image, old, &mut report),
            Some(old) => self.update(machine, old, &mut report),
        };
        let verdict = if done.is_ok() {
            Verdict::Succeeded
        } else {
            Verdict::Failed
        };
        report
            .comments
            .extend(done.err().map(|error| error.to_string()));
        let mut outcome = Outcome::new(verdict, sentences(&report.comments));
        outcome.warnings = report.warnings;
        Ok(outcome.with_changes(report.changes))
    }

    /// What is pulled may be the image that the container has already.
    fn pull_and_apply(mut self, machine: &Act) -> Result<Outcome> {
        let Settings { image, logins, .. } = &self.state.settings;
        let pulled = Image::pull(machine, &self.daemon, image, logins);
        let (image, layers) = pulled.map_err(failed_to(format!("pull {image}")))?;
        self.image = Some(image);
        // The pull is a change, so the engine will not ask for the reaction.
        if self.watch == Watch::DueIfMoved {
            self.watch = Watch::Due;
        }
        let mut outcome = self.plan()?.apply(machine)?;
        outcome.changes.entry("image").or_insert(layers.into());
        Ok(outcome)
    }

    fn create(&self, machine: &Act, image: &Image, report: &mut Report) -> Result<()> {
        let (daemon, name) = (&self.daemon, &self.state.name.0);
        let request = Container::request(&self.fields, image, None);
        let networks = self.state.settings.networks();
        let created = Container::create(machine, daemon, name, request, networks.as_ref());
        let (new, warnings) = created.map_err(failed_to(format!("create container '{name}'")))?;
        report.warnings = warnings;
        report.comments.push(format!("Created container '{name}'"));
        put(&mut report.changes, "container_id.added", new.id());
        let started = match self.state.start {
            true => new.start_for_good(machine, daemon),
            false => new.order(machine, daemon, "start"),
        };
        started.map_err(failed_to(format!("start container '{name}'")))?;
        report.note_status(None, Container::get(daemon, new.id())?.status());
        Ok(())
    }

    fn replace(
        &self,
        machine: &Act,
        image: &Image,
        old: &Container,
        report: &mut Report,
    ) -> Result<()> {
        let (daemon, state, name) = (&self.daemon, &self.state, &self.state.name.0);
        let request = Container::request(&self.fields, image, Some(old));
        let networks = state.settings.networks();
        let created = old.create_successor(machine, daemon, request, networks.as_ref());
        let action = format!("replace container '{name}', which is left as it was");
        let (new, warnings) = created.map_err(failed_to(action))?;
        report.warnings = warnings;
        replace(
            machine,
            daemon,
            old,
            &new,
            state.start,
            state.shutdown_timeout,
        )?;

        report.changes = self.changes();
        report.comments.push(format!("Replaced container '{name}'"));
        put(&mut report.changes, "container_id.added", new.id());
        let status = if state.start {
            Status::Running
        } else {
            Status::Stopped
        };
        report.note_status(Some(old.status()), status);
        if self.image_change().is_some() {
            report.comments.push("Container has a new image".into());
        }
        let action = format!("remove the old container {}", old.short_id());
        old.remove(machine, daemon, false)
            .map_err(failed_to(action))?;
        put(&mut report.changes, "container_id.removed", vec![old.id()]);
        Ok(())
    }

    fn update(&self, machine: &Act, container: &Container, report: &mut Report) -> Result<()> {
        let (daemon, name) = (&self.daemon, &self.state.name.0);
        match self.signal() {
            Some(signal) => {
                let sent =
                    container.order(machine, daemon, &format!("kill?signal={}", escaped(signal)));
                sent.map_err(failed_to("signal container".into()))?;
                report.changes.insert("signal", signal);
                report
                    .comments
                    .push(format!("Sent signal {signal} to container"));
            }
            None => report.comments.push(self.as_specified()),
        }
        let mut moved = Map::new();
        for step in &self.moves {
            report
                .comments
                .push(step.make(machine, daemon, container.id())?);
            moved.extend([step.change()]);
            report
                .changes
                .insert("container", map! {"Networks" => moved.clone()});
        }
        if self.must_start() {
            let started = match container.status() {
                Status::Paused => container.order(machine, daemon, "unpause"),
                _ => container.start_for_good(machine, daemon),
            };
            started.map_err(failed_to(format!("start container '{name}'")))?;
            report.note_status(Some(container.status()), Status::Running);
        }
        Ok(())
    }
}

/// What has been done so far, which a failure must not hide.
#[derive(Default)]
struct Report {
    comments: Vec<String>,
    changes: Map,
    warnings: Vec<String>,
}

impl Report {
    fn note_status(&mut self, old: Option<Status>, new: Status) {
        let (old, new) = (old.map(Status::word), new.word());
        if old != Some(new) {
            self.changes.insert("state", old_and_new(old, new));
            let comment = old.map(|old| format!("State changed from '{old}' to '{new}'"));
            self.comments.extend(comment);
        }
    }
}

/// As in Salt, a sentence that stands alone has no full stop.
fn sentences(comments: &[String]) -> String {
    comments.join(". ") + if comments.len() > 1 { "." } else { "" }
}

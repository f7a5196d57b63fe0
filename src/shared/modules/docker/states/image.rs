//! Images that are on the host, or not.

use super::{failed_to, targets};
use crate::declare::FromValue;
use crate::modules::docker::Document;
use crate::modules::docker::daemon::{Connection, Daemon, parsed};
use crate::modules::docker::image::{Image, Reference};
use crate::modules::docker::login::Logins;
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan};
use crate::protocol::{Fingerprint, Outcome};
use crate::system::{Act, Error, Observe, Result};
use crate::{arguments, map, refuse};

arguments! {
    /// Pulls an image that the host lacks. A watched change pulls it again.
    ///
    /// ```yaml
    /// nginx:
    ///   docker_image.present:
    ///     - tag: '1.27'
    /// ```
    pub struct Present {
        /// The image, with or without a tag or a digest.
        name: Reference,
        /// Its tag, if the name has none. By default `latest`.
        tag: Option<String>,
        /// Pulls it in each run, which is a change only if the tag has moved.
        force: bool = false,
        logins: Logins as Included,
        connection: Connection as Included,
    }
    ignores ["base", "pillarenv", "saltenv"]
    lacks ["build", "dockerfile", "insecure_registry", "kwargs", "load", "pillar", "sls"]
}

impl Present {
    pub fn reference(&self) -> Result<Reference> {
        match &self.tag {
            None => Ok(self.name.clone()),
            Some(_) if self.name.has_version() => {
                refuse!("`name` has a tag, and `tag` gives another")
            }
            Some(tag) => Reference::from_value(format!("{}:{tag}", self.name).into())
                .map_err(|why| Error::Refused(format!("`name` and `tag` {why}"))),
        }
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let name = state.reference()?;
    let preview = format!("Image {name} will be pulled");
    let daemon = observed!(state.connection.open(machine), "{preview}");
    let old = Image::find(&daemon, &name)?;
    if old.is_some() && !state.force {
        return Ok(Plan::unchanged(format!("Image {name} already present")));
    }
    let effect = name.effect(old.as_ref(), Fingerprint::Unknown);
    let action = move |machine: &Act| {
        let pulled = Image::pull(machine, &daemon, &name, &state.logins);
        let (new, layers) = pulled.map_err(failed_to(format!("pull {name}")))?;
        let comment = format!("Image '{name}' was pulled");
        Ok(match old {
            Some(old) if old.id() == new.id() => {
                Outcome::succeeded(comment + ", but there were no changes")
            }
            _ => Outcome::succeeded(comment).with_changes(layers),
        })
    };
    Ok(Plan::change(Outcome::pending(preview), action).touching([effect]))
}

pub fn refresh(machine: &Observe, mut state: Present) -> Result<Plan> {
    state.force = true;
    present(machine, state)
}

arguments! {
    /// Removes images. Of one with several tags, only the tag that is named goes.
    ///
    /// ```yaml
    /// nginx:1.25: docker_image.absent
    /// ```
    pub struct Absent {
        /// The image. Without a tag it means `latest`.
        name: String,
        /// Several images, in place of `name`.
        images: Option<Vec<Reference>>,
        /// Removes the tag although a container uses it. On podman that stays an error, since it
        /// would remove the container too.
        force: bool = false,
        connection: Connection as Included,
    }
}

pub fn absent(context: &Context, state: Absent) -> Result<Plan> {
    let references = targets(context, &state.name, "images", state.images)?;
    if references.is_empty() {
        return Ok(Plan::unchanged(
            "`images` is empty, so there is nothing to remove",
        ));
    }
    let names = Vec::from_iter(references.iter().map(Reference::full));
    let daemon = observed!(state.connection.open(context), "{}", will_go(&names));
    let (mut names, mut effects) = (Vec::new(), Vec::new());
    for reference in &references {
        let image = Image::find(&daemon, reference)?;
        if let Some(image) = image.filter(|image| !names.contains(&image.name)) {
            effects.push(reference.effect(Some(&image), Fingerprint::Absent));
            names.push(image.name);
        }
    }
    if names.is_empty() {
        return Ok(Plan::unchanged(match &references[..] {
            [name] => format!("Image {name} is not present"),
            _ => "All specified images are not present".into(),
        }));
    }
    let preview = Outcome::pending(will_go(&names));
    let force = state.force && !daemon.is_podman;
    let action = move |machine: &Act| Ok(remove(machine, &daemon, &names, force));
    Ok(Plan::change(preview, action).touching(effects))
}

fn will_go(names: &[String]) -> String {
    match names {
        [name] => format!("Image {name} will be removed"),
        _ => format!("The following images will be removed: {}", names.join(", ")),
    }
}

fn remove(machine: &Act, daemon: &Daemon, names: &[String], force: bool) -> Outcome {
    let (mut tags, mut layers, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        let answer = daemon.delete(machine, &format!("/images/{name}?force={force}"));
        match answer.and_then(|answer| parsed(&answer)) {
            Ok(steps) => {
                let deleted = steps.as_items().iter().map(|step| step.at("Deleted"));
                layers.extend(deleted.filter(|id| id.is_truthy()).cloned());
                tags.push(name);
            }
            Err(error) => errors.push(format!("Failed to remove image {name}: {error}")),
        }
    }
    let outcome = match names {
        _ if !errors.is_empty() => Outcome::failed(errors.join("; ")),
        [name] => Outcome::succeeded(format!("Image {name} was removed")),
        _ => Outcome::succeeded(format!(
            "The following images were removed: {}",
            names.join(", ")
        )),
    };
    if tags.is_empty() {
        return outcome;
    }
    outcome.with_changes(map! {"Layers" => layers, "Tags" => tags, "retcode" => 0})
}

//! Finding and pulling images.

use std::fmt;
use std::time::Instant;

use super::daemon::{Daemon, escaped, parsed};
use super::login::{HUB, Logins};
use super::{Document, effect, put};
use crate::declare::FromValue;
use crate::protocol::{Effect, Fingerprint};
use crate::system::text::is_blank;
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

/// An image's name or ID, as the user wrote it. It is safe in a URL's path.
#[derive(Clone, Debug)]
pub struct Reference(String);

impl FromValue for Reference {
    fn from_value(value: Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && (part.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if is_blank(&text) || !text.split(['/', ':', '@']).all(is_part) {
            return Err(format!(
                "must name an image, as `nginx:1.27` does, not '{text}'"
            ));
        }
        Ok(Self(text))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Reference {
    fn is_id(&self) -> bool {
        let digits = self.0.strip_prefix("sha256:").unwrap_or(&self.0);
        digits.len() >= 12 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    }

    pub fn has_version(&self) -> bool {
        self.is_id() || self.0.rsplit('/').next().is_some_and(|it| it.contains(':'))
    }

    /// Without a tag the daemon would pull every tag, and take a name such as `db` for the start
    /// of some image's ID.
    pub fn full(&self) -> String {
        let tag = if self.has_version() { "" } else { ":latest" };
        format!("{self}{tag}")
    }

    fn registry(&self) -> &str {
        match self.0.split_once('/') {
            Some(("index.docker.io", _)) => HUB,
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
            _ => HUB,
        }
    }

    pub fn effect(&self, before: Option<&Image>, after: Fingerprint) -> Effect {
        let before = before.map_or(Fingerprint::Absent, |image| Fingerprint::of(image.id()));
        effect("image", &self.full(), before, after)
    }
}

/// A tag without what goes without saying. podman puts what it builds under `localhost`.
fn short(tag: &str) -> &str {
    let prefixes = ["index.docker.io/", "docker.io/", "localhost/", "library/"];
    (prefixes.iter()).fold(tag, |tag, prefix| tag.strip_prefix(prefix).unwrap_or(tag))
}

pub struct Image {
    /// The daemon's own spelling of the name that it was found by.
    pub name: String,
    pub details: Value,
}

impl Image {
    pub fn find(daemon: &Daemon, reference: &Reference) -> Result<Option<Self>> {
        let name = reference.full();
        let Some(details) = daemon.get_optional(&format!("/images/{name}/json"))? else {
            return Ok(None);
        };
        if reference.is_id() || name.contains('@') {
            return Ok(Some(Self { name, details }));
        }
        // podman also answers with an image of that name from any other registry.
        let tags = details.at("RepoTags").as_items().iter();
        let own = (tags.map(Value::to_string)).find(|tag| short(tag) == short(&name));
        Ok(own.map(|name| Self { name, details }))
    }

    pub fn id(&self) -> &str {
        self.details.text("Id")
    }

    /// Returns the image, and a report of its layers.
    pub fn pull(
        machine: &Act,
        daemon: &Daemon,
        reference: &Reference,
        logins: &Logins,
    ) -> Result<(Self, Map)> {
        if reference.is_id() {
            refuse!("the host has no image with this ID, and only a name can be pulled");
        }
        let started = Instant::now();
        let login = logins.header(machine, reference.registry())?;
        let header = login.as_deref().map(|login| ("X-Registry-Auth", login));
        let path = format!("/images/create?fromImage={}", escaped(&reference.full()));
        let events = daemon.post_patiently(machine, &path, header, Some(daemon.patience))?;
        let mut report = report(&events)?;
        report.insert("Time_Elapsed", started.elapsed().as_secs_f64());
        match Self::find(daemon, reference)? {
            Some(image) => Ok((image, report)),
            None => refuse!("the pull ended without an error, but the image is not there"),
        }
    }
}

/// The daemon sends status 200 before it starts, so a failure shows only among the events.
fn report(events: &[u8]) -> Result<Map> {
    let mut report = map! {"retcode" => 0};
    let (mut pulled, mut present) = (Vec::new(), Vec::new());
    for line in events.split(|byte| *byte == b'\n') {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let event = parsed(line)?;
        let errors = [event.at("errorDetail.message"), event.at("error")];
        if let Some(error) = errors.iter().find(|error| error.is_truthy()) {
            refuse!("{error}");
        }
        let layer = event.text("id").to_owned();
        match event.text("status") {
            "Already exists" => present.push(layer),
            "Pull complete" | "Download complete" if !pulled.contains(&layer) => pulled.push(layer),
            other => report.extend(other.strip_prefix("Status: ").map(|it| ("Status", it))),
        }
    }
    for (path, layers) in [
        ("Layers.Pulled", pulled),
        ("Layers.Already_Pulled", present),
    ] {
        if !layers.is_empty() {
            put(&mut report, path, layers);
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_has_one_version_and_one_registry() {
        for (given, full, registry) in [
            ("db", "db:latest", HUB),
            ("library/redis:3.2-alpine", "library/redis:3.2-alpine", HUB),
            (
                "r.example:5000/a/b",
                "r.example:5000/a/b:latest",
                "r.example:5000",
            ),
            ("ghcr.io/a@sha256:ab", "ghcr.io/a@sha256:ab", "ghcr.io"),
            ("0123456789ab", "0123456789ab", HUB),
        ] {
            let reference = Reference::from_value(given.into()).unwrap();
            assert_eq!((&*reference.full(), reference.registry()), (full, registry));
        }
    }

    #[test]
    fn a_reference_cannot_leave_its_place_in_a_url() {
        for bad in [
            "",
            "None",
            "a:",
            "../containers/x",
            "a/../b",
            "a?force=1",
            "a#",
            "a b",
            "/a",
        ] {
            assert!(Reference::from_value(bad.into()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_pull_fails_with_a_late_error_or_half_an_event() {
        let start = "{\"status\":\"Pull complete\",\"id\":\"a\"}\r\n";
        let with = |end: &str| report(format!("{start}{end}").as_bytes());
        assert!(with("").is_ok());
        assert!(with("{\"status\":\"Down").is_err());
        let failed = with("{\"errorDetail\":{\"message\":\"no space\"}}\n");
        assert_eq!(failed.unwrap_err().to_string(), "no space");
    }
}

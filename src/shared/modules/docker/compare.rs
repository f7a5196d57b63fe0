//! Which settings of a container or a network differ from a state's, without making a second one.
//!
//! What a daemon reports is not what it was sent: it adds the image's values and its own, and podman
//! rewrites some settings and omits others. So whatever salina creates gets a label with a short
//! hash, a *mark*, of each setting that was sent. What has no such label is judged by the report.

use sha2::{Digest, Sha256};

use super::daemon::dump;
use super::{Document, old_and_new, put};
use crate::value::{Map, Value, json};

/// A stored format: a change to a mark replaces containers on every host.
const LABEL: &str = "salina.settings.v1";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Left out, it is empty or inherited.
    Plain,
    /// Its entries are added to the inherited ones.
    Merged,
    /// Left out, it is whatever the daemon is configured to give.
    Filled,
    /// It can change after creation, so only the report counts.
    Changeable,
    /// It can change too, but a daemon drops it if the kernel cannot enforce it.
    Limit,
    /// Labels reach logs and metrics, so its mark covers no value.
    Secret,
}

pub struct Field {
    /// Its place in the daemon's report, such as `Config.Env`.
    pub path: &'static str,
    pub kind: Kind,
    pub value: Value,
}

impl Field {
    pub fn new(path: &'static str, kind: Kind, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { path, kind, value }
    }

    fn is_declared(&self) -> bool {
        self.value.is_truthy() || self.value.as_int().is_some()
    }

    fn mark(&self) -> Option<String> {
        let marked = match (self.kind, canonical(self.path, &self.value)) {
            _ if !self.is_declared() => return None,
            (Kind::Changeable, _) => return None,
            (Kind::Secret, Value::Map(map)) => sorted(map.iter().map(|entry| match entry {
                (name, Value::Null) => format!("={name}"),
                (name, _) => name.to_string(),
            })),
            (Kind::Secret, _) => Value::Null,
            (_, value) => value,
        };
        Some(hex::encode(&Sha256::digest(dump(&marked))[..6]))
    }

    fn differs(&self, report: &Value, inherited: &Value, marks: Option<&Value>) -> bool {
        let mark = marks.and_then(|marks| marks.get(self.path)?.as_str());
        let is_as_sent = marks.is_some() && mark == self.mark().as_deref();
        if mark.is_some() && !is_as_sent {
            return true;
        }
        let [mut wanted, found, inherited] = self.forms(report, inherited);
        // podman fills in a variable that is sent without a value.
        if is_as_sent && let Value::Map(entries) = &mut wanted {
            entries.retain(|_, value| !value.is_null());
        }
        let is_missing = self.is_declared() && !covers(&found, &wanted);
        let has_more = match (self.kind, &found) {
            (Kind::Merged | Kind::Secret, Value::Map(_)) => {
                extras(&found, &wanted, &inherited).next().is_some()
            }
            _ if self.is_declared() => found.is_truthy() && found != wanted,
            _ => found.is_truthy() && found != inherited,
        };
        match self.kind {
            Kind::Changeable => is_missing || has_more,
            Kind::Limit if is_as_sent => has_more,
            Kind::Secret if is_as_sent => is_missing,
            _ if is_as_sent => false,
            Kind::Filled => is_missing,
            _ => is_missing || has_more,
        }
    }

    fn forms(&self, report: &Value, inherited: &Value) -> [Value; 3] {
        let forms = [&self.value, report.at(self.path), inherited.at(self.path)];
        forms.map(|value| canonical(self.path, value))
    }

    /// Of the environment only names are shown: masking cannot know a secret's old value.
    fn change(&self, report: &Value, inherited: &Value) -> Map {
        let [wanted, found, inherited] = self.forms(report, inherited);
        match self.path {
            "Config.Env" => {
                let value_of = |name: &Value| found.as_map().and_then(|found| found.get(name));
                let all = wanted.as_map().into_iter().flatten();
                let set = all.filter(|(name, value)| value_of(name) != Some(value));
                let set = Vec::from_iter(set.map(|(name, _)| name));
                let was = set.iter().copied().filter(|name| value_of(name).is_some());
                let was = was.chain(extras(&found, &wanted, &inherited));
                let hidden = |name: &Value| format!("{name}=<hidden>");
                old_and_new(sorted(was.map(hidden)), sorted(set.into_iter().map(hidden)))
            }
            "Config.Labels" | "Labels" => old_and_new(found, wanted),
            _ => old_and_new(report.at(self.path), &self.value),
        }
    }
}

/// The declared fields, each in its place, with their marks among the labels at `labels`.
pub fn request(fields: &[Field], labels: &str) -> Map {
    let mut request = Map::new();
    let mut all = Map::new();
    for field in fields.iter().filter(|field| field.is_declared()) {
        put(&mut request, field.path, &field.value);
        if field.path == labels {
            all = field.value.as_map().cloned().unwrap_or_default();
        }
    }
    let marks = fields.iter().filter_map(|it| Some((it.path, it.mark()?)));
    all.insert(LABEL, dump(&Map::from_iter(marks).into()));
    put(&mut request, labels, all);
    request
}

/// The old and new value of each field that differs, in its place. `inherited` is shaped like the
/// report, and holds what the image or the daemon gives to a field that is left out.
pub fn differences(fields: &[Field], labels: &str, report: &Value, inherited: &Value) -> Map {
    let label = report.at(labels).get(LABEL).and_then(Value::as_str);
    let marks = label.and_then(|label| json::load(label).ok());
    let mut changes = Map::new();
    for field in fields {
        if field.differs(report, inherited, marks.as_ref()) {
            put(&mut changes, field.path, field.change(report, inherited));
        }
    }
    changes
}

fn covers(found: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Map(entries) => entries.iter().all(|(key, value)| {
            let entry = found.as_map().and_then(|found| found.get(key));
            entry.map_or(value.is_null(), |entry| covers(entry, value))
        }),
        _ => found == wanted,
    }
}

/// The keys of the entries that are neither wanted nor inherited.
fn extras<'a>(
    found: &'a Value,
    wanted: &'a Value,
    inherited: &'a Value,
) -> impl Iterator<Item = &'a Value> {
    let entry = |map: &'a Value, key: &Value| map.as_map().and_then(|map| map.get(key));
    let entries = found.as_map().into_iter().flatten();
    entries
        .filter(move |(key, value)| {
            entry(wanted, key).is_none() && entry(inherited, key) != Some(value)
        })
        .map(|(key, _)| key)
}

pub fn sorted(texts: impl Iterator<Item = String>) -> Value {
    Value::from_iter(std::collections::BTreeSet::from_iter(texts))
}

/// One form for all the ways to say the same.
fn canonical(path: &str, value: &Value) -> Value {
    let items = || value.as_items().iter();
    let texts = || items().map(Value::to_string);
    let entries = || value.as_map().into_iter().flatten();
    let name = path.split_once('.').map_or(path, |(_, name)| name);
    let form: Value = match name {
        "Env" => Map::from_iter(texts().map(|line| match line.split_once('=') {
            Some((name, value)) => (name.to_owned(), Value::from(value)),
            None => (line, Value::Null),
        }))
        .into(),
        "Labels" => Map::from_iter(entries().filter(|(key, _)| *key != LABEL)).into(),
        "Entrypoint" if texts().all(|word| word.is_empty()) => Value::Null,
        "Binds" => sorted(texts().filter_map(|it| bind(&it))),
        // Docker reports `db:sql` as `/db:/web/sql`.
        "Links" => sorted(texts().map(|link| {
            let names = link.split(':').filter_map(|path| path.rsplit('/').next());
            Vec::from_iter(names).join(":")
        })),
        "PortBindings" => sorted(entries().flat_map(|(port, hosts)| {
            hosts.as_items().iter().map(move |host| {
                let address = Some(host.text("HostIp")).filter(|it| *it != "0.0.0.0");
                format!("{}:{}:{port}", address.unwrap_or(""), host.text("HostPort"))
            })
        })),
        "Ulimits" => Map::from_iter(items().map(|limit| {
            let name = limit.text("Name").trim_start_matches("RLIMIT_");
            (
                name.to_lowercase(),
                vec![limit.at("Soft"), limit.at("Hard")],
            )
        }))
        .into(),
        "CapAdd" | "CapDrop" => sorted(texts().map(|it| it.to_uppercase().replace("CAP_", ""))),
        "ExtraHosts" | "GroupAdd" | "SecurityOpt" => sorted(texts()),
        "RestartPolicy" if matches!(value.text("Name"), "" | "no") => Value::Null,
        "NetworkMode" if matches!(value.as_str(), Some("default" | "bridge")) => Value::Null,
        "PidMode" if value == "private" => Value::Null,
        // A network's address pools.
        "Config" => Map::from_iter(items().map(|pool| (pool.at("Subnet"), pool))).into(),
        _ => value.clone(),
    };
    if form.is_truthy() { form } else { Value::Null }
}

/// Without the options that go without saying. A volume that nobody named is no bind.
fn bind(text: &str) -> Option<String> {
    let mut parts = text.splitn(3, ':');
    let (source, target) = (parts.next()?, parts.next()?);
    let mut options = Vec::from_iter(parts.next().unwrap_or("rw").split(','));
    let is_podmans = options.contains(&"rbind");
    options.retain(|option| match *option {
        "rw" => false,
        "rbind" | "rprivate" | "nosuid" | "nodev" | "exec" => !is_podmans,
        _ => true,
    });
    options.sort_unstable();
    (!is_anonymous(source)).then(|| format!("{source}:{target}:{}", options.join(",")))
}

pub fn is_anonymous(volume: &str) -> bool {
    volume.len() == 64 && volume.bytes().all(|digit| digit.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::docker::spelling::tests::yaml;

    const LABELS: &str = "Config.Labels";

    fn fields(environment: &str, sysctls: &str) -> [Field; 3] {
        [
            Field::new("Config.Env", Kind::Secret, yaml(environment)),
            Field::new("HostConfig.Sysctls", Kind::Plain, yaml(sysctls)),
            Field::new("HostConfig.Memory", Kind::Limit, 5),
        ]
    }

    #[test]
    fn marks_stay_as_they_are_stored_and_tell_nothing_of_a_secret() {
        for environment in ["[A=1, B=2]", "[B=other, A=other]"] {
            let request = Value::from(request(&fields(environment, "{a: '1'}"), LABELS));
            let stored = r#"{"Config.Env": "f2314439597c", "HostConfig.Memory": "ef2d127de37b", "HostConfig.Sysctls": "452647e07c48"}"#;
            assert_eq!(request.at(LABELS).get(LABEL), Some(&stored.into()));
        }
    }

    #[test]
    fn marks_speak_for_what_the_daemon_adds_or_omits() {
        let mut report = request(&fields("[A=1]", "{a: '1'}"), LABELS);
        report.remove("HostConfig");
        put(&mut report, "Config.Env", yaml("[A=1, container=podman]"));
        let inherited = yaml("{Config: {Env: [container=podman]}}");
        let differences = |report: &Map, fields: [Field; 3]| {
            Value::from(differences(
                &fields,
                LABELS,
                &report.clone().into(),
                &inherited,
            ))
        };
        assert_eq!(
            differences(&report, fields("[A=1]", "{a: '1'}")),
            yaml("{}")
        );
        assert_eq!(
            differences(&report, fields("[A=2]", "~")),
            yaml(
                "{Config: {Env: {old: [A=<hidden>], new: [A=<hidden>]}},
                   HostConfig: {Sysctls: {old: ~, new: ~}}}"
            )
        );
        put(&mut report, "HostConfig.Memory", 9);
        assert_eq!(
            differences(&report, fields("[]", "{a: '1'}")),
            yaml(
                "{Config: {Env: {old: [A=<hidden>], new: []}},
                   HostConfig: {Memory: {old: 9, new: 5}}}"
            )
        );
    }
}

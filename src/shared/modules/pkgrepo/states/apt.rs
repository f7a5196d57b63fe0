//! Repositories of apt.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Absent, Managed, Plan, Switch};
use crate::modules::pkgrepo::apt_keys::{self, Key};
use crate::modules::pkgrepo::{AptEntry, AptFile, MAIN_LIST};
use crate::protocol::{Outcome, Verdict};
use crate::system::grains::Distribution;
use crate::system::packages::Packages;
use crate::system::text::given;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{map, refuse};

/// An entry that a file already has.
struct Found {
    file: AptFile,
    place: Range<usize>,
    entry: AptEntry,
}

/// `owner/name`, from the argument `ppa` or from a name that starts with `ppa:`.
fn ppa_in<'a>(name: &'a str, ppa: Option<&'a str>) -> Option<&'a str> {
    ppa.map(|ppa| ppa.trim_start_matches("ppa:"))
        .or(name.strip_prefix("ppa:"))
}

fn parse(name: &str, ppa: Option<&str>) -> Result<AptEntry> {
    let line = match ppa {
        Some(ppa) if ppa.split('/').count() == 2 => {
            let host = Distribution::read(Path::new("/"));
            format!(
                "deb https://ppa.launchpadcontent.net/{ppa}/ubuntu {} main",
                host.codename()
            )
        }
        Some(ppa) => refuse!("a PPA is named as owner/name, not as {ppa}"),
        None => name.into(),
    };
    match AptEntry::parse(&line) {
        Some(entry) => Ok(entry),
        None => refuse!(
            "Name {name} is not valid. This must be the complete repo entry as seen in the sources file"
        ),
    }
}

/// Only a name that is plainly a line of sources.list is held to apt's rules without a host.
pub fn validate(state: &Managed) -> Result<()> {
    if state.name.starts_with("deb ") && state.ppa().is_none() {
        state.entry(true)?;
        state.key()?;
    }
    Ok(())
}

impl Managed {
    fn ppa(&self) -> Option<&str> {
        ppa_in(&self.name, self.ppa.as_deref())
    }

    fn entry(&self, is_enabled: bool) -> Result<AptEntry> {
        let split = |lists: &[String]| -> Vec<String> {
            let words = lists.join(" ").replace(',', " ");
            words.split_whitespace().map(Into::into).collect()
        };
        let mut entry = parse(&self.name, self.ppa())?;
        entry.is_disabled = !is_enabled;
        entry.suite = given(&self.dist).map_or(entry.suite, Into::into);
        if !self.comps.is_empty() {
            entry.components = split(&self.comps);
        }
        if !self.comments.is_empty() {
            entry.comment = Some(self.comments.join(" ").replace('\n', " ").trim().into());
        }
        let is_trusted = self.trusted == Some(Switch(true));
        let options = [
            ("arch", split(&self.architectures).join(",")),
            ("signed-by", self.signedby.clone().unwrap_or_default()),
            ("trusted", if is_trusted { "yes" } else { "" }.into()),
        ];
        for (name, value) in options.into_iter().filter(|(_, value)| !value.is_empty()) {
            entry.options.insert(name.into(), value);
        }
        if self.trusted == Some(Switch(false)) {
            entry.options.shift_remove("trusted");
        }
        if AptEntry::parse(&entry.to_string()).as_ref() != Some(&entry) {
            refuse!(
                "the arguments do not make one line of sources.list: {:?}",
                entry.to_string()
            );
        }
        Ok(entry)
    }

    fn key(&self) -> Result<Option<Key>> {
        let url = self.key_url.clone().filter(|url| !url.is_empty());
        let text = self.key_text.clone().filter(|text| !text.is_empty());
        let ids = self.keyid.clone();
        Ok(match (ids.is_empty(), self.keyserver.clone(), url, text) {
            (false, Some(server), ..) => Some(Key::Server { server, ids }),
            (false, None, None, None) => refuse!("both keyserver and keyid options required."),
            (_, _, Some(url), _) if url.trim().starts_with("http:") && !self.allow_insecure_key => {
                refuse!("`key_url` uses http, and `allow_insecure_key` is False")
            }
            (_, _, Some(url), _) => Some(Key::Url(url)),
            (_, _, _, Some(text)) => Some(Key::Text(text)),
            _ => self.ppa().map(|ppa| Key::Ppa(ppa.into())),
        })
    }

    /// The file for a new entry.
    fn home(&self, entry: &AptEntry) -> Result<AptFile> {
        let suite = &entry.suite;
        let of_ppa = |ppa: &str| format!("{MAIN_LIST}.d/{}-{suite}.list", ppa.replace('/', "-"));
        let usual = self.ppa().map_or(MAIN_LIST.into(), of_ppa);
        match self.file.as_deref() {
            None if self.clean_file && self.ppa().is_none() => refuse!("`clean_file` needs `file`"),
            Some(path) if !path.is_absolute() => refuse!("`file` must be an absolute path"),
            path => AptFile::read(path.unwrap_or(Path::new(&usual))),
        }
    }

    /// The key with its file, if it is to be written now.
    fn key_to_install(
        &self,
        entry: &AptEntry,
        entry_changes: bool,
    ) -> Result<Option<(Key, PathBuf)>> {
        let (path, is_due) = match Path::new(entry.option("signed-by")) {
            path if path.is_absolute() => (
                path.into(),
                !path.exists() || (entry_changes && !self.aptkey),
            ),
            _ => {
                let place = entry.uri.split_once(':').map_or("", |(_, place)| place);
                let label = place.rsplit('@').next().unwrap_or(place).trim_matches('/');
                (
                    apt_keys::trusted_path(self.keyid.first().map_or(label, String::as_str)),
                    entry_changes,
                )
            }
        };
        Ok(self.key()?.filter(|_| is_due).map(|key| (key, path)))
    }
}

/// The entry that comes closest: one that is as wanted, or else one that is in use.
fn find(wanted: &AptEntry, home: &AptFile) -> Result<Option<Found>> {
    let mut found = Vec::new();
    for file in [home.clone()].into_iter().chain(AptFile::all()?) {
        let entries = file.entries().into_iter();
        for (place, entry) in entries.filter(|(_, entry)| entry.overlaps(wanted)) {
            let file = file.clone();
            found.push(Found { file, place, entry });
        }
    }
    let distance = |found: &Found| {
        let entry = &found.entry;
        (
            !entry.fulfils(wanted),
            entry.is_disabled,
            !entry.has_same_architectures(wanted),
        )
    };
    Ok(found.into_iter().min_by_key(distance))
}

/// Keeps what a stanza has and a line cannot say, or need not: its key, and no comment.
fn fit_to_stanza(wanted: &mut AptEntry, stanza: &AptEntry) {
    if let Some(key) = stanza.options.get("signed-by") {
        wanted
            .options
            .entry("signed-by".into())
            .or_insert(key.clone());
    }
    wanted
        .options
        .retain(|name, _| matches!(name.as_str(), "arch" | "signed-by" | "trusted"));
    wanted.comment = None;
}

fn difference(old: &AptEntry, new: &AptEntry) -> Map {
    let pairs = old.describe().into_iter().zip(new.describe());
    let changed = pairs.filter(|(old, new)| old != new);
    changed
        .map(|((key, old), (_, new))| (key, map! {"new" => new, "old" => old}))
        .collect()
}

pub fn managed(state: Managed, is_enabled: bool) -> Result<Plan> {
    let mut wanted = state.entry(is_enabled)?;
    let mut home = state.home(&wanted)?;
    let found = find(&wanted, &home)?;
    if let Some(found) = found.as_ref().filter(|found| found.file.has_stanzas()) {
        fit_to_stanza(&mut wanted, &found.entry);
    }
    let mut changes = match &found {
        Some(found) if found.entry.fulfils(&wanted) => Map::new(),
        Some(found) => difference(&found.entry, &wanted),
        None => map! {"repo" => state.ppa().map_or(state.name.clone(), |ppa| format!("ppa:{ppa}"))},
    };
    let key = state.key_to_install(&wanted, !changes.is_empty())?;

    let is_at_home = found
        .as_ref()
        .is_some_and(|found| found.file.path == home.path);
    let others = home
        .entries()
        .into_iter()
        .filter(|(_, entry)| !entry.is_disabled)
        .count()
        > usize::from(is_at_home && is_enabled);
    let mut files = Vec::new();
    let must_clean = state.clean_file && (others || !changes.is_empty());
    if must_clean {
        home.clear();
    }
    match found {
        Some(mut found) if !(is_at_home && must_clean) => {
            if !changes.is_empty() {
                found.file.replace(found.place, &wanted);
                files.push(found.file);
            }
            files.extend(Some(home).filter(|home| must_clean && home.path.exists()));
        }
        _ => {
            home.append(&wanted);
            files.push(home);
        }
    }
    match &key {
        None if files.is_empty() => return Ok(super::already_configured(&state.name)),
        Some((_, path)) if changes.is_empty() => changes = map! {"key" => path.as_path()},
        None if changes.is_empty() => changes = map! {"repo" => &state.name},
        _ => {}
    }
    let write = move |machine: &Act| {
        key.iter()
            .try_for_each(|(key, path)| key.install(machine, path))?;
        files.iter().try_for_each(|file| file.save(machine))
    };
    let afterwards = move |machine: &Act| refresh(machine, state.refresh);
    Ok(super::configuring(state.name, changes, write, afterwards))
}

fn refresh(machine: &Observe, asked: Option<bool>) -> Result<()> {
    let packages = Packages::of(machine)?;
    if asked == Some(false) {
        packages.expire_lists();
        return Ok(());
    }
    packages.refresh(false).map(drop)
}

pub fn absent(state: Absent) -> Result<Plan> {
    let ppa = ppa_in(&state.name, state.ppa.as_deref());
    let name = ppa.map_or(state.name.clone(), |ppa| format!("ppa:{ppa}"));
    // Trees that serve several systems name a repository here by its ID for dnf.
    let Ok(entry) = parse(&name, ppa) else {
        if name.contains("//") || name.starts_with("deb ") {
            refuse!("{name} is no line of sources.list, so salina cannot tell what to remove");
        }
        let outcome = Outcome::succeeded(format!("Package repo {name} is absent"));
        return Ok(Plan::Settled(
            outcome.with_warning(format!("{name} is no line of sources.list")),
        ));
    };
    let mut unwanted = vec![entry.clone()];
    unwanted.extend(ppa.map(|_| AptEntry {
        kind: "deb-src".into(),
        ..entry
    }));
    let mut files = AptFile::all()?;
    files.retain_mut(|file| {
        let before = file.clone();
        while unwanted.iter().any(|entry| file.remove(entry)) {}
        *file != before
    });
    if files.is_empty() {
        return Ok(super::already_absent(&name));
    }
    let preview = super::removal_preview(&name);
    Ok(Plan::change(preview, move |machine| {
        files.iter().try_for_each(|file| file.save(machine))?;
        let mut outcome = super::removed(&name);
        let finished = refresh(machine, state.refresh).and_then(|()| {
            state.keyid.iter().try_for_each(|id| {
                apt_keys::remove(machine, id)?;
                outcome.changes.insert("keyid", id);
                outcome.comment += &format!(", and keyid {id}");
                Ok(())
            })
        });
        if let Err(error) = finished {
            outcome.verdict = Verdict::Failed;
            outcome.comment += &format!(", but {error}");
        }
        Ok(outcome)
    }))
}

//! Repositories of apt.

use std::path::{Path, PathBuf};

use super::apt_edit::Edit;
use super::{Absent, Managed, Plan, Switch};
use crate::modules::pkgrepo::apt_keys::{self, Key, Removal};
use crate::modules::pkgrepo::{AptEntry, AptFile, MAIN_LIST};
use crate::modules::waiting::observed;
use crate::protocol::{Outcome, Verdict};
use crate::system::grains::Distribution;
use crate::system::packages::Packages;
use crate::system::text::given;
use crate::system::{Act, Observe, Result};
use crate::{map, refuse};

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
        machine: &Observe,
        entry: &AptEntry,
        entry_changes: bool,
    ) -> Result<Option<(Key, PathBuf)>> {
        let Some(key) = self.key()?.filter(|_| entry_changes || !entry.is_disabled) else {
            return Ok(None);
        };
        let named = Vec::from_iter(entry.keyrings());
        if let Some(path) = named.first() {
            return Ok((!key.is_in(machine, &named)?).then(|| (key, path.clone())));
        }
        let is_there = match key {
            Key::Ppa(_) => !entry_changes,
            _ => key.is_in(machine, &apt_keys::trusted())?,
        };
        let place = entry.uri.split_once(':').map_or("", |(_, place)| place);
        let label = place.rsplit('@').next().unwrap_or(place).trim_matches('/');
        let label = self.keyid.first().map_or(label, String::as_str);
        Ok((!is_there).then(|| (key, apt_keys::trusted_path(label))))
    }

    fn edit(&self, is_enabled: bool) -> Result<Edit> {
        let wanted = self.entry(is_enabled)?;
        let home = self.home(&wanted)?;
        let is_home_named = self.file.is_some() || self.ppa().is_some();
        let is_shared = match home.has_stanzas() {
            true => home
                .entries()
                .iter()
                .any(|(_, it)| !it.has_same_suite(&wanted)),
            false => home.path == Path::new(MAIN_LIST),
        };
        let mut files = AptFile::all()?;
        files.retain(|file| file.path != home.path);
        files.insert(0, home);
        Ok(Edit {
            wanted,
            files,
            is_home_named,
            owns_home: self.clean_file || (is_home_named && !is_shared),
            distrusts: self.trusted == Some(Switch(false)),
        })
    }
}

pub fn managed(machine: &Observe, state: Managed, is_enabled: bool) -> Result<Plan> {
    let mut edit = state.edit(is_enabled)?;
    let before = edit.files.clone();
    let shown = state
        .ppa()
        .map_or(state.name.clone(), |ppa| format!("ppa:{ppa}"));
    let mut changes = edit.make(&shown)?;
    let key = state.key_to_install(machine, &edit.result(), !changes.is_empty());
    let key = observed!(
        key,
        "Package repo '{}' would be configured. {}",
        state.name,
        super::CAVEAT
    );
    if state.clean_file {
        edit.clean(!changes.is_empty());
    }
    let mut files = edit.files;
    files.retain(|file| !before.contains(file));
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

/// Gives a warning about any lists that did not come.
fn refresh(machine: &Observe, asked: Option<bool>) -> Result<Option<String>> {
    let packages = Packages::of(machine)?;
    if asked == Some(false) {
        packages.expire_lists();
        return Ok(None);
    }
    packages.refresh()?;
    Ok(packages.missed_lists())
}

fn keyrings(files: &[AptFile]) -> Vec<PathBuf> {
    let entries = files.iter().flat_map(AptFile::entries);
    Vec::from_iter(entries.flat_map(|(_, entry)| Vec::from_iter(entry.keyrings())))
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
    let before = AptFile::all()?;
    let mut files = before.clone();
    for file in &mut files {
        while unwanted.iter().any(|entry| file.remove(entry)) {}
    }
    let keys = given(&state.keyid).map(|id| Removal::of(id, keyrings(&before), &keyrings(&files)));
    let keys = keys.transpose()?.unwrap_or_default();
    files.retain(|file| !before.contains(file));
    if files.is_empty() && keys.is_empty() {
        return Ok(super::already_absent(&name));
    }
    let preview = super::removal_preview(&name);
    Ok(Plan::change(preview, move |machine| {
        files.iter().try_for_each(|file| file.save(machine))?;
        keys.apply(machine)?;
        let mut outcome = super::removed(&name);
        if let Some(id) = state.keyid.filter(|_| !keys.is_empty()) {
            outcome.comment += &format!(", and keyid {id}");
            outcome.changes.insert("keyid", id);
        }
        match refresh(machine, state.refresh) {
            Ok(warning) => outcome.warnings.extend(warning),
            Err(error) => {
                outcome.verdict = Verdict::Failed;
                outcome.comment += &format!(", but {error}");
            }
        }
        Ok(outcome)
    }))
}

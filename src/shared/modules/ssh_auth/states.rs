//! The `ssh_auth` states.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::modules::file::effects;
use crate::modules::ssh::{Key, KeyFile, account, authorized_keys, full_kind};
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::text_of;
use crate::system::lines::Edit;
use crate::system::text::{Limit, Line, is_blank, split_word};
use crate::system::{Observe, Result, source};
use crate::value::Map;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("ssh_auth.present", present: Present),
    state!("ssh_auth.absent", absent: Absent),
    state!("ssh_auth.manage", manage: Manage),
];

arguments! {
    /// Which keys are meant, and where they go.
    struct Keys {
        /// The user.
        user: String,
        /// The kind of a key that is given without one.
        enc: String = "ssh-rsa",
        /// The comment of a key that is given without one.
        comment: Line = "",
        /// The URL or path of a file of keys.
        source: Limit<String> as FileUrl = None,
        /// Options such as `no-pty`. They replace those of the keys in `source`.
        options: Vec<Line>,
        /// The file, below the user's home unless absolute. `%h` and `%u` are expanded.
        config: String = ".ssh/authorized_keys",
    }
    ignores ["fingerprint_hash_type", "saltenv"]
}

impl Keys {
    fn options(&self) -> String {
        Vec::from_iter(self.options.iter().map(|option| &**option)).join(",")
    }

    /// `text` is a whole line, or the Base64 part with perhaps a comment.
    fn key(&self, text: &Line) -> Result<Key> {
        let mut key = match Key::parse(text) {
            Some(key) => key,
            None => {
                let (blob, comment) = split_word(text);
                Key {
                    options: String::new(),
                    kind: full_kind(&self.enc)?.into(),
                    blob: blob.into(),
                    comment: comment.into(),
                }
            }
        };
        // Every kind of key begins so. `None`, or a state's ID, can pass for Base64 too.
        if !key.blob.starts_with("AAAA") {
            let cause = match is_blank(&key.blob) {
                true => "it is empty or None. Is a variable missing?",
                false => "most likely has spaces or invalid syntax",
            };
            refuse!("Invalid public ssh key, {cause}");
        }
        if key.options.is_empty() {
            key.options = self.options();
        }
        if key.comment.is_empty() {
            key.comment = self.comment.to_string();
        }
        Ok(key)
    }

    fn keys_from(&self, machine: &Observe, url: &str) -> Result<Vec<Key>> {
        let content = text_of(&source::fetch(machine, url, None)?);
        let mut keys: Vec<_> = content.lines().filter_map(Key::parse).collect();
        if keys.is_empty() {
            refuse!("No keys detected in {url}. Is file properly formatted?");
        }
        for key in keys.iter_mut().filter(|_| !self.options.is_empty()) {
            key.options = self.options();
        }
        Ok(keys)
    }

    /// The keys that one state means, and the name that its result gives them.
    fn resolve(&self, machine: &Observe, name: &Line) -> Result<(String, Vec<Key>)> {
        match self.source.text() {
            Some(url) => Ok((name.to_string(), self.keys_from(machine, url)?)),
            None => self.key(name).map(|key| (key.blob.clone(), vec![key])),
        }
    }
}

/// The lines for each key. Of those with the same options, the last counts.
fn by_blob(keys: &[Key]) -> Result<IndexMap<&str, Vec<Key>>> {
    let mut all = IndexMap::<_, Vec<Key>>::new();
    for key in keys {
        let lines = all.entry(key.blob.as_str()).or_default();
        lines.retain(|earlier| earlier.options != key.options);
        lines.push(key.clone().checked()?);
    }
    Ok(all)
}

/// The lines that this run's states have asked for, by file and key.
#[derive(Default)]
struct Asked(RefCell<HashMap<(PathBuf, String), Vec<Key>>>);

/// Gives each key its `wanted` lines, and says for each what that took. A key may stand on more,
/// as with one `from=` on each. Those stay if an earlier state asked for them, or if they have
/// options of their own while `wanted` is neither complete nor about to take their place.
fn authorize(
    machine: &Observe,
    file: &mut KeyFile,
    all: &IndexMap<&str, Vec<Key>>,
    is_complete: bool,
) -> Result<Vec<Edit>> {
    let mut present = HashMap::<_, (Vec<usize>, Vec<Key>)>::new();
    for (place, line) in file.lines.iter().enumerate() {
        if let Some(key) = Key::parse(&line).filter(|key| all.contains_key(&*key.blob)) {
            let (places, keys) = present.entry(key.blob.clone()).or_default();
            places.push(place);
            keys.push(key);
        }
    }
    let has_options = |keys: &[Key], key: &Key| keys.iter().any(|it| it.options == key.options);
    let asked = machine.note::<Asked>();
    let mut asked = asked.0.borrow_mut();
    let (mut edits, mut dropped) = (Vec::new(), HashSet::new());
    for (&blob, wanted) in all {
        let (places, found) = present.remove(blob).unwrap_or_default();
        let asked = asked
            .entry((file.real_path().into(), blob.into()))
            .or_default();
        let replaces_all = is_complete || wanted.iter().any(|key| !has_options(&found, key));
        let is_stale = |old: &Key| {
            let may_go = !asked.contains(old) && (replaces_all || old.options.is_empty());
            !wanted.contains(old) && (has_options(wanted, old) || may_go)
        };
        let stale = places
            .into_iter()
            .zip(&found)
            .filter(|(_, old)| is_stale(old));
        let mut stale = stale.map(|(place, _)| place).peekable();
        let mut missing = wanted.iter().filter(|key| !found.contains(key)).peekable();
        edits.push(match (stale.peek(), missing.peek()) {
            (Some(_), _) => Edit::Updated,
            (None, Some(_)) => Edit::Added,
            (None, None) => Edit::Unchanged,
        });
        if let Some(key) = missing.next() {
            match stale.next() {
                Some(place) => file.lines.replace(place, &key.to_string())?,
                None => file.lines.push(&key.to_string())?,
            }
        }
        dropped.extend(stale);
        missing.try_for_each(|key| file.lines.push(&key.to_string()))?;
        asked.extend(wanted.iter().cloned());
    }
    let mut places = 0..;
    file.lines
        .remove(|_| places.next().is_some_and(|place| dropped.contains(&place)));
    Ok(edits)
}

fn blobs(keys: &[Key]) -> HashSet<&str> {
    keys.iter().map(|key| key.blob.as_str()).collect()
}

/// The word for an edit in comments, and the one in changes.
fn words(edit: Edit) -> Option<(&'static str, &'static str)> {
    match edit {
        Edit::Unchanged => None,
        Edit::Added => Some(("added", "New")),
        Edit::Updated => Some(("updated", "Updated")),
    }
}

fn already_present(name: &str, user: &str) -> String {
    format!("The authorized host key {name} is already present for user {user}")
}

fn save(file: KeyFile, preview: String, done: String, changes: Map) -> Plan {
    let effect = effects::replacing(file.real_path(), &file.lines.content());
    Plan::change(Outcome::pending(preview), move |machine| {
        file.save(machine)?;
        Ok(Outcome::succeeded(done).with_changes(changes))
    })
    .touching([effect])
}

arguments! {
    /// Lets a key, or all the keys in a file, log in as a user.
    ///
    /// ```yaml
    /// deploy-keys:
    ///   ssh_auth.present:
    ///     - user: deploy
    ///     - source: salt://keys/team.pub
    /// ```
    struct Present {
        /// The key's Base64 text or its whole line, unless `source` is given.
        name: Line,
        keys: Keys as Included,
    }
}

fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let user = &state.keys.user;
    let resolved = state.keys.resolve(machine, &state.name);
    let (name, keys) = match state.keys.source.text() {
        // An earlier state may make the file, as when it generates a key.
        Some(url) if !url.starts_with("salt://") => {
            observed!(
                resolved,
                "The keys in {url} are set to be added for user {user}"
            )
        }
        _ => resolved?,
    };
    let account = observed!(
        account(user),
        "Key {name} for user {user} is set to be added"
    );
    let mut file = authorized_keys(account, &state.keys.config)?;
    let is_complete = state.keys.source.text().is_some();
    let edits = authorize(machine, &mut file, &by_blob(&keys)?, is_complete)?;
    let Some((verb, change)) = edits.into_iter().max().and_then(words) else {
        return Ok(Plan::unchanged(already_present(&name, user)));
    };
    let preview = format!("Key {name} for user {user} is set to be {verb}");
    let done = format!("The authorized host key {name} for user {user} was {verb}");
    Ok(save(file, preview, done, map! {name => change}))
}

arguments! {
    /// Stops a key, or all the keys in a file, from logging in as a user.
    ///
    /// ```yaml
    /// lost-laptop:
    ///   ssh_auth.absent:
    ///     - user: deploy
    ///     - source: salt://keys/lost.pub
    /// ```
    struct Absent {
        /// The key's Base64 text or its whole line, unless `source` is given.
        name: Line,
        keys: Keys as Included,
    }
}

fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, keys) = state.keys.resolve(machine, &state.name)?;
    let already = Plan::unchanged_with_preview("Key not present", "Key is already absent");
    let Ok(account) = account(&state.keys.user) else {
        return Ok(already);
    };
    let mut file = authorized_keys(account, &state.keys.config)?;
    let unwanted = blobs(&keys);
    let is_unwanted =
        |line: &str| Key::parse(line).is_some_and(|key| unwanted.contains(&*key.blob));
    if !file.lines.remove(is_unwanted) {
        return Ok(already);
    }
    let preview = format!("Key {name} for user {} is set for removal", state.keys.user);
    let changes = map! {name => "Removed"};
    Ok(save(file, preview, "Key removed".into(), changes))
}

arguments! {
    /// Lets these keys, and no others, log in as a user. The file changes in one step.
    ///
    /// ```yaml
    /// deploy-keys:
    ///   ssh_auth.manage:
    ///     - user: deploy
    ///     - ssh_keys: {{ pillar.deploy_keys | json }}
    /// ```
    struct Manage {
        /// A label.
        _name: String,
        /// The keys, each as Base64 text or a whole line.
        ssh_keys: Option<Vec<Line>>,
        /// Lets an empty list remove every key.
        allow_empty: bool = false,
        keys: Keys as Included,
    }
}

fn manage(machine: &Observe, state: Manage) -> Result<Plan> {
    let user = &state.keys.user;
    let Some(texts) = &state.ssh_keys else {
        refuse!("the argument `ssh_keys` is missing");
    };
    let mut keys = texts
        .iter()
        .map(|text| state.keys.key(text))
        .collect::<Result<Vec<_>>>()?;
    if let Some(url) = state.keys.source.text() {
        keys.extend(state.keys.keys_from(machine, url)?);
    }
    let account = observed!(
        account(user),
        "The keys for user {user} are set to be added"
    );
    let mut file = authorized_keys(account, &state.keys.config)?;
    let (mut preview, mut kept, mut changes) = (Vec::new(), Vec::new(), Map::new());
    let wanted = blobs(&keys);
    file.lines.remove(|line| {
        let stray = Key::parse(line).filter(|found| !wanted.contains(&*found.blob));
        stray.is_some_and(|Key { blob, .. }| {
            preview.push(format!("{blob} Key set for removal"));
            changes.insert(blob, "Key removed");
            true
        })
    });
    if !changes.is_empty() {
        state
            .keys
            .source
            .forbid_blank("source", "the keys that it stands for would be removed")?;
        if keys.is_empty() && !state.allow_empty {
            refuse!(
                "`ssh_keys` is empty, and would remove every key of {user}. If that is intended, \
                 set `allow_empty: True`"
            );
        }
    }
    let all = by_blob(&keys)?;
    for (&blob, edit) in all.keys().zip(authorize(machine, &mut file, &all, true)?) {
        match words(edit) {
            Some((verb, change)) => {
                preview.push(format!("Key {blob} for user {user} is set to be {verb}"));
                changes.insert(blob, change);
            }
            None => kept.push(already_present(blob, user)),
        }
    }
    Ok(match changes.is_empty() {
        true => Plan::unchanged(kept.join("\n")),
        false => save(file, preview.join("\n"), kept.join("\n"), changes),
    })
}

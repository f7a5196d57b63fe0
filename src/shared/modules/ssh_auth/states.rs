//! The `ssh_auth` states.

use std::cell::RefCell;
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

fn holds(blob: &str) -> impl Fn(&str) -> bool {
    move |line| Key::parse(line).is_some_and(|key| key.blob == blob)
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

/// The lines that this run's states have asked for, each with its file.
#[derive(Default)]
struct Asked(RefCell<Vec<(PathBuf, Key)>>);

/// Gives one key the `wanted` lines. A key may stand on more, as with one `from=` on each. Those
/// stay if an earlier state asked for them, or if they have options of their own while `wanted`
/// is neither complete nor about to take their place.
fn authorize(
    machine: &Observe,
    file: &mut KeyFile,
    wanted: &[Key],
    is_complete: bool,
) -> Result<Edit> {
    let is_same_key = |key: &Key| wanted.iter().any(|it| it.blob == key.blob);
    let has_options = |keys: &[Key], key: &Key| keys.iter().any(|it| it.options == key.options);
    let found = file.lines.iter().filter_map(|line| Key::parse(&line));
    let found = Vec::from_iter(found.filter(is_same_key));
    let replaces_all = is_complete || wanted.iter().any(|key| !has_options(&found, key));

    let (asked, path) = (machine.note::<Asked>(), file.real_path().to_owned());
    let mut asked = asked.0.borrow_mut();
    let is_stale = |line: &str| {
        let old = Key::parse(line).filter(|old| is_same_key(old) && !wanted.contains(old));
        old.is_some_and(|old| {
            let is_asked = asked.iter().any(|(at, key)| *at == path && *key == old);
            has_options(wanted, &old) || (!is_asked && (replaces_all || old.options.is_empty()))
        })
    };
    let mut edit = Edit::Unchanged;
    for key in wanted.iter().filter(|key| !found.contains(key)) {
        edit = edit.max(file.lines.set(is_stale, &key.to_string())?);
    }
    if file.lines.remove(is_stale) {
        edit = Edit::Updated;
    }
    asked.extend(wanted.iter().map(|key| (path.clone(), key.clone())));
    Ok(edit)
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
    let mut edit = Edit::Unchanged;
    let is_complete = state.keys.source.text().is_some();
    for lines in by_blob(&keys)?.values() {
        edit = edit.max(authorize(machine, &mut file, lines, is_complete)?);
    }
    let Some((verb, change)) = words(edit) else {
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
    if !file
        .lines
        .remove(|line| keys.iter().any(|key| holds(&key.blob)(line)))
    {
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
    file.lines.remove(|line| {
        let stray = Key::parse(line).filter(|found| keys.iter().all(|key| key.blob != found.blob));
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
    for (blob, lines) in by_blob(&keys)? {
        match words(authorize(machine, &mut file, &lines, true)?) {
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

//! Comparing one host's states on the two sides.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use indexmap::IndexSet;

use super::change::{Argument, Change, StateChange, Verdict};
use crate::check::host::Compiled;
use crate::check::managed::{Content, Contents, Managed};
use crate::secrets::tokens;
use crate::secrets::veil::{Veil, remember_shapes};
use crate::system::diff;
use crate::value::{Map, Value};

/// A larger file is only said to differ.
const LARGEST_SHOWN: u64 = 1 << 20;

/// A side is `None` where the roster lacks the host.
pub fn compare(old: Option<&Compiled>, new: Option<&Compiled>, veil: &Veil) -> Vec<Change> {
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| &side.states));
    let partners = pair(before, after);
    let mut changes = Vec::new();
    for (state, partner) in after.iter().zip(&partners) {
        let (verdict, earlier) = match partner {
            Some(at) => (Verdict::Changed, Some(&before[*at])),
            None if may_have(old, new, state) => continue,
            None => (Verdict::Added, None),
        };
        let mut change = difference(earlier, state, veil);
        if verdict == Verdict::Changed && change.size() == 1 {
            continue;
        }
        if state.is_unlogged() || earlier.is_some_and(Managed::is_unlogged) {
            change = heading(state, true);
            change.contents.push(("no_log".into(), NOT_SHOWN.into()));
        }
        changes.push(Change::State(verdict, change.into()));
    }

    let kept = IndexSet::<_>::from_iter(partners.iter().flatten().copied());
    let gone = (0..before.len()).filter(|at| !kept.contains(at));
    let gone = gone
        .map(|at| &before[at])
        .filter(|it| !may_have(new, old, it));
    changes.extend(
        gone.map(|state| {
            Change::State(Verdict::Removed, heading(state, state.is_unlogged()).into())
        }),
    );

    if [old, new]
        .iter()
        .all(|side| side.is_some_and(|it| it.is_ordered))
        && !kept.iter().is_sorted()
    {
        let line = |at: &usize| {
            let state = &before[*at];
            let now = partners.iter().position(|partner| *partner == Some(*at));
            let is_unlogged =
                state.is_unlogged() || now.is_some_and(|now| after[now].is_unlogged());
            let (module, (id, name)) = (&state.module, state.shown_names(is_unlogged));
            let name = if name == id {
                String::new()
            } else {
                format!(" ({name})")
            };
            format!("{module}: {id}{name}").replace('\n', " ") + "\n"
        };
        let now = String::from_iter(kept.iter().map(line));
        let then = String::from_iter(kept.sorted_unstable_by(Ord::cmp).map(|at| line(&at)));
        changes.push(Change::Order(hunks(&then, &now)));
    }
    changes
}

/// Whether `side` may have a state of the `other` side in a file that could not be read here.
fn may_have(side: Option<&Compiled>, other: Option<&Compiled>, state: &Managed) -> bool {
    let Some((side, other)) = side.zip(other) else {
        return false;
    };
    let is_shared = |fault: &crate::diagnostic::Diagnostic| {
        (other.general_faults.iter()).any(|its| its.cause() == fault.cause())
    };
    state.sls.iter().any(|sls| side.failed.contains(sls))
        || !side.general_faults.iter().all(is_shared)
}

/// For each state of `after`, its place in `before`. What has only a new ID is still managed, and a
/// command with a new text is still that command.
fn pair(before: &[Managed], after: &[Managed]) -> Vec<Option<usize>> {
    type Key = fn(&Managed) -> Option<[&str; 3]>;
    let keys: [Key; 3] = [
        |it| Some([&it.module, &it.id, &it.name]),
        |it| Some([&it.module, &it.function, &it.name]),
        |it| it.is_command.then_some([&it.module, &it.id, ""]),
    ];
    let (mut partners, mut is_taken) = (vec![None; after.len()], vec![false; before.len()]);
    for key in keys {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for (at, state) in before.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            if let Some(key) = key(state) {
                free.entry(key).or_default().push_back(at);
            }
        }
        for (state, partner) in after.iter().zip(&mut partners) {
            if partner.is_none()
                && let Some(at) = key(state).and_then(|key| free.get_mut(&key)?.pop_front())
            {
                (*partner, is_taken[at]) = (Some(at), true);
            }
        }
    }
    partners
}

fn heading(state: &Managed, is_unlogged: bool) -> StateChange {
    let (id, name) = state.shown_names(is_unlogged);
    StateChange {
        id: id.into(),
        function: format!("{}.{}", state.module, state.function),
        name: name.into(),
        file: state.file.clone(),
        place: state.place.clone(),
        arguments: Vec::new(),
        contents: Vec::new(),
    }
}

fn difference(old: Option<&Managed>, new: &Managed, veil: &Veil) -> StateChange {
    let mut change = heading(new, false);
    let is_private = |state: &Managed| {
        let is_off = |name| state.arguments.get(name).is_some_and(|it| !it.is_truthy());
        is_off("show_changes") || is_off("show_diff") || has_secret_name(&state.name, veil)
    };
    let is_private = old.is_some_and(is_private) || is_private(new);
    let mut compare = |name: String, old: Option<&Value>, new: Option<&Value>| {
        // To Python 1 is True, and the order of keys is nothing. To a file they are something.
        if old == new && old.map(Value::to_string) == new.map(Value::to_string) {
            return;
        }
        let texts = [old, new].map(|value| value.map_or(Some(""), Value::as_str));
        match texts {
            _ if is_private && holds_content(&name, [old, new]) => {
                change.contents.push((name, NOT_SHOWN.into()))
            }
            [Some(old), Some(new)] if old.contains('\n') || new.contains('\n') => {
                change.contents.push((name, hunks(old, new)))
            }
            _ => change.arguments.push(Argument {
                name,
                old: old.cloned(),
                new: new.cloned(),
            }),
        }
    };
    if let Some(old) = old {
        for (name, old, new) in [
            ("ID", &old.id, &new.id),
            ("function", &old.function, &new.function),
            ("name", &old.name, &new.name),
        ] {
            if old != new {
                compare(name.into(), Some(&old.into()), Some(&new.into()));
            }
        }
    }
    let none = Map::new();
    let (before, after) = (old.map_or(&none, |old| &old.arguments), &new.arguments);
    // Where one side's contents are unknown, the other's arguments have been filled and sorted out.
    let is_comparable = old.is_none_or(|old| old.contents.is_some() == new.contents.is_some());
    for name in IndexSet::<_>::from_iter(after.keys().chain(before.keys())) {
        let (old, new) = (before.get(name), after.get(name));
        if is_comparable || old.and(new).is_some() {
            compare(name.to_string(), old, new);
        }
    }

    let none = Contents::new();
    let before = old.map_or(Some(&none), |old| old.contents.as_ref());
    if let Some((before, after)) = before.zip(new.contents.as_ref()) {
        let keeps_mode = ["mode", "file_mode"].map(|name| new.arguments.get_str(name));
        let keeps_mode = keeps_mode
            .iter()
            .flatten()
            .any(|it| it.eq_ignore_ascii_case("keep"));
        for (label, old, new) in line_up(before, after) {
            let is_private = is_private || has_secret_name(label, veil);
            let found = content_difference(old, new, is_private);
            let modes = keeps_mode.then(|| mode_difference(old?, new?)).flatten();
            let both = found.into_iter().chain(modes);
            change
                .contents
                .extend(both.map(|text| (label.clone(), text)));
        }
    }
    change
}

const NOT_SHOWN: &str = "it differs, and is not shown since it may be a secret";

/// Whether an argument is more than a setting such as a mode or a requisite.
fn holds_content(name: &str, values: [Option<&Value>; 2]) -> bool {
    let is_data = |value: &Value| value.as_map().is_some() || value.to_string().contains('\n');
    ["contents", "content", "text", "repl", "dataset"].contains(&name)
        || values.into_iter().flatten().any(is_data)
}

fn has_secret_name(path: &str, veil: &Veil) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_path = path.contains('/') && !path.contains(' ');
    is_path
        && (veil.is_secret_name(name)
            || [".key", ".netrc", ".pgpass"]
                .iter()
                .any(|end| name.ends_with(end)))
}

type Lined<'a> = (&'a String, Option<&'a Content>, Option<&'a Content>);

/// A state's only file is the same one, wherever it now comes from.
fn line_up<'a>(before: &'a Contents, after: &'a Contents) -> Vec<Lined<'a>> {
    if let (1, Some((label, new)), 1) = (before.len(), after.first(), after.len()) {
        return vec![(label, before.values().next(), Some(new))];
    }
    let labels = IndexSet::<_>::from_iter(after.keys().chain(before.keys())).into_iter();
    labels
        .map(|it| (it, before.get(it), after.get(it)))
        .collect()
}

fn content_difference(
    old: Option<&Content>,
    new: Option<&Content>,
    is_private: bool,
) -> Option<String> {
    match (old, new) {
        (Some(Content::Unknown), _) | (_, Some(Content::Unknown)) => return None,
        (Some(Content::File(old)), Some(Content::File(new))) => {
            let [old, new] = [old, new].map(|file| file.blob().ok().map(|blob| blob.sha256));
            (old != new).then_some(())?;
        }
        (Some(_), None) => return Some("it is no longer sent".into()),
        _ => {}
    }
    let [Some(before), Some(after)] = [old, new].map(text_of) else {
        return Some("it differs, and is too large to show or is not text".into());
    };
    if before == after {
        return (old.is_none() && matches!(new, Some(Content::File(_))))
            .then(|| "it is empty".into());
    }
    let is_harmless = |text: &str| text.trim().is_empty() || tokens::is_token(text.trim());
    Some(
        match is_private && !(is_harmless(&before) && is_harmless(&after)) {
            true => NOT_SHOWN.into(),
            false => hunks(&before, &after),
        },
    )
}

/// git keeps no more of a mode than this.
fn mode_difference(old: &Content, new: &Content) -> Option<String> {
    let is_executable = |content: &Content| match content {
        Content::File(file) => Some(file.blob().ok()?.mode & 0o100 != 0),
        _ => None,
    };
    match (is_executable(old)?, is_executable(new)?) {
        (false, true) => Some("it is now executable".into()),
        (true, false) => Some("it is no longer executable".into()),
        _ => None,
    }
}

fn text_of(content: Option<&Content>) -> Option<Cow<'_, str>> {
    match content {
        None | Some(Content::Unknown) => Some("".into()),
        Some(Content::Rendered(text)) => Some(text.into()),
        Some(Content::File(file)) => {
            file.blob().ok().filter(|blob| blob.size <= LARGEST_SHOWN)?;
            let text = std::io::read_to_string(file.open().ok()?).ok()?;
            (!text.contains('\0')).then_some(text.into())
        }
    }
}

/// A unified diff without its header.
fn hunks(old: &str, new: &str) -> String {
    remember_shapes(old);
    remember_shapes(new);
    let is_unended = |text: &str| !text.is_empty() && !text.ends_with('\n');
    let both_unended = [old, new].iter().all(|it| it.is_empty() || is_unended(it));
    let [old, new] = [old, new].map(|text| match (is_unended(text), both_unended) {
        (false, _) => text.to_owned(),
        (true, true) => format!("{text}\n"),
        (true, false) => format!("{text}\n\\ No newline at end of file\n"),
    });
    let unified = diff::unified(&old, &new);
    unified.splitn(3, '\n').nth(2).unwrap_or_default().into()
}

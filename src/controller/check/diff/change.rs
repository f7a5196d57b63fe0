//! One thing that `salina diff` has to say of a host.

use crate::secrets::veil::mask_by_looks;
use crate::secrets::{Masker, rewrite_texts};
use crate::value::Value;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Change {
    Host(Verdict),
    Address {
        old: String,
        new: String,
    },
    Secret(Verdict, String),
    State(Verdict, Box<StateChange>),
    /// A diff of the order in which the states that are on both sides run.
    Order(String),
    /// States of this file differ in a way that would tell something of a secret.
    Withheld(String),
    /// What could not be worked out here, and so may differ.
    Unchecked(String),
    /// What is not in the repository, and was taken to be the same on both sides.
    Unread(String),
    /// A fault of the working tree.
    Error(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Added,
    Changed,
    Removed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StateChange {
    pub id: String,
    /// Such as `file.managed`.
    pub function: String,
    pub name: String,
    pub file: String,
    /// The file with its line: at the revision for a state that is removed.
    pub place: String,
    pub arguments: Vec<Argument>,
    /// A unified diff, or a few words, for each file or long text.
    pub contents: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Argument {
    pub name: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl Change {
    pub fn is_difference(&self) -> bool {
        !matches!(self, Self::Unchecked(_) | Self::Unread(_) | Self::Error(_))
    }

    /// What matters most to a reviewer comes first.
    pub(super) fn rank(&self) -> (u8, Option<Verdict>) {
        match self {
            Self::Error(_) => (0, None),
            Self::Host(_) | Self::Address { .. } => (1, None),
            Self::Secret(verdict, _) => (2, Some(*verdict)),
            Self::State(verdict, _) => (3, Some(*verdict)),
            Self::Order(_) | Self::Withheld(_) => (4, None),
            Self::Unchecked(_) | Self::Unread(_) => (5, None),
        }
    }

    pub(super) fn rewrite(&mut self, rewrite: &mut impl FnMut(&mut String)) {
        match self {
            Self::Host(_) => {}
            Self::Address { old, new } => [old, new].into_iter().for_each(rewrite),
            Self::Secret(_, text)
            | Self::Order(text)
            | Self::Withheld(text)
            | Self::Unchecked(text)
            | Self::Unread(text)
            | Self::Error(text) => rewrite(text),
            Self::State(_, state) => {
                rewrite(&mut state.id);
                rewrite(&mut state.name);
                for (label, diff) in &mut state.contents {
                    rewrite(label);
                    rewrite(diff);
                }
                for value in state.values() {
                    rewrite_all(value, rewrite);
                }
            }
        }
    }

    pub(super) fn mask(&mut self, masker: &Masker) {
        if let Self::State(_, state) = self {
            state
                .values()
                .for_each(|value| *value = masker.value(value));
        }
        let is_name = matches!(self, Self::Secret(..));
        self.rewrite(&mut |text| {
            *text = masker.text(text);
            // `password:admin` is a path of the pillar.
            if !is_name {
                *text = mask_by_looks(text);
            }
        });
    }
}

impl StateChange {
    fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        let both = self.arguments.iter_mut();
        both.flat_map(|it| [&mut it.old, &mut it.new]).flatten()
    }

    /// How much differs, in lines and arguments.
    pub(super) fn size(&self) -> usize {
        let lines = self.contents.iter().flat_map(|(_, diff)| diff.lines());
        1 + self.arguments.len() + lines.filter(|line| !line.starts_with([' ', '@'])).count()
    }
}

/// The keys too.
fn rewrite_all(value: &mut Value, rewrite: &mut impl FnMut(&mut String)) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|it| rewrite_all(it, rewrite)),
        Value::Map(map) => {
            for (mut key, mut value) in std::mem::take(map) {
                rewrite_texts(&mut key, rewrite);
                rewrite_all(&mut value, rewrite);
                map.insert(key, value);
            }
        }
        other => rewrite_texts(other, rewrite),
    }
}

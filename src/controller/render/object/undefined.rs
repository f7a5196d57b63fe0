//! What a missing variable or key evaluates to. It fails only when it is used.

use std::rc::Rc;

use super::{Object, Text};
use crate::render::error::{Error, Result};
use crate::render::methods;
use crate::render::syntax::Name;
use crate::secrets::tokens;
use crate::value::suggest::did_you_mean;

pub struct Undefined {
    reason: Reason,
    /// Whether it passes for empty text or an empty list, as `allow_undefined` asks.
    lenient: bool,
}

#[derive(Clone)]
enum Reason {
    Variable(Name),
    Member {
        owner: Object,
        spelling: Option<Name>,
        key: Object,
    },
    Other(Text),
}

impl Undefined {
    fn strict(reason: Reason) -> Object {
        let lenient = false;
        Object::Undefined(Rc::new(Self { reason, lenient }))
    }

    pub fn variable(name: &Name) -> Object {
        Self::strict(Reason::Variable(name.clone()))
    }

    pub fn member(owner: &Object, spelling: Option<&Name>, key: &Object) -> Object {
        Self::strict(Reason::Member {
            owner: owner.clone(),
            spelling: spelling.cloned(),
            key: key.clone(),
        })
    }

    pub fn because(cause: impl Into<Text>) -> Object {
        Self::strict(Reason::Other(cause.into()))
    }

    /// `stand_in` if this is lenient, and the error otherwise.
    pub fn tolerate<T>(&self, stand_in: T) -> Result<T> {
        if self.lenient {
            Ok(stand_in)
        } else {
            Err(self.error())
        }
    }

    /// The token to print for a key that a secret which was not read may have.
    pub fn stand_in(&self) -> Option<String> {
        let Reason::Member { owner, key, .. } = &self.reason else {
            return None;
        };
        let sealed = owner.as_dict()?.sealed_key()?;
        Some(tokens::for_member(&sealed, key.as_str()?))
    }

    pub fn error(&self) -> Error {
        match &self.reason {
            Reason::Variable(name) => Error::unknown_variable(name),
            Reason::Other(cause) => Error::new(cause).outlined("undefined value"),
            Reason::Member {
                owner,
                spelling,
                key,
            } => missing_member(owner, spelling.as_deref(), key)
                .outlined("undefined key or attribute"),
        }
    }
}

impl Object {
    /// Makes an undefined value pass for an empty one.
    pub fn lenient(self) -> Self {
        match self {
            Self::Undefined(strict) => Self::Undefined(Rc::new(Undefined {
                reason: strict.reason.clone(),
                lenient: true,
            })),
            defined => defined,
        }
    }
}

fn missing_member(owner: &Object, spelling: Option<&str>, key: &Object) -> Error {
    let name = key.text().unwrap_or_else(|_| key.kind().into());
    if let Object::Native(native) = owner
        && let Some(error) = native.explain_missing(&name)
    {
        return error.certain();
    }
    let kind = owner.kind();
    let subject = match (spelling, owner) {
        (Some(spelling), Object::Dict(_) | Object::Native(_)) => format!("`{spelling}`"),
        (Some(spelling), _) => format!("`{spelling}` is {kind} and"),
        (None, _) => kind.into(),
    };
    let (noun, keys) = match owner {
        Object::Dict(dict) => ("key", dict.text_keys()),
        _ if key.as_str().is_none() => ("item", Vec::new()),
        _ => ("attribute", Vec::new()),
    };
    let hint = did_you_mean(&name, keys).or_else(|| did_you_mean(&name, methods::names(owner)));
    let error = Error::new(format!("{subject} has no {noun} `{name}`")).hint(hint);
    match owner {
        Object::Dict(dict) if dict.sealed_key().is_some() => error.for_want_of_secret(),
        Object::Str(text) if tokens::is_in(text) => error.for_want_of_secret(),
        Object::Dict(dict) if dict.is_lasting() => error.of_missing_data(),
        _ => error,
    }
}

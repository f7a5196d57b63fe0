//! Limits on decoding values. The other side is untrusted, and one byte from it can stand for a
//! level of recursion or many bytes of memory.

use std::cell::Cell;
use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{MAX_DEPTH, Value};

const MOST_MEMBERS: usize = 4_000_000;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static MEMBERS: Cell<usize> = const { Cell::new(0) };
}

/// Decodes one message, whose lists and maps share one allowance.
pub fn within_budget<T>(decode: impl FnOnce() -> T) -> T {
    DEPTH.set(0);
    MEMBERS.set(0);
    decode()
}

pub(super) struct Bounded<T>(pub Vec<T>);

pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    Bounded::deserialize(deserializer).map(|members| members.0)
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bounded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Twice the limit on files, since a message wraps their data in more levels.
        let depth = DEPTH.get();
        if depth >= 2 * MAX_DEPTH - 1 {
            return Err(Error::custom("values are nested too deeply"));
        }
        DEPTH.set(depth + 1);
        let members = deserializer.deserialize_seq(Self(Vec::new()));
        DEPTH.set(depth);
        members
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_element()? {
            if MEMBERS.replace(MEMBERS.get() + 1) >= MOST_MEMBERS {
                return Err(Error::custom("there are too many values"));
            }
            self.0.push(member);
        }
        Ok(self)
    }
}

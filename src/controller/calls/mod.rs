//! Functions that the controller answers from the state tree and the matchers.

mod files;
mod matching;

use crate::declare::{Call, Signature};
use crate::fileserver::FileServer;
use crate::render::{CallError, Session};
use crate::value::Value;

struct Context<'a> {
    session: &'a Session,
    /// The state tree, also for a session that renders the pillar.
    states: &'a FileServer,
}

struct Lookup {
    name: &'static str,
    signature: &'static Signature,
    run: fn(&Context, Call) -> Result<Value, CallError>,
}

/// A registry line. `$run` takes a [`Context`] and the arguments.
macro_rules! lookup {
    ($name:literal, $arguments:ty, $run:expr) => {
        Lookup {
            name: $name,
            signature: <$arguments as $crate::declare::Arguments>::SIGNATURE,
            run: |context, call| {
                let parsed = <$arguments as $crate::declare::Arguments>::parse(call);
                let run: fn(&Context, $arguments) -> Result<_, CallError> = $run;
                run(context, parsed.map_err(|error| error.to_string())?).map(Value::from)
            },
        }
    };
}
use lookup;

fn all() -> impl Iterator<Item = &'static Lookup> {
    files::LOOKUPS.iter().chain(matching::LOOKUPS)
}

pub fn has(name: &str) -> bool {
    all().any(|lookup| lookup.name == name)
}

pub fn call(
    session: &Session,
    states: &FileServer,
    name: &str,
    call: Call,
) -> Result<Value, CallError> {
    let lookup = all().find(|lookup| lookup.name == name);
    let lookup = lookup.ok_or_else(|| format!("there is no function `{name}`"))?;
    // A tree that cannot be read must not pass for an empty one.
    if files::LOOKUPS.iter().any(|listing| listing.name == name) {
        let named = lookup.signature.name_all(&call);
        let checked = states.check(named.get_str("saltenv").unwrap_or("base"));
        checked.map_err(|fault| fault.to_string())?;
    }
    (lookup.run)(&Context { session, states }, call)
}

pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    all().map(|lookup| (lookup.name, lookup.signature))
}

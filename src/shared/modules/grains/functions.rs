//! Writing the host's own grains, which are kept in `/etc/salt/grains`.

use super::Place;
use crate::modules::Function;
use crate::system::grains::custom;
use crate::system::{Act, Error, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!(grains "grains.setval", setval: Setval),
    function!(grains "grains.setvals", setvals: Setvals),
    function!(grains "grains.set", set: Set),
    function!(grains "grains.append", append: Append),
    function!(grains "grains.remove", remove: Remove),
    function!(grains "grains.delval", delval: Delval),
    function!(grains "grains.delkey", delkey: Delkey),
];

arguments! {
    /// Sets a top-level grain.
    ///
    /// ```sh
    /// salina web1 grains.setval tier gold
    /// ```
    struct Setval {
        /// The grain.
        key: String,
        /// Its value.
        val: Value,
        /// Makes `None` remove the grain.
        destructive: bool = false,
    }
    ignores ["refresh_pillar"]
}

fn setval(
    machine: &Act,
    Setval {
        key,
        val,
        destructive,
    }: Setval,
) -> Result<Map> {
    let grains = map! {key => val};
    setvals(
        machine,
        Setvals {
            grains,
            destructive,
        },
    )
}

arguments! {
    /// Sets several top-level grains.
    ///
    /// ```sh
    /// salina web1 grains.setvals '{tier: gold, rack: 4}'
    /// ```
    struct Setvals {
        /// The grains and their values.
        grains: Map,
        /// Makes `None` remove a grain.
        destructive: bool = false,
    }
    ignores ["refresh_pillar"]
}

fn setvals(machine: &Act, new: Setvals) -> Result<Map> {
    custom::update(machine, |grains| {
        grains.extend(&new.grains);
        grains.retain(|name, value| {
            !(new.destructive && value.is_null() && new.grains.contains_key(name))
        });
    })?;
    Ok(new.grains)
}

arguments! {
    /// Sets a grain that may be nested, and reports as a state does.
    ///
    /// ```sh
    /// salina web1 grains.set site:hall 2
    /// ```
    struct Set {
        /// The grain.
        key: String,
        /// Its value.
        val: Value = "",
        /// Lets a list or mapping replace a value, or be replaced.
        force: bool = false,
        /// Makes `None` remove the key.
        destructive: bool = false,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

fn set(machine: &Act, call: Set) -> Result<Map> {
    let place = Place::find(&call.key, &call.delimiter)?;
    let new = Some(call.val).filter(|value| !(call.destructive && value.is_null()));
    let report = |comment: &str, changes: Map, result: bool| map! {"comment" => comment, "changes" => changes, "result" => result};
    if new.is_some() && place.value() == new.as_ref() {
        return Ok(report("Grain is already set", Map::new(), true));
    }
    match place.set(new, call.force) {
        Ok(edit) => Ok(report("", edit.save(machine)?, true)),
        Err(Error::Refused(reason)) => Ok(report(&reason, Map::new(), false)),
        Err(error) => Err(error),
    }
}

arguments! {
    /// Adds a value, or a list of them, to a grain that is a list.
    ///
    /// ```sh
    /// salina web1 grains.append roles cache
    /// ```
    struct Append {
        /// The grain.
        key: String,
        /// The value.
        val: Value,
        /// Makes a list of a grain that is none.
        convert: bool = false,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

fn append(machine: &Act, call: Append) -> Result<Value> {
    let place = Place::find(&call.key, &call.delimiter)?;
    let old = match place.value() {
        Some(old) if call.convert || old.as_list().is_some() => old.as_items(),
        Some(_) => return Ok(format!("The key {} is not a valid list", call.key).into()),
        None => &[],
    };
    if old.contains(&call.val) {
        return Ok(format!("The val {} was already in the list {}", call.val, call.key).into());
    }
    let new = [old, call.val.as_items()].concat();
    Ok(place
        .replace(Some(new.into()), false)?
        .save(machine)?
        .into())
}

arguments! {
    /// Takes a value out of a grain that is a list.
    ///
    /// ```sh
    /// salina web1 grains.remove roles cache
    /// ```
    struct Remove {
        /// The grain.
        key: String,
        /// The value.
        val: Value,
        /// What separates the keys of a nested grain.
        delimiter: String = ":",
    }
}

fn remove(machine: &Act, call: Remove) -> Result<Value> {
    let place = Place::find(&call.key, &call.delimiter)?;
    let Some(old) = place.value().map_or(Some(&[][..]), Value::as_list) else {
        return Ok(format!("The key {} is not a valid list", call.key).into());
    };
    if !old.contains(&call.val) {
        return Ok(format!("The val {} was not in the list {}", call.val, call.key).into());
    }
    let kept = old.iter().filter(|value| **value != call.val).collect();
    Ok(place.replace(Some(kept), false)?.save(machine)?.into())
}

arguments! {
    /// Sets a grain to `None`.
    ///
    /// ```sh
    /// salina web1 grains.delval tier
    /// ```
    struct Delval {
        /// The grain.
        key: String,
        /// Removes the key too.
        destructive: bool = false,
        /// Goes ahead where the grain is a list or mapping.
        force: bool = false,
    }
}

fn delval(
    machine: &Act,
    Delval {
        key,
        destructive,
        force,
    }: Delval,
) -> Result<Map> {
    let (val, delimiter) = (Value::Null, ":".into());
    set(
        machine,
        Set {
            key,
            val,
            force,
            destructive,
            delimiter,
        },
    )
}

arguments! {
    /// Removes a grain.
    ///
    /// ```sh
    /// salina web1 grains.delkey tier
    /// ```
    struct Delkey {
        /// The grain.
        key: String,
        /// Goes ahead where the grain is a list or mapping.
        force: bool = false,
    }
}

fn delkey(machine: &Act, Delkey { key, force }: Delkey) -> Result<Map> {
    let destructive = true;
    delval(
        machine,
        Delval {
            key,
            destructive,
            force,
        },
    )
}

//! Reading the grains. The functions that change them run on the host.

use super::nested::{self, Choice, follow};
use super::parameters::parameters;
use super::{Function, entry};
use crate::render::Session;
use crate::render::error::Result;
use crate::render::object::{Dict, Object, sort_by_key};

pub const FUNCTIONS: &[Function] = &[
    entry!("grains.get", get: Get),
    entry!("grains.fetch", get: Get),
    entry!("grains.filter_by", filter_by: FilterBy),
    entry!("grains.has_value", has_value: HasValue),
    entry!("grains.equals", equals: Equals),
    entry!("grains.item", item: Item),
    entry!("grains.items", items: Items),
    entry!("grains.ls", list: List),
];

fn root(session: &Session) -> Object {
    Object::Dict(session.grain_dict())
}

parameters! {
    /// Returns the grain at a path, or a default.
    ///
    /// ```sh
    /// salina '*' grains.get ip4_interfaces:eth0
    /// ```
    struct Get {
        /// The path.
        key,
        /// For a missing grain.
        default = "",
        /// What separates the keys of the path.
        delimiter = ":",
    }
    ignores ["ordered"]
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let found = follow(&root(session), get.key.required()?, get.delimiter.string()?)?;
    Ok(found.unwrap_or(get.default.or(())))
}

parameters! {
    /// Chooses an entry of a table by a grain.
    ///
    /// ```jinja
    /// {% set package = salt['grains.filter_by']({'Debian': 'apache2', 'RedHat': 'httpd'}) %}
    /// ```
    struct FilterBy {
        /// The table. Its keys are globs.
        lookup_dict,
        /// The path of the grain. Of a list, the first member that matches counts.
        grain = "os_family",
        /// A mapping to lay over the chosen entry, which is changed in place.
        merge: Optional,
        /// The key to use when none matches.
        default = "default",
        /// The key of an entry to lay the chosen one over.
        base: Optional,
    }
}

fn filter_by(session: &Session, by: FilterBy) -> Result<Object> {
    let choice = Choice {
        table: by.lookup_dict,
        path: by.grain,
        merge: by.merge,
        default: by.default,
        base: by.base,
    };
    choice.make(session.grain_dict())
}

parameters! {
    /// Tells whether a grain exists and is not empty, zero or false.
    ///
    /// ```sh
    /// salina '*' grains.has_value roles
    /// ```
    struct HasValue {
        /// The path.
        key,
    }
}

fn has_value(session: &Session, has: HasValue) -> Result<bool> {
    follow(&root(session), has.key.required()?, ":")?
        .unwrap_or_default()
        .is_true()
}

parameters! {
    /// Tells whether a grain reads the same as a value.
    ///
    /// ```sh
    /// salina '*' grains.equals osmajorrelease 12
    /// ```
    struct Equals {
        /// The path.
        key,
        /// What to compare it with, as text.
        value,
    }
}

fn equals(session: &Session, equals: Equals) -> Result<bool> {
    let found = follow(&root(session), equals.key.required()?, ":")?.unwrap_or("".into());
    Ok(found.text()? == equals.value.required()?.text()?)
}

parameters! {
    /// Returns the named grains as a mapping. Missing ones are left out, or get `default`.
    ///
    /// ```sh
    /// salina '*' grains.item os osrelease
    /// ```
    struct Item {
        /// The paths.
        keys: Rest,
        /// For a missing grain.
        default: Optional,
        /// What separates the keys of a path.
        delimiter = ":",
    }
    lacks ["sanitize"]
}

fn item(session: &Session, item: Item) -> Result<Dict> {
    nested::pick(
        &root(session),
        &item.keys,
        item.delimiter.string()?,
        item.default.value,
    )
}

parameters! {
    /// Returns all grains.
    ///
    /// ```sh
    /// salina '*' grains.items
    /// ```
    struct Items {
        /// Hide the names and the serial number that identify the host.
        sanitize = false,
    }
}

fn items(session: &Session, items: Items) -> Result<Object> {
    if !items.sanitize.flag()? {
        return Ok(root(session));
    }
    let grains = session.grain_dict().shallow_copy()?;
    for name in grains.text_keys() {
        let stand_in = match &*name {
            "domain" => "DOMAINNAME",
            "fqdn" | "id" => "MINION.DOMAINNAME",
            "host" | "localhost" | "nodename" => "MINION",
            "serialnumber" => "XXXXXXXX",
            _ => continue,
        };
        grains.insert(name, stand_in.into())?;
    }
    Ok(grains.into())
}

parameters! {
    /// Returns the names of all grains, sorted.
    ///
    /// ```sh
    /// salina '*' grains.ls
    /// ```
    struct List {}
}

fn list(session: &Session, _: List) -> Result<Object> {
    let names = sort_by_key(session.grain_dict().keys()?, false, |name| {
        name.text().map(Object::from)
    });
    Ok(names?.into_iter().collect())
}

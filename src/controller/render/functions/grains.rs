//! Reading the grains. The functions that change them run on the host.

use std::rc::Rc;

use super::Sees::Grains;
use super::nested::{Choice, Picking, follow};
use super::{DataFunction, data};
use crate::arguments;
use crate::render::Session;
use crate::render::error::Result;
use crate::render::object::{Dict, Object, sort_by_key};

pub fn functions() -> Vec<DataFunction> {
    vec![
        data("grains.get", Grains, get),
        data("grains.fetch", Grains, get),
        data("grains.filter_by", Grains, filter_by),
        data("grains.has_value", Grains, has_value),
        data("grains.equals", Grains, equals),
        data("grains.item", Grains, item),
        data("grains.items", Grains, items),
        data("grains.ls", Grains, list),
    ]
}

fn root(session: &Session) -> Object {
    Object::Dict(session.grain_dict())
}

arguments! {
    /// Returns the grain at a path, or a default.
    ///
    /// ```sh
    /// salina '*' grains.get ip4_interfaces:eth0
    /// ```
    struct Get for Object {
        /// The path.
        key: Object,
        /// For a missing grain.
        default: Object = "",
        /// What separates the keys of the path.
        delimiter: String = ":",
    }
    ignores ["ordered"]
}

fn get(session: &Session, get: Get) -> Result<Object> {
    let found = follow(&root(session), &get.key, &get.delimiter)?;
    Ok(found.unwrap_or(get.default))
}

arguments! {
    /// Chooses an entry of a table by a grain.
    ///
    /// ```jinja
    /// {% set package = salt['grains.filter_by']({'Debian': 'apache2', 'RedHat': 'httpd'}) %}
    /// ```
    struct FilterBy for Object {
        /// The table. Its keys are globs.
        lookup_dict: Rc<Dict>,
        /// The path of the grain. Of a list, the first member that matches counts.
        grain: Object = "os_family",
        choice: Choice as Included,
    }
}

fn filter_by(session: &Session, by: FilterBy) -> Result<Object> {
    by.choice
        .make(&by.lookup_dict, follow(&root(session), &by.grain, ":")?)
}

arguments! {
    /// Tells whether a grain exists and is not empty, zero or false.
    ///
    /// ```sh
    /// salina '*' grains.has_value roles
    /// ```
    struct HasValue for Object {
        /// The path.
        key: Object,
    }
}

fn has_value(session: &Session, has: HasValue) -> Result<bool> {
    follow(&root(session), &has.key, ":")?
        .unwrap_or_default()
        .is_true()
}

arguments! {
    /// Tells whether a grain reads the same as a value.
    ///
    /// ```sh
    /// salina '*' grains.equals osmajorrelease 12
    /// ```
    struct Equals for Object {
        /// The path.
        key: Object,
        /// What to compare it with, as text.
        value: Object,
    }
}

fn equals(session: &Session, equals: Equals) -> Result<bool> {
    let found = follow(&root(session), &equals.key, ":")?.unwrap_or("".into());
    Ok(found.text()? == equals.value.text()?)
}

arguments! {
    /// Returns the named grains as a mapping. Missing ones are left out, or get `default`.
    ///
    /// ```sh
    /// salina '*' grains.item os osrelease
    /// ```
    struct Item for Object {
        picking: Picking as Included,
    }
    lacks ["sanitize"]
}

fn item(session: &Session, item: Item) -> Result<Dict> {
    item.picking.pick(&root(session))
}

arguments! {
    /// Returns all grains.
    ///
    /// ```sh
    /// salina '*' grains.items
    /// ```
    struct Items for Object {
        /// Hide the names and the serial number that identify the host.
        sanitize: bool = false,
    }
}

fn items(session: &Session, items: Items) -> Result<Object> {
    if !items.sanitize {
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

arguments! {
    /// Returns the names of all grains, sorted.
    ///
    /// ```sh
    /// salina '*' grains.ls
    /// ```
    struct List for Object {}
}

fn list(session: &Session, _: List) -> Result<Object> {
    let names = sort_by_key(session.grain_dict().keys()?, false, |name| {
        name.text().map(Object::from)
    });
    Ok(names?.into_iter().collect())
}

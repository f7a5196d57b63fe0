//! The `selinux` functions.

use super::{Boolean, Booleans, CONFIG, Mode, on_or_off};
use crate::modules::Function;
use crate::system::lines::Lines;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("selinux.getenforce", getenforce: Getenforce),
    function!("selinux.getconfig", getconfig: Getconfig),
    function!("selinux.getsebool", getsebool: Getsebool),
    function!("selinux.list_sebool", list_sebool: ListSebool),
];

arguments! {
    /// Returns the running mode: `Enforcing`, `Permissive` or `Disabled`.
    ///
    /// ```sh
    /// salina '*' selinux.getenforce
    /// ```
    struct Getenforce {}
}

fn getenforce(_: &Observe, _: Getenforce) -> Result<String> {
    Ok(Mode::running()?.to_string())
}

arguments! {
    /// Returns the mode of the next boot, or `None` if `/etc/selinux/config` names none.
    ///
    /// ```sh
    /// salina '*' selinux.getconfig
    /// ```
    struct Getconfig {}
}

fn getconfig(_: &Observe, _: Getconfig) -> Result<Option<String>> {
    Ok(Mode::configured(&Lines::read(CONFIG)?).map(|mode| mode.to_string()))
}

arguments! {
    /// Returns a boolean's `State`, its `Default` at boot and its `Description`, or an empty
    /// mapping if the policy has no such boolean.
    ///
    /// ```sh
    /// salina '*' selinux.getsebool httpd_can_network_connect
    /// ```
    struct Getsebool {
        /// Its name.
        boolean: String,
    }
}

fn getsebool(machine: &Observe, call: Getsebool) -> Result<Map> {
    let booleans = Booleans::read(machine)?;
    Ok(booleans.0.get(&call.boolean).map(shown).unwrap_or_default())
}

arguments! {
    /// Returns each boolean, as `selinux.getsebool` does.
    ///
    /// ```sh
    /// salina '*' selinux.list_sebool
    /// ```
    struct ListSebool {}
}

fn list_sebool(machine: &Observe, _: ListSebool) -> Result<Map> {
    let booleans = Booleans::read(machine)?;
    Ok(booleans
        .0
        .iter()
        .map(|(name, one)| (name, shown(one)))
        .collect())
}

fn shown(boolean: &Boolean) -> Map {
    map! {
        "State" => on_or_off(boolean.is_on),
        "Default" => on_or_off(boolean.is_on_at_boot),
        "Description" => &boolean.description,
    }
}

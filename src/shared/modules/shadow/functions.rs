//! The `shadow` functions.

use crate::modules::Function;
use crate::modules::user::existing;
use crate::system::accounts::shadow::{self, Shadow};
use crate::system::passwd::User;
use crate::system::{Act, Observe, Result, accounts};
use crate::value::Map;
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("shadow.info", info: Named),
    function!("shadow.lock_password", lock_password: Named),
    function!("shadow.unlock_password", unlock_password: Named),
    function!("shadow.del_password", del_password: Named),
    function!("shadow.set_password", set_password: SetPassword),
];

arguments! {
    /// `shadow.info` returns a user's password hash and its ageing. The others lock, unlock or
    /// empty the password.
    ///
    /// ```sh
    /// salina '*' shadow.info deploy
    /// ```
    struct Named {
        /// The user.
        name: String,
    }
    lacks ["root"]
}

fn info(_: &Observe, call: Named) -> Result<Map> {
    let unknown = || {
        Shadow::blank("")
            .describe()
            .keys()
            .map(|key| (key, ""))
            .collect()
    };
    Ok(Shadow::of(&call.name)?.map_or_else(unknown, |shadow| shadow.describe()))
}

fn lock_password(machine: &Act, call: Named) -> Result<bool> {
    set_lock(machine, &call.name, true)
}

fn unlock_password(machine: &Act, call: Named) -> Result<bool> {
    set_lock(machine, &call.name, false)
}

fn set_lock(machine: &Act, name: &str, locked: bool) -> Result<bool> {
    let old = Shadow::of(name)?.unwrap_or_else(|| Shadow::blank(name));
    let hash = shadow::with_lock(&old.hash, locked);
    Ok(store(machine, name, &hash)? && hash.starts_with('!') == locked)
}

fn del_password(machine: &Act, call: Named) -> Result<bool> {
    store(machine, &call.name, "")
}

arguments! {
    /// Sets a user's password hash.
    ///
    /// ```sh
    /// salina '*' shadow.set_password deploy '$6$salt$hash'
    /// ```
    struct SetPassword {
        /// The user.
        name: String,
        /// The hash.
        password: String,
    }
    ignores ["use_usermod"]
    lacks ["root"]
}

fn set_password(machine: &Act, call: SetPassword) -> Result<bool> {
    store(machine, &call.name, &call.password)
}

fn store(machine: &Act, name: &str, hash: &str) -> Result<bool> {
    existing(name)?;
    if accounts::find::<User>(name, true).is_none() {
        refuse!("User '{name}' is not in /etc/passwd, so its password is not kept on this host");
    }
    shadow::update(machine, name, Some(hash), [None; 6]).map(|()| true)
}

//! The `shadow` functions.

use crate::modules::Function;
use crate::modules::user::existing;
use crate::system::accounts::shadow::{self, Shadow};
use crate::system::passwd::User;
use crate::system::{Machine, Result, accounts};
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

fn info(_: &Machine, call: Named) -> Result<Map> {
    let unknown = || {
        Shadow::blank("")
            .describe()
            .keys()
            .map(|key| (key, ""))
            .collect()
    };
    Ok(Shadow::of(&call.name)?.map_or_else(unknown, |shadow| shadow.describe()))
}

fn lock_password(_: &Machine, call: Named) -> Result<bool> {
    set_lock(&call.name, true)
}

fn unlock_password(_: &Machine, call: Named) -> Result<bool> {
    set_lock(&call.name, false)
}

fn set_lock(name: &str, locked: bool) -> Result<bool> {
    let old = Shadow::of(name)?.unwrap_or_else(|| Shadow::blank(name));
    let hash = shadow::with_lock(&old.hash, locked);
    Ok(store(name, &hash)? && hash.starts_with('!') == locked)
}

fn del_password(_: &Machine, call: Named) -> Result<bool> {
    store(&call.name, "")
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

fn set_password(_: &Machine, call: SetPassword) -> Result<bool> {
    store(&call.name, &call.password)
}

fn store(name: &str, hash: &str) -> Result<bool> {
    existing(name)?;
    if accounts::find::<User>(name, true).is_none() {
        refuse!("User '{name}' is not in /etc/passwd, so its password is not kept on this host");
    }
    shadow::update(name, Some(hash), [None; 6]).map(|()| true)
}

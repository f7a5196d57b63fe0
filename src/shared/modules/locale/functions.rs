//! The `locale` functions.

use super::{available, system_default};

use crate::modules::Function;
use crate::system::{Observe, Result};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("locale.get_locale", get_locale: GetLocale),
    function!("locale.list_avail", list_avail: ListAvail),
];

arguments! {
    /// Returns the system's default locale.
    ///
    /// ```sh
    /// salina '*' locale.get_locale
    /// ```
    struct GetLocale {}
}

fn get_locale(_: &Observe, _: GetLocale) -> Result<String> {
    system_default()
}

arguments! {
    /// Returns the locales that the system has.
    ///
    /// ```sh
    /// salina '*' locale.list_avail
    /// ```
    struct ListAvail {}
}

fn list_avail(machine: &Observe, _: ListAvail) -> Result<Vec<String>> {
    available(machine)
}

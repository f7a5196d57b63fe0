//! The `sysctl` functions.

use super::{path, read, write};

use crate::modules::Function;
use crate::system::text::{Line, Word};
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("sysctl.get", get: Get),
    function!("sysctl.assign", assign: Assign),
];

arguments! {
    /// Returns the value of a kernel setting, or empty text if the kernel has no such setting.
    ///
    /// ```sh
    /// salina '*' sysctl.get net.ipv4.ip_forward
    /// ```
    struct Get {
        /// The setting.
        name: Word,
    }
}

fn get(_: &Observe, call: Get) -> Result<String> {
    match path(&call.name)?.exists() {
        true => read(&call.name),
        false => Ok(String::new()),
    }
}

arguments! {
    /// Changes a kernel setting until the next boot.
    ///
    /// ```sh
    /// salina '*' sysctl.assign net.ipv4.ip_forward 1
    /// ```
    struct Assign {
        /// The setting.
        name: Word,
        /// Its value.
        value: Line,
    }
}

fn assign(machine: &Act, Assign { name, value }: Assign) -> Result<Map> {
    write(machine, &name, &value)?;
    Ok(map! {&name => &value})
}

//! The `mysql` functions.

use crate::modules::Function;
use crate::modules::mysql::Server;
use crate::system::{Observe, Result};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("mysql.version", version: Version),
    function!("mysql.db_list", db_list: DbList),
];

arguments! {
    /// Returns the version of a MySQL or MariaDB server.
    ///
    /// ```sh
    /// salina db1 mysql.version
    /// ```
    struct Version {
        server: Server as Included,
    }
}

fn version(machine: &Observe, call: Version) -> Result<String> {
    call.server.version(machine)
}

arguments! {
    /// Returns the names of a MySQL or MariaDB server's databases.
    ///
    /// ```sh
    /// salina db1 mysql.db_list
    /// ```
    struct DbList {
        server: Server as Included,
    }
}

fn db_list(machine: &Observe, call: DbList) -> Result<Vec<String>> {
    call.server.column(machine, "SHOW DATABASES")
}

//! The `mysql` functions.

use crate::function;
use crate::modules::Function;
use crate::system::{Machine, Result};

use crate::mysql_arguments;

pub const FUNCTIONS: &[Function] = &[
    function!("mysql.version", version: Version),
    function!("mysql.db_list", db_list: DbList),
];

mysql_arguments! {
    /// Returns the version of a MySQL or MariaDB server.
    ///
    /// ```sh
    /// salina db1 mysql.version
    /// ```
    struct Version {}
}

fn version(machine: &Machine, call: Version) -> Result<String> {
    call.server().version(machine)
}

mysql_arguments! {
    /// Returns the names of a MySQL or MariaDB server's databases.
    ///
    /// ```sh
    /// salina db1 mysql.db_list
    /// ```
    struct DbList {}
}

fn db_list(machine: &Machine, call: DbList) -> Result<Vec<String>> {
    call.server().column(machine, "SHOW DATABASES")
}

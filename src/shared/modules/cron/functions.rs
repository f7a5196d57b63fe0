//! The `cron` functions.

use super::{Table, read};
use crate::modules::Function;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("cron.list_tab", list_tab: ListTab),
    function!("cron.ls", list_tab: ListTab),
    function!("cron.raw_cron", raw_cron: RawCron),
];

arguments! {
    /// Returns a user's crontab: the unmanaged lines, then the managed jobs and variables.
    ///
    /// ```sh
    /// salina '*' cron.list_tab root
    /// ```
    struct ListTab {
        /// Whose crontab.
        user: Operand,
    }
}

fn list_tab(machine: &Observe, call: ListTab) -> Result<Map> {
    Ok(Table::parse(&read(machine, &call.user)?).describe())
}

arguments! {
    /// Returns the text of a user's crontab.
    ///
    /// ```sh
    /// salina '*' cron.raw_cron root
    /// ```
    struct RawCron {
        /// Whose crontab.
        user: Operand,
    }
}

fn raw_cron(machine: &Observe, call: RawCron) -> Result<String> {
    read(machine, &call.user)
}

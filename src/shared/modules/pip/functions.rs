//! The `pip` functions.

use super::{Pip, Session, normalized};
use crate::modules::Function;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("pip.list", list: List),
    function!("pip.freeze", freeze: Freeze),
];

arguments! {
    /// Returns the installed Python packages with their versions.
    ///
    /// ```sh
    /// salina '*' pip.list bin_env=/srv/app/env
    /// ```
    struct List {
        /// Lists only the names that start with this.
        prefix: String = "",
        /// A virtual environment, a pip or a Python. By default, the host's `python3`.
        bin_env: Option<String>,
        session: Session as Included,
    }
}

fn list(machine: &Observe, call: List) -> Result<Map> {
    let mut installed = Pip::new(call.bin_env, call.session).installed(machine, None)?;
    installed.retain(|name, _| name.starts_with(&normalized(&call.prefix)));
    Ok(installed.into_iter().collect())
}

arguments! {
    /// Returns the installed Python packages as the lines of a requirements file.
    ///
    /// ```sh
    /// salina '*' pip.freeze /srv/app/env
    /// ```
    struct Freeze {
        /// A virtual environment, a pip or a Python. By default, the host's `python3`.
        bin_env: Option<String>,
        /// The user to run pip as.
        user: Option<String>,
    }
    ignores ["use_vt"]
}

fn freeze(machine: &Observe, Freeze { bin_env, user }: Freeze) -> Result<Vec<String>> {
    let session = Session {
        user,
        ..Session::default()
    };
    Pip::new(bin_env, session).freeze(machine)
}

//! The `pip` functions.

use super::{Pip, normalized};
use std::path::PathBuf;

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
        /// The user to run pip as.
        user: Option<String>,
        /// The folder to run it in.
        cwd: Option<PathBuf>,
        /// Environment variables for it.
        env_vars: Map,
    }
}

fn list(machine: &Observe, call: List) -> Result<Map> {
    let List {
        prefix,
        bin_env,
        user,
        cwd,
        env_vars: variables,
    } = call;
    let installed = Pip {
        bin_env,
        user,
        cwd,
        variables,
    }
    .installed(machine, None)?;
    let prefix = normalized(&prefix);
    Ok(installed
        .into_iter()
        .filter(|(name, _)| name.starts_with(&prefix))
        .collect())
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
    Pip {
        bin_env,
        user,
        ..Pip::default()
    }
    .freeze(machine)
}

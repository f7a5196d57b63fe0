//! The arguments that steer the package manager, which several states and functions share.

use std::time::Duration;

use crate::arguments;
use crate::declare::Pairs;

arguments! {
    /// How the package manager is to work.
    #[derive(Clone, Debug, Default)]
    pub struct Options {
        /// The repository to use, or for apt the release.
        pub fromrepo | "repo": Option<String>,
        /// Repositories to turn on for this operation (dnf).
        pub enablerepo: Vec<String>,
        /// Repositories to turn off for this operation (dnf).
        pub disablerepo: Vec<String>,
        /// Whose exclusions to disregard: `all`, `main` or a repository (dnf).
        pub disableexcludes: Option<String>,
        /// Packages to leave out (dnf).
        pub exclude: Vec<String>,
        /// Settings as `name=value` (dnf).
        pub setopt: Vec<String>,
        /// Lets conflicting packages be removed (dnf).
        pub allowerasing: bool = false,
        /// Accepts packages without a trusted signature.
        pub skip_verify: bool = false,
        /// Whether recommended packages come along. By default the host decides.
        pub install_recommends: Option<bool>,
        /// The same as `install_recommends: False`.
        pub no_recommends: bool = false,
        /// Installs no package that is not installed yet (apt).
        pub only_upgrade: bool = false,
        /// Changes a held package and holds it again. With apt this always happens.
        pub update_holds: bool = false,
        /// Goes ahead with what apt calls dangerous.
        pub force_yes: bool = false,
        /// Replaces edited configuration files with the package's (apt).
        pub force_conf_new: bool = false,
        /// Fetches the packages without installing them.
        pub downloadonly | "download_only": bool = false,
        /// Package lists younger than this many seconds are not refreshed (apt).
        pub cache_valid_time: Option<Duration>,
        /// Environment variables for the package manager.
        pub env: Pairs,
    }
}

impl Options {
    pub fn repository(&self) -> Option<&String> {
        self.fromrepo.as_ref().filter(|name| !name.is_empty())
    }

    pub fn recommends(&self) -> Option<bool> {
        self.install_recommends
            .or(self.no_recommends.then_some(false))
    }
}

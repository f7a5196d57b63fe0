//! The arguments that steer the package manager, which several states and functions share.

use std::time::Duration;

use crate::value::Map;

/// A field without a comment is the argument of that name in [`package_arguments!`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub fromrepo: Option<String>,
    pub enablerepo: Vec<String>,
    pub disablerepo: Vec<String>,
    pub disableexcludes: Option<String>,
    pub exclude: Vec<String>,
    pub setopt: Vec<String>,
    pub allowerasing: bool,
    pub skip_verify: bool,
    pub install_recommends: Option<bool>,
    pub only_upgrade: bool,
    pub update_holds: bool,
    pub force_yes: bool,
    pub force_conf_new: bool,
    pub downloadonly: bool,
    pub cache_valid_time: Option<Duration>,
    pub env: Map,
    /// Makes a refresh fail if any one list could not be fetched.
    pub every_list: bool,
}

/// Like `arguments!`, and adds the shared arguments and an `options()` method that gives them.
#[macro_export]
macro_rules! package_arguments {
    (
        $(#[doc = $doc:literal])*
        $visibility:vis struct $name:ident { $($fields:tt)* }
        $($ignores_and_lacks:tt)*
    ) => {
        $crate::arguments! {
            $(#[doc = $doc])*
            $visibility struct $name {
                $($fields)*
                /// The repository to use, or for apt the release.
                fromrepo | "repo": Option<String>,
                /// Repositories to turn on for this operation (dnf).
                enablerepo: Vec<String>,
                /// Repositories to turn off for this operation (dnf).
                disablerepo: Vec<String>,
                /// Whose exclusions to disregard: `all`, `main` or a repository (dnf).
                disableexcludes: Option<String>,
                /// Packages to leave out (dnf).
                exclude: Vec<String>,
                /// Settings as `name=value` (dnf).
                setopt: Vec<String>,
                /// Lets conflicting packages be removed (dnf).
                allowerasing: bool = false,
                /// Accepts packages without a trusted signature.
                skip_verify: bool = false,
                /// Whether recommended packages come along. By default the host decides.
                install_recommends: Option<bool>,
                /// The same as `install_recommends: False`.
                no_recommends: bool = false,
                /// Installs no package that is not installed yet (apt).
                only_upgrade: bool = false,
                /// Changes a held package and holds it again. With apt this always happens.
                update_holds: bool = false,
                /// Goes ahead with what apt calls dangerous.
                force_yes: bool = false,
                /// Replaces edited configuration files with the package's (apt).
                force_conf_new: bool = false,
                /// Fetches the packages without installing them.
                downloadonly | "download_only": bool = false,
                /// Package lists younger than this many seconds are not refreshed (apt).
                cache_valid_time: Option<std::time::Duration>,
                /// Environment variables for the package manager.
                env: $crate::declare::Pairs,
            }
            $($ignores_and_lacks)*
        }

        impl $name {
            fn options(&self) -> $crate::system::packages::Options {
                $crate::system::packages::Options {
                    fromrepo: self.fromrepo.clone().filter(|name| !name.is_empty()),
                    enablerepo: self.enablerepo.clone(),
                    disablerepo: self.disablerepo.clone(),
                    disableexcludes: self.disableexcludes.clone(),
                    exclude: self.exclude.clone(),
                    setopt: self.setopt.clone(),
                    allowerasing: self.allowerasing,
                    skip_verify: self.skip_verify,
                    install_recommends: self.install_recommends.or(self.no_recommends.then_some(false)),
                    only_upgrade: self.only_upgrade,
                    update_holds: self.update_holds,
                    force_yes: self.force_yes,
                    force_conf_new: self.force_conf_new,
                    downloadonly: self.downloadonly,
                    cache_valid_time: self.cache_valid_time,
                    env: self.env.0.clone(),
                    every_list: false,
                }
            }
        }
    };
}

//! The `pkg` functions.

mod change;
mod outdated;
mod query;

use crate::function;
use crate::modules::Function;

pub const FUNCTIONS: &[Function] = &[
    function!("pkg.version", query::version: query::Version),
    function!("pkg.version_cmp", query::version_cmp: query::VersionCmp),
    function!("pkg.list_pkgs", query::list_pkgs: query::ListPkgs),
    function!("pkg.info_installed", query::info_installed: query::InfoInstalled),
    function!("pkg.owner", query::owner: query::Owner),
    function!("pkg.latest_version", query::latest_version: query::LatestVersion),
    function!("pkg.available_version", query::latest_version: query::LatestVersion),
    function!("pkg.upgrade_available", query::upgrade_available: query::UpgradeAvailable),
    function!("pkg.list_repo_pkgs", query::list_repo_pkgs: query::ListRepoPkgs),
    function!("pkg.list_upgrades", query::list_upgrades: query::ListUpgrades),
    function!("pkg.services_need_restart", outdated::services_need_restart: outdated::ServicesNeedRestart),
    function!("pkg.refresh_db", change::refresh_db: change::RefreshDb),
    function!("pkg.install", change::install: change::Install),
    function!("pkg.remove", change::remove: change::Remove),
    function!("pkg.purge", change::purge: change::Remove),
    function!("pkg.upgrade", change::upgrade: change::Upgrade),
    function!("pkg.autoremove", change::autoremove: change::Autoremove),
    function!("pkg.hold", change::hold: change::Hold),
    function!("pkg.unhold", change::unhold: change::Hold),
];

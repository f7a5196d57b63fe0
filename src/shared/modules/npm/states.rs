//! The `npm` states.

use std::path::PathBuf;

use crate::declare::Pairs;
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan, State};
use crate::protocol::Outcome;
use crate::system::process::Command;
use crate::system::text::{Operand, given};
use crate::system::{Observe, Result};
use crate::value::{Map, Value, json};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("npm.installed", installed: Installed),
    state!("npm.removed", removed: Removed, not_blank = [("dir", "to mean the global packages")]),
];

struct Npm {
    /// `None` for the global packages.
    folder: Option<PathBuf>,
    user: Option<String>,
    variables: Map,
}

impl Npm {
    fn command<'a>(&self, machine: &'a Observe, action: &str) -> Command<'a> {
        let npm = machine
            .command("npm")
            .arg(action)
            .args(self.folder.is_none().then_some("--global"));
        npm.cwd(self.folder.as_ref())
            .user(self.user.as_deref())
            .envs(&self.variables)
    }

    /// Each top-level package's name, with npm's details. npm fails over any flaw in the tree, and
    /// lists it all the same.
    fn list(&self, machine: &Observe, only: Option<&str>) -> Result<Map> {
        let output = self
            .command(machine, "list")
            .args(["--json", "--depth=0"])
            .args(only)
            .output()?;
        let Ok(listing) = json::load(&output.text()) else {
            refuse!("npm cannot list its packages: {}", output.complaint());
        };
        let packages = listing.get("dependencies").and_then(Value::as_map);
        let mut packages = packages.cloned().unwrap_or_default();
        packages.retain(|_, details| details.get("version").is_some());
        Ok(packages)
    }

    /// The installed `name@version` that meets a request, if any.
    fn provider(
        &self,
        machine: &Observe,
        installed: &Map,
        request: &str,
    ) -> Result<Option<String>> {
        // A scope starts with `@` too.
        let at = request.rfind('@').filter(|&at| at > 0);
        let (name, wanted) = at.map_or((request, ""), |at| (&request[..at], &request[at + 1..]));
        let Some(version) = installed
            .get(name)
            .and_then(|details| details.get("version"))
        else {
            return Ok(None);
        };
        let is_range = wanted.starts_with(|c: char| c.is_ascii_digit() || "^~<>=*".contains(c));
        let is_met = wanted.is_empty()
            || version == wanted
            || wanted.starts_with("file:")
            || (is_range && self.list(machine, Some(request))?.contains_key(name));
        Ok(is_met.then(|| format!("{name}@{version}")))
    }
}

arguments! {
    /// Installs Node.js packages with npm.
    ///
    /// ```yaml
    /// pm2@5.3.0: npm.installed
    /// ```
    struct Installed {
        /// A package, with any version or range after `@`; a URL; or a path.
        name: Operand,
        /// A list of such packages, in place of `name`.
        pkgs: Vec<Operand>,
        /// The project's folder. By default, the packages are global.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        user: Option<String>,
        /// Installs them again on each run.
        force_reinstall: bool = false,
        /// The registry's URL.
        registry: Option<String>,
        /// Environment variables for npm.
        env: Pairs,
    }
}

fn installed(context: &Context, state: Installed) -> Result<Plan> {
    if context.lists_nothing(&["pkgs"]) {
        return Ok(Plan::unchanged("No packages to install provided"));
    }
    let mut npm = Npm {
        folder: state.dir,
        user: state.user,
        variables: state.env.0,
    };
    npm.variables
        .extend(given(&state.registry).map(|url| ("npm_config_registry", url)));
    let requests = if state.pkgs.is_empty() {
        vec![state.name]
    } else {
        state.pkgs
    };
    let requests: Vec<String> = requests.iter().map(Operand::to_string).collect();
    let all = requests.join(", ");
    let before = npm.list(context, None);
    let before = observed!(before, "NPM package(s) '{all}' are set to be installed");
    let (mut providers, mut missing) = (Vec::new(), Vec::new());
    for request in requests {
        match npm.provider(context, &before, &request)? {
            Some(provider) if !state.force_reinstall => providers.push(provider),
            _ => missing.push(request),
        }
    }
    if missing.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Package(s) '{all}' satisfied by {}",
            providers.join(", ")
        )));
    }
    let names = missing.join(", ");
    let changes = map! {"old" => Vec::<Value>::new(), "new" => missing.clone()};
    let preview = Outcome::pending(format!("NPM package(s) '{names}' are set to be installed"));
    let preview = preview.with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        if let Err(error) = npm.command(machine, "install").args(&missing).run(machine) {
            refuse!("Error installing '{names}': {error}");
        }
        // What a URL or a tag such as `latest` stands for shows only now.
        if !state.force_reinstall && npm.list(machine, None)? == before {
            return Ok(Outcome::succeeded(format!(
                "Package(s) '{all}' already installed"
            )));
        }
        let done = Outcome::succeeded(format!("Package(s) '{names}' successfully installed"));
        Ok(done.with_changes(changes))
    }))
}

arguments! {
    /// Removes a Node.js package.
    ///
    /// ```yaml
    /// bower: npm.removed
    /// ```
    struct Removed {
        /// The package.
        name: Operand,
        /// The project's folder. By default, the package is a global one.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        user: Option<String>,
    }
}

fn removed(machine: &Observe, Removed { name, dir, user }: Removed) -> Result<Plan> {
    let npm = Npm {
        folder: dir,
        user,
        variables: Map::new(),
    };
    let preview = format!("Package '{name}' is set to be removed");
    if !observed!(npm.list(machine, None), "{preview}").contains_key(&*name) {
        return Ok(Plan::unchanged(format!(
            "Package '{name}' is not installed"
        )));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        npm.command(machine, "uninstall").arg(&name).run(machine)?;
        let done = Outcome::succeeded(format!("Package '{name}' was successfully removed"));
        Ok(done.with_changes(map! {&name => "Removed"}))
    }))
}

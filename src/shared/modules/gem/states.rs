//! The `gem` states.

use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::passwd::expand_home;
use crate::system::process::Command;
use crate::system::text::{Word, given};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("gem.installed", installed: Installed),
    state!("gem.removed", removed: Removed),
];

arguments! {
    /// One Ruby installation's `gem`.
    struct Gem {
        /// The Ruby to use, under RVM or rbenv.
        ruby: Option<Word>,
        /// The path of the `gem` program.
        gem_bin: Option<String>,
        /// The user to run it as.
        user: Option<String>,
    }
}

impl Gem {
    /// The program that was named, else that of the user's RVM or rbenv, else the one on `PATH`.
    fn command<'a>(&self, machine: &'a Observe, action: &str) -> Command<'a> {
        let user = given(&self.user);
        let manager = |name: &str, program: &str| {
            let path = match user {
                None | Some("root") => format!("/usr/local/{name}/{program}").into(),
                Some(user) => expand_home(&format!("~{user}/.{name}/{program}")),
            };
            Some(path).filter(|path| path.exists())
        };
        let gem = if let Some(program) = given(&self.gem_bin) {
            machine.command(program)
        } else if let Some(rvm) = manager("rvm", "bin/rvm") {
            machine
                .command(rvm)
                .args([self.ruby.as_deref().unwrap_or("default"), "do", "gem"])
        } else if let Some(shim) = manager("rbenv", "shims/gem") {
            let gem = machine.command(shim);
            self.ruby
                .iter()
                .fold(gem, |gem, ruby| gem.env("RBENV_VERSION", ruby))
        } else {
            machine.command("gem")
        };
        gem.user(user).arg(action)
    }

    /// `gem` itself judges the version, which may be a condition such as `~> 2.1`.
    fn has(&self, machine: &Observe, name: &Word, version: Option<&str>) -> Result<bool> {
        let exactly = format!("^{}$", name.replace('.', "\\."));
        let list = self
            .command(machine, "list")
            .args(["--installed", &exactly]);
        let output = list
            .args(version.map(|version| format!("--version={version}")))
            .output()?;
        match output.text().lines().last() {
            Some("true") => Ok(true),
            Some("false") => Ok(false),
            _ => refuse!("gem cannot list its gems: {}", output.complaint()),
        }
    }
}

arguments! {
    /// Installs a Ruby gem.
    ///
    /// ```yaml
    /// bundler:
    ///   gem.installed:
    ///     - version: '~> 2.4'
    /// ```
    struct Installed {
        /// The gem.
        name: Word,
        gem: Gem as Included,
        /// A version, or a condition on it.
        version: Option<String>,
        /// With `ri`, generates documentation.
        rdoc: bool = false,
        /// With `rdoc`, generates documentation.
        ri: bool = false,
        /// Allows pre-releases.
        pre_releases: bool = false,
        /// The proxy.
        proxy: Option<String>,
        /// A further gem server.
        source: Option<String>,
    }
}

fn installed(machine: &Observe, state: Installed) -> Result<Plan> {
    let (name, gem) = (state.name, state.gem);
    let preview = format!("The gem {name} would have been installed");
    if observed!(gem.has(machine, &name, given(&state.version)), "{preview}") {
        return Ok(Plan::unchanged("Gem is already installed."));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let mut install = gem.command(machine, "install").arg(&name);
        if let Some(proxy) = given(&state.proxy) {
            install = install.env("http_proxy", proxy).env("https_proxy", proxy);
        }
        install
            .args(given(&state.version).map(|version| format!("--version={version}")))
            .args(given(&state.source).map(|source| format!("--source={source}")))
            .args((!state.rdoc || !state.ri).then_some("--no-document"))
            .args(state.pre_releases.then_some("--prerelease"))
            .run(machine)?;
        Ok(Outcome::succeeded("Gem was successfully installed")
            .with_changes(map! {&name => "Installed"}))
    }))
}

arguments! {
    /// Removes every version of a Ruby gem.
    ///
    /// ```yaml
    /// compass: gem.removed
    /// ```
    struct Removed {
        /// The gem.
        name: Word,
        gem: Gem as Included,
    }
}

fn removed(machine: &Observe, Removed { name, gem }: Removed) -> Result<Plan> {
    let preview = format!("The gem {name} would have been removed");
    if !observed!(gem.has(machine, &name, None), "{preview}") {
        return Ok(Plan::unchanged("Gem is not installed."));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let said = gem
            .command(machine, "uninstall")
            .args([&name, "--all", "--executables"])
            .run(machine)?;
        if gem.has(machine, &name, None)? {
            refuse!("Could not remove gem. {said}");
        }
        Ok(Outcome::succeeded("Gem was successfully removed.")
            .with_changes(map! {&name => "Removed"}))
    }))
}

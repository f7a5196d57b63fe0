//! State functions: a file or folder per Salt module.

mod acl;
mod alias;
mod alternatives;
mod apache;
mod archive;
mod cmd;
mod cron;
mod debconf;
mod environ;
mod file;
mod gem;
mod git;
mod grains;
mod group;
mod host;
mod http;
mod ini;
mod iptables;
mod kmod;
mod locale;
pub mod module;
mod mount;
mod mysql;
mod npm;
mod pip;
mod pkg;
mod pkgrepo;
mod plan;
mod postgres;
mod rabbitmq;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod strays;
mod sysctl;
pub mod test;
mod timezone;
mod user;
mod virtualenv;
mod waiting;
mod webutil;

use crate::system::Result;
use crate::value::Map;
use crate::value::arguments::Signature;

pub use file::serialize::formats::dump_ini;
pub use plan::{Collateral, Context, Plan, is_blank};

const MODULES: &[&[State]] = &[
    acl::STATES,
    alias::STATES,
    alternatives::STATES,
    apache::STATES,
    archive::STATES,
    cmd::STATES,
    cron::STATES,
    debconf::STATES,
    environ::STATES,
    file::STATES,
    gem::STATES,
    git::STATES,
    grains::STATES,
    group::STATES,
    host::STATES,
    http::STATES,
    ini::STATES,
    iptables::STATES,
    kmod::STATES,
    locale::STATES,
    module::STATES,
    mount::STATES,
    mysql::STATES,
    npm::STATES,
    pip::STATES,
    pkg::STATES,
    pkgrepo::STATES,
    postgres::STATES,
    rabbitmq::STATES,
    service::STATES,
    ssh_auth::STATES,
    ssh_known_hosts::STATES,
    sysctl::STATES,
    test::STATES,
    timezone::STATES,
    user::STATES,
    virtualenv::STATES,
    webutil::STATES,
];

pub type Planner = fn(&Context, Map) -> Result<Plan>;

pub struct State {
    /// Such as `file.managed`.
    pub name: &'static str,
    pub signature: &'static Signature,
    pub plan: Planner,
    /// Whether these arguments would do, without looking at any host.
    pub validate: fn(Map) -> Result<()>,
    /// Salt's `mod_watch`: runs when a watched state changed and this one itself changed nothing.
    pub on_watch: Option<Planner>,
}

/// A registry line: `state!("service.running", running: Running, on_watch = restart)`, where both
/// functions are `fn(&Context, Running) -> Result<Plan>`. A last `validate = f` names a
/// `fn(&Running) -> Result<()>` for the faults that show without a host, which `salina check` then
/// finds too. It runs before each plan. After it, `not_blank = [("cwd", "to run in the home")]` names
/// the arguments that must not be null or empty, each with what leaving it out means.
#[macro_export]
macro_rules! state {
    ($name:literal, $plan:path: $arguments:ty $(, on_watch = $on_watch:path)? $(, validate = $validate:path)? $(, not_blank = $not_blank:expr)?) => {{
        fn read(named: $crate::value::Map) -> $crate::system::Result<$arguments> {
            $($crate::states::refuse_blank(&named, &$not_blank)?;)?
            let call = $crate::value::arguments::Call::named(named);
            let arguments = <$arguments as $crate::value::arguments::Arguments>::parse(call)?;
            $($validate(&arguments)?;)?
            Ok(arguments)
        }
        $crate::states::State {
            name: $name,
            signature: <$arguments as $crate::value::arguments::Arguments>::SIGNATURE,
            plan: |context, named| $plan(context, read(named)?),
            validate: |named| read(named).map(drop),
            on_watch: $crate::state!(@optional $(|context, named| $on_watch(context, read(named)?))?),
        }
    }};
    (@optional) => { None };
    (@optional $planner:expr) => { Some($planner) };
}

pub fn refuse_blank(given: &Map, arguments: &[(&str, &str)]) -> Result<()> {
    for (name, meaning) in arguments {
        if given.get(*name).is_some_and(is_blank) {
            crate::refuse!("`{name}` is empty: give it a value, or leave it out {meaning}");
        }
    }
    Ok(())
}

pub fn all() -> impl Iterator<Item = &'static State> {
    MODULES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static State> {
    all().find(|state| state.name == name)
}

#[cfg(test)]
mod tests {
    use std::fs;

    /// The functions that a container cannot apply, and why. Unit tests cover their planning.
    const WITHOUT_CASE: &[(&str, &str)] = &[
        (
            "kmod.present",
            "a container shares its kernel with the machine that runs the tests",
        ),
        ("kmod.absent", "as for kmod.present"),
        ("mount.swap", "as for kmod.present"),
        (
            "virtualenv.manage",
            "another name for virtualenv.managed, which has a case",
        ),
    ];

    #[test]
    fn each_function_has_a_case_on_a_real_host() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
        let files = walkdir::WalkDir::new(folder).into_iter().flatten();
        let cases = files.filter(|file| file.path().extension().is_some_and(|e| e == "json"));
        // Salt's recorded answers name each state that ran, however the case spelled it.
        let answers = String::from_iter(cases.map(|case| {
            let wants = fs::read_to_string(case.path().with_extension("toml"));
            fs::read_to_string(case.path()).unwrap() + &wants.unwrap_or_default()
        }));
        let has_case = |name: &str| {
            let (module, function) = name.split_once('.').unwrap();
            let (start, end) = (format!("\"{module}_|-"), format!("_|-{function}\""));
            answers
                .lines()
                .any(|line| line.contains(&start) && line.contains(&end))
        };
        let mut lacking: Vec<_> = super::all().map(|state| state.name).collect();
        lacking.retain(|name| !has_case(name));
        let excused: Vec<_> = WITHOUT_CASE.iter().map(|(name, _)| *name).collect();
        assert_eq!(lacking, excused);
    }
}

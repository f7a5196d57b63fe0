//! State functions: a file or folder per Salt module.

use super::{Context, Plan, is_blank};
use crate::declare::Signature;
use crate::system::Result;
use crate::value::Map;

const MODULES: &[&[State]] = &[
    super::acl::states::STATES,
    super::alias::states::STATES,
    super::alternatives::states::STATES,
    super::apache::states::STATES,
    super::archive::states::STATES,
    super::cmd::states::STATES,
    super::cron::states::STATES,
    super::debconf::states::STATES,
    super::environ::states::STATES,
    super::file::states::STATES,
    super::gem::states::STATES,
    super::git::states::STATES,
    super::grains::states::STATES,
    super::group::states::STATES,
    super::host::states::STATES,
    super::http::states::STATES,
    super::ini::states::STATES,
    super::iptables::states::STATES,
    super::kmod::states::STATES,
    super::locale::states::STATES,
    super::module::states::STATES,
    super::mount::states::STATES,
    super::mysql::states::STATES,
    super::npm::states::STATES,
    super::pip::states::STATES,
    super::pkg::states::STATES,
    super::pkgrepo::states::STATES,
    super::postgres::states::STATES,
    super::rabbitmq::states::STATES,
    super::service::states::STATES,
    super::ssh_auth::states::STATES,
    super::ssh_known_hosts::states::STATES,
    super::sysctl::states::STATES,
    super::test::states::STATES,
    super::timezone::states::STATES,
    super::user::states::STATES,
    super::virtualenv::states::STATES,
    super::webutil::states::STATES,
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
            $($crate::modules::states::refuse_blank(&named, &$not_blank)?;)?
            let call = $crate::declare::Call::named(named);
            let arguments = <$arguments as $crate::declare::Arguments>::parse(call)?;
            $($validate(&arguments)?;)?
            Ok(arguments)
        }
        $crate::modules::State {
            name: $name,
            signature: <$arguments as $crate::declare::Arguments>::SIGNATURE,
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

//! State functions: a file or folder per Salt module.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::editions::rare;
use super::{Context, Plan, is_blank};
use crate::declare::{Call, Signature};
use crate::protocol::{BundledState, Language, StepKind};
use crate::system::Result;
use crate::value::Map;

/// In the core runner too.
pub const COMMON: &[&[State]] = &[
    super::alias::states::STATES,
    super::alternatives::states::STATES,
    super::cmd::states::STATES,
    super::cron::states::STATES,
    super::debconf::states::STATES,
    super::file::states::STATES,
    super::grains::states::STATES,
    super::group::states::STATES,
    super::host::states::STATES,
    super::ini::states::STATES,
    super::kmod::states::STATES,
    super::locale::states::STATES,
    super::module::states::STATES,
    super::pkg::states::STATES,
    super::pkgrepo::states::STATES,
    super::saltutil::states::STATES,
    super::service::states::STATES,
    super::ssh_auth::states::STATES,
    super::sysctl::states::STATES,
    super::system::states::STATES,
    super::test::states::STATES,
    super::timezone::states::STATES,
    super::user::states::STATES,
];

/// Only in the full runner. A new module belongs here unless most trees use it.
pub const RARE: &[&[State]] = &[
    super::acl::states::STATES,
    super::apache::states::STATES,
    super::archive::states::STATES,
    super::docker::states::STATES,
    super::environ::states::STATES,
    super::firewalld::states::STATES,
    super::gem::states::STATES,
    super::git::states::STATES,
    super::http::states::STATES,
    super::iptables::states::STATES,
    super::job::states::STATES,
    super::mount::states::STATES,
    super::mysql::states::STATES,
    super::nftables::states::STATES,
    super::npm::states::STATES,
    super::pip::states::STATES,
    super::postgres::states::STATES,
    super::rabbitmq::states::STATES,
    super::salt::states::STATES,
    super::selinux::states::STATES,
    super::ssh_known_hosts::states::STATES,
    super::vault::states::STATES,
    super::virtualenv::states::STATES,
    super::webutil::states::STATES,
    super::x509::states::STATES,
];

pub type Planner = fn(&Context, Map) -> Result<Plan>;

/// One state function, as [`state!`] declares it. It holds all that the other stages know of the
/// state, and nothing of a host or a run.
pub struct State {
    /// Such as `file.managed`.
    pub name: &'static str,
    pub signature: &'static Signature,
    pub plan: Planner,
    /// Whether these arguments would do, without looking at any host.
    pub validate: fn(Map) -> Result<()>,
    /// Salt's `mod_watch`: runs when a watched state changed and this one itself changed nothing.
    pub on_watch: Option<Planner>,
    pub traits: Traits,
}

/// What the states of one module have in common.
#[derive(Clone, Copy)]
pub struct Traits {
    pub reaction: Reaction,
    /// Whether later templates and calls may see other grains.
    pub changes_grains: bool,
    /// Whether it may reboot the host, after which the run goes on.
    pub reboots: bool,
    /// Whether `name` is a path, which `clean` spares in the states that require this one.
    pub names_path: bool,
    /// The functions that it calls with these arguments, all of which the runner then needs.
    pub calls: Option<fn(&Map) -> Calls>,
    /// For a state that only an orchestration may hold.
    pub step: Option<StepKind>,
    /// Whether Salt's own module, if there is one, takes a state with an argument that this lacks.
    pub yields_to_salt: bool,
}

pub type Calls = Vec<(String, Call)>;

/// What it is to answer a change, which decides how an answer that was cut off is made up.
#[derive(Clone, Copy, PartialEq)]
pub enum Reaction {
    /// It touches nothing, so nothing is owed.
    Nothing,
    /// It looks before it acts, and so is safe to run again.
    Repeatable,
    /// The same, and it is made again after an undo.
    Restart,
    /// It is never run twice. An error in place of an outcome means that it did not start.
    Command,
    /// It is never run twice, and may have acted before an error.
    Call,
}

impl Traits {
    pub const USUAL: Self = Self {
        reaction: Reaction::Repeatable,
        changes_grains: false,
        reboots: false,
        names_path: false,
        calls: None,
        step: None,
        yields_to_salt: false,
    };

    pub const fn of<const N: usize>(self, mut states: [State; N]) -> [State; N] {
        let mut at = 0;
        while at < N {
            states[at].traits = self;
            at += 1;
        }
        states
    }
}

/// A registry line: `state!("service.running", running: Running, on_watch = restart)`, where both
/// functions are `fn(&Observe, Running) -> Result<Plan>`, or take a [`Context`]. A last `validate = f` names a
/// `fn(&Running) -> Result<()>` for the faults that show without a host, which `salina check` then
/// finds too. It runs before each plan. After it, `not_blank = [("cwd", "to run in the home")]` names
/// the arguments that must not be null or empty, each with what leaving it out means.
#[macro_export]
macro_rules! state {
    ($name:literal, $plan:path: $arguments:ty $(, on_watch = $on_watch:path)? $(, validate = $validate:expr)? $(, not_blank = $not_blank:expr)?) => {{
        fn read(named: $crate::value::Map) -> $crate::system::Result<$arguments> {
            $($crate::modules::states::refuse_blank(&named, &$not_blank)?;)?
            let call = $crate::declare::Call::named(named);
            let arguments = <$arguments as $crate::declare::Arguments>::parse(call)?;
            $(let validate = $validate; validate(&arguments)?;)?
            Ok(arguments)
        }
        $crate::modules::State {
            name: $name,
            signature: <$arguments as $crate::declare::Arguments>::SIGNATURE,
            plan: |context, named| $plan(context, read(named)?),
            validate: |named| read(named).map(drop),
            traits: $crate::modules::Traits::USUAL,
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

/// Whether a state is given a list that takes the place of its name.
pub fn has_members(function: &str, arguments: &Map) -> bool {
    let members = |state: &State| {
        state
            .signature
            .given(crate::declare::Meaning::Members, arguments)
    };
    find(function)
        .and_then(members)
        .is_some_and(crate::value::Value::is_truthy)
}

pub fn all() -> impl Iterator<Item = &'static State> {
    COMMON.iter().chain(rare().states).copied().flatten()
}

pub fn find(name: &str) -> Option<&'static State> {
    static BY_NAME: LazyLock<HashMap<&str, &State>> =
        LazyLock::new(|| all().map(|state| (state.name, state)).collect());
    BY_NAME.get(name).copied()
}

/// What runs this state, if anything does.
pub fn of(state: &BundledState) -> Option<&'static State> {
    match state.language {
        Language::Native => find(&state.full_function()),
        Language::Python {
            has_mod_watch: false,
        } => Some(&super::plug_in::states::STATE),
        Language::Python {
            has_mod_watch: true,
        } => Some(&super::plug_in::states::REACTING),
    }
}

/// The usual ones for a state that salina lacks.
pub fn traits_of(state: &BundledState) -> Traits {
    of(state).map_or(Traits::USUAL, |declared| declared.traits)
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
            "salt.state",
            "a case has one host; tests/local/releases has several",
        ),
        ("salt.function", "as for salt.state"),
        ("salt.runner", "as for salt.state"),
        (
            "vault.policy_present",
            "it needs a server, which tests/hosts/sources.rs starts",
        ),
        (
            "virtualenv.manage",
            "another name for virtualenv.managed, which has a case",
        ),
    ];

    #[test]
    fn each_function_has_a_case_on_a_real_host() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
        let files = walkdir::WalkDir::new(folder).into_iter().flatten();
        let cases = files.filter(|file| file.path().extension().is_some_and(|e| e == "toml"));
        // Salt's recorded answers name each state that ran, however the case spelled it.
        let answers = String::from_iter(cases.map(|case| {
            let recorded = fs::read_to_string(case.path().with_extension("json"));
            fs::read_to_string(case.path()).unwrap() + &recorded.unwrap_or_default()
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

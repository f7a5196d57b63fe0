//! The arguments of the `state.*` functions.

use super::Failure;
use crate::config::Config;
use crate::declare::{ArgumentError, Arguments, Call, Extra, FromValue, Signature};
use crate::diagnostic::Diagnostic;
use crate::protocol::Locking;
use crate::render::Facts;
use crate::roster::Target;
use crate::value::{Map, Value};
use crate::{arguments, map, pillar};

/// What to do with the states once they are chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Apply,
    Preview,
    ShowTop,
    /// As rendered, before `extend` and `exclude`.
    ShowRendered,
    ShowResolved,
    ShowLowstate,
    ShowSlsNames,
    Exists,
}

/// Which states.
pub enum Choice {
    Top(Option<String>),
    Sls(Vec<String>),
    Id {
        id: String,
        sls: Vec<String>,
    },
    Single {
        function: String,
        name: String,
        arguments: Map,
    },
}

type Chooser = fn(Call) -> Result<(Choice, Options), ArgumentError>;

const FUNCTIONS: [(&str, Goal, &Signature, Chooser); 14] = [
    ("state.apply", Goal::Apply, Apply::SIGNATURE, Apply::choose),
    ("state.test", Goal::Preview, Apply::SIGNATURE, Apply::choose),
    ("state.sls", Goal::Apply, Sls::SIGNATURE, Sls::choose),
    ("state.highstate", Goal::Apply, All::SIGNATURE, All::choose),
    ("state.top", Goal::Apply, Top::SIGNATURE, Top::choose),
    ("state.sls_id", Goal::Apply, SlsId::SIGNATURE, SlsId::choose),
    (
        "state.single",
        Goal::Apply,
        Single::SIGNATURE,
        Single::choose,
    ),
    ("state.show_top", Goal::ShowTop, All::SIGNATURE, All::choose),
    (
        "state.show_highstate",
        Goal::ShowRendered,
        All::SIGNATURE,
        All::choose,
    ),
    (
        "state.show_lowstate",
        Goal::ShowLowstate,
        All::SIGNATURE,
        All::choose,
    ),
    (
        "state.show_states",
        Goal::ShowSlsNames,
        All::SIGNATURE,
        All::choose,
    ),
    (
        "state.show_sls",
        Goal::ShowResolved,
        Sls::SIGNATURE,
        Sls::choose,
    ),
    (
        "state.show_low_sls",
        Goal::ShowLowstate,
        Sls::SIGNATURE,
        Sls::choose,
    ),
    (
        "state.sls_exists",
        Goal::Exists,
        Sls::SIGNATURE,
        Sls::choose,
    ),
];

pub struct Options {
    pub saltenv: Option<String>,
    pub test: Option<bool>,
    pub pillar: pillar::Request,
    pub exclude: Vec<Value>,
    pub locking: Locking,
    pub failhard: Option<bool>,
}

/// Declares a function's own arguments, followed by the options that all of them take.
macro_rules! state_arguments {
    (
        $(#[doc = $doc:literal])*
        struct $name:ident { $($own:tt)* } $(and { $($last:tt)* })?
        |$given:ident| $choice:expr
    ) => {
        arguments! {
            $(#[doc = $doc])*
            struct $name {
                $($own)*
                /// The environment to take states from.
                saltenv: Option<String>,
                /// Previews, and changes nothing. By default, `test` in the pillar, the grains or
                /// the settings decides.
                test: Option<bool>,
                /// Data to merge over the pillar.
                pillar: Map,
                /// The only environment to take pillar from.
                pillarenv: Option<String>,
                /// SLS names with commas between them, or a list of `sls:` and `id:` entries.
                exclude: Names,
                /// Waits if another state run holds the host.
                queue: bool = false,
                /// Goes ahead even if another state run holds the host.
                concurrent: bool = false,
                /// Ends the run at the first failure.
                failhard: Option<bool>,
                $($($last)*)?
            }
            ignores ["extra_filerefs", "sync_mods", "state_events", "cache", "cache_name", "terse"]
            lacks ["mock", "localconfig", "pillar_enc", "whitelist", "force"]
        }

        impl $name {
            fn choose(call: Call) -> Result<(Choice, Options), ArgumentError> {
                let $given = Self::parse(call)?;
                let options = Options {
                    saltenv: $given.saltenv,
                    test: $given.test,
                    pillar: pillar::Request { pillarenv: $given.pillarenv, overrides: $given.pillar, is_offline: false },
                    exclude: $given.exclude.0,
                    locking: match ($given.concurrent, $given.queue) {
                        (true, _) => Locking::Concurrent,
                        (_, true) => Locking::Queue,
                        _ => Locking::Refuse,
                    },
                    failhard: $given.failhard,
                };
                Ok(($choice, options))
            }
        }
    };
}

/// A list, or text with commas between its members.
#[derive(Default)]
struct Names(Vec<Value>);

impl Names {
    fn texts(&self) -> Vec<String> {
        self.0.iter().map(Value::to_string).collect()
    }
}

impl FromValue for Names {
    const ROLE: crate::declare::Role = Vec::<Value>::ROLE;

    fn from_value(value: Value) -> Result<Self, String> {
        let Value::Str(text) = value else {
            return Vec::from_value(value).map(Self);
        };
        let names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        Ok(Self(names.map(Value::from).collect()))
    }

    fn from_null() -> Option<Self> {
        Some(Self::default())
    }
}

fn required(mods: &Names) -> Result<Vec<String>, ArgumentError> {
    Some(mods.texts())
        .filter(|names| !names.is_empty())
        .ok_or(ArgumentError::Missing("mods"))
}

state_arguments! {
    /// Applies the named SLS files, or with none, all that the top file gives the host.
    /// `state.test` is the same with `test=True`.
    ///
    /// ```sh
    /// salina 'web*' state.apply nginx test=True
    /// ```
    struct Apply {
        /// SLS names, with commas between them.
        mods: Names,
    }
    |given| if given.mods.0.is_empty() { Choice::Top(None) } else { Choice::Sls(given.mods.texts()) }
}

state_arguments! {
    /// `state.sls` applies the named SLS files. `state.show_sls` shows them compiled,
    /// `state.show_low_sls` as a list in their order, and `state.sls_exists` whether they compile.
    ///
    /// ```sh
    /// salina web1 state.show_sls nginx.config
    /// ```
    struct Sls {
        /// SLS names, with commas between them.
        mods: Names,
    }
    |given| Choice::Sls(required(&given.mods)?)
}

state_arguments! {
    /// `state.highstate` applies all that the top file gives the host. `state.show_top` shows
    /// which SLS files that is, `state.show_states` those with what they include,
    /// `state.show_highstate` their states, and `state.show_lowstate` the states in their order.
    ///
    /// ```sh
    /// salina web1 state.show_top
    /// ```
    struct All {}
    |given| Choice::Top(None)
}

state_arguments! {
    /// Applies all that another top file gives the host.
    ///
    /// ```sh
    /// salina '*' state.top bootstrap-top.sls
    /// ```
    struct Top {
        /// The top file's path in the state tree.
        topfn: String,
    }
    |given| Choice::Top(Some(given.topfn))
}

state_arguments! {
    /// Applies one ID of an SLS file, and all that it needs.
    ///
    /// ```sh
    /// salina web1 state.sls_id nginx-config nginx
    /// ```
    struct SlsId {
        /// The ID.
        id_ | "id": String,
        /// SLS names, with commas between them.
        mods: Names,
    }
    |given| Choice::Id { id: given.id_, sls: required(&given.mods)? }
}

state_arguments! {
    /// Applies one state that is given on the command line.
    ///
    /// ```sh
    /// salina '*' state.single pkg.installed htop
    /// ```
    struct Single {
        /// The state function.
        fun: String,
        /// The state's name.
        name: String,
    } and {
        /// The state's other arguments.
        arguments: Extra,
    }
    |given| Choice::Single { function: given.fun, name: given.name, arguments: given.arguments.0 }
}

pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    FUNCTIONS
        .into_iter()
        .map(|(name, _, signature, _)| (name, signature))
}

pub fn parse(name: &str, mut call: Call) -> Result<Option<(Goal, Choice, Options)>, Failure> {
    let Some((_, goal, _, choose)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) else {
        return Ok(None);
    };
    // `force` is the state's own argument here, not a wish to run with a broken pillar.
    let force = call
        .named
        .get("force")
        .cloned()
        .filter(|_| name == "state.single");
    force.as_ref().inspect(|_| drop(call.named.remove("force")));
    let misused = |error| Failure::Other(Diagnostic::new(format!("cannot call {name}"), error));
    let (mut choice, options) = choose(call).map_err(misused)?;
    if let Choice::Single { arguments, .. } = &mut choice {
        arguments.extend(force.map(|force| ("force", force)));
    }
    Ok(Some((*goal, choice, options)))
}

/// Takes `pillar=` and `pillarenv=` out of another function's arguments.
pub fn take_pillar_request(named: &mut Map) -> Result<pillar::Request, Failure> {
    let given = ["pillar", "pillarenv"].map(|key| named.remove(key).map(|value| (key, value)));
    let call = Call::named(given.into_iter().flatten().collect());
    let misused = |error| Failure::Other(Diagnostic::new("cannot compile the pillar", error));
    Ok(All::choose(call).map_err(misused)?.1.pillar)
}

impl Options {
    pub fn is_preview(&self, goal: Goal, config: &Config, target: &Target) -> bool {
        goal == Goal::Preview || self.test.unwrap_or(is_on("test", config, target))
    }

    /// As in Salt, `test: True` in a host's grains or pillar beats the settings, but not `test=`.
    /// Any other value under that common name is just data.
    pub fn is_frozen_by(&self, facts: &Facts) -> bool {
        let says_so = |data: &Map| match data.get("test") {
            Some(Value::Bool(is_on)) => *is_on,
            Some(Value::Str(text)) => text.eq_ignore_ascii_case("true"),
            _ => false,
        };
        self.test.is_none() && (says_so(&facts.grains) || says_so(&facts.pillar))
    }

    pub fn saltenv<'a>(&'a self, config: &'a Config) -> Option<&'a str> {
        self.saltenv.as_deref().or(config.saltenv.as_deref())
    }

    /// What templates see of these options.
    pub fn opts(&self, config: &Config, is_preview: bool) -> Map {
        let mut opts = map! {"test" => is_preview, "saltenv" => self.saltenv(config)};
        opts.extend(
            self.pillar
                .pillarenv
                .as_ref()
                .map(|name| ("pillarenv", name)),
        );
        opts
    }
}

/// A host's `minion_opts` beat the master file.
pub fn is_on(setting: &str, config: &Config, target: &Target) -> bool {
    target
        .minion_opts
        .get(setting)
        .or(config.opts.get(setting))
        .is_some_and(Value::is_truthy)
}

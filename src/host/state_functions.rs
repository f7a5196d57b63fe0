//! The `state.*` functions: compiling as far as each needs, then showing or applying.

use std::rc::Rc;

use indexmap::IndexMap;

use super::{Answer, Failure, Host, apply};
use crate::compile::highstate::Highstate;
use crate::compile::lowstate::Lowstate;
use crate::compile::{package, top};
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::protocol::{Locking, Package};
use crate::render::Session;
use crate::system::passwd::User;
use crate::value::arguments::{ArgumentError, Arguments, Call, Extra, FromValue, Signature};
use crate::value::{Map, Value};
use crate::{arguments, map, pillar};

/// What to do with the states once they are chosen.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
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
enum Choice {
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

struct Options {
    saltenv: Option<String>,
    test: Option<bool>,
    pillar: pillar::Request,
    exclude: Vec<Value>,
    locking: Locking,
    failhard: Option<bool>,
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
                /// Previews, and changes nothing.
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
                    pillar: pillar::Request { pillarenv: $given.pillarenv, overrides: $given.pillar },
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
    const ROLE: crate::value::arguments::Role = Vec::<Value>::ROLE;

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

fn parse(name: &str, mut call: Call) -> Result<Option<(Goal, Choice, Options)>, Failure> {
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

pub fn check(name: &str, call: &Call) -> Result<(), Failure> {
    parse(name, call.clone()).map(drop)
}

/// Takes `pillar=` and `pillarenv=` out of another function's arguments.
pub fn take_pillar_request(named: &mut Map) -> Result<pillar::Request, Failure> {
    let given = ["pillar", "pillarenv"].map(|key| named.remove(key).map(|value| (key, value)));
    let call = Call::named(given.into_iter().flatten().collect());
    let misused = |error| Failure::Other(Diagnostic::new("cannot compile the pillar", error));
    Ok(All::choose(call).map_err(misused)?.1.pillar)
}

pub fn is_for_templates(name: &str) -> bool {
    name == "state.sls_exists"
}

/// In a template this only looks for the files, since rendering them could lead back here.
pub fn for_template(session: &Session, states: &FileServer, call: Call) -> Result<Value, String> {
    let given = Sls::parse(call).map_err(|error| error.to_string())?;
    let environment = given
        .saltenv
        .unwrap_or_else(|| session.saltenv().to_string());
    let exists = |name: &String| states.find_sls(&environment, name).is_some();
    Ok(given.mods.texts().iter().all(exists).into())
}

pub fn perform(host: &Rc<Host>, name: &str, call: Call) -> Result<Answer, Failure> {
    let unknown = || Failure::Other(Diagnostic::new(format!("'{name}' is not available"), ""));
    let (goal, choice, options) = parse(name, call)?.ok_or_else(unknown)?;
    let config = &host.run.trees.config;
    let setting = |key: &str| host.target.minion_opts.get(key).or(config.opts.get(key));
    let is_on = |key: &str| setting(key).is_some_and(Value::is_truthy);
    let is_preview = goal == Goal::Preview || options.test.unwrap_or(is_on("test"));
    let saltenv = options.saltenv.as_deref().or(config.saltenv.as_deref());
    let mut opts = map! {"test" => is_preview, "saltenv" => saltenv};
    opts.extend(
        options
            .pillar
            .pillarenv
            .as_ref()
            .map(|name| ("pillarenv", name)),
    );

    let turn = host.run.gate.enter();
    let session = host.session(&opts, Some(&options.pillar))?;
    (host.progress)("compiling states");
    let lowstate = match compile(&session, goal, &choice, saltenv, &options.exclude) {
        Ok(Compiled::Lowstate(lowstate)) => lowstate,
        Ok(Compiled::Shown(value)) => return Ok(Answer::Value(value.into())),
        Err(_) if goal == Goal::Exists => return Ok(Answer::Value(false.into())),
        Err(faults) => return Err(Failure::Compile(faults)),
    };

    let only = match &choice {
        Choice::Id { id, .. } => Some(id.as_str()),
        _ => None,
    };
    let user = User::current().map_or("an unknown user".into(), |user| user.name);
    let now = jiff::ZonedDateTime::now();
    let package = Package {
        jid: host.run.settings.jid.clone(),
        started: format!("{} by {user}", now.strftime("%Y-%m-%d %H:%M:%S %Z")),
        is_preview,
        failhard: options.failhard.unwrap_or(is_on("failhard")),
        locking: options.locking,
        journal_folder: host
            .target
            .minion_opts
            .get_str("cachedir")
            .map(String::from),
        is_wiped: host.connection.is_wiped(),
        steps: lowstate.steps(only),
        ..Package::default()
    };
    if package.steps.is_empty() {
        return nothing_to_apply(host, &choice);
    }
    let supplies = &host.connection.supplies;
    let package = package::build(&session, &lowstate, supplies, package);
    drop((lowstate, turn));
    let reload_pillar = || host.pillar(&opts, &options.pillar);
    apply::apply(
        host,
        &session,
        package.map_err(Failure::Compile)?,
        &reload_pillar,
    )
}

fn nothing_to_apply(host: &Host, choice: &Choice) -> Result<Answer, Failure> {
    let why = match choice {
        Choice::Id { id, sls } => {
            let cause = format!("there is no ID `{id}` in {}", sls.join(", "));
            return Err(Failure::Compile(vec![Diagnostic::new(
                "cannot compile the states",
                cause,
            )]));
        }
        Choice::Top(_) => "no top file gives it any state",
        _ => "the SLS files hold no state for it",
    };
    log::warn!("{}: {why}", host.target.id);
    Ok(Answer::States(Vec::new()))
}

enum Compiled {
    Shown(Value),
    Lowstate(Lowstate),
}

fn compile(
    session: &Session,
    goal: Goal,
    choice: &Choice,
    saltenv: Option<&str>,
    exclude: &[Value],
) -> Result<Compiled, Vec<Diagnostic>> {
    let environment = saltenv.unwrap_or("base");
    let highstate = match choice {
        Choice::Top(file) => {
            let matches = top::matches(session, saltenv, file.as_deref())?;
            if goal == Goal::ShowTop {
                return Ok(Compiled::Shown(Map::from_iter(matches).into()));
            }
            Highstate::render(session, &matches)?
        }
        Choice::Sls(sls) | Choice::Id { sls, .. } => Highstate::render(
            session,
            &IndexMap::from([(environment.into(), sls.clone())]),
        )?,
        Choice::Single {
            function,
            name,
            arguments,
        } => {
            let arguments = arguments.iter().map(|(key, value)| map! {key => value});
            let body = map! {function => Value::from_iter(arguments)};
            Highstate::single(name, body.into(), environment)?
        }
    };
    if goal == Goal::ShowRendered {
        return Ok(Compiled::Shown(highstate.to_value()));
    }
    let highstate = highstate.resolve(exclude)?;
    let shown = match goal {
        Goal::Apply | Goal::Preview => return Lowstate::new(&highstate).map(Compiled::Lowstate),
        Goal::ShowLowstate => Lowstate::new(&highstate)?.to_value(),
        Goal::ShowSlsNames => Lowstate::new(&highstate)?.sls_names().into_iter().collect(),
        Goal::Exists => true.into(),
        Goal::ShowTop | Goal::ShowRendered | Goal::ShowResolved => highstate.to_value(),
    };
    Ok(Compiled::Shown(shown))
}

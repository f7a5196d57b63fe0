//! The `state.*` functions: which states each chooses, and what is to become of them.

use super::{Caller, Context, Function, Site, resolve};
use crate::config::{Config, text};
use crate::declare::{ArgumentError, Arguments, Call, Extra, FromValue};
use crate::diagnostic::Diagnostic;
use crate::modules::states::has_members;
use crate::protocol::{CallError, Locking};
use crate::render::Facts;
use crate::roster::Target;
use crate::value::{Map, Value, json};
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
    /// Previews them, and keeps the call for `state.run_request`.
    Request,
    ShowRequests,
    ClearRequests,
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
    /// What an SLS file renders to.
    Data(Map),
    /// The text of an SLS file.
    Template(String),
    /// Those of the request with this name, or of every request.
    Requested(Option<String>),
}

/// A call of a `state.*` function, with its arguments read.
pub struct StateJob {
    pub goal: Goal,
    pub choice: Choice,
    pub options: Options,
}

impl StateJob {
    /// `None` for any other function.
    pub fn parse(name: &str, call: Call) -> Result<Option<Self>, Diagnostic> {
        let Ok(Site::States(parse)) = resolve(name, Caller::Job).map(|found| &found.site) else {
            return Ok(None);
        };
        let misused = |error| Diagnostic::new(format!("cannot call {name}"), error);
        parse(call).map(Some).map_err(misused)
    }
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        entry("state.apply", Goal::Apply, apply),
        entry("state.test", Goal::Preview, apply),
        entry("state.sls", Goal::Apply, sls),
        entry("state.highstate", Goal::Apply, all),
        entry("state.top", Goal::Apply, top),
        entry("state.sls_id", Goal::Apply, sls_id),
        entry("state.single", Goal::Apply, single),
        entry("state.high", Goal::Apply, high),
        entry("state.low", Goal::Apply, low),
        entry("state.template_str", Goal::Apply, template_str),
        entry("state.template", Goal::Apply, template),
        entry("state.show_top", Goal::ShowTop, all),
        entry("state.show_highstate", Goal::ShowRendered, all),
        entry("state.show_lowstate", Goal::ShowLowstate, all),
        entry("state.show_states", Goal::ShowSlsNames, all),
        entry("state.show_sls", Goal::ShowResolved, sls),
        entry("state.show_low_sls", Goal::ShowLowstate, sls),
        entry("state.sls_exists", Goal::Exists, sls),
        Function::on_controller("state.sls_exists", sls_files_exist),
    ]
}

pub(super) type Chosen = Result<(Choice, Options), ArgumentError>;

pub(super) fn entry<A: Arguments + 'static>(
    name: &str,
    goal: Goal,
    choose: fn(A) -> Chosen,
) -> Function {
    let parse = move |call| {
        let (choice, options) = choose(A::parse(call)?)?;
        let has_no_sls = matches!(
            choice,
            Choice::Single { .. } | Choice::Data(_) | Choice::Template(_)
        );
        if has_no_sls && options.whitelist.is_some() {
            return Err(invalid(
                "whitelist",
                "chooses among SLS files, and this function names none",
            ));
        }
        Ok(StateJob {
            goal,
            choice,
            options,
        })
    };
    Function::new(name, A::SIGNATURE, Site::States(Box::new(parse)))
}

arguments! {
    /// What every `state.*` function takes.
    pub struct Options {
        /// The environment to take states from.
        pub saltenv: Option<String>,
        /// Previews, and changes nothing. By default, `test` in the pillar, the grains or
        /// the settings decides.
        pub test: Option<bool>,
        /// Data to merge over the pillar.
        pillar: Map,
        /// The only environment to take pillar from.
        pillarenv: Option<String>,
        /// SLS names with commas between them, or a list of `sls:` and `id:` entries.
        pub exclude: Names,
        /// Waits if another state run holds the host.
        queue: bool = false,
        /// Goes ahead even if another state run holds the host.
        concurrent: bool = false,
        /// Ends the run at the first failure.
        pub failhard: Option<bool>,
        /// Of the SLS files that the top file or the call names, takes only these.
        whitelist: Option<Names>,
    }
    ignores ["extra_filerefs", "sync_mods", "state_events", "cache", "cache_name", "terse"]
    lacks ["mock", "localconfig", "pillar_enc"]
}

/// A list, or text with commas between its members.
#[derive(Default)]
pub struct Names(pub Vec<Value>);

impl Names {
    pub(super) fn texts(&self) -> Vec<String> {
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

arguments! {
    /// Applies the named SLS files, or with none, all that the top file gives the host.
    /// `state.test` is the same with `test=True`.
    ///
    /// ```sh
    /// salina 'web*' state.apply nginx test=True
    /// ```
    struct Apply {
        /// SLS names, with commas between them.
        mods: Names,
        options: Options as Included,
    }
    lacks ["force"]
}

fn apply(given: Apply) -> Chosen {
    let names = given.mods.texts();
    let choice = if names.is_empty() {
        Choice::Top(None)
    } else {
        Choice::Sls(names)
    };
    Ok((choice, given.options))
}

arguments! {
    /// `state.sls` applies the named SLS files. `state.show_sls` shows them compiled,
    /// `state.show_low_sls` as a list in their order, and `state.sls_exists` whether they compile.
    ///
    /// ```sh
    /// salina web1 state.show_sls nginx.config
    /// ```
    struct Sls {
        /// SLS names, with commas between them.
        mods: Names,
        options: Options as Included,
    }
    lacks ["force"]
}

fn sls(given: Sls) -> Chosen {
    Ok((Choice::Sls(required(&given.mods)?), given.options))
}

/// In a template this only looks for the files, since rendering them could lead back here.
fn sls_files_exist(context: &Context, given: Sls) -> Result<bool, CallError> {
    let saltenv = given
        .options
        .saltenv
        .unwrap_or_else(|| context.session.saltenv());
    let exists = |name: &String| context.states.find_sls(&saltenv, name).is_some();
    Ok(required(&given.mods)?.iter().all(exists))
}

arguments! {
    /// `state.highstate` applies all that the top file gives the host. `state.show_top` shows
    /// which SLS files that is, `state.show_states` those with what they include,
    /// `state.show_highstate` their states, and `state.show_lowstate` the states in their order.
    ///
    /// ```sh
    /// salina web1 state.show_top
    /// ```
    struct All {
        options: Options as Included,
    }
    lacks ["force"]
}

fn all(given: All) -> Chosen {
    Ok((Choice::Top(None), given.options))
}

arguments! {
    /// Applies all that another top file gives the host.
    ///
    /// ```sh
    /// salina '*' state.top bootstrap-top.sls
    /// ```
    struct Top {
        /// The top file's path in the state tree.
        topfn: String,
        options: Options as Included,
    }
    lacks ["force"]
}

fn top(given: Top) -> Chosen {
    Ok((Choice::Top(Some(given.topfn)), given.options))
}

arguments! {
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
        options: Options as Included,
    }
    lacks ["force"]
}

fn sls_id(given: SlsId) -> Chosen {
    let sls = required(&given.mods)?;
    Ok((Choice::Id { id: given.id_, sls }, given.options))
}

arguments! {
    /// Applies one state that is given on the command line.
    ///
    /// ```sh
    /// salina '*' state.single pkg.installed htop
    /// ```
    struct Single {
        /// The state function.
        fun: String as StateFunction,
        /// The state's name. One that is given `pkgs` needs none.
        name: Option<String>,
        options: Options as Included,
        /// The state's other arguments.
        arguments: Extra,
    }
}

fn single(given: Single) -> Chosen {
    let name = match given.name {
        Some(name) => name,
        None if has_members(&given.fun, &given.arguments.0) => Value::Null.to_string(),
        None => return Err(ArgumentError::Missing("name")),
    };
    Ok((
        Choice::Single {
            function: given.fun,
            name,
            arguments: given.arguments.0,
        },
        given.options,
    ))
}

fn invalid(name: &'static str, problem: &str) -> ArgumentError {
    let problem = problem.into();
    ArgumentError::Invalid { name, problem }
}

arguments! {
    /// Applies states that are given as data, in the form that an SLS file renders to.
    ///
    /// ```sh
    /// salina web1 state.high '{"htop": {"pkg": ["installed"]}}'
    /// ```
    struct High {
        /// The states, by ID.
        data: Value,
        options: Options as Included,
    }
}

fn high(given: High) -> Chosen {
    let Value::Map(data) = given.data else {
        return Err(invalid("data", "must be a mapping of IDs"));
    };
    // `state.show_highstate` writes these, and an SLS file's reader would pass over them.
    if data.is_set("__extend__") || data.is_set("__exclude__") {
        return Err(invalid(
            "data",
            "takes `extend` and `exclude` as an SLS file writes them",
        ));
    }
    Ok((Choice::Data(data), given.options))
}

arguments! {
    /// Applies one state that is given as data, in the form that `state.show_lowstate` shows.
    ///
    /// ```sh
    /// salina web1 state.low '{"state": "pkg", "fun": "installed", "name": "htop"}'
    /// ```
    struct Low {
        /// `state`, `fun`, `name` and the state's other arguments.
        data: Map,
        options: Options as Included,
    }
}

fn low(Low { mut data, options }: Low) -> Chosen {
    let (Some(module), Some(function), Some(name)) = (
        data.remove("state"),
        data.remove("fun"),
        data.get("name").filter(|name| name.is_truthy()),
    ) else {
        return Err(invalid("data", "needs `state`, `fun` and `name`"));
    };
    let id = data.get("__id__").unwrap_or(name).to_string();
    data.retain(|key, _| !key.to_string().starts_with("__"));
    let arguments = Value::from_iter(data.iter().map(|(key, value)| map! {key => value}));
    let body = map! {format!("{module}.{function}") => arguments};
    Ok((Choice::Data(map! {id => body}), options))
}

arguments! {
    /// Renders a text as an SLS file, and applies its states.
    ///
    /// ```sh
    /// salina web1 state.template_str "$(cat once.sls)"
    /// ```
    struct TemplateStr {
        /// The text.
        tem: Value,
        options: Options as Included,
    }
}

fn template_str(given: TemplateStr) -> Chosen {
    let text = match given.tem {
        Value::Str(text) => text,
        // The command line has read a text in braces as YAML, and Jinja in its strings is still due.
        data => json::dump(
            &data,
            &json::Style {
                ensure_ascii: false,
                ..json::Style::default()
            },
        ),
    };
    Ok((Choice::Template(text), given.options))
}

arguments! {
    /// Applies an SLS file that is on the controller, and need not be in the state tree.
    ///
    /// ```sh
    /// salina web1 state.template ./once.sls
    /// ```
    struct Template {
        /// The file's path, with or without `.sls`.
        tem: String,
        options: Options as Included,
    }
}

/// Not a file of the host, as in Salt: its states could ask for any file and any pillar value.
fn template(given: Template) -> Chosen {
    let path = format!(
        "{}.sls",
        given.tem.strip_suffix(".sls").unwrap_or(&given.tem)
    );
    match text::read(path.as_ref(), &path) {
        Ok(text) => Ok((Choice::Template(text), given.options)),
        Err(fault) => Err(invalid(
            "tem",
            &format!("must name a file on the controller: {fault}"),
        )),
    }
}

/// Takes `pillar=` and `pillarenv=` out of another function's arguments.
pub fn take_pillar_request(named: &mut Map) -> Result<pillar::Request, Diagnostic> {
    let given = ["pillar", "pillarenv"].map(|key| named.remove(key).map(|value| (key, value)));
    let call = Call::named(given.into_iter().flatten().collect());
    let misused = |error| Diagnostic::new("cannot compile the pillar", error);
    Ok(Options::parse(call).map_err(misused)?.pillar_request())
}

impl Options {
    pub fn pillar_request(&self) -> pillar::Request {
        pillar::Request {
            pillarenv: self.pillarenv.clone(),
            overrides: self.pillar.clone(),
            is_offline: false,
        }
    }

    pub fn whitelist(&self) -> Option<Vec<String>> {
        self.whitelist.as_ref().map(Names::texts)
    }

    pub fn locking(&self) -> Locking {
        match (self.concurrent, self.queue) {
            (true, _) => Locking::Concurrent,
            (_, true) => Locking::Queue,
            _ => Locking::Refuse,
        }
    }

    pub fn is_preview(&self, goal: Goal, config: &Config, target: &Target) -> bool {
        matches!(goal, Goal::Preview | Goal::Request)
            || self.test.unwrap_or(is_on("test", config, target))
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
        opts.extend(self.pillarenv.as_ref().map(|name| ("pillarenv", name)));
        opts
    }
}

/// A host's `minion_opts` beat the master file.
fn setting<'a>(name: &str, config: &'a Config, target: &'a Target) -> Option<&'a Value> {
    target.minion_opts.get(name).or(config.opts.get(name))
}

pub fn is_on(name: &str, config: &Config, target: &Target) -> bool {
    setting(name, config, target).is_some_and(Value::is_truthy)
}

pub fn max_parallel(config: &Config, target: &Target) -> Result<usize, Diagnostic> {
    let given = setting("state_max_parallel", config, target).filter(|value| value.is_truthy());
    let most = given.cloned().map_or(Ok(0), usize::from_value);
    most.map_err(|why| Diagnostic::new("cannot use `state_max_parallel`", format!("it {why}")))
}

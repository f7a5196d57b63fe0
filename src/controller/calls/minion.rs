//! What a minion's own process would answer: the mine, the schedule and `saltutil`.

use super::{Context, Function, Site};
use crate::declare::{Arguments, Extra, Rest};
use crate::matcher::Subject;
use crate::protocol::CallError;
use crate::value::{Map, Value, yaml};
use crate::{arguments, pillar};

pub(super) fn functions() -> Vec<Function> {
    let no_op =
        |name, answer: Value| Function::on_controller(name, move |_, _: NoOp| Ok(answer.clone()));
    vec![
        Function::new("mine.get", MineGet::SIGNATURE, Site::Mine),
        Function::new("saltutil.runner", Runner::SIGNATURE, Site::Runner),
        Function::on_controller("saltutil.refresh_pillar", refresh_pillar),
        Function::on_controller("schedule.list", list_schedule),
        no_op("mine.update", true.into()),
        no_op("saltutil.refresh_grains", true.into()),
        no_op("saltutil.refresh_modules", true.into()),
        no_op("saltutil.sync_all", Map::new().into()),
        no_op("saltutil.sync_grains", Value::List(Vec::new())),
        no_op("saltutil.sync_modules", Value::List(Vec::new())),
        no_op("saltutil.sync_beacons", Value::List(Vec::new())),
        no_op("saltutil.sync_clouds", Value::List(Vec::new())),
        no_op("saltutil.sync_engines", Value::List(Vec::new())),
        no_op("saltutil.sync_executors", Value::List(Vec::new())),
        no_op("saltutil.sync_log_handlers", Value::List(Vec::new())),
        no_op("saltutil.sync_matchers", Value::List(Vec::new())),
        no_op("saltutil.sync_output", Value::List(Vec::new())),
        no_op("saltutil.sync_outputters", Value::List(Vec::new())),
        no_op("saltutil.sync_pillar", Value::List(Vec::new())),
        no_op("saltutil.sync_proxymodules", Value::List(Vec::new())),
        no_op("saltutil.sync_renderers", Value::List(Vec::new())),
        no_op("saltutil.sync_returners", Value::List(Vec::new())),
        no_op("saltutil.sync_sdb", Value::List(Vec::new())),
        no_op("saltutil.sync_serializers", Value::List(Vec::new())),
        no_op("saltutil.sync_states", Value::List(Vec::new())),
        no_op("saltutil.sync_thorium", Value::List(Vec::new())),
        no_op("saltutil.sync_tops", Value::List(Vec::new())),
        no_op("saltutil.sync_utils", Value::List(Vec::new())),
        no_op("saltutil.sync_wrapper", Value::List(Vec::new())),
    ]
}

arguments! {
    /// Returns, by host, what the matching hosts offer under this name in their `mine_functions`.
    /// Those come from the roster, the pillar or the master file. Each host is asked once per run.
    /// It fails if a host that may match cannot be reached, or if its function fails.
    ///
    /// ```jinja
    /// {% for id, addresses in salt['mine.get']('web*', 'network.ip_addrs').items() %}
    /// ```
    pub struct MineGet {
        /// Which hosts.
        pub tgt: Value,
        /// A key of their `mine_functions`, or else a function that needs no argument.
        pub fun: String,
        /// The kind of target, such as `grain` or `compound`.
        pub tgt_type | "expr_form": String = "glob",
        /// Leaves out the host that asks.
        pub exclude_minion: bool = false,
        /// Leaves out the hosts that give no answer. By default, the master file's
        /// `mine_allow_partial`.
        pub allow_partial: Option<bool>,
    }
    ignores ["roster", "ssh_minions"]
    lacks ["regular_minions"]
}

arguments! {
    /// Calls a function of `salina run`, or of the tree's `_runners`, on the controller.
    ///
    /// ```jinja
    /// {% set webs = salt['saltutil.runner']('manage.up', tgt='web*') %}
    /// ```
    pub struct Runner {
        /// The function.
        pub name: String,
        /// Its arguments by position.
        pub arg: Vec<Value>,
        /// Its arguments by name.
        pub kwarg: Map,
        /// More of those.
        pub kwargs: Extra,
    }
    lacks ["full_return"]
}

arguments! {
    /// Does nothing, and is there for trees that were written for minions: salina keeps no
    /// plug-ins, grains or mine on a host that could fall out of date.
    ///
    /// ```sh
    /// salina '*' saltutil.sync_all
    /// ```
    pub struct NoOp {
        /// Ignored.
        _args: Rest,
        /// Ignored.
        _kwargs: Extra,
    }
}

arguments! {
    /// Drops the host's entry from the pillar cache, and returns `True`.
    ///
    /// ```sh
    /// salina '*' saltutil.refresh_pillar
    /// ```
    struct RefreshPillar {}
    ignores ["wait", "timeout", "clean_cache"]
}

fn refresh_pillar(context: &Context, _: RefreshPillar) -> Result<bool, CallError> {
    if context.has_host {
        let session = context.session;
        pillar::clear_cache(session.config(), &session.id()).map_err(CallError::failed)?;
    }
    Ok(true)
}

/// The pillar's entries beat the master file's of the same name.
pub fn schedule(opts: &Map, pillar: &Map) -> Map {
    let blocks = [opts, pillar].map(|source| source.get("schedule").and_then(Value::as_map));
    blocks.into_iter().flatten().flatten().collect()
}

arguments! {
    /// Shows the entries that `salina schedule` runs for this host.
    ///
    /// ```sh
    /// salina web1 schedule.list return_yaml=False
    /// ```
    struct ScheduleList {
        /// Includes the entries with `enabled: False`.
        show_disabled: bool = true,
        /// Gives YAML text, as Salt does, and not a mapping.
        return_yaml: bool = true,
    }
    ignores ["show_all", "offline"]
    lacks ["where"]
}

fn list_schedule(context: &Context, list: ScheduleList) -> Result<Value, CallError> {
    let mut entries = schedule(&context.session.config().opts, &context.session.pillar());
    entries
        .retain(|_, entry| list.show_disabled || entry.get("enabled").is_none_or(Value::is_truthy));
    if !list.return_yaml {
        return Ok(entries.into());
    }
    let style = yaml::Style {
        flow: Some(false),
        ..yaml::Style::default()
    };
    Ok(yaml::dump(&crate::map! {"schedule" => entries}.into(), &style).into())
}

//! `mine.get`: what other hosts offer under their `mine_functions`, gathered once per run.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use super::calls::Calls;
use super::{Host, Offline, Run, STACK_SIZE};
use crate::arguments;
use crate::matcher::{Kind, Known, Matcher, Subject};
use crate::memo::Memo;
use crate::render::Session;
use crate::roster::Target;
use crate::value::arguments::{Arguments, Call};
use crate::value::{Map, Value};

/// By host and mine function; `None` where the host gave no answer.
#[derive(Default)]
pub struct Mine(Memo<(String, String), Option<Value>>);

arguments! {
    /// Returns, by host, what the matching hosts offer under this name in their `mine_functions`.
    /// Those come from the roster, the pillar or the master file. Each host is asked once per run.
    /// One that cannot be reached is left out, with a warning.
    ///
    /// ```jinja
    /// {% for id, addresses in salt['mine.get']('web*', 'network.ip_addrs').items() %}
    /// ```
    pub struct Get {
        /// Which hosts.
        tgt: Value,
        /// A key of their `mine_functions`.
        fun: String,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type | "expr_form": String = "glob",
        /// Leaves out the host that asks.
        exclude_minion: bool = false,
    }
    ignores ["roster", "ssh_minions"]
    lacks ["regular_minions"]
}

pub fn get(calls: &Calls, session: &Session, call: Call) -> Result<Value, String> {
    let get = Get::parse(call).map_err(|error| error.to_string())?;
    let Some(host) = calls.host.as_ref().filter(|host| !host.is_mined) else {
        return Ok(Map::new().into());
    };
    let run = &host.run;
    let expression: Vec<_> = get.tgt.as_items().iter().map(Value::to_string).collect();
    let matcher = Kind::named(&get.tgt_type)
        .and_then(|kind| Matcher::new(kind, &expression.join(","), session.config()))
        .map_err(|error| error.to_string())?;

    let is_own = |target: &Target| target.id == host.target.id;
    let judge = |target: &Target| matcher.judge(&Offline::new(&run.trees, target));
    let targets = run.roster.targets().iter();
    let wanted: Vec<_> = targets
        .filter(|target| !(is_own(target) && get.exclude_minion))
        .map(|target| (target, judge(target)))
        .filter(|(_, matches)| *matches != Some(false))
        .collect();

    let key = |target: &Target| (target.id.clone(), get.fun.clone());
    let mut found = Map::new();
    for batch in wanted.chunks(run.settings.max_procs) {
        let ask_all = || {
            thread::scope(|threads| {
                for (target, _) in batch.iter().filter(|(target, _)| !is_own(target)) {
                    let ask = || run.mine.0.get(key(target), || ask(run, target, &get.fun));
                    let thread = thread::Builder::new().stack_size(STACK_SIZE);
                    // Where no thread can be had, the host is asked below, in its turn.
                    let _ = thread.spawn_scoped(threads, ask);
                }
            });
        };
        run.gate.aside(ask_all);
        for (target, matches) in batch {
            let answer = run.gate.aside(|| {
                run.mine
                    .0
                    .get(key(target), || match calls.acts_on_host && is_own(target) {
                        true => {
                            let (function, call) = offer(run, target, &get.fun)?;
                            warn_if_failed(target, session.call(&function, call))
                        }
                        false => ask(run, target, &get.fun),
                    })
            });
            // Asking a host has put its grains in the cache.
            if matches.or_else(|| judge(target)) == Some(true) {
                found.extend(answer.map(|answer| (&target.id, answer)));
            }
        }
    }
    Ok(found.into())
}

/// The call that stands behind a name in a host's `mine_functions`: in the roster, or else in its
/// pillar, or else in the master file.
fn offer(run: &Run, target: &Target, name: &str) -> Option<(String, Call)> {
    let in_pillar = || match Offline::new(&run.trees, target).pillar("mine_functions") {
        Known::Is(offers) => offers.get(name).cloned(),
        _ => None,
    };
    let in_master = || {
        run.trees
            .config
            .opts
            .get("mine_functions")?
            .get(name)
            .cloned()
    };
    let in_roster = target.mine_functions.get(name).cloned();
    let mut call = Call::default();
    for argument in in_roster.or_else(in_pillar).or_else(in_master)?.as_items() {
        match argument {
            Value::Map(named) => call.named.extend(named),
            other => call.positional.push(other.clone()),
        }
    }
    let alias = call.named.remove("mine_function");
    Some((alias.map_or(name.into(), |alias| alias.to_string()), call))
}

fn ask(run: &Arc<Run>, target: &Target, name: &str) -> Option<Value> {
    let reach = || warn_if_failed(target, Host::reach(run, target, Rc::new(|_| ()), true));
    // The pillar depends on the grains, so a host that was never reached is reached first.
    let reached = match Offline::new(&run.trees, target).all_grains() {
        Some(_) => None,
        None => Some(reach()?),
    };
    let (function, call) = offer(run, target, name)?;
    let returned = reached.or_else(reach)?.call(&function, call);
    warn_if_failed(target, returned.map(|returned| returned.value))
}

fn warn_if_failed<T>(target: &Target, answer: Result<T, impl std::fmt::Display>) -> Option<T> {
    let warn = |why: &_| log::warn!("{} is left out of mine.get: {why}", target.id);
    answer.inspect_err(warn).ok()
}

//! `mine.get`: what other hosts offer under their `mine_functions`, gathered once per run.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use super::calls::Calls;
use super::{Host, Offline, Run, STACK_SIZE};
use crate::arguments;
use crate::fileserver::Memo;
use crate::matcher::{Kind, Matcher};
use crate::render::Session;
use crate::roster::Target;
use crate::value::arguments::{Arguments, Call};
use crate::value::{Map, Value};

/// By host and mine function; `None` where the host gave no answer.
#[derive(Default)]
pub struct Mine(Memo<(String, String), Option<Value>>);

arguments! {
    /// Returns, by host, what the matching hosts offer under this name in their `mine_functions`.
    /// Each is asked once per run. One that cannot be reached is left out, with a warning.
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

    let mut wanted = Vec::new();
    for target in run.roster.targets() {
        let is_own = target.id == host.target.id;
        let Some(offer) = offer(run, target, &get.fun).filter(|_| !(is_own && get.exclude_minion))
        else {
            continue;
        };
        let matches = matcher.judge(&Offline::new(&run.trees, target));
        if matches != Some(false) {
            wanted.push((target, offer, matches.is_none()));
        }
    }

    let key = |target: &Target| (target.id.clone(), get.fun.clone());
    let mut found = Map::new();
    for batch in wanted.chunks(run.settings.max_procs) {
        let ask_all = || {
            thread::scope(|threads| {
                for (target, offer, _) in batch.iter().filter(|(t, ..)| t.id != host.target.id) {
                    let ask = || run.mine.0.get(key(target), || ask(run, target, offer));
                    let thread = thread::Builder::new().stack_size(STACK_SIZE);
                    // Where no thread can be had, the host is asked below, in its turn.
                    let _ = thread.spawn_scoped(threads, ask);
                }
            });
        };
        run.gate.aside(ask_all);
        for (target, offer, was_unjudged) in batch {
            let answer = run.gate.aside(|| {
                run.mine.0.get(key(target), || {
                    match calls.acts_on_host && target.id == host.target.id {
                        true => warn_if_failed(target, session.call(&offer.0, offer.1.clone())),
                        false => ask(run, target, offer),
                    }
                })
            });
            // Asking a host has put its grains in the cache.
            if !was_unjudged || matcher.judge(&Offline::new(&run.trees, target)) == Some(true) {
                found.extend(answer.map(|answer| (&target.id, answer)));
            }
        }
    }
    Ok(found.into())
}

/// The call that stands behind a name in a host's `mine_functions`.
fn offer(run: &Run, target: &Target, name: &str) -> Option<(String, Call)> {
    let configured = run.trees.config.opts.get("mine_functions");
    let written = target.mine_functions.get(name);
    let mut call = Call::default();
    for argument in written.or_else(|| configured?.get(name))?.as_items() {
        match argument {
            Value::Map(named) => call.named.extend(named),
            other => call.positional.push(other.clone()),
        }
    }
    let alias = call.named.remove("mine_function");
    Some((alias.map_or(name.into(), |alias| alias.to_string()), call))
}

fn ask(run: &Arc<Run>, target: &Target, (function, call): &(String, Call)) -> Option<Value> {
    let host = Host::reach(run, target, Rc::new(|_| ()), true);
    let returned = host.and_then(|host| host.call(function, call.clone()));
    warn_if_failed(target, returned.map(|returned| returned.value))
}

fn warn_if_failed(target: &Target, answer: Result<Value, impl std::fmt::Display>) -> Option<Value> {
    let warn = |why: &_| log::warn!("{} is left out of mine.get: {why}", target.id);
    answer.inspect_err(warn).ok()
}

//! The functions that say where a pillar value or a state comes from.

use super::states::Names;
use super::{Caller, Function, Site};
use crate::declare::{ArgumentError, Arguments};
use crate::modules::functions::Impact;
use crate::value::{Map, Value};
use crate::{arguments, map, pillar};

/// A call of one of them, parsed.
pub struct Question {
    pub topic: Topic,
    /// For `salina run`.
    pub minion: Option<String>,
    pub saltenv: Option<String>,
    pub pillar: pillar::Request,
}

pub enum Topic {
    PillarKey(String),
    PillarTop,
    /// With no SLS names, among all that the top file gives.
    State {
        id: String,
        sls: Vec<String>,
    },
}

impl Question {
    /// What templates see of it.
    pub fn opts(&self, saltenv: Option<&str>) -> Map {
        let mut opts = map! {"test" => false, "saltenv" => self.saltenv.as_deref().or(saltenv)};
        opts.extend(self.pillar.pillarenv.as_ref().map(|it| ("pillarenv", it)));
        opts
    }
}

pub(super) fn functions() -> Vec<Function> {
    let for_caller = |caller| {
        [
            entry("pillar.explain", caller, |it: PillarKey| {
                (Topic::PillarKey(it.key), it.of)
            }),
            entry("pillar.show_top", caller, |it: PillarTop| {
                (Topic::PillarTop, it.of)
            }),
            entry("state.explain", caller, |it: State| {
                let (id, sls) = (it.id_, it.mods.0.iter().map(Value::to_string).collect());
                (Topic::State { id, sls }, it.of)
            }),
        ]
    };
    [Caller::Job, Caller::Console]
        .into_iter()
        .flat_map(for_caller)
        .collect()
}

fn entry<A: Arguments + 'static>(
    name: &str,
    caller: Caller,
    split: fn(A) -> (Topic, Subject),
) -> Function {
    let parse = move |call| {
        let (topic, of) = split(A::parse(call)?);
        match (caller, &of.minion) {
            (Caller::Console, None) => Err(ArgumentError::Missing("minion")),
            (Caller::Job, Some(_)) => Err(ArgumentError::Invalid {
                name: "minion",
                problem: "is for `salina run`; a job has its target".into(),
            }),
            _ => Ok(Question {
                topic,
                minion: of.minion,
                saltenv: of.saltenv,
                pillar: pillar::Request {
                    pillarenv: of.pillarenv,
                    overrides: of.pillar,
                    is_offline: true,
                },
            }),
        }
    };
    Function::new(name, A::SIGNATURE, Site::Explain(caller, Box::new(parse)))
        .with_effect(Impact::Reads)
}

arguments! {
    /// What each of them takes.
    struct Subject {
        /// For `salina run`: the host's ID. Its cached grains are used, and no secret is read.
        minion: Option<String>,
        /// The environment to take states from.
        saltenv: Option<String>,
        /// The only environment to take pillar from.
        pillarenv: Option<String>,
        /// Data to merge over the pillar.
        pillar: Map,
    }
}

arguments! {
    /// Shows a pillar value, and each file and line that set it, in the order of merging, with the
    /// includes and the top file's target that brought that file in.
    ///
    /// ```sh
    /// salina web1 pillar.explain nginx:workers
    /// salina run pillar.explain nginx:workers minion=web1
    /// ```
    struct PillarKey {
        /// The key, with colons between its levels.
        key: String,
        of: Subject as Included,
    }
}

arguments! {
    /// Shows which SLS files the pillar's top file gives a host, by environment.
    ///
    /// ```sh
    /// salina web1 pillar.show_top
    /// salina run pillar.show_top minion=web1
    /// ```
    struct PillarTop {
        of: Subject as Included,
    }
}

arguments! {
    /// Shows where a state is written, what included and what extends it, and what it waits for and
    /// triggers. Lines are those of the files before rendering.
    ///
    /// ```sh
    /// salina web1 state.explain nginx-config
    /// salina run state.explain /etc/nginx/nginx.conf minion=web1
    /// ```
    struct State {
        /// The state's ID, or its name.
        id_ | "id": String,
        /// SLS names, with commas between them, in place of all that the top file gives.
        mods: Names,
        of: Subject as Included,
    }
}

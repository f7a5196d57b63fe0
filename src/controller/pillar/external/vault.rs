//! `vault`: a host's secrets from Vault or OpenBao.

use super::{Compilation, Layer, SETTING, Source, failure};
use crate::config::{Config, vault};
use crate::diagnostic::Diagnostic;
use crate::value::merge::Strategy;
use crate::value::traverse::step;
use crate::value::{Map, Value};
use crate::{arguments, map};

arguments! {
    /// Secrets to read.
    pub struct Secrets {
        /// `path=secret/{minion}`. `{pillar[a][b]}` stands for a pillar value, or each in a list.
        conf | "path": String,
        /// The key to put the secrets under.
        nesting_key: Option<String>,
        /// How the secrets of several paths are merged, if not as the pillar is.
        merge_strategy: Option<String>,
        /// Whether their lists are joined.
        merge_lists: bool = false,
    }
}

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

pub struct Vault {
    secrets: Secrets,
    strategy: Option<Strategy>,
}

impl Vault {
    pub fn new(config: &Config, secrets: Secrets) -> Result<Self, Diagnostic> {
        let strategy = secrets.merge_strategy.as_deref().map(|name| {
            let unknown = || {
                config.complaint(
                    SETTING,
                    format!("vault: there is no merge strategy `{name}`"),
                )
            };
            Strategy::named(name).ok_or_else(unknown)
        });
        vault::check(config)?;
        Ok(Self {
            strategy: strategy.transpose()?,
            secrets,
        })
    }

    fn collect(&self, host: &Compilation) -> Result<Map> {
        let mut merging = host.pillars.settings.merging;
        merging.strategy = self.strategy.unwrap_or(merging.strategy);
        merging.lists |= self.secrets.merge_lists;
        let conf = &self.secrets.conf;
        let pattern = conf
            .split_whitespace()
            .find_map(|word| word.strip_prefix("path="));
        let pattern = pattern.unwrap_or(conf).trim_matches('/');

        let mut data = Map::new();
        let known =
            Value::from(map! {"minion" => &host.facts.id, "pillar" => host.facts.pillar.clone()});
        for path in expand(pattern, &known)? {
            match vault::read(&host.pillars.config, &path)? {
                Some(secret) => data = merging.apply(data, secret),
                // Not every host or role has secrets, but a fixed path was meant to be there.
                None if path == pattern => {
                    return Err(failure("Vault", format!("there is no secret at {path}")));
                }
                None => {}
            }
        }
        Ok(match &self.secrets.nesting_key {
            Some(key) => map! {key => data},
            None => data,
        })
    }
}

impl Source for Vault {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let data = self.collect(host)?;
        let is_secret = true;
        Ok(Layer {
            rewritten: None,
            data,
            is_secret,
        })
    }
}

/// The paths that a pattern stands for: none if the host lacks a value that it names.
fn expand(mut pattern: &str, known: &Value) -> Result<Vec<String>> {
    let mut paths = vec![String::new()];
    while let Some((before, rest)) = pattern.split_once('{') {
        let (field, after) = rest
            .split_once('}')
            .ok_or_else(|| failure("Vault", "a `{` in the path is not closed"))?;
        let mut keys = field.split('[').map(|key| key.trim_end_matches(']'));
        let top = keys.next().and_then(|name| known.get(name));
        let top = top.ok_or_else(|| {
            failure(
                "Vault",
                format!("the path may hold {{minion}} and {{pillar[key]}}, not {{{field}}}"),
            )
        })?;
        let choices: Vec<_> = match keys.try_fold(top, |value, key| step(&value, key)) {
            Some(Value::Map(map)) => map.keys().collect(),
            other => other.map_or(&[][..], Value::as_items).iter().collect(),
        };
        let extend = |path: &String| {
            choices
                .iter()
                .map(|choice| format!("{path}{before}{choice}"))
                .collect::<Vec<_>>()
        };
        paths = paths.iter().flat_map(extend).collect();
        pattern = after;
    }
    Ok(paths.into_iter().map(|path| path + pattern).collect())
}

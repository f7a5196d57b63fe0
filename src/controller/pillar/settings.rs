//! The master file's settings for the pillar.

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::value::merge::{Strategy, merge};
use crate::value::{Map, Value};

pub struct Settings {
    pub merging: Merging,
    pub top_file: String,
    pub env_order: Vec<String>,
    pub includes_override_sls: bool,
    pub external_first: bool,
    pub pillarenv_from_saltenv: bool,
    pub shows_master_opts: bool,
    /// `decrypt_pillar`: the keys that lead to each value to decrypt.
    pub encrypted_paths: Vec<Vec<String>>,
    hides_render_errors: bool,
}

#[derive(Clone, Copy)]
pub struct Merging {
    pub strategy: Strategy,
    pub lists: bool,
}

impl Merging {
    pub fn apply(self, base: Map, over: Map) -> Map {
        merge(base, over, self.strategy, self.lists)
    }
}

impl Settings {
    pub fn read(config: &Config) -> Result<Self, Diagnostic> {
        let name = "pillar_source_merging_strategy";
        let given: String = config.setting(name)?;
        let strategy = Strategy::named(&given).ok_or_else(|| {
            let known = Strategy::NAMES.join(", ");
            config.complaint(name, format!("it must be one of {known}, not `{given}`"))
        })?;
        Ok(Self {
            merging: Merging {
                strategy,
                lists: config.setting("pillar_merge_lists")?,
            },
            top_file: config.setting("state_top")?,
            env_order: config.setting("env_order")?,
            includes_override_sls: config.setting("pillar_includes_override_sls")?,
            external_first: config.setting("ext_pillar_first")?,
            pillarenv_from_saltenv: config.setting("pillarenv_from_saltenv")?,
            shows_master_opts: config.setting("pillar_opts")?,
            encrypted_paths: encrypted_paths(config)?,
            hides_render_errors: config.setting("pillar_safe_render_error")?,
        })
    }

    /// An error from rendering a pillar file, as it may be shown.
    pub fn guard(&self, error: Diagnostic) -> Diagnostic {
        if !self.hides_render_errors {
            return error;
        }
        let hint = "`pillar_safe_render_error: False` in the master file shows them";
        error.redacted(
            "the details are hidden, since they could quote a secret",
            hint,
        )
    }
}

/// Each entry is a path, alone or with the name of a renderer.
fn encrypted_paths(config: &Config) -> Result<Vec<Vec<String>>, Diagnostic> {
    let delimiter: String = config.setting("decrypt_pillar_delimiter")?;
    let default: Value = config.setting("decrypt_pillar_default")?;
    let entries = config.setting::<Vec<Value>>("decrypt_pillar")?.into_iter();
    let entries = entries.flat_map(|entry| match entry {
        Value::Map(named) => named,
        path => map! {path => ()},
    });
    let parse = |(path, renderer): (Value, Value)| {
        let renderer = if renderer.is_truthy() {
            &renderer
        } else {
            &default
        };
        if *renderer != *"gpg" {
            let cause = format!("salina decrypts with gpg only, not with `{renderer}`");
            return Err(config.complaint("decrypt_pillar", cause));
        }
        Ok(path.to_string().split(&delimiter).map(Into::into).collect())
    };
    entries.map(parse).collect()
}

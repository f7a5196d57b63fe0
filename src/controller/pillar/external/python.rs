//! An external pillar in Python: the tree's, or one that only Salt has.

use super::{Compilation, Layer, SETTING, Source, failure};
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Kind as FaultKind};
use crate::protocol::CallError;
use crate::protocol::python::{Caller, Kind, Work};
use crate::value::Value;

pub struct PlugIn {
    pub name: String,
    pub options: Value,
}

impl PlugIn {
    pub fn function(&self) -> String {
        format!("{}.ext_pillar", self.name)
    }

    fn lacking(&self, host: &Compilation) -> Diagnostic {
        let (name, pillars) = (&self.name, host.pillars);
        let known = "cmd_json, cmd_yaml, file_tree, git, gpg, http_json and vault";
        let cause =
            format!("no `_pillar` or `extension_modules` folder has `{name}`; salina has {known}");
        let hint = format!(
            "if it is Salt's, {}; to go on without its data, list `{name}` in `exclude_ext_pillar`",
            pillars.renderer.plugins.install_hint(name)
        );
        pillars.config.complaint(SETTING, cause).hint(hint)
    }

    fn fault(&self, error: CallError) -> Diagnostic {
        match error {
            CallError::Raised(raised) => failure(&raised.file, raised.message)
                .at_line(raised.line)
                .discreet(raised.is_discreet)
                .outlined(Some("Python exception".into())),
            CallError::NeedsHost(what) => {
                failure(&self.name, format!("`salina check` runs no {what}"))
                    .of_kind(FaultKind::NeedsHost)
                    .discreet(true)
            }
            CallError::Argument(_) | CallError::NoPython(_) => {
                failure(&self.name, error).discreet(true)
            }
            other => failure(&self.name, other),
        }
    }
}

impl Source for PlugIn {
    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        // It may act on what it is given, such as by issuing a certificate.
        if !host.errors.is_empty() && !host.facts.is_trial {
            return Ok(Layer::default());
        }
        let session = host.session(&host.pillars.files, host.facts.clone());
        let (plugins, view, name) = (session.plugins(), session.view(true), self.function());
        let unreadable = || plugins.of_tree(&view, Kind::Pillar).fault.clone();
        let plug_in = plugins.find(&view, Kind::Pillar, &name, false);
        let plug_in = plug_in.ok_or_else(|| unreadable().unwrap_or_else(|| self.lacking(host)))?;

        let mut call = Call::positional([
            Value::from(&host.facts.id),
            host.facts.pillar.clone().into(),
        ]);
        match self.options.clone() {
            Value::Map(named) => call.named = named,
            Value::List(positional) => call.positional.extend(positional),
            only => call.positional.push(only),
        }
        let work = Work::Call {
            kind: Kind::Pillar,
            name,
            call,
            caller: Caller::Source,
        };
        let returned = session.run_here(work, &plug_in.shown);
        let answer = returned
            .map_err(|error| host.pillars.settings.guard(self.fault(error)))?
            .value;
        let (data, changed) = answer
            .as_items()
            .split_first()
            .ok_or_else(|| failure(&self.name, "it gave no answer"))?;
        let rewritten = changed
            .first()
            .and_then(|changed| changed.as_map()?.get(&Value::from(1))?.as_map());
        let data = Some(data.clone())
            .filter(Value::is_truthy)
            .unwrap_or_default();
        Ok(Layer {
            rewritten: rewritten.cloned(),
            // There is no telling what it holds.
            is_secret: true,
            ..Layer::public(data, &self.name)?
        })
    }
}

//! The grains that the tree's `_grains` work out on a host. Like any other, they are its claims.

use super::{Host, grain_cache};
use crate::diagnostic::Diagnostic;
use crate::protocol::CallError;
use crate::protocol::python::{Kind, Work};
use crate::render::Session;
use crate::roster::Python;
use crate::value::Map;

impl Host {
    /// `session` is asked for only if the tree has such plug-ins.
    pub(super) fn tree_grains(
        &self,
        usual: &Map,
        session: impl FnOnce() -> Session,
    ) -> Result<Map, String> {
        if self.run.console_of(&self.target).is_some() {
            return Ok(Map::new());
        }
        if self.run.settings.spares_remotes {
            let mut cached =
                grain_cache::load(&self.run.trees.config, &self.target).unwrap_or_default();
            cached.retain(|name, _| !usual.contains_key(name));
            return Ok(cached);
        }
        let plugins = self.run.trees.plugins();
        let index = plugins.of_tree(&plugins.usual_view(false), Kind::Grains);
        let first = index.files.values().next().filter(|_| self.has_python());
        let Some(file) = first.map(|first| &first.file.shown) else {
            return Ok(Map::new());
        };
        match session().run_python(Work::Grains, file, Some(Map::new())) {
            Ok(returned) => Ok(returned.value.into_mapping().unwrap_or_default()),
            Err(CallError::NoPython(why)) => Err(format!(
                "{why}; with `python: False` in its roster entry, it goes without the tree's grains"
            )),
            Err(other) => Err(other.to_string()),
        }
    }

    /// A target that names a grain must not take one for absent that a plug-in would have given.
    pub(super) fn require_known_plug_ins(&self) -> Result<(), Diagnostic> {
        let plugins = self.run.trees.plugins();
        let index = plugins.of_tree(&plugins.usual_view(false), Kind::Grains);
        let fault = index.fault.clone().filter(|_| self.has_python());
        fault.map_or(Ok(()), |fault| {
            Err(fault.note("the state tree may hold `_grains`"))
        })
    }

    fn has_python(&self) -> bool {
        !matches!(self.target.python, Python::None | Python::Controller)
    }
}

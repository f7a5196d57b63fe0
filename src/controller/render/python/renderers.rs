//! Renderers and template languages that are written in Python. They run on the controller.

use std::sync::Arc;

use crate::protocol::CallError;
use crate::protocol::python::{Kind, Work};
use crate::render::error::{Error, Result, fail};
use crate::render::object::Object;
use crate::render::pipeline::Job;
use crate::render::syntax::Source;
use crate::render::{Stage, variables};
use crate::value::{Map, Value};

/// The worker has these itself.
const IN_WORKER: [&str; 2] = ["py", "pyobjects"];

/// Text with one of these could leave a string literal or call something.
const CODE: [char; 7] = ['\'', '"', '\\', '\n', '\r', '(', '{'];

impl Job<'_> {
    /// Whether Python has this renderer. `is_own` says whether salina has one of that name too.
    pub(in crate::controller::render) fn is_in_python(&self, renderer: &str, is_own: bool) -> bool {
        let (session, name) = (self.session, format!("{renderer}.render"));
        let may_look = !is_own || session.stage() != Stage::Roster;
        IN_WORKER.contains(&renderer)
            || (may_look
                && session
                    .plugins()
                    .find(&session.view(true), Kind::Renderers, &name, is_own)
                    .is_some())
    }

    /// Gives the product, and whether it is text for a next renderer.
    pub(in crate::controller::render) fn python_step(
        &self,
        step: &str,
        source: &Source,
        data: Option<Value>,
    ) -> Result<(Value, bool)> {
        let (renderer, options) = step.split_once(' ').unwrap_or((step, ""));
        if data.is_some() && IN_WORKER.contains(&renderer) {
            fail!("the renderer `{renderer}` needs text, and is given data");
        }
        let work = Work::Render {
            renderer: renderer.into(),
            options: options.trim().into(),
            is_text: data.is_none(),
            given: data.map_or_else(|| self.trusted_text(source).map(Value::Str), Ok)?,
            variables: self.plain_variables(),
        };
        match self.run_renderer(work, source)? {
            Value::List(mut pair) if pair.len() == 2 => Ok((pair.remove(0), pair[0].is_truthy())),
            _ => fail!("the renderer `{renderer}` gave no answer"),
        }
    }

    pub(in crate::controller::render) fn python_template(
        &self,
        language: &str,
        source: &Source,
    ) -> Result<String> {
        let plugins = self.session.plugins();
        if language != "py" && plugins.salt().is_none() {
            let cause =
                format!("salina renders `jinja` and `py` templates, and has no `{language}`");
            return Err(Error::new(cause).hint(format!(
                "if Salt has it, {}",
                plugins.install_hint(language)
            )));
        }
        let work = Work::Template {
            language: language.into(),
            text: self.trusted_text(source)?,
            variables: self.plain_variables(),
        };
        Ok(self.run_renderer(work, source)?.to_string())
    }

    fn run_renderer(&self, work: Work, source: &Source) -> Result<Value> {
        let returned = self.session.run_here(work, &source.name);
        returned.map(|returned| returned.value).map_err(|error| {
            let placed = match error {
                CallError::Raised(raised) if raised.file == source.name => {
                    Error::new(raised.message)
                        .at(raised.line)
                        .discreet(raised.is_discreet)
                }
                other => other.into(),
            };
            placed
                .outlined("Python exception")
                .leaving(&Arc::new(source.clone()), "rendered")
        })
    }

    /// Python has the controller's rights, and nothing confines it.
    fn trusted_text(&self, source: &Source) -> Result<String> {
        let text = Value::from(&*source.text);
        let origin = self
            .session
            .host_text()
            .wrote(&text, |piece| piece.contains(CODE));
        let origin = origin.or(self
            .session
            .is_foreign()
            .then(|| "a template from a host or the web".into()));
        let Some(origin) = origin else {
            return Ok(text.to_string());
        };
        let error =
            Error::new(format!("{origin} would run as Python on the controller")).discreet(true);
        Err(source.place(error.hint(
            "keep the code in the tree, and have it read `__grains__` or its `context`".to_owned(),
        )))
    }

    fn plain_variables(&self) -> Map {
        let places = self.sls.into_iter().flat_map(|sls| {
            variables::places(self, sls)
                .into_iter()
                .chain([("sls", sls.into())])
        });
        let own = self
            .variables
            .iter()
            .map(|(name, value)| (&**name, value.clone()));
        let all = [("saltenv", Object::from(self.saltenv))]
            .into_iter()
            .chain(places)
            .map(|(name, value)| (name as &str, value))
            .chain(own);
        all.filter_map(|(name, value)| Some((name, value.to_value().ok()?)))
            .collect()
    }
}

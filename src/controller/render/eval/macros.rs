//! Macros, and the blocks of `call`.

use std::rc::Rc;
use std::sync::Arc;

use super::Context;
use crate::render::error::{Error, Result, fail};
use crate::render::limits;
use crate::render::object::{Args, Dict, Native, Object, Shape, Undefined};
use crate::render::syntax::tree::Macro;
use crate::value::suggest::did_you_mean;

struct Closure {
    definition: Arc<Macro>,
    context: Context,
}

impl Context {
    pub fn define(&self, definition: &Arc<Macro>) -> Object {
        Object::native(Closure {
            definition: definition.clone(),
            context: self.closure(),
        })
    }
}

impl Closure {
    /// Sets `varargs`, `kwargs` and `caller`, and returns the argument for each parameter.
    fn bind(&self, mut args: Args, inner: &Context) -> Result<Vec<Option<Object>>> {
        let Macro {
            name,
            parameters,
            reads,
            ..
        } = &*self.definition;
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        let bound = parameters
            .iter()
            .map(|(name, _)| positional.next().or_else(|| args.remove(name)));
        let bound = bound.collect();
        if reads.caller {
            let absent = || Undefined::because("the macro needs a `call` block");
            inner.scope.set(
                &"caller".into(),
                args.remove("caller").unwrap_or_else(absent),
            );
        }
        if reads.varargs {
            inner
                .scope
                .set(&"varargs".into(), Shape::Tuple.of(positional));
        } else if positional.len() > 0 {
            fail!(
                "the macro `{name}` takes at most {} arguments",
                parameters.len()
            );
        }
        if reads.kwargs {
            inner
                .scope
                .set(&"kwargs".into(), Dict::of(args.named)?.into());
        } else if let Some((extra, _)) = args.named.first() {
            let mut names = parameters.iter().map(|(name, _)| name);
            if names.clone().any(|name| name == extra) {
                fail!("the macro `{name}` is given `{extra}` twice");
            }
            let hint = did_you_mean(extra, &mut names);
            return Err(
                Error::new(format!("the macro `{name}` has no argument `{extra}`")).hint(hint),
            );
        }
        Ok(bound)
    }

    fn run(&self, bound: Vec<Option<Object>>, inner: &Context) -> Result<Object> {
        let parameters = self.definition.parameters.iter().zip(&bound);
        for ((name, _), given) in parameters.clone() {
            let absent = || Undefined::because(format!("the macro was not given `{name}`"));
            inner.scope.set(
                name,
                given
                    .clone()
                    .unwrap_or_else(|| inner.as_configured(absent())),
            );
        }
        for ((name, default), given) in parameters {
            if let (None, Some(default)) = (given, default) {
                inner.scope.set(name, inner.evaluate(default)?);
            }
        }
        inner.capture(&self.definition.body)
    }
}

impl Native for Closure {
    fn kind(&self) -> &'static str {
        "a macro"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        let definition = &self.definition;
        Ok(Some(match name {
            "name" => definition.name.clone().into(),
            "arguments" => {
                Shape::Tuple.of(definition.parameters.iter().map(|(name, _)| name.clone()))
            }
            "catch_varargs" => definition.reads.varargs.into(),
            "catch_kwargs" => definition.reads.kwargs.into(),
            "caller" => definition.reads.caller.into(),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(self: Rc<Self>, args: Args) -> Result<Object> {
        limits::spend_pass()?;
        let inner = self.context.nested();
        let bound = self.bind(args, &inner)?;
        self.run(bound, &inner)
            .map_err(|error| error.leaving(&inner.source, "called"))
    }

    fn text(&self) -> Result<String> {
        Ok(format!("<Macro '{}'>", self.definition.name))
    }
}

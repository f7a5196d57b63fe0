//! The functions that every template can call by a bare name.

use std::cell::Cell;
use std::rc::Rc;

use super::Context;
use super::blocks::Blocks;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::{Args, Dict, Native, Object, Sequence, Shape, steps};

/// The bound of Jinja2's sandbox, which Salt uses.
const LONGEST_RANGE: usize = 100_000;

impl Context {
    pub fn global(&self, name: &str) -> Option<Object> {
        Some(match name {
            // Only earlier states can define it, so a render ahead has to give up.
            "accumulator" => return limits::require_turn().ok().and(None),
            "cycler" => Object::function(cycler),
            "dict" => Object::function(|args| dict(args, false).map(Object::from)),

            "ifelse" => {
                let session = self.frame.environment.session.clone();
                Object::function(move |args| session.invoke("match.ifelse", args))
            }
            "joiner" => Object::function(joiner),
            "lipsum" => Object::function(|_| fail!("salina does not support `lipsum`")),
            "namespace" => {
                Object::function(|args| Ok(Object::native(Namespace(Rc::new(dict(args, false)?)))))
            }
            "odict" => Object::function(|args| dict(args, true).map(Object::from)),
            "raise" => Object::function(|args| fail!("{}", args.single("msg")?.text()?)),
            "range" => Object::function(range),
            "self" => Object::native(Blocks(self.top_level().closure())),
            "show_full_context" => {
                let variables = self.frame.top.visible();
                Object::function(move |_| Ok(Dict::of(variables.clone())?.into()))
            }
            _ => return None,
        })
    }
}

fn dict(args: Args, ordered: bool) -> Result<Dict> {
    let dict = Dict::new(ordered);
    args.fill(&dict)?;
    Ok(dict)
}

fn range(args: Args) -> Result<Object> {
    let [first, second, step] = args.bind(["start", "stop", "step"])?;
    let (start, stop) = match second.value {
        Some(_) => (first.int()?, second.int()?),
        None => (0, first.int()?),
    };
    let step = step.int_or(1)?;
    if step == 0 {
        fail!("the step of a range cannot be zero");
    }
    let numbers = Vec::from_iter(steps(start, stop, step).take(LONGEST_RANGE + 1));
    if numbers.len() > LONGEST_RANGE {
        fail!("a range cannot hold more than {LONGEST_RANGE} numbers");
    }
    Ok(Shape::Range.of(numbers))
}

fn joiner(args: Args) -> Result<Object> {
    let [separator] = args.bind(["sep"])?;
    let (separator, used) = (separator.or(", ").text()?, Cell::new(false));
    Ok(Object::function(move |_| {
        Ok(if used.replace(true) {
            separator.clone().into()
        } else {
            "".into()
        })
    }))
}

/// The one object whose attributes `set` can change, and so carry out of a loop.
pub struct Namespace(pub Rc<Dict>);

impl Native for Namespace {
    fn kind(&self) -> &'static str {
        "a namespace"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        self.0.field(name)
    }

    fn text(&self) -> Result<String> {
        let fields = Object::Dict(self.0.clone()).repr()?;
        limits::spend_text(fields.len())?;
        Ok(format!("<Namespace {fields}>"))
    }
}

struct Cycler {
    items: Rc<Sequence>,
    position: Cell<usize>,
}

fn cycler(args: Args) -> Result<Object> {
    if args.positional.is_empty() {
        fail!("`cycler` needs values to cycle through");
    }
    Ok(Object::native(Cycler {
        items: Sequence::list(args.positional),
        position: Cell::new(0),
    }))
}

impl Native for Cycler {
    fn kind(&self) -> &'static str {
        "a cycler"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        Ok(match name {
            "current" => self.items.get(self.position.get()),
            "next" => Some(Object::function(move |_| {
                let following = (self.position.get() + 1) % self.items.len();
                Ok(self.items.get(self.position.replace(following)).into())
            })),
            "reset" => Some(Object::function(move |_| {
                self.position.set(0);
                Ok(Object::None)
            })),
            _ => None,
        })
    }
}

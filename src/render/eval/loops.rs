//! `for`, and the variable `loop`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::Context;
use super::statements::Flow;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::{Args, Native, Object, Sequence, Shape, Undefined};
use crate::render::syntax::Name;
use crate::render::syntax::tree::For;

struct Loop {
    items: Rc<Sequence>,
    index: Cell<usize>,
    depth: usize,
    /// What `changed` was last called with.
    watched: RefCell<Object>,
    recursion: Option<(Context, Arc<For>)>,
}

impl Context {
    pub fn run_loop(
        &self,
        each: &Arc<For>,
        over: &Object,
        depth: usize,
        out: &mut String,
    ) -> Result<Flow> {
        let _level = limits::descend()?;
        let state = Rc::new(Loop {
            items: self.loop_items(each, over)?,
            index: Cell::new(0),
            depth,
            watched: RefCell::default(),
            recursion: each.recursive.then(|| (self.closure(), each.clone())),
        });
        let name = Name::from("loop");
        let mut finished_a_pass = false;
        while let Some(item) = state.items.get(state.index.get()) {
            limits::spend_pass()?;
            let inner = self.nested();
            inner.scope.set(&name, Object::Native(state.clone()));
            inner.assign(&each.target, item)?;
            match inner.run(&each.body, out)? {
                Flow::Break => break,
                Flow::Continue => {}
                Flow::Onward => finished_a_pass = true,
            }
            state.index.set(state.index.get() + 1);
        }
        // Jinja2 runs `else` unless some pass has reached the end of the body.
        if finished_a_pass {
            return Ok(Flow::Onward);
        }
        self.nested().run(&each.otherwise, out)
    }

    fn loop_items(&self, each: &For, over: &Object) -> Result<Rc<Sequence>> {
        let Some(condition) = &each.condition else {
            // A list is not copied: as in Python, the loop visits what the body appends.
            return Ok(match over {
                Object::Sequence(items) => items.clone(),
                other => Sequence::list(other.members()?),
            });
        };
        let mut kept = Vec::new();
        for item in over.members()? {
            limits::spend(1)?;
            let inner = self.nested();
            inner.assign(&each.target, item.clone())?;
            if inner.holds(condition)? {
                kept.push(item);
            }
        }
        Ok(Sequence::list(kept))
    }
}

impl Loop {
    fn neighbour(&self, index: Option<usize>, which: &str) -> Object {
        let item = index.and_then(|index| self.items.get(index));
        item.unwrap_or_else(|| Undefined::because(format!("the loop has no {which} item")))
    }

    fn cycle(&self, args: Args) -> Result<Object> {
        let choice = self.index.get().checked_rem(args.positional.len());
        match choice.and_then(|index| args.positional.get(index)) {
            Some(value) => Ok(value.clone()),
            None => fail!("`loop.cycle` needs values to cycle through"),
        }
    }

    fn changed(&self, args: Args) -> Result<Object> {
        let values = Shape::Tuple.of(args.positional);
        Ok((!self.watched.replace(values.clone()).equals(&values)?).into())
    }
}

impl Native for Loop {
    fn kind(&self) -> &'static str {
        "a loop"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        let (index, length) = (self.index.get(), self.items.len());
        let remaining = length.saturating_sub(index + 1);
        Ok(Some(match name {
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "revindex" => (remaining + 1).into(),
            "revindex0" => remaining.into(),
            "first" => (index == 0).into(),
            "last" => (remaining == 0).into(),
            "length" => length.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => self.neighbour(index.checked_sub(1), "previous"),
            "nextitem" => self.neighbour(Some(index + 1), "next"),
            "cycle" => Object::function(move |args| self.cycle(args)),
            "changed" => Object::function(move |args| self.changed(args)),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(self: Rc<Self>, args: Args) -> Result<Object> {
        let Some((context, each)) = &self.recursion else {
            fail!("`loop` can be called only in a loop that is marked `recursive`");
        };
        let mut out = String::new();
        context.run_loop(each, &args.single("iterable")?, self.depth + 1, &mut out)?;
        Ok(out.into())
    }
}

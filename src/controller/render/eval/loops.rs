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
    each: Arc<For>,
    context: Context,
    /// A list is not copied: as in Python, the loop visits what its body appends.
    source: Rc<Sequence>,
    /// How many members of the source have been put to the loop's condition, and those that passed.
    tested: Cell<usize>,
    passed: RefCell<Vec<Object>>,
    index: Cell<usize>,
    depth: usize,
    /// What `changed` was last called with.
    watched: RefCell<Object>,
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
            each: each.clone(),
            context: self.clone(),
            source: match over {
                // A list may grow while it is looped over.
                Object::Sequence(items) if items.shape.is_indexed() => items.clone(),
                other => {
                    let members = Shape::List.of(other.members()?);
                    self.trace(std::slice::from_ref(other), &members);
                    Sequence::list(members.members()?)
                }
            },
            tested: Cell::new(0),
            passed: RefCell::default(),
            index: Cell::new(0),
            depth,
            watched: RefCell::default(),
        });
        let name = Name::from("loop");
        let mut finished_a_pass = false;
        while let Some(item) = state.item(state.index.get())? {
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
}

impl Loop {
    /// The condition is tested as late as it can be, since the body may change what it reads.
    fn item(&self, index: usize) -> Result<Option<Object>> {
        let Some(condition) = &self.each.condition else {
            return Ok(self.source.get(index));
        };
        while self.passed.borrow().len() <= index
            && let Some(item) = self.source.get(self.tested.get())
        {
            limits::spend(1)?;
            self.tested.set(self.tested.get() + 1);
            let inner = self.context.nested();
            inner.assign(&self.each.target, item.clone())?;
            if inner.holds(condition)? {
                self.passed.borrow_mut().push(item);
            }
        }
        Ok(self.passed.borrow().get(index).cloned())
    }

    fn length(&self) -> Result<usize> {
        self.item(usize::MAX)?;
        Ok(match self.each.condition {
            Some(_) => self.passed.borrow().len(),
            None => self.source.len(),
        })
    }

    fn neighbour(&self, index: Option<usize>, which: &str) -> Result<Object> {
        let item = index.map_or(Ok(None), |index| self.item(index))?;
        Ok(item.unwrap_or_else(|| Undefined::because(format!("the loop has no {which} item"))))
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
        let index = self.index.get();
        Ok(Some(match name {
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "revindex" => self.length()?.saturating_sub(index).into(),
            "revindex0" => self.length()?.saturating_sub(index + 1).into(),
            "first" => (index == 0).into(),
            "last" => self.item(index + 1)?.is_none().into(),
            "length" => self.length()?.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => self.neighbour(index.checked_sub(1), "previous")?,
            "nextitem" => self.neighbour(Some(index + 1), "next")?,
            "cycle" => Object::function(move |args| self.cycle(args)),
            "changed" => Object::function(move |args| self.changed(args)),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(self: Rc<Self>, args: Args) -> Result<Object> {
        if !self.each.recursive {
            fail!("`loop` can be called only in a loop that is marked `recursive`");
        }
        let mut out = String::new();
        self.context.run_loop(
            &self.each,
            &args.single("iterable")?,
            self.depth + 1,
            &mut out,
        )?;
        Ok(out.into())
    }
}

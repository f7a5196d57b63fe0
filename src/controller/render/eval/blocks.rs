//! Template inheritance: `extends`, `block`, `super()` and `self`.

use std::rc::Rc;

use super::Context;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::{Native, Object};
use crate::render::syntax::Name;
use crate::render::syntax::tree::{Block, Expr};

/// The variable `self`, whose attributes are the template's blocks.
pub struct Blocks(pub Context);

impl Context {
    pub fn extend(&self, parent: &Expr, printed: usize) -> Result<()> {
        let parent = self.load(parent)?.parsed.clone();
        if self.frame.parent.replace(Some((parent, printed))).is_some() {
            fail!("a template can extend only one other");
        }
        Ok(())
    }

    pub fn place_block(&self, block: &Block, out: &mut String) -> Result<()> {
        if self.frame.parent.borrow().is_some() {
            return Ok(());
        }
        let outer = if block.scoped {
            self.clone()
        } else {
            self.top_level()
        };
        self.environment()
            .print(&outer.run_block(&block.name, 0)?, out)
    }

    pub fn top_level(&self) -> Self {
        let scope = self.frame.top.clone();
        Self {
            scope,
            ..self.clone()
        }
    }

    /// Runs the block of this name, after skipping `overrides` definitions from the child's end.
    fn run_block(&self, name: &Name, overrides: usize) -> Result<Object> {
        let _level = limits::descend()?;
        limits::spend_pass()?;
        let blocks = self.frame.blocks.borrow().clone();
        let mut named = blocks.into_iter().filter(|(block, _)| block.name == *name);
        let Some((block, source)) = named.nth(overrides) else {
            fail!("no template that this one extends has a block `{name}`");
        };
        if block.required && overrides == 0 {
            fail!("the block `{name}` is required, and no template fills it");
        }
        let inner = Self {
            source,
            ..self.nested()
        };
        inner.scope.set(
            &"super".into(),
            self.block_function(name.clone(), overrides + 1),
        );
        inner
            .capture(&block.body)
            .map_err(|error| error.leaving(&inner.source, "placed"))
    }

    fn block_function(&self, name: Name, overrides: usize) -> Object {
        let context = self.closure();
        Object::function(move |args| {
            args.none()
                .and_then(|()| context.run_block(&name, overrides))
        })
    }
}

impl Native for Blocks {
    fn kind(&self) -> &'static str {
        "the template"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        let exists = self
            .0
            .frame
            .blocks
            .borrow()
            .iter()
            .any(|(block, _)| &*block.name == name);
        Ok(exists.then(|| self.0.block_function(name.into(), 0)))
    }
}

//! Runs statements.

use std::sync::Arc;

use super::{Context, globals};
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::Object;
use crate::render::syntax::tree::{Statement, StatementKind, Target, Text};
use crate::value::suggest::did_you_mean;

/// What the innermost loop is to do after a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Onward,
    Continue,
    Break,
}

impl Context {
    pub fn run(&self, body: &[Statement], out: &mut String) -> Result<Flow> {
        for statement in body {
            self.mark(statement, out);
            let flow =
                limits::spend_statement().and_then(|()| self.statement(&statement.kind, out));
            let flow = flow.map_err(|error| {
                let names = || self.scope.visible().into_iter().map(|(name, _)| name);
                error
                    .at(statement.line)
                    .suggest_variable(|name| did_you_mean(name, names()))
            });
            let flow = match flow {
                Err(_) if self.environment().session.is_trial() => {
                    limits::spend_pass().map(|()| Flow::Onward)?
                }
                flow => flow?,
            };
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    /// Notes which line is about to print. What a macro or another file prints counts for the line
    /// that called for it.
    fn mark(&self, statement: &Statement, out: &String) {
        let Some(marks) = &self.environment().marks else {
            return;
        };
        if !std::ptr::eq(out, marks.output) || !Arc::ptr_eq(&self.source, &marks.source) {
            return;
        }
        let mut found = marks.found.borrow_mut();
        match &statement.kind {
            StatementKind::Text(text) => {
                found.extend(text.lines.iter().map(|(at, line)| (out.len() + at, *line)))
            }
            _ => {
                // What printed only white space needs no mark, and a long loop prints much of that.
                // Only the latest are looked at, or each statement would read all of it again.
                let is_blank = |since: &str| since.len() < 256 && since.trim_start().is_empty();
                while (found.pop_if(|(at, _)| out.get(*at..).is_some_and(is_blank))).is_some() {}
                found.push((out.len(), statement.line));
            }
        }
    }

    /// What `body` prints.
    pub fn capture(&self, body: &[Statement]) -> Result<Object> {
        let (text, _) = self.environment().collect(|out| self.run(body, out))?;
        Object::from(text).counted()
    }

    fn statement(&self, statement: &StatementKind, out: &mut String) -> Result<Flow> {
        match statement {
            StatementKind::Text(Text { text, .. }) => {
                limits::check_text(out.len() + text.len())?;
                out.push_str(text);
            }
            StatementKind::Print(value) => self.environment().print(&self.evaluate(value)?, out)?,
            StatementKind::Do(value) => drop(self.evaluate(value)?),
            StatementKind::If(branches, otherwise) => {
                let _level = limits::descend()?;
                for (condition, body) in branches {
                    if self.holds(condition)? {
                        return self.run(body, out);
                    }
                }
                return self.run(otherwise, out);
            }
            StatementKind::For(each) => {
                return self.run_loop(each, &self.evaluate(&each.items)?, 0, out);
            }
            StatementKind::Break => return Ok(Flow::Break),
            StatementKind::Continue => return Ok(Flow::Continue),
            StatementKind::Set(target, value) => self.assign(target, self.evaluate(value)?)?,
            StatementKind::Capture(target, filters, body) => {
                let _level = limits::descend()?;
                let inner = self.nested();
                let (text, flow) = self.environment().collect(|out| inner.run(body, out))?;
                if flow != Flow::Onward {
                    return Ok(flow);
                }
                let text = Object::from(text).counted()?;
                let value = filters
                    .iter()
                    .try_fold(text, |value, next| inner.filter(value, next))?;
                match target {
                    Some(target) => self.assign(target, value)?,
                    None => self.environment().print(&value, out)?,
                }
            }
            StatementKind::With(assignments, body) => {
                let _level = limits::descend()?;
                let inner = self.nested();
                for (target, value) in assignments {
                    inner.assign(target, self.evaluate(value)?)?;
                }
                return inner.run(body, out);
            }
            StatementKind::Autoescape(enabled, body) => {
                let _level = limits::descend()?;
                if self.holds(enabled)? {
                    fail!("salina does not support `autoescape true`; use the `escape` filter");
                }
                return self.nested().run(body, out);
            }
            StatementKind::Macro(definition) => {
                self.scope.set(&definition.name, self.define(definition));
            }
            StatementKind::CallBlock(callee, arguments, block) => {
                let mut args = self.arguments(arguments)?;
                args.named.push(("caller".into(), self.define(block)));
                self.environment()
                    .print(&self.evaluate(callee)?.call(args)?, out)?;
            }
            StatementKind::Block(block) => self.place_block(block, out)?,
            StatementKind::Extends(parent) => self.extend(parent, out.len())?,
            StatementKind::Include {
                from,
                ignore_missing,
            } => self.include(from, *ignore_missing, out)?,
            StatementKind::Import { from, name, filter } => self.import(from, name, *filter)?,
            StatementKind::FromImport(from, names) => self.import_names(from, names)?,
        }
        Ok(Flow::Onward)
    }

    pub fn assign(&self, target: &Target, value: Object) -> Result<()> {
        match target {
            Target::Name(name) => self.scope.set(name, value),
            Target::Attribute(owner, name) => match self.variable(owner).defined()?.downcast() {
                Some(globals::Namespace(fields)) => fields.insert(name.clone(), value)?,
                None => fail!(
                    "`set` can change an attribute only of a `namespace()`, and `{owner}` is not one"
                ),
            },
            Target::Unpack(targets) => {
                let values = value.members()?;
                if values.len() != targets.len() {
                    let (wanted, found) = (targets.len(), values.len());
                    fail!(
                        "cannot unpack {} of length {found} into {wanted} names",
                        value.kind()
                    );
                }
                for (target, value) in targets.iter().zip(values) {
                    self.assign(target, value)?;
                }
            }
        }
        Ok(())
    }
}

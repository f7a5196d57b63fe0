//! Runs a parsed template.

mod blocks;
mod expressions;
mod globals;
mod imports;
mod loops;
mod macros;
mod scope;
mod statements;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::error::Result;
use super::host_text::Piece;
use super::lines::Lines;
use super::object::Object;
use super::syntax::tree::Block;
use super::syntax::{Name, Options, Parsed, Source};
use super::{Session, limits};
use scope::Scope;

pub use imports::Module;

/// What one render shares with every template that it loads.
struct Environment {
    session: Session,
    saltenv: String,
    options: Options,
    allow_undefined: bool,
    /// What an import without context sees.
    globals: Rc<Scope>,
    /// By the name that they were asked for.
    loaded: RefCell<HashMap<Name, Rc<imports::Loaded>>>,
    /// The host's text in all that has been printed so far.
    printed: RefCell<Vec<Piece>>,
    /// A scope and a macro defined in it hold each other, so these are emptied at the end.
    closures: RefCell<Vec<Weak<Scope>>>,
    marks: Option<Marks>,
}

/// Which line of the outermost template printed each part of its output.
struct Marks {
    source: Arc<Source>,
    /// Only compared, to tell the output from the texts that macros and blocks print into.
    output: *const String,
    /// Offsets in the output, each with a line.
    found: RefCell<Vec<(usize, usize)>>,
}

/// One run of a template, and of those that it extends.
struct Frame {
    environment: Rc<Environment>,
    top: Rc<Scope>,
    /// The child's come first.
    blocks: RefCell<Vec<(Arc<Block>, Arc<Source>)>>,
    /// Set by `extends`, with the length that the output had by then.
    parent: RefCell<Option<(Arc<Parsed>, usize)>>,
}

/// Where a statement or an expression runs.
#[derive(Clone)]
struct Context {
    frame: Rc<Frame>,
    source: Arc<Source>,
    scope: Rc<Scope>,
}

/// With `keeps_lines`, it gives the way back from the output's lines too.
pub fn render(
    session: &Session,
    template: &Arc<Parsed>,
    saltenv: &str,
    options: Options,
    variables: Vec<(Name, Object)>,
    keeps_lines: bool,
) -> Result<(String, Option<Lines>)> {
    let _level = limits::descend()?;
    let (globals, mut out) = (Scope::of(variables), String::new());
    let environment = Rc::new(Environment {
        session: session.clone(),
        saltenv: saltenv.into(),
        options,
        allow_undefined: session.config().opts.is_set("allow_undefined"),
        globals: globals.snapshot(),
        loaded: RefCell::default(),
        printed: RefCell::default(),
        closures: RefCell::default(),
        marks: keeps_lines.then(|| Marks {
            source: template.source.clone(),
            output: &raw const out,
            found: RefCell::default(),
        }),
    });
    let outcome = environment.run(template, &globals, "rendered", &mut out);
    environment.loaded.take();
    for scope in environment.closures.take().iter().filter_map(Weak::upgrade) {
        scope.clear();
    }
    outcome?;
    let line_count = if keeps_lines {
        memchr::memchr_iter(b'\n', out.as_bytes()).count()
    } else {
        0
    };
    // This also sees a limit that was passed where no error could be returned.
    limits::reserve(line_count * 2 * size_of::<usize>())
        .map_err(|error| template.source.place(error))?;
    // Jinja drops a template's last newline, and Salt puts one back.
    if template.source.text.ends_with('\n') {
        out.push('\n');
    }
    (session.host_text()).note_output(&out, &environment.printed.take());
    let lines = |marks: &Marks| Lines::new(marks.source.text.clone(), marks.found.take());
    let lines = environment.marks.as_ref().map(lines);
    Ok((out, lines))
}

impl Environment {
    fn print(&self, value: &Object, out: &mut String) -> Result<()> {
        value.print(out)?;
        let pieces = self.session.host_text().printed(value);
        self.printed.borrow_mut().extend(pieces);
        Ok(())
    }

    /// What `print` writes, noted with the host's text in it.
    fn collect<T>(&self, print: impl FnOnce(&mut String) -> Result<T>) -> Result<(String, T)> {
        let (mut text, start) = (String::new(), self.printed.borrow().len());
        let result = print(&mut text)?;
        let pieces = self.printed.borrow_mut().split_off(start);
        self.session.host_text().note_output(&text, &pieces);
        Ok((text, result))
    }

    /// Runs `template` below `outer`, and returns the scope of its top level.
    fn run(
        self: &Rc<Self>,
        template: &Arc<Parsed>,
        outer: &Rc<Scope>,
        reached: &'static str,
        out: &mut String,
    ) -> Result<Rc<Scope>> {
        let frame = Rc::new(Frame {
            environment: self.clone(),
            top: outer.child(),
            blocks: RefCell::default(),
            parent: RefCell::default(),
        });
        frame.run(template, reached, out)?;
        Ok(frame.top.clone())
    }
}

impl Frame {
    fn run(
        self: &Rc<Self>,
        template: &Parsed,
        reached: &'static str,
        out: &mut String,
    ) -> Result<()> {
        let _level = limits::descend()?;
        limits::spend_pass()?;
        let source = &template.source;
        let blocks = template.blocks.iter();
        (self.blocks.borrow_mut()).extend(blocks.map(|block| (block.clone(), source.clone())));
        let context = Context {
            frame: self.clone(),
            source: source.clone(),
            scope: self.top.clone(),
        };
        let finished = context.run(&template.body, out).and_then(|_| {
            self.parent.take().map_or(Ok(()), |(parent, length)| {
                // Nothing that a child prints after `extends` counts.
                if out.is_char_boundary(length) {
                    out.truncate(length);
                }
                self.run(&parent, "extended", out)
            })
        });
        finished.map_err(|error| error.leaving(source, reached))
    }
}

impl Context {
    fn environment(&self) -> &Rc<Environment> {
        &self.frame.environment
    }

    /// A context in which assignments do not reach this one.
    fn nested(&self) -> Self {
        Self {
            frame: self.frame.clone(),
            source: self.source.clone(),
            scope: self.scope.child(),
        }
    }

    /// A copy for an object that is going to be stored in a scope.
    fn closure(&self) -> Self {
        let mut closures = self.environment().closures.borrow_mut();
        if closures.len() == closures.capacity() {
            closures.retain(|scope| scope.strong_count() > 0);
        }
        closures.push(Rc::downgrade(&self.scope));
        self.clone()
    }
}

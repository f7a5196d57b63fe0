//! Variables. A scope sees those of the scopes around it, and assigns only to its own.

use std::cell::RefCell;
use std::rc::Rc;

use crate::render::limits;
use crate::render::object::Object;
use crate::render::syntax::Name;

pub struct Scope {
    /// Searched from the end. A scope is small, so that is faster than hashing.
    variables: RefCell<Vec<Variable>>,
    outer: Option<Rc<Scope>>,
}

#[derive(Clone)]
struct Variable {
    name: Name,
    value: Object,
    /// What a template imports cannot be imported from it in turn.
    imported: bool,
}

impl Scope {
    pub fn of(variables: Vec<(Name, Object)>) -> Rc<Self> {
        let variable = |(name, value)| Variable {
            name,
            value,
            imported: false,
        };
        Rc::new(Self {
            variables: RefCell::new(variables.into_iter().map(variable).collect()),
            outer: None,
        })
    }

    pub fn child(self: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self {
            variables: RefCell::default(),
            outer: Some(self.clone()),
        })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Object> {
        self.chain().find_map(|scope| {
            let variables = scope.variables.borrow();
            let found = (variables.iter()).rposition(|variable| &*variable.name == name);
            limits::note_effort(1 + variables.len() - found.unwrap_or(0));
            found.map(|at| variables[at].value.clone())
        })
    }

    pub fn set(&self, name: &Name, value: Object) {
        self.store(name, value, false);
    }

    pub fn set_imported(&self, name: &Name, value: Object) {
        self.store(name, value, true);
    }

    fn store(&self, name: &Name, value: Object, imported: bool) {
        let variable = Variable {
            name: name.clone(),
            value,
            imported,
        };
        let mut variables = self.variables.borrow_mut();
        match variables.iter_mut().rfind(|old| old.name == *name) {
            Some(old) => *old = variable,
            None => variables.push(variable),
        }
    }

    /// What another template can import from this scope.
    pub fn exports(&self) -> Vec<(Name, Object)> {
        let variables = self.variables.borrow();
        let public = variables
            .iter()
            .filter(|v| !v.imported && !v.name.starts_with('_'));
        public.map(|v| (v.name.clone(), v.value.clone())).collect()
    }

    /// Every variable in sight. One that hides another comes after it.
    pub fn visible(&self) -> Vec<(Name, Object)> {
        let mut visible = Vec::new();
        for scope in self.chain() {
            let variables = scope.variables.borrow();
            visible.extend(
                variables
                    .iter()
                    .rev()
                    .map(|v| (v.name.clone(), v.value.clone())),
            );
        }
        visible.reverse();
        visible
    }

    /// A scope that later assignments to this one do not affect.
    pub fn snapshot(&self) -> Rc<Self> {
        Self::of(self.visible())
    }

    pub fn clear(&self) {
        limits::release(self.variables.take());
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.clear();
    }
}

//! Finding declared states for `extend`, `use` and the `_in` requisites, without a search for each.

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::declaration::{Declaration, head};
use super::search::Sieve;
use crate::value::Value;
use crate::value::pattern::{glob, is_glob};

pub type Declarations = IndexMap<String, Declaration>;

/// The place of an ID, and that of one of its states.
pub type Address = (usize, usize);

pub struct Finder<'a> {
    declarations: &'a Declarations,
    tables: OnceCell<Tables<'a>>,
    sieve: Sieve,
    /// Each distinct answer so far.
    sets: IndexSet<Vec<Address>>,
    /// The place among those of the answer for a module and a name.
    answers: HashMap<(Option<String>, String), usize>,
}

#[derive(Default)]
struct Tables<'a> {
    /// By `name` or a member of `names`.
    named: HashMap<&'a str, Vec<Address>>,
    /// By module and the text of any argument, which is how Salt looks.
    with_text: HashMap<(&'a str, &'a str), Vec<usize>>,
    in_sls: HashMap<&'a str, Vec<Address>>,
}

impl<'a> Finder<'a> {
    pub fn new(declarations: &'a Declarations) -> Self {
        Self {
            declarations,
            tables: OnceCell::new(),
            sieve: Sieve::default(),
            sets: IndexSet::new(),
            answers: HashMap::new(),
        }
    }

    fn tables(&self) -> &Tables<'a> {
        self.tables.get_or_init(|| {
            let mut tables = Tables::default();
            for (at, declaration) in self.declarations.values().enumerate() {
                for (state, (module, arguments)) in declaration.states.iter().enumerate() {
                    tables.add((at, state), &declaration.origin.sls.name, module, arguments);
                }
            }
            tables
        })
    }

    /// The place of the ID that has the only argument with this text.
    pub fn by_argument(&self, module: &str, text: &str) -> Option<usize> {
        match self.tables().with_text.get(&(module, text))?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The number of a [`Self::set`], which is the same wherever the states are.
    pub fn find(&mut self, module: Option<&str>, name: &str) -> usize {
        let key = (module.map(String::from), name.to_owned());
        if let Some(&known) = self.answers.get(&key) {
            return known;
        }
        let (set, _) = self.sets.insert_full(self.search(module, name));
        self.answers.insert(key, set);
        set
    }

    pub fn set(&self, number: usize) -> &[Address] {
        &self.sets[number]
    }

    fn search(&self, module: Option<&str>, name: &str) -> Vec<Address> {
        if module == Some("sls") {
            return self.tables().in_sls.get(name).cloned().unwrap_or_default();
        }
        let (declarations, module) = (self.declarations, module.filter(|it| *it != "id"));
        let fits = |other: &String| module.is_none_or(|module| module == other);
        let under = |at: usize| Some((at, declarations[at].states.keys().position(fits)?));
        let mut found = Vec::from_iter(declarations.get_index_of(name).and_then(under));
        if found.is_empty() {
            let named = self.tables().named.get(name).into_iter().flatten();
            found
                .extend(named.filter(|(at, state)| fits(&declarations[*at].states.keys()[*state])));
        }
        if found.is_empty() {
            let by_argument = module.and_then(|module| self.by_argument(module, name));
            found.extend(by_argument.and_then(under));
        }
        if found.is_empty() && is_glob(name) {
            let ids = declarations.keys().map(String::as_str);
            let candidates = self.sieve.candidates(ids, name).into_iter();
            let matching = candidates.filter(|at| glob(name, &declarations.keys()[*at]));
            found.extend(matching.filter_map(under));
        }
        found
    }
}

impl<'a> Tables<'a> {
    fn add(&mut self, address: Address, sls: &'a str, module: &'a str, arguments: &'a [Value]) {
        self.in_sls.entry(sls).or_default().push(address);
        for (key, value) in arguments.iter().filter_map(head) {
            if let Some(text) = value.as_str() {
                (self.with_text.entry((module, text)).or_default()).push(address.0);
            }
            if key == "name" || key == "names" {
                for name in value.as_items().iter().filter_map(Value::as_str) {
                    self.named.entry(name).or_default().push(address);
                }
            }
        }
    }
}

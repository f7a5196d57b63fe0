//! The catalogue of all functions, and those that only the controller can answer.

pub mod console;
pub mod explain;
mod files;
mod machine;
mod matching;
pub mod minion;
pub mod requests;
pub mod states;
mod stores;
mod sys;

use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::declare::{ArgumentError, Arguments, Call, Signature};
use crate::fileserver::FileServer;
use crate::modules::functions::Impact;
use crate::protocol::CallError;
use crate::render::{self, DataFunction, Sees, Session};
use crate::value::Value;
use crate::value::suggest::did_you_mean;

/// All that routing a call depends on. The module that declares the function fills it, and it holds
/// nothing of any host or call.
pub struct Function {
    pub name: String,
    pub signature: &'static Signature,
    pub site: Site,
    pub effect: Impact,
    /// Whether a job has to compile the host's pillar for it.
    pub needs_pillar: bool,
    /// Whether it only tries the link, and so neither changes nor shows anything of the host.
    pub is_probe: bool,
}

/// Where a function runs, with what runs it there.
pub enum Site {
    Renderer(DataFunction),
    Controller(Box<Answer>),
    /// In the runner. For a pillar or a roster, the controller is the machine.
    Machine,
    /// On other hosts, with the arguments [`minion::MineGet`].
    Mine,
    /// A function of `salina run`, with the arguments [`minion::Runner`].
    Runner,
    /// It compiles states on the controller, and shows or applies them.
    States(Parser<states::StateJob>),
    /// In the runner, while the controller waits for the host to come back.
    Reboot,
    /// On the controller, for no host.
    Console(Parser<console::Command>),
    /// It compiles on the controller, for a job's host or for `salina run`, and says what came from where.
    Explain(Caller, Parser<explain::Question>),
}

type Answer = dyn Fn(&Context, Call) -> Result<Value, CallError> + Send + Sync;
type Parser<T> = Box<dyn Fn(Call) -> Result<T, ArgumentError> + Send + Sync>;

/// What a [`Site::Controller`] function may read.
pub struct Context<'a> {
    pub session: &'a Session,
    /// The state tree, also for a session that renders the pillar.
    pub states: &'a FileServer,
    /// Whether the session's host has been reached.
    pub has_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    /// A template, a state, a slot or the mine.
    Tree,
    /// A job for hosts. It has the tree's functions too, where it has none of that name.
    Job,
    /// `salina run`.
    Console,
}

impl Function {
    /// With the most careful facts: it may change something, and may read the pillar.
    fn new(name: &str, signature: &'static Signature, site: Site) -> Self {
        Self {
            name: name.into(),
            signature,
            site,
            effect: Impact::Changes,
            needs_pillar: true,
            is_probe: false,
        }
    }

    fn on_controller<A: Arguments, T: Into<Value>>(
        name: &str,
        run: impl Fn(&Context, A) -> Result<T, CallError> + Send + Sync + 'static,
    ) -> Self {
        let answer = move |context: &Context, call| Ok(run(context, A::parse(call)?)?.into());
        Self::new(name, A::SIGNATURE, Site::Controller(Box::new(answer)))
    }

    fn in_renderer(own: DataFunction) -> Self {
        Self {
            needs_pillar: own.sees != Sees::Grains,
            ..Self::new(own.name, own.signature, Site::Renderer(own))
        }
    }

    fn with_effect(self, effect: Impact) -> Self {
        Self { effect, ..self }
    }

    fn caller(&self) -> Caller {
        match self.site {
            Site::Renderer(_) | Site::Controller(_) | Site::Machine | Site::Mine | Site::Runner => {
                Caller::Tree
            }
            Site::States(_) | Site::Reboot => Caller::Job,
            Site::Console(_) => Caller::Console,
            Site::Explain(caller, _) => caller,
        }
    }
}

/// Functions by caller and name.
#[derive(Default)]
struct Catalogue([IndexMap<String, Function>; 3]);

/// Of two with one name and caller the later counts, as a tree's own module would.
impl FromIterator<Function> for Catalogue {
    fn from_iter<I: IntoIterator<Item = Function>>(functions: I) -> Self {
        let mut catalogue = Self::default();
        for function in functions {
            catalogue.0[function.caller() as usize].insert(function.name.clone(), function);
        }
        catalogue
    }
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| built_in().collect());

fn built_in() -> impl Iterator<Item = Function> {
    let own = [
        machine::functions,
        files::functions,
        matching::functions,
        minion::functions,
        states::functions,
        requests::functions,
        stores::functions,
        sys::functions,
        console::functions,
        explain::functions,
    ];
    let in_renderer = render::data_functions().map(Function::in_renderer);
    in_renderer.chain(own.into_iter().flat_map(|functions| functions()))
}

/// The tables that `caller` may use, in the order in which they are searched.
fn tables(caller: Caller) -> impl Iterator<Item = &'static IndexMap<String, Function>> {
    let shared = (caller == Caller::Job).then_some(Caller::Tree);
    [caller]
        .into_iter()
        .chain(shared)
        .map(|caller| &CATALOGUE.0[caller as usize])
}

pub fn resolve(name: &str, caller: Caller) -> Result<&'static Function, CallError> {
    let found = tables(caller).find_map(|table| table.get(name));
    found.ok_or_else(|| CallError::Unknown(name.into()))
}

/// Every name that `caller` can resolve, with its declaration, sorted.
pub fn signatures(caller: Caller) -> Vec<(&'static str, &'static Signature)> {
    let functions = tables(caller).flat_map(IndexMap::values);
    let mut all = Vec::from_iter(functions.map(|function| (&*function.name, function.signature)));
    all.sort_by_key(|(name, _)| *name);
    all.dedup_by_key(|(name, _)| *name);
    all
}

/// The hint for a name that does not resolve.
pub fn suggest(name: &str, caller: Caller) -> Option<String> {
    did_you_mean(name, tables(caller).flat_map(IndexMap::keys))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_functions_clash() {
        let mut seen = HashSet::new();
        let all = built_in().map(|function| (function.name.clone(), function.caller()));
        let twice = Vec::from_iter(all.filter(|entry| !seen.insert(entry.clone())));
        assert_eq!(twice, []);

        // A job's own function hides the tree's, which must be meant.
        let is_hidden = |name: &&String| CATALOGUE.0[Caller::Tree as usize].contains_key(*name);
        let of_jobs = CATALOGUE.0[Caller::Job as usize].keys();
        let hidden = Vec::from_iter(of_jobs.filter(is_hidden));
        assert_eq!(hidden, ["system.reboot", "state.sls_exists"]);
    }

    #[test]
    fn each_caller_has_its_own_functions() {
        let callers =
            |name| [Caller::Tree, Caller::Job, Caller::Console].map(|by| resolve(name, by).is_ok());
        assert_eq!(callers("cmd.run"), [true, true, false]);
        assert_eq!(callers("state.apply"), [false, true, false]);
        assert_eq!(callers("jobs.list_jobs"), [false, false, true]);
        assert_eq!(callers("cmd.rnu"), [false; 3]);
    }

    #[test]
    fn an_added_function_replaces_one_of_its_name() {
        let added = Function::new("pillar.get", Signature::EMPTY, Site::Machine);
        let catalogue = Catalogue::from_iter(built_in().chain([added]));
        let found = &catalogue.0[Caller::Tree as usize]["pillar.get"];
        assert!(matches!(found.site, Site::Machine));
    }
}

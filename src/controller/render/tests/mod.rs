//! Renders the recorded snippets, and checks what only salina promises.

mod robustness;
mod session;
mod snippets;

use std::cell::RefCell;
use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use super::*;
use crate::calls::{self, Caller, Site};
use crate::fileserver::FileServer;
use crate::map;
use crate::modules::functions::Impact;

/// A host that has the pure functions and `cmd.run`, which echoes. It lists what it was asked.
#[derive(Default)]
struct Host(RefCell<Vec<String>>);

impl Outside for Host {
    fn resolve(&self, name: &str) -> Option<Callee> {
        let function = calls::resolve(name, Caller::Tree).ok()?;
        let may_run_ahead = function.effect == Impact::Pure;
        match &function.site {
            Site::Renderer(own) => Some(Callee::Data(own.clone())),
            Site::Machine if may_run_ahead || name == "cmd.run" => Some(Callee::Outside {
                may_run_ahead,
                asks_host: false,
            }),
            _ => None,
        }
    }

    fn suggest(&self, function: &str) -> Option<String> {
        calls::suggest(function, Caller::Tree)
    }

    fn call(&self, _: &Session, function: &str, call: Call) -> Result<Value, CallError> {
        self.0.borrow_mut().push(function.into());
        if function == "cmd.run" {
            return Ok(call.positional.into());
        }
        Ok(crate::modules::functions::call(&crate::system::Act::grant(), function, call)?.value)
    }

    fn deferred_grains(&self) -> Result<Map, CallError> {
        self.0.borrow_mut().push("DNS".into());
        Ok(map! {"fqdn" => "web1.example.org"})
    }
}

/// A tree of states in a scratch folder, and a session on it.
struct Tree {
    session: Session,
    host: Rc<Host>,
    _folder: tempfile::TempDir,
}

impl Tree {
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>, facts: Facts) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("states")).unwrap();
        for (path, text) in files {
            let path = folder.path().join("states").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let config = Arc::new(Config::load(Some(folder.path()), false).unwrap());
        let files = Arc::new(FileServer::states(&config).unwrap());
        let host = Rc::new(Host::default());
        Self {
            session: Session::new(
                Renderer::new(config, files.clone()),
                files,
                Stage::States,
                facts,
                host.clone(),
            ),
            host,
            _folder: folder,
        }
    }

    fn render(&self, text: &str) -> Result<String, String> {
        let template = Template {
            text: Text::Inline { name: "text", text },
            saltenv: "base",
            author: Author::Tree,
        };
        let rendered = self.session.render_template(&template, &Map::new());
        rendered.map_err(|error| error.to_string())
    }
}

/// Runs `test` with the stack that a host's thread has.
fn with_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(test);
    assert!(thread.unwrap().join().is_ok());
}

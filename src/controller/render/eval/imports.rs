//! `include`, `import` and `from`, and how the file that they name is found.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Context, Environment};
use crate::render::error::{Error, Result};
use crate::render::object::{Args, Native, Object, Undefined};
use crate::render::sops::Clear;
use crate::render::syntax::tree::{Expr, Load};
use crate::render::syntax::{Name, Parsed, Source};
use crate::render::{Session, confinement, filters, limits, sops};
use crate::value::Value;
use crate::value::suggest::did_you_mean;

pub struct Loaded {
    pub parsed: Arc<Parsed>,
    /// Every import without context gets the same module, and sees what the others changed in it.
    shared: RefCell<Option<Rc<Module>>>,
}

/// What running a template left behind.
pub struct Module {
    pub source: Arc<Source>,
    exports: Vec<(Name, Object)>,
    pub output: String,
}

impl Environment {
    fn folder(&self) -> String {
        let folder = self.globals.get("tpldir");
        folder
            .as_ref()
            .and_then(Object::as_str)
            .unwrap_or(".")
            .into()
    }

    /// The path below the root that `name` stands for, unless it leaves the root.
    fn resolve(&self, name: &str) -> Option<String> {
        let folder = if is_relative(name) {
            self.folder()
        } else {
            String::new()
        };
        crate::fileserver::normalise(&format!("{folder}/{name}"))
    }

    fn find(&self, name: &Name) -> Result<Option<Rc<Loaded>>> {
        if self.session.is_confined() {
            return confinement::refuse("the tree's files");
        }
        if let Some(loaded) = self.loaded.borrow().get(name) {
            return Ok(Some(loaded.clone()));
        }
        let Some(path) = self.resolve(name) else {
            return Ok(None);
        };
        let Some(file) = self.session.files().find(&self.saltenv, &path) else {
            return Ok(None);
        };
        // As in Salt, a load by full path moves the folder that later relative loads start from.
        let folder = match path.rsplit_once('/') {
            _ if is_relative(name) => self.folder(),
            Some((folder, _)) => folder.into(),
            None => String::new(),
        };
        self.globals.set(&"tplfile".into(), name.clone().into());
        self.globals
            .set(&"tpldot".into(), folder.replace('/', ".").into());
        self.globals.set(
            &"tpldir".into(),
            if folder.is_empty() { "." } else { &folder }.into(),
        );

        let parse = || {
            let source = Source::new(&file.shown, file.text()?);
            self.session.renderer().parse(source, None, &self.options)
        };
        let loaded = Rc::new(Loaded {
            parsed: limits::unmetered(parse)?,
            shared: RefCell::default(),
        });
        self.loaded
            .borrow_mut()
            .insert(name.clone(), loaded.clone());
        Ok(Some(loaded))
    }

    /// The first that exists of the templates that `names`, a text or a list, names.
    fn find_any(&self, names: &Object) -> Result<Option<Rc<Loaded>>> {
        let names = match names.defined()? {
            Object::Sequence(names) => names.to_vec(),
            name => vec![name.clone()],
        };
        let found = names.iter().map(|name| self.find(&name.string()?.into()));
        found.filter_map(Result::transpose).next().transpose()
    }

    fn not_found(&self, name: &Object) -> Error {
        let (name, saltenv) = (name.text().unwrap_or_default(), &self.saltenv);
        let hint = match self.resolve(&name) {
            None => Some("a path cannot lead out of the tree".into()),
            Some(path) if is_relative(&name) => Some(format!("here that stands for `{path}`")),
            Some(path) => did_you_mean(&path, self.session.files().list_files(saltenv).iter()),
        };
        Error::new(format!(
            "there is no template `{name}` in the environment `{saltenv}`"
        ))
        .hint(hint)
        .discreet(true)
        .certain()
    }
}

/// `data`, which `module` printed, with what SOPS encrypted in it decrypted.
fn decrypted(session: &Session, module: &Object, data: Object) -> Result<Object> {
    let document = data.to_value()?;
    let (Some(module), true) = (module.downcast::<Module>(), sops::has_encrypted(&document)) else {
        return sops::refuse_ciphertext(&document).map(|()| data);
    };
    let source = &module.source;
    let clear = sops::decrypt(session, &module.output, document);
    match clear.map_err(|error| source.place(error))? {
        Clear::Data(value) => Ok(value.into()),
        Clear::Text(text) => filters::Format::Yaml.read(&Source::new(&source.name, text)),
        Clear::Unread(ciphertext) => {
            Ok(Value::from(sops::sealed(&source.name, &ciphertext)).into())
        }
    }
}

fn is_relative(name: &str) -> bool {
    matches!(name.split('/').next(), Some("." | ".."))
}

impl Context {
    pub fn load(&self, template: &Expr) -> Result<Rc<Loaded>> {
        let (name, environment) = (self.evaluate(template)?, self.environment());
        environment
            .find_any(&name)?
            .ok_or_else(|| environment.not_found(&name))
    }

    fn module(&self, loaded: &Loaded, with_context: bool) -> Result<Rc<Module>> {
        if !with_context && let Some(shared) = loaded.shared.borrow().clone() {
            return Ok(shared);
        }
        let environment = self.environment();
        let outer = if with_context {
            &self.scope
        } else {
            &environment.globals
        };
        let run = |out: &mut _| environment.run(&loaded.parsed, &outer.snapshot(), "imported", out);
        let (output, top) = environment.collect(run)?;
        let module = Rc::new(Module {
            source: loaded.parsed.source.clone(),
            exports: top.exports(),
            output,
        });
        if !with_context {
            loaded.shared.replace(Some(module.clone()));
        }
        Ok(module)
    }

    pub fn include(&self, from: &Load, ignore_missing: bool, out: &mut String) -> Result<()> {
        let (name, environment) = (self.evaluate(&from.template)?, self.environment());
        match environment.find_any(&name)? {
            None if ignore_missing => Ok(()),
            None => Err(environment.not_found(&name)),
            Some(loaded) if from.with_context => environment
                .run(&loaded.parsed, &self.scope, "included", out)
                .map(drop),
            Some(loaded) => environment.print(&Object::Native(self.module(&loaded, false)?), out),
        }
    }

    pub fn import(&self, from: &Load, name: &Name, filter: Option<&str>) -> Result<()> {
        let module = Object::Native(self.module(&*self.load(&from.template)?, from.with_context)?);
        match filter {
            Some(filter) => {
                let session = &self.environment().session;
                let mut data = filters::apply(session, filter, &module, Args::default())?;
                if data
                    .as_dict()
                    .is_some_and(|dict| dict.text_keys().contains(&"sops".into()))
                {
                    data = decrypted(session, &module, data)?;
                }
                self.scope.set(name, data);
            }
            None => self.scope.set_imported(name, module),
        }
        Ok(())
    }

    pub fn import_names(&self, from: &Load, names: &[(Name, Name)]) -> Result<()> {
        let module = self.module(&*self.load(&from.template)?, from.with_context)?;
        for (name, alias) in names {
            let missing =
                || Undefined::member(&Object::Native(module.clone()), None, &name.clone().into());
            let value = module
                .export(name)
                .unwrap_or_else(|| self.as_configured(missing()));
            self.scope.set_imported(alias, value);
        }
        Ok(())
    }
}

impl Module {
    fn export(&self, wanted: &str) -> Option<Object> {
        let found = self.exports.iter().find(|(name, _)| &**name == wanted);
        found.map(|(_, value)| value.clone())
    }
}

impl Native for Module {
    fn kind(&self) -> &'static str {
        "an imported template"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        Ok(self.export(name))
    }

    fn explain_missing(&self, name: &str) -> Option<Error> {
        let hint = did_you_mean(name, self.exports.iter().map(|(name, _)| name));
        Some(Error::new(format!("{} does not define `{name}`", self.source.name)).hint(hint))
    }

    fn text(&self) -> Result<String> {
        Ok(self.output.clone())
    }
}

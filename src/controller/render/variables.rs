//! The variables that a template starts with.

use std::rc::Rc;

use super::error::{Error, Result};
use super::object::{Args, Dict, Native, Object, Undefined};
use super::pipeline::Job;
use super::syntax::Name;
use super::{Session, confinement};

/// Later ones hide earlier ones.
pub fn initial(job: &Job) -> Vec<(Name, Object)> {
    let session = job.session;
    let salt = Functions {
        session: session.clone(),
        module: None,
    };
    let unless_confined = |what, dict| match session.is_confined() {
        true => Undefined::because(confinement::explain(what)),
        false => Object::Dict(dict),
    };
    let mut variables = vec![
        ("salt", Object::native(salt)),
        ("grains", Object::Dict(session.grain_dict())),
        (
            "pillar",
            unless_confined("the pillar", session.pillar_dict()),
        ),
        ("opts", unless_confined("the settings", session.opts_dict())),
        ("saltenv", job.saltenv.into()),
    ];
    let batch = session.setting(super::BATCH);
    variables.extend((!batch.is_none()).then_some(("batch", batch)));
    if let Some(sls) = job.sls {
        variables.extend([("sls", sls.into()), ("proxy", Dict::default().into())]);
        variables.extend(places(job, sls));
    }
    let own = variables
        .into_iter()
        .map(|(name, value)| (name.into(), value));
    own.chain(job.variables.iter().cloned()).collect()
}

/// `slspath`, `tpldir` and their kin.
pub fn places(job: &Job, sls: &str) -> Vec<(&'static str, Object)> {
    let path = job.file.map_or("", |file| &file.path);
    let (folder, file) = match path.rsplit_once('/') {
        Some((_, name)) if sls.is_empty() => ("", name),
        Some((folder, _)) => (folder, path),
        None => ("", path),
    };
    let location = job.file.and_then(|file| file.location().ok()?.to_str());
    vec![
        ("tplpath", location.unwrap_or(path).into()),
        ("tplfile", file.into()),
        (
            "tpldir",
            if folder.is_empty() { "." } else { folder }.into(),
        ),
        ("tpldot", folder.replace('/', ".").into()),
        ("slspath", folder.into()),
        ("slsdotpath", folder.replace('/', ".").into()),
        ("slscolonpath", folder.replace('/', ":").into()),
        ("sls_path", folder.replace('/', "_").into()),
    ]
}

/// The variable `salt`, or one module of it, as in `salt.pillar`.
struct Functions {
    session: Session,
    module: Option<String>,
}

impl Functions {
    fn full_name(&self, name: &str) -> String {
        match &self.module {
            Some(module) => format!("{module}.{name}"),
            None => name.into(),
        }
    }

    fn function(&self, name: String) -> Result<Option<Object>> {
        let session = self.session.clone();
        Ok(session.offers(&name)?.then(|| {
            Object::function(move |args| {
                session
                    .invoke(&name, args)
                    .map_err(|error| error.during(&name))
            })
        }))
    }

    /// `salt.get(name, default)`
    fn get(&self, args: Args) -> Result<Object> {
        let [name, default] = args.bind(["key", "default"])?;
        Ok(self
            .function(name.string()?.into())?
            .unwrap_or(default.or(())))
    }
}

impl Native for Functions {
    fn kind(&self) -> &'static str {
        "Salt's functions"
    }

    fn attribute(self: Rc<Self>, name: &str) -> Result<Option<Object>> {
        Ok(match self.full_name(name) {
            name if name.contains('.') => self.function(name)?,
            name if name == "get" => Some(Object::function(move |args| self.get(args))),
            module => Some(Object::native(Self {
                session: self.session.clone(),
                module: Some(module),
            })),
        })
    }

    fn explain_missing(&self, name: &str) -> Option<Error> {
        let name = self.full_name(name);
        if let Some(why) = self.session.plug_in_refusal(&name) {
            return Some(Error::new(why));
        }
        let hint = self.session.suggest(&name);
        Some(Error::new(format!("salina has no function `{name}`")).hint(hint))
    }

    fn contains(&self, name: &Object) -> Result<bool> {
        Ok(self.session.offers(&self.full_name(name.string()?))?)
    }
}

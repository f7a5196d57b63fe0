//! The state runs that `state.request` keeps for later.
//!
//! One JSON file for each, `{"version": 1, "name", "mods", "kwargs", "test_run"}`, in a folder for
//! the host and the state tree. Only the user can read it, since `kwargs` may hold pillar data.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Answer, Host};
use crate::config::{roots_as_map, store};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::secrets::Masker;
use crate::system::Act;
use crate::system::files::Attributes;
use crate::value::{Map, Value, json};

const VERSION: i32 = 1;

pub struct Requests(PathBuf);

impl Requests {
    pub(super) fn of(host: &Host) -> Self {
        let config = &host.run.trees.config;
        let key = map! {
            "id" => &host.target.id,
            "destination" => host.run.transport.destination(&host.target),
            "roots" => roots_as_map(&config.file_roots),
            "remotes" => config.opts.get("gitfs_remotes").cloned(),
        };
        let key = json::dump(&key.into(), &json::Style::default());
        Self(
            config
                .state_dir
                .join("requests")
                .join(store::name_for(&key)),
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(store::name_for(name) + ".json")
    }

    fn paths(&self, name: Option<&str>) -> Vec<PathBuf> {
        let mut paths = match name {
            Some(name) => vec![self.path(name)],
            None => store::paths_in(&self.0).collect(),
        };
        paths.retain(|path| path.exists() && path.extension().is_some_and(|it| it == "json"));
        paths
    }

    /// `arguments` are those of `state.apply`, by name.
    pub fn keep(&self, name: &str, mut arguments: Map, preview: &Answer) -> Result<(), Diagnostic> {
        let failed = |cause: &dyn Display| Diagnostic::new("cannot keep the request", cause);
        let mods = arguments.remove("mods");
        let (arguments, style) = (Value::from(arguments), json::Style::default());
        json::dump_exactly(&arguments, &style).map_err(|cause| failed(&cause))?;
        let request = map! {
            "version" => VERSION,
            "name" => name,
            "mods" => mods,
            "kwargs" => arguments,
            "test_run" => preview.masked(&Masker::new()).to_value(),
        };
        let private = Attributes {
            mode: Some(0o600),
            ..Attributes::default()
        };
        let text = json::dump(&request.into(), &style);
        store::make_private_folder(&self.0)
            .and_then(|()| Act::grant().write(self.path(name), text.as_bytes(), private))
            .map_err(|error| failed(&error))
    }

    /// The arguments for `state.apply`, if there is such a request.
    pub fn arguments(&self, name: &str) -> Result<Option<Call>, Diagnostic> {
        let Some(path) = self.paths(Some(name)).pop() else {
            return Ok(None);
        };
        let request = read(&path)?;
        let mut named = request
            .get("kwargs")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default();
        named.extend(
            request
                .get("mods")
                .filter(|mods| !mods.is_null())
                .map(|mods| ("mods", mods)),
        );
        Ok(Some(Call::named(named)))
    }

    /// The named request, or all by their names.
    pub fn show(&self, name: Option<&str>) -> Result<Value, Diagnostic> {
        let mut all = Map::new();
        for path in self.paths(name) {
            let mut request = read(&path)?;
            request.remove("version");
            all.insert(request.remove("name").unwrap_or_default(), request);
        }
        Ok(name.and_then(|name| all.remove(name)).unwrap_or(all.into()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Forgets the named request, or all.
    pub fn clear(&self, name: Option<&str>) -> Result<(), Diagnostic> {
        self.paths(name).iter().try_for_each(|path| {
            fs::remove_file(path)
                .map_err(|error| Diagnostic::cannot("remove", path.display(), error))
        })
    }
}

fn read(path: &Path) -> Result<Map, Diagnostic> {
    let failed = |cause: &dyn Display| {
        let hint = "`state.clear_request` forgets it".to_owned();
        Diagnostic::cannot("read the request", path.display(), cause).hint(hint)
    };
    let bytes = fs::read(path).map_err(|error| failed(&error))?;
    match json::load_bytes(&bytes).map_err(|error| failed(&error))? {
        // Without `mods` it would pass for a request of the whole highstate.
        Value::Map(request)
            if request.get("version") == Some(&VERSION.into()) && request.contains_key("mods") =>
        {
            Ok(request)
        }
        _ => Err(failed(&"it is damaged, or a later salina wrote it")),
    }
}

//! What is in the state tree.

use super::{Context, Function, Impact, Site};
use crate::arguments;
use crate::declare::Arguments;
use crate::fileserver::{FileServer, normalise, parse_url};
use crate::protocol::CallError;
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        reading("cp.envs", envs),
        reading("cp.get_file_str", get_file_str),
        reading("cp.list_master", list_files),
        reading("cp.list_master_dirs", list_folders),
        reading("cp.list_master_symlinks", list_symlinks),
        reading("cp.list_states", list_states),
        reading("slsutil.dir_exists", dir_exists),
        reading("slsutil.file_exists", file_exists),
        reading("slsutil.findup", find_up),
        reading("slsutil.path_exists", path_exists),
    ]
}

fn reading<A: Arguments + 'static, T: Into<Value> + 'static>(
    name: &str,
    run: fn(&FileServer, A) -> Result<T, CallError>,
) -> Function {
    let answer = move |context: &Context, call| {
        // A tree that cannot be read must not pass for an empty one.
        let named = A::SIGNATURE.name_all(&call);
        let checked = context
            .states
            .check(named.get_str("saltenv").unwrap_or("base"));
        checked.map_err(CallError::failed)?;
        Ok(run(context.states, A::parse(call)?)?.into())
    };
    let function = Function::new(name, A::SIGNATURE, Site::Controller(Box::new(answer)));
    Function {
        needs_pillar: false,
        ..function.with_effect(Impact::Pure)
    }
}

arguments! {
    /// Lists the environments of the state tree.
    ///
    /// ```jinja
    /// {% if 'qa' in salt['cp.envs']() %}
    /// ```
    struct Envs {}
}

fn envs(tree: &FileServer, _: Envs) -> Result<Vec<String>, CallError> {
    let mut names = tree.environments();
    names.sort();
    Ok(names)
}

arguments! {
    /// Gives the text of a file in the state tree, or False if there is no such file.
    ///
    /// ```jinja
    /// {% set key = salt['cp.get_file_str']('salt://users/keys/deploy.pub') %}
    /// ```
    struct GetFileStr {
        /// A `salt://` URL.
        path: String,
        /// The environment, unless the URL names one.
        saltenv: String = "base",
    }
}

fn get_file_str(tree: &FileServer, asked: GetFileStr) -> Result<Value, CallError> {
    let advice = "it takes a salt:// URL; file.read and http.query read other places";
    let (path, saltenv) = parse_url(&asked.path).ok_or_else(|| CallError::failed(advice))?;
    let Some(file) = tree.find(&saltenv.unwrap_or(asked.saltenv), &path) else {
        return Ok(false.into());
    };
    let text = file.text().map_err(CallError::failed)?;
    // Python reads it in text mode.
    Ok(text.replace("\r\n", "\n").into())
}

arguments! {
    /// Lists the files, the folders or the symlinks of an environment.
    ///
    /// ```jinja
    /// {% for path in salt['cp.list_master'](prefix='nginx/sites') %}
    /// ```
    struct Listing {
        /// The environment.
        saltenv: String = "base",
        /// Only the paths that start with this.
        prefix: String = "",
    }
}

impl Listing {
    fn wants(&self, path: &str) -> bool {
        path.starts_with(self.prefix.trim_matches('/'))
    }
}

fn list_files(tree: &FileServer, asked: Listing) -> Result<Value, CallError> {
    let paths = tree.list_files(&asked.saltenv).into_iter();
    Ok(paths.filter(|path| asked.wants(path)).collect())
}

fn list_folders(tree: &FileServer, asked: Listing) -> Result<Value, CallError> {
    let paths = tree.list_folders(&asked.saltenv).into_iter();
    Ok(paths.filter(|path| asked.wants(path)).collect())
}

fn list_symlinks(tree: &FileServer, asked: Listing) -> Result<Map, CallError> {
    let entries = tree.tree(&asked.saltenv, "").into_iter().flatten();
    let entries = entries.filter(|entry| asked.wants(&entry.path));
    Ok(entries
        .filter_map(|entry| Some((entry.path, entry.link?)))
        .collect())
}

arguments! {
    /// Lists the SLS names of an environment.
    ///
    /// ```jinja
    /// {% if 'roles.' ~ role in salt['cp.list_states']() %}
    /// ```
    struct ListStates {
        /// The environment.
        saltenv: String = "base",
    }
}

fn list_states(tree: &FileServer, asked: ListStates) -> Result<Value, CallError> {
    Ok(tree.list_states(&asked.saltenv).iter().collect())
}

arguments! {
    /// Tells whether the state tree has this file, this folder, or either.
    ///
    /// ```jinja
    /// {% if salt['slsutil.file_exists']('nginx/files/' ~ grains.id ~ '.conf') %}
    /// ```
    struct Exists {
        /// From the root of the tree, without `salt://`.
        path: String,
        /// The environment.
        saltenv: String = "base",
    }
}

fn file_exists(tree: &FileServer, asked: Exists) -> Result<bool, CallError> {
    Ok(tree.find(&asked.saltenv, &asked.path).is_some())
}

fn dir_exists(tree: &FileServer, asked: Exists) -> Result<bool, CallError> {
    Ok(tree.tree(&asked.saltenv, &asked.path).is_some())
}

fn path_exists(tree: &FileServer, asked: Exists) -> Result<bool, CallError> {
    Ok(holds(tree, &asked.saltenv, &asked.path))
}

fn holds(tree: &FileServer, saltenv: &str, path: &str) -> bool {
    tree.find(saltenv, path).is_some() || tree.tree(saltenv, path).is_some()
}

arguments! {
    /// Finds the nearest path with one of these names, in a folder of the state tree or above it.
    ///
    /// ```jinja
    /// {% import_yaml salt['slsutil.findup'](tpldir, 'defaults.yaml') as defaults %}
    /// ```
    struct FindUp {
        /// The folder to start in.
        startpath: Option<String>,
        /// The names to look for, the preferred one first.
        filenames: Vec<String>,
        /// The environment.
        saltenv: String = "base",
    }
}

fn find_up(tree: &FileServer, asked: FindUp) -> Result<String, CallError> {
    let exists = |path: &String| holds(tree, &asked.saltenv, path);
    let written = asked.startpath.as_deref().unwrap_or_default();
    let no_start = || CallError::Failed(format!("the state tree has no `{written}` to start from"));
    let start = normalise(written).filter(exists).ok_or_else(no_start)?;
    let folders = std::path::Path::new(&start).ancestors();
    let paths = folders.flat_map(|folder| asked.filenames.iter().map(|name| folder.join(name)));
    let found = paths.map(|path| path.display().to_string()).find(exists);
    let names = asked.filenames.join(" or ");
    found.ok_or_else(|| CallError::Failed(format!("no {names} is in `{written}` or above it")))
}

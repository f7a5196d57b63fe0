//! What is in the state tree.

use super::{Context, Lookup, lookup};
use crate::arguments;
use crate::fileserver::{normalise, parse_url};
use crate::render::CallError;
use crate::value::{Map, Value};

pub(super) const LOOKUPS: &[Lookup] = &[
    lookup!("cp.envs", Envs, envs),
    lookup!("cp.get_file_str", GetFileStr, get_file_str),
    lookup!("cp.list_master", Listing, list_files),
    lookup!("cp.list_master_dirs", Listing, list_folders),
    lookup!("cp.list_master_symlinks", Listing, list_symlinks),
    lookup!("cp.list_states", ListStates, list_states),
    lookup!("slsutil.dir_exists", Exists, |context, asked| Ok(
        is_folder(context, &asked)
    )),
    lookup!("slsutil.file_exists", Exists, |context, asked| Ok(is_file(
        context, &asked
    ))),
    lookup!("slsutil.findup", FindUp, find_up),
    lookup!("slsutil.path_exists", Exists, |context, asked| Ok(exists(
        context, &asked
    ))),
];

arguments! {
    /// Lists the environments of the state tree.
    ///
    /// ```jinja
    /// {% if 'qa' in salt['cp.envs']() %}
    /// ```
    struct Envs {}
}

fn envs(context: &Context, _: Envs) -> Result<Vec<String>, CallError> {
    let mut names = context.states.environments();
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

fn get_file_str(context: &Context, asked: GetFileStr) -> Result<Value, CallError> {
    let advice = "it takes a salt:// URL; file.read and http.query read other places";
    let (path, saltenv) = parse_url(&asked.path).ok_or(advice.to_owned())?;
    let Some(file) = context
        .states
        .find(&saltenv.unwrap_or(asked.saltenv), &path)
    else {
        return Ok(false.into());
    };
    let text = file.text().map_err(|error| error.to_string())?;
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

fn list_files(context: &Context, asked: Listing) -> Result<Value, CallError> {
    let paths = context.states.list_files(&asked.saltenv).into_iter();
    Ok(paths.filter(|path| asked.wants(path)).collect())
}

fn list_folders(context: &Context, asked: Listing) -> Result<Value, CallError> {
    let paths = context.states.list_folders(&asked.saltenv).into_iter();
    Ok(paths.filter(|path| asked.wants(path)).collect())
}

fn list_symlinks(context: &Context, asked: Listing) -> Result<Map, CallError> {
    let entries = context
        .states
        .tree(&asked.saltenv, "")
        .into_iter()
        .flatten();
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

fn list_states(context: &Context, asked: ListStates) -> Result<Value, CallError> {
    Ok(context.states.list_states(&asked.saltenv).iter().collect())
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

fn is_file(context: &Context, asked: &Exists) -> bool {
    context.states.find(&asked.saltenv, &asked.path).is_some()
}

fn is_folder(context: &Context, asked: &Exists) -> bool {
    context.states.tree(&asked.saltenv, &asked.path).is_some()
}

fn exists(context: &Context, asked: &Exists) -> bool {
    is_file(context, asked) || is_folder(context, asked)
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

fn find_up(context: &Context, asked: FindUp) -> Result<String, CallError> {
    let exists = |path: &String| {
        let (path, saltenv) = (path.clone(), asked.saltenv.clone());
        exists(context, &Exists { path, saltenv })
    };
    let written = asked.startpath.as_deref().unwrap_or_default();
    let start = normalise(written).filter(exists);
    let start = start.ok_or_else(|| format!("the state tree has no `{written}` to start from"))?;
    let folders = std::path::Path::new(&start).ancestors();
    let paths = folders.flat_map(|folder| asked.filenames.iter().map(|name| folder.join(name)));
    let found = paths
        .map(|path| path.to_string_lossy().into_owned())
        .find(exists);
    found.ok_or_else(|| {
        format!(
            "no {} is in `{written}` or above it",
            asked.filenames.join(" or ")
        )
        .into()
    })
}
